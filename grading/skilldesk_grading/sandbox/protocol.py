"""The sandbox contract, the paths inside a sandbox, and the bound on a command's output.

A command's failure is a value, and the sandbox's failure an exception.
"""

import asyncio
import posixpath
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Literal, Protocol

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.sandbox import (
    KEEP_ALIVE,
    NO_ROOM,
    WORKSPACE,
    File,
    Room,
    Snapshot,
    TaskImage,
)

CONTROL = "/.skilldesk"
TASK_WORKDIR = "/app"  # For a task whose own image does not decide.
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_DEPTH = 64

Parts = tuple[str, ...]
Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]
Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Spawn = Callable[[], Awaitable[Streams]]
Limit = Literal["time", "memory", "processes"]

PIPE_BYTES = 1024 * 1024  # The most that a pipe can hold.
_ROOM_FOR_NOTICE = 64


class SandboxError(TrialError):
    """The sandbox itself broke, so the trial says nothing about the skill."""


class FileError(Exception):
    """A file could not be read or written. The message is for the agent."""


@dataclass(frozen=True, slots=True)
class Completed:
    exit_code: int | None  # None when a limit ended the command.
    stdout: str  # Head and tail, with a line between them that says how much was cut.
    stderr: str  # Empty unless `run` was asked to keep it apart.
    truncated: bool = False
    limit: Limit | None = None

    @property
    def ending(self) -> str:
        """How it ended, to follow the command's name in a message."""
        return f"passed the {self.limit} limit" if self.limit else f"exited with {self.exit_code}"


@dataclass(frozen=True, slots=True)
class Entrypoint:
    """What a task's container would run as its first process."""

    argv: tuple[str, ...]
    workdir: str
    unbuilt: bool = False  # Whether `RUN` lines that it may need were skipped.


def entrypoint_of(
    task_image: TaskImage, declared: Sequence[str], workdir: str, unbuilt: bool = False
) -> Entrypoint | None:
    """`declared` is the image's own. None if there is only Harbor's idle command to run."""
    start = declared if task_image.entrypoint is None else task_image.entrypoint
    argv = (*start, *task_image.command) if any(start) else task_image.command
    return None if argv in ((), KEEP_ALIVE) else Entrypoint(argv, workdir, unbuilt)


class ComposeProject(Protocol):
    """The services of a task's compose file. One that fails raises `SandboxError`."""

    async def finish_starting(self) -> None:
        """Start those that wait for `main`, and return once all are healthy."""

    async def run(
        self, service: str, command: str, *, timeout_s: float, user: str | None
    ) -> Completed:
        """Run a command with the service's `sh`."""

    async def fetch(self, service: str, path: str) -> Snapshot:
        """A file or folder under the name "", and what it holds. Empty if it is absent."""


