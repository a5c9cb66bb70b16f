"""Recovers a malformed JSON string: its likely value, and the one error to report."""

import json
import re
from typing import NamedTuple

from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Edit, Fix, Problem, Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.problems import replace, shown, syntax

QUOTES = frozenset("\"'“”‘’")

_BODY = lazy(r'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_FAULT = lazy(r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})|(\\\'?|\r\n|["\x00-\x1f])')
_MAY_FOLLOW = lazy(r'[ \t]*(?:[,:\]}\r\n]|\Z|/[/*]|"[\w-]+"\s*:)|[ \t]+["{\[#]')
_MAY_FOLLOW_KEY = lazy(r"[ \t=]")
_ENDS_VALUE = r"(?=[ \t]*(?:[\]}\r\n]|\Z|,[ \t]*(?:[\"'“‘{\[\]}\r\n\d]|\Z|//)))"
_ENDS_KEY = r"(?=[ \t]*:)"
_NEXT_KEY = lazy(r'[\w-]+"\s*:')
_STRUCTURE = lazy(r"[\r\n][\s\[\]{},]*\Z")


class Scanned(NamedTuple):
    value: str
    end: int
    problem: Problem | None = None
    closed: bool = True


def scan_string(text: str, start: int, *, key: bool) -> Scanned:
    """Read the string that opens at `start` with any of `QUOTES`."""
    if text[start] != '"':
        return _misquoted(text, start, key)
    body = _BODY.match(text, start + 1)
    close = body.end() if body else len(text)
    content = text[start + 1 : close]
    if not text.startswith('"', close):
        return _unclosed(text, start, key)
    if "\n" in content or "\r" in content:
        # That quote may as well open the next line's string.
        if key or _STRUCTURE.search(content[-200:]) or not _MAY_FOLLOW.match(text, close + 1):
            return _unclosed(text, start, key)
        return _closed(text, start, close)
    if _MAY_FOLLOW.match(text, close + 1):
        return _closed(text, start, close)
    return _closed_oddly(text, start, close, key)


def _closed_oddly(text: str, start: int, close: int, key: bool) -> Scanned:
    """The first quote on the line is followed by something that cannot follow a string."""
    content = text[start + 1 : close].rstrip()
    if key:
        swallowed = ":" in content and not _MAY_FOLLOW_KEY.match(text, close + 1)
        return _unclosed(text, start, key) if swallowed else _closed(text, start, close)
    if content.endswith(",") and _NEXT_KEY.match(text, close + 1):
        return _unclosed(text, start, key, start + len(content))
    later = _closing_quote(text, close + 1, '"', key)
    return _closed(text, start, close if later is None else later)


def _closing_quote(text: str, start: int, quotes: str, key: bool) -> int | None:
    pattern = re.compile(rf"\\.|([{quotes}]){_ENDS_KEY if key else _ENDS_VALUE}|([\r\n])")
    found = next((match for match in pattern.finditer(text, start) if match.lastindex), None)
    return found.start() if found and found[1] else None


def _closed(text: str, start: int, close: int) -> Scanned:
    value, edits = _escape(text, start + 1, close)
    if not edits:
        return Scanned(value, close + 1)
    span, escaped = edits[0]
    fault = text[span.start : span.end]
    # In `\b\d+` or `C:\new\dir` the valid escapes were probably not meant as escapes either.
    safe = True
    if fault[0] == "\\":
        span = Span(span.start, min(span.start + 2, close))
        written = shown(text[span.start : span.end])
        remedy = "`'` alone" if fault == "\\'" else "`\\\\` for a backslash"
        message = f"`{written}` is not a JSON escape. Write {remedy}."
        safe = not re.search(r"\\[bfnrt]", text[start:close].replace("\\\\", ""))
    elif fault == '"':
        message = 'This quote ends the string early. Write `\\"` for a quote inside a string.'
        safe = False
    else:
        name = {"\\n": "a line break", "\\t": "a tab"}.get(escaped, "a control character")
        message = f"A JSON string cannot hold {name}. Write `{escaped}` in its place."
    return Scanned(value, close + 1, syntax(span, message, Fix("Mend the escapes", edits, safe)))


def _misquoted(text: str, start: int, key: bool) -> Scanned:
    close = _closing_quote(text, start + 1, "'’‘" if text[start] in "'‘’" else '"“”', key)
    if close is None:
        return _unclosed(text, start, key)
    value, edits = _escape(text, start + 1, close)
    opening = Span(start, start + 1)
    edits = (Edit(opening, '"'), *edits, Edit(Span(close, close + 1), '"'))
    kind = "single" if text[start] == "'" else "curly"
    message = f'JSON has no {kind} quotes. Write `"` at both ends of the string.'
    fix = Fix("Use double quotes", edits, mergeable=True)
    return Scanned(value, close + 1, syntax(opening, message, fix))


def _unclosed(text: str, start: int, key: bool, end: int | None = None) -> Scanned:
    if end is None:
        line = text[start : line_at(text, start).end]
        if key:
            end = start + len(line.partition(":")[0].rstrip(" \t,]}"))
        else:  # Brackets that the string did not open are the document's.
            end = start + len(line.rstrip(" \t," if "[" in line or "{" in line else " \t,]}"))
    if text[start] == '"' and end - 1 > start and text[end - 1] in "“”":
        fix = replace("Use double quotes", end - 1, end, '"')
        problem = syntax(Span(end - 1, end), 'A curly quote ends no string. Write `"`.', fix)
        return Scanned(_escape(text, start + 1, end - 1)[0], end, problem)
    value, edits = _escape(text, start + 1, end)
    closing = Fix("Close the string", (*edits, Edit(Span(end, end), '"')), safe=False)
    message = 'This string is never closed. End it with `"`.'
    problem = syntax(Span(start, end), message, closing if text[start] == '"' else None)
    return Scanned(value, end, problem, closed=False)


def _escape(text: str, start: int, end: int) -> tuple[str, tuple[Edit, ...]]:
    """The value of a string's content, and the edits that make the content valid."""
    edits = []

    def mend(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        escaped = {"\\'": "'", "\r\n": "\\n"}.get(match[1]) or json.dumps(match[1])[1:-1]
        edits.append(Edit(Span(start + match.start(), start + match.end()), escaped))
        return escaped

    return json.loads(f'"{_FAULT.sub(mend, text[start:end])}"'), tuple(edits)
