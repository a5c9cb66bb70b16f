"""The files of a project as they are on disk, less those that Git ignores."""

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.kinds.project.git import Scratch, config_at, original_at
from skilldesk_schemas.files import is_env_file, repository_root

# Each trial under way holds the copy in memory while it is captured or checked.
MAX_ENTRIES = 50_000
MAX_BYTES = 500 * 1024 * 1024


def paths_in(folder: Path) -> list[str]:
    """Files, links and submodules, with the files of each repository within it."""
    top = repository_root(folder)
    found = _listed(folder, top)
    if top and top != folder and not found:  # The repository around it ignores it whole.
        found = _listed(folder, None)
    paths = []
    for name in (name.rstrip("/") for name in found):
        path = folder / name
        # A tracked folder may have become a link, which could lead anywhere.
        if not os.path.lexists(path) or path.parent.resolve() != path.parent:
            continue
        if path.is_symlink() or not path.is_dir():
            paths.append(name)
        elif (path / ".git").exists():
            paths += [f"{name}/{inner}" for inner in paths_in(path)] or [name]
        else:
            paths.append(name)
    return sorted(set(paths))


def _listed(folder: Path, top: Path | None) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="skilldesk-project-") as temporary:
        original = original_at(top) if top else None
        scratch = Scratch(Path(temporary), top or folder, original)
        own = (original.config if original else config_at(folder)).get("core.excludesfile")
        ls = *(("-c", f"core.excludesFile={own}") if own else ()), "ls-files", "-z"
        untracked = scratch.names(*ls, "--others", "--exclude-standard", cwd=folder)
        tracked = scratch.names(*ls, cwd=folder)
    return [*tracked, *(name for name in untracked if not is_env_file(os.path.basename(name)))]


def read_tree(folder: Path, paths: list[str]) -> tuple[list[File], dict[str, str]]:
    """The files, and each link's target. A link is never followed."""
    folders = {str(up) for path in paths for up in Path(path).parents[:-1]}
    if len(paths) + len(folders) > MAX_ENTRIES:
        raise InvalidInput(
            f"--workspace: {folder} has over {MAX_ENTRIES:,} files and folders, the limit; have "
            "Git ignore some, or name a folder within it",
            ("workspace",),
        )
    states = {path: (folder / path).lstat() for path in paths}
    require_room(folder, ((state.st_size, path) for path, state in states.items()))
    links = {p: os.readlink(folder / p) for p, s in states.items() if stat.S_ISLNK(s.st_mode)}
    return list(_files(folder, states)), links


def require_room(folder: Path, sizes: Iterable[tuple[int, str]]) -> None:
    listed = list(sizes)
    if sum(size for size, _ in listed) > MAX_BYTES:
        raise InvalidInput(
            f"--workspace: {folder} comes to over {MAX_BYTES >> 20} MB, the limit, and the largest "
            f"file is {max(listed)[1]}; have Git ignore it, or name a folder within the project",
            ("workspace",),
        )


def _files(folder: Path, states: dict[str, os.stat_result]) -> Iterator[File]:
    for path, state in states.items():
        if stat.S_ISDIR(state.st_mode):  # A submodule that is not checked out.
            yield File(path, None)
        elif stat.S_ISREG(state.st_mode):
            content = _content(folder / path, state.st_ctime_ns, state.st_size)
            yield File(path, content, bool(state.st_mode & stat.S_IXUSR))


@lru_cache(maxsize=MAX_ENTRIES)  # So that the skills of one run share one copy in memory.
def _content(path: Path, *_version: int) -> bytes:
    return path.read_bytes()
