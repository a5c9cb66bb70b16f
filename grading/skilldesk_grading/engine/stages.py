"""Runs a plan that chooses its trials stage by stage, from the results so far."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.events import Listener, Preparing, StageBegan
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.engine.login import harmless_variant
from skilldesk_grading.engine.run_folder import RunFolder
from skilldesk_grading.engine.store import keep_record
from skilldesk_grading.engine.variants import rewritten, target_of, with_target
from skilldesk_grading.graders.protocol import open_services
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    Arm,
    RunArm,
    RunStage,
    TrialKey,
    TrialResult,
    Usage,
)
from skilldesk_schemas.results.staged import read_record, record_path
from skilldesk_schemas.results.stored import UnreadableRun

T = TypeVar("T")


class Variant(NamedTuple):
    """An arm: the skill with another SKILL.md."""

    id: Arm  # Names folders, so only a-z, 0-9, `_` and `-`. One id always means one text.
    label: str  # Reads well after a verb: "passes <without section 3> too".
    text: str  # The whole file, with its frontmatter.


AS_WRITTEN = Variant(WITH_SKILL, "with the skill", "")  # The first arm, and the reference.


class Stages:
    """What a kind's script, `StagePlan.script`, is given.

        async def script(stages: Stages) -> None:
            stages.keep("sections", [...])
            first = await stages.run("screen", [(v, case) for v in vs for case in stages.cases])
            ask = partial(ask_until_usable, stages.models, stages.writer, on_usage=stages.count)
            text = await stages.once("proposals/1", lambda: ask(...))
            await stages.run("confirm", [(AS_WRITTEN, "a"), (Variant("c1", "...", text), "a")])

    --resume starts the script from its top, and `run` and `once` then answer from the disk. So
    the script must choose from their answers and `options.seed` alone. At a cap, an outage or
    Ctrl-C it is cancelled, so it never sees half a stage. If it raises a `SkilldeskError`, the
    run stops with that message and exit 3. Blocking code, such as gepa, goes through
    `core.threads.beside_loop`. Await one `run` or `once` at a time.
    """

    def __init__(
        self,
        folder: RunFolder,
        models: Models,
        listener: Listener,
        execute: Callable[[Sequence[Trial]], Awaitable[bool]],
    ) -> None:
        plan = folder.plan
        assert plan.stages
        self.options = plan.options
        self.models = models  # Its calls count against the run's caps.
        self.writer = plan.stages.writer  # Ready to be asked, through a client too.
        self._templates = {trial.key.case_id: trial for trial in plan.trials}
        self.cases = list(self._templates)
        self.left = plan.stages.most_trials  # How many more trials `run` may be asked for.
        self._folder, self._listener, self._execute = folder, listener, execute
        self._skills: dict[Variant, SkillCopy] = {}
        self._numbers = Counter[tuple[str, Arm]]()
        self._passed = 0
        self.keep(f"variants/{WITH_SKILL}", plan.stages.text)

    async def run(
        self, name: str, wanted: Iterable[tuple[Variant, str]], message: str = ""
    ) -> list[TrialResult]:
        """A fresh trial for each variant and case id, and their results in the same order.

        Repeat a pair to repeat its trial. A result may have an `error` or ungraded verdicts,
        and is then no evidence. A summary finds these trials by `name`, with `Run.in_stage`;
        several stages may share one. `message` is the line of progress, such as "Confirming".
        """
        pairs = list(wanted)
        if not pairs:
            return []
        trials = [self._trial(*pair) for pair in pairs]
        keys, folder = tuple(trial.key for trial in trials), self._folder
        if len(keys) > self.left:
            raise InvalidInput(
                f"the next stage needs {counted(len(keys), 'trial')}, with {self.left} left; "
                "start anew, and raise --max-trials",
                ("max_trials",),
            )
        self.left -= len(keys)
        if self._passed == len(folder.run.stages):
            variants = [v for v in dict.fromkeys(v for v, _ in pairs) if v.id != WITH_SKILL]
            for variant in variants:
                self.keep(f"variants/{variant.id}", variant.text)
            folder.add_stage(RunStage(name, keys), [RunArm(v.id, v.label) for v in variants])
        stage = folder.run.stages[self._passed]
        is_lost = stage.ended and not folder.run.results.keys() >= set(keys)
        if is_lost or (stage.name, stage.keys) != (name, keys):
            raise InvalidInput(
                f"run {folder.run.id} cannot go on: its stored results no longer lead to its "
                "stored stages; start anew, without --resume"
            )
        if not stage.ended:
            self._listener(StageBegan(folder.run, message or name.capitalize()))
            if not await self._execute(trials):
                raise asyncio.CancelledError
            self._require_evidence()
            folder.end_stage()
        self._passed += 1
        return [folder.run.results[key] for key in keys]

    def keep(self, name: str, data: Any) -> None:
        """Stores JSON as NAME.json in the run's folder, for `results.staged.read_record`."""
        keep_record(self._folder.run, name, data)

    async def once(self, name: str, make: Callable[[], Awaitable[T]]) -> T:
        """The JSON that `make` gives, such as a model's answer. It is kept, and never made twice.

        `name` may have a folder, as in `proposals/3`.
        """
        if not record_path(self._folder.run, name).exists():
            self.keep(name, await make())
        found: T = read_record(self._folder.run, name)
        return found

    def count(self, usage: Usage) -> None:
        """The `on_usage` of the script's own calls, so that the run's cost includes them."""
        self._folder.count_writing(usage)

    def report(self, message: str) -> None:
        """Progress between trials, such as "Asking for a rewrite"."""
        self._listener(Preparing(message))

    def _require_evidence(self) -> None:
        """Or the rest of the trials would be spent in the same way."""
        folder = self._folder
        if outage := folder.outage(1):
            raise Unavailable(outage)
        if all(reasons := list(map(folder.why_void, folder.run.results.values()))):
            raise Unavailable(f"no trial could be graded: {reasons[0]}")

    def _trial(self, variant: Variant, case_id: str) -> Trial:
        """From one that is ready to run, so that its sandbox, client and judge are the same."""
        trial = self._templates[case_id]
        self._numbers[case_id, variant.id] += 1
        key = TrialKey(case_id, variant.id, self._numbers[case_id, variant.id])
        if variant.id != WITH_SKILL:
            if variant not in self._skills:
                skill = rewritten(target_of(trial), variant.text)
                self._skills[variant] = harmless_variant(skill) if self.options.login else skill
            trial = with_target(trial, self._skills[variant])
        return replace(trial, key=key)


async def run_stages(
    folder: RunFolder,
    budget: Budget,
    listener: Listener,
    execute: Callable[[Sequence[Trial]], Awaitable[bool]],
) -> None:
    """`execute` runs trials, and says whether the run may go on."""
    assert folder.plan.stages
    complete = folder.run.is_complete
    try:
        async with open_services(budget) as services:
            await folder.plan.stages.script(Stages(folder, services.models, listener, execute))
        complete = True
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None
    finally:
        folder.leave_stages(complete=complete)
