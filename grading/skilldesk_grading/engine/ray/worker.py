"""A Ray worker. It runs one trial at a time, with its own machine's sandbox and credentials.

Workers share the budget, but no back-off: after a rate limit, only the one that met it waits.
"""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace

from skilldesk_grading.agents.registry import check_agent
from skilldesk_grading.core.errors import InvalidInput, OverBudget, Unavailable
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.execute import execute
from skilldesk_grading.engine.ray.messages import (
    BudgetRequest,
    CallFinished,
    WorkerMessage,
    WorkerNeeds,
    WorkerRefusal,
    without_login,
)
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_grading.graders.protocol import Services
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_grading.sandbox.choose import choose_sandbox, make_ready
from skilldesk_schemas.results.run import Usage


class Worker:
    """The run calls these methods by name, and fetches messages, so it need not be reachable."""

    def __init__(self, needs: WorkerNeeds) -> None:
        self._needs = needs
        self._outbox = asyncio.Queue[WorkerMessage]()
        self._budget = _RunsBudget(self._outbox.put_nowait)
        self._services = Services(Models(self._budget), Regexes())
        self._ready: dict[SandboxSpec, SandboxSpec] = {}
        self._trial: asyncio.Task[Outcome] | None = None

    async def admit(self) -> tuple[str, ...] | WorkerRefusal:
        """The model servers that this worker would ask, or why it can run no trial."""
        needs = self._needs
        try:
            if needs.folder:
                os.chdir(needs.folder)
            if unset := sorted(needs.variables.difference(os.environ)):
                raise Unavailable(f"{unset[0]} is not set there; export it before `ray start`")
            for name in needs.sandboxes:
                choose_sandbox(name)
            for name in needs.agents:
                await check_agent(Options(agent=name, sandbox=min(needs.sandboxes)))
            servers = map(self._services.models.server, needs.models)
            return tuple(dict.fromkeys(map(without_login, servers)))
        except (InvalidInput, Unavailable) as error:
            return WorkerRefusal(str(error), isinstance(error, InvalidInput))

    async def begin(self, trial: Trial) -> None:
        self._trial = asyncio.create_task(self._execute(trial))
        self._trial.add_done_callback(self._ended)

    async def receive(self) -> WorkerMessage:
        return await self._outbox.get()

    async def answer(self, refusal: str | None) -> None:
        self._budget.answers.put_nowait(refusal)

    async def stop(self) -> None:
        if self._trial:
            self._trial.cancel()

    async def _execute(self, trial: Trial) -> Outcome:
        spec, report = trial.sandbox, self._outbox.put_nowait
        if spec not in self._ready:
            self._ready[spec] = await make_ready(spec, report)
        return await execute(replace(trial, sandbox=self._ready[spec]), self._services, report)

    def _ended(self, task: asyncio.Task[Outcome]) -> None:
        if task.cancelled():
            self._outbox.put_nowait(WorkerRefusal("it was stopped"))
        elif error := task.exception():
            said = str(error) if isinstance(error, Unavailable) else repr(error)
            self._outbox.put_nowait(WorkerRefusal(said))
        else:
            self._outbox.put_nowait(task.result())


class _RunsBudget(Budget):
    """Asks the run before each call, so that one cap holds for all workers."""

    def __init__(self, send: Callable[[WorkerMessage], None]) -> None:
        super().__init__()
        self.answers = asyncio.Queue[str | None]()
        self._send, self._turn = send, asyncio.Lock()
        self._finished = CallFinished(None)
        self._unanswered = 0

    @asynccontextmanager
    async def call(self, expected: Callable[[], Usage]) -> AsyncIterator[None]:
        async with self._turn:
            self._finished, refusal = CallFinished(None), None
            self._send(BudgetRequest(expected()))
            self._unanswered += 1
            try:
                while self._unanswered:  # A wait that timed out leaves its answer behind.
                    refusal = await self.answers.get()
                    self._unanswered -= 1
                if refusal:
                    raise OverBudget(refusal)
                yield
            finally:
                self._send(self._finished)

    def charge(self, usage: Usage) -> None:
        self._finished = CallFinished(usage)

    def lose_call(self, estimate: Usage) -> None:
        self._finished = CallFinished(estimate, lost=True)
