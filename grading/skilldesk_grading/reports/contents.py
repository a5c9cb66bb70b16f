"""What a report holds of each case: what went wrong, its grids, and the trials that show them."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from skilldesk_grading.reports.anchors import row_anchor
from skilldesk_grading.summary.case import CaseSummary, Tone
from skilldesk_grading.summary.cells import GridCell, cells_of, is_reward, notes_on
from skilldesk_grading.summary.phrases import joined, sentence
from skilldesk_grading.summary.rows import Row, first_failure
from skilldesk_schemas.results.run import WITH_SKILL, TrialKey, TrialResult, tally_trials
from skilldesk_schemas.results.verdicts import Status

MAX_ROWS = 50


class Need(IntEnum):
    """Why the page holds a trial. It links to all up to `LINKED`, so those are never left out."""

    FIRST_FINDING = 0
    FINDING = 1
    LINKED = 2  # From a cell of the grid, as a failure of the baseline is.
    EXAMPLE = 3
    REST = 4


class Finding(NamedTuple):
    """Something that went wrong, with the first trial in which it did."""

    trial: TrialResult
    subject: str
    evidence: str
    remark: str


class GridRow(NamedTuple):
    anchor: str
    row: Row
    cells: list[GridCell]
    notes: list[str]


class Grid(NamedTuple):
    case: CaseSummary  # Under one condition.
    rows: list[GridRow]
    left_out: int


class Round(NamedTuple):
    """The trials with one number under one condition: one for each arm in which it ended."""

    case: CaseSummary
    trials: list[TrialResult]
    need: Need

    @property
    def key(self) -> TrialKey:
        return self.trials[0].key

    @property
    def status(self) -> Status:
        """With the skill."""
        return tally_trials(t for t in self.trials if t.key.arm == WITH_SKILL).status


@dataclass(frozen=True, eq=False)
class CaseContents:
    case: CaseSummary

    @property
    def id(self) -> str:
        return self.case.result.case_id

    @property
    def tone(self) -> Tone:
        return self.case.tone

    @cached_property
    def findings(self) -> list[Finding]:
        """What failed the case comes first. The baseline's failures are expected, and left out."""
        conditions = self.case.conditions
        problems = (
            (each, problem)
            for each in conditions
            for problem in each.problems
            if problem.fails or problem.status != "failed" or (problem.row and problem.row.soft)
        )
        found = [
            Finding(
                p.trial,
                each.line().replace(" | ", " · ")
                if p.row and is_reward(each, p.row)
                else p.subject or "Could not finish",
                p.evidence,
                joined(
                    ", ",
                    p.label or (p.status == "ungraded" and p.status),
                    p.trial.key.arm != WITH_SKILL and each.names[p.trial.key.arm].label,
                ),
            )
            for each, p in sorted(problems, key=lambda pair: not pair[1].fails)
        ]
        # An outage gives every arm the same error. The first stands for them all.
        distinct: dict[tuple[str, str, str], Finding] = {}
        for one in found:
            distinct.setdefault((one.trial.key.condition, one.subject, one.evidence), one)
        return [
            *distinct.values(),
            *(finding for each in conditions for finding in _in_other_arms(each)),
        ]

    @cached_property
    def grids(self) -> list[Grid]:
        """The first condition's, and that of each other in which something went wrong."""
        first, *others = map(_grid, self.case.conditions)
        return [first, *(g for g in others if any(c.wrong for row in g.rows for c in row.cells))]

    @cached_property
    def rounds(self) -> list[Round]:
        linked = (c.wrong for grid in self.grids for row in grid.rows for c in row.cells if c.wrong)
        needs = {_round(trial): Need.LINKED for trial in linked}
        needs |= {_round(each.trial): Need.FINDING for each in self.findings}
        needs |= {_round(each.trial): Need.FIRST_FINDING for each in self.findings[:1]}
        # One in which nothing went wrong, to set beside those in which something did.
        if plain := next((t for t in self.case.result.main if _is_clean(t)), None):
            needs.setdefault(_round(plain), Need.EXAMPLE)
        found = []
        for each in self.case.conditions:
            by_number: dict[int, list[TrialResult]] = {}
            for trial in each.result.trials:
                by_number.setdefault(trial.key.number, []).append(trial)
            for _, trials in sorted(by_number.items()):
                found.append(Round(each, trials, needs.get(_round(trials[0]), Need.REST)))
        return found


def _round(trial: TrialResult) -> tuple[str, int]:
    return trial.key.condition, trial.key.number


def _is_clean(trial: TrialResult) -> bool:
    return not trial.error and all(verdict.passed for verdict in trial.verdicts)


def _in_other_arms(case: CaseSummary) -> Iterator[Finding]:
    """What fails only in an arm of `--versus`."""
    for measure in (each for each in case.measures if each.arm.versus):
        for row in (row for row in case.rows if not row.counts.failed):
            if first := first_failure(row.cells[measure.arm.id]):
                remark = f"only {measure.names.label}"
                yield Finding(first.trial, sentence(row.text), first.verdict.evidence, remark)


def _grid(case: CaseSummary) -> Grid:
    every, result = (*case.rows, *case.tests), case.result
    kept = set(case.kept_rows(MAX_ROWS))
    rows = [
        GridRow(
            row_anchor(result.case_id, result.condition, place),
            row,
            cells_of(case, row),
            notes_on(case, row),
        )
        for place, row in enumerate(every)
        if row in kept
    ]
    return Grid(case, rows, len(every) - len(rows))
