"""The host folder behind a sandbox.

The agent may swap any part of it for a link at any moment, so each path is walked one name at a
time, by descriptor, and no link is followed.
"""

import itertools
import os
import stat
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skilldesk_grading.core.sandbox import (
    MAX_OUTPUT_BYTES,
    MAX_OUTPUT_FILES,
    NO_ROOM,
    Item,
    Room,
    Snapshot,
)
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.protocol import MAX_DEPTH, Parts, decoded_name


class Folder:
    """A temporary folder. The agent can change only `root`; `control` holds the job scripts."""

    def __init__(self, base: Path | None = None) -> None:
        self.base = base or Path(tempfile.mkdtemp(prefix=f"skilldesk-{owner.tag()}-")).resolve()
        self.root = self.base / "root"
        self.control = self.base / "control"
        # Named for this process, since it may be clearing up after another.
        spare = f"{self.base}/discarded-{os.getpid()}"
        self._spare_names = (f"{spare}-{number}" for number in itertools.count())

    def make_folder(self, parts: Parts) -> None:
        with self._open(parts, make=True):
            pass

    def make_file(self, parts: Parts, content: bytes, executable: bool = False) -> None:
        with self._open(parts[:-1], make=True) as parent:
            self._discard(parent, parts[-1])
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            mode = 0o755 if executable else 0o644
            with open(os.open(parts[-1], flags, mode, dir_fd=parent), "wb") as file:
                file.write(content)

    def make_link(self, parts: Parts, target: str) -> None:
        with self._open(parts[:-1], make=True) as parent:
            self._discard(parent, parts[-1])
            os.symlink(target, parts[-1], dir_fd=parent)

    def snapshot(self, top: Parts, more: Room = NO_ROOM) -> Snapshot:
        """Shallow files come first, so that a `node_modules` cannot crowd out the real outputs."""
        items: dict[str, Item] = {}
        complete, room, most = True, MAX_OUTPUT_BYTES + more.size, MAX_OUTPUT_FILES + more.entries
        waiting: deque[Parts] = deque([()])
        while waiting:
            parts = waiting.popleft()
            try:
                with self._open(top + parts) as parent, os.scandir(parent) as entries:
                    places = most - len(items) if len(parts) < MAX_DEPTH else 0
                    names = sorted(entry.name for entry in itertools.islice(entries, places + 1))
                    complete &= len(names) <= places
                    for name in names[:places]:
                        if item := _capture(parent, name, room):
                            items[decoded_name(os.fsencode("/".join((*parts, name))))] = item
                            room -= len(item.content or b"")
                            if item.kind == "folder":
                                waiting.append((*parts, name))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                complete = False
        return Snapshot(items, complete)

    def remove(self) -> None:
        """Delete it all, once no process is left to interfere.

        Each folder is moved up to `base` before it is emptied, so that no depth is too great.
        """
        waiting = [str(self.base)]
        while waiting:
            folder = waiting.pop()
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    os.chmod(entry, 0o700)
                    waiting.append(next(self._spare_names))
                    os.rename(entry, waiting[-1])
                else:
                    os.unlink(entry)
            if folder != str(self.base):
                os.rmdir(folder)
        self.base.rmdir()

    @contextmanager
    def _open(self, parts: Parts, make: bool = False) -> Iterator[int]:
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        current = os.open(self.base, flags)
        try:
            for name in (self.root.name, *parts):
                if make and not _unlock_folder(current, name):
                    self._discard(current, name)
                    os.mkdir(name, 0o755, dir_fd=current)
                parent, current = current, os.open(name, flags, dir_fd=current)
                os.close(parent)
            yield current
        finally:
            os.close(current)

    def _discard(self, parent: int, name: str) -> None:
        with suppress(FileNotFoundError):
            if _unlock_folder(parent, name):
                os.rename(name, next(self._spare_names), src_dir_fd=parent)
            else:
                os.unlink(name, dir_fd=parent)


def sweep() -> None:
    """Remove the folders of this user's runs that were killed."""
    for path in Path(tempfile.gettempdir()).glob("skilldesk-*-*-*"):
        with suppress(OSError):  # Another run may be sweeping too.
            if owner.is_dead("-".join(path.name.split("-")[1:3])):
                status = path.lstat()
                if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid():
                    Folder(path).remove()


def _unlock_folder(parent: int, name: str) -> bool:
    """Whether `name` is a real folder. If so, its owner gets back any right the agent took."""
    try:
        mode = os.lstat(name, dir_fd=parent).st_mode
    except FileNotFoundError:
        return False
    if stat.S_ISDIR(mode) and ~mode & 0o700:
        # Python raises these where the C library cannot do it without following a link.
        with suppress(NotImplementedError, ValueError):
            os.chmod(name, mode | 0o700, dir_fd=parent, follow_symlinks=False)
    return stat.S_ISDIR(mode)


def _capture(parent: int, name: str, room: int) -> Item | None:
    try:
        status = os.lstat(name, dir_fd=parent)
        if stat.S_ISLNK(status.st_mode):
            return Item("link", target=decoded_name(os.fsencode(os.readlink(name, dir_fd=parent))))
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        item = Item("folder" if stat.S_ISDIR(status.st_mode) else "special")
        return item.with_mode(status.st_mode)
    content = None
    if status.st_size <= room:
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError), open(os.open(name, flags, dir_fd=parent), "rb") as file:
            content = file.read(status.st_size)
    item = Item("file", content, status.st_size, mtime=int(status.st_mtime))
    return item.with_mode(status.st_mode)
