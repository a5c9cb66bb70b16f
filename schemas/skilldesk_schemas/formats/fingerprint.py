"""Digests of what a result depends on, so that a later change marks it stale."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_schemas.files import Files, is_executable
from skilldesk_schemas.formats.bundle import Bundle
from skilldesk_schemas.formats.defaults import Defaults
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.shared import Shared
from skilldesk_schemas.syntax.json_moved import origin_of
from skilldesk_schemas.syntax.nodes import Node

_BOM = b"\xef\xbb\xbf"
_NOTES = ("description", "metadata")


class Fingerprint(NamedTuple):
    case: str
    fixtures: str  # The agent's files, then a `+` and the checkers' if the case has any.
    skill: str

    @property
    def inputs(self) -> str:
        return self.fixtures.partition("+")[0]

    @property
    def checkers(self) -> str:
        return self.fixtures.partition("+")[2]

    def with_checkers(self, digest: str) -> "Fingerprint":
        return self._replace(fixtures=f"{self.inputs}+{digest}" if digest else self.inputs)


def value_digest(value: Any) -> str:
    """A digest of a JSON value, which formatting and key order do not change."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def case_digest(case: Case) -> str:
    """A digest of a case, without the notes for people, which change no result."""
    expected = case.node.get("expected_output") if len(case.assertions) == 1 else None
    is_graded = expected and case.assertions[0].node.span.contains(expected.span)
    notes = _NOTES if is_graded else (*_NOTES, "expected_output")
    return _case_digest(origin_of(case.node), case.defaults, notes)


@lru_cache(maxsize=2048)  # An editor asks for every case at each keystroke.
def _case_digest(node: Node, defaults: Defaults | None, notes: tuple[str, ...]) -> str:
    node = defaults.under(node) if defaults else node
    return value_digest({k: v for k, v in node.plain().items() if k not in notes})


def bundle_digest(bundle: Mapping[str, Path | bytes], files: Files) -> str:
    """A digest of the files' names and contents, given as paths or bytes. May raise `OSError`."""
    return value_digest({name: _digest(source, files) for name, source in bundle.items()})


def with_parts(digest: str, parts: Mapping[str, str]) -> str:
    """A skill's digest, then one for each further thing that the result depends on."""
    return " ".join([digest, *(f"{name}:{part[:16]}" for name, part in parts.items())])


def has_part(digest: str, name: str) -> bool:
    return f" {name}:" in digest


def is_current(stored: str, now: str | None) -> bool:
    """A part that a stored digest lacks played no role in that run, or was not yet recorded."""
    return set(stored.split()) <= set((now or "").split())


def only_shared_changed(stored: str, now: str | None) -> bool:
    """Whether a stale result's skill is itself as it ran, so the change lies outside its folder."""
    changed = set(stored.split()) - set((now or "").split())
    return all(part.startswith(("shared:", "plugin:")) for part in changed)


def modes_digest(bundle: Mapping[str, Path | bytes]) -> str:
    """A digest of which files may be run."""
    paths = {name: source for name, source in bundle.items() if isinstance(source, Path)}
    return value_digest(sorted(name for name, path in paths.items() if is_executable(path)))


def _digest(source: Path | bytes, files: Files) -> str:
    if isinstance(source, bytes):
        return _content_digest(source)
    if source in files.buffers:
        return _content_digest(files.read_bytes(source))
    if source.is_dir():
        return "folder"
    stat = source.stat()
    return _file_digest(source, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size)


@lru_cache(maxsize=4096)
def _file_digest(path: Path, *_version: int) -> str:
    return _content_digest(path.read_bytes())


def _content_digest(content: bytes) -> str:
    # Editors drop a BOM and even out line ends, and opening a file must not look like a change.
    return hashlib.sha256(content.removeprefix(_BOM).replace(b"\r\n", b"\n")).hexdigest()


def skill_digest(own: Bundle, shared: Shared | None, plugin: Bundle | None, files: Files) -> str:
    """`plugin` is given if the agent loads all of that. May raise `OSError`."""

    def digest(bundle: Bundle) -> str:
        return value_digest([bundle_digest(bundle, files), modes_digest(bundle)])

    parts = {"modes": modes_digest(own)}
    if shared and shared.reaches_out:
        parts["shared"] = digest(shared.files)
    if plugin is not None:
        parts["plugin"] = digest(plugin)
    return with_parts(bundle_digest(own, files), parts)
