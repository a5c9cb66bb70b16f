"""A skill is its folder: which of the files beside a SKILL.md are checked with it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from skilldesk_schemas.files import Files
from skilldesk_schemas.gitignore import Ignores
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.discovery import (
    ENVIRONMENT_MARKS,
    SKIPPED,
    FileKind,
    is_folder,
    kind_of,
    plugin_kind,
    skill_in,
)

_MAX_ENTRIES = 10_000  # A stray SKILL.md in a home folder must not start a search of all of it.
_OPENAI = "agents/openai.yaml"
_PAGES = (".md", ".markdown")
_SCRIPTS = (".py", ".sh", ".bash")
_WITH_SHEBANG = ("", ".zsh", ".ksh", ".fish", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
# What the agent copies or imitates has blanks, and links that hold only where it ends up.
_MATERIAL_FOLDER = lazy(
    r"(?i)evals|assets|vendor|__pycache__|test-?data|(.*[-_])?(template|fixture|sample)s?_*"
    r"|(example[-_])?outputs?"
)
_MATERIAL_FILE = lazy(r"(?i)(^|[-_.])(template|tmpl|tpl|(sample|example)[-_]output)\.|^sample[-_.]")
_FOR_PEOPLE = lazy(r"(?i)(readme|changelog|contributing|license|agents|claude)\.md")
_WORD = lazy(r"[\w./\\%@+-]*+")
_CLUE = lazy(r"\.(?:md|markdown|MD)\b|/(?![\w./%@+-])|\]\([\w./-]++(?=\))")
_MAX_PATH = 300


class Place(NamedTuple):
    kind: FileKind
    home: Path  # The folder of the skill or the plugin that owns the file, or else its own.


def place_of(path: Path, files: Files) -> Place | None:
    """What a file is, by its name and its absolute path. See `is_bundled` for whether it counts."""
    if kind := kind_of(path):
        return Place(kind, path.parent)
    if kind := plugin_kind(path, files):
        return Place(kind, path.parent if path.name == ".mcp.json" else path.parent.parent)
    kind = _kind_in_skill(str(path), files)
    if kind is None:
        return None
    for folder in path.parents:
        if skill_in(folder, files):
            return Place(kind, folder) if kind != "openai" or path == folder / _OPENAI else None
        if os.path.lexists(folder / ".git"):
            break
    return None


def is_bundled(path: Path, place: Place, files: Files) -> bool:
    """Whether `Bundled` finds this page, script or `openai.yaml`."""
    skill = skill_in(place.home, files)
    return skill is not None and path in Bundled(skill, files).paths()


class Bundled:
    """The scripts of one skill, its `openai.yaml`, and the pages that its text leads to."""

    def __init__(self, skill: Path, files: Files) -> None:
        self._skill, self._files = skill, files
        self._name = os.path.basename(os.path.dirname(os.path.abspath(skill)))
        kinds = dict(_contents(os.path.dirname(os.path.abspath(skill)), files))
        self._unreached = {name for name, kind in kinds.items() if kind == "page"}
        self._pages = frozenset(self._unreached)
        self.waiting = [name for name, kind in kinds.items() if kind != "page"]
        self.kinds = kinds

    def paths(self) -> Iterator[Path]:
        """Each file, reading no more pages than the caller's last step needs."""
        home = self._skill.parent
        yield from (home / name for name in self.waiting)
        self.waiting = [self._skill.name]
        for name in self.waiting:
            if self._unreached:
                found = self.follow(name, load(home / name, self._files).text)
                yield from (home / each for each in found)

    def follow(self, name: str, text: str) -> list[str]:
        """Add to `waiting` the pages that this page is the first to lead to."""
        if not self._unreached:
            return []
        found = sorted(self._unreached.intersection(self._named(posixpath.dirname(name), text)))
        self._unreached.difference_update(found)
        self.waiting += found
        return found

    def _named(self, folder: str, text: str) -> Iterator[str]:
        """By a search of the text, since to parse every page would cost more than all the rules."""
        for written, is_link in _written(text):
            # An author may start from the page, the skill, a variable or the repository.
            own = f"/{written}".rpartition(f"/{self._name}/")[2].lstrip("/")
            meant = {posixpath.normpath(each) for each in (posixpath.join(folder, written), own)}
            if not written.lower().endswith(_PAGES):
                inside = tuple(f"{each}/" for each in meant)
                yield from (page for page in self._unreached if page.startswith(inside))
            elif is_link or not _FOR_PEOPLE.fullmatch(written):  # Those are the user's own.
                yield from meant
                if "/" not in written and meant.isdisjoint(self._pages):
                    yield from (page for page in self._unreached if page.endswith(f"/{written}"))
        if odd := [page for page in self._unreached if not _WORD.fullmatch(page)]:
            plain = unquote(text).replace("\\", "")
            yield from (page for page in odd if posixpath.basename(page) in plain)


