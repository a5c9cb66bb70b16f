"""The one way to a model, for the agent and the judge: retries, output limits and the budget."""

import gc
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import cast

from skilldesk_grading.core.errors import InvalidInput, Unavailable, how_to_install
from skilldesk_grading.core.messages import Reply, Request, message_json
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.core.text import one_line
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.errors import ServerError
from skilldesk_grading.models.exchange import Exchange, ModelServer
from skilldesk_grading.models.images import (
    MAX_IMAGES,
    blames_images,
    images_in,
    refuses_all_images,
    with_newest_images,
)
from skilldesk_grading.models.provider import Meter, Provider
from skilldesk_grading.models.upstream import Upstream
from skilldesk_schemas.results.run import Usage

_FEWEST_TOKENS, _USUAL_TOKENS, _MOST_TOKENS = 500, 32_000, 128_000
_SIZE = r"max_(completion_|new_|output_)?tokens|in the completion|maximum tokens"
_SCHEMA = r"response_format|json_schema|output_config|structured.output"


# Each provider's module in this package, and its class. A module is slow to import, with its SDK.
_CLASSES = {
    "anthropic": ("anthropic", "AnthropicProvider"),
    "openai": ("openai", "OpenAIProvider"),
    "bedrock": ("anthropic", "BedrockProvider"),
    "vertex": ("anthropic", "VertexProvider"),
}


@dataclass(slots=True)
class _Abilities:
    """What the server's answers have shown about one model."""

    max_tokens: int | None
    may_grow: bool
    takes_schema: bool = True
    blind: str = ""  # Why it takes no images.


class _Connection(ModelServer):
    def __init__(self, provider: Provider, budget: Budget) -> None:
        super().__init__(budget)
        self.provider, self.abilities = provider, dict[ModelChoice, _Abilities]()


class _Question(Exchange[Reply]):
    """A request of our own, which can be changed to suit the server."""

    def __init__(
        self,
        connection: _Connection,
        model: ModelChoice,
        request: Request,
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None],
    ) -> None:
        super().__init__(connection, model, on_usage, on_wait)
        self._provider = connection.provider
        size = model.max_output_tokens or connection.provider.output_limit(model)
        first = _Abilities(size, may_grow=not model.max_output_tokens)
        self._known = known = connection.abilities.setdefault(model, first)
        schema = request.json_schema if known.takes_schema else None
        self._request = request._replace(max_tokens=known.max_tokens, json_schema=schema)
        self._request = with_newest_images(self._request, MAX_IMAGES, "newer ones took its place")
        self._schema, self._blind, self._stays_blind = schema, "", False
        self._renewed = self._dropped_schema = False
        if known.blind:
            self._drop_images(known.blind)

    async def send(self, meter: Meter) -> Reply:
        reply = await self._provider.ask_once(self.model, self._request, meter)
        self._learn(reply)
        return reply._replace(blind=self._blind)

    def request_text(self) -> str:
        return repr(self._request)

    def newest_text(self) -> str:
        return json.dumps(message_json(self._request.messages[-1]))

    def adapt(self, error: ServerError, *, fatal: bool) -> bool:
        request = self._request
        if error.status == 401 and not self._renewed:
            self._renewed = True
            return self._provider.renew_credentials()
        if images_in(request) and blames_images(error):
            return self._without_images(error)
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
        # A server that takes only text may just call the message malformed.
        return bool(images_in(request)) and error.rejects() and self._without_images(error)

    def _without_images(self, error: ServerError) -> bool:
        self._request = self._request._replace(json_schema=self._schema)  # It was not at fault.
        self._dropped_schema, self._stays_blind = False, refuses_all_images(error)
        self._drop_images(f"`{self.model.name}` refused images ({one_line(error.message, 160)})")
        return True

    def _drop_images(self, reason: str) -> None:
        self._request, self._blind = with_newest_images(self._request, 0, reason), reason

    def _learn(self, reply: Reply) -> None:
        known = self._known
        if self._stays_blind:
            known.blind = self._blind
        if self._dropped_schema:
            known.takes_schema = False
        if reply.stop == "cut" and known.may_grow and self._request.max_tokens == known.max_tokens:
            known.max_tokens = min(2 * (known.max_tokens or _USUAL_TOKENS // 2), _MOST_TOKENS)


class Models:
    """The way to every model of a run."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._connections: dict[tuple[str, str | None], _Connection] = {}
        self._upstreams: dict[tuple[str, str | None], Upstream] = {}

    def server(self, model: ModelChoice) -> str:
        """The URL that would be asked. Raises `Unavailable` without credentials."""
        if model.login:  # The client knows its vendor's address, and needs nothing of ours.
            _check_url(model.provider, model.base_url)
            return model.base_url or f"login://{model.client}"
        return self.upstream(model).url if model.client else self._connection(model).provider.server

    def upstream(self, model: ModelChoice) -> Upstream:
        """Where the proxy sends a client's requests."""
        key = model.provider, model.base_url
        if key not in self._upstreams:
            _check_url(*key)
            self._upstreams[key] = Upstream(*key, self.budget)
        return self._upstreams[key]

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
        return await _Question(self._connection(model), model, request, on_usage, on_wait).run()

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.provider.close()
        for upstream in self._upstreams.values():
            await upstream.close()

    def _connection(self, model: ModelChoice) -> _Connection:
        key = model.provider, model.base_url
        if key not in self._connections:
            self._connections[key] = _Connection(_open(*key), self.budget)
        return self._connections[key]


def require_credentials(model: ModelChoice) -> None:
    Models(Budget()).server(model)  # It asks no model, so there is nothing to close.


def preload(provider: str) -> None:
    """Do now all the slow imports that the first request would otherwise wait for."""
    if provider in _CLASSES:
        _load(_CLASSES[provider][0])
    import_module("genai_prices.data")


def require_extra(provider: str) -> None:
    if extra := PROVIDERS[provider].cloud_module:
        try:
            import_module(extra)
        except ImportError:
            title = PROVIDERS[provider].title
            message = f"{title} needs the `{provider}` extra; {how_to_install(provider)}"
            raise Unavailable(message) from None


@cache
def _load(module: str) -> ModuleType:
    """Without the garbage collector, which would scan the SDK's thousands of classes in vain."""
    gc.disable()
    try:
        loaded = import_module(f"{__package__}.{module}")
        gc.freeze()
        return loaded
    finally:
        gc.enable()


def _check_url(provider: str, base_url: str | None) -> None:
    about = PROVIDERS[provider]
    url = base_url if base_url is not None else os.environ.get(about.base_url)
    if url is not None and not re.match(r"https?://[^/\s]", url):
        source, remedy = ("--base-url", "base_url") if base_url else (about.base_url,) * 2
        raise InvalidInput(f"{source} `{url}` must start with http:// or https://", (remedy,))


def _open(provider: str, base_url: str | None) -> Provider:
    about, (module, name) = PROVIDERS[provider], _CLASSES[provider]
    _check_url(provider, base_url)
    require_extra(provider)
    create = getattr(_load(module), name)
    try:
        return cast(Provider, create(base_url))
    except Unavailable:
        raise
    except Exception as error:  # A bad profile, proxy or URL, each with a type of its own.
        raise Unavailable(f"cannot set up the {about.title} client: {error}") from None
