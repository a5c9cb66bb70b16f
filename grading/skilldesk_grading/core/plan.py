"""A plan: the trials of one run, before any has started."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import Place
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.tested import SkillVersion
from skilldesk_grading.core.trial import Trial
from skilldesk_schemas.results.run import Kind, RunArm


@dataclass(frozen=True, slots=True)
class Note:
    """Something the user must know to read the results rightly."""

    message: str
    remedy: tuple[str, ...] = ()  # These three are as on a `SkilldeskError`.
    brief: str = ""
    place: Place | None = None


@dataclass(frozen=True, slots=True)
class StagePlan:
    """How a run chooses its trials as it goes. `kinds/variants.py` makes one."""

    script: Callable[[Any], Awaitable[None]]  # It is given an `engine.stages.Stages`.
    most_trials: int
    text: str  # Of SKILL.md as written.
    inputs: tuple[str, ...] = ()  # What else the script depends on. --resume refuses a change.
    writer: ModelChoice | None = None  # A model that the script asks, checked before any trial.


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    source: Path  # The file that the trials came from.
    runs_folder: Path
    options: Options  # Those of the request, with this folder's settings.
    trials: tuple[Trial, ...] = ()
    notes: tuple[Note, ...] = ()
    kind: Kind = "evals"
    shell_reason: str | None = None  # Why it cannot be tried without a shell.
    arms: tuple[RunArm, ...] = ()  # Every trial's key names one. The usual ones may be left out.
    caveats: tuple[str, ...] = ()  # Those of the notes that a report must repeat.
    description: str = ""  # The skill's, for triggers.json.
    not_run: tuple[str, ...] = ()  # Both as on a `Run`.
    lacking: Mapping[str, str] = field(default_factory=dict)
    gated: int = 0  # With --fail-if-worse: how many comparisons the whole command has.
    tested: tuple[SkillVersion, ...] = ()  # For the run to keep.
    skill_digest: str = ""  # Of the whole skill, where a trial's fingerprint covers less.
    stages: StagePlan | None = None  # With it, `trials` are the patterns for those that run.
    rehearsed: tuple[str, ...] = ()  # Tasks whose verifier downloads, although the run is offline.

    @property
    def refused(self) -> dict[str, str]:
        """Why each task that cannot run cannot. Its trials end at once, as errors."""
        return {trial.key.case_id: trial.refusal for trial in self.trials if trial.refusal}


def notes_of(plans: Iterable[Plan]) -> list[Note]:
    """Each once."""
    return list(dict.fromkeys(note for plan in plans for note in plan.notes))
