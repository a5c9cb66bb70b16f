"""A session with one of a task's MCP servers: MCP's own client, over streams into the sandbox.

The SDK is slow to import, so only a trial that has such a server imports this.
"""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.message import SessionMessage

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.mcp import TaskServer
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import unless_cancelled
from skilldesk_grading.sandbox.ports import serving
from skilldesk_grading.sandbox.protocol import SandboxError, Spawn

Json = dict[str, Any]

_MAX_TOOLS = 500
_MAX_ANSWER_BYTES = 32 * 1024 * 1024
_RETRY_S = 0.25
_CHUNK = 65536

for _name in ("mcp", "client"):  # The SDK's. Without a handler, they would print to the terminal.
    logging.getLogger(_name).addHandler(logging.NullHandler())


class ServerFailed(Exception):
    """The message follows the server's name."""


class Connection:
    def __init__(self, server: TaskServer, spawn: Spawn) -> None:
        """`spawn` starts a stdio server, or else connects to the server's address."""
        self._server, self._spawn = server, spawn
        self._client: Client | None = None
        self._ready, self._ended = asyncio.Event(), asyncio.Event()
        self._why = ""  # It ended.
        self._last_try = ""  # What went wrong in it.
        self._received = 0  # Since the last request.
        self.tools: list[Json] = []
        self.instructions = ""

    @asynccontextmanager
    async def opened(self, timeout_s: float) -> AsyncIterator[None]:
        # In a task of its own, since the SDK answers a broken connection by cancelling its caller.
        holder = asyncio.create_task(unless_cancelled(self._hold(), self._ended))
        try:
            try:
                async with asyncio.timeout(timeout_s):
                    await unless_cancelled(self._ready.wait(), self._ended)
            except TimeoutError:
                self._end(f"did not answer within {timeout_s:g} s{self._last_try}")
            if self._ended.is_set():
                raise ServerFailed(self._why)
            yield
        finally:
            self._end("was closed")
            await asyncio.gather(holder, return_exceptions=True)

    async def call(self, tool: str, arguments: Json, timeout_s: float) -> Json:
        """MCP's result of the call. An error that the server itself answers with is one too."""
        try:
            result = await self._ask(
                lambda client: client.call_tool(tool, arguments), f"a call of `{tool}`", timeout_s
            )
        except MCPError as error:
            return {"content": [{"type": "text", "text": error.message}], "isError": True}
        return _json(result)

    async def require_alive(self, timeout_s: float) -> None:
        with suppress(MCPError):  # That is an answer too.
            await self._ask(lambda client: client.list_tools(), "the last check", timeout_s)

    async def _ask(self, request: Callable[[Client], Any], what: str, timeout_s: float) -> Any:
        assert self._client
        self._received = 0
        try:
            if not self._ended.is_set():
                async with asyncio.timeout(timeout_s):
                    result = await unless_cancelled(request(self._client), self._ended)
        except TimeoutError:
            self._end(f"did not answer {what} within {timeout_s:g} s")
        except MCPError as error:
            if isinstance(error, ConnectionClosedError) or error.code == types.PARSE_ERROR:
                self._end(_trouble(error))
            elif not self._ended.is_set():
                raise
        except Exception as error:
            self._end(_trouble(error))
        if self._ended.is_set():
            raise ServerFailed(self._why)
        return result

    def _end(self, why: str) -> None:
        self._why = self._why or why
        self._ended.set()

    async def _hold(self) -> None:
        while not self._ended.is_set():
            try:
                # Servers in use know the handshake, and small ones stumble over the newer probe.
                async with Client(
                    self._transport(), mode="legacy", cache=None, validate_tool_results=False
                ) as client:
                    self.tools = await _tools_of(client)
                    self._client, self.instructions = client, client.instructions or ""
                    self._ready.set()
                    await self._ended.wait()
            except Exception as error:
                is_final = self._server.command or isinstance(_first(error), ServerFailed)
                if is_final or self._ready.is_set():
                    self._end(_trouble(error))
                elif "CERTIFICATE_VERIFY_FAILED" in str(_first(error)):
                    self._end("has a certificate that this machine does not trust")
                await asyncio.sleep(_RETRY_S)  # It may still be starting.

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        return self._over_stdio() if self._server.command else self._over_http()

    async def _read(self, reader: asyncio.StreamReader) -> bytes:
        with suppress(ConnectionError):
            data = await reader.read(_CHUNK)
            self._received += len(data)
            if self._received <= _MAX_ANSWER_BYTES:
                return data
            self._end(f"sent over {_MAX_ANSWER_BYTES >> 20} MB at once, the limit")
        return b""

    @asynccontextmanager
    async def _over_stdio(self) -> AsyncIterator[Any]:
        """The SDK's own transport would start the server on this machine."""
        reader, writer = await self._spawn()
        to_session, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
        outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()

        async def receive() -> None:
            unread = bytearray()
            while data := await self._read(reader):
                unread += data
                *lines, unread = unread.split(b"\n") if b"\n" in data else [unread]
                for line in lines:
                    with suppress(ValueError):  # Clients pass over a server's stray prints.
                        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                        await to_session.send(SessionMessage(message))
            self._end("ended")

        async def send() -> None:
            async for each in from_session:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                writer.write(f"{text}\n".encode())

        try:
            async with (
                to_session,
                incoming,
                outgoing,
                from_session,
                anyio.create_task_group() as group,
            ):
                group.start_soon(receive)
                group.start_soon(send)
                yield incoming, outgoing
                group.cancel_scope.cancel()
        finally:
            writer.close()

    @asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        server, listener = self._server, socket.create_server(("127.0.0.1", 0))
        http = httpx2.AsyncClient(
            transport=_ThroughPort(listener.getsockname()[1]),
            headers=server.header_values(),
            timeout=None,
            trust_env=False,  # A proxy would be reached from this machine.
            event_hooks={"response": [self._check_status]},
        )
        async with serving(listener, self._forward):
            if server.transport == "sse":
                async with sse_client(
                    server.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=None
                ) as streams:
                    yield streams
            else:
                async with (
                    http,
                    streamable_http_client(
                        server.url,
                        http_client=http,
                        terminate_on_close=False,
                        max_sse_event_size=None,
                    ) as streams,
                ):
                    yield streams

    async def _check_status(self, response: httpx2.Response) -> None:
        """The SDK would make these the error of one call, which the agent would be scored on."""
        is_optional = response.request.method == "GET" and self._server.transport != "sse"
        if not response.is_error or is_optional:
            return
        status = f"answered with HTTP status {response.status_code}"
        if self._ready.is_set():
            if response.status_code != httpx2.codes.BAD_REQUEST:  # That may be the call's fault.
                self._end(status)
        elif response.is_server_error:
            self._last_try = f" (it {status})"
        else:
            self._end(status)

    async def _forward(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            from_server, to_server = await self._spawn()
        except SandboxError as error:
            return self._end(f"could not be reached ({error})")

        async def send() -> None:
            with suppress(ConnectionError):
                while data := await reader.read(_CHUNK):
                    to_server.write(data)
            to_server.close()

        sending = asyncio.create_task(send())
        try:
            while data := await self._read(from_server):
                writer.write(data)
        finally:
            sending.cancel()
            to_server.close()


class _ThroughPort(httpx2.AsyncHTTPTransport):
    """Sends every request to one port here, with the Host header and TLS name of its own URL."""

    def __init__(self, port: int) -> None:
        # A server closes an idle connection after seconds, and word of that is slow to get here.
        super().__init__(limits=httpx2.Limits(keepalive_expiry=1))
        self._port = port

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await super().handle_async_request(
            httpx2.Request(
                request.method,
                request.url.copy_with(host="127.0.0.1", port=self._port),
                headers=request.headers,
                stream=request.stream,
                extensions={**request.extensions, "sni_hostname": request.url.host},
            )
        )


async def _tools_of(client: Client) -> list[Json]:
    tools: list[Json] = []
    cursor = None
    while client.server_capabilities.tools is not None:
        page = await client.list_tools(cursor=cursor)
        tools += map(_json, page.tools)
        if len(tools) > _MAX_TOOLS:
            raise ServerFailed(f"has over {_MAX_TOOLS} tools, the limit")
        if not (cursor := page.next_cursor):
            break
    return tools


def _json(model: Any) -> Json:
    return dict(model.model_dump(mode="json", by_alias=True, exclude_none=True))


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _trouble(error: BaseException) -> str:
    error = _first(error)
    if isinstance(error, ServerFailed):
        return str(error)
    if isinstance(error, TrialError):
        return f"could not be reached ({error})"
    if isinstance(error, ConnectionClosedError | httpx2.TransportError):
        return "closed the connection"
    return f"gave an answer that cannot be used ({one_line(str(error), 200)})"
