"""The only way out of a client's sandbox: forwards its model requests, with the real key.

It takes one provider's model routes and no other, sends them to one address, and counts what they
use. The agent's shell can reach it too, so the run's caps are held here.
"""

import asyncio
import json
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import h11

from skilldesk_grading.core.errors import FatalError, Outage, TrialError
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.models.errors import Retryable, ServerError, Unreachable, classify
from skilldesk_grading.models.exchange import Exchange
from skilldesk_grading.models.provider import Meter
from skilldesk_grading.models.upstream import APIS, ReplyReader, Upstream, tool_names
from skilldesk_schemas.results.run import Usage

if TYPE_CHECKING:
    import httpx2

_MAX_BROKEN = 4
_MAX_REQUEST_BYTES = 64 * 1024 * 1024
_CREDENTIALS = (b"authorization", b"x-api-key", b"x-goog-api-key", b"api-key", b"cookie")
_OF_THE_CONNECTION = (
    *(b"host", b"connection", b"keep-alive", b"upgrade", b"expect", b"te", b"proxy-authorization"),
    *(b"content-length", b"transfer-encoding", b"accept-encoding", b"content-encoding"),
)


class ClientRequest(NamedTuple):
    target: str  # The path and the query, from the base URL on.
    headers: list[tuple[bytes, bytes]]
    content: bytes
    body: dict[str, Any]
    model: str
    tools: list[str]  # Their names.
    is_free: bool  # It only counts tokens.
    is_retry: bool = False  # The reply before it broke off.


class Refused(Exception):
    """Its arguments are the status and the message."""


