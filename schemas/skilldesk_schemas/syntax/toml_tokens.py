"""A small TOML tokenizer, to enforce the size limits and to find the statement with an error."""

import re

from skilldesk_schemas.limits import MAX_DEPTH, MAX_NUMBER_CHARS
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.problems import number_too_long, too_deep

_BASIC = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_LITERAL = r"'[^'\n]*'"
_PART = rf"(?:[A-Za-z0-9_-]+|{_BASIC}|{_LITERAL})"
KEY = rf"{_PART}(?:[ \t]*\.[ \t]*{_PART})*"
TOKEN = re.compile(
    r'(?P<string>"""(?:[^"\\]+|\\[\s\S]|"(?!""))*+"{3,5}'
    rf"|'''[\s\S]*?'{{3,5}}|(?!\"\"\"|''')(?:{_BASIC}|{_LITERAL}))"
    r"|(?P<unclosed>[\"'][^\r\n]*)|(?P<comment>#[^\r\n]*)|(?P<word>[\w+-]+)"
    r"|(?P<open>[\[{])|(?P<close>[\]}])|(?P<newline>\n)|(?P<dot>\.)|[=,]"
)
_LONG_NUMBER = re.compile(rf"[-+]?[0-9][0-9a-fA-Fxo_]{{{MAX_NUMBER_CHARS}}}")
_STATEMENT = re.compile(rf"\n[ \t]*(?:{KEY}[ \t]*=|\[\[?[A-Za-z_][\w.-]*\]\]?[ \t]*(?:[\r\n#]|\Z))")


def check_limits(text: str) -> None:
    """Refuse what would make tomllib overflow the stack, or take minutes over one key."""
    depth = dots = 0
    for token in TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "word" and _LONG_NUMBER.match(token[0]):
            raise number_too_long(Span(*token.span()))
        if kind not in ("word", "string"):
            dots = dots + 1 if kind == "dot" else 0
            depth = max(depth + (kind == "open") - (kind == "close"), 0)
            if max(depth, dots) > MAX_DEPTH:
                raise too_deep(Span(*token.span()))


def statement_at(text: str, at: int) -> tuple[Span, re.Match[str] | None]:
    """The statement where tomllib stopped, and the quote or bracket it leaves open, if any."""
    start = end = 0
    brackets: list[re.Match[str]] = []
    line_end = len(text)
    for token in TOKEN.finditer(text):
        kind = token.lastgroup
        if kind == "unclosed":
            return _open_statement(text, start, token), token
        if kind == "open":
            brackets.append(token)
        elif kind == "close" and brackets:
            brackets.pop()
        elif kind == "newline" and not brackets:
            if token.start() >= at:
                line_end = token.start()
                break
            start = token.end()
        end = token.start() if kind == "comment" else len(text)
    if brackets:
        return _open_statement(text, start, brackets[0]), brackets[0]
    return _trimmed(text, start, max(start, min(end, line_end))), None


def before_next_statement(text: str, start: int) -> Span:
    following = _STATEMENT.search(text, start)
    return _trimmed(text, start, following.start() if following else len(text))


def _open_statement(text: str, start: int, opener: re.Match[str]) -> Span:
    return _trimmed(text, start, before_next_statement(text, opener.start()).end)


def _trimmed(text: str, start: int, end: int) -> Span:
    source = text[start:end]
    first = end - len(source.lstrip(" \t"))
    return Span(first, max(first, start + len(source.rstrip(" \t\r\n"))))
