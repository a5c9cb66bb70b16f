"""A skill is its folder: which of the files beside a SKILL.md are checked with it."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from skilldesk_schemas.files import CODE_SUFFIXES, Files, holders, repository_root
from skilldesk_schemas.formats.tasks.names import TASK_MD, is_task_md
from skilldesk_schemas.gitignore import Ignores
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.discovery import (
    ENVIRONMENT_MARKS,
    SKIPPED,
    FileKind,
    is_folder,
    kind_of,
    manifests_in,
    plugin_kind,
    skill_in,
)
from skilldesk_server.lint.strays import is_stray

_MAX_ENTRIES = 10_000  # A stray SKILL.md in a home folder must not start a search of all of it.
_OPENAI = "agents/openai.yaml"
_PAGES = (".md", ".markdown")
# What the agent copies or imitates has blanks, and links that hold only where it ends up.
_MATERIAL_FOLDER = lazy(
    r"(?i)evals|assets|vendor|__pycache__|test-?data|(.*[-_])?(template|fixture|sample)s?_*"
    r"|(example[-_])?outputs?"
)
_MATERIAL_FILE = lazy(r"(?i)(^|[-_.])(template|tmpl|tpl|(sample|example)[-_]output)\.|^sample[-_.]")
_FOR_PEOPLE = lazy(r"(?i)(readme|changelog|contributing|license|agents|claude)\.md")
_WORD = lazy(r"[\w./\\%@+-]*+")
_CLUE = lazy(r"\.(?:md|markdown|MD)\b|/(?![\w./%@+-])|\]\([\w./-]++(?=\))")
_PAGE_SUFFIX = lazy(r"(?i)\.(?:md|markdown)")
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
    if is_stray(path.parent, path.name, files):
        return Place("stray", path.parent)
    kind = _kind_in_skill(str(path), files)
    home = home_of(path.parent, files) if kind else None
    if kind == "page" and home is None:
        home = _sharing_plugin(path, files)
    if kind is None or home is None or (kind == "openai" and path != home / _OPENAI):
        return None
    return Place(kind, home)


def home_of(folder: Path, files: Files) -> Path | None:
    """The nearest skill's folder at or above this absolute one, in its repository."""
    for each in chain([folder], folder.parents):
        if skill_in(each, files):
            return each
        if os.path.lexists(f"{each}/.git"):
            break
    return None


def is_material(path: Path, home: Path) -> bool:
    """Whether its name or its folder marks it as a template, a sample or a fixture."""
    own = path.relative_to(home)
    return any(map(_MATERIAL_FOLDER.fullmatch, own.parts[:-1])) or _is_named_so(own.as_posix())


def _is_named_so(path: str) -> bool:
    if path.startswith("scripts/") and path.endswith(CODE_SUFFIXES):
        return False  # Such as `render_template.py`. Its rules allow for blanks.
    return bool(_MATERIAL_FILE.search(posixpath.basename(path)))


def is_bundled(path: Path, place: Place, files: Files) -> bool:
    """Whether it is one of its skill's `bundled_files`."""
    if is_material(path, place.home):
        return False
    if (skill := skill_in(place.home, files)) is None:
        skills = place.home.glob("skills/*/SKILL.md")
        return any(path in _shared_pages(each, files, None) for each in skills)
    if place.kind != "page":  # No page need be read to find it.
        return path.relative_to(place.home).as_posix() in dict(_contents(str(place.home), files))
    return any(each == path for each, _ in bundled_files(skill, files))


def bundled_files(
    skill: Path, files: Files, texts: Mapping[Path, str] | None = None
) -> Iterator[tuple[Path, FileKind]]:
    """The pages that a SKILL.md leads to, then its scripts and `openai.yaml`.

    A caller that reads each file puts its text in `texts`, so that it is not read again.
    """
    home = os.path.dirname(os.path.abspath(skill))
    kinds = dict(_contents(home, files))
    pages = _Pages(os.path.basename(home), [name for name in kinds if kinds[name] == "page"])
    queue = [skill.name]
    for name in queue:
        if not pages.unreached:
            break
        text = _text(skill.parent / name, files, texts)
        found = pages.reach(posixpath.dirname(name), text)
        queue += found
        yield from ((skill.parent / each, "page") for each in found)
    yield from ((each, "page") for each in _shared_pages(skill, files, texts))
    yield from ((skill.parent / name, kind) for name, kind in kinds.items() if kind != "page")


def _text(path: Path, files: Files, texts: Mapping[Path, str] | None) -> str:
    return texts[path] if texts and path in texts else load(path, files).text


