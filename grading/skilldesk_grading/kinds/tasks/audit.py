"""Whether a task is sound. A check that could not be made is ungraded, never passed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import File, SandboxSpec, Snapshot
from skilldesk_grading.core.task import TaskJob
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.attempt import fail, stage
from skilldesk_grading.engine.ready import set_up_step, wait_until_healthy
from skilldesk_grading.engine.task_trial import work_on_task
from skilldesk_grading.graders.assertions.evidence import Grade, decided
from skilldesk_grading.graders.services import Services
from skilldesk_grading.graders.verifier.test_results import tests_in
from skilldesk_grading.graders.verifier.verify import verify
from skilldesk_grading.kinds.tasks.gold import Gold, Sighting, gold_of, look
from skilldesk_grading.sandbox.bubblewrap import host_mounts
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.dockerfile import copies
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.task_folders import acting_as
from skilldesk_schemas.results.run import Reward, TrialKey, Verdict

CHECKS = {
    "oracle": "The oracle gets full marks",
    "nop": "Doing nothing does not get full marks",
    "repeatable": "The verifier agrees with itself on the same work",
    "gold-hidden": "No gold file is visible to the agent",
}
_SHOWN = 10


class _Twice(NamedTuple):
    outcome: Outcome
    agreement: Grade | None  # None where a `min_reward` kept the last step from running.


class Audit:
    """A plan with one trial for each check, and the way to run those, in order."""

    def __init__(self, idle: Plan, oracle: Trial | str, gold: Mapping[str, bytes]) -> None:
        """`idle` is the task's plan for the `nop` agent. `oracle` may say why there is none."""
        self.nop, self.oracle, self.held = idle.trials[0], oracle, gold
        # No agent here could choose to read a skill, so none is recorded as offered.
        trials = tuple(
            replace(self.nop, key=TrialKey(check), skills=(), agent=agent)
            for check, agent in (dict.fromkeys(CHECKS, "oracle") | {"nop": "nop"}).items()
        )
        self.plan = replace(
            idle, kind="audit", runs_folder=idle.runs_folder / "audit", trials=trials
        )
        self._agreements: list[Grade] = []
        self._solved = Outcome()

    async def execute(self, trial: Trial, services: Services, report: Report) -> Outcome:
        check, outcome = trial.key.case_id, Outcome()
        self.services, self.report = services, report
        self.nop = replace(self.nop, sandbox=trial.sandbox)  # Chosen and made ready since.
        if check == "repeatable":
            grade = _worst(self._agreements)
        elif check == "gold-hidden":
            grade = await self._hidden(self._solved)
        elif check == "nop":
            outcome = await self._by_step(check, self.nop)
            grade = _marks(outcome, full=False)
        else:
            outcome = self._solved = await self._solve()
            grade = _marks(outcome, full=True)
        graded = Graded((Verdict(CHECKS[check], grade.status, grade.evidence),))
        # Tests are meant to fail on no work, so they are not listed as findings.
        reward = outcome.reward if check == "oracle" else None
        fullest = self.nop if isinstance(self.oracle, str) else self.oracle
        ended = replace(outcome, graded=graded, error=None, reward=reward)
        return redacted(ended, task_of(fullest).secrets)

    async def _solve(self) -> Outcome:
        if isinstance(self.oracle, str):
            self._agreements.append(Grade("ungraded", f"There is no oracle's work: {self.oracle}"))
            return Outcome(error=self.oracle)
        return await self._by_step("oracle", replace(self.oracle, sandbox=self.nop.sandbox))

    async def _by_step(self, check: str, trial: Trial) -> Outcome:
        """A later step changes an earlier one's work, so each gets a run that ends with it."""
        task = task_of(trial)
        if len(task.steps) == 1:
            runs = [await self._twice(check, trial, task)]
            outcome = runs[0].outcome
        else:
            outcome, runs = (await self._twice(check, trial, task, again=False)).outcome, []
            for count in range(1, len(task.steps) + 1):
                part = replace(task, steps=task.steps[:count], final_step_counts=True)
                runs.append(await self._twice(check, trial, part))
        self._agreements += [run.agreement for run in runs if run.agreement]
        return outcome

    async def _twice(self, check: str, trial: Trial, task: TaskJob, again: bool = True) -> _Twice:
        outcome, step = Outcome(), task.steps[-1]
        work = "the oracle's work" if check == "oracle" else "no work"
        work += f" in step `{step.name}`" if step.name else ""
        logs = f"steps/{step.name}/verifier" if step.name else "verifier"
        self.report("starting the environment")
        try:
            async with open_sandbox(trial.sandbox) as sandbox:
                await work_on_task(trial, task, sandbox, self.services, self.report, outcome)
                if outcome.error or not outcome.reward:
                    raise TrialError(outcome.error)
                if not again or logs not in outcome.logs:
                    return _Twice(outcome, None)
                self.report("grading again")
                await _restore(sandbox, outcome.workspace)
                second = await verify(sandbox, task, step)
                outcome.logs[f"{logs}-again"] = second.logs
                if second.reward.state == "timed-out":
                    raise TrialError(second.error)
                # The task's reward may also list the tests of earlier steps.
                first = replace(outcome.reward, tests=tests_in(outcome.logs[logs], step.verifier))
                return _Twice(outcome, _agreement(work, first, second.reward))
        except TrialError as error:
            if not outcome.graded.verdicts:
                fail(outcome, error)
            return _Twice(outcome, Grade("ungraded", f"Not graded twice on {work}: {error}"))

    async def _hidden(self, solved: Outcome) -> Grade:
        task, seen = task_of(self.nop), dict[str, Sighting]()
        env = dict(task.env)
        self.report("searching the agent's sandbox")
        try:
            async with open_sandbox(self.nop.sandbox) as sandbox:
                await stage(self.nop, sandbox, Outcome())
                await wait_until_healthy(sandbox, task.healthcheck, env)
                gold = _with_output(gold_of(self.held, self.nop, sandbox.workspace), solved)
                skipped = _only_the_hosts(self.nop.sandbox, sandbox.workspace)
                for step in task.steps:
                    with acting_as(sandbox, step.agent_user):
                        await set_up_step(sandbox, step, env)
                        found = await look(sandbox, gold, skipped)
                    seen |= {e.path: e for e in found if e.leak or e.path not in seen}
        except TrialError as error:
            return Grade("ungraded", f"Not searched: {error}")
        taken = [each for each in seen.values() if not each.leak]
        inputs = f" Taken for input: {_listed(taken)}" if taken else ""
        if leaks := [each for each in seen.values() if each.leak]:
            remedy = "Take it out of the environment, or give its path in the instruction as input"
            return Grade("failed", f"{_listed(leaks)}. {remedy}.{inputs}")
        return Grade("passed", f"Searched for {counted(len(self.held), 'gold file')}.{inputs}")


