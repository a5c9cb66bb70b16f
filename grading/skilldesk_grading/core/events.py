"""What a run tells whoever is watching."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from skilldesk_grading.core.plan import Note, Plan
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult, Usage


@dataclass(frozen=True, slots=True)
class Estimate:
    """What some trials will cost, going by earlier ones."""

    trials: int = 0
    tokens: float = 0
    cost_usd: float | None = 0  # None if a price is unknown.
    unknown: int = 0  # Further trials, like none that has run.

    def __add__(self, other: "Estimate") -> "Estimate":
        mine, theirs = self.cost_usd, other.cost_usd
        cost = None if mine is None or theirs is None else mine + theirs
        unknown = self.unknown + other.unknown
        return Estimate(self.trials + other.trials, self.tokens + other.tokens, cost, unknown)

    def __str__(self) -> str:
        """Such as `about $0.40`, with no more digits than a guess deserves."""
        if self.cost_usd is None:
            return f"about {float(f'{self.tokens:.2g}'):,.0f} tokens"
        return f"about ${self.cost_usd:,.2f}" if self.cost_usd >= 0.005 else "under $0.01"


@dataclass(frozen=True, slots=True)
class Planned:
    """What a dry run would have done."""

    plans: tuple[Plan, ...]
    sandbox: str
    estimate: Estimate | None = None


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


Event = Note | Planned | Preparing | Started | Progress | TrialEnded | RoundEnded
Listener = Callable[[Event], None]
Report = Callable[[str], None]  # Hears what one piece of work is doing now.


class Gate(NamedTuple):
    """A flag that decides the exit code, and what it found."""

    held: bool
    text: str
    lines: tuple[str, ...] = ()  # What broke.
    in_doubt: bool = False  # It held, which is no clean bill.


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
