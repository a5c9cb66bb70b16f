"""The exact test of two arms: each case's whole trials are dealt to the arms in every way.

The statistic is the sum of what one arm's trials earned. Trials move whole and stay within their
case, so neither assertions that fail together nor cases that differ can mislead it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate
from statistics import NormalDist, median
from typing import NamedTuple

# What each trial of one case earned, in our arm and in theirs: a count, a weighted sum or a reward.
Sample = tuple[Sequence[float], Sequence[float]]

_Case = tuple[tuple[int, ...], int]  # Its trials' values in order, and how many of them are ours.
_Chances = dict[int, float]  # Of each sum.

# Steps across the widest case. The first only removes the noise of floats. Rounding treats the
# arms alike, so the test on a coarser grid is still exact, of the rounded values.
_GRIDS = (720_720_000, 240, 24)
_MAX_PRODUCTS = 150_000  # On one grid: about 20 ms, since a lens waits for it.


class PValues(NamedTuple):
    """One-sided: the chance that equal arms put ours this far ahead, or this far behind."""

    better: float
    worse: float

    @property
    def two_sided(self) -> float:
        return min(1.0, 2 * min(self))


def p_values(cases: Iterable[Sample]) -> PValues:
    """The arms may differ in size. A case with an empty arm, or only ties, says nothing."""
    return _p_values(_telling(cases))


def chance_of_worse(cases: Iterable[Sample], level: float) -> float:
    """How often equal arms get a `worse` p within `level`. With few trials it is far less."""
    if not (exact := _exact(_telling(cases))):
        return level
    below = accumulate(chance for _, chance in sorted(exact[0].items()))
    return max((p for p in below if p <= level * (1 + 1e-9)), default=0.0)


def _telling(cases: Iterable[Sample]) -> tuple[Sample, ...]:
    telling = (
        (tuple(sorted(ours)), tuple(sorted(theirs)))
        for ours, theirs in cases
        if ours and theirs and len({*ours, *theirs}) > 1
    )
    return tuple(sorted(telling))


def smallest_p(sizes: Iterable[tuple[int, int]]) -> float:
    """The least one-sided p of any result, given each case's number of trials in the two arms."""
    return math.prod(1 / math.comb(ours + theirs, ours) for ours, theirs in sizes)


@lru_cache(maxsize=4096)
def _p_values(samples: tuple[Sample, ...]) -> PValues:
    if not (exact := _exact(samples)):
        return _approximate(samples)
    chances, seen, slack = exact
    above = math.fsum(p for total, p in chances.items() if total >= seen - slack)
    below = math.fsum(p for total, p in chances.items() if total <= seen + slack)
    return PValues(min(1.0, above), min(1.0, below))


def _exact(samples: tuple[Sample, ...]) -> tuple[_Chances, int, int] | None:
    """Each sum's chance, the sum that was seen, and how far from it another is still a tie."""
    if not samples:
        return {0: 1.0}, 0, 0
    lows = [min(*ours, *theirs) for ours, theirs in samples]
    widest = max(max(*a, *b) - low for (a, b), low in zip(samples, lows, strict=True))
    whole = all(value % 1 == 0 for sample in samples for arm in sample for value in arm)
    for steps in (widest, *_GRIDS[1:]) if whole else _GRIDS:
        rounded = [
            [[round((value - low) / widest * steps) for value in arm] for arm in sample]
            for sample, low in zip(samples, lows, strict=True)
        ]
        cases = [(tuple(sorted(ours + theirs)), len(ours)) for ours, theirs in rounded]
        if chances := _total(sorted(cases)):
            seen = sum(sum(ours) for ours, _ in rounded)
            # Each rounding may be half a step off, which must not break a tie between sums.
            slack = sum(size for _, size in cases) if steps == _GRIDS[0] and not whole else 0
            return chances, seen, slack
    return None


def _total(cases: Sequence[_Case]) -> _Chances | None:
    """None if it takes too long. That depends on the values, and never on which arm had them."""
    chances, products = {0: 1.0}, 0
    for done, case in enumerate(cases):
        own = _sums(case)
        if own is None or products + len(own) * len(chances) * (len(cases) - done) > _MAX_PRODUCTS:
            return None
        products += len(own) * len(chances)
        joint: _Chances = defaultdict(float)
        for step, chance in own.items():
            for total, p in chances.items():
                joint[total + step] += p * chance
        chances = joint
    return chances


@lru_cache(maxsize=1024)
def _sums(case: _Case) -> _Chances | None:
    """The sum of `size` values that are drawn without replacement."""
    values, size = case
    ways, left, products = {(0, 0): 1}, len(values), 0  # By how many were drawn, and their sum.
    for value, count in sorted(Counter(values).items(), key=lambda item: item[1]):
        left -= count
        choices = [math.comb(count, more) for more in range(count + 1)]
        grown: dict[tuple[int, int], int] = defaultdict(int)
        for (drawn, total), number in ways.items():
            takes = range(max(0, size - drawn - left), min(count, size - drawn) + 1)
            if (products := products + len(takes)) > _MAX_PRODUCTS // 3:
                return None
            for more in takes:
                grown[drawn + more, total + more * value] += number * choices[more]
        ways = grown
    every = math.comb(len(values), size)
    return {total: number / every for (_, total), number in ways.items()}


def _approximate(samples: Sequence[Sample]) -> PValues:
    """For many trials: the normal curve, corrected for steps, and for skew where that raises p."""
    lead = variance = third = 0.0
    gaps = []
    for ours, theirs in samples:
        values, a, b = [*ours, *theirs], len(ours), len(theirs)
        n = a + b
        mean = math.fsum(values) / n
        lead += math.fsum(ours) - a * mean
        variance += a * b / (n * (n - 1)) * sum((value - mean) ** 2 for value in values)
        if a != b:
            cubes = sum((value - mean) ** 3 for value in values)
            third += a * b * (b - a) / (n * (n - 1) * (n - 2)) * cubes
        gaps.append((max(values) - min(values)) / (len(set(values)) - 1))
    spread, step, normal = math.sqrt(variance), median(gaps), NormalDist()

    def tail(sign: int) -> float:
        z = (sign * lead - step / 2) / spread
        skewed = sign * third / spread**3 / 6 * (z**2 - 1) * normal.pdf(z)
        return min(1.0, math.erfc(z / math.sqrt(2)) / 2 + max(0.0, skewed))

    return PValues(tail(1), tail(-1))
