"""The `.gitignore` files in force in a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skilldesk_schemas.files import repository_root
from skilldesk_schemas.limits import MAX_FILE_BYTES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


class Patterns:
    """The lines of one `.gitignore`. pathspec is slow to import, so it waits for a likely match."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = [line for line in lines if line.strip() and not line.startswith("#")]
        # A match must hold each plain word of its pattern. A bracket's letters are no word.
        words = (re.findall(r"[\w.-]+", line.partition("[")[0]) for line in self._lines)
        self._clues = {max(each, key=len, default="") for each in words}

    @cached_property
    def _spec(self) -> GitIgnoreSpec:
        return compile_patterns(self._lines)

    def ignores(self, relative: str) -> bool | None:
        """Whether the path is ignored, or None if no line matches it."""
        if not any(clue in relative for clue in self._clues):
            return None
        return self._spec.check_file(relative).include


class Ignores(NamedTuple):
    """The `.gitignore` files that apply in one folder."""

    layers: tuple[tuple[str, Patterns], ...] = ()  # Folder prefix and patterns, inmost first.

    @classmethod
    def above(cls, folder: Path) -> Ignores:
        """The patterns that `folder` inherits from its parents in the repository."""
        folder = Path(os.path.abspath(folder))
        root = repository_root(folder)
        ignores = cls()
        for parent in reversed(folder.parents):
            if root and parent.is_relative_to(root):
                ignores = ignores.entering(parent)
        # Whoever names an ignored folder wants its files, which the same pattern would hide.
        return cls() if ignores.match(str(folder), is_folder=True) else ignores

    @classmethod
    def of(cls, folder: Path, patterns: Iterable[str]) -> Ignores:
        """As if `patterns` were the lines of a `.gitignore` in the absolute `folder`."""
        return cls(((os.path.join(folder, ""), Patterns(patterns)),))

    def entering(self, folder: Path) -> Ignores:
        # A nested repository is not subject to the patterns of the one around it.
        outer = () if os.path.exists(folder / ".git") else self.layers
        spec = _read(folder / ".gitignore")
        prefix = os.path.join(os.path.abspath(folder), "")
        return Ignores(((prefix, spec), *outer) if spec else outer)

    def match(self, path: str, is_folder: bool) -> bool:
        for prefix, spec in self.layers:
            relative = os.path.abspath(path).removeprefix(prefix) + ("/" if is_folder else "")
            verdict = spec.ignores(relative)
            if verdict is not None:
                return verdict
        return False


def _read(path: Path) -> Patterns | None:
    if not os.path.isfile(path):
        return None
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            lines = file.read(MAX_FILE_BYTES).split("\n")
    except OSError:
        return None
    return Patterns(lines)


def compile_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git, too, passes over a malformed pattern.
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
