"""Gives each trial a Ray worker, holds its calls to the budget, and replaces a lost worker."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from skilldesk_grading.core.errors import InvalidInput, OverBudget, TrialError, Unavailable
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.core.version import own_version
from skilldesk_grading.engine.execute import as_error
from skilldesk_grading.engine.ray.cluster import Lost, Remote, actor_class, connected
from skilldesk_grading.engine.ray.messages import (
    BudgetRequest,
    CallFinished,
    WorkerNeeds,
    WorkerRefusal,
)
from skilldesk_grading.models.budget import Budget
from skilldesk_schemas.results.run import Usage

_ATTEMPTS = 3
_STOP_S = 30  # For a worker to close its sandbox.


@asynccontextmanager
async def open_pool(
    needs: WorkerNeeds, options: Options, budget: Budget, report: Report
) -> AsyncIterator["Pool"]:
    """One worker is admitted first, so that most refusals come before a run has a folder."""
    report("joining the Ray cluster" if options.ray_address else "starting Ray")
    async with connected(options.ray_address, options.concurrency):
        pool = Pool(needs, budget)
        try:
            report("waiting for a Ray worker with a free CPU")
            pool.release(await pool.take())
            yield pool
        finally:
            await pool.close()


class Pool:
    def __init__(self, needs: WorkerNeeds, budget: Budget) -> None:
        self._needs, self._budget, self._class = needs, budget, actor_class()
        self._idle = asyncio.Queue[Remote | Exception]()
        self._spare = 0  # Workers, idle or starting, that no trial waits for.
        self._starts: list[asyncio.Task[None]] = []
        self._workers: list[Remote] = []
        self.servers: tuple[str, ...] = ()

    async def execute(self, trial: Trial, report: Report) -> Outcome:
        for _ in range(_ATTEMPTS):
            try:
                worker = await self.take()
            except InvalidInput as error:  # The run has begun, so it stops and keeps its results.
                raise Unavailable(str(error)) from None
            try:
                outcome = await self._run_on(worker, trial, report)
            except Lost as lost:
                worker.kill()  # It may only be out of reach, and must not go on.
                reason = f"its Ray worker was lost {_ATTEMPTS} times ({lost}); try --resume"
                report(f"{worker.name} was lost")
            else:
                self.release(worker)
                return outcome
        return as_error(trial, Outcome(), TrialError(reason, ("resume",)))

    async def take(self) -> Remote:
        """Whichever is free first, as a full cluster may never start the one asked for."""
        if self._spare:
            self._spare -= 1
        else:
            self._starts.append(asyncio.create_task(self._start()))
        if isinstance(worker := await self._idle.get(), Exception):
            raise worker
        return worker

    def release(self, worker: Remote) -> None:
        self._spare += 1
        self._idle.put_nowait(worker)

    async def close(self) -> None:
        for start in self._starts:
            start.cancel()
        await asyncio.gather(*self._starts, return_exceptions=True)
        for worker in self._workers:
            worker.kill()

    async def _start(self) -> None:
        try:
            self._idle.put_nowait(await self._new_worker())
        except Exception as error:
            self._idle.put_nowait(error)

    async def _new_worker(self) -> Remote:
        for _ in range(_ATTEMPTS):
            self._workers.append(worker := Remote(self._class))
            with suppress(Lost):
                await self._admit(worker)
                return worker
            worker.kill()
        raise Unavailable(f"{_ATTEMPTS} Ray workers died as they started; see the cluster's logs")

    async def _admit(self, worker: Remote) -> None:
        ours, theirs = own_version(), await worker.version()
        if theirs != ours:
            has = f"skilldesk {theirs}" if theirs else "no skilldesk"
            raise Unavailable(f"{worker.name} has {has}; install skilldesk {ours} on every node")
        await worker.open(self._needs)
        servers = await worker.call("admit")
        if isinstance(servers, WorkerRefusal):
            kind = InvalidInput if servers.invalid_input else Unavailable
            raise kind(f"{worker.name} cannot run these trials: {servers.reason}")
        self.servers = self.servers or servers
        if servers != self.servers:
            raise Unavailable(
                f"{worker.name} would ask {', '.join(servers)}, "
                f"and another asks {', '.join(self.servers)}; "
                "name one server with --base-url",
                ("base_url",),
            )

    async def _run_on(self, worker: Remote, trial: Trial, report: Report) -> Outcome:
        begun = asyncio.create_task(worker.call("begin", trial))
        following = asyncio.create_task(self._follow(worker, begun, report))
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            # Still followed, so that its sandbox closes and its last call is counted.
            with suppress(Lost, Unavailable, TimeoutError):
                async with asyncio.timeout(_STOP_S):
                    await begun
                    await worker.call("stop")
                    await following
            following.cancel()
            await asyncio.gather(following, return_exceptions=True)
            raise

    async def _follow(self, worker: Remote, begun: asyncio.Task[None], report: Report) -> Outcome:
        await begun
        while True:
            match await worker.call("receive"):
                case str(progress):
                    report(progress)
                case BudgetRequest(expected):
                    await self._permit(worker, expected, report)
                case WorkerRefusal(reason):
                    raise Unavailable(f"{worker.name} could not run a trial: {reason}")
                case Outcome() as outcome:
                    return outcome

    async def _permit(self, worker: Remote, expected: Usage, report: Report) -> None:
        """Hold a place in the budget until the worker's call has finished."""
        async with AsyncExitStack() as place:
            refusal = None
            try:
                await place.enter_async_context(self._budget.call(lambda: expected))
            except OverBudget as error:
                refusal = str(error)
            try:
                await worker.call("answer", refusal)
                while not isinstance(message := await worker.call("receive"), CallFinished):
                    report(message)
            except Lost:
                if not refusal:
                    self._budget.lose_call(expected)
                raise
            if message.usage is not None:
                count = self._budget.lose_call if message.lost else self._budget.charge
                count(message.usage)