def _written(text: str) -> set[tuple[str, bool]]:
    """Each path that ends as a page's or a folder's does, and whether a link has it."""
    found = set()
    for clue in _CLUE.finditer(text):
        end = clue.end()
        word = _WORD.match(text[max(end - _MAX_PATH, 0) : end][::-1])
        start = end - (word.end() if word else 0)
        written = unquote(text[start:end]).replace("\\", "/")
        if text.endswith("$", 0, start):
            written = written.partition("/")[2]
        if not written.startswith("//"):
            found.add((written, text.endswith(("](", "]: "), 0, start)))
    return found


def _kind_in_skill(path: str, files: Files) -> FileKind | None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _PAGES:
        return "page"
    if suffix in _SCRIPTS or (suffix in _WITH_SHEBANG and _has_shebang(path, files)):
        return "script"
    return "openai" if path.endswith(os.path.normpath(f"/{_OPENAI}")) else None


def _has_shebang(path: str, files: Files) -> bool:
    if files.buffers and (text := files.buffers.get(Path(path))) is not None:
        return text.lstrip("\ufeff \t\r\n").startswith("#!")
    try:
        if not os.path.isfile(path):  # Opening a pipe would wait for ever.
            return False
        with open(path, "rb", buffering=0) as file:
            return file.read(16).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"#!")
    except OSError:
        return False


def _contents(home: str, files: Files) -> Iterator[tuple[str, FileKind]]:
    """The files of a kind that we check, by their paths from `home`, the nearest first."""
    unsaved = [str(path) for path in files.buffers if str(path).startswith(home)]
    queue, seen, left = [(home, "", Ignores.above(Path(home)))], set[str](), _MAX_ENTRIES
    for folder, prefix, ignores in queue:
        entries = _entries(folder)
        if prefix and _is_anothers(folder, entries, files):
            continue
        if ".gitignore" in entries or ".git" in entries:
            ignores = ignores.entering(Path(folder))
        opened = {os.path.basename(path) for path in unsaved if os.path.dirname(path) == folder}
        for name in sorted(opened.union(entries)):
            if (left := left - 1) < 0:
                return
            entry, path = entries.get(name), os.path.join(folder, name)
            if entry and is_folder(entry):
                if _may_enter(entry, seen) and not ignores.match(path, is_folder=True):
                    queue.append((path, f"{prefix}{name}/", ignores))
            elif name.lower() != "skill.md" and (name in opened or (entry and _has_text(entry))):
                kind = _kind_in_skill(path, files)
                is_stray = kind == "openai" and prefix + name != _OPENAI
                if not kind or is_stray or _MATERIAL_FILE.search(name):
                    continue
                if not ignores.match(path, is_folder=False):
                    yield prefix + name, kind


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: entry for entry in entries}
    except OSError:
        return {}


def _is_anothers(folder: str, entries: dict[str, os.DirEntry[str]], files: Files) -> bool:
    """Whether it is a skill, a task, a repository or an environment of its own."""
    if "SKILL.md" in entries or "task.toml" in entries or ".git" in entries:
        return True
    is_skill = "skill.md" in entries and skill_in(Path(folder), files) is not None
    return is_skill or not ENVIRONMENT_MARKS.isdisjoint(entries)


def _may_enter(entry: os.DirEntry[str], seen: set[str]) -> bool:
    name = entry.name
    if name in SKIPPED or name.startswith(".") or _MATERIAL_FOLDER.fullmatch(name):
        return False
    if not entry.is_symlink():
        return True
    # Skills share folders by links. One that leads upwards, or to a folder met before, is a loop.
    real = os.path.join(os.path.realpath(entry.path), "")
    is_new = real not in seen
    seen.add(real)
    return is_new and not (os.path.realpath(os.path.dirname(entry.path)) + os.sep).startswith(real)


def _has_text(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file() and entry.stat().st_size > 0
    except OSError:
        return False