class Sandbox(Protocol):
    """Where one trial runs, for one caller at a time. Relative paths start at the workspace."""

    # A name or an id, for `run`, `read` and `write`; None is the image's user. `put` and `snapshot`
    # always work as root. Only `docker` has users.
    user: str | None
    # Whether a command's timeout or cancellation ends only it and its descendants.
    keeps_services: bool
    entrypoint: Entrypoint | None  # It runs only once `start_entrypoint` is called.
    compose: ComposeProject | None  # Only `docker` has one.

    @property
    def workspace(self) -> str:
        """The workspace's absolute path, as the agent sees it."""

    @property
    def skills_folder(self) -> str:
        """Where skills are staged, outside the workspace."""

    @property
    def has_shell(self) -> bool: ...

    @property
    def killed_by(self) -> Limit | None:
        """The memory or process limit, if one has ever ended every process here."""

    async def put(self, files: Iterable[File]) -> None:
        """Stage files, with their parent folders. Follow no link that the agent left."""

    async def read(self, path: str, *, max_bytes: int) -> bytes:
        """Read as the agent would. Raise `FileError` for a larger file, or no regular file."""

    async def write(self, path: str, content: bytes) -> None:
        """Write as the agent would, making parent folders. Raise `FileError` on refusal."""

    async def run(
        self,
        command: str,
        *,
        timeout_s: float,
        stdin: bytes = b"",
        env: Mapping[str, str] | None = None,
        keep_stderr_apart: bool = False,
        on_output: Callable[[bytes], None] | None = None,
    ) -> Completed:
        """Run a bash command in the workspace.

        What it leaves in the background lives on, until a limit or a cancellation ends every
        process in the sandbox (but see `keeps_services`). The sandbox stays usable after that.
        `on_output` gets all of stdout as it comes.
        """

    async def program(self, name: str) -> list[str]:
        """The command that starts one of the spec's `programs`. Raises `Unavailable`."""

    def listen(self, serve: Serve) -> AbstractAsyncContextManager[int]:
        """A port on the sandbox's loopback, whose connections `serve` answers from outside."""

    def spawning(self, command: str, env: Mapping[str, str]) -> AbstractAsyncContextManager[Spawn]:
        """Gives what starts a bash command, each time anew, with streams to its output and input.

        That works while `run` is under way. Closing the writer closes the command's input.
        """

    async def end_processes(self) -> None:
        """Return once nothing that `run` started is alive. Files stay, and `run` works again."""

    async def snapshot(self, folder: str, more: Room = NO_ROOM) -> Snapshot:
        """Capture a folder within the output limits and `more`; an absent one is empty."""


def parts_of(path: str, workspace: str = WORKSPACE) -> Parts:
    """The names from the root down to `path`, with `..` worked out and never above the root."""
    return tuple(filter(None, posixpath.normpath(posixpath.join(workspace, path)).split("/")))


def absolute(path: str, start: str) -> str:
    return "/" + "/".join(parts_of(path, start))


def is_root(user: str) -> bool:
    """Of a `USER` as Docker takes it, whatever its group."""
    return user.partition(":")[0] in ("", "root", "0")


def thread_limit(processes: int) -> int:
    """The kernel's limit, for processes that multiply between two of our own checks."""
    return max(4096, 8 * processes)


def check_path(path: str) -> None:
    """Refuse what no file system would take, since the outputs end up on one."""
    if not path or any(char == "\0" or "\ud800" <= char <= "\udfff" for char in path):
        raise FileError(f"{path!a} is not a valid path")
    if len(path.encode()) > 4096 or any(len(name) > 255 for name in path.encode().split(b"/")):
        raise FileError(f"{path[:80]}...: File name too long")


def too_large(path: str, max_bytes: int) -> FileError:
    return FileError(f"{path}: Larger than the limit of {max_bytes:,} bytes")


def decoded_name(name: bytes) -> str:
    """A file name as text, with any byte that is not UTF-8 written as an escape."""
    return name.decode(errors="backslashreplace")


class HeadAndTail:
    """Keeps the start and the end of a stream of bytes, and drops the middle past a limit."""

    def __init__(self, limit: int, listener: Callable[[bytes], None] | None = None) -> None:
        self._limit, self._listener = limit, listener
        self._total = 0
        self._tail = b""
        self.head = bytearray()

    @property
    def truncated(self) -> bool:
        return self._total > self._limit

    def add(self, data: bytes) -> None:
        if self._listener:
            self._listener(data)
        self._total += len(data)
        self.head += data[: self._limit - len(self.head)]
        self._tail = (self._tail + data)[-min(self._limit, PIPE_BYTES) :]

    def text(self) -> str:
        if not self.truncated:
            return self.head.decode(errors="replace")
        half = (self._limit - _ROOM_FOR_NOTICE) // 2
        notice = f"\n[... {self._total - 2 * half:,} bytes cut ...]\n".encode()
        return (self.head[:half] + notice + self._tail[-half:]).decode(errors="replace")
