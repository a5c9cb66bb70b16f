"""How much of a case a run really measured, as against what an outage or a cancel took from it."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.robustness import success_of
from skilldesk_schemas.results.run import NOT_RUN, WITH_SKILL, Arm, TrialResult
from skilldesk_schemas.results.verdicts import Status


class Question(NamedTuple):
    """One assertion, in one arm and under one condition."""

    condition: str
    arm: Arm
    assertion: str


class Setback(NamedTuple):
    """Why a run could not find out."""

    trial: TrialResult
    reason: str


class Completeness(NamedTuple):
    done: int
    planned: int

    @property
    def is_partial(self) -> bool:
        return self.done < self.planned

    def __str__(self) -> str:
        return f"{self.done:,} of {counted(self.planned, 'trial')}"


class Measured(NamedTuple):
    answers: dict[Question, set[Status]]  # What passed or failed, in any of the trials.
    lost: dict[Question, Setback]  # What no trial that ended could answer.

    @property
    def is_nothing(self) -> bool:
        """With the skill. A case with nothing to grade has lost nothing, so it is a result."""
        answered, lost = ({each.arm for each in part} for part in (self.answers, self.lost))
        return WITH_SKILL in lost - answered


def is_done(trial: TrialResult) -> bool:
    """An agent that crashed or ran out of turns did so with the skill, which is a finding."""
    return not trial.error or success_of(trial) is False


def completeness_of(case: CaseSummary) -> Completeness:
    return Completeness(sum(map(is_done, case.trials)), case.planned)


def measured_in(case: CaseSummary) -> Measured:
    answers: dict[Question, set[Status]] = {}
    lost: dict[Question, Setback] = {}
    for trial in (trial for trial in case.trials if trial.stop_reason != NOT_RUN):
        for question, status, evidence in _asked(trial):
            if status in ("passed", "failed"):
                answers.setdefault(question, set()).add(status)
            elif status == "ungraded":
                lost.setdefault(question, Setback(trial, trial.error or evidence))
    return Measured(answers, {q: why for q, why in lost.items() if q not in answers})


def _asked(trial: TrialResult) -> Iterator[tuple[Question, Status, str]]:
    where = trial.key.condition, trial.key.arm
    broken: Status = "failed" if is_done(trial) else "ungraded"
    if trial.error and not trial.verdicts:  # Damaged.
        yield Question(*where, ""), broken, ""
    for verdict in filter(trial.counts, trial.verdicts):
        written = verdict.text if trial.multiplied else verdict.assertion
        question = Question(*where, json.dumps(written, sort_keys=True))
        yield question, broken if trial.error else verdict.status, verdict.evidence