class Proxy:
    def __init__(
        self,
        model: ModelChoice,
        upstream: Upstream | None,
        on_request: Callable[[ClientRequest], None],
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None],
        on_error: Callable[[TrialError], None],
    ) -> None:
        """`on_request` may raise a `TrialError`. Like any other, that goes to `on_error`."""
        self._model, self._upstream, self._api = model, upstream, APIS[model.provider]
        self._on_request, self._on_error = on_request, on_error
        self._on_usage, self._on_wait = on_usage, on_wait
        # Where the port is on the host's loopback, this keeps other programs from using it.
        self.key = f"placeholder-{secrets.token_hex(16)}"
        self._broken = 0  # Replies in a row.
        self._newest: _Forwarding | None = None  # The agent's: one for a title has no tools.
        self.asked_at: float | None = None  # While a request is unanswered.

    def url(self, port: int) -> str:
        return f"http://127.0.0.1:{port}{self._api.root}"

    @property
    def last_stop(self) -> str:
        """Why the agent's newest reply ended, if the server has said."""
        return self._newest.stop if self._newest else ""

    @property
    def ended_broken(self) -> bool:
        """The agent's newest reply broke off. A client may take the part for an answer."""
        return bool(self._newest and self._newest.was_cut and not self._newest.stop)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answers one request, and closes."""
        client = ClientConnection(reader, writer)
        with suppress(h11.ProtocolError, ConnectionError):
            try:
                await self._forward(self._checked(*await client.receive()), client)
            except Refused as refusal:
                status, message = refusal.args
                error = {"type": "invalid_request_error", "code": status, "message": message}
                await client.send_whole(status, json.dumps({"error": error}).encode())

    def _checked(self, head: h11.Request, content: bytes) -> ClientRequest:
        target = head.target.decode()
        path, _, query = target.removeprefix(self._api.root).partition("?")
        route = re.fullmatch(self._api.routes, path)
        if head.method != b"POST" or not route or not re.fullmatch(r"(beta=true|alt=sse)?", query):
            raise Refused(404, "The sandbox's proxy forwards only model requests.")
        if not any(
            self.key.encode() in value for name, value in head.headers if name in _CREDENTIALS
        ):
            raise Refused(401, "The sandbox's proxy takes only its own placeholder key.")
        try:
            body = json.loads(content)
            model = route.groupdict().get("model") or body["model"]
            tools = tool_names(body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Refused(400, "The request is not a model request.") from None
        dropped = (*_CREDENTIALS, *_OF_THE_CONNECTION)
        headers = [(name, value) for name, value in head.headers if name not in dropped]
        is_free = bool(route.groupdict().get("free"))
        target = target.removeprefix(self._api.root)
        tools = [] if is_free else tools
        is_retry = self.ended_broken
        return ClientRequest(target, headers, content, body, str(model), tools, is_free, is_retry)

    async def _forward(self, request: ClientRequest, client: "ClientConnection") -> None:
        try:
            self._on_request(request)
            if self._upstream is None:
                raise Refused(400, "Nothing is sent before the run begins.")
            model = replace(self._model, name=request.model)
            forwarding = _Forwarding(
                self._upstream, model, self._on_usage, self._on_wait, request, client
            )
            if request.tools:
                self._newest = forwarding
            asked_at = self.asked_at = time.monotonic()
            try:
                is_whole = await forwarding.run()
            finally:
                self.asked_at = None
            self._broken = 0 if is_whole else self._broken + 1
            if self._broken:
                self._on_wait(time.monotonic() - asked_at)  # An outage is not the agent's time.
            if self._broken >= _MAX_BROKEN:
                raise Outage(f"the model's reply broke off {self._broken} times in a row")
        except TrialError as error:
            self._on_error(error)
            await asyncio.Future()  # Until the client is ended, or it would only try again.


class _Forwarding(Exchange[bool]):
    """Its result says whether the client got a whole answer."""

    def __init__(
        self,
        upstream: Upstream,
        model: ModelChoice,
        on_usage: Callable[[Usage], None],
        on_wait: Callable[[float], None],
        request: ClientRequest,
        client: "ClientConnection",
    ) -> None:
        super().__init__(upstream, model, on_usage, on_wait)
        self._upstream, self._request, self._client = upstream, request, client
        self.stop, self.was_cut = "", False

    async def send(self, meter: Meter) -> bool:
        import httpx2

        request = self._request
        try:
            async with self._upstream.post(
                request.target, request.headers, request.content
            ) as response:
                if response.status_code >= 300:
                    await self._pass_on_refusal(response, meter)
                    return True
                meter.began, meter.is_free = True, request.is_free
                await self._stream(response, meter)
        except httpx2.HTTPError:
            if not meter.began:
                raise Unreachable(
                    f"cannot reach {self._upstream.host}; check the network and the base URL"
                ) from None
            # The client has part of the reply, so it must be the one to ask again.
            meter.was_cut = True
        self.was_cut = meter.was_cut
        return not meter.was_cut

    def request_text(self) -> str:
        return self._request.content.decode(errors="replace")

    def newest_text(self) -> str:
        body = self._request.body
        turns = body.get("messages") or body.get("input") or body.get("contents")
        return json.dumps(turns[-1] if isinstance(turns, list) else turns)

    async def _stream(self, response: "httpx2.Response", meter: Meter) -> None:
        reply = ReplyReader(self.model.provider, meter)
        headers = [
            pair for pair in response.headers.raw if pair[0].lower() not in _OF_THE_CONNECTION
        ]
        await self._client.send(
            h11.Response(
                status_code=response.status_code, headers=[*headers, (b"connection", b"close")]
            )
        )
        async for data in self._upstream.redacted_body(response):
            reply.feed(data)
            self.stop, self.was_cut = reply.stop, meter.was_cut
            if not (reply.fault and self._request.tools):  # The rest is read for its usage.
                await self._client.send(h11.Data(data))
        reply.finish()
        if reply.fault and self._request.tools:
            raise TrialError(reply.fault)
        await self._client.send(h11.EndOfMessage())

    async def _pass_on_refusal(self, response: "httpx2.Response", meter: Meter) -> None:
        """A client may mend a bad request, by dropping a feature or compacting its history."""
        text = self._upstream.redact((await response.aread()).decode(errors="replace"))
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = text
        error = ServerError(response.status_code, body, response.headers)
        fault = classify(error, self.model)
        ends_the_run = isinstance(fault, FatalError) and (
            self._request.tools or error.status in (401, 402)
        )
        if ends_the_run or (isinstance(fault, Retryable) and not self._request.is_free):
            raise error
        meter.is_free = True
        await self._client.send_whole(error.status, text.encode())


class ClientConnection:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer, self._http = reader, writer, h11.Connection(h11.SERVER)

    async def receive(self) -> tuple[h11.Request, bytes]:
        head, content = None, bytearray()
        while not isinstance(event := self._http.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                if self._http.they_are_waiting_for_100_continue:
                    await self.send(h11.InformationalResponse(status_code=100, headers=[]))
                self._http.receive_data(await self._reader.read(1 << 20))
            elif isinstance(event, h11.Request):
                head = event
            elif isinstance(event, h11.Data):
                content += event.data
            else:
                raise ConnectionError
            if len(content) > _MAX_REQUEST_BYTES:
                raise Refused(413, f"The request is over {_MAX_REQUEST_BYTES >> 20} MB, the limit.")
        assert head is not None
        return head, bytes(content)

    async def send(self, event: h11.Event) -> None:
        self._writer.write(self._http.send(event) or b"")
        await self._writer.drain()

    async def send_whole(self, status: int, content: bytes) -> None:
        headers = [("content-type", "application/json"), ("connection", "close")]
        for event in (
            h11.Response(status_code=status, headers=headers),
            h11.Data(content),
            h11.EndOfMessage(),
        ):
            await self.send(event)
