"""Searches for better texts with gepa. Its scores only steer: none of them is ever reported.

gepa chooses which text to rewrite and on which cases to try the rewrite first. The trials, the
model and all that is stored are ours. It is given no folder, so it writes and unpickles nothing,
and it is seeded, so --resume leads it through the same steps with answers from the disk.
"""

import math
from collections.abc import Callable, Coroutine, Mapping, Sequence
from itertools import cycle, islice
from types import SimpleNamespace
from typing import Any, cast

from skilldesk_grading.agents.asking import NoUsableAnswer, Unusable, ask_until_usable
from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.threads import beside_loop
from skilldesk_grading.engine.stages import AS_WRITTEN, Stages, Variant
from skilldesk_grading.kinds.improvement.guards import Guards
from skilldesk_grading.kinds.improvement.reflection import SYSTEM, reflection
from skilldesk_grading.kinds.improvement.rewrite import rewritten_by
from skilldesk_grading.summary.improvement import (
    SEARCH,
    Searched,
    rate_of,
    why_no_evidence,
)
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.stored import UnreadableRun

FEWEST_TRIALS = 6
MOST_PROPOSALS = 8

_MOST_UNUSABLE = 2  # Each was asked for three times.
_MOST_PASSES = 3  # Over the cases, in search of a failure of the skill as written.
_MOST_STEPS = 100  # One that draws only passed cases costs nothing, and so needs a bound.
_FINALISTS = 3

Wait = Callable[[Coroutine[Any, Any, Any]], Any]


