"""Helpers for making problems and fixes, and the messages that several parsers share."""

from collections.abc import Iterator, Sequence

from skilldesk_schemas.limits import MAX_DEPTH, MAX_NUMBER_CHARS
from skilldesk_schemas.syntax.nodes import Edit, Entry, Fix, Problem, Span


class LimitError(Exception):
    """The input is over a size limit. Parsing stops, and this is the only problem reported."""

    def __init__(self, span: Span, message: str) -> None:
        super().__init__(message)
        self.span = span
        self.message = message


def too_deep(span: Span) -> LimitError:
    return LimitError(span, f"Nesting is over the limit of {MAX_DEPTH} levels. Flatten this value.")


def number_too_long(span: Span) -> LimitError:
    return LimitError(
        span, f"This number is over the limit of {MAX_NUMBER_CHARS:,} digits. Put it in quotes."
    )


def syntax(span: Span, message: str, fix: Fix | None = None) -> Problem:
    return Problem("syntax", span, message, fix)


def replace(
    title: str, start: int, end: int, text: str, *, safe: bool = True, mergeable: bool = False
) -> Fix:
    return Fix(title, (Edit(Span(start, end), text),), safe, mergeable)


def duplicate_keys(entries: Sequence[Entry]) -> Iterator[Problem]:
    seen = set()
    for key, span, _ in entries:
        if key in seen:
            yield duplicate_key(key, span)
        seen.add(key)


def duplicate_key(key: str, span: Span) -> Problem:
    return Problem("duplicate-key", span, f"`{shown(key)}` is given twice. Keep only one of them.")


def shown(text: str) -> str:
    """The author's text, made short and printable enough to quote in a message."""
    return escaped(text if len(text) <= 40 else text[:39] + "…")


def escaped(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
