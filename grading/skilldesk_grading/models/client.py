"""The one way to a model, for the agent and the judge: retries, output limits and the budget."""

import asyncio
import gc
import json
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import NamedTuple, cast

from skilldesk_grading.core.errors import (
    FatalError,
    InvalidInput,
    NeverReached,
    TrialError,
    Unavailable,
)
from skilldesk_grading.core.messages import Reply, Request, message_json
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.errors import (
    LONGEST_WAIT_S,
    Retryable,
    ServerError,
    Unreachable,
    classify,
)
from skilldesk_grading.models.prices import priced
from skilldesk_grading.models.provider import Meter, Provider
from skilldesk_schemas.results.run import Usage

FIRST_WAIT_S = 0.5
_ATTEMPTS = 4
_ATTEMPTS_WHEN_BUSY = 6
_TICK_S = 0.1
_FEWEST_TOKENS, _USUAL_TOKENS, _MOST_TOKENS = 500, 32_000, 128_000
_SIZE = r"max_(completion_|new_|output_)?tokens|in the completion|maximum tokens"
_SCHEMA = r"response_format|json_schema|output_config|structured.output"


class _Implementation(NamedTuple):
    module: str  # In this package. It imports its SDK, so it is loaded on first use.
    class_name: str


_IMPLEMENTATIONS = {
    "anthropic": _Implementation("anthropic", "AnthropicProvider"),
    "openai": _Implementation("openai", "OpenAIProvider"),
    "bedrock": _Implementation("anthropic", "BedrockProvider"),
    "vertex": _Implementation("anthropic", "VertexProvider"),
}


@dataclass(slots=True)
class _Abilities:
    """What the server's answers have shown about one model."""

    max_tokens: int | None
    may_grow: bool
    takes_schema: bool = True


class _Connection:
    """One server, shared by a run's trials."""

    def __init__(self, provider: Provider, budget: Budget) -> None:
        self.provider, self.budget = provider, budget
        self.abilities: dict[ModelChoice, _Abilities] = {}
        self.reached = False
        self.replies = 0
        self.calm_at = 0.0  # After a busy answer all trials hold back, or they keep it busy.


