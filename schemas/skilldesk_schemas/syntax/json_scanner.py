"""Scans JSON's strings, numbers, literals and white space, and collects the errors among them.

A malformed string gives its likely value, and one error.
"""

import json
import re
from typing import NamedTuple

from skilldesk_schemas.limits import MAX_NUMBER_CHARS
from skilldesk_schemas.syntax.lines import LINE_END, line_at
from skilldesk_schemas.syntax.nodes import (
    Edit,
    Fix,
    Node,
    Problem,
    Span,
    number_too_long,
    replace,
    shown,
    syntax,
)
from skilldesk_schemas.syntax.patterns import lazy

# Past this many mistakes the text is not JSON, and looking closer at each would take too long.
_MAX_MISTAKES = 1_000
_GUESS_CHARS = 80

_SPACE = lazy(r"[ \t\r\n]*")
CHARS = r'[^"\\\x00-\x1f]*'
_STRING = lazy(rf'"({CHARS}(?:\\(?:["\\/bfnrt]|u[0-9a-fA-F]{{4}}){CHARS})*)"(?=[ \t]*[,\]}}\r\n])')
_NOISE = lazy(r"(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)|(?:[^\S \t\r\n]|[\u200b\ufeff])+", re.S)
_NUMBER = lazy(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_WORD = lazy(r'.(?:[^\s,\[\]{}"/]|/(?![/*]))*', re.S)
# Text that has lost its quotes may hold commas and brackets, so it runs to where JSON resumes.
_PHRASE = lazy(
    r'.[^\r\n]*?(?=[ \t\]},]{0,40}+(?:[\r\n]|\Z|(?<=[ ,])"[\w-]+"\s*:)'
    r'|[ \t\]}]{0,40}+, ?["{\[])',
    re.S,
)
_LITERALS = {"true": True, "false": False, "null": None}

QUOTES = frozenset("\"'“”‘’")

_BODY = lazy(r'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_FAULT = lazy(r'\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})|(\\\'?|\r\n|["\x00-\x1f])')
_MAY_FOLLOW = lazy(r'[ \t]*(?:[,:\]}\r\n]|\Z|/[/*]|"[\w-]+"\s*:)|[ \t]+["{\[#]')
_MAY_FOLLOW_KEY = lazy(r"[ \t=]")
_ENDS_VALUE = r"(?=[ \t]*(?:[\]}\r\n]|\Z|,[ \t]*(?:[\"'“‘{\[\]}\r\n\d]|\Z|//)))"
_ENDS_KEY = r"(?=[ \t]*:)"
_NEXT_KEY = lazy(r'[\w-]+"\s*:')
_STRUCTURE = lazy(r"[\r\n][\s\[\]{},]*\Z")


class NotJsonError(Exception):
    """The text has too many errors to be JSON at all."""


