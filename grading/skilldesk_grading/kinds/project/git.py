"""Reads a project through a scratch repository that borrows its objects, but not its config.

A repository's config and hooks can name programs, which even `git status` would start.
"""

import hashlib
import os
import subprocess
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.text import one_line
from skilldesk_grading.kinds.git import call_git

_USERS_OWN = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class Original(NamedTuple):
    """A project's own repository."""

    top: Path
    own: Path  # Holds `HEAD` and the index. A linked worktree has one to itself.
    common: Path  # Holds the objects.
    algorithm: str
    config: dict[str, str]  # With the user's own, as Git would see them together.

    def ask(self, *words: str, may_fail: bool = False) -> str:
        """Only for commands that read no index and no file, and so start no other program."""
        return os.fsdecode(_git(self.top, _variables(), words, may_fail=may_fail))


def original_at(top: Path) -> Original:
    asking = Original(top, top, top, "", {})
    found = asking.ask("rev-parse", "--git-dir", "--git-common-dir", "--show-object-format")
    own, common, algorithm = found.splitlines()
    return Original(top, top / own, top / common, algorithm, config_at(top))


def config_at(folder: Path) -> dict[str, str]:
    listed = os.fsdecode(_git(folder, _variables(), ("config", "--list", "-z")))
    return dict(entry.partition("\n")[::2] for entry in listed.split("\0") if entry)


class Scratch:
    def __init__(self, folder: Path, tree: Path, original: Original | None) -> None:
        self.folder, self._tree = folder, tree
        self.algorithm = original.algorithm if original else "sha1"
        for name in ("objects/info", "refs", "info"):
            (folder / name).mkdir(parents=True)
        (folder / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / "config").write_text(format_config(self.algorithm))
        self._env = _variables() | {
            "GIT_DIR": str(folder),
            "GIT_WORK_TREE": str(tree),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        if original is None:
            return
        (folder / "objects/info/alternates").write_bytes(bytes(original.common / "objects"))
        shared = ("shallow", "info/exclude")
        borrowed = {name: original.common / name for name in shared}
        borrowed |= {path.name: path for path in original.own.glob("sharedindex.*")}
        for name, path in {**borrowed, "index": original.own / "index"}.items():
            if path.is_file():
                (folder / name).write_bytes(path.read_bytes())

    def run(
        self, *words: str, stdin: bytes = b"", cwd: Path | None = None, may_fail: bool = False
    ) -> bytes:
        return _git(cwd or self._tree, self._env, words, stdin, may_fail)

    def names(self, *words: str, stdin: bytes = b"", cwd: Path | None = None) -> list[str]:
        """The output of a command with `-z`."""
        return [os.fsdecode(n) for n in self.run(*words, stdin=stdin, cwd=cwd).split(b"\0") if n]

    @contextmanager
    def objects(self) -> Iterator["Objects"]:
        with subprocess.Popen(
            ["git", "cat-file", "--batch"],
            cwd=self._tree,
            env=self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as reader:
            yield Objects(reader, self)


class Objects:
    """Reads the project's objects, and writes new ones to the scratch repository alone."""

    def __init__(self, reader: "subprocess.Popen[bytes]", scratch: Scratch) -> None:
        self._reader, self._folder = reader, scratch.folder / "objects"
        self.algorithm = scratch.algorithm

    def read(self, name: str) -> tuple[str, bytes]:
        """The object's type and content."""
        assert self._reader.stdin and self._reader.stdout
        self._reader.stdin.write(f"{name}\n".encode())
        self._reader.stdin.flush()
        header = self._reader.stdout.readline().decode().split()
        if len(header) != 3:
            message = f"--workspace: Git has lost the object {name}; `git fsck` may say why"
            raise InvalidInput(message, ("workspace",))
        return header[1], self._reader.stdout.read(int(header[2]) + 1)[:-1]

    def name_of(self, kind: str, content: bytes) -> str:
        return hashlib.new(self.algorithm, _framed(kind, content)).hexdigest()

    def write(self, kind: str, content: bytes) -> str:
        name = self.name_of(kind, content)
        (self._folder / name[:2]).mkdir(exist_ok=True)
        (self._folder / name[:2] / name[2:]).write_bytes(zlib.compress(_framed(kind, content), 1))
        return name


def format_config(algorithm: str) -> str:
    if algorithm == "sha1":
        return "[core]\n\trepositoryformatversion = 0\n"
    return f"[extensions]\n\tobjectformat = {algorithm}\n[core]\n\trepositoryformatversion = 1\n"


def _framed(kind: str, content: bytes) -> bytes:
    return f"{kind} {len(content)}\0".encode() + content


def _variables() -> dict[str, str]:
    """Less those that a hook sets to point Git elsewhere. With no protocol, nothing is fetched."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k in _USERS_OWN}
    return kept | {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}


def _git(
    cwd: Path,
    env: dict[str, str],
    words: tuple[str, ...],
    stdin: bytes = b"",
    may_fail: bool = False,
) -> bytes:
    done = call_git("workspace", cwd, env, words, stdin)
    if done.returncode and not may_fail:
        said = one_line(done.stderr.decode(errors="replace").removeprefix("fatal: "), 300)
        raise InvalidInput(
            f"--workspace: Git cannot read {cwd} ({said}); mend that first", ("workspace",)
        )
    return done.stdout
