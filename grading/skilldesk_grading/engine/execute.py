"""One trial from start to end: set up, then for each step let the agent work, capture and grade."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from traceback import extract_tb

from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.agents.registry import spec_of
from skilldesk_grading.agents.skill_calls import skill_calls_in
from skilldesk_grading.browser.client import Browser
from skilldesk_grading.core.clients import CLIENTS
from skilldesk_grading.core.errors import FatalError, Outage, TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Outcome, TurnState
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import NO_ROOM, Item, Room, Snapshot
from skilldesk_grading.core.step import Step
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import postpone
from skilldesk_grading.core.transcript import NO_ANSWER, Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.checking import run_command
from skilldesk_grading.engine.conversation import UserSide
from skilldesk_grading.engine.setup import set_up, set_up_step, tear_down
from skilldesk_grading.graders.assertions.evidence import changes_between, why_incomplete
from skilldesk_grading.graders.assertions.grade import AssertionGrader
from skilldesk_grading.graders.protocol import Grader, Services
from skilldesk_grading.graders.verifier.grader import VerifierGrader
from skilldesk_grading.graders.web.grader import WebGrader
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.entrypoint import check_entrypoint
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.task_folders import acting_as
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.results.trace import SCREENSHOTS
from skilldesk_schemas.results.traits import traits_of

Execute = Callable[[Trial, Services, Report], Awaitable[Outcome]]
# Uses the trial's sandbox, before the trial is set up in it or after its last step.
Visit = Callable[[Sandbox, Outcome], Awaitable[None]]

_LONG_SILENCE_S = 60


async def execute(
    trial: Trial,
    services: Services,
    report: Report,
    before: Visit | None = None,
    after: Visit | None = None,
) -> Outcome:
    """Whatever goes wrong is the outcome's `error`, and costs only this trial."""
    outcome, grader = Outcome(error=trial.refusal), _grader(trial, report)
    try:
        if trial.steps:
            if trial.is_task:
                report("starting the environment")
            async with open_sandbox(trial.sandbox) as sandbox:
                if before:
                    await before(sandbox, outcome)
                await _run_steps(trial, sandbox, grader, services, report, outcome)
                if after and not outcome.error:
                    await after(sandbox, outcome)
    except Exception as error:
        _fail(outcome, error)
    # Before grading, since the judge is sent the evidence and a verdict quotes pieces of it.
    outcome = redacted(outcome, trial.secret_values())
    try:
        if not outcome.error:
            await grader.after_sandbox(outcome, services)
    except Exception as error:
        _fail(outcome, error)
    if outcome.error:
        grader.leave_ungraded(outcome)
    if printed := outcome.record.printed.encode(errors="replace"):
        outcome.logs["printed"] = Snapshot({"agent.txt": Item("file", printed, len(printed))})
    if shots := outcome.record.screenshots:
        items = {f"{call}.png": Item("file", png, len(png)) for call, png in shots.items()}
        outcome.logs[SCREENSHOTS] = Snapshot(items)
    return outcome


def as_error(trial: Trial, outcome: Outcome, error: Exception) -> Outcome:
    """For a fault outside `execute`: the outcome with that error, and no score."""
    _fail(outcome, error)
    _grader(trial, lambda _: None).leave_ungraded(outcome)
    return redacted(outcome, trial.secret_values())


def _grader(trial: Trial, report: Report) -> Grader:
    if trial.web:
        return WebGrader(trial, report)
    if trial.is_task:
        return VerifierGrader(trial, report)
    return AssertionGrader(trial, report, partial(run_command, trial))


class _Clock:
    """The agent's time, which is not that of the simulated user or of a web task's evaluators."""

    deadline: asyncio.Timeout
    paused_s = 0.0

    @contextmanager
    def paused(self) -> Iterator[None]:
        if self.deadline.expired():
            raise TimeoutError
        due, began = self.deadline.when() or 0, time.monotonic()
        self.deadline.reschedule(None)
        try:
            yield
        finally:
            self.paused_s += (took_s := time.monotonic() - began)
            self.deadline.reschedule(due + took_s)


async def _evaluate(grader: Grader, services: Services, clock: _Clock, browser: Browser) -> bool:
    with clock.paused():
        return await grader.after_browser_step(browser, services.models)


