"""Does a run's jobs side by side, and keeps what is done whatever stops the rest."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.events import Listener, Progress, Report, TrialEnded
from skilldesk_grading.core.threads import Cancel, unless_cancelled
from skilldesk_grading.models.budget import Budget
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult


class Done(NamedTuple):
    result: TrialResult  # It is on disk.
    fatal: str | None = None  # Why no other job is worth starting.
    remedy: tuple[str, ...] = ()


class Job(NamedTuple):
    """The work for one result: running a trial, or grading a stored one again."""

    run: Run
    key: TrialKey
    do: Callable[[Report], Awaitable[Done]]  # `Unavailable` stops all jobs.


class Scheduler:
    def __init__(self, listener: Listener, budget: Budget) -> None:
        self._listener, self._budget = listener, budget
        self._halt = asyncio.Event()
        self.stopped: str | None = None
        self.remedy: tuple[str, ...] = ()
        self.dropped = False  # Whether a job was cancelled with its case.

    def stop(self, reason: str, remedy: tuple[str, ...]) -> None:
        if not self.stopped:
            self.stopped, self.remedy = reason, remedy
        self._halt.set()

    @contextmanager
    def stopping(self) -> Iterator[None]:
        """Within it, `Unavailable` stops the run."""
        try:
            yield
        except Unavailable as error:
            self.stop(str(error), error.remedy)

    async def run(self, jobs: Iterable[Job], concurrency: int, cancel: asyncio.Event) -> None:
        """Return once no job is under way."""
        by_case = cancel if isinstance(cancel, Cancel) else Cancel()
        await unless_cancelled(self._run_all(iter(jobs), concurrency, by_case), cancel, self._halt)

    async def _run_all(self, queue: Iterator[Job], concurrency: int, cancel: Cancel) -> None:
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(concurrency):
                    workers.create_task(self._work(queue, cancel))
        except ExceptionGroup as group:  # Callers know single errors, such as a closed pipe.
            raise group.exceptions[0] from None

    async def _work(self, queue: Iterator[Job], cancel: Cancel) -> None:
        for job in queue:
            # At the cap, trials under way are left to end: their calls are paid for.
            if self._halt.is_set() or self._budget.reached:
                return
            with self.stopping():
                await self._do(job, cancel.cases[job.key.case_id])

    async def _do(self, job: Job, cancel: asyncio.Event) -> None:
        async def work() -> Done:
            # In the job's own task, so that no result is stored and then cancelled away untold.
            done = await job.do(partial(self._report, job))
            if done.fatal and done.fatal != self._budget.reached:
                self.stop(done.fatal, done.remedy)
            self.remedy = self.remedy or done.remedy
            self._listener(TrialEnded(job.run, done.result))
            return done

        if cancel.is_set() or await unless_cancelled(work(), cancel) is None:
            self.dropped = True

    def _report(self, job: Job, message: str) -> None:
        self._listener(Progress(job.run, job.key, message))
