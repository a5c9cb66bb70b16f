"""Lays an ablation over the files as they are now: hints, and hovers both ways. No LSP types."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from skilldesk_grading.core.text import counted, escaped
from skilldesk_grading.summary.ablation import AblationSummary
from skilldesk_grading.summary.phrases import joined, sentence
from skilldesk_grading.summary.worth import Dependent, SectionWorth
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lsp.results.anchors import anchor
from skilldesk_server.results.align import align
from skilldesk_server.results.runnable import RunnableFile
from skilldesk_server.results.staged import SkillResults, StagedResult

_LISTED_ASSERTIONS = 12


class Placed(NamedTuple):
    """What one run found of a section, at a line of SKILL.md."""

    line: Span
    found: StagedResult[AblationSummary]
    worth: SectionWorth
    is_first: bool  # Or else it is a neighbour that was measured with the first.

    @property
    def hint(self) -> str:
        cut, lead = self.found.summary.cut, self.worth.section.heading.rpartition(" (and ")[0]
        own = cut.hint if cut else self.worth.hint
        return joined(
            " · ",
            own if self.is_first else f"measured with “{lead}”",
            self.found.changed and "stale",
        )

    @property
    def sentences(self) -> list[str]:
        summary, stale = self.found.summary, self.found.stale
        cut = summary.cut
        return [
            *([f"{sentence(stale)} since this ran."] if stale else []),
            f"{cut.finding} {cut.saving}" if cut else self.worth.explained,
        ]


def place(known: SkillResults, skill: Skill, lines: LineIndex) -> list[Placed]:
    """In the order of the text. A line has the ablation's result, then that of its newest cut."""
    placed: dict[tuple[Span, bool], Placed] = {}
    for found in filter(None, (known.ablation, *known.cuts)):
        parts = [
            (found.text[start:end], worth, start == section.span.start)
            for section, worth in zip(found.sections, found.summary.sections, strict=True)
            for start, end in pairwise([*(h.start for h in section.heads), section.span.end])
        ]
        found_at = anchor([text for text, _, _ in parts], skill, lines)
        for line, (_, worth, is_first) in zip(found_at, parts, strict=True):
            if line is not None:
                key = line, found is not known.ablation
                placed.setdefault(key, Placed(line, found, worth, is_first))
    return [placed[key] for key in sorted(placed)]


def dependents(found: StagedResult[AblationSummary], suite: RunnableFile) -> dict[Dependent, Node]:
    """Each assertion that depends on a section, if it is still in the suite."""
    run, nodes = found.summary.run, {}
    by_content, by_id = {c.digest: c for c in suite.cases}, {c.id: c for c in suite.cases}
    ran = {case_id: fingerprint.case for (case_id, _), fingerprint in found.began.items()}
    for each in {each for worth in found.summary.sections for each in worth.assertions}:
        case = by_id.get(each.case_id)
        if not case or case.digest != ran.get(each.case_id):
            is_another = case and case.digest in ran.values()
            case = by_content.get(ran.get(each.case_id, ""), None if is_another else case)
        if case:
            trials = (run.results.get(key) for key in run.keys_by_case[each.case_id])
            verdicts = max((trial.verdicts for trial in trials if trial), key=len)
            places = align([v.assertion for v in verdicts], [n.plain() for n in case.assertions])
            if each.place in places:
                nodes[each] = case.assertions[places.index(each.place)]
    return nodes


def link(title: str, uri: str | None) -> str:
    return f"[{escaped(title)}](<{uri}>)" if uri else escaped(title)


def section_hover(here: Sequence[Placed], links: dict[Dependent, str]) -> str:
    return "\n\n---\n\n".join("\n\n".join(_about_section(each, links)) for each in here)


def _about_section(placed: Placed, links: dict[Dependent, str]) -> Iterator[str]:
    summary, worth = placed.found.summary, placed.worth
    if cut := summary.cut:
        yield f"**{escaped(cut.title)}**"
    else:
        yield f"**{escaped(worth.name)}**: {escaped(worth.worth)} · {worth.size}"
    yield from map(escaped, placed.sentences)
    if shown := worth.assertions[:_LISTED_ASSERTIONS]:
        hurts = worth.effect.verdict == "hurts"
        yield (
            "Assertions that pass less often with it:" if hurts else "Assertions that depend on it:"
        )
        rest = len(worth.assertions) - len(shown)
        items = [f"{links[each]} (case {escaped(each.case_id)})" for each in shown]
        items += [f"and {counted(rest, 'more assertion')}"] if rest else []
        yield "\n".join(f"- {item}" for item in items)
    elif worth.effect.verdict != "unclear" and not cut:
        yield "No single assertion was shown to depend on it."
    yield _credit(placed.found)


def assertion_hover(
    found: StagedResult[AblationSummary], sections: Sequence[tuple[SectionWorth, str]]
) -> str:
    """Each section comes with its link."""
    items = (
        f"{'Passes less often with' if worth.effect.verdict == 'hurts' else 'Depends on'} "
        f"the section {to}: {escaped(worth.worth)}."
        for worth, to in sections
    )
    stale = found.stale and f"{sentence(found.stale)} since this ran."
    return joined("\n\n", *items, stale, _credit(found))


def _credit(found: StagedResult[AblationSummary]) -> str:
    run = found.summary.run
    return escaped(f"Ablation {run.id}, by {run.attempted_by}")
