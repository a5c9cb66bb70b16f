"""How far a rate or a delta can be trusted. docs/statistics.md gives the method and its power."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from skilldesk_grading.summary.rewards import reward_of
from skilldesk_schemas.results.run import TrialResult, Trials, Verdict, tally, tally_trials

Pair = tuple[
    Trials, Trials
]  # One case's trials in an arm, and in the arm that it is compared with.
Decision = Literal["better", "worse", "inconclusive"]

_Z = 1.959964  # The normal 97.5th percentile.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)
# As if two more pairs had disagreed. Without them, a few ties would give an interval of no width.
_UNSEEN_DISAGREEMENTS = 2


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


def _paired_scores(case: Pair, *, missing_as_zero: bool = False) -> Iterator[tuple[Score, Score]]:
    rewarded = any(trial.reward for trial in case[0])
    for trials in paired_trials(case):
        if rewarded:
            a, b = map(reward_of, trials)
            if missing_as_zero or None not in (a, b):
                yield Score(a or 0.0, 1), Score(b or 0.0, 1)
        elif both := paired_verdicts(*trials):
            ours, theirs = (Score(tally(arm).passed, len(both)) for arm in zip(*both, strict=True))
            yield ours, theirs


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
    if spread and (between := _between_cases(weights, rates)) > 1e-12:
        count = min(count, spread / between * (_Z / _t(len(groups) - 1)) ** 2)
    centre = (rate + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    half = _Z * math.sqrt(spread / count + (_Z / count) ** 2 / 4) / (1 + _Z**2 / count)
    low, high = min(rate, max(0.0, centre - half)), max(rate, min(1.0, centre + half))
    return Estimate(rate, low, high, len(groups), sum(map(len, groups)))


def delta_estimate(cases: Sequence[Pair], replayed: bool = False) -> Estimate | None:
    known = [list(_paired_scores(case)) for case in cases]
    sure = paired_estimate(known, replayed)
    if sure is None or len(cases) == 1:
        return sure
    everything = [list(_paired_scores(case, missing_as_zero=True)) for case in cases]
    if known == everything:
        return sure
    # A suite counts a missing reward as 0. The interval covers both ways of counting, so that
    # an outage in one arm earns the other no verdict.
    counted = paired_estimate(everything, replayed) or sure
    return counted._replace(low=min(counted.low, sure.low), high=max(counted.high, sure.high))


def paired_estimate(
    cases: Sequence[Sequence[tuple[Score, Score]]], replayed: bool = False
) -> Estimate | None:
    """The wider of two intervals: for how cases differ, and for how trials of one case do."""
    arms = [([ours for ours, _ in case], [theirs for _, theirs in case]) for case in cases if case]
    if not arms:
        return None
    groups = [ours for ours, _ in arms]
    weights = _weights(groups)
    deltas = [_rate(ours) - _rate(theirs) for ours, theirs in arms]
    delta = sum(w * d for w, d in zip(weights, deltas, strict=True))
    # The variance that the delta would have if each case's trials were dealt to arms by chance.
    by_chance = sum(
        weight**2 * _variance([s.rate for s in (*ours, *theirs)]) * 2 / _count(ours, replayed)
        for weight, (ours, theirs) in zip(weights, arms, strict=True)
    )
    # A reward may lie outside 0 to 1, and the interval then widens with it.
    rates = [score.rate for pair in arms for arm in pair for score in arm]
    scale = max(1.0, *rates) - min(0.0, *rates)
    unseen = _UNSEEN_DISAGREEMENTS * (scale / _effective_trials(weights, groups, replayed)) ** 2
    half = _Z * math.sqrt(by_chance + unseen)
    if len(arms) > 1:
        half = max(half, _t(len(arms) - 1) * math.sqrt(_between_cases(weights, deltas)))
    low, high = max(-scale, delta - half), min(scale, delta + half)
    return Estimate(delta, low, high, len(arms), sum(map(len, groups)))


def verdict(delta: Estimate | None) -> Decision:
    if delta is None or delta.low <= 0 <= delta.high:
        return "inconclusive"
    return "better" if delta.low > 0 else "worse"


def _rate(scores: Sequence[Score]) -> float:
    return sum(score.earned for score in scores) / sum(score.possible for score in scores)


def _variance(values: list[float]) -> float:
    """The standard library's works in exact fractions, too slowly for a lens."""
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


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


def _between_cases(weights: list[float], values: list[float]) -> float:
    """The variance of a weighted mean, with the case as the unit."""
    if len(values) < 2:
        return 0.0
    rows = list(zip(weights, values, strict=True))
    mean = sum(weight * value for weight, value in rows)
    return sum((weight * (value - mean)) ** 2 / (1 - weight) for weight, value in rows)


def _t(degrees: int) -> float:
    """Student's 97.5th percentile. Past the table, a series gives it to three decimals."""
    if degrees <= len(_T):
        return _T[degrees - 1]
    return _Z + 2.3723 / degrees + 2.8225 / degrees**2 + 2.556 / degrees**3
