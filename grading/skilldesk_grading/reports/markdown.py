"""Runs as Markdown, short enough for a pull request's comment."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import NamedTuple

from skilldesk_grading.core.text import counted, escaped, one_line
from skilldesk_grading.reports.plain import printable
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.cells import cells_of, notes_on
from skilldesk_grading.summary.exhibit import Bar, Exhibit, exhibit_of
from skilldesk_grading.summary.measures import Measure, describe_scores
from skilldesk_grading.summary.phrases import MAX_LINE, joined
from skilldesk_grading.summary.regression import FLAG, MAX_NAMED, Break, Regression
from skilldesk_grading.summary.robustness import figures
from skilldesk_grading.summary.run import Headline, Summary

MAX_CHARS = 60_000
_MAX_ROWS = 30
_MAX_PROBLEMS = 10
_MAX_RUNS = 50
_MAX_DEPENDING = 3
_STATES = ("unknown", "failed", "too few trials", "passed")  # As exit code 3 wins over 1.


class _Entry(NamedTuple):
    report: Summary
    gate: Regression | None
    exhibit: Exhibit | None


def render(*reports: Summary) -> str:
    """With a gate or several runs, the answer comes first and each run is folded away."""
    entries = [_Entry(report, Regression.of(report.run), exhibit_of(report)) for report in reports]
    if len(entries) == 1 and not entries[0].gate:
        return _in_full(entries[0], MAX_CHARS)
    entries.sort(key=lambda each: _STATES.index(each.gate.state if each.gate else "passed"))
    shown = entries[:_MAX_RUNS]
    text = _answer(entries)
    parts = [_overview(shown), *(part for each in shown for part in _findings(each))]
    for part in map(printable, filter(None, parts)):
        if len(text) + len(part) > MAX_CHARS - 200:
            return f"{text}\n\nLeft out for size: the rest. What went wrong comes first.\n"
        text += f"\n\n{part}"
    left_out = len(entries) - len(shown)
    for done, entry in enumerate(shown):
        report, room = entry.report, MAX_CHARS - 200 - len(text)
        body = _in_full(entry, room // (len(shown) - done) - 800)
        # Markdown is not read inside this tag.
        label = f"<summary>Details of <code>{escape(printable(report.name))}</code></summary>"
        folded = f"\n\n<details>\n{label}\n\n{body}\n</details>"
        if len(folded) <= room:
            text += folded
        else:
            left_out += 1
    cut = left_out and f"Left out for size: the details of {counted(left_out, 'skill')}."
    return joined("\n\n", text, cut) + "\n"


def _answer(entries: Sequence[_Entry]) -> str:
    report, gate, _ = entries[0]
    if not gate:
        return f"## {counted(len(entries), 'skill')}"
    alike = sum(bool(each.gate and each.gate.state == gate.state) for each in entries)
    which = _code(report.name) if len(entries) == 1 else f"{alike} of {len(entries)} skills"
    return printable(f"## {gate.title.replace(FLAG, _code(FLAG))}: {which}")


def _overview(entries: Sequence[_Entry]) -> str:
    rows = (
        [
            _cell(report.name),
            gate.state if gate else "none",
            escaped((exhibit or report).headline.title),
            "" if exhibit else escaped(describe_scores(report.measures).replace(" | ", "; ")),
        ]
        for report, gate, exhibit in entries
    )
    return _table(("Skill", "Gate", "Verdict", "Scores"), rows) if len(entries) > 1 else ""


def _findings(entry: _Entry) -> Iterator[str]:
    report, gate, _ = entry
    if not gate:
        return
    yield f"{_code(report.name)}: {escaped(gate.finding)}"
    if gate.state == "unknown":
        reasons = [each for case in report.cases for each in case.unknowns]
        yield "\n".join(f"- {_code(each)}" for each in list(dict.fromkeys(reasons))[:3])
    for title, found in (("What broke", gate.broke), ("May be chance", gate.suspects)):
        if found:
            yield _table((title, "Cases", "Baseline", "As written"), map(_break, found[:MAX_NAMED]))
        if len(found) > MAX_NAMED:
            yield f"Left out for size: {len(found) - MAX_NAMED:,} more."


def _break(found: Break) -> list[str]:
    what = found.subject if found.assertion is None else _cell(found.wording)
    return [what, _cell(found.where), escaped(f"{found.before} {found.against}"), found.after]


def _in_full(entry: _Entry, max_chars: int) -> str:
    report, _, exhibit = entry
    if exhibit:
        text = printable("\n\n".join(_opening(report, exhibit.headline)))
        for part in map(printable, (*_exhibit(exhibit), _facts(report))):
            fits = len(text) + len(part) <= max_chars - 200
            text += f"\n\n{part if fits else 'Left out for size: see the HTML report.'}"
        return f"{text}\n"
    text = printable("\n\n".join(_summary(report)))
    for done, case in enumerate(report.worst_first()):
        section = printable("\n\n".join(_case(report, case)))
        if len(text) + len(section) > max_chars - 200:
            cut = counted(len(report.cases) - done, "more case")
            return f"{text}\n\nLeft out for size: {cut}. Those that went wrong come first.\n"
        text += f"\n\n{section}"
    return f"{text}\n"


def _opening(report: Summary, headline: Headline) -> Iterator[str]:
    yield f"## {escaped(report.name)}: {escaped(headline.title)}"
    yield escaped(headline.text)
    yield from (f"**{escaped(h.title)}.** {escaped(h.text)}" for h in report.further_verdicts)
    yield from (f"> {escaped(one_line(notice, 1000))}" for notice in report.notices())


def _exhibit(exhibit: Exhibit) -> Iterator[str]:
    if chart := exhibit.chart:
        columns = {
            chart.heads[0]: [_cell(bar.name) for bar in chart.bars],
            "Size": [bar.size for bar in chart.bars],
            chart.heads[1]: [escaped(bar.words) for bar in chart.bars],
            "Assertions that depend on it": list(map(_depending, chart.bars)),
        }
        kept = {head: cells for head, cells in columns.items() if any(cells)}
        yield _table(tuple(kept), map(list, zip(*kept.values(), strict=True)))
        yield escaped(joined(" ", chart.caption, exhibit.advice))
    if table := exhibit.table:
        yield _table(table.heads, ([_cell(title), *rest] for title, *rest in table.rows))
    if diff := exhibit.diff.rstrip("\n"):
        fence = _fence(diff).ljust(3, "`")
        yield f"{fence}diff\n{diff}\n{fence}"


def _depending(bar: Bar) -> str:
    shown = (
        f"{_cell(each.text)} in {_cell(', '.join(case for case, _ in each.places))}"
        for each in bar.assertions[:_MAX_DEPENDING]
    )
    more = len(bar.assertions) - _MAX_DEPENDING
    return joined("; ", *shown, more > 0 and f"and {more} more")


def _summary(report: Summary) -> Iterator[str]:
    yield from _opening(report, report.headline)
    if arms := report.arm_table:
        yield _table(arms.heads, (list(map(escaped, row)) for row in arms.rows))
        yield arms.caption
    elif report.has_rate:
        yield _table(
            ("Setup", report.main.unit.capitalize(), "95% interval", "Verdicts"),
            map(_arm, report.titles, report.measures),
        )
    if cells := report.matrix:
        heads = (
            "Condition",
            "Success %",
            "Steps",
            "Skill calls",
            "Failed calls %",
            "Trials",
            "Notes",
        )
        yield _table(
            heads, ([c.condition, *map(escaped, figures(c.metrics)), c.remark] for c in cells)
        )
        yield report.legend
    yield _facts(report)


def _facts(report: Summary) -> str:
    facts = (*report.facts(), ("Run", ", ".join(report.about)))
    return "\n".join(f"- **{label}:** {escaped(text)}" for label, text in facts)


def _arm(title: str, measure: Measure) -> list[str]:
    rate = measure.rate
    shown = [measure.level(rate.value), measure.describe_range(rate)] if rate else []
    return [escaped(title), *(shown or ["unknown"] * 2), measure.describe()]


def _case(report: Summary, case: CaseSummary) -> Iterator[str]:
    yield f"### {_code(case.title)}: {case.word}"
    rows = [
        [
            _cell(row.text),
            *map(str, cells_of(case, row)),
            escaped(", ".join(notes_on(case, row))),
        ]
        for row in case.kept_rows(_MAX_ROWS)
    ]
    if rows:
        yield _table(("Assertion", *map(escaped, report.titles), "Notes"), rows)
    if cut := len(case.rows) + len(case.tests) - len(rows):
        yield f"Left out for size: {counted(cut, 'more assertion')}."
    if problems := (*case.unknowns, *case.failures):
        yield "\n".join(f"- {_code(problem)}" for problem in problems[:_MAX_PROBLEMS])
    if len(problems) > _MAX_PROBLEMS:
        yield f"Left out for size: {counted(len(problems) - _MAX_PROBLEMS, 'more problem')}."


def _table(header: tuple[str, ...], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _cell(text: str) -> str:
    """A table splits at a bar even inside a code span."""
    return _code(one_line(text, MAX_LINE)).replace("|", "\\|")


def _code(line: str) -> str:
    """Escapes would not do: hosts turn addresses and @names into links even when escaped."""
    fence = _fence(line)
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def _fence(text: str) -> str:
    return "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
