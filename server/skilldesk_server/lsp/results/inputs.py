"""Current digests of skills and fixtures, which tell whether a result is stale."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from skilldesk_grading.summary.triggers import listing_digest
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import Bundle, skill_bundle
from skilldesk_schemas.formats.fingerprint import bundle_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.decode import load

Digest = Callable[[Files], str | None]

_UNREADABLE = (FixtureError, OSError, RuntimeError, ValueError)


class Input:
    """A bundle that is walked once, and digested again only when a buffer in it changes."""

    def __init__(self, walk: Callable[[], Bundle]) -> None:
        self._bundle: Bundle | None
        try:
            self._bundle = walk()
        except _UNREADABLE:
            self._bundle = None
        self._sources = set((self._bundle or {}).values())
        self._buffers: dict[Path, str] | None = None
        self._digest: str | None = None

    def digest(self, files: Files) -> str | None:
        buffers = {path: text for path, text in files.buffers.items() if path in self._sources}
        if self._bundle is not None and buffers != self._buffers:
            self._buffers = buffers
            try:
                self._digest = bundle_digest(self._bundle, files)
            except _UNREADABLE:
                self._digest = None
        return self._digest


def whole_skill(layout: Layout, files: Files) -> Digest:
    if layout.skill_path is None:
        return Input(dict).digest
    return Input(partial(skill_bundle, layout.skill_path.parent, layout.boundary, files)).digest


def skill_listing(layout: Layout, _: Files) -> Digest:
    path = layout.skill_path
    return lambda files: _listing(load(path, files).text) if path else None


@lru_cache(maxsize=8)
def _listing(text: str) -> str:
    return listing_digest(read_skill(text))
