"""The headings, links and code of a Markdown text, each with its exact span.

Nothing is parsed until it is asked for, and inline parsing runs only on the paragraphs that
could hold the answer: parsing everything would cost more than all the rules together.
"""

import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy

if TYPE_CHECKING:
    from skilldesk_schemas.syntax.markdown_parser import Blocks

_MAY_LINK = lazy(r"\]\(|\]:|<[a-zA-Z][a-zA-Z0-9+.-]+:")
_BEFORE_TARGET = lazy(r"\][(:]")
_PLAIN_TARGET = lazy(r" *+([^\x00-\x20\x7f()<>\\]++)(?=[ )\r\n]|\Z)")
_ADDRESS = lazy(r" *https?:")
_CONTAINER_MARKS = " \t>*+-.)0123456789"
_MAY_BE_MARKUP = lazy(r"[\\`*_\[<&]")
_HEADING_OR_FENCE = lazy(r"\n(?:#{1,6} ([^\r\n]*)| *+(```++(?![^\r\n`]*`)|~~~++)([^\r\n]*))")
# A line at the margin after an empty one, a fence at the margin, or what only a parser can follow.
_BOUNDARY = lazy(r"\n(?:(?=\n\S)|(```++|~~~++)[^\n`|]*+(?=\n)|( {0,3}(?:```|~~~|<)))")
_CLOSING_FENCE = lazy(r"\n {0,3}(```++|~~~++)[ \t]*+(?=\n)")
_NOT_IN_SLUG = lazy(r"[^\w -]")
_MAX_PARTS = 50  # Past this, one parse of the whole text is cheaper.


class Heading(NamedTuple):
    level: int
    title: str  # As it is shown, without markup.
    anchor: str  # As GitHub makes it, without the `#`.
    span: Span  # The whole heading, marks included.


class Link(NamedTuple):
    target: str  # As written, without angle brackets.
    span: Span  # Of the target.


class Markdown:
    """The Markdown in `text[start:]`. Every span is an offset in the whole text."""

    def __init__(self, text: str, start: int) -> None:
        self._text = text
        self._start = start
        self._parts: dict[int, Markdown] = {}

    @cached_property
    def headings(self) -> tuple[Heading, ...]:
        headings = []
        used: Counter[str] = Counter()
        for level, inline, span in self._blocks.headings:
            marked = _MAY_BE_MARKUP.search(inline.content)
            title = inline.shown_text() if marked else inline.content
            anchor = slug = _slug(title)
            while anchor in used:
                used[slug] += 1
                anchor = f"{slug}-{used[slug]}"
            used[anchor] = 0
            headings.append(Heading(level, title.replace("\n", " "), anchor, span))
        return tuple(headings)

    @cached_property
    def plain_anchors(self) -> set[str]:
        """The anchors of most headings, found without parsing. Ask `headings` about any other."""
        anchors, opened = set(), ""
        for title, fence, info in _HEADING_OR_FENCE.findall("\n" + self._text[self._start :]):
            if fence and not opened:
                opened = fence
            elif fence and fence.startswith(opened) and not info.strip():
                opened = ""
            elif title and not opened and "](" not in title and "<" not in title:
                anchors.add(_NOT_IN_SLUG.sub("", title.strip().lower()).replace(" ", "-"))
        return anchors

    @cached_property
    def links(self) -> tuple[Link, ...]:
        """Inline links, images, autolinks and reference definitions, in file order."""
        if not _MAY_LINK.search(self._text, self._start):
            return ()
        found = list(self._blocks.definitions)
        for inline in self._blocks.inlines:
            if _MAY_LINK.search(inline.content):
                found += [span for kind, span in inline.marks if kind != "code"]
        return tuple(Link(self._text[span.start : span.end], span) for span in sorted(found))

    def may_link(self, matters: Callable[[Link], bool]) -> bool:
        """A quick test without parsing: False only if `matters` is true of no local link."""
        return next(self._doubts(matters), None) is not None

    def links_that(self, matters: Callable[[Link], bool]) -> list[Link]:
        """The local links that `matters` is true of. Only the blocks around them are parsed."""
        doubts = self._doubts(matters)
        ends = sorted({bisect_right(self._bounds, doubt.start) for doubt in doubts})
        return [link for end in ends for link in self._cut(end).links if matters(link)]

    def around(self, offset: int) -> "Markdown":
        """A part that holds the offset. It has the same links and code there, for less parsing."""
        is_parsed, is_inside = "_blocks" in vars(self), self._start <= offset < len(self._text)
        if is_parsed or not is_inside or len(self._parts) > _MAX_PARTS or len(self._bounds) == 2:
            return self
        if (end := bisect_right(self._bounds, offset)) not in self._parts:
            self._parts[end] = self._cut(end)
        return self._parts[end]

    def _cut(self, end: int) -> "Markdown":
        bounds = self._bounds
        return Markdown(self._text[: bounds[end]], bounds[end - 1]) if bounds[2:] else self

    @cached_property
    def _bounds(self) -> list[int]:
        text = self._text
        # A definition changes how brackets are read anywhere in the text.
        defines = "]:" in text and any(text[mark.start + 1] == ":" for mark in self._marks())
        return [self._start, *(() if defines or "\r" in text else self._cuts()), len(text)]

    def _cuts(self) -> Iterator[int]:
        """Offsets at which no block is open, so that a parse can start or stop there."""
        text, at = "\n" + self._text[self._start :], 0
        while (found := _BOUNDARY.search(text, at)) and not found[2]:
            at = found.end()
            if fence := found[1]:
                ends = (e.end() for e in _CLOSING_FENCE.finditer(text, at) if fence in e[1])
                at = next(ends, len(text))
            else:
                yield self._start + at

    def _marks(self) -> Iterator[Span]:
        """Each `](` or `]:` that a target may follow."""
        text, previous = self._text, self._start
        for mark in _BEFORE_TARGET.finditer(text, self._start):
            if mark[0] == "](" or _may_end_label(text[previous : mark.start()]):
                yield Span(*mark.span())
            previous = mark.start()

    def _doubts(self, matters: Callable[[Link], bool]) -> Iterator[Span]:
        for mark in self._marks():
            if not _ADDRESS.match(self._text, mark.end):
                target = _PLAIN_TARGET.match(self._text, mark.end)
                if not target or matters(Link(target[1], Span(*target.span(1)))):
                    yield mark

    @cached_property
    def code_spans(self) -> tuple[Span, ...]:
        """Each code span, inside its backticks and padding."""
        inlines = (inline for inline in self._blocks.inlines if "`" in inline.content)
        return tuple(span for inline in inlines for kind, span in inline.marks if kind == "code")

    @property
    def code_blocks(self) -> list[Span]:
        """Fences included."""
        return self._blocks.code

    @cached_property
    def _blocks(self) -> "Blocks":
        from skilldesk_schemas.syntax.markdown_parser import Blocks

        return Blocks(self._text, self._start)


def _may_end_label(before: str) -> bool:
    """A definition's label opens its line, unlike the brackets of `list[str]:`."""
    lead, bracket, _ = before.rpartition("[")
    lead = lead.rstrip(_CONTAINER_MARKS)
    return not bracket or not lead or lead[-1] in "\r\n\\" or lead[-1].isspace()


def _slug(title: str) -> str:
    def kept(char: str) -> bool:
        category = unicodedata.category(char)
        return char in " -" or category[0] in "LM" or category in ("Nd", "Nl", "Pc")

    return "".join(filter(kept, title.lower())).replace(" ", "-")