class _Exchange:
    """One request, sent as often as it takes to get a reply."""

    def __init__(
        self,
        connection: _Connection,
        model: ModelChoice,
        request: Request,
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None],
    ) -> None:
        self._connection, self._model = connection, model
        self._on_usage, self._on_wait = on_usage, on_wait
        size = model.max_output_tokens or connection.provider.output_limit(model)
        first = _Abilities(size, may_grow=not model.max_output_tokens)
        self._known = known = connection.abilities.setdefault(model, first)
        schema = request.json_schema if known.takes_schema else None
        self._request = request._replace(max_tokens=known.max_tokens, json_schema=schema)
        self._sent_at = 0.0
        self._renewed = self._dropped_schema = False
        self._failures, self._replies_seen = 0, connection.replies

    async def reply(self) -> Reply:
        connection, wait_s = self._connection, 0.0
        while True:
            if (wait_s := max(wait_s, connection.calm_at - time.monotonic())) > 0:
                self._on_wait(wait_s)
                await asyncio.sleep(wait_s)
            try:
                reply = await self._attempt()
            except ServerError as error:
                connection.reached, wait_s = True, 0.0
                fault = classify(error, self._model)
                if self._adapt(error, fatal=isinstance(fault, FatalError)):
                    continue
                if not isinstance(fault, Retryable):
                    raise fault from None
                wait_s = self._backoff(fault)
            except Retryable as fault:
                wait_s = self._backoff(fault)
            else:
                self._learn(reply)
                return reply

    async def _attempt(self) -> Reply:
        connection, meter = self._connection, Meter()
        async with AsyncExitStack() as place:
            with _waiting(self._on_wait):
                await place.enter_async_context(connection.budget.call(self._expected))
            self._sent_at, answered = time.monotonic(), False
            try:
                reply = await connection.provider.ask_once(self._model, self._request, meter)
                answered = True
                return reply
            finally:
                connection.reached |= meter.began
                self._charge(meter, answered)

    def _charge(self, meter: Meter, answered: bool) -> None:
        budget, usage = self._connection.budget, meter.usage
        if usage and usage.total_tokens:
            usage = priced(usage, self._model) if usage.cost_usd is None else usage
            budget.charge(usage)
        elif answered:
            budget.charge(usage := Usage(cost_usd=None, complete=False))
        elif meter.began:
            budget.lose_call(_estimate(repr(self._request), self._model))
            usage = Usage(complete=False)
        else:
            return
        self._on_usage(usage)

    def _expected(self) -> Usage:
        """The newest message is the part that no earlier call has measured."""
        return _estimate(json.dumps(message_json(self._request.messages[-1])), self._model)

    def _adapt(self, error: ServerError, *, fatal: bool) -> bool:
        """Change what the server objects to, if that is possible."""
        request = self._request
        if error.status == 401 and not self._renewed:
            self._renewed = True
            return self._connection.provider.renew_credentials()
        if fatal:
            return False
        smaller = (request.max_tokens or 2 * _USUAL_TOKENS) // 2
        if error.rejects(_SIZE) and smaller >= _FEWEST_TOKENS:
            # Servers word the limit in many ways, and a refusal is free, so halve until it fits.
            self._request = request._replace(max_tokens=smaller)
            if not error.mentions("context|input"):  # Else it depends on this conversation.
                self._known.max_tokens, self._known.may_grow = smaller, False
            return True
        if request.json_schema and (error.rejects() or error.mentions(_SCHEMA)):
            self._request, self._dropped_schema = request._replace(json_schema=None), True
            return True
        return False

    def _learn(self, reply: Reply) -> None:
        self._connection.replies += 1
        known = self._known
        if self._dropped_schema:
            known.takes_schema = False
        if reply.stop == "cut" and known.may_grow and self._request.max_tokens == known.max_tokens:
            known.max_tokens = min(2 * (known.max_tokens or _USUAL_TOKENS // 2), _MOST_TOKENS)

    def _backoff(self, fault: Retryable) -> float:
        """The seconds to wait. Raises once the attempts are used up."""
        connection = self._connection
        # While other trials get replies, a busy server is only making this one queue.
        if fault.busy and connection.replies > self._replies_seen:
            self._failures = 0
        self._failures, self._replies_seen = self._failures + 1, connection.replies
        if self._failures >= (_ATTEMPTS_WHEN_BUSY if fault.busy else _ATTEMPTS):
            never_up = isinstance(fault, Unreachable) and not connection.reached
            message = f"{fault} (tried {self._failures} times)"
            remedy = ("base_url",) if isinstance(fault, Unreachable) else ()
            raise (NeverReached if never_up else TrialError)(message, remedy) from None
        self._on_wait(time.monotonic() - self._sent_at)  # An outage is not the agent's time either.
        backoff: float = FIRST_WAIT_S * 2 ** (self._failures - 1) * random.uniform(0.75, 1.0)
        wait_s = min(max(backoff, fault.wait_s), LONGEST_WAIT_S)
        if fault.busy:
            connection.calm_at = max(connection.calm_at, time.monotonic() + wait_s)
        return wait_s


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


class Models:
    """The way to every model of a run."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._connections: dict[tuple[str, str | None], _Connection] = {}

    def server(self, model: ModelChoice) -> str:
        """The URL that would be asked. Raises `Unavailable` without credentials."""
        return self._connection(model).provider.server

    async def ask(
        self,
        model: ModelChoice,
        request: Request,
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None] = lambda _: None,
    ) -> Reply:
        """Has no deadline of its own: a local model may be silent for minutes.

        `on_usage` hears what each attempt used, also one that broke or was cancelled.
        `on_wait` hears of the seconds that go on rate limits, outages and the budget's queue.
        """
        return await _Exchange(self._connection(model), model, request, on_usage, on_wait).reply()

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.provider.close()

    def _connection(self, model: ModelChoice) -> _Connection:
        key = model.provider, model.base_url
        if key not in self._connections:
            self._connections[key] = _Connection(_open(*key), self._budget)
        return self._connections[key]


def require_credentials(model: ModelChoice) -> None:
    _open(model.provider, model.base_url)  # It asks no model, so there is nothing to close.


def preload(provider: str) -> None:
    """Do now all the slow imports that the first request would otherwise wait for."""
    _load(_IMPLEMENTATIONS[provider].module)
    import_module("genai_prices.data")


def require_extra(provider: str) -> None:
    if extra := PROVIDERS[provider].cloud_module:
        try:
            import_module(extra)
        except ImportError:
            title = PROVIDERS[provider].title
            message = f"{title} needs an extra: pip install 'skilldesk[{provider}]'"
            raise Unavailable(message) from None


@cache
def _load(module: str) -> ModuleType:
    """An SDK's thousands of classes are no garbage, and looking through them is slow."""
    gc.disable()
    try:
        loaded = import_module(f"{__package__}.{module}")
        gc.freeze()
        return loaded
    finally:
        gc.enable()


def _open(provider: str, base_url: str | None) -> Provider:
    about, implementation = PROVIDERS[provider], _IMPLEMENTATIONS[provider]
    url = base_url if base_url is not None else os.environ.get(about.base_url)
    if url is not None and not re.match(r"https?://[^/\s]", url):
        source, remedy = ("--base-url", "base_url") if base_url else (about.base_url,) * 2
        raise InvalidInput(f"{source} `{url}` must start with http:// or https://", (remedy,))
    require_extra(provider)
    create = getattr(_load(implementation.module), implementation.class_name)
    try:
        return cast(Provider, create(base_url))
    except Unavailable:
        raise
    except Exception as error:  # A bad profile, proxy or URL, each with a type of its own.
        raise Unavailable(f"cannot set up the {about.title} client: {error}") from None
