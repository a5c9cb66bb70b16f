"""The settings that a repository gives in `skilldesk.toml`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.gitignore import Ignores

CONFIG_FILE = "skilldesk.toml"
TARGETS = ("spec", "claude-code", "claude-api", "codex", "cursor", "copilot", "opencode")


@dataclass(frozen=True, slots=True)
class Config:
    target: str | None = None  # The client to check for; None accepts what any client does.
    exclude: tuple[str, ...] = ()
    rules: Mapping[str, Severity | None] = field(default_factory=dict, hash=False)  # None is off.
    model: str | None = None
    judge_model: str | None = None
    limits: Mapping[str, float] = field(default_factory=dict, hash=False)  # By the flag's name.
    path: Path | None = None  # The file these came from.
    error: str | None = None  # Its first error. Nothing in such a file is used.

    def excludes(self, path: Path) -> bool:
        if self.path is None or not self.exclude:
            return False
        path, root = Path(os.path.abspath(path)), self.path.parent
        if path == self.path or not path.is_relative_to(root):
            return False
        return _ignores(root, self.exclude).match(str(path), os.path.isdir(path))


@lru_cache(maxsize=32)
def _ignores(root: Path, patterns: tuple[str, ...]) -> Ignores:
    return Ignores.of(root, patterns)
