"""Where the cursor stands in a file's structure, and finding that among JSON's or TOML's brackets.

The readers repair broken text by guessing what was meant. Completion knows more, namely that the
break is at the cursor, so each syntax has a small scanner that starts from that.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lsp.assist.items import Syntax
from skilldesk_server.lsp.assist.shapes import Route, RouteStep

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

WORDS = ("cursor", "string", "word")
_STARTS = (*WORDS, "{", "[")
_ENDS = ("string", "word", "}", "]")


@dataclass(slots=True)
class WrittenValues:
    """What the file holds apart from the word at the cursor."""

    children: dict[Route, dict[RouteStep, Any]] = field(default_factory=dict)

    def put(self, route: Route, value: Any) -> None:
        for depth, step in enumerate(route):
            self.children.setdefault(route[:depth], {}).setdefault(step, None)
        if route:
            self.children[route[:-1]][route[-1]] = value

    def under(self, route: Route) -> dict[RouteStep, Any]:
        return self.children.get(route, {})

    def at(self, route: Route) -> Any:
        """The value at `route`, one level deep, which is all that the schemas' conditions read."""
        if found := self.under(route):
            return list(found.values()) if 0 in found else found
        return self.under(route[:-1]).get(route[-1]) if route else {}


@dataclass(frozen=True, slots=True)
class Site:
    """The cursor's place in the document's structure, and the text that a completion replaces."""

    # `item` is a YAML list item, which may turn out a value or a first key. `text` is a place
    # within a longer YAML value, where only single words can be offered.
    role: Literal["key", "value", "item", "text"]
    route: Route  # Of the value; for a key, of the object.
    written: WrittenValues
    span: Span  # What an item replaces, quotes included.
    typed: str  # From the opening quote, if any, to the cursor.
    has_value: bool = False  # The key is followed by its `:` or `=` already.
    before: str = ""  # What an item must add around itself to leave valid text.
    after: str = ""
    also: tuple[Edit, ...] = ()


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


_NOTHING = Token("end", Span(0, 0), "")


def json_site(text: str, offset: int) -> Site | None:
    flow = BracketScanner(tokens_around(text, offset, "json") or [], ":", WrittenValues())
    flow.value((), "")
    return flow.site


class BracketScanner:
    """Walks the tokens of a value, notes what is written, and sets `site` at the cursor."""

    def __init__(self, tokens: list[Token], separator: str, written: WrittenValues) -> None:
        self.site: Site | None = None
        self._tokens, self._separator, self._written = tokens, separator, written
        self._next = 0

    def value(self, route: Route, closers: str) -> None:
        """Read one value. `closers` would close the brackets around it."""
        token = self._peek()
        if token.kind not in _STARTS:
            return
        if token.kind == "cursor":
            self._written.put(route, None)
            self._found("value", route, closers)
        self._next += 1
        if len(route) > MAX_DEPTH:
            self._next = len(self._tokens)
        elif token.kind == "{":
            self._written.put(route, {})
            self._object(route, "}" + closers)
        elif token.kind == "[":
            self._written.put(route, [])
            self._array(route, "]" + closers)
        elif token.kind != "cursor":
            self._written.put(route, token.text)

    def _object(self, route: Route, closers: str) -> None:
        while (token := self._peek()).kind not in ("}", "]", "end"):
            if token.kind in ("{", "["):
                self.value((*route, ""), closers)
                continue
            if token.kind == "cursor":
                self._found("key", route, closers)
            self._next += 1
            if token.kind in WORDS and self._peek().kind == self._separator:
                self._next += 1
                key = "" if token.kind == "cursor" else token.text
                self._written.put((*route, key), None)
                if self._peek().kind == "cursor" or self._peek(1).kind != self._separator:
                    self.value((*route, key), closers)
        self._next += token.kind == "}"

    def _array(self, route: Route, closers: str) -> None:
        while (token := self._peek()).kind not in ("}", "]", "end"):
            if token.kind in WORDS and self._peek(1).kind == self._separator:
                return  # A key: the array was never closed.
            if token.kind in _STARTS:
                self.value((*route, len(self._written.under(route))), closers)
            else:
                self._next += 1
        self._next += token.kind == "]"

    def _found(self, role: Literal["key", "value"], route: Route, closers: str) -> None:
        previous, cursor, following = self._peek(-1), self._peek(), self._peek(1)
        has_value = following.kind == self._separator
        site = Site(role, route, self._written, cursor.span, cursor.text, has_value)
        if following.kind == "end":
            site = replace(site, after=closers)
        elif following.kind in _STARTS:
            # Before a value that is there already, another would be one too many.
            is_entry = role == "key" or (route and isinstance(route[-1], int))
            if not is_entry and not (route and self._peek(2).kind == self._separator):
                return
            site = replace(site, after=",")
        if previous.kind in _ENDS:
            end = previous.span.end
            if end == cursor.span.start:
                site = replace(site, before=", ")
            else:
                site = replace(site, also=(Edit(Span(end, end), ","),))
        self.site = site

    def _peek(self, ahead: int = 0) -> Token:
        index = self._next + ahead
        return self._tokens[index] if 0 <= index < len(self._tokens) else _NOTHING
