"""Finds where the sections that were measured begin in a SKILL.md, after the author's edits.

The text is not split again: an edit could move the cuts, and a result belongs to the old ones.
"""

from collections.abc import Sequence

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import LINE_END, LineIndex
from skilldesk_schemas.syntax.nodes import Span, span_at


def anchor(sections: Sequence[str], skill: Skill, index: LineIndex) -> list[Span | None]:
    """For the text of each section, its first line now; None if it is gone."""
    lines = [line.rstrip() for line in LINE_END.split(skill.text)]
    filled = [n for n in range(index.position(skill.body_start)[0], len(lines)) if lines[n]]
    now = [lines[n] for n in filled]
    places: dict[str, list[int]] = {}
    for at, line in enumerate(now):
        places.setdefault(line, []).append(at)
    old = [[*filter(None, map(str.rstrip, LINE_END.split(text)))] or [""] for text in sections]
    found: dict[int, int] = {}

    def whole(own: list[str]) -> list[int]:
        return [at for at in places.get(own[0], ()) if now[at : at + len(own)] == own]

    def edited(own: list[str]) -> list[int]:
        return places.get(own[0], [])

    def renamed(own: list[str]) -> list[int]:
        bodies = whole(own[1:]) if own[1:] and own[0].startswith("#") else []
        return [at - 1 for at in bodies if at and now[at - 1].startswith("#")]

    def is_free(at: int) -> bool:
        holder = span_at(skill.markdown.code_blocks, start := index.line_span(filled[at]).start)
        return at not in found.values() and (holder is None or holder.start >= start)

    # The surest match goes first, so that of two headings alike each keeps its own result.
    for candidates in (whole, edited, renamed):
        for number, own in enumerate(old):
            if number not in found:
                free = next(filter(is_free, candidates(own)), None)
                found |= {} if free is None else {number: free}
    return [index.line_span(filled[found[n]]) if n in found else None for n in range(len(old))]
