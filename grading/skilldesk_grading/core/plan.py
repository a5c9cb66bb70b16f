"""A plan: the trials of one run, before any has started."""

from dataclasses import dataclass
from pathlib import Path

from skilldesk_grading.core.options import Options
from skilldesk_grading.core.trial import Trial
from skilldesk_schemas.results.run import Kind


@dataclass(frozen=True, slots=True)
class Plan:
    name: str
    source: Path  # The file that the trials came from.
    runs_folder: Path
    trials: tuple[Trial, ...]
    notes: tuple[str, ...] = ()
    kind: Kind = "evals"
    shell_reason: str | None = None  # Why it cannot be tried without a shell.
    options: Options | None = None  # Where a repository's settings make them differ from the run's.
    description: str = ""  # The skill's, for triggers.json.