async def search(
    stages: Stages, guards: Guards, cases: Sequence[str], most_trials: int
) -> tuple[list[Variant], int]:
    """The rewrites that looked better than the skill, best first, and how many were tried.

    The model sees only `cases`.
    Raises `Unavailable` or `NoUsableAnswer` where finding none would say nothing of the skill.
    """
    # A few cases are repeated. Of many, some are left out, so that three rewrites can be tried.
    size = min(max(len(cases), FEWEST_TRIALS), max(most_trials // 4, 2))
    state = _Search(stages, guards, list(islice(cycle(cases), size)), most_trials)
    if not await state.has_failures(cases):
        return [], 0
    found = await beside_loop(state.optimize)
    tried = list(state.variants)[1:]
    if not tried and state.unusable:
        raise NoUsableAnswer(state.unusable[-1], ("model",))
    for text in () if found else tried:
        if not state.scores(text):
            raise state.no_evidence(text)
    return found[:_FINALISTS], len(tried)


class _Search:
    """gepa's adapter. An example is an index of `cases`, and a text has one trial of each."""

    def __init__(self, stages: Stages, guards: Guards, cases: list[str], most_trials: int) -> None:
        self._stages, self._guards, self._cases = stages, guards, cases
        self._reserved = stages.left - most_trials
        self._parents: dict[str, str] = {}
        self._wait: Wait
        self.variants = {guards.original: AS_WRITTEN}
        self.trials: dict[str, dict[int, TrialResult]] = {guards.original: {}}
        self.unusable: list[str] = []

    def scores(self, text: str) -> dict[int, float]:
        rates = {at: rate_of(trial, self._guards.part) for at, trial in self.trials[text].items()}
        return {example: rate for example, rate in rates.items() if rate is not None}

    def no_evidence(self, text: str) -> Unavailable:
        why = why_no_evidence(self.trials[text].values(), self._guards.part)
        return Unavailable(f"no trial {self.variants[text].label} could be scored: {why}")

    async def has_failures(self, cases: Sequence[str]) -> bool:
        """Goes on through all the cases, and keeps the first batch of them that has one."""
        text, size, coming = self._guards.original, len(self._cases), cycle(cases)
        self._keep()
        for _ in range(max(_MOST_PASSES, math.ceil(len(cases) / size))):
            self._cases, self.trials[text] = list(islice(coming, size)), {}
            await self._try(text, range(len(self._cases)))
            if not (scores := self.scores(text)):
                raise self.no_evidence(text)
            if min(scores.values()) < 1:
                return True
            if not self._affords(2):
                break
        return False

    def optimize(self, wait: Wait) -> list[Variant]:
        from gepa.api import optimize  # Slow to import, and only this needs it.

        self._wait, original = wait, self._guards.original
        examples = list(self.scores(original))
        result: Any = optimize(
            {"text": original},
            examples,
            adapter=cast(Any, self),
            reflection_minibatch_size=min(len(examples), max(3, len(examples) // 3)),
            stop_callbacks=self._is_over,
            logger=SimpleNamespace(log=lambda _: None),
            seed=self._stages.options.seed,
        )
        means = result.val_aggregate_scores
        better = [at for at, mean in enumerate(means) if mean > means[0]]
        better.sort(key=lambda at: -means[at])
        return [self.variants[result.candidates[at]["text"]] for at in better]

    def evaluate(
        self, batch: list[int], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        from gepa.core.adapter import EvaluationBatch

        text = candidate["text"]
        self._wait(self._try(text, batch))
        return EvaluationBatch(batch, [self._score(text, example) for example in batch], batch)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        return {"text": [{"example": example} for example in eval_batch.outputs]}

    def propose_new_texts(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        """gepa swallows what this raises, so all the work is behind `_wait`, which it cannot."""
        batch = [item["example"] for item in reflective_dataset["text"]]
        text = self._wait(self._propose(candidate["text"], batch))
        return {"text": text} if text else {}

    def _is_over(self, gepa_state: Any) -> bool:
        return (
            not self._affords(1)
            or self._asked >= MOST_PROPOSALS
            or len(self.unusable) >= _MOST_UNUSABLE
            or gepa_state.i >= _MOST_STEPS
        )

    @property
    def _asked(self) -> int:
        return len(self._parents) + len(self.unusable)

    def _affords(self, texts: int) -> bool:
        return self._stages.left - self._reserved >= texts * len(self._cases)

    def _score(self, text: str, example: int) -> float:
        """gepa needs a number. A lost trial leaves the parent's, and so is no gain and no loss."""
        own = self.scores(text).get(example)
        return self._score(self._parents[text], example) if own is None else own

    async def _try(self, text: str, examples: Sequence[int]) -> None:
        variant, trials = self.variants[text], self.trials[text]
        new = [example for example in dict.fromkeys(examples) if example not in trials]
        message = (
            "Looking for failures" if variant is AS_WRITTEN else f"Trying the skill {variant.label}"
        )
        wanted = [(variant, self._cases[example]) for example in new]
        results = await self._stages.run(SEARCH, wanted, message)
        trials.update(zip(new, results, strict=True))

    async def _propose(self, parent: str, batch: list[int]) -> str | None:
        scores = self.scores(parent)
        failed = sorted((e for e in scores if scores[e] < 1), key=lambda e: e not in batch)
        if not failed:
            return None
        by_case = {self._cases[example]: self.trials[parent][example] for example in failed}
        number = self._asked + 1
        answer = await self._stages.once(
            f"proposals/{number}", lambda: self._ask(number, parent, list(by_case.values()))
        )
        text: str | None = None
        match answer:
            case {"text": str(text)} if text not in self.variants:
                self._parents[text], self.trials[text] = parent, {}
                self.variants[text] = Variant(f"rewrite-{number}", f"with rewrite {number}", text)
            case {"unusable": str(reason)}:
                self.unusable.append(reason)
            case _:
                raise UnreadableRun(
                    f"the run's proposals/{number}.json is damaged; start a new run"
                )
        self._keep()
        return text

    async def _ask(self, number: int, parent: str, failed: list[TrialResult]) -> dict[str, str]:
        stages, total = self._stages, sum(self.scores(parent).values())
        assert stages.writer
        stages.report(f"Asking for rewrite {number}, from {counted(len(failed), 'failed trial')}")
        tried = [
            text
            for text, of in self._parents.items()
            if of == parent and sum(self._score(text, e) for e in self.scores(parent)) <= total
        ]
        try:
            text = await ask_until_usable(
                stages.models,
                stages.writer,
                SYSTEM,
                reflection(parent, self._guards.part, failed, tried[-3:]),
                lambda reply: self._read(reply, parent),
                timeout_s=stages.options.timeout_s,
                on_usage=stages.count,
                report=stages.report,
            )
        except NoUsableAnswer as error:
            return {"unusable": str(error)}
        return {"text": text}

    def _read(self, reply: str, parent: str) -> str:
        text = rewritten_by(reply, parent, self._guards.part)
        reasons = [
            # To say which words are a held-out case's answer would give that case away.
            each.message if each.case_id in (None, *self._cases) else "is too close to a test"
            for each in self._guards.objections(text)
            if each.refuses
        ]
        if reasons:
            raise Unusable(f"it {', and '.join(list(dict.fromkeys(reasons))[:5])}")
        if text in self.variants:
            raise Unusable("it is the same as an earlier rewrite")
        return text

    def _keep(self) -> None:
        self._stages.keep(SEARCH, Searched(len(self._parents), self.unusable)._asdict())
