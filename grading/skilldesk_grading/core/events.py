"""What a run tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skilldesk_grading.core.errors import Place
from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult, Usage


@dataclass(frozen=True, slots=True)
class Planned:
    """What a dry run would have done."""

    plans: tuple[Plan, ...]
    sandbox: str
    estimate: Estimate | None = None
    unjudged: int = 0  # Stored trials, about which only the judge would be asked.


@dataclass(frozen=True, slots=True)
class Preparing:
    """Progress before the first trial, such as an image being pulled."""

    message: str


@dataclass(frozen=True, slots=True)
class Started:
    runs: tuple[Run, ...]
    estimate: Estimate | None = None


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


@dataclass(frozen=True, slots=True)
class RoundEnded:
    """Under --until-decided."""

    run: Run  # It replaces that of earlier events, since its plan grows round by round.
    message: str
    goes_on: bool


@dataclass(frozen=True, slots=True)
class StageBegan:
    run: Run  # As in `RoundEnded`. The stage is its last.
    message: str


Event = Note | Planned | Preparing | Started | Progress | TrialEnded | RoundEnded | StageBegan
Listener = Callable[[Event], None]
Report = Callable[[str], None]  # Hears what one piece of work is doing now.


class Gate(NamedTuple):
    """A flag that decides the exit code, and what it found."""

    held: bool
    text: str
    lines: tuple[str, ...] = ()  # What broke.
    in_doubt: bool = False  # It held, but something may have broken all the same.


@dataclass(frozen=True, slots=True)
class Ended:
    """How a command that runs trials ended."""

    runs: tuple[Run, ...]
    code: int
    stopped: str | None = None  # Why work was left undone, other than by the user's wish.
    cancelled: bool = False
    spent: Usage = field(default_factory=Usage)  # By the runs in all, in unfinished trials too.
    gates: tuple[Gate, ...] = ()
    strict: bool = False
    regrading: bool = False
    remedy: tuple[str, ...] = ()  # For what stopped it, or else for the first trial that broke.
    labels: tuple[dict[str, Any], ...] | None = None  # As JSON, if it put them to the judge.
    closing: str = ""  # The words of a command that has no run to sum up.
    place: Place | None = None  # What those words are about.
