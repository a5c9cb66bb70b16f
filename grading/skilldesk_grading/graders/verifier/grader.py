"""Grades a task: its verifier runs after each step, and the steps' rewards make the trial's."""

import re
from dataclasses import replace

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.step import Step, Verifier, resolved
from skilldesk_grading.core.text import counted, last_words, one_line
from skilldesk_grading.core.transcript import NO_ANSWER, Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.protocol import Grader
from skilldesk_grading.graders.verifier.artifacts import (
    gather,
    gather_from_sidecars,
    lost_in_harbor,
    stored,
)
from skilldesk_grading.graders.verifier.rewards import NoReward, combined
from skilldesk_grading.graders.verifier.separate import verify_work
from skilldesk_grading.graders.verifier.skipped import closed_port, skipped_runs
from skilldesk_grading.graders.verifier.verify import remove_tests
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.task_folders import (
    AGENT_LOGS,
    ARTIFACTS,
    VERIFIER_LOGS,
    acting_as,
    open_logs,
)
from skilldesk_schemas.results.run import Reward
from skilldesk_schemas.results.verdicts import Status, Verdict

_LIMITS = {"memory": ("memory", "`memory_mb`"), "processes": ("process", "--max-processes")}
_REASON_CHARS = 300  # From the end of its output, where the reason comes.
_BARE_REWARD = re.compile(r'^[ \t]*(?:[-+.\d]+|\{\s*"reward"\s*:\s*[-+.\d]+\s*\})[ \t\r]*$', re.M)


