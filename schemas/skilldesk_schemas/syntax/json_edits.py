"""Insertions into JSON text, laid out like what is there. No character of it changes."""

import json
import re
from typing import Any

from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Edit, Node, Span

_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)\S")


def append(text: str, holder: Node, value: Any, key: str | None = None) -> Edit:
    """Add a last item to an array, or with `key` a last entry to an object."""
    newline, label = newline_of(text), "" if key is None else f"{json.dumps(key)}: "
    step = match[1] if (match := _FIRST_INDENT.search(text)) else "  "
    members = [item.span for item in holder.items]
    members += [Span(entry.key_span.start, entry.node.span.end) for entry in holder.entries]
    if not members:
        start, end = holder.span
        outer = newline + _indent_at(text, start)
        lines = f"\n{label}{dumps(value, step)}".replace("\n", outer + step)
        closing = "" if line_at(text, start).end < end else outer
        return Edit(Span(start + 1, start + 1), lines + closing)
    last = members[-1]
    indent = _indent_at(text, last.start)
    has_own_line = line_at(text, last.start).start + len(indent) == last.start
    is_one_line = line_at(text, last.start).end >= last.end and not (label and has_own_line)
    written = label + dumps(value, None if is_one_line else step)
    separator = newline + indent if has_own_line else " "
    return Edit(Span(last.end, last.end), f",{separator}" + written.replace("\n", newline + indent))


def dumps(value: Any, indent: str | None = None) -> str:
    """A lone surrogate cannot be saved, so it goes back to being an escape."""
    written = json.dumps(value, indent=indent, ensure_ascii=False)
    return written.encode(errors="backslashreplace").decode()


def _indent_at(text: str, offset: int) -> str:
    match = _INDENT.match(text, line_at(text, offset).start)
    return match[0] if match else ""
