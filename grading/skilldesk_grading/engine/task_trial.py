"""A task's trial: for each step, the agent works, its processes end, and the verifier grades."""

from collections.abc import Callable
from dataclasses import replace

from skilldesk_grading.agents.command import secrets_of
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import Snapshot
from skilldesk_grading.core.task import Step, TaskJob
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.attempt import capture, fail, run_agent, stage
from skilldesk_grading.engine.ready import check_absent, last_words, set_up_step, wait_until_healthy
from skilldesk_grading.graders.services import Services
from skilldesk_grading.graders.verifier.artifacts import gather
from skilldesk_grading.graders.verifier.rewards import NoReward, combined
from skilldesk_grading.graders.verifier.verify import Verified, verify
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.task_folders import (
    AGENT_LOGS,
    ARTIFACTS,
    VERIFIER_LOGS,
    acting_as,
    empty,
    open_logs,
)
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.results.run import Reward, Verdict

_LONG_SILENCE_S = 60


async def execute_task(
    trial: Trial, task: TaskJob, services: Services, report: Callable[[str], None]
) -> Outcome:
    if task.refusal:
        return _concluded(Outcome(error=task.refusal, reward=Reward(None, "unloadable")))
    outcome = Outcome()
    try:
        report("starting the environment")
        async with open_sandbox(trial.sandbox) as sandbox:
            await work_on_task(trial, task, sandbox, services, report, outcome)
    except TrialError as error:
        fail(outcome, error)
    return redacted(_concluded(outcome), (*task.secrets, *secrets_of(trial)))


async def work_on_task(
    trial: Trial,
    task: TaskJob,
    sandbox: Sandbox,
    services: Services,
    report: Callable[[str], None],
    outcome: Outcome,
) -> None:
    """Fill `outcome`, and leave the sandbox as the last verifier did. May raise `TrialError`."""
    if task.absent_skills:
        await check_absent(sandbox, trial, task)
    trial = await stage(trial, sandbox, outcome)
    await _Steps(trial, task, sandbox, services, report, outcome).run()


def reward_verdict(reward: Reward, remarks: str) -> Verdict:
    """A trial's one verdict. Without a value, `remarks` says why."""
    if reward.value is None:
        return Verdict("reward", "ungraded", f"Not graded: {remarks}")
    parts = [reward.headline]
    if failed := sum(test.status == "failed" for test in reward.tests):
        parts.append(f"{failed} of {counted(len(reward.tests), 'test')} failed")
    passed = reward.value >= 1
    return Verdict(
        "reward", "passed" if passed else "failed", "; ".join([*parts, remarks]).strip("; ")
    )


def _concluded(outcome: Outcome) -> Outcome:
    if outcome.error:
        if outcome.reward is None or outcome.reward.value is not None:
            outcome.reward = Reward(None, "error")
        outcome.graded = Graded((reward_verdict(outcome.reward, outcome.error),))
    return outcome


