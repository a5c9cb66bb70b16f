"""What Git ignores, worked out from its files: opening a folder must start no program."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from unicodedata import normalize

from skilldesk_schemas.files import listing, repository_root
from skilldesk_schemas.limits import MAX_FILE_BYTES

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


class Patterns:
    """The lines of one `.gitignore`. pathspec is slow, so it gets only those likely to match."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines = [(_clue(line), line) for line in lines if line.strip() and line[0] != "#"]

    def ignores(self, relative: str) -> bool | None:
        """Whether the path is ignored, or None if no line matches it."""
        likely = tuple(line for clue, line in self._lines if clue in relative)
        return _compiled(likely).check_file(relative).include if likely else None


def _clue(pattern: str) -> str:
    """A match must hold each plain word of its pattern. A bracket's letters are no word."""
    plain = re.sub(r"\[\w[\w-]*\]|\[.*", "?", pattern)
    return max(re.findall(r"[\w.-]+", plain), key=len, default="")


class Ignores(NamedTuple):
    """The `.gitignore` files that apply in one folder."""

    layers: tuple[tuple[str, Patterns], ...] = ()  # Folder prefix and patterns, inmost first.

    @classmethod
    def above(cls, folder: Path) -> Ignores:
        """The patterns that `folder` inherits from its parents in the repository."""
        folder = Path(os.path.abspath(folder))
        root = repository_root(folder)
        ignores = cls()
        for parent in reversed(folder.parents[: len(folder.parts) - len((root or folder).parts)]):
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


class Repository:
    """Answers for any path in one repository, reading each folder's patterns once."""

    def __init__(self, root: Path) -> None:
        self._root, self._git = root, _git_folder(root)

    @cached_property
    def _folders(self) -> dict[Path, Ignores | None]:
        root = self._root
        common = self._git / (_text(self._git / "commondir").strip() or ".")  # In a worktree.
        lists = common / "info" / "exclude", _users_excludes(common)
        prefix = os.path.join(root, "")
        layers = tuple((prefix, spec) for spec in map(_read, (root / ".gitignore", *lists)) if spec)
        return {root: Ignores(layers)}

    def ignores(self, path: Path) -> bool:
        """`path` lies in the repository. What Git tracks is not ignored, whatever matches it."""
        if path == self._root:
            return False
        ignores, is_folder = self._within(path.parent), path.is_dir()
        if ignores is not None and not ignores.match(str(path), is_folder):
            return False
        return not self.tracked(path)

    def tracked(self, path: Path) -> set[str] | None:
        """What the index lists at or under `path`, from the root. None if we cannot read it."""
        index = self._index
        if index[4:8] == b"\0\0\0\4" or self._is_split:  # Version 4 shortens its paths.
            return None
        found, written = set(), path.relative_to(self._root).as_posix()
        for name in {os.fsencode(written), os.fsencode(normalize("NFC", written))}:  # As on macOS.
            end = 0
            while (at := index.find(name, end)) > 0 and (end := index.find(b"\0", at)) > 0:
                # A path follows its length, or further flags that end in a zero.
                if index[at - 1] in ((end - at) % 256, 0) and index[at + len(name)] in b"/\0":
                    found.add(normalize("NFC", os.fsdecode(index[at:end])))
        return found

    def lists(self, path: Path) -> bool:
        """A quick test, True only if the index has this very path."""
        name = os.fsencode(str(path).removeprefix(os.path.join(self._root, "")))
        is_plain = self._index[4:8] == b"\0\0\0\2"  # There a path follows its length.
        return is_plain and len(name) < 256 and b"\0%c%s\0" % (len(name), name) in self._index

    def has_added(self, content: bytes) -> bool:
        """Whether the index holds a file with just this content."""
        from hashlib import sha1  # Slow to import, and seldom needed.

        blob = b"blob %d\0%s" % (len(content), content)
        return sha1(blob, usedforsecurity=False).digest() in self._index

    @cached_property
    def _is_split(self) -> bool:
        return any(name.startswith("sharedindex.") for name in listing(self._git))

    @cached_property
    def _index(self) -> bytes:
        with suppress(OSError):
            if (self._git / "index").is_file():
                return (self._git / "index").read_bytes()
        return b""

    def _within(self, folder: Path) -> Ignores | None:
        """None if the folder itself is ignored."""
        if folder not in self._folders:
            outer = self._within(folder.parent)
            is_open = outer is not None and not outer.match(str(folder), is_folder=True)
            self._folders[folder] = outer.entering(folder) if outer and is_open else None
        return self._folders[folder]


def _git_folder(root: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that names it."""
    return root / (_text(root / ".git").removeprefix("gitdir:").strip() or ".git")


def _users_excludes(git: Path) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")) / "git"
    for path in (git / "config", Path(os.path.expanduser("~/.gitconfig")), config / "config"):
        if found := re.search(r'(?im)^[ \t]*excludesfile[ \t]*=[ \t]*"?([^"\n;#]+)', _text(path)):
            return Path(os.path.expanduser(found[1].strip()))
    return config / "ignore"


def _text(path: Path) -> str:
    with suppress(OSError):
        if os.path.isfile(path):
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(MAX_FILE_BYTES)
    return ""


def _read(path: Path) -> Patterns | None:
    text = _text(path)
    return _patterns(text) if text else None


@lru_cache(maxsize=64)  # Every skill of a repository asks for the same ones.
def _patterns(text: str) -> Patterns:
    return Patterns(text.split("\n"))


@lru_cache(maxsize=256)
def _compiled(lines: tuple[str, ...]) -> GitIgnoreSpec:
    return compile_patterns(lines)


def compile_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    from pathspec import GitIgnoreSpec

    patterns: list[GitIgnoreSpecPattern] = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git, too, passes over a malformed pattern.
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
