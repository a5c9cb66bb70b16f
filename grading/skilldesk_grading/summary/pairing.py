"""Turns the trials of two arms into a `Comparison`, and allows for the results that are missing."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from skilldesk_grading.summary.comparison import Comparison, Scores, Suite, summed
from skilldesk_grading.summary.looks import ALPHA, BETWEEN_LOOKS, threshold
from skilldesk_grading.summary.rewards import reward_of
from skilldesk_grading.summary.statistics import Pair, paired_trials
from skilldesk_schemas.results.run import Run, TrialResult
from skilldesk_schemas.results.traits import traits_of


class Check(NamedTuple):
    """One assertion, or the reward, in a pair of trials. None where it is missing."""

    ours: float | None
    theirs: float | None


Checks = Sequence[Sequence[Check]]  # A case's, by pair of trials.


def is_whole(run: Run) -> bool:
    return len(run.results) == len(run.planned)


def compare_arms(cases: Sequence[Pair], runs: Sequence[Run]) -> Comparison | None:
    """The cases come from these runs, which have the same arms. None if no pair has a result."""
    rivals = max(1, len(runs[0].arms) - 1)
    alpha = ALPHA / rivals
    whole = len(cases) == sum(len(run.keys_by_case) for run in runs) and all(map(is_whole, runs))
    level = min(threshold(run, alpha) for run in runs) if whole else alpha * BETWEEN_LOOKS
    return compare_checks(
        list(map(checks_of, cases)),
        level,
        rivals,
        replayed=any(traits_of(run.agent).replays for run in runs),
        missing_as_zero=len(cases) > 1 and any(t.reward for case in cases for t in case[0]),
    )


def compare_checks(
    cases: Sequence[Checks],
    level: float,
    rivals: int = 1,
    *,
    replayed: bool = False,
    missing_as_zero: bool = False,  # As the mean of a suite of tasks counts it.
) -> Comparison | None:
    def suite(checks: Sequence[Checks], fill: tuple[float, float] | None) -> Suite:
        found = ([s for pair in case if (s := _scores(pair, fill)).possible] for case in checks)
        return [[_mean(case)] if replayed else case for case in found if case]

    if not (known := suite(cases, None)):
        return None
    telling = list(map(_ever_graded, cases))
    if not any(None in check for case in telling for pair in case for check in pair):
        worst = best = known
    else:
        seen = [x for case in telling for pair in case for check in pair for x in check if x]
        least, most = min([0.0, *seen]), max([1.0, *seen])
        worst, best = suite(telling, (least, most)), suite(telling, (most, least))
    shown = suite(cases, (0, 0)) if missing_as_zero else known
    return Comparison(shown, worst, best, level, rivals)


def checks_of(case: Pair) -> Checks:
    if any(trial.reward for arm in case for trial in arm):
        return [[Check(*map(reward_of, pair))] for pair in paired_trials(case)]
    if any(trial.multiplied for arm in case for trial in arm):
        return [[Check(ours.product, theirs.product)] for ours, theirs in paired_trials(case)]
    return [list(_assertions(*pair)) for pair in paired_trials(case)]


def _assertions(ours: TrialResult, theirs: TrialResult) -> Iterator[Check]:
    """A damaged trial has no verdicts, and a regrade that was cut short leaves different ones."""
    for a, b in zip_longest(ours.verdicts, theirs.verdicts):
        alike = not (a and b) or a.assertion == b.assertion
        if alike and ours.counts(a or b) and theirs.counts(b or a):
            yield Check(a.passed if a else None, b.passed if b else None)
        else:
            yield Check(None, None)


def _ever_graded(case: Checks) -> Checks:
    """Without the checks that no trial has in either arm, such as those of a judge that is off."""
    graded = {at for pair in case for at, check in enumerate(pair) if check != (None, None)}
    last = len(max(case, key=len, default=()))
    whole = ([*pair, *[Check(None, None)] * (last - len(pair))] for pair in case)
    return [[check for at, check in enumerate(pair) if at in graded] for pair in whole]


def _scores(pair: Sequence[Check], fill: tuple[float, float] | None) -> Scores:
    """With nothing to `fill` it with, a check that either arm lacks is left out."""
    ours = theirs = possible = 0.0
    for a, b in pair:
        if fill:
            a, b = fill[0] if a is None else a, fill[1] if b is None else b
        if a is not None and b is not None:
            ours, theirs, possible = ours + a, theirs + b, possible + 1
    return Scores(ours, theirs, possible)


def _mean(case: Sequence[Scores]) -> Scores:
    """Playing the same calls again is no new sample."""
    return Scores(*(total / len(case) for total in summed([case])))
