"""Splits a skill's body into the sections that `ablate` leaves out and `draft` writes cases for.

The sections are those under the title, each with its subsections. They never overlap, and hold
neither the frontmatter nor the title. A body without headings is split at its paragraphs.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from textwrap import shorten
from typing import NamedTuple

from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.limits import BYTES_PER_TOKEN
from skilldesk_schemas.syntax.lines import LINE_END, LineIndex, line_at
from skilldesk_schemas.syntax.markdown import Heading
from skilldesk_schemas.syntax.nodes import Span, span_at
from skilldesk_schemas.syntax.patterns import lazy

MAX_SECTIONS = 15  # Neighbours are joined past this, since each section costs runs.
_MAX_PARAGRAPHS = 10
_FEW = 8  # With fewer sections than this, one that is most of the body is split further.
_LONG, _SHORT = 300, 50  # In tokens.
_NAME_LENGTH = 40

_BLANK_LINES = lazy(r"\s*[\r\n]")
_AFTER_BLANK = lazy(r"(?:\r\n|\r(?!\n)|\n)[ \t]*(?:\r\n|\r(?!\n)|\n)(?=[^\s`~|]|`(?!``))")
_ITEM = lazy(r"(?<![^\r\n])(?=(?:[-*+]|\d+[.)])[ \t])")
_TAGGED = lazy(r"(?s)(?<![^\r\n])<([\w-]{1,40})>.{0,20000}?</\1>")
_WORD = lazy(r"\w")


class Section(NamedTuple):
    heading: str  # Without marks. For text without a heading, its first words.
    name: str  # The heading, with a number if an earlier section has the same one.
    line: int  # Counts from 1.
    span: Span  # Whole lines, up to the next section.
    tokens: int
    digest: str  # Of its text, whatever the line ends.
    # The first line of the section, or of each of the neighbours that were joined into it.
    heads: tuple[Span, ...]


class _Part(NamedTuple):
    title: str
    span: Span
    level: int = 0  # Of its heading, if it has one.


def count_tokens(text: str) -> int:
    """An estimate, the same for any line ends."""
    return -(-len(LINE_END.sub("\n", text).encode("utf-8", "replace")) // BYTES_PER_TOKEN)


@lru_cache(maxsize=16)  # An editor asks at each keystroke, for hints, hovers and lenses.
def split_sections(text: str) -> tuple[Section, ...]:
    """The sections of a whole SKILL.md, in order. An empty body has none."""
    skill = read_skill(text)
    headings = _headings(skill)
    parts = _under(text, headings, _Part("", Span(skill.body_start, len(text))))
    title = headings[0].span.start if headings and headings[0].level == 1 else None
    while 0 < len(parts) < _FEW:
        sizes = [_tokens(text, part.span) for part in parts]
        at = sizes.index(max(sizes))
        finer = _under(text, headings, parts[at]) if parts[at].level else []
        while len(finer) == 1 and finer[0].level and (deeper := _under(text, headings, finer[0])):
            finer = deeper
        is_alone = sum(bool(part.level) for part in parts) == 1
        is_most = sizes[at] * 2 > sum(sizes) and len(finer) > 1
        is_long = sizes[at] >= _LONG and len(parts) + len(finer) <= MAX_SECTIONS
        if not finer or not (is_alone or (is_most and (is_long or parts[at].span.start == title))):
            break
        parts[at : at + 1] = finer
    if len(parts) == 1 and len(paragraphs := _paragraphs(skill, headings, parts[0])) > 1:
        return _sections(text, _joined(text, paragraphs, _MAX_PARAGRAPHS))
    return _sections(text, _joined(text, parts, MAX_SECTIONS))


def every_section(text: str) -> tuple[Section, ...]:
    """One for each heading of any level, with its subsections. These overlap."""
    headings = _headings(read_skill(text))
    ends = {0: len(text)}  # By level: where the next heading of that level begins.
    parts = []
    for each in reversed(headings):
        end = min(start for level, start in ends.items() if level <= each.level)
        parts.append([_Part(each.title, Span(each.span.start, end))])
        ends[each.level] = each.span.start
    return _sections(text, parts[::-1])


def without(text: str, sections: Iterable[Section]) -> str:
    """The text that is left when these sections of it are taken out."""
    kept, at = [], 0
    for start, end in sorted(section.span for section in sections):
        kept.append(text[at:start])
        at = max(at, end)
    return "".join([*kept, text[at:]])


def _headings(skill: Skill) -> list[Heading]:
    """One in a quotation or a list belongs to an example."""
    text = skill.text
    return [
        heading
        for heading in skill.markdown.headings
        if line_at(text, heading.span.start).start == heading.span.start
        and not text.startswith((" ", "\t", ">"), heading.span.start)
        and not _ITEM.match(text, heading.span.start)
    ]


def _under(text: str, headings: Sequence[Heading], parent: _Part) -> list[_Part]:
    """The parts one level down. A short introduction belongs to none, and so always stays."""
    start, end = parent.span
    inside = [heading for heading in headings if start <= heading.span.start < end]
    if parent.level:
        start = inside.pop(0).span.end
        if not inside:
            return []
    tops: list[Heading] = []
    for heading in inside:
        if not tops or heading.level <= tops[-1].level:
            tops.append(heading)
    bounds = [*(heading.span.start for heading in tops), end]
    parts = [
        _Part(heading.title or "(untitled)", Span(*span), heading.level)
        for heading, span in zip(tops, pairwise(bounds), strict=True)
        if heading.level > 1 or _WORD.search(text, heading.span.end, span[1])
    ]
    lead = _trimmed(text, Span(start, bounds[0]))
    if _WORD.search(text, *lead):
        size = _tokens(text, lead)
        is_few = len(parts) < _FEW
        is_large = not parent.level or size * 4 >= _tokens(text, parent.span)
        is_long = is_large and size >= (_SHORT if is_few else _LONG)
        is_chain = len(parts) == 1 and len(inside) > 2
        if is_long or (len(parts) < 2 and not is_chain) or (is_few and not parent.level):
            parts.insert(0, _Part(_first_words(text, lead), lead))
    return parts


def _paragraphs(skill: Skill, headings: Sequence[Heading], part: _Part) -> list[_Part]:
    """Code and tables stay with the words before them. A lone list is split at its items."""
    text, (start, end) = skill.text, part.span
    start = next((h.span.end for h in headings if h.span.start == start), start)
    start = _trimmed(text, Span(start, end)).start
    tagged = [Span(*found.span()) for found in _TAGGED.finditer(text, start, end)]

    def may_cut(at: int, wholes: Sequence[Span]) -> bool:
        holder = span_at(wholes, at)
        is_inside = holder is not None and holder.start < at
        is_code = span_at(skill.markdown.code_blocks, at) is not None
        return not is_inside and not is_code and bool(_WORD.search(text, *line_at(text, at)))

    breaks = [
        found.end()
        for found in _AFTER_BLANK.finditer(text, start, end)
        if not text[max(found.start() - 4, 0) : found.start()].rstrip("* ").endswith(":")
    ]
    items = [found.end() for found in _ITEM.finditer(text, start + 1, end)]
    cuts = (
        [at for at in breaks if may_cut(at, tagged)]
        or [at for at in breaks if may_cut(at, [])]
        or [at for at in items if may_cut(at, [])]
    )
    spans = (Span(*pair) for pair in pairwise([start, *cuts, end]))
    return [_Part(_first_words(text, span), span) for span in spans]


def _joined(text: str, parts: Sequence[_Part], most: int) -> list[list[_Part]]:
    """At most so many runs of neighbours, of as even a size as the parts allow."""
    step = len(parts) // (most * 10) + 1  # Keeps thousands of parts quick.
    groups = [list(parts[at : at + step]) for at in range(0, len(parts), step)]
    sizes = [sum(_tokens(text, part.span) for part in group) for group in groups]
    while len(groups) > most:
        at = min(range(len(groups) - 1), key=lambda at: sizes[at] + sizes[at + 1])
        groups[at : at + 2] = [groups[at] + groups[at + 1]]
        sizes[at : at + 2] = [sizes[at] + sizes[at + 1]]
    return groups


def _sections(text: str, groups: Sequence[Sequence[_Part]]) -> tuple[Section, ...]:
    lines, seen, sections = LineIndex(text), Counter[str](), []
    for group in groups:
        first, span = group[0], Span(group[0].span.start, group[-1].span.end)
        heading = f"{first.title} (and {len(group) - 1} more)" if group[1:] else first.title
        seen[heading] += 1
        own = LINE_END.sub("\n", text[span.start : span.end])
        section = Section(
            heading=heading,
            name=heading if seen[heading] == 1 else f"{heading} ({seen[heading]})",
            line=lines.position(span.start)[0] + 1,
            span=span,
            tokens=count_tokens(own),
            digest=value_digest(own.strip())[:16],
            heads=tuple(line_at(text, part.span.start) for part in group),
        )
        sections.append(section)
    return tuple(sections)


def _trimmed(text: str, span: Span) -> Span:
    """From its first line that is not blank."""
    blank = _BLANK_LINES.match(text, *span)
    return Span(blank.end(), span.end) if blank else span


def _tokens(text: str, span: Span) -> int:
    return count_tokens(text[span.start : span.end])


def _first_words(text: str, span: Span) -> str:
    lines = (line for line in LINE_END.split(text[span.start : span.end]) if _WORD.search(line))
    words = next(lines, "").replace("*", "").replace("`", "").lstrip("#>-+ \t").strip()
    short = shorten(words, _NAME_LENGTH, placeholder="…")
    return short if len(short) > 1 else words[:_NAME_LENGTH]
