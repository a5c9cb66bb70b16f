"""A run as Markdown, short enough for a pull request's comment."""

import re
from collections.abc import Iterable, Iterator

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.measures import Measure
from skilldesk_grading.summary.phrases import MAX_LINE, describe_tally, percent
from skilldesk_grading.summary.robustness import figures
from skilldesk_grading.summary.run import Summary

MAX_CHARS = 60_000
_MAX_ROWS = 30
_MAX_PROBLEMS = 10


def render(report: Summary) -> str:
    text = printable("\n\n".join(_summary(report)))
    for done, case in enumerate(report.worst_first()):
        section = printable("\n\n".join(_case(report, case)))
        if len(text) + len(section) > MAX_CHARS - 200:
            cut = counted(len(report.cases) - done, "more case")
            return f"{text}\n\nLeft out for size: {cut}. Those that went wrong come first.\n"
        text += f"\n\n{section}"
    return f"{text}\n"


def _summary(report: Summary) -> Iterator[str]:
    yield f"## {_escaped(report.name)}: {report.headline.title}"
    yield _escaped(report.headline.text)
    yield from (f"> {notice}" for notice in report.notices())
    yield _table(
        ("Arm", report.main.unit.capitalize(), "95% interval", "Verdicts"),
        map(_arm, report.titles, report.measures),
    )
    if cells := report.matrix:
        heads = ("Condition", "Success %", "Steps", "Skill calls", "Failed calls %", "n", "Notes")
        yield _table(
            heads, ([c.condition, *map(_escaped, figures(c.metrics)), c.remark] for c in cells)
        )
    facts = (*report.facts(), ("Run", ", ".join(report.about)))
    yield "\n".join(f"- **{label}:** {_escaped(text)}" for label, text in facts)


def _arm(title: str, measure: Measure) -> list[str]:
    rate = measure.rate
    shown = [percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}"] if rate else []
    return [_escaped(title), *(shown or ["unknown"] * 2), measure.describe()]


def _case(report: Summary, case: CaseSummary) -> Iterator[str]:
    yield f"### {_code(case.title)}: {case.word}"
    rows = [
        # A table splits at a bar even inside a code span.
        [
            _code(one_line(row.text, MAX_LINE)).replace("|", "\\|"),
            *map(describe_tally, row.tallies.values()),
            _escaped(", ".join(case.marks(row))),
        ]
        for row in case.kept_rows(_MAX_ROWS)
    ]
    if rows:
        yield _table(("Assertion", *map(_escaped, report.titles), "Notes"), rows)
    if cut := len(case.rows) + len(case.tests) - len(rows):
        yield f"Left out for size: {counted(cut, 'more assertion')}."
    if problems := (*case.unknowns, *case.failures):
        yield "\n".join(f"- {_code(problem)}" for problem in problems[:_MAX_PROBLEMS])
    if len(problems) > _MAX_PROBLEMS:
        yield f"Left out for size: {counted(len(problems) - _MAX_PROBLEMS, 'more problem')}."


def _table(header: tuple[str, ...], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _code(line: str) -> str:
    """Escapes would not do: hosts turn addresses and @names into links even when escaped."""
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def _escaped(line: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", line)
