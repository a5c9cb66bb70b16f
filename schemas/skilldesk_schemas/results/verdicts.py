"""The verdict on one assertion, and the count of many."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.formats.wording import stored_in_words

Status = Literal["passed", "failed", "ungraded", "skipped"]


class Ruling(NamedTuple):
    """The author's own verdict, from a label."""

    status: Status
    note: str
    label_id: str


@dataclass(frozen=True, slots=True)
class Verdict:
    text: str
    status: Status
    evidence: str
    assertion: Any = None  # As written in evals.json.
    soft: bool = False
    score: int | None = None
    scale: int | None = None
    turn: int | None = None  # Of a conversation, if it is about the state after that turn.
    ruling: Ruling | None = None  # Only in a summary. It is never stored with the run.
    note: str = ""  # What the author should know, whatever the status.
    unanswered: bool = False  # Ungraded, as the request to the judge failed or timed out.

    @property
    def is_overruled(self) -> bool:
        return self.ruling is not None and self.ruling.status != self.status

    @property
    def both_verdicts(self) -> str:
        """The judge's and the author's in a sentence. Empty without a label."""
        if self.ruling is None:
            return ""
        says = f"says it {'fails' if self.passed else 'passes'}" if self.is_overruled else "agrees"
        note = " ".join(self.ruling.note.split())
        note = f" (“{f'{note[:119]}…' if len(note) > 120 else note}”)" if note else ""
        return f"The judge {self.status} it; the author {says}{note}."

    @property
    def explained(self) -> str:
        """Its evidence. Any label goes first, where no cut for length can take it."""
        return f"{self.both_verdicts} Judge: {self.evidence}" if self.ruling else self.evidence

    @property
    def wording(self) -> str:
        """What it checks, in plain words."""
        return stored_in_words(self.text, self.assertion)

    @property
    def title(self) -> str:
        """For where it is shown away from its line."""
        return self._with_turn(self.wording)

    @property
    def name(self) -> str:
        """What JSON outputs call it."""
        return self._with_turn(self.text)

    def _with_turn(self, text: str) -> str:
        return f"After turn {self.turn}: {text}" if self.turn else text

    @property
    def passed(self) -> bool | None:
        return {"passed": True, "failed": False}.get(self.status)


class Tally(NamedTuple):
    """Verdicts counted by status."""

    passed: int = 0
    failed: int = 0  # Soft misses included.
    ungraded: int = 0
    skipped: int = 0

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def rate(self) -> float | None:
        return self.passed / self.graded if self.graded else None

    @property
    def status(self) -> Status:
        """The worst among them."""
        if self.failed or self.ungraded:
            return "failed" if self.failed else "ungraded"
        return "passed" if self.passed else "skipped"


def tally(verdicts: Iterable[Verdict]) -> Tally:
    return Tally(**Counter(str(verdict.status) for verdict in verdicts))
