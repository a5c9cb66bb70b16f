"""How far a rate can be trusted, and which trials of two arms belong together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from skilldesk_schemas.results.run import TrialResult, Trials, tally_trials
from skilldesk_schemas.results.verdicts import Verdict

# One case's trials in an arm, and in the arm that it is compared with.
Pair = tuple[Trials, Trials]

_Z = 1.959964  # The normal 97.5th percentile.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


class Estimate(NamedTuple):
    """A rate or a delta, with its 95% interval."""

    value: float
    low: float
    high: float
    cases: int
    trials: int  # Of one arm, over all the cases.


class Score(NamedTuple):
    """What one trial earned: its passed assertions, or its reward."""

    earned: float
    possible: float

    @property
    def rate(self) -> float:
        return self.earned / self.possible


def _score(trial: TrialResult, *, missing_as_zero: bool) -> Score | None:
    """Only a suite of tasks counts a missing reward as 0."""
    if trial.reward:
        counts_here = missing_as_zero or trial.reward.value is not None
        return Score(trial.reward.value or 0.0, 1) if counts_here else None
    if trial.multiplied:
        return None if trial.product is None else Score(trial.product, 1)
    counts = tally_trials([trial])
    return Score(counts.passed, counts.graded) if counts.graded else None


def paired_trials(case: Pair) -> list[tuple[TrialResult, TrialResult]]:
    """The trials with the same number that ended in both arms."""
    theirs = {trial.key.number: trial for trial in case[1]}
    return [(trial, theirs[trial.key.number]) for trial in case[0] if trial.key.number in theirs]


def paired_verdicts(ours: TrialResult, theirs: TrialResult) -> list[tuple[Verdict, Verdict]]:
    """The verdicts that both trials reached. An outage in one arm must not move the delta."""
    return [
        (a, b)
        for a, b in zip(ours.verdicts, theirs.verdicts, strict=False)
        # A regrade that was cut short leaves trials graded on different assertions.
        if a.assertion == b.assertion and None not in (a.passed, b.passed)
        if ours.counts(a) and theirs.counts(b)
    ]


def rate_estimate(cases: Sequence[Trials], replayed: bool = False) -> Estimate | None:
    """Wilson's interval, on a count of trials that shrinks when the cases differ."""
    if not any(_score(trial, missing_as_zero=False) for trials in cases for trial in trials):
        return None
    scored = ([_score(t, missing_as_zero=len(cases) > 1) for t in trials] for trials in cases)
    groups = [known for scores in scored if (known := list(filter(None, scores)))]
    weights, rates = _weights(groups), [_rate(group) for group in groups]
    rate = _rate([score for group in groups for score in group])
    count = _effective_trials(weights, groups, replayed)
    spread = max(0.0, rate * (1 - rate))
    if spread and (between := between_cases(weights, rates)) > 1e-12:
        count = min(count, spread / between * (_Z / student(len(groups) - 1)) ** 2)
    centre = (rate + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * math.sqrt(spread / count + (_Z / count) ** 2 / 4) / (1 + _Z**2 / count)
    low, high = min(rate, max(0.0, centre - half)), max(rate, min(1.0, centre + half))
    return Estimate(rate, low, high, len(groups), sum(map(len, groups)))


def _rate(scores: Sequence[Score]) -> float:
    return sum(score.earned for score in scores) / sum(score.possible for score in scores)


def _weights(groups: Sequence[Sequence[Score]]) -> list[float]:
    """Each case's share of the checks, so that the interval lies around the pooled figure."""
    sizes = [sum(score.possible for score in group) for group in groups]
    total = sum(sizes)
    return [size / total for size in sizes]


def _count(group: Sequence[Score], replayed: bool) -> int:
    """Playing the same calls again is no new sample."""
    return 1 if replayed else len(group)


def _effective_trials(
    weights: list[float], groups: Sequence[Sequence[Score]], replayed: bool
) -> float:
    return 1 / sum(w**2 / _count(g, replayed) for w, g in zip(weights, groups, strict=True))


def between_cases(weights: list[float], values: list[float]) -> float:
    """The variance of a weighted mean, with the case as the unit."""
    if len(values) < 2:
        return 0.0
    rows = list(zip(weights, values, strict=True))
    mean = sum(weight * value for weight, value in rows)
    return sum((weight * (value - mean)) ** 2 / (1 - weight) for weight, value in rows)


def student(degrees: int) -> float:
    """Student's 97.5th percentile. Past the table, a series gives it to three decimals."""
    if degrees <= len(_T):
        return _T[degrees - 1]
    return _Z + 2.3723 / degrees + 2.8225 / degrees**2 + 2.556 / degrees**3