def _shared_pages(skill: Path, files: Files, texts: Mapping[Path, str] | None) -> Iterator[Path]:
    """The pages of its plugin, outside any skill, that a SKILL.md leads to."""
    shelf = os.path.dirname(os.path.dirname(os.path.abspath(skill)))
    if os.path.basename(shelf) != "skills":
        return
    text = _text(skill, files, texts)
    if "../" not in text and "CLAUDE_PLUGIN_ROOT" not in text:
        return
    root, queue, seen = Path(shelf).parent, [skill], {skill}
    for path in queue if manifests_in(root, files) else ():
        for written in sorted({written for written, _ in _written(_text(path, files, texts))}):
            if not written.lower().endswith(_PAGES):
                continue
            start = skill.parent / "../.." if written.startswith("/") else path.parent
            if (
                page := Path(os.path.normpath(os.path.join(start, written.lstrip("/"))))
            ) not in seen:
                seen.add(page)
                absolute = Path(os.path.abspath(page))
                is_shared = os.path.isfile(page) and place_of(absolute, files) == ("page", root)
                if is_shared and not is_material(absolute, root):
                    queue.append(page)
                    yield page


def _sharing_plugin(page: Path, files: Files) -> Path | None:
    """The root of the plugin whose skills may share this page, which is in none of them."""
    for root in () if _FOR_PEOPLE.fullmatch(page.name) else page.parents:
        if manifests_in(root, files):
            # A client loads these itself, and fills in their variables.
            return None if page.relative_to(root).parts[0] in ("agents", "commands") else root
        if root.name in SKIPPED or os.path.lexists(root / ".git"):
            break
    return None


class _Pages:
    """The Markdown files of one skill, by their paths from its folder."""

    def __init__(self, skill_name: str, pages: list[str]) -> None:
        self.unreached = set(pages)
        self._skill_name, self._all = skill_name, frozenset(pages)
        # Each list is taken out when the text names it, since its pages are then all reached.
        self._below: dict[str, list[str]] = {}
        self._by_name: dict[str, list[str]] = {}
        self._odd: dict[str, list[str]] = {}  # Such as those with a space, by name too.
        for page in pages:
            self._by_name.setdefault(posixpath.basename(page), []).append(page)
            if not _WORD.fullmatch(page):
                self._odd.setdefault(posixpath.basename(page), []).append(page)
            folder = page
            while folder := posixpath.dirname(folder):
                self._below.setdefault(folder, []).append(page)
        self._odd_lengths = set(map(len, self._odd))

    def reach(self, folder: str, text: str) -> list[str]:
        """Those that this text, of a page in `folder`, is the first to lead to."""
        found = sorted(self.unreached.intersection(self._named(folder, text)))
        self.unreached.difference_update(found)
        return found

    def _named(self, folder: str, text: str) -> Iterator[str]:
        """By a search of the text, since to parse every page would cost more than all the rules."""
        for written, is_link in _written(text):
            # An author may start from the page, the skill, a variable or the repository.
            own = f"/{written}".rpartition(f"/{self._skill_name}/")[2].lstrip("/")
            meant = {posixpath.normpath(each) for each in (posixpath.join(folder, written), own)}
            if not written.lower().endswith(_PAGES):
                yield from (page for each in meant for page in self._below.pop(each, ()))
            elif is_link or not _FOR_PEOPLE.fullmatch(written):  # Those are the user's own.
                yield from meant
                if "/" not in written and meant.isdisjoint(self._all):
                    yield from self._by_name.pop(written, ())
        if self._odd:
            plain = unquote(text).replace("\\", "")
            for end in (suffix.end() for suffix in _PAGE_SUFFIX.finditer(plain)):
                for length in self._odd_lengths:
                    yield from self._odd.pop(plain[max(end - length, 0) : end], ())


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
        written = written.removeprefix("@")  # Claude Code's way to name a file.
        if not written.startswith("//"):
            found.add((written, text.endswith(("](", "]: "), 0, start)))
    return found


def _kind_in_skill(path: str, files: Files) -> FileKind | None:
    suffix = os.path.splitext(path)[1].lower()
    if suffix in _PAGES:
        return "page"
    if suffix in CODE_SUFFIXES or (not suffix and _has_shebang(path, files)):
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
    queue, seen, left = [(home, "", _ignores_above(Path(home)))], set[str](), _MAX_ENTRIES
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
                is_misplaced = kind == "openai" and prefix + name != _OPENAI
                if not kind or is_misplaced or _is_named_so(prefix + name):
                    continue
                if not ignores.match(path, is_folder=False):
                    yield prefix + name, kind


def _ignores_above(home: Path) -> Ignores:
    if repository_root(home):
        return Ignores.above(home)
    # A copy without `.git` still has its patterns, and a search from its top follows them.
    ignores = Ignores()
    for folder in reversed([*holders(home.parent, ".gitignore")]):
        ignores = ignores.entering(Path(folder))
    return Ignores() if ignores.match(str(home), is_folder=True) else ignores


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
    if TASK_MD in entries and is_task_md(Path(folder, TASK_MD), files):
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
