"""What a report shows of a run in stages, in place of its arms' scores.

Such a run chose its trials by their results, so an arm's pass rate would mislead. One that did not
find out has no chart, table or diff.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.ablation import AblationSummary
from skilldesk_grading.summary.ablation_record import outcome_of
from skilldesk_grading.summary.case import Tone
from skilldesk_grading.summary.improvement import CONFIRM, ImprovementSummary, is_unread
from skilldesk_grading.summary.phrases import (
    UNKNOWN,
    describe_tally,
    joined,
    percent,
    points,
    sentence,
)
from skilldesk_grading.summary.run import Headline, Summary
from skilldesk_grading.summary.worth import Cut, SectionWorth, named
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialResult, tally_trials

Direction = Literal["up", "down", "unclear"]

_DIRECTIONS: dict[Tone, Direction] = {"good": "up", "bad": "down"}


class Depending(NamedTuple):
    text: str
    places: Sequence[tuple[str, int]]  # Each case that has the assertion, and its place there.


class Bar(NamedTuple):
    """A row of a chart."""

    name: str
    size: str
    interval: tuple[float, float, float] | None  # Low, estimate and high, if it was measured.
    words: str
    tone: Tone
    number: int = 0  # By which the trials name it, if they do.
    assertions: Sequence[Depending] = ()

    @property
    def direction(self) -> Direction:
        return _DIRECTIONS.get(self.tone, "unclear")


class Chart(NamedTuple):
    title: str
    heads: tuple[str, str]  # Above the names, and above the words.
    sides: tuple[str, str]  # What lies left of zero, and right of it.
    bars: Sequence[Bar]
    caption: str

    @property
    def reach(self) -> int:
        """The axis runs this many points each way."""
        most = max((abs(end) for bar in self.bars for end in bar.interval or ()), default=1)
        return next((reach for reach in (25, 50, 75) if most * 100 <= reach), 100)


class Table(NamedTuple):
    heads: tuple[str, ...]
    rows: Sequence[Sequence[str]]


class Attempt(NamedTuple):
    trial: TrialResult
    variant: str  # In a few words.
    detail: str  # The same in full, if that says more.
    score: str
    tone: Tone


class Claimed(NamedTuple):
    """An assertion, with the rows of the chart that it depends on."""

    text: str
    bars: Sequence[Bar]


class Tried(NamedTuple):
    """A case."""

    id: str
    title: str
    assertions: Sequence[Claimed]
    attempts: Sequence[Attempt]


class Exhibit(NamedTuple):
    headline: Headline
    found_out: bool
    cases: Sequence[Tried]
    about_cases: str
    nouns: tuple[str, str]
    chart: Chart | None = None
    table: Table | None = None
    diff: str = ""
    advice: str = ""
    has_queries: bool = False  # In place of cases.


def exhibit_of(report: Summary) -> Exhibit | None:
    """None for a run whose arms can be shown side by side."""
    if isinstance(report, AblationSummary):
        return _ablation(report)
    return _improvement(report) if isinstance(report, ImprovementSummary) else None


def _ablation(report: AblationSummary) -> Exhibit:
    run, cut, tested = report.run, report.cut, report.record.sections
    chart = None
    if report.found_out:
        chart = _of_cut(cut) if cut else _of_sections(report.sections, report.scale)

    def lacked(trial: TrialResult) -> list[int]:
        return sorted(outcome_of(trial.key, None, run.staged_cases).without)

    def attempt(trial: TrialResult) -> Attempt:
        lacks = lacked(trial)
        names = ", ".join(f"“{one_line(s.name, 60)}”" for n, s in enumerate(tested) if n in lacks)
        is_numbered = bool(chart and not cut and len(lacks) > 1)
        short = f"sections {_ranges(lacks)}" if is_numbered else one_line(names, 70)
        variant = f"Without {short}" if names else "As written"
        detail = f"Without {names}." if names and short != names else ""
        return _attempt(trial, variant, detail, trial.skill_loaded is False)

    ended = (run.results[key] for key in run.planned if key in run.results)
    trials = sorted(ended, key=lambda trial: (len(lacked(trial)), lacked(trial)))
    return Exhibit(
        report.headline if run.is_complete else _unfinished(run),
        report.found_out,
        list(_cases(run, trials, attempt, chart.bars if chart and not cut else ())),
        "A variant is the skill without some sections, so its failures are expected.",
        report.nouns,
        chart,
        advice=report.advice,
    )


def _unfinished(run: Run) -> Headline:
    error = next((trial.error for trial in run.results.values() if trial.error), "")
    text = joined(
        " ",
        "The run stopped before its end, so it has no finding. Go on with --resume.",
        error and f"A trial could not finish: {one_line(error, 300)}",
    )
    return Headline(sentence(UNKNOWN), text, "unknown")


def _of_sections(sections: Sequence[SectionWorth], caption: str) -> Chart:
    bars = []
    for number, each in enumerate(sections, 1):
        places: dict[str, list[tuple[str, int]]] = {}
        for one in each.assertions:
            places.setdefault(one.text, []).append((one.case_id, one.place))
        effect, depending = each.effect, [Depending(*item) for item in places.items()]
        interval = (effect.low, effect.value, effect.high) if effect.trials else None
        size = f"{each.size}, line {each.section.line}"
        bars.append(Bar(each.name, size, interval, each.worth, each.tone, number, depending))
    title = "What each section is worth"
    return Chart(title, ("Section", "Worth"), ("hurts", "helps"), bars, caption)


def _of_cut(cut: Cut) -> Chart:
    effect, name = cut.effect, named([section.name for section in cut.sections])
    interval = -effect.high, -effect.value, -effect.low
    bar = Bar(name, counted(cut.saved, "token"), interval, sentence(cut.hint), cut.tone)
    caption = "Points are of the pass rate on these cases."
    return Chart(
        "What the cut changes", ("Left out", "Change"), ("worse", "better"), [bar], caption
    )


def _improvement(report: ImprovementSummary) -> Exhibit:
    """The trials that chose the candidate flatter it, so none of them is shown."""
    run, choice, delta = report.run, report.choice, report.delta
    name = one_line(choice.name, 100) if choice else ""
    is_body = report.part == "body"
    chart = table = None
    if delta:
        words = f"{points(delta.value)} (likely {points(delta.low)} to {points(delta.high)})"
        tone: Tone = "bad" if delta.high < 0 else report.headline.tone
        bar = Bar(name, "", (delta.low, delta.value, delta.high), words, tone)
        caption = f"Against the skill as written, on {report.scope}, with a 95% interval."
        heads, sides = ("Candidate", "Change"), ("worse", "better")
        chart = Chart("The confirmation", heads, sides, [bar], caption)
        table = Table(
            ("Case" if is_body else "Queries", "As written", "Candidate", "Trials of each"),
            [
                (s.title, percent(s.before), percent(s.after), f"{s.trials:,}")
                for s in report.scores
            ],
        )

    def attempt(trial: TrialResult) -> Attempt:
        variant = "As written" if trial.key.arm == WITH_SKILL else f"With {name}"
        return _attempt(trial, variant, "", is_unread(trial, report.part))

    trials = sorted(run.in_stage(CONFIRM), key=lambda trial: trial.key.arm != WITH_SKILL)
    cases = list(_cases(run, trials, attempt, ()))
    return Exhibit(
        report.headline if run.is_complete else _unfinished(run),
        report.found_out,
        cases if is_body else list(map(_as_query, cases)),
        "These trials are of the confirmation. Those that chose the candidate would flatter it.",
        report.nouns if is_body else ("query", "queries"),
        chart,
        table,
        report.diff.replace("\r\n", "\n"),
        has_queries=not is_body,
    )


def _as_query(case: Tried) -> Tried:
    """Its one verdict holds its text."""
    titles = (verdict.title for each in case.attempts for verdict in each.trial.verdicts)
    return case._replace(title=next(titles, case.id))


def _attempt(trial: TrialResult, variant: str, detail: str, is_unread: bool) -> Attempt:
    if trial.error or is_unread:
        why = "could not finish" if trial.error else "skill not loaded"
        return Attempt(trial, variant, detail, why, "unknown")
    counts = tally_trials([trial])
    tones: Mapping[str, Tone] = {"passed": "good", "failed": "bad"}
    return Attempt(
        trial, variant, detail, describe_tally(counts), tones.get(counts.status, "unknown")
    )


def _cases(
    run: Run,
    trials: Sequence[TrialResult],
    attempt: Callable[[TrialResult], Attempt],
    bars: Sequence[Bar],
) -> Iterator[Tried]:
    needs: dict[tuple[str, int], list[Bar]] = {}
    for bar in bars:
        for place in (place for each in bar.assertions for place in each.places):
            needs.setdefault(place, []).append(bar)
    for case_id in run.case_ids:
        if own := [trial for trial in trials if trial.key.case_id == case_id]:
            verdicts = max((trial.verdicts for trial in own), key=len) if bars else ()
            claimed = [
                Claimed(v.title, needs.get((case_id, n), ())) for n, v in enumerate(verdicts)
            ]
            yield Tried(case_id, case_id, claimed, list(map(attempt, own)))


def _ranges(places: Iterable[int]) -> str:
    """Such as `1, 3-5`, counting from 1."""
    runs = groupby(enumerate(places), lambda pair: pair[1] - pair[0])
    spans = ([str(place + 1) for _, place in pairs] for _, pairs in runs)
    return ", ".join(f"{span[0]}-{span[-1]}" if span[2:] else ", ".join(span) for span in spans)
