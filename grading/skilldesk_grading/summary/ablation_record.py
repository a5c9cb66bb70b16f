"""How a stored ablation is read. The planner chooses each stage from these same outcomes."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

from skilldesk_grading.summary.effects_plan import Outcome
from skilldesk_schemas.results.run import WITH_SKILL, Arm, Run, TrialKey, TrialResult
from skilldesk_schemas.results.staged import read_record, record_path
from skilldesk_schemas.results.stored import DAMAGE, UnreadableRun

RECORD = "sections"
FIRST_LOOK = 12  # After so many trials, a run that is learning nothing stops.


class Tested(NamedTuple):
    """A section as it was when the run began. See `formats.sections.Section`."""

    heading: str
    name: str
    line: int
    tokens: int
    digest: str
    repeated_in: str = ""  # Another file from which the agent can read it in every variant.


class Record(NamedTuple):
    sections: tuple[Tested, ...] = ()
    tokens: int = 0  # Of the whole body.
    is_cut: bool = False  # Under --without: the sections are left out together, and compared.

    def as_json(self) -> dict[str, Any]:
        return self._asdict() | {"sections": [each._asdict() for each in self.sections]}

    @classmethod
    def of(cls, run: Run) -> Self:
        """Empty before the run's first stage. Raises `UnreadableRun`."""
        data = read_record(run, RECORD)
        if data is None and not run.stages:
            return cls()
        try:
            sections = tuple(
                Tested(*(kind(each[name]) for name, kind in Tested.__annotations__.items()))
                for each in data["sections"]
            )
            return cls(sections, int(data["tokens"]), bool(data["is_cut"]))
        except DAMAGE:
            path = record_path(run, RECORD)
            raise UnreadableRun(f"{path} is missing or damaged; start a new run") from None


def arm_without(sections: Iterable[int]) -> Arm:
    """Such as `without-1-4`, which lacks the first section and the fourth."""
    numbers = [str(section + 1) for section in sorted(sections)]
    return "-".join(["without", *numbers]) if numbers else WITH_SKILL


def is_evidence(trial: TrialResult) -> bool:
    """An agent that never read the skill cannot have missed a section of it."""
    is_graded = any(verdict.passed is not None for verdict in trial.verdicts)
    return is_graded and not trial.error and trial.skill_loaded is not False


def outcome_of(key: TrialKey, trial: TrialResult | None, cases: Sequence[str]) -> Outcome:
    lacks = frozenset(int(part) - 1 for part in key.arm.split("-") if part.isdecimal())
    verdicts = trial.verdicts if trial and is_evidence(trial) else ()
    return Outcome(cases.index(key.case_id), lacks, [verdict.passed for verdict in verdicts])


def outcomes_of(run: Run) -> list[list[Outcome]]:
    """By stage of the design, which may have run in several steps of one name."""
    return [
        [outcome_of(key, run.results.get(key), run.staged_cases) for s in steps for key in s.keys]
        for _, steps in groupby(run.stages, lambda stage: stage.name)
    ]


def is_hopeless(trials: Sequence[TrialResult], left: int, needed: int) -> bool:
    """Whether most trials are lost, and those `left` would hardly make up the `needed` evidence."""
    good = sum(map(is_evidence, trials))
    return good * 2 < len(trials) and good + left * (good + 0.5) / (len(trials) + 1) < needed
