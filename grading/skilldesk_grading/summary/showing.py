"""Which trial shows why an assertion, or a case, came out as it did."""

from collections.abc import Sequence
from typing import NamedTuple

from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.rows import Row
from skilldesk_schemas.results.run import WITH_SKILL, TrialResult

_WORST_FIRST = ("failed", "ungraded", "passed", "skipped")


class Showing(NamedTuple):
    trial: TrialResult
    place: int | None = None  # Of the verdict in question. None for all that went wrong.

    @property
    def has_failed(self) -> bool:
        asked = self.trial.verdicts if self.place is None else [self.trial.verdicts[self.place]]
        return self.trial.key.arm == WITH_SKILL and any(each.status == "failed" for each in asked)


def showing_rows(rows: Sequence[Row]) -> Showing | None:
    """Of one assertion, given its row under each condition: the first with its worst verdict."""
    found = [(each, row.index) for row in rows for each in row.main]
    if not found:
        return None
    worst, index = min(found, key=lambda pair: _WORST_FIRST.index(pair[0].verdict.status))
    return Showing(worst.trial, index)


def showing_case(case: CaseSummary) -> Showing:
    """A trial that failed it, or else one with any problem, or else its first."""
    problems = (problem for each in case.conditions for problem in each.problems)
    worst = min(problems, key=lambda problem: not problem.fails, default=None)
    return Showing(worst.trial if worst else case.trials[0])
