"""What a sandbox starts with and what is captured from it, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from skilldesk_grading.core.service import Service, unmarked

WORKSPACE = "/workspace"
SKILLS = "/skills"
LOGIN_SANDBOX = "client"  # Under --login: a folder on the host, which the client itself confines.
KEEP_ALIVE = ("sh", "-c", "sleep infinity")  # Harbor gives it to a task in place of its `CMD`.
MAX_TOOL_RESULT_BYTES = 64 * 1024
MAX_OUTPUT_BYTES = 200 * 1024 * 1024
MAX_OUTPUT_FILES = 10_000


class Room(NamedTuple):
    """What a capture may hold beyond the output limits."""

    entries: int = 0
    size: int = 0  # In bytes.


NO_ROOM = Room()


class File(NamedTuple):
    """A file to stage. No content makes a folder."""

    path: str
    content: bytes | None
    executable: bool = False


@dataclass(frozen=True, slots=True)
class TaskImage:
    """A task's own environment, in place of our fixed `/workspace`."""

    image: str | None = None  # A prebuilt one.
    context: tuple[File, ...] = ()  # Holds a `Dockerfile`, when there is one to build.
    build_timeout_s: float = 600
    workdir: str | None = None  # None takes the image's.
    cpus: float | None = None
    dockerfile: str = "Dockerfile"  # Its path in the context.
    build_args: tuple[tuple[str, str], ...] = ()
    target: str | None = None  # The stage to build. None takes the last.
    entrypoint: tuple[str, ...] | None = None  # None takes the image's, and () runs none.
    command: tuple[str, ...] = KEEP_ALIVE  # The entrypoint's further arguments.
    # From a compose file.
    service: Service | None = None
    copied: tuple[File, ...] = ()  # The single files that it mounts, by absolute path.
    sidecars: tuple["TaskImage", ...] = ()  # The services beside `main`.
    volumes: tuple[tuple[str, tuple[File, ...]], ...] = ()  # Each name, and what it starts with.

    def with_secrets(self) -> "TaskImage":
        """With the values of the host's variables, for the moment at which it starts."""
        if (service := self.service) is None:
            return self
        health = service.health._replace(test=tuple(map(unmarked, service.health.test)))
        env = tuple((name, unmarked(value)) for name, value in service.env)
        return replace(
            self,
            entrypoint=self.entrypoint and tuple(map(unmarked, self.entrypoint)),
            command=tuple(map(unmarked, self.command)),
            service=replace(service, env=env, health=health),
            sidecars=tuple(each.with_secrets() for each in self.sidecars),
        )


@dataclass(frozen=True, slots=True)
class Mount:
    """A host folder of tools. It is lent read-only at its own path, which its scripts name."""

    folder: str
    programs: str  # The folder to put on PATH. Empty if it has none.
    paths: tuple[str, ...]  # All that is lent: the folder, and the interpreter that it links to.
    links: tuple[tuple[str, str], ...]  # Those on the way there, each with its target.
    hidden: tuple[str, ...]  # What the agent may not see within `paths`.
    python: str  # Of a virtual environment, such as `3.11`.
    size: int  # In bytes.
    digest: str  # So that no stored trial stands in for one with other packages.


@dataclass(frozen=True, slots=True)
class SandboxSpec:
    """All it takes to open a sandbox, here or on another machine."""

    name: str
    memory_mb: int = 2048
    processes: int = 512
    network: bool = False
    image: str | None = None  # For `docker`; None takes the default.
    hidden: tuple[str, ...] = ()  # Host folders to mask, should they lie under a system folder.
    task_image: TaskImage | None = None
    programs: tuple[str, ...] = ()  # Names on the host's PATH, to be lent to it.
    mounts: tuple[Mount, ...] = ()

    def with_secrets(self) -> "SandboxSpec":
        return replace(self, task_image=self.task_image and self.task_image.with_secrets())


@dataclass(frozen=True, slots=True)
class Item:
    kind: Literal["file", "folder", "link", "special"]
    content: bytes | None = None  # None for a file that did not fit in the capture limit.
    size: int = 0
    executable: bool = False
    target: str = ""  # Of a link, which is recorded and never followed on the host.
    mode: int | None = None  # Only if it is not the usual 644, or 755 for a folder or a program.
    mtime: int | None = field(default=None, compare=False)  # Of a file, in seconds.

    @property
    def permissions(self) -> int:
        usual = 0o755 if self.executable or self.kind == "folder" else 0o644
        return usual if self.mode is None else self.mode

    def with_mode(self, mode: int) -> "Item":
        if self.kind not in ("file", "folder"):
            return self
        usual = replace(self, executable=self.kind == "file" and bool(mode & 0o100), mode=None)
        return usual if usual.permissions == mode & 0o777 else replace(usual, mode=mode & 0o777)


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A folder's contents, keyed by relative POSIX path. Every parent folder has an item."""

    items: Mapping[str, Item] = field(default_factory=dict)
    complete: bool = True  # False when a limit or an unreadable folder cut the listing short.
    inexact: str = ""  # Of a stored one: why no faithful copy can be made from it.

    def sharing(self, known: Mapping[str, bytes | None]) -> "Snapshot":
        """The same, with each unchanged file's content held in memory only once."""
        items = {
            path: replace(item, content=old)
            if (old := known.get(path)) and old == item.content
            else item
            for path, item in self.items.items()
        }
        return replace(self, items=items)
