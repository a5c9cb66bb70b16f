"""What came of one trial, before it is stored."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from skilldesk_grading.core.sandbox import SKILLS, WORKSPACE, Snapshot
from skilldesk_grading.core.transcript import Transcript
from skilldesk_schemas.results.run import Reward, Usage
from skilldesk_schemas.results.verdicts import Verdict

Change = Literal["created", "modified", "deleted", "unknown"]  # Unknown: past the capture limit.


class Graded(NamedTuple):
    verdicts: tuple[Verdict, ...]
    judge_usage: Usage = Usage()
    fatal: str | None = None  # Why the judge cannot serve any other trial either.
    remedy: tuple[str, ...] = ()  # For that.
    outage: str | None = None  # How its server was down.

    def followed_by(self, later: "Graded") -> "Graded":
        """The verdicts and the usage of both, and the first fault."""
        return (self if self.fatal else later)._replace(
            verdicts=self.verdicts + later.verdicts,
            judge_usage=self.judge_usage + later.judge_usage,
            outage=self.outage or later.outage,
        )


class TurnState(NamedTuple):
    """The workspace after a turn of a conversation."""

    workspace: Snapshot
    changes: dict[str, Change]  # Since the start of the trial.


@dataclass(slots=True)
class Outcome:
    """All that came of a trial. Like the trial, it names no host file."""

    started: datetime = field(default_factory=lambda: datetime.now(UTC))
    duration_ms: int = 0  # The agent's alone.
    record: Transcript = field(default_factory=Transcript)
    root: str = WORKSPACE
    skills_folder: str = SKILLS
    workspace: Snapshot = field(default_factory=Snapshot)
    changes: dict[str, Change] = field(default_factory=dict)
    # By the turn's number. That of a script's last turn is the final one, unless a model goes on.
    turn_states: dict[int, TurnState] = field(default_factory=dict)
    user_usage: Usage = field(default_factory=Usage)  # Of the model that played the user.
    ended_by: str | None = None  # What ended a conversation: script, user or answer_limit.
    graded: Graded = field(default_factory=lambda: Graded(()))
    error: str | None = None
    fatal: str | None = None  # Why no other trial is worth starting.
    remedy: tuple[str, ...] = ()  # For the error, as on a `SkilldeskError`.
    outage: str | None = None  # How the server of the agent or the judge was down.
    reward: Reward | None = None
    logs: dict[str, Snapshot] = field(default_factory=dict)  # Kept beside `outputs/`, by folder.

    def set_graded(self, graded: Graded) -> None:
        """A fault of the judge's is the trial's too, unless it has one already."""
        self.graded, self.outage = graded, self.outage or graded.outage
        if graded.fatal and not self.fatal:
            self.fatal, self.remedy = graded.fatal, graded.remedy
