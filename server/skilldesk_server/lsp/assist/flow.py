"""Finds the cursor among brackets: in JSON, and in TOML's arrays and inline tables."""

from dataclasses import replace
from typing import Literal

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lsp.assist.shapes import Route
from skilldesk_server.lsp.assist.site import Site, WrittenValues
from skilldesk_server.lsp.assist.tokens import Token, tokens_around

WORDS = ("cursor", "string", "word")
_STARTS = (*WORDS, "{", "[")
_ENDS = ("string", "word", "}", "]")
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
