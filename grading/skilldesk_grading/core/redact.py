"""Keeps the values of the host's variables out of all that is stored."""

import json
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from skilldesk_schemas.syntax.nodes import Pairs

_T = TypeVar("_T")
_SHORTEST = 4  # A value such as `1` is no secret, and hiding it would garble every file.
_OUR_OWN = ("kind", "status", "state", "source", "tool")  # Fields with fixed words.


def redacted(value: _T, secrets: Pairs) -> _T:
    """With `${NAME}` in place of each value, in text and bytes at any depth."""
    marks = {
        form: f"${{{name}}}"
        for name, secret in secrets
        for form in (secret, json.dumps(secret)[1:-1], " ".join(secret.split()))
        if len(form) >= _SHORTEST
    }
    longest_first = tuple(sorted(marks.items(), key=lambda pair: -len(pair[0])))
    result: _T = _hide(value, longest_first) if marks else value
    return result


def _hide(value: Any, marks: Pairs) -> Any:
    if isinstance(value, str):
        for secret, mark in marks:
            value = value.replace(secret, mark)
    elif isinstance(value, bytes):
        for secret, mark in marks:
            value = value.replace(secret.encode(errors="surrogateescape"), mark.encode())
    elif isinstance(value, dict):
        return {_hide(key, marks): _hide(item, marks) for key, item in value.items()}
    elif isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(_hide(item, marks) for item in value)
    elif is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in _OUR_OWN)
        return replace(value, **{name: _hide(getattr(value, name), marks) for name in names})
    return value
