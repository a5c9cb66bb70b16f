"""One digest of all that a trial's result depends on."""

import hashlib
import os
from dataclasses import fields, is_dataclass, replace
from functools import cache
from importlib.metadata import version
from typing import Any

from skilldesk_grading.core.step import HostVariable
from skilldesk_grading.core.trial import Trial
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.syntax.nodes import Node, Span


class Inputs:
    """Walks every field, so that one added to `Trial` later cannot be forgotten here."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[object, str]] = {}  # Trials share most of their parts.

    def digest(self, trial: Trial) -> str:
        # The fingerprint covers the target skill, which is no input of the baseline.
        fingerprint = trial.fingerprint._replace(case="", skill="")
        plain = replace(trial, fingerprint=fingerprint, sandbox=replace(trial.sandbox, hidden=()))
        return value_digest([_version(), self._fields(plain)])

    def _fields(self, value: Any) -> list[Any]:
        parts = (self._of(getattr(value, f.name)) for f in fields(value) if f.compare)
        return [type(value).__name__, *parts]

    def _of(self, value: Any) -> Any:
        if isinstance(value, Span):
            return None  # Moving a case within its file changes nothing.
        if isinstance(value, HostVariable):
            return os.environ[value.name]
        if isinstance(value, Node):
            return value.plain()
        if isinstance(value, dict):
            return {str(key): self._of(item) for key, item in value.items()}
        if not (isinstance(value, bytes | tuple | list) or is_dataclass(value)):
            return value
        if id(value) not in self._known:
            self._known[id(value)] = value, self._digest(value)
        return self._known[id(value)][1]

    def _digest(self, value: Any) -> str:
        if isinstance(value, bytes):
            return hashlib.sha256(value).hexdigest()
        parts = self._fields(value) if is_dataclass(value) else [self._of(item) for item in value]
        return value_digest(parts)


@cache
def _version() -> str:
    return version("skilldesk")
