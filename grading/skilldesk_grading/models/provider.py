"""What each model API must offer, and what they all share."""

import json
from dataclasses import dataclass
from typing import Any, Protocol

from skilldesk_grading.core.errors import NoCredentials
from skilldesk_grading.core.messages import Reply, Request, ToolCall
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_schemas.results.run import Usage

CONNECT_TIMEOUT_S = 10.0


@dataclass(slots=True)
class Meter:
    """What a request has used so far. It outlasts a stream that breaks or is cancelled."""

    began: bool = False  # The server took the request, and so may bill it.
    usage: Usage | None = None  # As last announced. Its cost is None unless the server names one.
    is_free: bool = False  # The server bills nothing for it.
    was_cut: bool = False  # Its reply broke off, and was passed on as it was.


class Provider(Protocol):
    """One server, through its SDK. Creating it raises `Unavailable` without credentials."""

    server: str

    def output_limit(self, model: ModelChoice) -> int | None:
        """The `max_tokens` to try first. None leaves it to the server."""

    def renew_credentials(self) -> bool:
        """After a 401: whether the next request would carry a fresh token."""

    async def ask_once(self, model: ModelChoice, request: Request, meter: Meter) -> Reply:
        """Raises `ServerError`, `Retryable` or `FatalError`."""

    async def close(self) -> None: ...


def no_credentials(provider: str, otherwise: str = "") -> NoCredentials:
    title, key = PROVIDERS[provider].title, PROVIDERS[provider].key
    brief = f"no {title} credentials: set {key}{otherwise}"
    otherwise = otherwise or " (to any text, for a server that needs no key)"
    return NoCredentials(f"no {title} credentials. Set {key}{otherwise}", (key,), brief=brief)


def tool_call(id: str, name: str, arguments: str) -> ToolCall:
    """Arguments that are not JSON stay text, so that the tool can tell the model what it takes."""
    try:
        return ToolCall(id, name, json.loads(arguments.strip() or "{}"))
    except (ValueError, RecursionError):
        return ToolCall(id, name, arguments)


def count(usage: Any, *path: str) -> int:
    """A number of tokens from a server's report, where any level may be absent or null."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(0, int(usage)) if isinstance(usage, int | float) else 0


def chat_usage(usage: dict[str, Any]) -> Usage:
    read = count(usage, "prompt_tokens_details", "cached_tokens")
    written = count(usage, "prompt_tokens_details", "cache_write_tokens")
    fresh = max(0, count(usage, "prompt_tokens") - read - written)
    cost = usage.get("cost")  # OpenRouter names what it charged.
    known = float(cost) if isinstance(cost, int | float) and cost >= 0 else None
    return Usage(fresh, count(usage, "completion_tokens"), read, written, known)


def messages_usage(event: Any, so_far: Usage | None) -> Usage | None:
    """From an event of the Messages API. Each has the whole output, but may omit the input."""
    if not (usage := (event.get("message") or event).get("usage")):
        return so_far
    known = so_far or Usage()
    return Usage(
        count(usage, "input_tokens") or known.input_tokens,
        count(usage, "output_tokens"),
        count(usage, "cache_read_input_tokens") or known.cache_read_tokens,
        count(usage, "cache_creation_input_tokens") or known.cache_write_tokens,
        cost_usd=None,
    )
