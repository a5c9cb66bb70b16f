"""A trial's `outputs/`: the workspace as plain files, harmless to open on the host."""

import errno
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath
from stat import S_ISREG

from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_schemas.formats.tasks.values import step_name_problem
from skilldesk_schemas.results.trace import Trace

# Git runs commands named in a repository's config, even for a shell prompt's `git status`.
_GIT, _INERT_GIT = ".git", ".git.captured"
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EIO)
_MAX_DEPTH = 200


def write_outputs(folder: Path, workspace: Snapshot, like: Path | None = None) -> Snapshot:
    """Write files and folders, but no link or pipe. Return the workspace as it was stored.

    A file that is the same in the outputs `like` becomes a hard link to it, and takes no room.
    """
    folder.mkdir()
    items, refused = dict(workspace.items), set[str]()
    for name, item in sorted(workspace.items.items()):
        parts = [_INERT_GIT if part.lower() == _GIT else part for part in name.split("/")]
        path = folder.joinpath(*parts)
        try:
            # Where `Docs` has taken the place of `docs`, the files of `docs` must not go there.
            if name.rpartition("/")[0] in refused or not _is_storable(parts):
                raise OSError(errno.EINVAL, "not a name on this system")
            if item.kind == "folder":
                path.mkdir()
            elif item.content is not None:
                if like and _link(like.joinpath(*parts), path, item.content):
                    continue
                with path.open("xb") as file:
                    file.write(item.content)
        except OSError as error:
            if error.errno in _DISK_TROUBLE:
                raise
            items[name] = replace(item, content=None)  # A name that this file system refuses.
            refused.add(name)
    return replace(workspace, items=items)


def _is_storable(parts: list[str]) -> bool:
    """On Windows, a backslash or a drive leads elsewhere, `a:b` is a stream and `nul` a device."""
    is_odd = sys.platform == "win32" and any(map(step_name_problem, parts))
    return not is_odd and len(parts) <= _MAX_DEPTH and {"", "."}.isdisjoint(parts)


def _link(twin: Path, path: Path, content: bytes) -> bool:
    try:
        status = twin.lstat()
        is_same = S_ISREG(status.st_mode) and status.st_size == len(content)
        if is_same := is_same and twin.read_bytes() == content:
            path.hardlink_to(twin)
    except OSError:  # It has no such file, or this file system has no hard links.
        return False
    return is_same


def read_workspace(folder: Path, trace: Trace) -> Snapshot:
    """The workspace as it was captured, with the links and modes that only the trace keeps."""
    not_stored = {
        path: Item(item["kind"], None, int(item["size"]), target=str(item["target"]))
        for path, item in trace.not_stored.items()
    }
    items = read_outputs(folder, not_stored)
    items |= {p: items[p].with_mode(mode) for p, mode in (trace.modes or {}).items() if p in items}
    # Archives of a run often leave out hidden files. Those were there, with content unknown.
    lost = {path: Item("file") for path, how in trace.changes.items() if how != "deleted"}
    is_whole, inexact = lost.keys() <= items.keys(), ""
    if not is_whole or len(items) < trace.entries:
        inexact = "files or empty folders have gone from the stored outputs; run the case again"
    elif trace.modes is None and items:
        inexact = "an earlier skilldesk stored this run without file modes; run the case again"
    return Snapshot(lost | items, trace.complete and is_whole, inexact)


def read_outputs(folder: Path, not_stored: Mapping[str, Item]) -> dict[str, Item]:
    """The workspace's items again. A link found here is not ours, and is not followed."""
    items, waiting = {}, [(folder, "")]
    while waiting:
        parent, prefix = waiting.pop()
        for path in parent.iterdir():
            name = prefix + (_GIT if path.name == _INERT_GIT else path.name)
            if path.is_symlink() or not (path.is_dir() or path.is_file()):
                items[name] = Item("file")
            elif path.is_dir():
                items[name] = Item("folder")
                waiting.append((path, f"{name}/"))
            else:
                content = path.read_bytes()
                items[name] = Item("file", content, len(content))
    for name, item in not_stored.items():
        items |= {str(above): Item("folder") for above in PurePosixPath(name).parents[:-1]}
        items[name] = item
    return items
