"""What a case's grid says of one row in one arm, and which trial shows it."""

from typing import NamedTuple

from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.measures import RewardMeasure
from skilldesk_grading.summary.phrases import NOT_COUNTED, describe_tally
from skilldesk_grading.summary.rewards import describe_reward
from skilldesk_grading.summary.rows import Row
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.verdicts import Tally


class GridCell(NamedTuple):
    counts: Tally  # Empty if it is not counted.
    instead: str  # What to say where a count of passes would mislead.
    wrong: TrialResult | None  # The first trial that failed it, or else that left it ungraded.

    def __str__(self) -> str:
        return self.instead or describe_tally(self.counts)


def cells_of(case: CaseSummary, row: Row) -> list[GridCell]:
    """One for each arm."""
    found = []
    for measure in case.measures:
        arm = measure.arm.id
        if row.cells[arm] and not row.is_counted(arm):
            found.append(GridCell(Tally(), NOT_COUNTED, None))
            continue
        cell = row.cells[arm]
        wrong = (t for status in ("failed", "ungraded") for t, v in cell if v.status == status)
        reward = describe_reward(measure.trials, bare=True) if cell and is_reward(case, row) else ""
        found.append(GridCell(row.tallies[arm], reward, next(wrong, None)))
    return found


def notes_on(case: CaseSummary, row: Row) -> list[str]:
    """A reward is a number, so it has deltas where an assertion is flaky or passes in both arms."""
    if not is_reward(case, row):
        return case.marks(row)
    mean = ["mean"] if len(row.main) > 1 else []
    return [*mean, *(measure.describe_delta() for measure in case.measures if measure.delta)]


def is_reward(case: CaseSummary, row: Row) -> bool:
    return case.measure is RewardMeasure and not row.test
