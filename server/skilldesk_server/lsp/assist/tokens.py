"""The tokens of JSON and TOML, with the one being typed marked as the cursor."""

import re
from typing import NamedTuple

from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.assist.items import Syntax

_WORD = r"""[^\s"'{}\[\],:=#]"""
_BASIC = r'"(?:[^"\\\r\n]|\\[^\r\n])*+'
_REST = rf"|(?P<word>{_WORD}+)|(?P<mark>[{{}}\[\],:=])"
_TOKENS = {
    "json": re.compile(
        r"(?P<comment>//[^\r\n]*|/\*[\s\S]*?(?:\*/|\Z))"
        rf"""|(?P<string>{_BASIC}"?|'[^'\r\n]*'?){_REST}"""
    ),
    "toml": re.compile(
        r'(?P<comment>#[^\r\n]*)|(?P<long>"""(?:[^\\]|\\[\s\S])*?(?:"{3,5}|\\?\Z)'
        r"|'''[\s\S]*?(?:'{3,5}|\Z))"
        rf"""|(?P<string>{_BASIC}"?|'[^'\r\n]*'?)|(?P<newline>[\r\n]+){_REST}"""
    ),
}
_WORD_REST = re.compile(f"{_WORD}*")


class Token(NamedTuple):
    kind: str  # cursor, string, word, newline, or the punctuation mark itself.
    span: Span
    text: str  # Without quotes. The cursor's ends at the cursor.


def tokens_around(text: str, offset: int, syntax: Syntax) -> list[Token] | None:
    """The tokens, with a `cursor` token at `offset`. None where nothing can be completed."""
    pattern = _TOKENS[syntax]
    found: list[Token] = []
    cursor = Token("cursor", Span(offset, _word_end(text, offset)), "")
    for match in pattern.finditer(text, 0, offset):
        token = _token(match)
        if match.end() < offset or match.lastgroup in ("mark", "newline"):
            found.append(token)
        elif match.lastgroup == "word":
            cursor = Token("cursor", Span(match.start(), cursor.span.end), token.text)
        elif match.lastgroup == "string" and len(token.text) == len(match[0]) - 1:
            end = _string_end(text, offset, match[0][0])
            cursor = Token("cursor", Span(match.start(), end), token.text)
        else:
            return None
    if text.startswith(('"', "'"), cursor.span.end):
        return None
    found += [cursor, *map(_token, pattern.finditer(text, cursor.span.end))]
    return [token for token in found if token.kind != "comment"]


def _token(match: re.Match[str]) -> Token:
    kind, text = match.lastgroup or "", match[0]
    if kind == "string":
        text = text[1:].removesuffix(text[0])
    return Token({"mark": text, "long": "string"}.get(kind, kind), Span(*match.span()), text)


def _word_end(text: str, offset: int) -> int:
    match = _WORD_REST.match(text, offset)
    return match.end() if match else offset


def _string_end(text: str, offset: int, quote: str) -> int:
    """Where the string at the cursor ends: at its closing quote, or else with the word."""
    rest = re.sub(r"\\.", "__", text[offset : line_at(text, offset).end])
    return offset + rest.index(quote) + 1 if rest.count(quote) % 2 else _word_end(text, offset)
