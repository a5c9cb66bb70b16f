"""What each section of a skill is worth, from the trials of variants that lack some sections.

A section that does nothing could have been cut from any other trials of a block, with the same
scores. So a permutation test of it is exact, whatever the other sections do, alone or together.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from skilldesk_grading.summary.effects_fit import Fit, Scores, Trials
from skilldesk_grading.summary.effects_plan import (
    ALPHA,
    Assertion,
    Design,
    Outcome,
    Stages,
    by_assertion,
    cuts_singly,
    level,
    shortfall,
)
from skilldesk_grading.summary.permutation import p_values

_NORMAL = NormalDist()
_EARLY = 0.01  # Of the level. A run can be looked at after every trial, and each look may err.
_FALSE_DISCOVERIES = 0.05  # Among the assertions that are said to depend on a section.
_UNEXPLAINED = 0.4  # Of the whole skill's lead. A smaller rest may be the noise of its few trials.
_RARE, _FEWEST_FOR_RARE = 0.1, 2  # An assertion's pass rate, and the trials that show it.
_UNEVEN = 0.01  # The one-sided p-value at which lost trials widen an interval.


class Effect(NamedTuple):
    """The share of a case's assertions that a section adds, from -1 to 1, with its interval."""

    value: float
    low: float
    high: float
    verdict: Literal["helps", "hurts", "unclear"]  # Unclear exactly when the interval holds 0.
    trials: int  # Those that were evidence. With none, the interval is -1 to 1.
    assertions: tuple[Assertion, ...] = ()  # Those that depend on it.
    lost_unevenly: bool = False  # It changes how many trials are lost, as surely as a verdict.


UNMEASURED = Effect(0.0, -1.0, 1.0, "unclear", 0)


def effects(design: Design, stages: Stages, *, finished: bool = True) -> list[Effect]:
    """One for each section. Until the ablation is `finished`, a verdict takes far more."""
    sections, needed = range(design.sections), level(design.sections) * (1 if finished else _EARLY)
    if stages and cuts_singly(design, stages[-1]):
        found = [_cut_alone(stages[-1], section, needed) for section in sections]
    else:
        evidence = _Evidence(design, stages, needed)
        found = [_with_losses(evidence.effect(each), stages, each, needed) for each in sections]
    lead = _hidden(stages, {section for section in sections if found[section].verdict == "helps"})
    return [
        each._replace(high=max(each.high, lead)) if each.verdict == "unclear" else each
        for each in found
    ]


def _hidden(stages: Stages, helping: set[int]) -> float:
    """Where nearly every variant fails, a vital section seems to change nothing.

    Its interval must then reach the whole skill's lead over variants with all that is known to
    help: in whole trials, or in the assertions that those variants hardly ever pass.
    """
    later = (each for stage in stages[2:] for each in stage if not each.without & helping)
    lead = shortfall(later, stages[1]) if len(stages) > 2 else 0.0
    outcomes = [each for stage in stages for each in stage]
    variants = by_assertion(e for e in outcomes if e.without and not e.without & helping)
    wholes = by_assertion(each for each in outcomes if not each.without)
    rare = [
        key
        for key, scores in variants.items()
        if len(scores) >= _FEWEST_FOR_RARE and fmean(scores.values()) <= _RARE
    ]
    # The whole skill may pass them all, for all that is known before it is tried.
    passed = fmean([fmean(wholes[key].values()) for key in rare if key in wholes] or [1.0])
    return max(lead if lead >= _UNEXPLAINED else 0.0, passed * len(rare) / (len(variants) or 1))


