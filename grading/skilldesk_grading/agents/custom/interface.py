"""What a custom agent is given: its task, its observations, and a recorder of its skill calls.

The names are SkillShift's. A task never holds its assertions.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class OfferedSkill:
    name: str
    description: str
    location: str  # Of its SKILL.md, in the sandbox.
    instructions: str = ""  # Its body, when the user has chosen it for the agent.


@dataclass(frozen=True, slots=True)
class OfferedTool:
    """A tool of a mocked MCP server, for the action `call_tool`."""

    name: str
    description: str
    input_schema: Mapping[str, Any]


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskSpec:
    """The description of one trial, which `reset` receives."""

    uid: str
    intent: str
    family_id: str = ""
    site: str = ""
    site_version: str = "v1"
    condition: str = "src"
    max_steps: int = 10
    metadata: Mapping[str, Any] = field(default_factory=dict)
    skills: tuple[OfferedSkill, ...] = ()
    files: tuple[str, ...] = ()
    tools: tuple[OfferedTool, ...] = ()

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise ValueError("`max_steps` must be at least 1")
        if self.site_version != (fitting := version_of(self.condition)):
            raise ValueError(f"under `{self.condition}`, `site_version` must be `{fitting}`")


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """The result of the previous step, which `act` receives."""

    step: int
    goal: str
    last_action: str = ""
    last_action_output: str = ""
    last_action_error: str = ""


def version_of(condition: str) -> str:
    return "v2" if condition.startswith("tgt") else "v1"


class SkillRecordingError(RuntimeError):
    """The recorder was used in a way that would make its counts wrong."""


@dataclass(frozen=True, slots=True)
class SkillEvent:
    skill_id: str
    outcome: Literal["success", "failure"]
    reason: str | None
    task_uid: str
    condition: str
    index: int


class OpenCall:
    """A skill call in progress: what `with recorder.call(...)` gives."""

    def __init__(self, event: SkillEvent, on_failure: Callable[[SkillEvent], None]) -> None:
        self.event, self._on_failure = event, on_failure
        self.closed = False

    def fail(self, reason: str | None = None) -> None:
        """Mark the call as failed. The first reason is kept."""
        if self.closed:
            raise SkillRecordingError("the call has ended; use `fail` inside its `with` block")
        if self.event.outcome == "success":
            text = None if reason is None else str(reason)
            self.event = replace(self.event, outcome="failure", reason=text)
            self._on_failure(self.event)


class SkillRecorder:
    """Wrap each run of a skill in `with recorder.call(skill_id) as call:`."""

    def __init__(self, task_uid: str = "", condition: str = "") -> None:
        self._task_uid, self._condition = task_uid, condition
        self._events: list[SkillEvent] = []
        self._open: OpenCall | None = None

    @contextmanager
    def call(self, skill_id: str) -> Iterator[OpenCall]:
        """One call, which fails through `fail` or an exception, and is stored when it ends."""
        if not isinstance(skill_id, str) or not skill_id.strip():
            raise SkillRecordingError(f"a skill's id must be text, not blank; got {skill_id!r}")
        if self._open:
            raise SkillRecordingError(
                f"`{skill_id}` was entered inside `{self._open.event.skill_id}`; calls cannot nest"
            )
        where = self._task_uid, self._condition, len(self._events)
        event = SkillEvent(skill_id.strip(), "success", None, *where)
        call = self._open = OpenCall(event, self._changed)
        self._changed(event)
        try:
            yield call
        except BaseException as error:
            call.fail(f"{type(error).__name__}: {error}")
            raise
        finally:
            self._open, call.closed = None, True
            self._events.append(call.event)
            self._changed(call.event)

    def reset(self) -> None:
        """Forget every call."""
        if self._open:
            raise SkillRecordingError(f"cannot reset while `{self._open.event.skill_id}` is open")
        self._events.clear()
        self._changed(None)

    @property
    def n_calls(self) -> int:
        return len(self._events)

    @property
    def n_failures(self) -> int:
        return sum(event.outcome == "failure" for event in self._events)

    def events(self) -> tuple[SkillEvent, ...]:
        return tuple(self._events)

    def calls_by_skill(self) -> dict[str, int]:
        return dict(Counter(event.skill_id for event in self._events))

    def _changed(self, event: SkillEvent | None) -> None:
        """A call began, failed or ended; None after a reset. The runner's recorder listens here."""