class VerifierGrader(Grader):
    def __init__(self, trial: Trial, report: Report) -> None:
        super().__init__(trial, report)
        self._rewards: list[Reward] = []
        self._remarks: list[str] = []
        self._timed_out = False
        self._tested_here: Verifier | None = None  # The last step's, if in the agent's sandbox.

    async def before_agent(self, step: Step, sandbox: Sandbox) -> None:
        if self._tested_here:
            await remove_tests(sandbox, self._tested_here)
        await open_logs(sandbox, VERIFIER_LOGS, AGENT_LOGS, ARTIFACTS)

    async def after_agent(
        self, step: Step, sandbox: Sandbox, work: Transcript, outcome: Outcome
    ) -> None:
        if work.stop_reason == NO_ANSWER:
            outcome.error = (
                f"the model had not answered when the agent's {step.timeout_s:g} s ran out; "
                "check the model server, and try again"
            )
        elif work.stop_reason in ("time_limit", "turn_limit"):
            # Its limits are part of the task, so what it got done by then is graded.
            outcome.error, out_of_time = None, work.stop_reason == "time_limit"
            self._timed_out |= out_of_time
            turns = counted(self._trial.max_turns, "turn")
            spent = f"{step.timeout_s:g} s" if out_of_time else turns
            self._remarks.append(step.about(f"the agent was stopped after {spent}"))
        elif step.solution and work.calls and work.calls[-1].is_error:
            ending = work.reply.removesuffix(".")  # The oracle replies with how solve.sh ended.
            self._remarks.append(step.about(ending + last_words(work.calls[-1].output)))
        if not outcome.error:
            await self._collect(step, sandbox, in_sidecars=False)

    async def after_capture(self, step: Step, sandbox: Sandbox, outcome: Outcome) -> bool:
        kept = {"agent": await sandbox.snapshot(AGENT_LOGS)}
        artifacts = await gather(sandbox, step.verifier.artifacts)
        if not outcome.error:
            if step.verifier.environment and len(self._rewards) + 1 == len(self._trial.steps):
                await sandbox.end_processes()  # So that they cannot change what a sidecar gives.
            await self._collect(step, sandbox, in_sidecars=True)
            artifacts += await gather_from_sidecars(sandbox, step.verifier.artifacts)
        kept["artifacts"] = stored(artifacts)
        outcome.logs |= {step.logs(name): each for name, each in kept.items() if each.items}
        if outcome.error:
            return False
        self._report("grading")
        verified = await verify_work(sandbox, self._trial, step.verifier, artifacts)
        self._tested_here = None if step.verifier.environment else step.verifier
        outcome.logs[step.logs("verifier")] = verified.logs
        if verified.error:
            outcome.reward = verified.reward
            if verified.lacks_tools:
                spec, own = self._trial.sandbox, step.verifier.environment
                raise _without_tools(
                    verified.error, replace(spec, network=own.network) if own else spec
                )
            raise TrialError(verified.error + last_words(verified.output))
        if step.verifier.environment:
            self._remarks += map(step.about, lost_in_harbor(artifacts))
        if (verified.reward.value or 0) < 1:
            self._explain_lost_services(step, sandbox)
        self._rewards.append(verified.reward)
        if step.name:
            self._remarks.append(step.about(f"{verified.reward.value:g}"))
        left = len(self._trial.steps) - len(self._rewards)
        if left and not _falls_short(verified.reward, step):
            return True
        if left:
            skipped = counted(left, "later step")
            self._remarks.append(f"below its `min_reward`, so {skipped} did not run")
        self._conclude(verified.output, outcome)
        return False

    def leave_ungraded(self, outcome: Outcome) -> None:
        if outcome.reward is None or outcome.reward.value is not None:
            outcome.reward = Reward(None, "unloadable" if self._trial.refusal else "error")
        outcome.graded = Graded((Verdict("reward", "ungraded", f"Not graded: {outcome.error}"),))

    async def _collect(self, step: Step, sandbox: Sandbox, in_sidecars: bool) -> None:
        for hook in (each for each in step.verifier.collect if bool(each.service) == in_sidecars):
            if hook.service and sandbox.compose:
                done = await sandbox.compose.run(
                    hook.service, hook.command, timeout_s=hook.timeout_s, user=hook.user
                )
            else:
                with acting_as(sandbox, hook.user):
                    env = resolved(self._trial.env)
                    done = await sandbox.run(hook.command, timeout_s=hook.timeout_s, env=env)
            if done.exit_code != 0:
                self._remarks.append(step.about(f"`{one_line(hook.command, 60)}` failed"))

    def _explain_lost_services(self, step: Step, sandbox: Sandbox) -> None:
        """Harbor has no process limit, and out of memory it loses only the largest process."""
        if remark := closed_port(self._trial.sandbox, step.verifier.program.files):
            self._remarks.append(step.about(remark))
        if not (limit := sandbox.killed_by):
            return
        ended = f"passing the {_LIMITS[limit][0]} limit ended every process"
        if sandbox.entrypoint and not step.verifier.environment:
            raise TrialError(f"{ended}, the task's entrypoint too; raise {_LIMITS[limit][1]}")
        self._remarks.append(step.about(f"{ended}, any server too, so Harbor may give more"))

    def _conclude(self, output: str, outcome: Outcome) -> None:
        try:
            reward = combined(self._rewards, self._trial.final_step_counts)
        except NoReward as reason:
            raise TrialError(str(reason)) from None
        if failed := sum(test.status == "failed" for test in reward.tests):
            self._remarks.insert(0, f"{failed} of {counted(len(reward.tests), 'test')} failed")
        if reward.source == "last-line":
            output = _BARE_REWARD.sub("", output)
        if not failed and (reward.value or 0) < 1 and (said := " ".join(output.split())):
            cut = "…" if len(said) > _REASON_CHARS else ""
            self._remarks.append(f"test.sh said: {cut}{said[-_REASON_CHARS:]}")
        if (reward.value or 0) < 1 and (skipped := skipped_runs(self._trial)):
            self._remarks.insert(0, skipped)
        state = "timed-out" if self._timed_out else reward.state
        outcome.reward = replace(reward, state=state, remarks="; ".join(self._remarks))
        evidence = "; ".join([reward.headline, *self._remarks])
        status: Status = "passed" if (reward.value or 0) >= 1 else "failed"
        outcome.graded = Graded((Verdict("reward", status, evidence),))


def _without_tools(error: str, spec: SandboxSpec) -> TrialError:
    # In bubblewrap, what a Dockerfile installs is absent.
    image = "put them in the image" + (
        "" if spec.name == "docker" else " and set --sandbox to docker"
    )
    if spec.network:
        return TrialError(f"{error}; {image}, or use --resume if a server was down", ("resume",))
    remedy = f"turn on --allow-network if the task may have a network, or {image}"
    return TrialError(f"{error}; {remedy}", ("network",))


def _falls_short(reward: Reward, step: Step) -> bool:
    lows = step.verifier.min_reward
    return any(key not in reward.values or reward.values[key] < low for key, low in lows)
