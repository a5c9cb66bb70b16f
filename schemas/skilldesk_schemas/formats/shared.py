"""Finds what a skill uses outside its own folder, in its repository or its plugin."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import SCRIPT_SUFFIXES, Files, listing
from skilldesk_schemas.formats.bundle import (
    MAX_FILES,
    Bundle,
    Withheld,
    is_private_folder,
    join_path,
    plugin_root,
)
from skilldesk_schemas.formats.mentions import Mention, mentions

MAX_SHARED_BYTES = 100 * 1024 * 1024

_MAX_SCANNED_BYTES = 1024 * 1024
_MARKDOWN = (".md", ".mdx", ".markdown")
_CODE = ("", ".ps1", *SCRIPT_SUFFIXES)
# These lead people around a repository. An agent gets there only if the skill sends it.
_FOR_PEOPLE = re.compile(r"(readme|changelog|contributing|license)\b[^/]*", re.IGNORECASE)
_TOO_MUCH = f"the limit is {MAX_FILES:,} files and {MAX_SHARED_BYTES >> 20} MB"


class Shared(NamedTuple):
    """Paths start at `root`."""

    root: Path  # The repository, or without one the plugin.
    place: str  # The skill's folder.
    plugin: str | None  # The plugin's root.
    files: Bundle
    left_out: dict[str, str]  # Each path that the skill names and may not have, with the reason.
    reaches_out: bool  # It names a path outside its folder, whether that exists or not.
    folders: list[Path]  # Those on the disk that it takes whole.


def shared_files(
    folder: Path, own: Bundle, boundary: Path, files: Files, under_test: Path | None = None
) -> Shared:
    """`own` is the skill's bundle. Nothing comes from the folder of the skill `under_test`."""
    return _Search(folder, own, boundary, files, under_test or folder).run()


