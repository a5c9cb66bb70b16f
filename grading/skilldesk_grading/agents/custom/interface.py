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
    """A tool of an MCP server, real or mocked, for the action `call_tool`."""

    name: str
    description: str
    input_schema: Mapping[str, Any]


class SkillShiftError(Exception):
    """What an agent catches for any misuse of this interface."""


class SkillRecordingError(SkillShiftError, RuntimeError):
    """The recorder was used in a way that would make its counts wrong.

    It is raised for a blank id or a call inside another, neither of which is counted, for
    `recorder.reset()` inside a block, and for `call.fail()` after one. SkillShift ignores the last.
    """


class InvalidTask(SkillShiftError, ValueError):
    """The fields of a `TaskSpec` do not fit together."""


@dataclass(frozen=True)
class TaskSpec:
    """The description of one trial, which `reset` receives. It holds no assertion or answer.

    `--agent module:attribute` names a class, or a factory without arguments. The agent is made once
    before the run as a check, then anew in a new process for each trial, and for each step of a
    task with several. `--case-timeout` covers its import. On a web task, that time starts once the
    browser is at the start page.

    Attributes:
        intent: The prompt.
        skills: The skills on offer, of which the baseline of `--compare` has none. Each has a
            `name`, a `description`, the `location` of its SKILL.md in the sandbox, and
            `instructions`: its body under `--attach inline` or on a web task, and otherwise empty.
        files: The inputs in the workspace, without those that a task's Dockerfile copies.
        tools: The tools of the case's `mcpMocks` or the task's MCP servers, for `call_tool`. Each
            has a `name`, a `description` and an `input_schema`.
        uid: `SKILL.CASE.TRIAL`, as in per_task.jsonl. On a web task, this and the next three are
            the benchmark's.
        family_id: `SKILL.CASE`.
        legacy_id: Empty outside a web task.
        site: The name of the skill, or of the folder of tasks.
        condition: `src`, `src-perc`, `src-exec`, `tgt`, `tgt-perc` or `tgt-exec`.
        site_version: `v2` under the `tgt` conditions, and otherwise `v1`.
        max_steps: How often `act` may be called, from `--max-turns`. Running out is an error in
            evals, and a failure on a web task. A task's verifier still grades the work.
        metadata: `workspace` is the working directory in the sandbox. A web task has
            `intent_template_id` instead.

    If the agent imports an installed `skillshift` package, its task, observations and recorder are
    instances of that package's classes too. Without one, `TaskSpec.from_task_ref` is absent.
    """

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
    """The result of the previous step, which `act` receives.

    `act` returns the next step's actions as text, one call a line:

        read(path)                      Reads a text file. A relative path starts at the workspace.
        write(path, content)            Creates or replaces a file.
        edit(path, old_text, new_text)  Replaces a passage that occurs once.
        bash(command)                   Runs a command in a fresh shell.
        call_tool(name, arguments)      Calls one of `task.tools`, with a JSON object as text.
        send_msg_to_user(text)          Ends the trial, with `text` as the reply.
        report_infeasible(reason)       Ends the trial, with the reply `N/A: reason`.

    Each argument is one string literal, given by place or by name. Raw and triple-quoted strings,
    blank lines and `#` comments are allowed. A step holds up to 100 calls, 2,000,000 characters,
    and 10,000 words and signs outside its strings and comments. If a line cannot be parsed, none
    runs. Otherwise they run in order until one fails or ends the trial.

    On a web task the actions are BrowserGym's. The task ends at the first step after which its
    checks pass, at a message to the user, or when a tab leaves the task's sites.

    If `act` raises, exits or hangs, only its trial is lost, and keeps its steps and skill calls so
    far. In the traceback and in all that the agent prints, the values of variables whose names end
    in `_KEY`, `_TOKEN`, `_SECRET` or `_PASSWORD` are masked. Except on Windows, the agent's process
    group ends with the trial.

    Attributes:
        step: Counted from 0.
        goal: The prompt.
        last_action: What `act` returned last.
        last_action_output: The outputs of those actions that worked, joined by line ends. Of each,
            64 KB are kept, from its start and its end.
        last_action_error: Empty, or why an action was refused or failed. For a command, that is its
            output and its exit code.

    The rest describe the browser of a web task, and are otherwise None or empty:
        url: The address of the tab in front.
        open_pages_urls: The addresses of all tabs.
        active_page_index: The place among them of the tab in front.
        axtree: The accessibility tree, with the id that actions take in square brackets.
        html: The pruned HTML.
        screenshot: A NumPy array of 720 rows of 1280 RGB pixels.
        page: The live Playwright page. The agent may drive it, and is then not confined.
        raw: BrowserGym's own observation, with `axtree_txt` and `pruned_html` added.
    """

    step: int
    goal: str
    url: str | None = None
    axtree: str = ""
    html: str = ""
    screenshot: Any = None
    last_action: str = ""
    last_action_error: str = ""
    open_pages_urls: tuple[str, ...] = ()
    active_page_index: int = 0
    raw: Mapping[str, Any] = field(default_factory=dict)
    page: Any = None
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
    """Wrap each use of a skill in `with recorder.call(skill_id) as call:`.

    Leave out a skill that was only looked up. An action runs after `act` returns, so either record
    it in the next step, or keep the block open across steps in a generator.

    Each block is one call. It fails if `call.fail(reason=None)` is used in it, if an exception
    leaves it (the exception goes on, and the reason is `Type: message`), or if a crash or a limit
    ends the trial inside it. The agent's last message, or solving its web task, does not fail it.

    Read the calls back with `n_calls`, `n_failures`, `calls_by_skill()` and `events()`. An event
    has `skill_id`, `outcome` (`success` or `failure`), `reason`, `task_uid`, `condition` and
    `index`.
    """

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
