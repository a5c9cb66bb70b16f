"""How `improve` spends its trials: a race among the candidates, then one test of the winner.

It knows only numbers, so simulations run it as it is. The race may be as greedy as it likes, since
none of its trials is evidence: the test has fresh ones.
"""

import math
import random
from collections.abc import Mapping, Sequence
from itertools import count, cycle, islice
from typing import NamedTuple

from skilldesk_grading.core.options import MAX_ROUNDS
from skilldesk_grading.summary.comparison import Comparison
from skilldesk_grading.summary.looks import ALPHA
from skilldesk_grading.summary.pairing import Checks, compare_checks
from skilldesk_grading.summary.permutation import smallest_p

DEFAULT_TRIALS = 150
ENOUGH_TO_HOLD_OUT = 8

_HELD_OUT, _FEWEST_HELD_OUT = 0.4, 4
_TEST_SHARE = 0.48  # Of the trials, at least. What the race leaves goes to the test too.
_HEAT = 6  # The trials of each candidate between two looks at the race.
_BEHIND = 1.6  # The standard errors behind the leader at which a candidate sits a heat out.

Rates = Sequence[float | None]  # A candidate's trials in the race, from 0 to 1. None if lost.


class Split(NamedTuple):
    """The ids of the cases that each part uses."""

    choose: tuple[str, ...]
    confirm: tuple[str, ...]

    @property
    def is_held_out(self) -> bool:
        return set(self.choose).isdisjoint(self.confirm)


def split_cases(groups: Sequence[Sequence[str]], trials: int) -> Split:
    """Each group, such as the queries that should trigger, is split alike. It is never redrawn."""
    shuffled = [random.Random(0).sample(sorted(group), len(group)) for group in groups]
    total = sum(map(len, groups))
    if total < ENOUGH_TO_HOLD_OUT or min(map(len, groups)) < 2:
        return Split(interleaved(shuffled), interleaved(shuffled))
    # A case that the test has no trials for is of more use in the race.
    held = max(_FEWEST_HELD_OUT, min(round(total * _HELD_OUT), int(trials * _TEST_SHARE) // 4))
    cut = [(g, min(len(g) - 1, max(1, round(held * len(g) / total)))) for g in shuffled]
    return Split(interleaved([g[n:] for g, n in cut]), interleaved([g[:n] for g, n in cut]))


def interleaved(groups: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """So that any stretch of it has its share of each group."""
    placed = (((at + 0.5) / len(group), each) for group in groups for at, each in enumerate(group))
    return tuple(each for _, each in sorted(placed))


def fewest_rounds(cases: int) -> int:
    """With fewer, no result could confirm a gain."""
    return next(n for n in count(1) if smallest_p([(n, n)] * cases) <= ALPHA)


def fewest_trials(split: Split, candidates: int) -> int:
    race = candidates * min(_HEAT, len(split.choose)) if candidates > 1 else 0
    return race + 2 * len(split.confirm) * fewest_rounds(len(split.confirm))


def trials_to_choose(split: Split, candidates: int, trials: int) -> int:
    """The most that may be spent before the test."""
    cases = len(split.confirm)
    rounds = max(fewest_rounds(cases), min(MAX_ROUNDS, int(trials * _TEST_SHARE) // (2 * cases)))
    first_heat = fewest_trials(split, candidates) - 2 * cases * fewest_rounds(cases)
    return max(trials - 2 * cases * rounds, first_heat)


def rounds_to_confirm(split: Split, left: int) -> int:
    return min(MAX_ROUNDS, left // (2 * len(split.confirm)))


def next_cases(split: Split, done: int, more: int) -> list[str]:
    """All candidates meet the cases in the same order."""
    return list(islice(cycle(split.choose), done, done + more))


def next_heat(rates: Mapping[str, Rates], left: int) -> tuple[list[str], int]:
    """Who runs next, the leader first, and how many trials each gets: 0 at the end.

    Nobody is out for good: one that began badly is back once the leader fades.
    """
    if not any(rates.values()):
        return list(rates), min(_HEAT, left // len(rates)) if len(rates) > 1 else 0
    known = {name: [r for r in own if r is not None] for name, own in rates.items()}
    # As if each had half a trial at the middle, so that one with none has a mean too.
    mean = {name: (sum(own) + 0.25) / (len(own) + 0.5) for name, own in known.items()}
    error = {name: 0.5 / math.sqrt(len(own) + 0.5) for name, own in known.items()}
    leader = max(rates, key=lambda name: (bool(known[name]), mean[name] - error[name] / 2))
    rivals = [
        name
        for name in sorted(rates, key=lambda name: -mean[name] - 2 * error[name])
        if name != leader
        and mean[leader] - mean[name] <= _BEHIND * math.hypot(error[leader], error[name])
    ]
    # Later heats have fewer runners, so that the trials last until the best stands out.
    running = [leader, *rivals][: max(2, left // (2 * _HEAT))]
    return running, min(_HEAT, left // len(running)) if rivals else 0


def confirm(cases: Sequence[Checks]) -> Comparison | None:
    """The winner is `ours`. There is one look, so it has all of the chance of a false gain."""
    return compare_checks(cases, ALPHA)


def balanced(wanted: Sequence[Checks], unwanted: Sequence[Checks]) -> list[Checks]:
    """Both sides of the queries weigh the same, so triggering on all of them scores a half."""
    common = math.gcd(len(wanted), len(unwanted))
    sides = (wanted, len(unwanted) // common), (unwanted, len(wanted) // common)
    return [[[*pair] * weight for pair in case] for side, weight in sides for case in side]


def gives_up(side: Sequence[Checks]) -> bool:
    """Whether the winner is wrong on most of one side's trials, and no less than the original."""
    checks = [check for case in side for pair in case for check in pair if None not in check]
    ours, theirs = (sum(check[arm] or 0 for check in checks) for arm in (0, 1))
    return ours < len(checks) / 2 and ours <= theirs
