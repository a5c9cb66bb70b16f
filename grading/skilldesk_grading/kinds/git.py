"""Asks Git about the user's repository, for the flags that name a ref."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput


class Git(NamedTuple):
    folder: Path
    option: str  # The one that named `ref`.
    ref: str

    def refusal(self, reason: str) -> InvalidInput:
        return InvalidInput(f"--{self.option} {self.ref}: {reason}", (self.option,))

    def attempt(
        self, *words: str, stdin: bytes = b"", **variables: str
    ) -> subprocess.CompletedProcess[bytes]:
        # Neither a monitor program nor a lock: the repository is only read.
        argv = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", *words]
        env = os.environ | variables
        try:
            return subprocess.run(argv, cwd=self.folder, input=stdin, capture_output=True, env=env)
        except OSError:
            raise InvalidInput(f"--{self.option} needs `git`; install it", (self.option,)) from None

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
        return self._replace(folder=Path(top).resolve())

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
        """Tracked paths that differ on the disk; a renamed file twice. Call it at the top."""
        how = "--name-only", "--no-renames", "--no-ext-diff", "--ignore-submodules=none"
        return self.paths("-c", "diff.autoRefreshIndex=true", "diff", "-z", *how, commit, "--")

    def paths(self, *words: str) -> set[Path]:
        return {self.folder / os.fsdecode(name) for name in self.run(*words).split(b"\0") if name}
