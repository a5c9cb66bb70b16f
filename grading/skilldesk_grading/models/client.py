"""The one way to a model, for the agent and the judge: streaming, retries, and what went wrong."""

import asyncio
import gc
import json
import random
import re
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from skilldesk_grading.core.errors import (
    FatalError,
    InvalidInput,
    NeverReached,
    TrialError,
    Unavailable,
)
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.prices import priced
from skilldesk_schemas.results.run import Usage

if TYPE_CHECKING:
    from anthropic import APIStatusError, AsyncAnthropic
    from anthropic.types import Message

FIRST_WAIT_S = 0.5
IDLE_TIMEOUT_S = 120.0
# Pings alone keep a connection from being idle, but a model may think for minutes behind them.
LONGEST_SILENCE_S = 600.0
_LONGEST_WAIT_S = 60.0
_ATTEMPTS = 4
_ATTEMPTS_WHEN_BUSY = 6
_QUOTA = re.compile(r"credit balance|billing|quota|usage limit|spend(ing)? limit", re.IGNORECASE)


class Answer(NamedTuple):
    blocks: list[dict[str, Any]]  # As the API takes them back.
    stop_reason: str
    usage: Usage

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.blocks if block["type"] == "text")


class _Passing(Exception):
    """A fault that another attempt may not meet."""

    def __init__(self, message: str, *, busy: bool = False, wait_s: float = 0.0) -> None:
        super().__init__(message)
        self.busy, self.wait_s = busy, wait_s


class _Unreachable(_Passing):
    pass


class _Connection:
    """Shared by a run's trials. It loads the SDK, which is slow, only when first needed."""

    def __init__(self, base_url: str | None, budget: Budget) -> None:
        self._base_url, self._budget = base_url, budget
        self._client: AsyncAnthropic | None = None
        self._reached = False
        self._calm_at = 0.0

    def connect(self) -> "AsyncAnthropic":
        """Raise `Unavailable` without credentials. Sends nothing."""
        if self._client is None:
            self._client = _new_client(self._base_url)
        return self._client

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def ask(self, on_wait: Callable[[float], None], **request: Any) -> Answer:
        attempt = 0
        while True:
            attempt += 1
            await asyncio.sleep(max(0.0, self._calm_at - time.monotonic()))
            try:
                async with self._budget.call(lambda: _expected(request)):
                    answer = await self._ask_once(request)
                    self._budget.charge(answer.usage)
                    return answer
            except _Passing as fault:
                if attempt >= (_ATTEMPTS_WHEN_BUSY if fault.busy else _ATTEMPTS):
                    never_up = isinstance(fault, _Unreachable) and not self._reached
                    kind = NeverReached if never_up else TrialError
                    raise kind(self._redact(f"{fault} (tried {attempt} times)")) from None
                backoff = FIRST_WAIT_S * 2 ** (attempt - 1) * random.uniform(0.75, 1.0)
                wait = min(max(backoff, fault.wait_s), _LONGEST_WAIT_S)
                if fault.busy:  # The other trials hold back too, or they keep the server busy.
                    self._calm_at = max(self._calm_at, time.monotonic() + wait)
                on_wait(wait)
                await asyncio.sleep(wait)

    async def _ask_once(self, request: dict[str, Any]) -> Answer:
        import anthropic

        client, began = self.connect(), False
        try:
            async with client.messages.stream(**request) as stream:
                self._reached = began = True
                async with asyncio.timeout(LONGEST_SILENCE_S) as silence:
                    async for _ in stream:
                        silence.reschedule(asyncio.get_running_loop().time() + LONGEST_SILENCE_S)
                return _answer(await stream.get_final_message(), request["model"])
        except TimeoutError:
            raise _Passing("the model's reply stalled") from None
        except anthropic.APIStatusError as error:
            self._reached = True
            raise self._status_fault(error, request["model"]) from None
        except anthropic.APITimeoutError:
            raise _Unreachable("the model server did not answer in time") from None
        except anthropic.APIConnectionError:
            if began:
                raise _Passing("the model's reply was cut or garbled") from None
            raise _Unreachable(
                f"cannot reach {client.base_url.host}; check the network and --base-url"
            ) from None
        except anthropic.AnthropicError as error:
            raise FatalError(self._redact(f"the Anthropic SDK gave up: {error}")) from None
        except Exception as error:
            # The SDK lets transport, JSON and assertion errors out of a damaged stream.
            raise _Passing(
                f"the model's reply was cut or garbled ({type(error).__name__})"
            ) from None

    def _status_fault(self, error: "APIStatusError", model: str) -> Exception:
        status, body = error.status_code, error.body
        detail = body.get("error") if isinstance(body, dict) else None
        detail = detail if isinstance(detail, dict) else {}
        said = self._redact(str(detail.get("message") or error.message))[:300]
        if status in (401, 403):
            return FatalError(f"the credentials were refused ({said}); check ANTHROPIC_API_KEY")
        after = error.response.headers.get("retry-after", "")
        wait_s = float(after) if _is_number(after) else 0.0
        soon = 0 < wait_s <= _LONGEST_WAIT_S  # Some gateways call a rate limit a quota.
        if status == 402 or (status in (400, 429) and _QUOTA.search(said) and not soon):
            return FatalError(f"the account's quota is used up ({said}); raise it and run again")
        if status == 404:
            return FatalError(f"`{model}` was not found ({said}); check the model and --base-url")
        message = f"the model server answered {detail.get('type') or status}: {said}"
        if 400 <= status < 500 and status not in (408, 409, 429):
            return TrialError(message)
        # An error inside a stream arrives with status 200.
        busy = status in (429, 529) or detail.get("type") in (
            "overloaded_error",
            "rate_limit_error",
        )
        return _Passing(message, busy=busy, wait_s=wait_s)

    def _redact(self, text: str) -> str:
        """Some servers quote the key they refused, and messages end up in artifacts."""
        client = self.connect()
        for secret in (client.api_key, client.auth_token):
            if secret and len(secret) >= 8:  # A dummy key of a letter or two is in every word.
                text = text.replace(secret, "[key]")
        return text


