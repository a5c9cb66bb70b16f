"""The `files` sandbox: file tools and no shell. Files live in memory, never on the host's disk."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager

from skilldesk_grading.core.sandbox import (
    MAX_OUTPUT_BYTES,
    MAX_OUTPUT_FILES,
    NO_ROOM,
    SKILLS,
    WORKSPACE,
    File,
    Item,
    Room,
    Snapshot,
)
from skilldesk_grading.sandbox.protocol import (
    Completed,
    ComposeProject,
    Entrypoint,
    FileError,
    Parts,
    SandboxError,
    Serve,
    Spawn,
    check_path,
    parts_of,
    too_large,
)

_FOLDER = Item("folder")


class FilesSandbox:
    workspace = WORKSPACE
    skills_folder = SKILLS
    has_shell = False
    compose: ComposeProject | None = None
    keeps_services = False
    killed_by = None
    user: str | None = None
    entrypoint: Entrypoint | None = None

    def __init__(self) -> None:
        self._items: dict[Parts, Item] = dict.fromkeys(
            map(parts_of, ("/", WORKSPACE, SKILLS)), _FOLDER
        )
        self._size = 0

    async def put(self, files: Iterable[File]) -> None:
        for file in files:
            try:
                self._store(file)
            except FileError as error:
                raise SandboxError(f"Could not stage {error}") from None

    async def read(self, path: str, *, max_bytes: int) -> bytes:
        check_path(path)
        item = self._items.get(parts_of(path))
        if item is None:
            raise FileError(f"{path}: No such file or directory")
        if item.content is None:
            raise FileError(f"{path}: Is a directory")
        if item.size > max_bytes:
            raise too_large(path, max_bytes)
        return item.content

    async def write(self, path: str, content: bytes) -> None:
        check_path(path)
        parts = parts_of(path)
        if parts[:1] != parts_of(WORKSPACE):
            raise FileError(f"{path}: Only files in {WORKSPACE} can be written")
        old = self._items.get(parts)
        if old is _FOLDER or path.endswith("/"):
            raise FileError(f"{path}: Is a directory")
        if any(self._items.get(parent, _FOLDER) is not _FOLDER for parent in _parents(parts)):
            raise FileError(f"{path}: Not a directory")
        self._store(File(path, content, old is not None and old.executable))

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
        raise SandboxError("The `files` sandbox has no shell")

    async def program(self, name: str) -> list[str]:
        raise SandboxError("The `files` sandbox runs no program")

    def listen(self, serve: Serve) -> AbstractAsyncContextManager[int]:
        raise SandboxError("The `files` sandbox has no ports")

    def spawning(self, command: str, env: Mapping[str, str]) -> AbstractAsyncContextManager[Spawn]:
        raise SandboxError("The `files` sandbox runs no program")

    async def end_processes(self) -> None:
        """Nothing can start one here."""

    async def snapshot(self, folder: str, more: Room = NO_ROOM) -> Snapshot:
        top = parts_of(folder)
        # Shallow first, so that a cut listing still holds every parent.
        inside = sorted(self._inside(top), key=lambda parts: (len(parts), parts))
        kept = inside[: MAX_OUTPUT_FILES + more.entries]
        items = {"/".join(parts[len(top) :]): self._items[parts] for parts in kept}
        return Snapshot(items, complete=len(kept) == len(inside))

    def _inside(self, top: Parts) -> list[Parts]:
        return [parts for parts in self._items if parts[: len(top)] == top and parts != top]

    def _store(self, file: File) -> None:
        parts, size = parts_of(file.path), len(file.content or b"")
        old = self._items.get(parts)
        if self._size - (old.size if old else 0) + size > MAX_OUTPUT_BYTES:
            limit = MAX_OUTPUT_BYTES // 2**20
            raise FileError(f"{file.path}: No space left; the `files` sandbox holds {limit} MB")
        if file.content is None:
            self._set(parts, _FOLDER)
        else:
            for child in self._inside(parts) if old is _FOLDER else ():
                self._size -= self._items.pop(child).size
            self._set(parts, Item("file", file.content, size, file.executable))
        for parent in _parents(parts):
            self._set(parent, _FOLDER)

    def _set(self, parts: Parts, item: Item) -> None:
        self._size += item.size - self._items.get(parts, _FOLDER).size
        self._items[parts] = item


def _parents(parts: Parts) -> list[Parts]:
    return [parts[:length] for length in range(len(parts))]
