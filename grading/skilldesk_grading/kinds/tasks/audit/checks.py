"""Whether a task is sound. A check that could not be made is ungraded, never passed."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Graded, Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import File, SandboxSpec, Snapshot
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.execute import execute
from skilldesk_grading.engine.setup import set_up, set_up_step
from skilldesk_grading.graders.assertions.evidence import Grade, decided, not_graded
from skilldesk_grading.graders.protocol import Services
from skilldesk_grading.graders.verifier.artifacts import gather, gather_from_sidecars
from skilldesk_grading.graders.verifier.separate import verify_work
from skilldesk_grading.graders.verifier.skipped import skipped_runs
from skilldesk_grading.graders.verifier.test_results import tests_in
from skilldesk_grading.kinds.tasks.audit.forgery import can_forge
from skilldesk_grading.kinds.tasks.audit.gold import Gold, Sighting, gold_of, look
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.mounts import SYSTEM
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.sandbox.task_folders import acting_as
from skilldesk_schemas.results.run import Reward, TrialKey
from skilldesk_schemas.results.verdicts import Verdict

CHECKS = {
    "oracle": "The oracle gets full marks",
    "nop": "Doing nothing does not get full marks",
    "repeatable": "The verifier agrees with itself on the same work",
    "gold-hidden": "No gold file is visible to the agent",
}
_SHOWN = 10
_FORGED = (
    "background process that outlives the agent can write the reward. To prevent that, "
    'set `environment_mode = "separate"` for the verifier, and list its inputs in `artifacts`.'
)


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
        check, outcome, note = trial.key.case_id, Outcome(), ""
        self.services, self.report = services, report
        self.nop = replace(self.nop, sandbox=trial.sandbox)  # Chosen and made ready since.
        if check == "repeatable":
            grade = _worst(self._agreements)
        elif check == "gold-hidden":
            grade, note = await self._hidden(self._solved)
        elif check == "nop":
            outcome = await self._by_step(check, self.nop)
            grade = _marks(outcome, full=False)
            note = "" if outcome.error else await self._forgeable()
        else:
            outcome = self._solved = await self._solve()
            grade = _marks(outcome, full=True)
            if grade.status == "failed" and skipped_runs(self.nop):  # It may not be at fault.
                grade = not_graded(grade.evidence)
        graded = Graded((Verdict(CHECKS[check], grade.status, grade.evidence, note=note),))
        # Tests are meant to fail on no work, so they are not listed as findings.
        reward = outcome.reward if check == "oracle" else None
        fullest = self.nop if isinstance(self.oracle, str) else self.oracle
        ended = replace(outcome, graded=graded, error=None, reward=reward)
        return redacted(ended, fullest.secret_values())

    async def _solve(self) -> Outcome:
        if isinstance(self.oracle, str):
            self._agreements.append(Grade("ungraded", f"There is no oracle's work: {self.oracle}"))
            return Outcome(error=self.oracle)
        return await self._by_step("oracle", replace(self.oracle, sandbox=self.nop.sandbox))

    async def _by_step(self, check: str, trial: Trial) -> Outcome:
        """A later step changes an earlier one's work, so each gets a run that ends with it."""
        if len(trial.steps) == 1:
            return await self._graded_twice(check, trial)
        outcome = await execute(trial, self.services, self.report)
        for count in range(1, len(trial.steps) + 1):
            part = replace(trial, steps=trial.steps[:count], final_step_counts=True)
            await self._graded_twice(check, part)
        return outcome

    async def _graded_twice(self, check: str, trial: Trial) -> Outcome:
        """Run the trial, grade its last step again, and note whether the two agree."""
        step = trial.steps[-1]
        work = "the oracle's work" if check == "oracle" else "no work"
        work += f" in step `{step.name}`" if step.name else ""
        logs = step.logs("verifier")

        def not_twice(why: object) -> None:
            self._agreements.append(Grade("ungraded", f"Not graded twice on {work}: {why}"))

        async def again(sandbox: Sandbox, outcome: Outcome) -> None:
            if logs not in outcome.logs or not outcome.reward:  # A `min_reward` skipped the step.
                return
            self.report("grading again")
            try:
                if step.verifier.environment:
                    handed = await gather(sandbox, step.verifier.artifacts)
                    handed += await gather_from_sidecars(sandbox, step.verifier.artifacts)
                else:
                    handed = []
                    await _restore(sandbox, outcome.workspace)
                second = await verify_work(sandbox, trial, step.verifier, handed)
                outcome.logs[f"{logs}-again"] = second.logs
                if second.reward.state == "timed-out" or second.lacks_tools:
                    raise TrialError(second.error)
            except TrialError as error:  # The first grading stands.
                not_twice(error)
                return
            # The task's reward may also list the tests of earlier steps.
            tests = tests_in(outcome.logs[logs], step.verifier.program)
            first = replace(outcome.reward, tests=tests)
            self._agreements.append(_agreement(work, first, second.reward))

        outcome = await execute(trial, self.services, self.report, after=again)
        if outcome.error:
            not_twice(outcome.error)
        return outcome

    async def _forgeable(self) -> str:
        """A note, since that is so in most tasks whose verifier shares the agent's sandbox."""
        steps = self.nop.steps
        if all(step.verifier.environment for step in steps):
            return ""
        self.report("leaving a process behind")
        try:
            async with open_sandbox(self.nop.sandbox) as sandbox:
                sandbox.keeps_services = True
                _, env = await set_up(self.nop, sandbox, self.report)
                for step in steps:
                    with acting_as(sandbox, step.user):
                        await set_up_step(sandbox, step, env)
                    if not step.verifier.environment and await can_forge(
                        sandbox, step, self.nop.env
                    ):
                        return (
                            f"In step `{step.name}`, a {_FORGED}" if step.name else f"A {_FORGED}"
                        )
        except TrialError as error:
            return f"Not tried whether a background process can write the reward: {error}"
        return ""

    async def _hidden(self, solved: Outcome) -> tuple[Grade, str]:
        """With a note on what the search leaves open."""
        seen, missed = dict[str, Sighting](), list[str]()
        self.report("searching the agent's sandbox")
        try:
            async with open_sandbox(self.nop.sandbox) as sandbox:
                _, env = await set_up(self.nop, sandbox, self.report)
                gold = _with_output(gold_of(self.held, self.nop, sandbox.workspace), solved)
                skipped = _only_the_hosts(self.nop.sandbox, sandbox.workspace)
                for step in self.nop.steps:
                    with acting_as(sandbox, step.user):
                        await set_up_step(sandbox, step, env)
                        found, unseen = await look(sandbox, gold, skipped)
                    missed += unseen
                    seen |= {e.path: e for e in found if e.leak or e.path not in seen}
        except TrialError as error:
            return Grade("ungraded", f"Not searched: {error}"), ""
        missed = list(dict.fromkeys(missed))
        notes = [f"Not searched for gold files: {_some(missed)}."] if missed else []
        if doubtful := [each for each in seen.values() if each.doubtful]:
            notes.append(f"Taken for input, as the instruction points there: {_listed(doubtful)}.")
        note = " ".join(notes)
        taken = [each for each in seen.values() if not each.leak]
        inputs = f" Taken for input: {_listed(taken)}" if taken else ""
        if leaks := [each for each in seen.values() if each.leak]:
            remedy = "Take it out of the environment, or give its path in the instruction as input"
            return Grade("failed", f"{_listed(leaks)}. {remedy}.{inputs}"), note
        return Grade(
            "passed", f"Searched for {counted(len(self.held), 'gold file')}.{inputs}"
        ), note


def _marks(outcome: Outcome, full: bool) -> Grade:
    if outcome.error or not outcome.reward or outcome.reward.value is None:
        return not_graded(outcome.error)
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
    if spec.name != "bubblewrap" or spec.task_image is None:
        return []
    targets = [
        workspace,
        *(target for _, target in dockerfile.recipe_of(spec.task_image).last.copies),
    ]
    used = any(target.startswith(f"{top}/") for target in targets for top in SYSTEM)
    return [] if used else list(SYSTEM)


def _listed(sightings: list[Sighting]) -> str:
    return _some([f"{each.path} {each.origin}" for each in sightings])


def _some(phrases: list[str]) -> str:
    more = [f"and {len(phrases) - _SHOWN} more"] if len(phrases) > _SHOWN else []
    return "; ".join([*phrases[:_SHOWN], *more])
