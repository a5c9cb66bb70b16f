"""Two questions about two arms: did ours help on these cases, and would it on new ones?

It knows only numbers, so simulations run it as it is. docs/statistics.md gives the method.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Literal, NamedTuple

from skilldesk_grading.summary.permutation import PValues, Sample, p_values, smallest_p
from skilldesk_grading.summary.statistics import Estimate, between_cases, student

Decision = Literal["better", "worse", "inconclusive"]

# For each of `better` and `worse` on new cases. Six cases that agree reach it, and the rest of
# the 2.5% pays for runs that the first verdict stopped at a lucky moment.
NEW_CASES_LEVEL = 1 / 64
# As if two more pairs had disagreed. Without them, a few ties would give an interval of no width.
_UNSEEN_DISAGREEMENTS = 2
_LEAST_BOUND = 1e-4  # So that a verdict's interval is seen to leave out 0.


class Scores(NamedTuple):
    """What the trials with one number earned in the two arms: passed assertions, or a reward."""

    ours: float
    theirs: float
    possible: float


Suite = Sequence[Sequence[Scores]]  # By case.


@dataclass(frozen=True)
class Comparison:
    """Whatever is missing counts against a verdict, so filling it in could not overturn one."""

    shown: Suite  # What the delta is made of.
    worst: Suite  # The same, had every missing result gone against our arm.
    best: Suite
    level: float  # The largest one-sided p-value that decides.
    rivals: int = 1  # How many arms share the chance of a false verdict.

    @cached_property
    def p(self) -> PValues:
        return _against_us(samples(self.worst), samples(self.best))

    @property
    def decision(self) -> Decision:
        """On these cases."""
        return _decide(self.p, self.level)

    @cached_property
    def can_decide(self) -> bool:
        """Whether any result of so many trials could. If not, the interval says nothing."""
        return _reaches(smallest_p((len(case), len(case)) for case in self.worst), self.level)

    @cached_property
    def delta(self) -> Estimate:
        """On these cases. Its interval leaves out 0 exactly when there is a verdict."""
        value, scale = pooled(self.shown), self._scale
        low, high = -scale, scale
        if self.can_decide:
            z = z_of(self.level)
            low = max(low, pooled(self.worst) - z * _error(self.worst, scale))
            high = min(high, pooled(self.best) + z * _error(self.best, scale))
        wide = Estimate(value, low, high, len(self.shown), sum(map(len, self.shown)))
        return self._agreeing(wide, self.decision, self.p, self.level)

    @property
    def new_cases_level(self) -> float:
        return NEW_CASES_LEVEL / self.rivals

    @property
    def cases_needed(self) -> int:
        """The fewest that can give a verdict on new cases."""
        return math.ceil(-math.log2(self.new_cases_level))

    @cached_property
    def new_cases_p(self) -> PValues:
        """The same test with each case as one trial, whose arms are swapped or not."""
        return _against_us(_totals(self.worst), _totals(self.best))

    @property
    def new_cases_decision(self) -> Decision:
        found = _decide(self.new_cases_p, self.new_cases_level)
        return found if found == self.decision else "inconclusive"

    @cached_property
    def new_cases_delta(self) -> Estimate:
        """Wider than `delta`, by Student's t on how the cases differ."""
        own, scale, half = self.delta, self._scale, math.inf
        if len(cases := self.shown) > 1:
            spread = between_cases(_weights(cases), [pooled([case]) for case in cases])
            half = student(len(cases) - 1) * math.sqrt(spread)
        wide = own._replace(low=max(-scale, own.value - half), high=min(scale, own.value + half))
        new = self._agreeing(wide, self.new_cases_decision, self.new_cases_p, self.new_cases_level)
        return new._replace(low=min(new.low, own.low), high=max(new.high, own.high))

    @cached_property
    def _scale(self) -> float:
        """A reward may lie outside 0 to 1, and the interval then widens with it."""
        rates = [x / each.possible for case in self.worst for each in case for x in each[:2]]
        return max(1.0, *rates) - min(0.0, *rates)

    def _agreeing(self, wide: Estimate, decision: Decision, p: PValues, level: float) -> Estimate:
        """The exact test has the last word on the end nearer 0: Miettinen's test-based limit."""
        low, high = min(wide.low, wide.value), max(wide.high, wide.value)
        if decision == "inconclusive":
            return wide._replace(low=min(low, 0.0), high=max(high, 0.0))
        kept = 1 - z_of(level) / z_of(min(p))
        if decision == "better":
            low = min(wide.value, max(low, pooled(self.worst) * kept, _LEAST_BOUND))
        else:
            high = max(wide.value, min(high, pooled(self.best) * kept, -_LEAST_BOUND))
        return wide._replace(low=low, high=high)


def pooled(cases: Suite) -> float:
    return math.fsum(s.ours - s.theirs for case in cases for s in case) / summed(cases).possible


def summed(cases: Suite) -> Scores:
    return Scores(*map(math.fsum, zip(*(each for case in cases for each in case), strict=True)))


def samples(cases: Suite) -> list[Sample]:
    return [([each.ours for each in case], [each.theirs for each in case]) for case in cases]


def z_of(p: float) -> float:
    """How many standard deviations leave `p` above them."""
    return -NormalDist().inv_cdf(min(max(p, 1e-300), 1 - 1e-12))


def squares(values: Sequence[float]) -> float:
    """About their mean. The standard library works in exact fractions, too slowly for a lens."""
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)


def _against_us(worst: list[Sample], best: list[Sample]) -> PValues:
    return PValues(p_values(worst).better, p_values(best).worse)


def _decide(p: PValues, level: float) -> Decision:
    if _reaches(p.better, level):
        return "better"
    return "worse" if _reaches(p.worse, level) else "inconclusive"


def _reaches(p: float, level: float) -> bool:
    return p <= level * (1 + 1e-9)


def _totals(cases: Suite) -> list[Sample]:
    return samples([[summed([case])] for case in cases])


def _weights(cases: Suite) -> list[float]:
    """Each case's share of the checks, so that the interval lies around the pooled figure."""
    total = summed(cases).possible
    return [sum(each.possible for each in case) / total for case in cases]


def _error(cases: Suite, scale: float) -> float:
    """The delta's standard error if each case's trials were dealt to the arms by chance."""
    by_chance = of_one_pair = 0.0
    for weight, case in zip(_weights(cases), cases, strict=True):
        rates = [earned / each.possible for each in case for earned in each[:2]]
        by_chance += weight**2 * squares(rates) / (len(rates) - 1) * 2 / len(case)
        of_one_pair += weight**2 / len(case)
    return math.sqrt(by_chance + _UNSEEN_DISAGREEMENTS * (scale * of_one_pair) ** 2)
