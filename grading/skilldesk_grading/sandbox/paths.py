"""The fixed paths inside a sandbox, and helpers for the paths that an agent gives."""

import posixpath

from skilldesk_grading.core.sandbox import WORKSPACE
from skilldesk_grading.sandbox.protocol import FileError

CONTROL = "/.skilldesk"
TASK_WORKDIR = "/app"  # For a task whose own image does not decide.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_DEPTH = 64

Parts = tuple[str, ...]


def parts_of(path: str, workspace: str = WORKSPACE) -> Parts:
    """The names from the root down to `path`, with `..` worked out and never above the root."""
    return tuple(filter(None, posixpath.normpath(posixpath.join(workspace, path)).split("/")))


def absolute(path: str, start: str) -> str:
    return "/" + "/".join(parts_of(path, start))


def check_path(path: str) -> None:
    """Refuse what no file system would take, since the outputs end up on one."""
    if not path or any(char == "\0" or "\ud800" <= char <= "\udfff" for char in path):
        raise FileError(f"{path!a} is not a valid path")
    if len(path.encode()) > 4096 or any(len(name) > 255 for name in path.encode().split(b"/")):
        raise FileError(f"{path[:80]}...: File name too long")


def too_large(path: str, max_bytes: int) -> FileError:
    return FileError(f"{path}: Larger than the limit of {max_bytes:,} bytes")


def printable(name: bytes) -> str:
    """A file name as text, with any byte that is not UTF-8 written as an escape."""
    return name.decode(errors="backslashreplace")
