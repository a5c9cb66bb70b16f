"""Wraps markdown-it to give exact offsets, since its tokens have line numbers at most."""

import re
from bisect import bisect_right
from collections.abc import Callable
from functools import cached_property
from typing import Any

from markdown_it import MarkdownIt, rules_inline
from markdown_it.helpers import parseLinkDestination, parseLinkLabel
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Span

_InlineRule = Callable[[StateInline, bool], bool]
_DEFINITION = re.compile(r"\[(?:[^\]\\]|\\.)*\]:[ \t]*(?:[\r\n][\s>]*)?", re.DOTALL)
_SPACE = re.compile(r"[ \t\n]*")
# Only escapes, HTML and links can hide a backtick, so without them a pattern finds the code.
_MAY_HIDE_CODE = re.compile(r"\\`|<|\]\(")
_CODE = re.compile(r"(?<!`)(`+)(?!`)(.+?)(?<!`)\1(?!`)", re.DOTALL)


def _recording(kind: str, rule: _InlineRule) -> _InlineRule:
    """Wrap an inline rule so that it adds the span of its link target or code to `env["marks"]`."""

    def record(state: StateInline, silent: bool) -> bool:
        start, tokens = state.pos, len(state.tokens)
        if not rule(state, silent):
            return False
        # An image's description is parsed again as a text of its own, with other offsets.
        if not silent and len(state.tokens) > tokens and state.src is state.env["source"]:
            span = _inner_span(kind, state, start)
            if span:
                state.env["marks"].append((kind, span))
        return True

    return record


def _inner_span(kind: str, state: StateInline, start: int) -> Span | None:
    source, end = state.src, state.pos
    if kind == "code":
        fence = len(state.tokens[-1].markup)
        return _unpadded(source, start + fence, end - fence)
    if kind == "autolink":
        return Span(start + 1, end - 1) if ":" in source[start:end] else None
    if source[end - 1] != ")":
        return None  # A reference: its target is at the definition.
    space = _SPACE.match(source, parseLinkLabel(state, start + (kind == "image")) + 2)
    return _destination(source, space.end(), end - 1) if space else None


def _destination(source: str, start: int, end: int) -> Span:
    found = parseLinkDestination(source, start, end)
    if not found.ok:
        return Span(start, start)
    return Span(start + 1, found.pos - 1) if source[start] == "<" else Span(start, found.pos)


def _unpadded(source: str, start: int, end: int) -> Span:
    code = source[start:end]
    padded = code[0] in " \n" and code[-1] in " \n" and code.strip()
    return Span(start + 1, end - 1) if padded else Span(start, end)


class _PlainLinkParser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # Nothing is rendered, and a `file:` link is one that rules want to see.

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


_PARSER = _PlainLinkParser("commonmark", {"inline_definitions": True}).enable("table")
_PARSER.core.ruler.enableOnly(["normalize", "block"])
_PARSER.inline.ruler.at("backticks", _recording("code", rules_inline.backtick))
_PARSER.inline.ruler.at("link", _recording("link", rules_inline.link))
_PARSER.inline.ruler.at("image", _recording("image", rules_inline.image))
_PARSER.inline.ruler.at("autolink", _recording("autolink", rules_inline.autolink))


class InlineText:
    """The text of a paragraph, a heading or a table cell."""

    def __init__(self, content: str, env: dict[str, Any], pieces: list[tuple[int, int]]) -> None:
        self.content = content
        self._env = env
        self._pieces = pieces  # Where each unbroken piece starts: in the content, in the file.

    @cached_property
    def marks(self) -> list[tuple[str, Span]]:
        """The kind and span of each code span, link, image and autolink."""
        content = self.content
        if _MAY_HIDE_CODE.search(content) or "``" in content:
            marks = self._parse()[1]
        else:
            marks = [
                ("code", _unpadded(content, *code.span(2))) for code in _CODE.finditer(content)
            ]
        return [(kind, self._in_file(span)) for kind, span in marks]

    def shown_text(self) -> str:
        kinds = ("text", "text_special", "code_inline")
        return "".join(
            "\n" if token.type == "softbreak" else token.content
            for token in self._parse()[0]
            if token.type in kinds or token.type == "softbreak"
        )

    def _parse(self) -> tuple[list[Token], list[tuple[str, Span]]]:
        env = {**self._env, "source": self.content, "marks": []}
        return _PARSER.inline.parse(self.content, _PARSER, env, []), env["marks"]

    def _in_file(self, span: Span) -> Span:
        start = self._offset(span.start)
        return Span(start, self._offset(span.end - 1) + 1 if span.end > span.start else start)

    def _offset(self, offset: int) -> int:
        piece = max(bisect_right(self._pieces, offset, key=lambda piece: piece[0]) - 1, 0)
        in_content, in_file = self._pieces[piece]
        return in_file + max(offset - in_content, 0)


class Blocks:
    """The block structure of `text[start:]`."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text.replace("\0", "\ufffd")  # As markdown-it reads it.
        self._start = start
        self._lines = LineIndex(text[start:])
        self._cursor = start
        self._env: dict[str, Any] = {}
        self.inlines: list[InlineText] = []
        self.headings: list[tuple[int, InlineText, Span]] = []
        self.definitions: list[Span] = []
        self.code: list[Span] = []
        opener = None
        for token in _PARSER.parse(text[start:], self._env):
            if token.map:
                self._take(token, opener, *token.map)
            opener = token

    def _take(self, token: Token, opener: Token | None, first: int, after: int) -> None:
        if token.type == "inline" and opener:
            if opener.type == "heading_open" and opener.markup.startswith("#"):
                line = self._line(first)
                self._cursor = self._text.find(opener.markup, *line) + len(opener.markup)
            inline = self._inline(token.content, first, opener.type in ("th_open", "td_open"))
            self.inlines.append(inline)
            if opener.type == "heading_open" and opener.map:
                self.headings.append((int(opener.tag[1]), inline, self._span(*opener.map)))
        elif token.type in ("fence", "code_block"):
            self.code.append(self._span(first, after))
        elif token.type == "definition":
            span = self._span(first, after)
            label = _DEFINITION.search(self._text, *span)
            if label and not label[0].startswith("[^"):  # That is a footnote.
                end = self._lines.line_span(self._lines.position(label.end() - self._start)[0]).end
                self.definitions.append(_destination(self._text, label.end(), self._start + end))

    def _inline(self, content: str, first: int, is_cell: bool) -> InlineText:
        """Find the content in the file again: it has lost indents, `>` marks and `\\|` escapes."""
        pieces = []
        in_content = 0
        for number, row in enumerate(content.split("\n"), first):
            line = self._line(number)
            self._cursor = max(self._cursor, line.start)
            for piece in re.split(r"(?=\|)", row) if is_cell else [row]:
                bare = piece.lstrip()
                search = self._text.find if is_cell else self._text.rfind
                found = search(bare, self._cursor, line.end)
                found = self._cursor if found < 0 else found
                pieces.append((in_content + len(piece) - len(bare), found))
                in_content += len(piece)
                self._cursor = min(found + len(bare), line.end)
            in_content += 1
        return InlineText(content, self._env, pieces)

    def _line(self, number: int) -> Span:
        start, end = self._lines.line_span(number)
        return Span(self._start + start, self._start + end)

    def _span(self, first: int, after: int) -> Span:
        start = self._line(first).start
        return Span(start, max(start, self._line(after - 1).end))