class _Steps:
    def __init__(
        self,
        trial: Trial,
        task: TaskJob,
        sandbox: Sandbox,
        services: Services,
        report: Callable[[str], None],
        outcome: Outcome,
    ) -> None:
        self._trial, self._task, self._sandbox = trial, task, sandbox
        self._services, self._report, self._outcome = services, report, outcome
        self._env = dict(task.env)
        self._remarks: list[str] = []
        self._timed_out = False
        self._before: Snapshot | None = None

    async def run(self) -> None:
        task, outcome, rewards = self._task, self._outcome, []
        await wait_until_healthy(self._sandbox, task.healthcheck, self._env)
        for number, step in enumerate(task.steps, 1):
            try:
                verified = await self._step(number, step)
            except TrialError as error:
                fail(outcome, error)
                outcome.error = _about(step, str(outcome.error))
                return
            rewards.append(verified.reward)
            if verified.error:
                outcome.reward = verified.reward
                raise TrialError(_about(step, verified.error + last_words(verified.output)))
            if step.name:
                self._remarks.append(_about(step, f"{verified.reward.value:g}"))
            if number < len(task.steps) and _falls_short(verified.reward, step):
                skipped = counted(len(task.steps) - number, "later step")
                self._remarks.append(f"below its `min_reward`, so {skipped} did not run")
                break
        try:
            reward = combined(rewards, task.final_step_counts)
        except NoReward as reason:
            raise TrialError(str(reason)) from None
        outcome.reward = replace(reward, state="timed-out") if self._timed_out else reward
        silent = reward.tests or (reward.value or 0) >= 1 or reward.source == "last-line"
        if not silent and verified.output.strip():
            self._remarks.append(f"test.sh ran{last_words(verified.output)}")
        outcome.graded = Graded((reward_verdict(reward, "; ".join(self._remarks)),))

    async def _step(self, number: int, step: Step) -> Verified:
        sandbox, outcome = self._sandbox, self._outcome
        logs = f"steps/{step.name}/" if step.name else ""
        if number > 1:
            await empty(sandbox, step.verifier.folder)
        await open_logs(sandbox, VERIFIER_LOGS, AGENT_LOGS, ARTIFACTS)
        with acting_as(sandbox, step.agent_user):
            await set_up_step(sandbox, step, self._env)
        # An image without a WORKDIR works in `/`, which is no output of the agent's.
        if self._before is None and sandbox.workspace != "/":
            self._before = await sandbox.snapshot(sandbox.workspace)
        await self._attempt(number, step)
        await sandbox.end_processes()
        if outcome.error is None:
            await self._collect(step)
        if self._before is not None:
            await capture(sandbox, self._before, outcome)
        kept = {"agent": await sandbox.snapshot(AGENT_LOGS)}
        kept["artifacts"] = await gather(sandbox, step.artifacts)
        outcome.logs |= {logs + name: each for name, each in kept.items() if each.items}
        if outcome.error:
            raise TrialError(outcome.error)
        self._report("grading")
        verified = await verify(sandbox, self._task, step)
        outcome.logs[f"{logs}verifier"] = verified.logs
        return verified

    async def _attempt(self, number: int, step: Step) -> None:
        """Each step is a fresh conversation, as it is in Harbor."""
        script = self._trial.script
        trial = replace(
            self._trial,
            prompt=step.prompt,
            timeout_s=step.agent_timeout_s,
            task=replace(self._task, steps=(step,)),
            script=script
            and replace(script, calls=tuple(c for c in script.calls if c.step == number)),
        )
        record, outcome = Transcript(), self._outcome
        tools = Toolbox(trial, self._sandbox, record, self._report, self._env)
        with acting_as(self._sandbox, step.agent_user):
            await run_agent(
                Attempt(trial, tools, record, self._services.models, self._report, self._env),
                outcome,
            )
        outcome.record.add_step(number, record)
        if record.stop_reason == "time_limit" and _model_was_silent(record, trial):
            outcome.error = (
                f"the model had not answered when the agent's {trial.timeout_s:g} s ran out; "
                "check the model server, and try again"
            )
        elif record.stop_reason in ("time_limit", "turn_limit"):
            # Its limits are part of the task, so what it got done by then is graded.
            outcome.error, out_of_time = None, record.stop_reason == "time_limit"
            self._timed_out |= out_of_time
            spent = f"{trial.timeout_s:g} s" if out_of_time else counted(trial.max_turns, "turn")
            self._remarks.append(_about(step, f"the agent was stopped after {spent}"))
        elif trial.agent == "oracle" and record.calls and record.calls[-1].is_error:
            said = last_words(record.calls[-1].output)
            self._remarks.append(_about(step, f"solve.sh failed{said}"))

    async def _collect(self, step: Step) -> None:
        for hook in step.collect:
            with acting_as(self._sandbox, hook.user):
                done = await self._sandbox.run(
                    hook.command, timeout_s=hook.timeout_s, env=self._env
                )
            if done.exit_code != 0:
                self._remarks.append(_about(step, f"`{one_line(hook.command, 60)}` failed"))


def _model_was_silent(record: Transcript, trial: Trial) -> bool:
    """Whether the time went on an outage, and not on the agent's work."""
    if record.unanswered_s is None:
        return False
    return record.turns == 1 or record.unanswered_s > max(trial.timeout_s / 2, _LONG_SILENCE_S)


def _falls_short(reward: Reward, step: Step) -> bool:
    return any(key not in reward.values or reward.values[key] < low for key, low in step.min_reward)


def _about(step: Step, text: str) -> str:
    return f"step `{step.name}`: {text}" if step.name else text
