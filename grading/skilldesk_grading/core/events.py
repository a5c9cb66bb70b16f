"""What a run tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass

from skilldesk_grading.core.plan import Plan
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult


@dataclass(frozen=True, slots=True)
class Note:
    """Something the user must know to read the results rightly."""

    message: str


@dataclass(frozen=True, slots=True)
class Planned:
    """What a dry run would have done."""

    plans: tuple[Plan, ...]
    sandbox: str


@dataclass(frozen=True, slots=True)
class Preparing:
    """Progress before the first trial, such as an image being pulled."""

    message: str


@dataclass(frozen=True, slots=True)
class Started:
    runs: tuple[Run, ...]


@dataclass(frozen=True, slots=True)
class Progress:
    run: Run
    key: TrialKey
    message: str


@dataclass(frozen=True, slots=True)
class TrialEnded:
    """Its artifacts are on disk."""

    run: Run
    result: TrialResult


Event = Note | Planned | Preparing | Started | Progress | TrialEnded
Listener = Callable[[Event], None]