async def _run_steps(
    trial: Trial,
    sandbox: Sandbox,
    grader: Grader,
    services: Services,
    report: Report,
    outcome: Outcome,
) -> None:
    outcome.root, outcome.skills_folder = sandbox.workspace, sandbox.skills_folder
    sandbox.keeps_services = trial.is_task  # A verifier may test what the agent left running.
    trial, env = await set_up(trial, sandbox, report)
    start: Snapshot | None = None
    more = trial.project.room if trial.project else NO_ROOM
    for number, step in enumerate(trial.steps, 1):
        try:
            await grader.before_agent(step, sandbox)
            with acting_as(sandbox, step.user):
                await set_up_step(sandbox, step, env)
                # An image without a WORKDIR works in `/`, which is no output of the agent's.
                if start is None and sandbox.workspace != "/":
                    start = await _capture_start(trial, sandbox, more)
                own, work, clock = _only(step, number, trial), Transcript(), _Clock()
                evaluate = partial(_evaluate, grader, services, clock) if trial.web else None
                tools = Toolbox(own, sandbox, work, report, env, evaluate)
                attempt = Attempt(own, tools, work, services.models, report, env)
                capture = partial(_capture, sandbox, start or Snapshot(), more)
                user = UserSide(attempt, outcome, capture)
                await _run_agent(attempt, user, clock, outcome)
            outcome.record.add_step(number, work)
            if not sandbox.keeps_services:
                await sandbox.end_processes()
            await grader.after_agent(step, sandbox, work, outcome)
            if start is not None:
                outcome.workspace, outcome.changes = await capture()
            goes_on = await grader.after_capture(step, sandbox, outcome)
            await check_entrypoint(sandbox)
        except TrialError as error:
            _fail(outcome, error)
        if outcome.error:
            outcome.error = step.about(outcome.error)
        if outcome.error or not goes_on:
            break
    await tear_down(trial, sandbox)


def _only(step: Step, number: int, trial: Trial) -> Trial:
    """Each step is a fresh conversation, as it is in Harbor."""
    script = trial.script
    if script:
        script = replace(script, calls=tuple(call for call in script.calls if call.step == number))
    return replace(trial, steps=(step,), script=script)


async def _capture_start(trial: Trial, sandbox: Sandbox, more: Room) -> Snapshot:
    start = await sandbox.snapshot(sandbox.workspace, more)
    if trial.checkers and not start.complete:  # Known now, before the model is paid.
        raise TrialError(
            f"no `command` assertion could be graded, so the agent was not started. "
            f"{why_incomplete(start)} after set-up; lend installed packages with --mount",
            ("mounts",),
        )
    return start.sharing({f.path: f.content for f in trial.project.files} if trial.project else {})


async def _capture(sandbox: Sandbox, start: Snapshot, more: Room) -> TurnState:
    now = await sandbox.snapshot(sandbox.workspace, more)
    now = now.sharing({path: item.content for path, item in start.items.items()})
    whole = replace(now, complete=start.complete and now.complete)
    return TurnState(whole, changes_between(start, now))


async def _run_agent(attempt: Attempt, user: UserSide, clock: _Clock, outcome: Outcome) -> None:
    trial, record = attempt.trial, attempt.record
    limit_s, start = trial.timeout_s, time.monotonic()
    agent = spec_of(trial.agent)
    try:
        async with attempt.tools.connected(), asyncio.timeout(limit_s + agent.grace_s) as deadline:
            clock.deadline = deadline
            start = time.monotonic()  # The wait for MCP servers is not the agent's time.

            def stop_clock(seconds: float) -> None:
                record.waited_s += seconds
                postpone(deadline, seconds)

            async def next_message() -> str | None:
                with clock.paused():
                    return await user.next_message()

            await agent.run(replace(attempt, on_wait=stop_clock, next_message=next_message))
    except TimeoutError:
        record.stop_reason = NO_ANSWER if _model_was_silent(record, limit_s) else "time_limit"
        client = CLIENTS.get(trial.agent)
        who = f"{client.title} {record.agent_version}".strip() if client else "the agent"
        outcome.error = f"{who} was not done after {limit_s:g} s; raise --case-timeout"
        outcome.remedy = ("timeout_s",)
    except Exception as error:
        _fail(outcome, error)
    user.end_turn()
    worked_s = time.monotonic() - start - record.waited_s - clock.paused_s
    outcome.duration_ms += round(max(0, worked_s) * 1000)
    traits = traits_of(trial.agent)
    if traits.reads_skills and traits.calls_seen and not agent.records_skill_calls:
        record.skill_calls = skill_calls_in(
            record.calls, trial, outcome.skills_folder, outcome.root
        )


def _model_was_silent(record: Transcript, limit_s: float) -> bool:
    """Whether the time went on an outage, and not on the agent's work."""
    if record.unanswered_s is None:
        return False
    return record.turns <= 1 or record.unanswered_s > max(limit_s / 2, _LONG_SILENCE_S)


def _fail(outcome: Outcome, error: Exception) -> None:
    said = str(error)
    if not isinstance(error, TrialError):
        places = [f"{Path(f.filename).name}:{f.lineno}" for f in extract_tb(error.__traceback__)]
        said = (
            f"skilldesk met an unexpected {type(error).__name__}: {one_line(said, 300)} "
            f"({', '.join(places[-3:])}); try again with --resume, and report it as a bug"
        )
    if not outcome.error:
        outcome.error = said
        outcome.remedy = error.remedy if isinstance(error, TrialError) else ("resume",)
    if isinstance(error, Outage):
        outcome.outage = str(error)
    if isinstance(error, FatalError):
        outcome.fatal = str(error)
