"""Asks Git about the user's repository, for the flags that name a ref.

Only the user chooses programs, so no filter, hook or monitor of the repository's own is started.
"""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput

SUBMODULE = b"160000"
_SETTINGS = {"core.fsmonitor": "false", "core.hooksPath": os.devnull}
_FILTER = re.compile(rb"(?:^|\0)(?:local|worktree)\0filter\.([^\n\0]+)\.(?:clean|smudge|process)\n")
_STAT = re.compile(
    rb"\d+ (\w+) 0\t([^\0]+)\0 +ctime: (\d+):(\d+)\s+mtime: (\d+):(\d+)\s[^\0]*?size: (\d+)"
)


def call_git(
    option: str, folder: Path, env: dict[str, str], words: tuple[str, ...], stdin: bytes
) -> subprocess.CompletedProcess[bytes]:
    """`option` is the one that needs Git."""
    try:
        return subprocess.run(
            ["git", *words], cwd=folder, env=env, input=stdin, capture_output=True
        )
    except OSError:
        raise InvalidInput(f"--{option} needs `git`; install it", (option,)) from None


def _own_variables() -> dict[str, str]:
    """A hook gets `GIT_DIR` alone, with which Git takes any folder for the top of the tree."""
    of_a_hook = () if "GIT_WORK_TREE" in os.environ else ("GIT_DIR", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in of_a_hook}


class Git(NamedTuple):
    folder: Path
    option: str  # The one that named `ref`.
    ref: str
    own_filters: frozenset[str] = frozenset()  # Those that the repository defines. None is run.

    def refusal(self, reason: str) -> InvalidInput:
        brief = f"cannot compare with `{self.ref}`: {reason}"
        return InvalidInput(f"--{self.option} {self.ref}: {reason}", (self.option,), brief=brief)

    def attempt(
        self, *words: str, stdin: bytes = b"", **variables: str
    ) -> subprocess.CompletedProcess[bytes]:
        settings = _SETTINGS | {
            f"filter.{name}.{key}": ""
            for name in self.own_filters
            for key in ("clean", "smudge", "process", "required")
        }
        # Not by `-c`, which would split a filter's name at a `=`.
        count = os.environ.get("GIT_CONFIG_COUNT", "")
        first = int(count) if count.isdecimal() else 0
        env = _own_variables() | variables | {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (key, value) in enumerate(settings.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return call_git(self.option, self.folder, env, ("--no-optional-locks", *words), stdin)

    def run(self, *words: str, stdin: bytes = b"", **variables: str) -> bytes:
        done = self.attempt(*words, stdin=stdin, **variables)
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise self.refusal(
                f"Git says `{said}`; name a commit, branch or tag of the repository that holds "
                f"{self.folder}"
            )
        return done.stdout

    def at_top(self) -> "Git":
        top = os.fsdecode(self.run("rev-parse", "--show-toplevel")).removesuffix("\n")
        named = _FILTER.findall(self.run("config", "--list", "--show-scope", "-z"))
        return Git(Path(top).resolve(), self.option, self.ref, frozenset(map(os.fsdecode, named)))

    def submodule(self, folder: Path) -> "Git | None":
        """None unless it is checked out."""
        if folder.resolve() != folder or not (folder / ".git").exists():
            return None
        inner = self._replace(folder=folder).at_top()
        return inner if inner.folder == folder != self.folder else None

    def find_commit(self) -> str | None:
        found = self.attempt("rev-parse", "--verify", "--end-of-options", f"{self.ref}^{{commit}}")
        return None if found.returncode else found.stdout.decode().strip()

    def commit(self) -> str:
        if commit := self.find_commit():
            return commit
        is_shallow = self.run("rev-parse", "--is-shallow-repository").startswith(b"true")
        raise self.refusal(
            "this shallow clone lacks that commit; fetch it, as `fetch-depth: 0` does on GitHub"
            if is_shallow
            else f"there is no such commit; name a commit, branch or tag of the repository that "
            f"holds {self.folder}"
        )

    def differing(self, commit: str) -> set[Path]:
        """What is changed, deleted or untracked on the disk. A renamed file is there twice."""
        diff = "-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-only", "--no-renames"
        found = self.paths(*diff, "--ignore-submodules=dirty", commit, "--")
        if self.own_filters:  # Without them, Git takes a file that it reads again for changed.
            found -= self.untouched().keys() - self.paths(*diff, "--cached", commit, "--")
        for line in self.run("ls-files", "-z", "--stage").split(b"\0"):
            if line.startswith(SUBMODULE):
                inner = self.submodule(self.folder / os.fsdecode(line.partition(b"\t")[2]))
                found |= inner.differing("HEAD") if inner else set()
        return found | self.paths("ls-files", "-z", "--others", "--exclude-standard")

    def untouched(self) -> dict[Path, str]:
        """The object of each file whose times and size are those in the index."""
        found, listed = {}, self.run("ls-files", "-z", "--stage", "--debug")
        for object_id, name, *numbers in _STAT.findall(listed):
            with suppress(OSError):
                now = (path := self.folder / os.fsdecode(name)).lstat()
                times = *divmod(now.st_ctime_ns, 10**9), *divmod(now.st_mtime_ns, 10**9)
                if [*times, now.st_size] == list(map(int, numbers)):
                    found[path] = object_id.decode()
        return found

    def paths(self, *words: str) -> set[Path]:
        return {self.folder / os.fsdecode(name) for name in self.run(*words).split(b"\0") if name}
