"""YAML as text: PyYAML's events with the line ends of YAML 1.2, and quoting of strings."""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from skilldesk_schemas.syntax.patterns import lazy

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# PyYAML ends a line at these, as YAML 1.1 did, so it is shown private-use characters instead.
_OLD_ENDS, _STAND_INS = "\x85\u2028\u2029", "\U0010fffb\U0010fffc\U0010fffd"

# Older loaders take `yes`, `no`, `on` and `off` for booleans too.
_PLAIN = lazy(r"(?!(?:true|false|yes|no|on|off|null)\Z)[^\W\d][\w./\[\]-]*", re.IGNORECASE)


def events(text: str) -> Iterator[Any]:
    has_old_ends = any(char in text for char in _OLD_ENDS)
    if has_old_ends:
        text = text.translate(str.maketrans(_OLD_ENDS, _STAND_INS))
    for event in yaml.parse(text, _LOADER):
        if has_old_ends and isinstance(event, yaml.ScalarEvent):
            event.value = event.value.translate(str.maketrans(_STAND_INS, _OLD_ENDS))
        yield event


def scalar(value: str) -> str:
    """A word as it is, unless it would be read as a number, a date, a boolean or null."""
    return value if _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def quoted(source: str) -> str:
    """Plain text in quotes. Line breaks stay, and fold just as they did without the quotes."""
    if '"' in source or "\\" in source:
        return "'" + source.replace("'", "''") + "'"
    return f'"{source}"'
