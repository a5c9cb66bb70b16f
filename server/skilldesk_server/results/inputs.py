"""Current digests of skills and fixtures, which tell whether a result is stale."""

from collections.abc import Callable, Collection
from functools import lru_cache, partial
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.summary.phrases import joined
from skilldesk_grading.summary.triggers import listing_digest
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import Bundle, plugin_bundle, plugin_root, skill_bundle
from skilldesk_schemas.formats.fingerprint import bundle_digest, has_part, skill_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.shared import shared_files
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.formats.web_sites import TaskFile
from skilldesk_schemas.syntax.decode import load

Digest = Callable[[Files], str | None]

_UNREADABLE = (FixtureError, OSError, RuntimeError, ValueError)


class Input:
    """A bundle that is walked once, and digested again only when a buffer in it changes."""

    def __init__(self, walk: Callable[[], Bundle]) -> None:
        self.bundle: Bundle | None
        try:
            self.bundle = walk()
        except _UNREADABLE:
            self.bundle = None
        self._sources = set((self.bundle or {}).values())
        self._buffers: dict[Path, str] | None = None
        self._digest: str | None = None

    def digest(self, files: Files) -> str | None:
        buffers = {path: text for path, text in files.buffers.items() if path in self._sources}
        if self.bundle is not None and buffers != self._buffers:
            self._buffers = buffers
            try:
                self._digest = bundle_digest(self.bundle, files)
            except _UNREADABLE:
                self._digest = None
        return self._digest


class _WholeSkill:
    """What lies around the skill is searched only while a result could still be fresh."""

    def __init__(self, folder: Path, boundary: Path, files: Files, ran: Collection[str]) -> None:
        self._folder, self._boundary, self._ran = folder, boundary, ran
        self._own = Input(partial(skill_bundle, folder, boundary, files))
        self._used: set[Path | bytes] = set()
        self._known: tuple[object, str | None] | None = None

    def digest(self, files: Files) -> str | None:
        own = self._own.digest(files)
        alike = [digest for digest in self._ran if own and digest.startswith(own)]
        if own is None or not alike:
            return own
        if self._known is None or self._known[0] != self._state(own, files):
            try:
                whole = self._whole(files, any(has_part(each, "plugin") for each in alike))
            except _UNREADABLE:
                whole = own
            self._known = self._state(own, files), whole
        return self._known[1]

    def _state(self, own: str | None, files: Files) -> object:
        return own, {path: text for path, text in files.buffers.items() if path in self._used}

    def _whole(self, files: Files, with_plugin: bool) -> str:
        folder, boundary, own = self._folder, self._boundary, self._own.bundle or {}
        shared = shared_files(folder, own, boundary, files)
        root = plugin_root(folder, boundary, files) if with_plugin else None
        plugin = plugin_bundle(root, boundary) if root else None
        self._used = {*shared.files.values(), *(plugin or {}).values()}
        return skill_digest(own, shared, plugin, files)


def whole_skill(layout: Layout, files: Files, ran: Collection[str]) -> Digest:
    """`ran` holds the skill's digests in the stored results."""
    if layout.skill_path is None:
        return Input(dict).digest
    return _WholeSkill(layout.skill_path.parent, layout.boundary, files, ran).digest


class WebSkills:
    """The skills beside a site's tasks, read again only when a buffer among them changes."""

    def __init__(self, file: TaskFile, ran: Collection[str]) -> None:
        self._file, self._ran = file, ran
        self._known: tuple[dict[Path, str], str | None] | None = None

    def digest(self, files: Files) -> str | None:
        own = {path: text for path, text in files.buffers.items() if self._may_be_ours(path)}
        if self._known is None or self._known[0] != own:
            self._known = own, self._read(files)
        return self._known[1]

    def _may_be_ours(self, path: Path) -> bool:
        homes = (self._file.path.parent, self._file.folder)
        return any(path.is_relative_to(home / "skills") for home in homes)

    def _read(self, files: Files) -> str | None:
        from skilldesk_grading.kinds.web.skills import current_digests  # It would delay the start.

        try:
            # With none here, --extra-skill gave them, and a run does not keep where from.
            return " ".join(current_digests(self._file, files) or self._ran)
        except (InvalidInput, *_UNREADABLE):
            return None


def skill_listing(layout: Layout, files: Files, ran: Collection[str]) -> Digest:
    """With the whole skill's digest, if a run that was cut short needs that to go on."""
    if (path := layout.skill_path) is None:
        return lambda _: None
    begun = [digest for digest in ran if has_part(digest, "modes")]
    whole = whole_skill(layout, files, begun) if begun else None
    return lambda files: joined(" ", _listing(load(path, files).text), whole and whole(files))


@lru_cache(maxsize=8)
def _listing(text: str) -> str:
    return listing_digest(read_skill(text))
