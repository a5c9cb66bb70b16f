"""Scans JSON's strings, numbers, literals and white space, and collects the errors among them."""

import json
import re

from skilldesk_schemas.limits import MAX_NUMBER_CHARS
from skilldesk_schemas.syntax.json_strings import scan_string
from skilldesk_schemas.syntax.lines import LINE_END
from skilldesk_schemas.syntax.nodes import Fix, Node, Problem, Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.problems import (
    number_too_long,
    replace,
    shown,
    syntax,
)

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
        value, self.at, problem, closed = scan_string(self.text, self.at, key=key)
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
