"""How small a p-value must be at each look at a comparison, for all looks together to be right.

A round is one trial of each case in each arm. This is Lan and DeMets's alpha spending. The whole
schedule follows from how the run began, so neither the results nor how far the user chooses to go
on can change it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import Any, NamedTuple

from skilldesk_grading.core.options import MAX_ROUNDS, ROUNDS
from skilldesk_grading.summary.permutation import Sample, p_values
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.traits import traits_of

ALPHA = 0.025  # For each of `better` and `worse`.

# The shares of alpha for the rounds that a run began with. The rest is kept for going on.
_ONE_LOOK, _EVERY_ROUND = 0.8, 0.92
_PATIENCE = 4  # Early looks spend little: this power of the share of the rounds that are done.
BETWEEN_LOOKS = 0.0004  # Of alpha. Only an overwhelming result shows before its look is due.
_NORMAL = NormalDist()

_Paths = list[tuple[float, float]]  # Where a sum of rounds may be while undecided, and how likely.


class Schedule(NamedTuple):
    """How a run began. After those rounds, it is looked at after each further one."""

    rounds: int
    every_round: bool  # Or else only after the last of them.
    cases: int

    def threshold(self, done: int, alpha: float = ALPHA) -> float:
        """The largest one-sided p-value that decides after `done` rounds."""
        if not self.every_round and done == self.rounds:
            return alpha * _ONE_LOOK
        if done > MAX_ROUNDS or not self._spent(done, alpha):
            return alpha * BETWEEN_LOOKS
        return _look(self, done, alpha)[0]

    def spends(self, done: int, alpha: float = ALPHA) -> float:
        """This look's own part of `alpha`, for tests that are not known to agree between looks."""
        part = self._spent(done, alpha) - self._spent(done - 1, alpha)
        return max(part, alpha * BETWEEN_LOOKS) if done <= MAX_ROUNDS else 0.0

    def within_reach(
        self,
        samples: Sequence[Sample],
        spans: Sequence[tuple[float, float]],
        done: int,
        most: int,
        alpha: float = ALPHA,
    ) -> bool:
        """Whether the rounds that are left would decide, if they all went one way.

        `spans` has the least and the most that a trial of each case can earn.
        """

        def decides(more: int, side: int) -> bool:
            best = (
                ([*ours, *[span[side]] * more], [*theirs, *[span[1 - side]] * more])
                for (ours, theirs), span in zip(samples, spans, strict=True)
            )
            return min(p_values(best)) <= self.threshold(done + more, alpha)

        return any(decides(more, side) for more in range(1, most - done + 1) for side in (1, 0))

    def _spent(self, done: int, alpha: float) -> float:
        """The chance of a false verdict that the looks so far may have had, together."""
        rounds, every_round = self.rounds, self.every_round
        # A comparison too small for any result to decide it has risked nothing.
        deals = self.cases * (math.lgamma(2 * rounds + 1) - 2 * math.lgamma(rounds + 1))
        if not every_round and math.exp(-deals) > alpha * _ONE_LOOK:
            if done <= rounds:
                return 0.0
            rounds, every_round = max(ROUNDS, rounds + 2), True
        share = _EVERY_ROUND if every_round else _ONE_LOOK
        if done >= rounds:
            return alpha * (1 - (1 - share) * rounds / done)
        return alpha * share * (done / rounds) ** _PATIENCE if every_round else 0.0


def looks_json(rounds: int, every_round: bool) -> dict[str, Any]:
    """For the `options` of run.json."""
    return {"looks": {"rounds": rounds, "every_round": every_round}}


def schedule_of(run: Run) -> Schedule:
    """A run that records no looks has had one, after all of its rounds."""
    looks: Any = run.options.get("looks")
    match looks:
        case {"rounds": int(rounds), "every_round": bool(every)} if 0 < rounds <= MAX_ROUNDS:
            return Schedule(rounds, every, len(run.case_ids))
    return Schedule(run.trials, False, len(run.case_ids))


def in_rounds(run: Run) -> bool:
    """Whether its plan grows until the verdict is in."""
    return run.options.get("until_decided") is True


def most_rounds(run: Run) -> int:
    most = run.options.get("trials")
    return max(most, run.trials) if in_rounds(run) and isinstance(most, int) else run.trials


def most_trials(run: Run) -> int:
    if run.is_staged:
        return run.most_trials
    return len(run.planned) // run.trials * most_rounds(run)


def threshold(run: Run, alpha: float = ALPHA) -> float:
    """The one that applies to a stored run. For one of several tests, give its share of `alpha`."""
    if traits_of(run.agent).replays:  # Playing the same calls again is no further look.
        return alpha * _ONE_LOOK
    # The editor reads only the cases that it shows.
    shown = {key.case_id for key in run.results}
    if any(key not in run.results for case in shown for key in run.keys_by_case[case]):
        return alpha * BETWEEN_LOOKS
    return schedule_of(run).threshold(run.trials, alpha)


@lru_cache(maxsize=1024)
def _look(schedule: Schedule, done: int, alpha: float) -> tuple[float, _Paths]:
    """A look's threshold, and the paths that pass it by.

    Looks share their earlier rounds, so each may use more than it spends. With equal arms the sum
    of the rounds is nearly a normal random walk, which is followed here on a grid.
    """
    before = schedule._spent(done - 1, alpha)
    paths, step = (_look(schedule, done - 1, alpha)[1], 1) if before else ([(0.0, 1.0)], done)
    move, spread = NormalDist(0, math.sqrt(step)), math.sqrt(done)
    allowed = schedule._spent(done, alpha) - before
    low, high = 0.0, 10 * spread
    for _ in range(30):
        middle = (low + high) / 2
        crossing = sum(chance * move.cdf(at - middle) for at, chance in paths)
        low, high = (middle, high) if crossing > allowed else (low, middle)
    # A path far below the boundary hardly ever comes back to it.
    width = min(0.1 * spread, 0.4)
    grid = (high - width * (n + 0.5) for n in range(int((high + 3 * spread) / width)))
    left = [(to, width * sum(c * move.pdf(to - at) for at, c in paths)) for to in grid]
    return _NORMAL.cdf(-high / spread), left