class Scanner:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.problems: list[Problem] = []
        self.mistakes = 0
        self.broken_at = -1  # The end of the last half-typed piece: no comma is asked for there.
        self.guessed = range(0)  # Offsets just after an error, where parsing is a guess.
        self.unbalanced = False  # Set by `bad_bracket`.

    def report(self, span: Span, message: str, fix: Fix | None = None) -> None:
        self.add(syntax(span, message, fix))

    def add(self, problem: Problem) -> None:
        self.mistakes += 1
        if self.mistakes > _MAX_MISTAKES:
            raise NotJsonError
        # An error close behind one that has no safe fix is probably caused by it.
        follow_on = problem.rule == "syntax" and problem.span.start in self.guessed
        if not self.unbalanced and not follow_on:
            self.problems.append(problem)
        if problem.rule == "syntax" and not (problem.fix and problem.fix.safe):
            line_end = LINE_END.search(self.text, problem.span.end, problem.span.end + _GUESS_CHARS)
            end = line_end.end() if line_end else problem.span.end + _GUESS_CHARS
            self.guessed = range(problem.span.start, end)

    def bad_bracket(self, span: Span, message: str, fix: Fix | None = None) -> None:
        """Report a wrong or missing bracket. Later errors may follow from it, and are dropped."""
        self.report(span, message, fix)
        self.unbalanced = True

    def peek(self) -> str:
        """Skip white space and comments, and return the next character, or "" at the end."""
        text = self.text
        while True:
            if space := _SPACE.match(text, self.at):
                self.at = space.end()
            char = text[self.at : self.at + 1]
            if char in '"{}[],' or not (noise := _NOISE.match(text, self.at)):
                return char
            self.skip_noise(Span(*noise.span()))

    def skip_noise(self, span: Span) -> None:
        self.at = span.end
        if self.text[span.start] in "/#":
            # Unsafe, because the author's words would be lost.
            start = len(self.text[: span.start].rstrip(" \t"))
            fix = replace("Remove the comment", start, span.end, "", safe=False, mergeable=True)
            guessed = self.guessed
            self.report(span, "JSON has no comments. Remove this one.", fix)
            self.guessed = guessed  # What follows a comment is no guess.
        else:
            fix = replace("Use plain spaces", *span, " " * (span.end - span.start))
            code = ord(self.text[span.start])
            self.report(span, f"U+{code:04X} is not a space to JSON. Use a plain space.", fix)

    def valid_string(self) -> Node | None:
        match = _STRING.match(self.text, self.at)
        if not match:
            return None
        self.at = match.end()
        value = match[1]
        return Node("string", Span(*match.span()), json.loads(match[0]) if "\\" in value else value)

    def string(self, *, key: bool) -> tuple[str, bool]:
        value, self.at, problem, closed = _scan_string(self.text, self.at, key=key)
        if problem:
            self.add(problem)
        if not closed:
            self.broken_at = self.at
        return value, closed

    def word(self) -> Node:
        span = self.take(_WORD)
        word = self.text[span.start : span.end]
        if number := _NUMBER.fullmatch(word):
            if len(word) > MAX_NUMBER_CHARS and not number.lastindex:
                raise number_too_long(span)
            return Node("number", span, float(word) if number.lastindex else int(word))
        meant = "null" if word == "None" else word.lower()
        if meant in _LITERALS:
            if meant != word:
                fix = replace(f"Write `{meant}`", *span, meant)
                self.report(span, f"JSON spells `{word}` as `{meant}`.", fix)
            return Node("null" if meant == "null" else "boolean", span, _LITERALS[meant])
        self.at = span.start
        span = self.take(_PHRASE)
        self.broken_at = span.end
        remedy = "Write numbers like `0.5`" if word[0] in "+-.0123456789" else "Put text in quotes"
        phrase = shown(self.text[span.start : span.end])
        self.report(span, f"`{phrase}` is not a JSON value. {remedy}.")
        return Node("missing", span)

    def take(self, pattern: re.Pattern[str]) -> Span:
        start = self.at
        match = pattern.match(self.text, start)
        self.at = match.end() if match else start
        return Span(start, self.at)

    def missing(self, offset: int) -> Node:
        self.broken_at = offset
        return Node("missing", Span(offset, offset))


class Scanned(NamedTuple):
    value: str
    end: int
    problem: Problem | None = None
    closed: bool = True


def _scan_string(text: str, start: int, *, key: bool) -> Scanned:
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
    # A bare quote may as well be the string's end.
    safe = _escapes_are_meant(text, start, close, edits) and all(
        text[a] != '"' for (a, _), _ in edits
    )
    if fault[0] == "\\":
        span = Span(span.start, min(span.start + 2, close))
        written = shown(text[span.start : span.end])
        remedy = "`'` alone" if fault == "\\'" else "`\\\\` for a backslash"
        message = f"`{written}` is not a JSON escape. Write {remedy}."
    elif fault == '"':
        message = 'This quote ends the string early. Write `\\"` for a quote inside a string.'
    else:
        name = {"\\n": "a line break", "\\t": "a tab"}.get(escaped, "a control character")
        message = f"A JSON string cannot hold {name}. Write `{escaped}` in its place."
    return Scanned(value, close + 1, syntax(span, message, Fix("Mend the escapes", edits, safe)))


def _escapes_are_meant(text: str, start: int, close: int, edits: tuple[Edit, ...]) -> bool:
    """In `\\b\\d+` or `C:\\new\\dir` the valid escapes were probably not meant as such."""
    has_stray = any(text[a] == "\\" and text[a:b] != "\\'" for (a, b), _ in edits)
    return not (has_stray and re.search(r"\\[bfnrt]", text[start:close].replace("\\\\", "")))


def _misquoted(text: str, start: int, key: bool) -> Scanned:
    close = _closing_quote(text, start + 1, "'’‘" if text[start] in "'‘’" else '"“”', key)
    if close is None:
        return _unclosed(text, start, key)
    value, edits = _escape(text, start + 1, close)
    opening = Span(start, start + 1)
    edits = (Edit(opening, '"'), *edits, Edit(Span(close, close + 1), '"'))
    kind = "single" if text[start] == "'" else "curly"
    message = f'JSON has no {kind} quotes. Write `"` at both ends of the string.'
    fix = Fix("Use double quotes", edits, _escapes_are_meant(text, start, close, edits), True)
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
