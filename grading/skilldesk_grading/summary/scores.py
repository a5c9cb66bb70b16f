"""What trials add up to. The terminal, the editor and `benchmark.json` all count here."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.rewards import reward_of
from skilldesk_schemas.results.run import (
    CaseResult,
    Run,
    Tally,
    TrialResult,
    Usage,
    Verdict,
    tally,
    tally_trials,
)

Outcome = Literal["PASS", "FAIL", "ERROR", "UNGRADED", "NO-OP", "NOT RUN"]
_WORST_FIRST: tuple[Outcome, ...] = ("ERROR", "FAIL", "UNGRADED", "NO-OP", "NOT RUN", "PASS")


class Comparison(NamedTuple):
    with_skill: Tally
    without_skill: Tally

    @property
    def delta(self) -> float | None:
        """Always the candidate minus the baseline."""
        candidate, baseline = self.with_skill.rate, self.without_skill.rate
        return None if candidate is None or baseline is None else candidate - baseline


class Score(NamedTuple):
    """Of one trial."""

    earned: float
    possible: float

    @property
    def rate(self) -> float:
        return self.earned / self.possible


def score_of(trial: TrialResult, *, missing_as_zero: bool) -> Score | None:
    """Only a suite of tasks counts a missing reward as 0."""
    if trial.reward:
        counts_here = missing_as_zero or trial.reward.value is not None
        return Score(trial.reward.value or 0.0, 1) if counts_here else None
    counts = tally_trials([trial])
    return Score(counts.passed, counts.graded) if counts.graded else None


def _pairs_by_trial(case: CaseResult) -> Iterator[list[tuple[Verdict, Verdict]]]:
    baselines = {trial.key.number: trial for trial in case.without_skill}
    for trial in case.with_skill:
        if baseline := baselines.get(trial.key.number):
            both = zip(trial.verdicts, baseline.verdicts, strict=False)
            # A regrade that was cut short leaves trials graded on different assertions.
            alike = [(a, b) for a, b in both if a.assertion == b.assertion and baseline.counts(b)]
            yield [(a, b) for a, b in alike if None not in (a.passed, b.passed)]


def pairs(case: CaseResult) -> Iterator[tuple[Verdict, Verdict]]:
    """The verdicts that both arms reached. An outage in one arm must not move the delta."""
    return chain.from_iterable(_pairs_by_trial(case))


def paired_scores(
    case: CaseResult, *, missing_as_zero: bool = False
) -> Iterator[tuple[Score, Score]]:
    if any(trial.reward for trial in case.with_skill):
        baselines = {trial.key.number: trial for trial in case.without_skill}
        for trial in (t for t in case.with_skill if t.key.number in baselines):
            a, b = reward_of(trial), reward_of(baselines[trial.key.number])
            if missing_as_zero or None not in (a, b):
                yield Score(a or 0.0, 1), Score(b or 0.0, 1)
        return
    for both in filter(None, _pairs_by_trial(case)):
        ours, theirs = (Score(tally(arm).passed, len(both)) for arm in zip(*both, strict=True))
        yield ours, theirs


def skill_loading(cases: Iterable[CaseResult]) -> tuple[int, int]:
    """In how many of the trials that ran to the end the agent read the skill."""
    loads = [t.skill_loaded for case in cases for t in case.with_skill if not t.error]
    return loads.count(True), len(loads) - loads.count(None)


def spent(run: Run) -> tuple[Usage, Usage]:
    """By the agent and by the judge. A reused trial was paid for by an earlier run."""
    paid = [trial for trial in run.results.values() if not trial.reused_from]
    agent = sum((t.usage + t.wasted for t in paid), Usage())
    return agent, sum((t.judge_usage for t in paid), Usage())


def compare(cases: Iterable[CaseResult]) -> Comparison:
    both = [pair for case in cases for pair in pairs(case)]
    return Comparison(tally(ours for ours, _ in both), tally(theirs for _, theirs in both))


def outcome(case: CaseResult, *, strict: bool = False) -> Outcome:
    """The baseline's failures never count, but a baseline that broke leaves no comparison."""
    found = {_outcome(each, strict) for each in (case, *case.shifted)}
    return next(word for word in _WORST_FIRST if word in found)


def _outcome(case: CaseResult, strict: bool) -> Outcome:
    if any(trial.error for trial in (*case.with_skill, *case.without_skill)):
        return "ERROR"
    if not case.with_skill:
        return "NOT RUN"
    verdicts = [verdict for trial in case.with_skill for verdict in trial.verdicts]
    if any(v.status == "failed" and (strict or not v.soft) for v in verdicts):
        return "FAIL"
    counts = tally(verdicts)
    return "UNGRADED" if counts.ungraded else "PASS" if counts.graded else "NO-OP"


def case_code(case: CaseResult, strict: bool) -> int:
    return max(_case_code(each, strict) for each in (case, *case.shifted))


def _case_code(case: CaseResult, strict: bool) -> int:
    if tally_trials((*case.with_skill, *case.without_skill)).ungraded:
        return 3
    return {"PASS": 0, "FAIL": 1}.get(_outcome(case, strict), 3)


def describe_tally(counts: Tally) -> str:
    """Such as `2/3 passed, 1 ungraded`: what is outside the rate is shown beside it."""
    parts = [f"{counts.passed}/{counts.graded} passed" if counts.graded else "nothing graded"]
    parts += [f"{counts.ungraded} ungraded"] * bool(counts.ungraded)
    parts += [f"{counts.skipped} skipped"] * bool(counts.skipped)
    return ", ".join(parts)


def describe_delta(delta: float | None) -> str:
    return "delta unknown" if delta is None else f"delta {points(delta)}"


def points(difference: float) -> str:
    return f"{round(difference * 100):+d}%"


def spending(usage: Usage) -> str:
    if not usage.total_tokens and usage.cost_usd == 0:
        return "no tokens used"
    cost = "cost unknown" if usage.cost_usd is None else f"about ${usage.cost_usd:,.4f}"
    return f"{counted(usage.total_tokens, 'token')}, {cost}"