def task_of(trial: Trial) -> TaskJob:
    assert trial.task is not None
    return trial.task


def _marks(outcome: Outcome, full: bool) -> Grade:
    if outcome.error or not outcome.reward or outcome.reward.value is None:
        return Grade("ungraded", f"Not graded: {outcome.error}")
    return decided((outcome.reward.value >= 1) == full, outcome.graded.verdicts[0].evidence)


async def _restore(sandbox: Sandbox, work: Snapshot) -> None:
    """A verifier may use up what it grades. The second must find the same work."""
    now = (await sandbox.snapshot(sandbox.workspace)).items if work.items else {}
    await sandbox.put(
        File(name, item.content, item.executable)
        for name, item in work.items.items()
        if item != now.get(name) and (item.kind == "folder" or item.content is not None)
    )


def _agreement(work: str, first: Reward, second: Reward) -> Grade:
    sides = [
        {f"`{key}`": f"{value:.15g}" for key, value in reward.values.items()}
        | {f"test {test.name}": test.status for test in reward.tests}
        for reward in (first, second)
    ]
    differences = [
        f"{key} was {sides[0].get(key, 'missing')}, then {sides[1].get(key, 'missing')}"
        for key in sides[0] | sides[1]
        if sides[0].get(key) != sides[1].get(key)
    ]
    said = ", ".join(differences[:_SHOWN]) or f"{first.value:g} both times"
    return decided(not differences, f"On {work}: {said}")


def _worst(grades: list[Grade]) -> Grade:
    status = min((grade.status for grade in grades), key=("failed", "ungraded", "passed").index)
    return Grade(status, ". ".join(grade.evidence for grade in grades if grade.status == status))


def _with_output(gold: Gold, solved: Outcome) -> Gold:
    paths = {name: str(PurePosixPath(solved.root, name)) for name in solved.changes}
    written = {
        paths[name]: item.content
        for name, item in solved.workspace.items.items()
        if item.content and name in paths
    }
    gone = (path for name, path in paths.items() if solved.changes[name] == "deleted")
    return gold._replace(written=written, moved=frozenset(gone))


def _only_the_hosts(spec: SandboxSpec, workspace: str) -> list[str]:
    """The system folders that bubblewrap lends, unless the task puts something in one."""
    if spec.name != "bubblewrap" or spec.world is None:
        return []
    targets = [workspace, *(target for _, target in copies(spec.world.context))]
    used = any(target.startswith(f"{top}/") for target in targets for top in host_mounts.SYSTEM)
    return [] if used else list(host_mounts.SYSTEM)


def _listed(sightings: list[Sighting]) -> str:
    more = [f"and {len(sightings) - _SHOWN} more"] * (len(sightings) > _SHOWN)
    return "; ".join([*(f"{each.path} {each.origin}" for each in sightings[:_SHOWN]), *more])