def _expected(request: dict[str, Any]) -> Usage:
    """The newest message is the part that no earlier call has measured."""
    tokens = len(json.dumps(request["messages"][-1])) // 4
    return priced(Usage(cache_write_tokens=tokens), request["model"])


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) is not None


class Models:
    """The way to every model of a run."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._connections = budget, dict[str | None, _Connection]()

    def server(self, model: ModelChoice) -> str:
        """The URL that would be asked. Raises `Unavailable` without credentials; sends nothing."""
        return str(self._connection(model).connect().base_url)

    async def ask(
        self, model: ModelChoice, on_wait: Callable[[float], None] = lambda _: None, **request: Any
    ) -> Answer:
        """`on_wait` hears of seconds that are not the model's own, before they pass."""
        return await self._connection(model).ask(on_wait, model=model.name, **request)

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()

    def _connection(self, model: ModelChoice) -> _Connection:
        url = model.base_url
        return self._connections.setdefault(url, _Connection(url, self._budget))


def require_credentials(model: ModelChoice) -> None:
    Models(Budget()).server(model)  # It opens no connection, so there is nothing to close.


def preload(provider: str) -> None:
    """Do now all the slow imports that the first request would otherwise wait for."""
    _load_sdk()


@cache
def _load_sdk() -> None:
    """Its thousands of classes are no garbage, and looking through them is slow."""
    gc.disable()
    try:
        import_module("anthropic")
        gc.freeze()
    finally:
        gc.enable()


def _new_client(base_url: str | None) -> "AsyncAnthropic":
    _load_sdk()
    import anthropic

    if base_url is not None and not re.match(r"https?://[^/\s]", base_url):
        raise InvalidInput(f"--base-url `{base_url}` must start with http:// or https://")
    try:
        client = anthropic.AsyncAnthropic(
            base_url=base_url,
            max_retries=0,  # The SDK's own retries miss broken streams, and may wait for days.
            timeout=anthropic.Timeout(IDLE_TIMEOUT_S, connect=10.0),
            open_telemetry=False,
        )
    except Exception as error:  # A bad profile, proxy or URL, each with a type of its own.
        raise Unavailable(f"cannot set up the Anthropic client: {error}") from None
    if not (client.api_key or client.auth_token or client.credentials):
        raise Unavailable(
            "no Anthropic credentials. Set ANTHROPIC_API_KEY (to any text, for a --base-url "
            "server that needs no key), or add --offline to replay stored tool calls with no model"
        )
    return client


def _answer(message: "Message", model: str) -> Answer:
    if message.stop_reason is None:
        raise EOFError("the stream ended early")
    blocks = [
        {"type": "text", "text": block.text} if block.type == "text" else block.to_dict(mode="json")
        for block in message.content
        if block.type != "text" or block.text.strip()  # The API refuses to take blank text back.
    ]
    used = message.usage
    cached = used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    usage = Usage(used.input_tokens or 0, used.output_tokens or 0, *cached)
    return Answer(blocks, message.stop_reason, priced(usage, model))
