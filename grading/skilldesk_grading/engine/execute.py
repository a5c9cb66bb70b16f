"""One trial from start to end: stage, let the agent work, end its processes, grade."""

from collections.abc import Awaitable, Callable

from skilldesk_grading.agents.command import secrets_of
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.attempt import capture, fail, run_agent, stage
from skilldesk_grading.engine.prepare import prepare, tear_down
from skilldesk_grading.engine.task_trial import execute_task, reward_verdict
from skilldesk_grading.graders.assertions.evidence import Evidence
from skilldesk_grading.graders.assertions.grade import grade, not_graded
from skilldesk_grading.graders.services import Services
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.results.run import Reward

Execute = Callable[[Trial, Services, Report], Awaitable[Outcome]]


async def execute(trial: Trial, services: Services, report: Callable[[str], None]) -> Outcome:
    outcome = Outcome()
    try:
        if trial.task:
            outcome = await execute_task(trial, trial.task, services, report)
        else:
            outcome = await _execute_case(trial, services, report, outcome)
    except Exception as error:
        outcome = as_error(trial, outcome, error)
    if printed := outcome.record.printed.encode(errors="replace"):
        outcome.logs["printed"] = Snapshot({"agent.txt": Item("file", printed, len(printed))})
    return outcome


def as_error(trial: Trial, outcome: Outcome, error: Exception) -> Outcome:
    """The outcome as an error, with no score."""
    fail(outcome, error)
    if trial.task:
        outcome.reward = Reward(None, "error")
        outcome.graded = Graded((reward_verdict(outcome.reward, str(outcome.error)),))
    else:
        outcome.graded = not_graded(trial.assertions, f"Not graded: {outcome.error}")
    return redacted(outcome, (*(trial.task.secrets if trial.task else ()), *secrets_of(trial)))


async def _execute_case(
    trial: Trial, services: Services, report: Callable[[str], None], outcome: Outcome
) -> Outcome:
    try:
        async with open_sandbox(trial.sandbox) as sandbox:
            await _work(trial, sandbox, services, report, outcome)
    except TrialError as error:
        fail(outcome, error)
    # Before grading, since the judge is sent the evidence and a verdict quotes pieces of it.
    outcome = redacted(outcome, secrets_of(trial))
    if outcome.error:
        outcome.graded = not_graded(trial.assertions, f"Not graded: {outcome.error}")
        return outcome
    report("grading")
    record = outcome.record
    evidence = Evidence(
        trial.prompt,
        record.reply,
        tuple(record.calls),
        outcome.workspace,
        outcome.changes,
        outcome.root,
        record.tools,
        tuple(skill.folder for skill in trial.skills if skill.inline),
        tuple(mock.command for mock in trial.setup.mocks) if trial.setup else (),
        record.calls_seen,
    )
    outcome.graded = await grade(trial.assertions, evidence, services, trial.judge, trial.timeout_s)
    outcome.fatal = outcome.graded.fatal
    return outcome


async def _work(
    trial: Trial,
    sandbox: Sandbox,
    services: Services,
    report: Callable[[str], None],
    outcome: Outcome,
) -> None:
    trial = await stage(trial, sandbox, outcome)
    if trial.setup:
        report("setting up")
    env = await prepare(trial, sandbox)
    before = await sandbox.snapshot(sandbox.workspace)
    tools = Toolbox(trial, sandbox, outcome.record, report, env)
    await run_agent(Attempt(trial, tools, outcome.record, services.models, report, env), outcome)
    await capture(sandbox, before, outcome)
    await tear_down(trial, sandbox)
