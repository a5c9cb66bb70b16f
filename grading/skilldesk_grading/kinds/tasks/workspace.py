"""A workspace on the host, where an outside agent works."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, MAX_OUTPUT_FILES, File

MARKER = ".skilldesk-workspace"


class Work(NamedTuple):
    files: list[File]
    links: dict[str, str]  # Each target is relative, and inside the workspace.
    left_out: list[str]


def fill_workspace(folder: Path, task: Path, files: Iterable[File], *, clean: bool) -> None:
    real = apart_from(task, folder)
    try:
        if real.exists() and not real.is_dir():
            raise InvalidInput(f"{folder} is not a folder; name a new or empty one")
        if real.exists() and any(real.iterdir()):
            _empty(folder, real, clean)
        real.mkdir(parents=True, exist_ok=True)
        # First, so that --clean can remove what a failure leaves.
        (real / MARKER).write_bytes(_mark(real))
        write_files(real, files)
    except OSError as error:
        raise InvalidInput(
            f"cannot write {error.filename or folder}: {error.strerror}; choose another workspace"
        ) from None


def write_files(folder: Path, files: Iterable[File]) -> None:
    for file in files:
        path = folder / file.path
        (path if file.content is None else path.parent).mkdir(parents=True, exist_ok=True)
        if file.content is not None:
            path.write_bytes(file.content)
            path.chmod(0o755 if file.executable else 0o644)


def apart_from(task: Path, folder: Path) -> Path:
    """The workspace's real path. Folders are compared as files, since names may ignore case."""
    real, home = Path(os.path.realpath(folder)), task.resolve()
    for outer, inner, how in ((real, home, "is or holds"), (home, real, "is inside")):
        above = filter(os.path.exists, (inner, *inner.parents))
        if os.path.exists(outer) and any(outer.samefile(path) for path in above):
            raise InvalidInput(f"{folder} {how} the task; name a workspace apart from {task}")
    return real


def _mark(real: Path) -> bytes:
    """Tied to this path, so that a copy of the marker gives no leave to delete another folder."""
    digest = hashlib.sha256(os.fsencode(real)).hexdigest()
    return f"`skilldesk materialize --clean` may empty this folder.\n{digest}\n".encode()


def _empty(folder: Path, real: Path, clean: bool) -> None:
    marker = real / MARKER
    if marker.is_symlink() or not marker.is_file() or marker.read_bytes() != _mark(real):
        raise InvalidInput(
            f"{folder} is not empty, and `skilldesk materialize` did not make it, so nothing was "
            "deleted; name a new or empty folder"
        )
    if not clean:
        raise InvalidInput(f"{folder} is not empty; add --clean to delete its files and start anew")
    for parent, names, _ in os.walk(real):  # Tools such as Go leave read-only folders.
        for path in (Path(parent, name) for name in names):
            if not path.is_symlink() and not os.access(path, os.R_OK | os.W_OK | os.X_OK):
                path.chmod(0o700)
    for path in set(real.iterdir()) - {marker}:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    marker.unlink()


def read_workspace(folder: Path, task: Path) -> Work:
    """No link is followed. One that leads out is dropped, as it could name the gold files."""
    real, work, size = apart_from(task, folder), Work([], {}, []), 0
    if not os.path.isdir(real):
        raise InvalidInput(f"{folder} is not a folder; make it with `skilldesk materialize`")
    try:
        for count, path in enumerate(_entries(real), 1):
            name, status = path.relative_to(real).as_posix(), path.lstat()
            size += status.st_size * stat.S_ISREG(status.st_mode)
            if count > MAX_OUTPUT_FILES or size > MAX_OUTPUT_BYTES:
                raise InvalidInput(
                    f"{folder} holds over {MAX_OUTPUT_FILES:,} files or {MAX_OUTPUT_BYTES >> 20} "
                    "MB, the limit; remove what the verifier does not need"
                )
            if stat.S_ISDIR(status.st_mode):
                work.files.append(File(name, None))
            elif stat.S_ISREG(status.st_mode):
                work.files.append(File(name, _read(path), bool(status.st_mode & stat.S_IXUSR)))
            elif path.is_symlink() and (end := Path(os.path.realpath(path))).is_relative_to(real):
                work.links[name] = Path(os.path.relpath(end, path.parent)).as_posix()
            else:
                work.left_out.append(name)
    except OSError as error:
        raise InvalidInput(
            f"cannot read {error.filename or folder}: {error.strerror}; make it readable"
        ) from None
    return work


def _entries(real: Path) -> Iterator[Path]:
    waiting = [real]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path != real / MARKER:
                yield path
            if path.is_dir() and not path.is_symlink():
                waiting.append(path)


def _read(path: Path) -> bytes:
    extra = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | extra)) as file:
        return file.read()
