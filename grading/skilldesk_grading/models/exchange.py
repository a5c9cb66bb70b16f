"""Sends one request as often as it takes, within the run's budget, and counts what it used."""

import asyncio
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Generic, TypeVar

from skilldesk_grading.core.errors import FatalError, NeverReached, Outage
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.errors import (
    LONGEST_WAIT_S,
    Retryable,
    ServerError,
    Unreachable,
    classify,
)
from skilldesk_grading.models.prices import priced
from skilldesk_grading.models.provider import Meter
from skilldesk_schemas.results.run import Usage

T = TypeVar("T")
FIRST_WAIT_S = 0.5
_ATTEMPTS = 4
_ATTEMPTS_WHEN_BUSY = 6
_TICK_S = 0.1


class ModelServer:
    """What a run's trials have found out about one server."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.reached = False
        self.replies = 0
        self.resume_at = 0.0  # After a busy answer all trials hold back, or they keep it busy.


class Exchange(ABC, Generic[T]):
    def __init__(
        self,
        server: ModelServer,
        model: ModelChoice,
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None],
    ) -> None:
        self.server, self.model = server, model
        self._on_usage, self._on_wait = on_usage, on_wait
        self._sent_at = 0.0
        self._failures, self._replies_seen = 0, server.replies

    @abstractmethod
    async def send(self, meter: Meter) -> T:
        """Once. Raises `ServerError`, `Retryable` or `FatalError`."""

    @abstractmethod
    def request_text(self) -> str:
        """To estimate the size of a request whose reply never says it."""

    @abstractmethod
    def newest_text(self) -> str:
        """The newest message, which is the part that no earlier call has measured."""

    def adapt(self, error: ServerError, *, fatal: bool) -> bool:
        """Change what the server objects to. Return whether that was possible."""
        return False

    async def run(self) -> T:
        server, wait_s = self.server, 0.0
        while True:
            if (wait_s := max(wait_s, server.resume_at - time.monotonic())) > 0:
                self._on_wait(wait_s)
                await asyncio.sleep(wait_s)
            try:
                reply = await self._attempt()
            except ServerError as error:
                server.reached, wait_s = True, 0.0
                fault = classify(error, self.model)
                if self.adapt(error, fatal=isinstance(fault, FatalError)):
                    continue
                if not isinstance(fault, Retryable):
                    raise fault from None
                wait_s = self._backoff(fault)
            except Retryable as fault:
                wait_s = self._backoff(fault)
            else:
                server.replies += 1
                return reply

    async def _attempt(self) -> T:
        server, meter = self.server, Meter()
        async with AsyncExitStack() as stack:
            with _waiting(self._on_wait):
                await stack.enter_async_context(server.budget.call(self._expected))
            self._sent_at, answered = time.monotonic(), False
            try:
                reply = await self.send(meter)
                answered = not meter.was_cut
                return reply
            finally:
                server.reached |= meter.began
                self._charge(meter, answered)

    def _charge(self, meter: Meter, answered: bool) -> None:
        budget, usage = self.server.budget, meter.usage
        if usage and usage.total_tokens:
            usage = priced(usage, self.model) if usage.cost_usd is None else usage
            budget.charge(usage)
        elif meter.is_free:
            return
        elif answered:
            budget.charge(usage := Usage(cost_usd=None, complete=False))
        elif meter.began:
            budget.lose_call(_estimate(self.request_text(), self.model))
            usage = Usage(complete=False)
        else:
            return
        self._on_usage(usage)

    def _backoff(self, fault: Retryable) -> float:
        """The seconds to wait. Raises once the attempts are used up."""
        server = self.server
        # While other trials get replies, a busy server is only making this one queue.
        if fault.busy and server.replies > self._replies_seen:
            self._failures = 0
        self._failures, self._replies_seen = self._failures + 1, server.replies
        if self._failures >= (_ATTEMPTS_WHEN_BUSY if fault.busy else _ATTEMPTS):
            never_up = isinstance(fault, Unreachable) and not server.reached
            message = f"{fault} (tried {self._failures} times)"
            remedy = ("base_url",) if isinstance(fault, Unreachable) else ()
            raise (NeverReached if never_up else Outage)(message, remedy) from None
        self._on_wait(time.monotonic() - self._sent_at)  # An outage is not the agent's time either.
        backoff: float = FIRST_WAIT_S * 2 ** (self._failures - 1) * random.uniform(0.75, 1.0)
        wait_s = min(max(backoff, fault.wait_s), LONGEST_WAIT_S)
        if fault.busy:
            server.resume_at = max(server.resume_at, time.monotonic() + wait_s)
        return wait_s

    def _expected(self) -> Usage:
        return _estimate(self.newest_text(), self.model)


def _estimate(text: str, model: ModelChoice) -> Usage:
    return priced(Usage(cache_write_tokens=len(text) // 4), model)


@contextmanager
def _waiting(on_wait: Callable[[float], None]) -> Iterator[None]:
    """Reports a wait of unknown length as it goes, so that no deadline passes during it."""

    async def tick() -> None:
        while True:
            since = time.monotonic()
            await asyncio.sleep(_TICK_S)
            on_wait(time.monotonic() - since)

    ticking = asyncio.create_task(tick())
    try:
        yield
    finally:
        ticking.cancel()