class _Search:
    def __init__(
        self, folder: Path, own: Bundle, boundary: Path, files: Files, under_test: Path
    ) -> None:
        self._folder, self._files, real = folder, files, folder.resolve()
        plugin = plugin_root(real, boundary, files)
        self._root = plugin if plugin and boundary.is_relative_to(plugin) else boundary
        if not real.is_relative_to(self._root):
            self._root = real
        self._place = real.relative_to(self._root).as_posix()
        # A plugin needs no manifest.
        if not plugin and real.parent.name == "skills" and self._place.count("/"):
            plugin = None if real.parents[1].name.startswith(".") else real.parents[1]
        self._plugin = plugin.relative_to(self._root).as_posix() if plugin else None
        # A marketplace's manifest may stand for the plugin's.
        self._has_manifest = bool(plugin and files.exists(plugin / ".claude-plugin"))
        self._own = {join_path(self._place, name): source for name, source in own.items()}
        self._skills = {real, under_test.resolve()}
        self._names = {path.name for path in (*self._skills, folder, under_test)}
        self._withheld = Withheld(self._root, real)
        self._found: Bundle = {}
        self._left_out: dict[str, str] = {}
        self._folders: list[Path] = []
        self._size, self._reaches_out, self._uses_plugin = 0, False, False
        self._seen = {join_path(self._place, n) for n in own if not _FOR_PEOPLE.fullmatch(n)}
        self._queue = deque(sorted(self._seen))

    def run(self) -> Shared:
        while self._queue:
            name = self._queue.popleft()
            for mention in self._mentions_in(self._own.get(name) or self._found[name]):
                self._follow(mention, posixpath.dirname(name))
        if self._uses_plugin and self._plugin:
            # All of it, since its scripts may reach anything there. Last, as it may not fit.
            for name, source in self._under(self._plugin, self._root / self._plugin, ()):
                if not self._add(name, source):
                    break
        found = self._found, self._left_out, self._reaches_out, self._folders
        return Shared(self._root, self._place, self._plugin, *found)

    def _mentions_in(self, source: Path | bytes) -> tuple[Mention, ...]:
        if isinstance(source, bytes) or source.suffix.lower() not in (*_MARKDOWN, *_CODE):
            return ()
        if source not in self._files.buffers and (
            source.is_dir() or source.stat().st_size > _MAX_SCANNED_BYTES
        ):
            return ()
        text = self._files.read_bytes(source).decode("utf-8-sig", "replace")
        return mentions(text, source.suffix.lower() in _MARKDOWN)

    def _follow(self, mention: Mention, start: str) -> None:
        if mention.kind == "plugin":
            self._uses_plugin = self._reaches_out = True
            starts = [self._plugin] if self._plugin else []
        elif mention.kind == "word" and _is_within(start, self._place):
            starts = [start, self._place]  # A skill's paths usually start at its folder.
        else:
            starts = [start]
        for name in dict.fromkeys(join_path(each, mention.path) for each in starts):
            if name in self._own:
                self._scan(name)
                return
            # `cd ../..` names a folder around the skill, and asks for none of its files.
            if _is_within(name, self._place) or _is_within(self._place, name):
                continue
            self._reaches_out = True
            if source := self._source(name):
                self._take(name, source, mention)
                return
        if mention.kind == "word" and _is_within(start, self._place):
            self._take_from_plugin(mention)

    def _take_from_plugin(self, mention: Mention) -> None:
        """A plugin is installed whole, so its skills name `agents/critic.md` from its root."""
        path = mention.path
        if not (self._has_manifest and self._plugin) or "/" not in path or path.startswith("."):
            return
        name = join_path(self._plugin, path)
        source = self._root / name
        if not _is_within(name, self._place) and self._files.exists(source) and not source.is_dir():
            self._reaches_out = True
            self._take(name, source, mention)

    def _source(self, name: str) -> Path | None:
        """If the skill's folder is a link, `..` may start at either end of it."""
        places = self._root / name, self._folder / os.path.relpath(name, self._place)
        paths = (Path(os.path.normpath(place)) for place in places)
        return next(filter(self._files.exists, paths), None)

    def _take(self, name: str, source: Path, mention: Mention) -> None:
        reason = self._withheld.outside if name.startswith("../") else self._refusal(source)
        if reason:
            if mention.kind != "word" or mention.path.startswith("../"):
                self._left_out.setdefault(mention.path, reason)
            return
        # In prose, a word such as `docs/` seldom asks for all that the folder holds.
        is_loose = mention.kind == "word" and not mention.path.startswith(".")
        if source.is_dir() and is_loose and not (source / "__init__.py").exists():
            return
        taken = list(self._under(name, source, ())) if source.is_dir() else [(name, source)]
        # A sibling is used with its own files, some of which only its scripts may name.
        if source.name.lower() == "skill.md" and not _is_within(self._place, name[:-9] or "."):
            taken += self._under(posixpath.dirname(name), source.parent, ())
        for each, path in taken:
            if not self._add(each, path):
                return
            if each == name or not _FOR_PEOPLE.fullmatch(path.name):
                self._scan(each)

    def _scan(self, name: str) -> None:
        if name not in self._seen:
            self._seen.add(name)
            self._queue.append(name)

    def _add(self, name: str, source: Path) -> bool:
        if name not in self._found:
            size = source.stat().st_size if source.exists() else 0
            if len(self._found) >= MAX_FILES or self._size + size > MAX_SHARED_BYTES:
                if _TOO_MUCH not in self._left_out.values():
                    self._left_out[name] = _TOO_MUCH
                return False
            self._found[name], self._size = source, self._size + size
        return True

    def _under(
        self, name: str, folder: Path, trail: tuple[Path, ...]
    ) -> Iterator[tuple[str, Path]]:
        if (real := folder.resolve()) in trail:
            return
        self._folders.append(folder)
        for child in listing(folder):
            path = folder / child
            if not (path.is_file() or path.is_dir()) or self._refusal(path):
                continue
            if path.is_file():
                yield join_path(name, child), path
            elif child == ".claude-plugin" or not is_private_folder(path):
                yield from self._under(join_path(name, child), path, (*trail, real))

    def _refusal(self, path: Path) -> str | None:
        if path.exists() and not (path.is_file() or path.is_dir()):
            return "it is no regular file"
        real = path.resolve()
        if any(map(real.is_relative_to, self._skills)):
            return "it is part of the skill under test"
        if reason := self._withheld.reason(path):
            return reason
        # Repositories keep copies of a skill for each client, and those would teach the baseline.
        for above in (real, *real.parents):
            is_namesake = above.name in self._names and not self._root.is_relative_to(above)
            if is_namesake and "skill.md" in map(str.lower, listing(above)):
                return "it is a copy of the skill under test"
        return None


def _is_within(name: str, folder: str) -> bool:
    if folder == ".":
        return name.partition("/")[0] != ".."
    return f"{name}/".startswith(f"{folder}/") or set(folder.split("/")) == {".."}
