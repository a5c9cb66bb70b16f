"""The server behind the proxy, and what the proxy must know of each provider's wire format."""

import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.model import PROVIDERS
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.text import one_line
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.exchange import ModelServer
from skilldesk_grading.models.provider import (
    CONNECT_TIMEOUT_S,
    Meter,
    chat_usage,
    count,
    messages_usage,
    no_credentials,
)
from skilldesk_schemas.results.run import Usage

if TYPE_CHECKING:
    import httpx2

_GEMINI_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")
_SHORTEST_KEY = 20  # A local server's dummy key is a word that the model may well write.
_STOP = re.compile(rb'"(?:stop|finish)_reason":\s*"(\w+)"')
_WORTH_READING = re.compile(rb'usage|"error"|refusal|content_filter|finishReason|blockReason')


def _openai_usage(event: Any, _so_far: Usage | None) -> Usage | None:
    """Of Chat Completions, or of Responses."""
    usage = (event.get("response") or event).get("usage")
    if not usage or "prompt_tokens" in usage:
        return usage and chat_usage(usage)
    read = count(usage, "input_tokens_details", "cached_tokens")
    return Usage(count(usage, "input_tokens") - read, count(usage, "output_tokens"), read, 0, None)


def _gemini_usage(event: Any, _so_far: Usage | None) -> Usage | None:
    if not (usage := event.get("usageMetadata")):
        return None
    read = count(usage, "cachedContentTokenCount")
    output = count(usage, "candidatesTokenCount") + count(usage, "thoughtsTokenCount")
    return Usage(count(usage, "promptTokenCount") - read, output, read, 0, None)


def _openai_fault(event: Any) -> str | None:
    parts = (event.get("item") or {}).get("content") or ()
    why = next((part["refusal"] for part in parts if part["type"] == "refusal"), None)
    ending = (event.get("response") or {}).get("incomplete_details") or {}
    return _refused("content_filter" if ending.get("reason") == "content_filter" else why)


def _gemini_fault(event: Any) -> str | None:
    endings = [candidate.get("finishReason") for candidate in event.get("candidates", ())]
    if "MAX_TOKENS" in endings:
        return "the model's answer ran past the output limit"
    blocked = event.get("promptFeedback", {}).get("blockReason")
    return _refused(blocked or next((why for why in endings if why in _GEMINI_REFUSALS), None))


def _refused(why: str | None) -> str | None:
    return f"the model refused ({one_line(why, 300)})" if why else None


class Api(NamedTuple):
    url: str  # The vendor's own.
    root: str  # What a base URL ends in.
    routes: str  # A pattern, whose group `free` matches if nothing is billed.
    key_header: str
    usage: Callable[[Any, Usage | None], Usage | None]  # From an event, and what was known before.
    # Why a reply is no answer, if this event says so. The client would take it for one.
    fault: Callable[[Any], str | None] = lambda _event: None


APIS = {
    "anthropic": Api(
        "https://api.anthropic.com",
        "",
        r"/v1/messages(?P<free>/count_tokens)?",
        "x-api-key",
        messages_usage,
    ),
    "openai": Api(
        "https://api.openai.com/v1",
        "/v1",
        r"/chat/completions|/responses(/compact)?",
        "authorization",
        _openai_usage,
        _openai_fault,
    ),
    "gemini": Api(
        "https://generativelanguage.googleapis.com",
        "",
        r"/v1(beta)?/models/(?P<model>[\w.-]+):(generateContent|streamGenerateContent|(?P<free>countTokens))",
        "x-goog-api-key",
        _gemini_usage,
        _gemini_fault,
    ),
}


class Upstream(ModelServer):
    def __init__(self, provider: str, base_url: str | None, budget: Budget) -> None:
        """Raises `Unavailable` without a key."""
        api, variables = APIS[provider], PROVIDERS[provider]
        header, key = api.key_header, os.environ.get(variables.key, "").strip()
        if provider == "anthropic" and not key:  # As gateways take it.
            header, key = "authorization", os.environ.get("ANTHROPIC_AUTH_TOKEN", "").strip()
        if not key:
            raise no_credentials(provider)
        if key.startswith("sk-ant-oat"):
            message = f"skilldesk passes on no subscription's token; set {variables.key} to a key"
            raise Unavailable(message, (variables.key,))
        super().__init__(budget)
        self._secret = (("key", key),)
        self.url = (base_url or os.environ.get(variables.base_url) or api.url).rstrip("/")
        try:
            address = urlsplit(self.url)
            self.host, _ = address.netloc.rpartition("@")[2], address.port  # Reading it checks it.
        except ValueError:
            message = f"the base URL is no valid URL; check --base-url and {variables.base_url}"
            raise Unavailable(message, ("base_url",)) from None
        self._key = (
            header.encode(),
            (f"Bearer {key}" if header == "authorization" else key).encode(),
        )
        self._http: httpx2.AsyncClient | None = None

    def post(
        self, target: str, headers: list[tuple[bytes, bytes]], content: bytes
    ) -> "AbstractAsyncContextManager[httpx2.Response]":
        import httpx2

        self._http = self._http or httpx2.AsyncClient(
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT_S)
        )
        return self._http.stream(
            "POST", self.url + target, headers=[*headers, self._key], content=content
        )

    def redact(self, text: str) -> str:
        """Some servers quote the key that they refused, and the agent must not see it."""
        return redacted(text, self._secret)

    async def redacted_body(self, response: "httpx2.Response") -> AsyncIterator[bytes]:
        """In whole lines, so that no key is split. An error inside a stream may quote it."""
        [(_, key)], held = self._secret, b""
        secret = self._secret if len(key) >= _SHORTEST_KEY else ()
        async for data in response.aiter_bytes():
            lines, end, held = (held + data).rpartition(b"\n")
            if end:
                yield redacted(lines + end, secret)
        if held:
            yield redacted(held, secret)

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()


class ReplyReader:
    """Finds usage and faults in a reply's bytes: an event stream, or one JSON object."""

    def __init__(self, provider: str, meter: Meter) -> None:
        self._api, self._meter, self._unread = APIS[provider], meter, bytearray()
        self.fault: str | None = None
        self.stop = ""  # As Messages or Chat Completions names it.

    def feed(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data and not self._unread.lstrip().startswith((b"{", b"[")):
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._read(line)

    def finish(self) -> None:
        self._read(self._unread)

    def _read(self, text: bytearray) -> None:
        if found := _STOP.search(text):
            self.stop = found[1].decode()
        if _WORTH_READING.search(text):
            with suppress(ValueError, LookupError, AttributeError, TypeError, RecursionError):
                data = json.loads(text.removeprefix(b"data:"))
                for event in data if isinstance(data, list) else [data]:
                    meter = self._meter
                    meter.was_cut |= bool((event.get("response") or event).get("error"))
                    meter.usage = self._api.usage(event, meter.usage) or meter.usage
                    self.fault = self.fault or self._api.fault(event)


def tool_names(body: dict[str, Any]) -> list[str]:
    """The tools that a request offers. Codex declares some models' tools among the input."""
    inputs = body.get("input")
    holders = (
        [body, *(item for item in inputs if isinstance(item, dict))]
        if isinstance(inputs, list)
        else [body]
    )
    tools = [tool for holder in holders for tool in holder.get("tools") or ()]
    declared = (
        each
        for tool in tools
        for each in tool.get("functionDeclarations") or tool.get("tools") or [tool]
    )
    names = (
        (each.get("function") or each.get("custom") or each).get("name") or each.get("type")
        for each in declared
    )
    return [str(name) for name in names if name]  # Gemini's search has none, and is no turn.
