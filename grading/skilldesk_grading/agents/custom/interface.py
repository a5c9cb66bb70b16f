"""What a custom agent is given: its task, its observations, and a recorder of its skill calls.

The names, and the order of the fields, are SkillShift's. A task never holds its assertions.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Protocol, runtime_checkable

DEFAULT_MAX_STEPS = 10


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


class SkillShiftError(Exception):
    """What an agent catches for any misuse of this interface."""


class SkillRecordingError(SkillShiftError, RuntimeError):
    """The recorder was used in a way that would make its counts wrong."""


class InvalidTask(SkillShiftError, ValueError):
    """The fields of a `TaskSpec` do not fit together."""


@dataclass(frozen=True)
class TaskSpec:
    """The description of one trial, which `reset` receives."""

    uid: str
    family_id: str = ""
    legacy_id: str = ""
    site: str = ""
    site_version: str = "v1"
    condition: str = "src"
    intent: str = ""
    max_steps: int = DEFAULT_MAX_STEPS
    metadata: Mapping[str, Any] = field(default_factory=dict)
    skills: tuple[OfferedSkill, ...] = ()
    files: tuple[str, ...] = ()
    tools: tuple[OfferedTool, ...] = ()

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise InvalidTask("`max_steps` must be at least 1")
        if self.site_version != (fitting := version_of(self.condition)):
            raise InvalidTask(f"under `{self.condition}`, `site_version` must be `{fitting}`")


@dataclass(frozen=True)
class Observation:
    """The result of the previous step, which `act` receives."""

    step: int
    goal: str
    url: str | None = None
    axtree: str = ""  # The accessibility tree, with the ids that actions take.
    html: str = ""  # Pruned.
    screenshot: Any = None  # An array of rows of RGB pixels.
    last_action: str = ""
    last_action_error: str = ""
    open_pages_urls: tuple[str, ...] = ()
    active_page_index: int = 0
    raw: Mapping[str, Any] = field(default_factory=dict)  # BrowserGym's own observation.
    page: Any = None  # Playwright's, live.
    last_action_output: str = ""


def observation_from(raw: Mapping[str, Any], *, step: int, page: Any = None) -> Observation:
    """From BrowserGym's observation, with its tree and its pruned page added as text."""
    urls = tuple(map(str, raw.get("open_pages_urls") or ()))
    held = raw.get("active_page_index")  # BrowserGym gives an array of one number.
    active = held if isinstance(held, int) else int(next(iter(() if held is None else held), 0))
    goal = raw.get("goal_object") or raw.get("goal") or ""
    if not isinstance(goal, str):
        goal = "\n".join(part["text"] for part in goal if "text" in part)
    return Observation(
        step,
        goal,
        url=next(iter(urls[active:] or urls), None),
        axtree=raw.get("axtree_txt") or "",
        html=raw.get("pruned_html") or "",
        screenshot=raw.get("screenshot"),
        last_action=raw.get("last_action") or "",
        last_action_error=raw.get("last_action_error") or "",
        open_pages_urls=urls,
        active_page_index=active,
        raw=dict(raw),
        page=page,
    )


def version_of(condition: str) -> str:
    return "v2" if condition.strip().lower().startswith("tgt") else "v1"


class SkillCallOutcome(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"


@dataclass(frozen=True, slots=True)
class SkillEvent:
    skill_id: str
    outcome: SkillCallOutcome
    reason: str | None
    task_uid: str
    condition: str
    index: int


class OpenCall:
    """A skill call in progress: what `with recorder.call(...)` gives."""

    def __init__(self, event: SkillEvent, on_failure: Callable[[SkillEvent], None]) -> None:
        self.event, self._on_failure = event, on_failure
        self.closed = False

    @property
    def skill_id(self) -> str:
        return self.event.skill_id

    @property
    def failed(self) -> bool:
        return self.event.outcome == SkillCallOutcome.FAILURE

    @property
    def reason(self) -> str | None:
        return self.event.reason

    def fail(self, reason: str | None = None) -> None:
        """Mark the call as failed. The first reason is kept."""
        if self.closed:
            raise SkillRecordingError("the call has ended; use `fail` inside its `with` block")
        if not self.failed:
            text = None if reason is None else str(reason)
            self.event = replace(self.event, outcome=type(self.event.outcome).FAILURE, reason=text)
            self._on_failure(self.event)


class SkillRecorder:
    """Wrap each run of a skill in `with recorder.call(skill_id) as call:`."""

    # An installed SkillShift has classes of its own, which `skillshift.py` puts here.
    _event_type, _call_type, _outcomes = SkillEvent, OpenCall, SkillCallOutcome
    _error = SkillRecordingError

    def __init__(self, task_uid: str = "", condition: str = "") -> None:
        self._task_uid, self._condition = task_uid, condition
        self._events: list[SkillEvent] = []
        self._open: OpenCall | None = None

    @contextmanager
    def call(self, skill_id: str) -> Iterator[OpenCall]:
        """One call, which fails through `fail` or an exception, and is stored when it ends."""
        if skill_id is None or not str(skill_id).strip():
            raise self._error(f"a skill's id must be text, not blank; got {skill_id!r}")
        if self._open:
            raise self._error(
                f"`{skill_id}` was entered inside `{self._open.event.skill_id}`; calls cannot nest"
            )
        where = self._task_uid, self._condition, len(self._events)
        event = self._event_type(str(skill_id).strip(), self._outcomes.SUCCESS, None, *where)
        call = self._open = self._call_type(event, self._changed)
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

    def reset(self, *, task_uid: str | None = None, condition: str | None = None) -> None:
        """Forget every call."""
        if self._open:
            raise self._error(f"cannot reset while `{self._open.event.skill_id}` is open")
        self._task_uid, self._condition = task_uid or self._task_uid, condition or self._condition
        self._events.clear()
        self._changed(None)

    @property
    def task_uid(self) -> str:
        return self._task_uid

    @property
    def condition(self) -> str:
        return self._condition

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


@runtime_checkable
class SkillAgent(Protocol):
    def reset(self, task: TaskSpec, recorder: SkillRecorder) -> None:
        """Called once, before the first step."""

    def act(self, obs: Observation) -> str:
        """Return the actions of one step."""


def check_agent(agent: object, name: str = "") -> None:
    """Raise `SkillShiftError` unless it has both methods."""
    methods = {"reset": "reset(self, task, recorder)", "act": "act(self, obs)"}
    if missing := [method for method in methods if not callable(getattr(agent, method, None))]:
        raise SkillShiftError(
            f"`{name or type(agent).__name__}()` has no method "
            f"{' or '.join(f'`{m}`' for m in missing)}; "
            f"define {' and '.join(f'`{methods[m]}`' for m in missing)}"
        )
