"""Digests of what a result depends on, so that a later change marks it stale."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.defaults import Defaults
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.syntax.json_moved import origin_of
from skilldesk_schemas.syntax.nodes import Node

_BOM = b"\xef\xbb\xbf"
_NOTES = ("description", "expected_output", "metadata")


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
    return _case_digest(origin_of(case.node), case.defaults)


@lru_cache(maxsize=2048)  # An editor asks for every case at each keystroke.
def _case_digest(node: Node, defaults: Defaults | None) -> str:
    node = defaults.under(node) if defaults else node
    return value_digest({k: v for k, v in node.plain().items() if k not in _NOTES})


def bundle_digest(bundle: Mapping[str, Path | bytes], files: Files) -> str:
    """A digest of the files' names and contents, given as paths or bytes. May raise `OSError`."""
    return value_digest({name: _digest(source, files) for name, source in bundle.items()})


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
