"""Quotes a string so that YAML reads it back unchanged."""

import json
import re

from skilldesk_schemas.syntax.patterns import lazy

# Older loaders take `yes`, `no`, `on` and `off` for booleans too.
_PLAIN = lazy(r"(?!(?:true|false|yes|no|on|off|null)\Z)[^\W\d][\w./\[\]-]*", re.IGNORECASE)


def scalar(value: str) -> str:
    """A word as it is, unless it would be read as a number, a date, a boolean or null."""
    return value if _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def quoted(source: str) -> str:
    """Plain text in quotes. Line breaks stay, and fold just as they did without the quotes."""
    if '"' in source or "\\" in source:
        return "'" + source.replace("'", "''") + "'"
    return f'"{source}"'
