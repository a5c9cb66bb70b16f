"""What broke between two sets of trials, by exact tests that share one chance of a false alarm.

A claim says that one thing got worse: an assertion, a case, or everything together.
docs/statistics.md gives the method and its power.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal, NamedTuple

from skilldesk_grading.summary.permutation import Sample, chance_of_worse, p_values
from skilldesk_grading.summary.rewards import reward_of
from skilldesk_schemas.results.run import TrialResult, Trials

# Of the level, for claims about one case. They have few trials, and so no very small p-values.
_ONE_CASE_SHARE = 0.8
# With more than six trials an arm, an assertion can show in its own case that it broke.
_MAX_DEALS = math.comb(12, 6)
_ROUNDING = 1 + 1e-9


class Column(NamedTuple):
    """What each trial of one case earned, in all or from one assertion."""

    case: str
    condition: str
    assertion: str | None
    ours: tuple[float, ...]
    theirs: tuple[float, ...]
    out_of: int = 1  # The verdicts in each value; 0 for a reward.

    @property
    def loss(self) -> float:
        return sum(self.theirs) / len(self.theirs) - sum(self.ours) / len(self.ours)

    @property
    def varies(self) -> bool:
        return len({*self.ours, *self.theirs}) > 1


class Grid(NamedTuple):
    """One case under one condition."""

    total: Column
    assertions: tuple[Column, ...]


@dataclass(frozen=True)
class Claim:
    """That the sum of some columns, each of another case or condition, is lower in our arm."""

    kind: Literal["all", "case", "assertion", "worst"]
    columns: tuple[Column, ...]

    @cached_property
    def samples(self) -> list[Sample]:
        return [(each.ours, each.theirs) for each in self.columns if each.varies]

    @cached_property
    def p(self) -> float:
        return p_values(self.samples).worse

    @cached_property
    def least_p(self) -> float:
        """Had our arm got the worst trials. It does not depend on which arm had which."""
        return math.prod(map(_chance_of_the_worst, self.samples))

    def identity(self, p: float) -> Hashable:
        """Claims that reach `p` on the very same deals of the trials risk one false alarm."""
        columns = [each for each in self.columns if each.varies]
        deals = [_worst_deal(each) for each in columns]
        if all(deals) and p * _ROUNDING < 2 * self.least_p:
            return tuple((c.case, c.condition, d) for c, d in zip(columns, deals, strict=True))
        return tuple((c.case, c.condition, c.ours, c.theirs) for c in columns)


class _Worst(Claim):
    """That each case has an assertion that fell, however the cases word it."""

    @cached_property
    def _by_case(self) -> list[list[Column]]:
        cases = defaultdict(list)
        for each in self.columns:
            cases[each.case, each.condition].append(each)
        return list(cases.values())

    @cached_property
    def samples(self) -> list[Sample]:
        """The deal that happened against all others, so that picking the worst is paid for."""
        falls = (_largest_falls(columns) for columns in self._by_case)
        return [(each[:1], each[1:]) for each in falls]

    def identity(self, p: float) -> Hashable:
        return self.kind

    def named(self) -> Claim:
        largest = (max(each.loss for each in columns) for columns in self._by_case)
        floors = zip(self._by_case, largest, strict=True)
        fell = [c for columns, loss in floors for c in columns if c.loss == loss > 0]
        # A slip in one trial adds little to the finding, and is likely to be chance.
        half = max(each.loss for each in fell) / 2
        return Claim("worst", tuple(each for each in fell if each.loss > half))


def _largest_falls(columns: Sequence[Column]) -> list[float]:
    """For each deal, the real one first. Squared, so that a collapse outweighs several slips."""
    ours, theirs = len(columns[0].ours), len(columns[0].theirs)
    passes = {sum(1 << n for n, v in enumerate(c.ours + c.theirs) if v) for c in columns}
    deals = map(sum, combinations([1 << n for n in range(ours + theirs)], ours))
    falls = (
        max(
            (bits & ~deal).bit_count() * ours - (bits & deal).bit_count() * theirs
            for bits in passes
        )
        for deal in deals
    )
    return [-((max(0, fall) / (ours * theirs)) ** 2) for fall in falls]


def _chance_of_the_worst(sample: Sample) -> float:
    size, values = len(sample[0]), sorted([*sample[0], *sample[1]])
    edge = values[size - 1]
    return math.comb(values.count(edge), values[:size].count(edge)) / math.comb(len(values), size)


def _worst_deal(column: Column) -> frozenset[int] | None:
    """The trials that would be worst for our arm to have. None if ties leave a choice."""
    values, size = column.ours + column.theirs, len(column.ours)
    order = sorted(range(len(values)), key=values.__getitem__)
    return frozenset(order[:size]) if values[order[size - 1]] < values[order[size]] else None


def grid_of(ours: Trials, theirs: Trials, *, soft: bool = False) -> Grid | None:
    """Of one case's trials, which may be from two runs. None if they have nothing in common.

    A trial that broke is left out, as is an assertion that some other trial has no verdict for.
    A soft assertion counts in the total, and has a column of its own only with `soft`.
    """
    ours, theirs = (tuple(t for t in arm if not t.error) for arm in (ours, theirs))
    if not (ours and theirs):
        return None
    key, trials = ours[0].key, ours + theirs

    def column(text: str | None, values: Sequence[float], out_of: int = 1) -> Column:
        arms = tuple(values[: len(ours)]), tuple(values[len(ours) :])
        return Column(key.case_id, key.condition, text, *arms, out_of)

    marks = [_marks(trial) for trial in trials]
    shared = [name for name in marks[0] if all(name in each for each in marks)]
    rewards = [reward for trial in trials if (reward := reward_of(trial)) is not None]
    if len(rewards) == len(trials):
        total = column(None, rewards, 0)
    elif trials[0].multiplied:
        if len(products := [t.product for t in trials if t.product is not None]) < len(trials):
            return None
        total = column(None, products)
    elif shared:
        total = column(None, [sum(each[name] for name in shared) for each in marks], len(shared))
    else:
        return None
    spared = () if soft else {verdict.name for verdict in ours[0].verdicts if verdict.soft}
    named = (name for name in shared if name[0] not in spared)
    return Grid(total, tuple(column(name[0], [each[name] for each in marks]) for name in named))


def _marks(trial: TrialResult) -> Mapping[tuple[str, int], bool]:
    """By text, and by order among those with the same text."""
    found: list[tuple[str, bool | None]]
    if reward := trial.reward:
        # A verifier may give full marks in spite of a test.
        forgiven = all(verdict.passed for verdict in trial.verdicts)
        tests = (test for test in reward.tests if test.status != "skipped")
        found = [(test.name, forgiven or test.status == "passed") for test in tests]
    else:
        found = [(each.name, each.passed) for each in trial.verdicts if trial.counts(each)]
    seen: Counter[str] = Counter()
    marks = {}
    for text, passed in found:
        seen[text] += 1
        if passed is not None:
            marks[text, seen[text]] = passed
    return marks


def broken(grids: Sequence[Grid], loss_level: float, level: float) -> list[Claim]:
    """The claims that hold. With equal arms, any does with a chance of at most the levels' sum.

    `loss_level` is for a loss over all cases, and `level` for all other claims together. What a
    group of claims could never use goes to the next. Swap the arms to find what was fixed.
    """
    everything = Claim("all", tuple(grid.total for grid in grids))
    found, _ = _holding([everything], loss_level)
    spare = max(0.0, min(level, loss_level) - chance_of_worse(everything.samples, loss_level))
    own, unused = _holding(_of_one_case(grids), one_case_level(level, spare))
    wide, _ = _holding(_across_cases(grids), level if unused else level * (1 - _ONE_CASE_SHARE))
    return [*found, *(c.named() if isinstance(c, _Worst) else c for c in wide), *own]


def broken_assertions(grids: Sequence[Grid], level: float) -> list[Claim]:
    """As `broken`, with the whole level for the claims that name an assertion."""
    own, wide = (
        [claim for claim in claims if claim.kind == "assertion"]
        for claims in (_of_one_case(grids), _across_cases(grids))
    )
    found, unused = _holding(own, one_case_level(level, 0))
    return [*_holding(wide, level if unused else level * (1 - _ONE_CASE_SHARE))[0], *found]


def one_case_level(level: float, spare: float) -> float:
    """`spare` is what the test of a loss over all cases could not use of its own level."""
    return level * _ONE_CASE_SHARE + spare


def _holding(claims: Iterable[Claim], level: float) -> tuple[list[Claim], bool]:
    """By Tarone's rule: Bonferroni's, among only the claims that could reach a given p-value.

    Also says whether none could reach the level.
    """
    able = [claim for claim in claims if claim.least_p <= level * _ROUNDING]
    found: list[Claim] = []
    passed = -1.0
    for claim in sorted((c for c in able if c.p <= level * _ROUNDING), key=lambda c: c.p):
        if claim.p > passed * _ROUNDING:
            rivals = {c.identity(claim.p) for c in able if c.least_p <= claim.p * _ROUNDING}
            if claim.p * len(rivals) > level * _ROUNDING:
                break
            passed = claim.p
        found.append(claim)
    return found, not able


def _of_one_case(grids: Sequence[Grid]) -> Iterator[Claim]:
    for grid in grids:
        yield from (Claim("assertion", (each,)) for each in grid.assertions if each.varies)
        yield Claim("case", (grid.total,))


def _across_cases(grids: Sequence[Grid]) -> Iterator[Claim]:
    alike: dict[tuple[Literal["all", "case", "assertion"], str, int], list[Column]]
    alike = defaultdict(list)
    shifted = len({grid.total.condition for grid in grids}) > 1
    for grid in grids:
        seen: Counter[str] = Counter()
        for each in grid.assertions:
            text = " ".join((each.assertion or "").casefold().split())
            seen[text] += 1
            alike["assertion", text, seen[text]].append(each)
        if shifted:
            alike["case", grid.total.case, 0].append(grid.total)
            alike["all", grid.total.condition, 0].append(grid.total)
    for (kind, _, _), columns in alike.items():
        if sum(each.varies for each in columns) > 1:
            yield Claim(kind, tuple(columns))
    small = (
        each
        for grid in grids
        for each in grid.assertions
        if each.varies and math.comb(len(each.ours + each.theirs), len(each.ours)) <= _MAX_DEALS
    )
    worst = _Worst("worst", tuple(small))
    if len({(each.case, each.condition) for each in worst.columns}) > 1:
        yield worst
