"""A run as Markdown, short enough for a pull request's comment."""

import re
from collections.abc import Iterable, Iterator

from skilldesk_grading.core.text import counted
from skilldesk_grading.reports.case_view import CaseView
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.view import ArmView, Report, percent
from skilldesk_grading.summary.robustness import figures
from skilldesk_grading.summary.scores import describe_tally

MAX_CHARS = 60_000
_MAX_ROWS = 30
_MAX_PROBLEMS = 10


def render(report: Report) -> str:
    text = printable("\n\n".join(_summary(report)))
    for done, case in enumerate(report.worst_first()):
        section = printable("\n\n".join(_case(report, case)))
        if len(text) + len(section) > MAX_CHARS - 200:
            cut = counted(len(report.cases) - done, "more case")
            return f"{text}\n\nLeft out for size: {cut}. Those that went wrong come first.\n"
        text += f"\n\n{section}"
    return f"{text}\n"


def _summary(report: Report) -> Iterator[str]:
    yield f"## {_escaped(report.name)}: {report.headline.title}"
    yield _escaped(report.headline.text)
    yield from (f"> {notice}" for notice in report.notices)
    yield _table(
        ("Arm", report.measure.capitalize(), "95% interval", "Verdicts"), map(_arm, report.arms)
    )
    if cells := report.matrix:
        heads = ("Condition", "Success %", "Steps", "Skill calls", "Failed calls %", "n", "Notes")
        yield _table(
            heads, ([c.condition, *map(_escaped, figures(c.metrics)), c.remark] for c in cells)
        )
    facts = (*report.facts, ("Run", ", ".join(report.about)))
    yield "\n".join(f"- **{label}:** {_escaped(text)}" for label, text in facts)


def _arm(arm: ArmView) -> list[str]:
    rate = arm.rate
    shown = [percent(rate.value), f"{percent(rate.low)} to {percent(rate.high)}"] if rate else []
    return [_escaped(arm.label), *(shown or ["unknown"] * 2), arm.counts]


def _case(report: Report, case: CaseView) -> Iterator[str]:
    yield f"### {_code(case.title)}: {case.outcome}"
    rows = [
        # A table splits at a bar even inside a code span.
        [_code(row.text).replace("|", "\\|"), *map(describe_tally, row.cells), ", ".join(row.marks)]
        for row in case.kept_rows(_MAX_ROWS)
    ]
    if rows:
        yield _table(("Assertion", *(_escaped(arm.label) for arm in report.arms), "Notes"), rows)
    if len(case.rows) > _MAX_ROWS:
        yield f"Left out for size: {counted(len(case.rows) - _MAX_ROWS, 'more assertion')}."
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
