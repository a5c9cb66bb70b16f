"""The settings that a repository gives in `skilldesk.toml`."""

import os
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.gitignore import Ignores
from skilldesk_schemas.syntax.nodes import shown
from skilldesk_server.lint.finding import Finding, Severity
from skilldesk_server.lint.suggest import closest

CONFIG_FILE = "skilldesk.toml"
KEY_RULES = ("unknown-key", "ignored-key")  # They mark a key, and heed `own-keys`.
TARGETS = (
    "spec",
    "claude-code",
    "claude-api",
    "codex",
    "cursor",
    "copilot",
    "opencode",
    "gemini",
    "pi",
)


class Config(NamedTuple):
    targets: tuple[str, ...] = ()  # The clients to check for; none accepts what any client does.
    exclude: tuple[str, ...] = ()
    own_keys: frozenset[str] = frozenset()
    rules: Mapping[str, Severity | None] = {}  # None is off.
    model: str | None = None
    judge_model: str | None = None
    limits: Mapping[str, float] = {}  # By the flag's name.
    path: Path | None = None  # The file these came from.
    error: str | None = None  # Its first error. Nothing in such a file is used.

    def __hash__(self) -> int:
        return hash((self.targets, self.path))  # The mappings have no hash.

    def excludes(self, path: Path) -> bool:
        if self.path is None or not self.exclude:
            return False
        path, root = Path(os.path.abspath(path)), self.path.parent
        if path == self.path or not path.is_relative_to(root):
            return False
        return _ignores(root, self.exclude).match(str(path), os.path.isdir(path))


def marked_key(finding: Finding, text: str) -> str | None:
    """The key that `own-keys` would have to list to hide this finding. An error stays."""
    if finding.rule not in KEY_RULES or finding.severity is Severity.ERROR:
        return None
    return text[slice(*finding.span)].strip("\"'")


def read_targets(given: str | Iterable[str]) -> tuple[str, ...]:
    """The targets in a list, in `a,b`, or in a list of such. Raises `ValueError` for a bad one."""
    text = given if isinstance(given, str) else ",".join(given)
    names = [name.strip() for name in text.split(",")] if text or isinstance(given, str) else []
    for name in names:
        if name not in TARGETS:
            begun = (target for target in TARGETS if name and target.startswith(name))
            meant = next(begun, None) or closest(name, TARGETS, cutoff=0.6)
            advice = f"did you mean `{meant}`?" if meant else f"choose from {', '.join(TARGETS)}"
            fault = f"`{shown(name)}` is not a target" if name else "a target's name is empty"
            raise ValueError(f"{fault}; {advice}")
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=32)
def _ignores(root: Path, patterns: tuple[str, ...]) -> Ignores:
    return Ignores.of(root, patterns)
