"""Files into and out of a container, as tar streams that its own programs read and write.

The engine's copy routes cannot leave out a huge file, and they resolve the agent's links with
the engine's rights.
"""

import io
import itertools
import re
import stat
import tarfile
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from shlex import quote
from typing import NamedTuple

from skilldesk_grading.core.sandbox import (
    MAX_OUTPUT_BYTES,
    MAX_OUTPUT_FILES,
    File,
    Item,
    Room,
    Snapshot,
)
from skilldesk_grading.sandbox.protocol import (
    MAX_DEPTH,
    Parts,
    SandboxError,
    decoded_name,
    parts_of,
)

_CLEAR = """
folder() {
    if [[ -d $1 && ! -L $1 ]]; then [[ -w $1 && -x $1 ]] || chmod u+rwx "$1"; return 0; fi
    if [[ -e $1 || -L $1 ]]; then rm -f "$1"; fi
    return 1
}
file() { if [[ -d $1 && ! -L $1 ]]; then chmod -R u+rwx "$1"; rm -rf "$1"; fi; }
"""
_MAKE_FOLDERS = r"""
umask 022
((${#new[@]} == 0)) || printf '%s\0' "${new[@]}" | xargs -0 mkdir -p || exit
"""
# No path holds `//`, so that ends an entry whatever its name.
_ENTRY = re.compile(rb"([0-9a-f]+) ([0-9]+) \./(.*?)//\n", re.DOTALL)


class ListedFile(NamedTuple):
    path: bytes
    mode: int
    size: int


def resolve(parts: Parts, links: Mapping[Parts, Parts]) -> Parts:
    """Follows the image's own links, such as /bin, so that the scripts need follow none."""
    for length in range(len(parts), 0, -1):
        if parts[:length] in links:
            return links[parts[:length]] + parts[length:]
    return parts


def staging(
    files: Iterable[File], workspace: str, links: Mapping[Parts, Parts]
) -> tuple[str, bytes]:
    """A script that stages the files, and its input."""
    wanted: dict[Parts, File | None] = {}  # None for a folder that is only a parent.
    for file in files:
        if "\0" in file.path:
            raise SandboxError(f"Could not stage {file.path!a}: not a valid path")
        parts = resolve(parts_of(file.path, workspace), links)
        for parent in (parts[:length] for length in range(1, len(parts))):
            if (old := wanted.get(parent)) is None or old.content is not None:
                wanted[parent] = None
        if file.content is not None and parts in wanted:
            wanted = {key: old for key, old in wanted.items() if key[: len(parts)] != parts}
        wanted[parts] = file
    lines, packed = [_CLEAR], io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        for parts, entry in wanted.items():
            path = quote("/" + "/".join(parts))
            if entry and entry.content is not None:
                lines.append(f"file {path}")
                tar.addfile(header(parts, entry, int(time.time())), io.BytesIO(entry.content))
            else:  # Not through tar, which would give a folder that exists a new owner and mode.
                lines.append(f"folder {path} || new+=({path})")
    lines.append(_MAKE_FOLDERS)
    if any(entry and entry.content is not None for entry in wanted.values()):
        lines.append("TAR_OPTIONS= exec tar -xf - -C /")
    return "\n".join(lines), packed.getvalue()


def header(parts: Parts, file: File, mtime: int) -> tarfile.TarInfo:
    info = tarfile.TarInfo("/".join(parts))
    info.type = tarfile.DIRTYPE if file.content is None else tarfile.REGTYPE
    info.mode = 0o755 if file.executable or file.content is None else 0o644
    info.size, info.mtime = len(file.content or b""), mtime
    return info


def max_listing_bytes(more: Room) -> int:
    return (MAX_OUTPUT_FILES + more.entries + 1) * 4200  # Each with the longest path.


def max_archive_bytes(more: Room) -> int:
    return MAX_OUTPUT_BYTES + more.size + 3 * max_listing_bytes(more)


def listing_script(top: Parts, more: Room) -> str:
    """A script that lists a folder level by level, so that a deep tree cannot use up the limit."""
    scope = "" if top else "-xdev"  # An image may work in the root, which holds /proc.
    most = MAX_OUTPUT_FILES + more.entries
    return f"""{_enter(top)}
    export LC_ALL=C; count=0
    for ((depth = 1; depth <= {MAX_DEPTH + 1} && count <= {most}; depth++)); do
        level=$(find . {scope} -mindepth $depth -maxdepth $depth \\
            -exec stat -c '%f %s %n//' {{}} + | head -c {max_listing_bytes(more)})
        [[ $level ]] || break
        printf '%s\\n' "$level"
        ((count += $(grep -c '//$' <<<"$level")))
    done
    exit 0
    """


def packing_script(top: Parts) -> str:
    """Packs the paths on its input. A file that cannot be read is left out."""
    return f"{_enter(top)}\nTAR_OPTIONS=--no-unquote xargs -0 tar -cf -; (($? < 124))"


def _enter(top: Parts) -> str:
    steps = (quote(f"./{name}") for name in top)
    enter = "[[ -d {0} && ! -L {0} ]] || exit 0; cd {0} || exit 0"
    return "\n".join(["cd /", *(enter.format(step) for step in steps)])


def parse_listing(listing: bytes, more: Room) -> tuple[list[ListedFile], bool]:
    """The listed files that fit the limits, and whether that is all of them."""
    most = MAX_OUTPUT_FILES + more.entries
    matches = itertools.islice(_ENTRY.finditer(listing), most + 1)
    entries = [ListedFile(match[3], int(match[1], 16), int(match[2])) for match in matches]
    entries.sort(key=lambda entry: (entry.path.count(b"/"), entry.path))
    kept = [entry for entry in entries[:most] if entry.path.count(b"/") < MAX_DEPTH]
    return kept, len(kept) == len(entries)


def paths_to_pack(entries: list[ListedFile], more: Room) -> bytes:
    paths, room = [], MAX_OUTPUT_BYTES + more.size
    for path, mode, size in entries:
        if stat.S_ISREG(mode) and size <= room:
            room -= size
        elif not stat.S_ISLNK(mode):
            continue
        paths.append(b"./" + path + b"\0")
    return b"".join(paths)


def snapshot_of(entries: list[ListedFile], archive: bytes, complete: bool) -> Snapshot:
    items = {entry.path: _item(entry) for entry in entries}
    # `xargs` may have joined several archives. A file that grew meanwhile may have cut the last.
    with (
        suppress(tarfile.ReadError),
        tarfile.open(None, "r:", io.BytesIO(archive), ignore_zeros=True, encoding="utf-8") as tar,
    ):
        for member in tar:
            path = _raw(member.name)
            if (item := items.get(path)) is None:
                continue
            if member.issym():
                items[path] = Item("link", target=decoded_name(_raw(member.linkname, b"")))
            elif member.islnk():
                items[path] = items.get(_raw(member.linkname), item)
            elif item.kind == "file" and member.isreg() and (file := tar.extractfile(member)):
                items[path] = replace(
                    item, content=file.read(), size=member.size, mtime=int(member.mtime)
                )
    return Snapshot({decoded_name(path): item for path, item in items.items()}, complete)


def _raw(name: str, prefix: bytes = b"./") -> bytes:
    return name.encode(errors="surrogateescape").removeprefix(prefix)


def _item(entry: ListedFile) -> Item:
    if stat.S_ISREG(entry.mode):
        return Item("file", None, entry.size).with_mode(entry.mode)
    if stat.S_ISLNK(entry.mode):
        return Item("link")
    return Item("folder" if stat.S_ISDIR(entry.mode) else "special").with_mode(entry.mode)
