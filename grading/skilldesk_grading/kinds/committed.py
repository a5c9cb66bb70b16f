"""A commit's files as a checkout gives them: with line ends, filters, Git LFS and submodules."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.kinds.git import SUBMODULE, Git

LINK, EXECUTABLE = b"120000", b"100755"
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\n")


class Entry(NamedTuple):
    """A file, a link, or a submodule whose files cannot be had."""

    commit: "Commit"
    name: str  # In that commit's repository.
    mode: bytes
    object_id: str

    @property
    def path(self) -> Path:
        """Its place in the working tree."""
        return Path(os.path.normpath(self.commit.git.folder / self.name))


class Commit:
    def __init__(self, git: Git, name: str, index: Path) -> None:
        """`index` is a scratch file, for the commit's own index."""
        self.git, self._name, self._index = git, name, index

    def entries(self) -> Iterator[Entry]:
        for line in filter(None, self.git.run("ls-tree", "-r", "-z", self._name).split(b"\0")):
            head, name = line.split(b"\t", 1)
            mode, _, object_id = head.split()
            entry = Entry(self, os.fsdecode(name), mode, object_id.decode())
            inner = self.git.submodule(entry.path) if mode == SUBMODULE else None
            if inner and not inner.attempt("cat-file", "-e", entry.object_id).returncode:
                index = self._index.with_name(f"index-{entry.object_id}")
                yield from Commit(inner, entry.object_id, index).entries()
            else:
                yield entry

    @cached_property
    def index(self) -> Path:
        plain = "-c", "index.version=2", "-c", "core.splitIndex=false", "-c", "index.sparse=false"
        self.git.run(*plain, "read-tree", self._name, GIT_INDEX_FILE=str(self._index))
        return self._index

    def contents(self, entries: list[Entry]) -> list[bytes]:
        wanted = "".join(f"{entry.object_id}\n" for entry in entries).encode()
        stream, found = io.BytesIO(self.git.run("cat-file", "--batch", stdin=wanted)), []
        for entry in entries:
            if not (size := stream.readline().split()[-1]).isdigit():
                raise self.git.refusal(f"this clone lacks that version of {entry.path}; fetch it")
            blob = stream.read(int(size) + 1)[:-1]
            found.append(blob if entry.mode == LINK else self._checked_out(entry, blob))
        return found

    @cached_property
    def _untouched(self) -> dict[Path, str]:
        return self.git.untouched()

    def _checked_out(self, entry: Entry, blob: bytes) -> bytes:
        """An unchanged file comes from the disk, so that it is the same in both arms."""
        path = entry.path
        today = path.read_bytes() if path.is_file() and path.resolve() == path else None
        if today is not None and (today == blob or self._untouched.get(path) == entry.object_id):
            return today
        if pointer := _LFS_POINTER.match(blob):
            return self._from_lfs(entry, pointer[1].decode(), today)
        if today is not None:
            hashed = self.git.attempt("hash-object", "--", entry.name).stdout
            if hashed.decode().strip() == entry.object_id:
                return today
        self._require_filter(entry)
        return self.git.run("cat-file", "--filters", f"--path={entry.name}", entry.object_id)

    def _from_lfs(self, entry: Entry, digest: str, today: bytes | None) -> bytes:
        """Never through git-lfs, which would download from an address that the repository names."""
        if today is not None and hashlib.sha256(today).hexdigest() == digest:
            return today
        common = os.fsdecode(self.git.run("rev-parse", "--git-common-dir")).removesuffix("\n")
        stored = self.git.folder / common / "lfs/objects" / digest[:2] / digest[2:4] / digest
        if stored.is_file() and hashlib.sha256(kept := stored.read_bytes()).hexdigest() == digest:
            return kept
        raise self.git.refusal(
            f"this clone lacks the Git LFS content that {entry.path} had then; get it with "
            f"`git lfs fetch origin {self._name[:12]}`"
        )

    def _require_filter(self, entry: Entry) -> None:
        asked = "-z", "filter", "--", entry.name
        then = self.git.run("check-attr", "--cached", *asked, GIT_INDEX_FILE=str(self.index))
        now = self.git.run("check-attr", *asked)
        name = os.fsdecode(then.split(b"\0")[2])
        if name in self.git.own_filters:
            raise self.git.refusal(
                f"{entry.path} has changed since, and its filter `{name}` is a program that the "
                "repository names, which is never run; move it to your global Git configuration"
            )
        if now != then and name not in ("unspecified", "unset", "lfs"):
            raise self.git.refusal(
                f"{entry.path} no longer has its filter `{name}`; choose a later ref"
            )
