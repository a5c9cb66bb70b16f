"""Runs plans' trials side by side, and keeps what is done whatever stops the rest."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.events import Listener, Note, Preparing, Progress, Started, TrialEnded
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.executor import Executor, open_executor
from skilldesk_grading.engine.resume import held
from skilldesk_grading.engine.run_folder import RunFolder
from skilldesk_grading.engine.store import finish_run
from skilldesk_grading.models.budget import Budget
from skilldesk_schemas.results.run import Run, Usage

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Finished:
    runs: tuple[Run, ...]
    stopped: str | None  # Why trials were left undone, other than by the user's wish.
    cancelled: bool
    spent: Usage  # Since this start, in trials that did not end too.


async def run_plans(
    plans: Sequence[Plan], options: Options, listener: Listener, cancel: asyncio.Event
) -> Finished:
    """Raise `Unavailable` or `InvalidInput` before any work if the run cannot start."""
    budget = Budget(options.max_cost, options.max_tokens)
    trials = [trial for plan in plans for trial in plan.trials]
    with ExitStack() as locks:
        async with AsyncExitStack() as stack:
            opening = open_executor(trials, options, budget, lambda m: listener(Preparing(m)))
            executor = await unless_cancelled(stack.enter_async_context(opening), cancel)
            if executor is None:
                return Finished((), None, True, budget.spent)
            jobs = [RunFolder(plan, plan.options or options, executor.servers) for plan in plans]
            for job in jobs:
                locks.enter_context(held(job.run.folder))
            for note in dict.fromkeys(note for plan in plans for note in plan.notes):
                listener(Note(note))
            runs = tuple(job.run for job in jobs)
            listener(Started(runs))
            scheduler = _Scheduler(executor, listener, budget)
            await scheduler.run(jobs, options.concurrency, cancel)
        for run in runs:
            try:
                finish_run(run)
            except Unavailable as error:
                scheduler.stop(str(error))
    undone = any(len(run.results) < len(run.planned) for run in runs)
    stopped = scheduler.stopped or budget.reached
    return Finished(runs, stopped, cancel.is_set() and undone, budget.spent)


async def unless_cancelled(work: Awaitable[T], cancel: asyncio.Event) -> T | None:
    task, cancelled = asyncio.ensure_future(work), asyncio.ensure_future(cancel.wait())
    await asyncio.wait([task, cancelled], return_when=asyncio.FIRST_COMPLETED)
    task.cancel()
    cancelled.cancel()
    await asyncio.wait([task, cancelled])
    return None if task.cancelled() else task.result()


class _Scheduler:
    def __init__(self, executor: Executor, listener: Listener, budget: Budget) -> None:
        self._executor, self._listener, self._budget = executor, listener, budget
        self._halt = asyncio.Event()
        self.stopped: str | None = None

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._halt.set()

    async def run(self, jobs: list[RunFolder], concurrency: int, cancel: asyncio.Event) -> None:
        queue = ((job, trial) for job in jobs for trial in job.plan.trials)
        workers = [asyncio.create_task(self._work(queue)) for _ in range(concurrency)]
        all_done = asyncio.create_task(asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION))
        signals = [asyncio.create_task(event.wait()) for event in (cancel, self._halt)]
        try:
            await asyncio.wait([all_done, *signals], return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in (*workers, *signals):
                task.cancel()
            await asyncio.wait([all_done, *workers, *signals])
        for worker in workers:
            if not worker.cancelled():
                worker.result()

    async def _work(self, queue: Iterator[tuple[RunFolder, Trial]]) -> None:
        for job, trial in queue:
            # At the cap, trials under way are left to end: their calls are paid for.
            if self._halt.is_set() or self._budget.reached:
                return
            try:
                result = job.already_done(trial)
                if result is None:
                    report = partial(self._report, job, trial)
                    outcome = await self._executor.execute(trial, report)
                    if outcome.fatal and outcome.fatal != self._budget.reached:
                        self.stop(outcome.fatal)
                    # No await from here on, so a finished trial is never cancelled away.
                    result = job.store(trial, outcome)
            except Unavailable as error:
                self.stop(str(error))
            else:
                self._listener(TrialEnded(job.run, result))

    def _report(self, job: RunFolder, trial: Trial, message: str) -> None:
        self._listener(Progress(job.run, trial.key, message))