def _with_losses(effect: Effect, stages: Stages, section: int, level: float) -> Effect:
    """If a section decides which trials are lost, those that are left are no fair sample.

    The interval then grows by the most that the surplus could have moved it (Lee's bounds).
    """
    blocks: dict[tuple[int, int], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for number, stage in enumerate(stages):
        for each in stage:
            graded = fmean([score is not None for score in each.scores] or [0])
            blocks[number, each.case][section in each.without].append(round(12 * graded))
    telling = [block for block in blocks.values() if all(block)]
    if not effect.trials or (p := min(p_values(telling))) > _UNEVEN:
        return effect
    fewer, more = sorted(fmean(n for block in telling for n in block[side]) for side in (0, 1))
    surplus = 1 - fewer / more  # Of the side that kept more, the share that the other would lose.
    low, high = max(-1.0, effect.low - surplus), min(1.0, effect.high + surplus)
    if low <= 0 <= high:
        effect = effect._replace(verdict="unclear", assertions=())
    return effect._replace(low=low, high=high, lost_unevenly=p <= level)


def _cut_alone(stage: Sequence[Outcome], section: int, level: float) -> Effect:
    """Against the whole skill. The earlier variants all failed alike, so they add nothing."""
    compared = [each for each in stage if each.without <= {section}]
    trials = [each for each in compared if each.score is not None]
    scores = [each.score or 0.0 for each in trials]
    fit = Fit({trial: score - fmean(scores) for trial, score in enumerate(scores)}, [])
    kept = frozenset(trial for trial, each in enumerate(trials) if not each.without)
    effect = _effect(fit, [frozenset(fit.residuals)], kept, level)
    effect = _with_losses(effect, [compared], section, level)
    if effect.verdict == "unclear":
        return effect
    dependent = []
    for key, graded in by_assertion(trials).items():
        whole = [score for trial, score in graded.items() if trial in kept]
        cut = [score for trial, score in graded.items() if trial not in kept]
        # With a trial or two on each side, anything short of a clean split is often chance.
        if whole and cut and (fmean(whole) - fmean(cut)) * math.copysign(1, effect.value) == 1:
            dependent.append(key)
    return effect._replace(assertions=tuple(dependent))


class _Evidence:
    """The trials of stages that cut sections independently of each other."""

    def __init__(self, design: Design, stages: Stages, level: float) -> None:
        self._level = level
        outcomes = [outcome for stage in stages for outcome in stage]
        numbers = [number for number, stage in enumerate(stages) for _ in stage]
        blocks = defaultdict(list)
        for trial, outcome in enumerate(outcomes):
            if outcome.score is not None:
                blocks[numbers[trial], outcome.case].append(trial)
        self._blocks = [frozenset(block) for block in blocks.values()]
        self._kept = [
            frozenset(trial for trial, each in enumerate(outcomes) if section not in each.without)
            for section in range(design.sections)
        ]
        # One assertion has few trials, so only a plain pattern is taken out of it.
        self._assertions = {
            key: Scores(scores, self._blocks, self._kept, caution=6)
            for key, scores in by_assertion(outcomes).items()
        }
        self._pooled: dict[tuple[float, ...], Scores] = {}

    def effect(self, section: int) -> Effect:
        fit = self._others(section)
        effect = _effect(fit, self._blocks, self._kept[section], self._level)
        if effect.verdict == "unclear":
            return effect
        return effect._replace(assertions=self._dependent(section, effect.value))

    def _others(self, section: int) -> Fit:
        """The trials' scores less what other sections do: to one assertion, and then to all."""
        by_trial = defaultdict(list)
        for scores in self._assertions.values():
            for trial, residual in scores.without(section).residuals.items():
                by_trial[trial].append(residual)
        means = {trial: fmean(residuals) for trial, residuals in by_trial.items()}
        key = tuple(means.values())  # Most sections share one fit.
        if key not in self._pooled:
            self._pooled[key] = Scores(means, self._blocks, self._kept, caution=2)
        return self._pooled[key].without(section)

    def _dependent(self, section: int, sign: float) -> tuple[Assertion, ...]:
        """By Benjamini and Hochberg's rule; failing that, those with the most evidence."""
        found = {
            key: _p_value(residuals, scores.blocks, self._kept[section], sign)
            for key, scores in self._assertions.items()
            if any((residuals := scores.without(section).residuals).values())
        }
        ranked = sorted(found.values())
        passing = [p for n, p in enumerate(ranked, 1) if p <= _FALSE_DISCOVERIES * n / len(ranked)]
        # A perfect split of four trials has about 1/7, and with many cases none has more trials.
        cutoff = max(passing, default=min([*ranked, 1 / 7]))
        return tuple(key for key, p in found.items() if p <= cutoff * (1 + 1e-9))


def _effect(fit: Fit, blocks: Sequence[Trials], kept: Trials, level: float) -> Effect:
    telling = [block for block in blocks if block & kept and block - kept]
    if not telling:
        return UNMEASURED
    value, error, freedom = _slope(fit, telling, kept)
    critical = -_NORMAL.inv_cdf(level)
    half = error * (critical + (critical**3 + critical) / 4 / freedom)  # Student's, by its series.
    # Half a point is the least that a view shows, and less is what rounding leaves.
    p = _p_of_fit(fit, telling, kept, value) if abs(value) >= 0.005 else 1.0
    decided = p <= level
    near, far = max(-1.0, abs(value) - half), min(1.0, abs(value) + half)
    if decided != (near > 0):  # The exact test has the last word on the end nearer 0.
        z = -_NORMAL.inv_cdf(min(max(p, 1e-300), 0.49))
        near = abs(value) * (1 - critical / z)
        near = max(near, 0.005) if decided else min(0.0, max(near, -far))
    trials = sum(map(len, telling))
    if value < 0:
        return Effect(value, -far, -near, "hurts" if decided else "unclear", trials)
    return Effect(value, near, far, "helps" if decided else "unclear", trials)


def _slope(fit: Fit, blocks: Sequence[Trials], kept: Trials) -> tuple[float, float, int]:
    """The gap between trials with and without a section, its standard error, and its freedom."""
    points = [
        ((trial in kept) - len(block & kept) / len(block), fit.residuals[trial])
        for block in blocks
        for trial in block
    ]
    spread = sum(x * x for x, _ in points)
    slope = sum(x * y for x, y in points) / spread
    freedom = max(1, len(points) - len(blocks) - len(fit.terms) - 1)
    # As if one more trial had gone wholly the other way: trials that agree prove no certainty.
    squares = sum((x * (y - slope * x)) ** 2 for x, y in points) + spread / len(points)
    return max(-1.0, min(1.0, slope)), math.sqrt(squares * len(points) / freedom) / spread, freedom


def _p_of_fit(fit: Fit, blocks: Sequence[Trials], kept: Trials, sign: float) -> float:
    """Where other sections work only together, this one may be the rest of that group.

    It then shows only in the group's trials, so these get a test of their own, and half the level.
    """
    p = _p_value(fit.residuals, blocks, kept, sign)
    group = next((term.trials for term in fit.terms if len(term.sections) > 1), None)
    if group is None:
        return p
    inside = {trial: value * (trial in group) for trial, value in fit.residuals.items()}
    return 2 * min(p, _p_value(inside, blocks, kept, sign))


def _p_value(
    residuals: Mapping[int, float], blocks: Sequence[Trials], kept: Trials, sign: float
) -> float:
    """One-sided. Whole steps keep the exact test quick."""
    scale = 16 / max(0.05, *map(abs, residuals.values()))
    steps = {trial: round(value * scale) for trial, value in residuals.items()}
    found = p_values(
        ([steps[trial] for trial in block & kept], [steps[trial] for trial in block - kept])
        for block in blocks
    )
    p, tie = found.better if sign > 0 else found.worse, found.better + found.worse - 1
    # Pass-or-fail scores tie often. Counting ties as half wins back power, as far as 5% allows.
    return max(p - tie / 2, p * ALPHA / 0.05)
