"""A cap on a run's tokens or cost that holds with many calls in flight."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from skilldesk_grading.core.errors import OverBudget
from skilldesk_schemas.results.run import Usage


class Budget:
    """A call's size is known only afterwards, so each is taken to equal the largest so far."""

    def __init__(self, max_cost: float | None = None, max_tokens: int | None = None) -> None:
        self._max_cost, self._max_tokens = max_cost, max_tokens
        self._capped = bool(max_cost or max_tokens)
        self.spent = Usage()
        self.reached: str | None = None
        self._largest_cost, self._largest_tokens = 0.0, 0
        self._in_flight = self._lost = 0
        self._call_finished = asyncio.Event()

    @asynccontextmanager
    async def call(self, expected: Callable[[], Usage]) -> AsyncIterator[None]:
        """`expected` estimates the request alone: one long tool result can dwarf earlier calls."""
        if self._capped and self._largest_tokens:
            self._measure(expected())
        while self._in_flight and (self._unmeasured() or self._cap_passed(self._in_flight + 1)):
            self._call_finished.clear()
            await self._call_finished.wait()
        self.require_room()
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1
            self._call_finished.set()

    def expect(self, first: Usage) -> None:
        """For work of one large call, which a cap would otherwise let pass unmeasured."""
        self._measure(first)
        self.require_room()
        self._largest_cost, self._largest_tokens = 0.0, 0

    def require_room(self) -> None:
        """Raises `OverBudget` if one more call could pass a cap."""
        self.reached = self.reached or self._cap_passed(1)
        if self.reached:
            raise OverBudget(self.reached)

    def charge(self, usage: Usage) -> None:
        self.spent += usage
        self._measure(usage)
        if self._capped and not usage.total_tokens:
            self.reached = "the model server reports no usage, so a cap cannot hold"
        elif self._max_cost and usage.cost_usd is None:  # A client may choose further models.
            self.reached = "a model without a known price was asked, so --max-cost cannot hold"

    def lose_call(self, estimate: Usage) -> None:
        """A call whose size will never be known may still be billed."""
        self._lost += 1
        self.spent += Usage(complete=False)
        self._measure(estimate)

    def _measure(self, usage: Usage) -> None:
        self._largest_cost = max(self._largest_cost, usage.cost_usd or 0.0)
        self._largest_tokens = max(self._largest_tokens, usage.total_tokens)

    def _unmeasured(self) -> bool:
        return self._capped and not self._largest_tokens

    def _cap_passed(self, calls: int) -> str | None:
        calls += self._lost
        tokens = self.spent.total_tokens + calls * self._largest_tokens
        if self._max_tokens and tokens > self._max_tokens:
            return f"another call could pass --max-tokens, which is {self._max_tokens}"
        cost = (self.spent.cost_usd or 0.0) + calls * self._largest_cost
        if self._max_cost and cost > self._max_cost:
            return f"another call could pass --max-cost, which is ${self._max_cost:g}"
        return None
