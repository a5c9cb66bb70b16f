"""Serves a trial's MCP tools to a client, over MCP's streamable HTTP without sessions.

It answers for `mcpMocks`, and passes calls on to a task's servers. It runs outside the sandbox. So
an image needs no Python, and the agent can learn a canned result only by a call.
"""

import asyncio
import json
import secrets
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

import h11

from skilldesk_grading.agents.clients.preset import McpServer
from skilldesk_grading.agents.clients.recorder import Recorder
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip
from skilldesk_grading.models.proxy import ClientConnection, Refused
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.tools.mocked import answer
from skilldesk_grading.tools.served import Result, ServedTool, TaskServers, result_text, text_result
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.mcp_mocks import MockTool
from skilldesk_schemas.results.trace import Call

# Newest first. A client of a later revision falls back to these, which begin with `initialize`.
_REVISIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
_RESULT_KEYS = ("content", "structuredContent", "isError")  # Those that all of them have.
_MAX_RECEIVED_BYTES = 8 * 1024 * 1024  # In one trial, whose calls are all kept.
_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _INVALID_PARAMS = -32700, -32600, -32601, -32602


Tool = MockTool | ServedTool


class _RpcError(Exception):
    """Its arguments are the code and the message."""


class ToolServer:
    def __init__(
        self,
        mocks: tuple[MockTool, ...],
        served: TaskServers | None = None,
        on_failure: Callable[[TrialError], None] = lambda _: None,
        drops_images: bool = False,
    ) -> None:
        self._served, self._on_failure, self._drops_images = served, on_failure, drops_images
        tools: list[Tool] = [*mocks, *(served.tools if served else ())]
        # Where the port is on the host's loopback, this keeps other programs from using it.
        self._root = f"/{secrets.token_hex(16)}/"
        self._servers: dict[str, dict[str, Tool]] = {}
        for tool in tools:
            self._servers.setdefault(tool.server, {})[tool.name] = tool
        self._listed: set[str] = set()
        self._answered: list[tuple[Tool, Any, str, bool]] = []  # Arguments, text, is it an error.
        self._received = 0

    def require_connected(self) -> None:
        """A client goes on without a server that it could not reach, and its agent would fail."""
        if name := next((name for name in self._servers if name not in self._listed), None):
            key = "mcp_servers" if self._served and self._served.tools else "mcpMocks"
            raise TrialError(
                f"it did not connect to `{name}` of `{key}`; see that no settings among the "
                "case's files turn that server off or give its name to another"
            )

    def add_missed(self, recorder: Recorder, recorded: Sequence[Call]) -> None:
        """Records the calls that the client's events lack, or a forbidden one could pass."""
        unseen = Counter(tool.full_name for tool, *_ in self._answered)
        unseen.subtract(call.tool for call in recorded)
        seen = {(call.tool, value_digest(call.input)) for call in recorded}

        def looks_seen(call: tuple[Tool, Any, str, bool]) -> bool:
            return (call[0].full_name, value_digest(call[1])) in seen

        for tool, arguments, text, is_error in sorted(self._answered, key=looks_seen):
            if unseen[tool.full_name] > 0:
                unseen[tool.full_name] -= 1
                id = f"mcp-{len(recorded) + 1}"
                recorder.call(id, tool.full_name, arguments)
                recorder.result(id, text, is_error)

    def addresses(self, port: int) -> tuple[McpServer, ...]:
        return tuple(
            McpServer(name, f"http://127.0.0.1:{port}{self._root}{name}", tuple(tools))
            for name, tools in self._servers.items()
        )

    @asynccontextmanager
    async def listening(self, sandbox: Sandbox) -> AsyncIterator[tuple[McpServer, ...]]:
        if not self._servers:
            yield ()
            return
        self._listed.clear()  # Each turn of a conversation starts the client anew.
        async with sandbox.listen(self.serve) as port:
            yield self.addresses(port)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Answers one request, and closes."""
        client = ClientConnection(reader, writer)
        with suppress(h11.ProtocolError, ConnectionError):
            try:
                status, reply = await self._reply(*await client.receive())
            except Refused as refusal:
                status, reply = refusal.args[0], _failure(None, _INVALID_REQUEST, refusal.args[1])
            except TrialError as error:
                self._on_failure(error)
                return
            await client.send_whole(status, json.dumps(reply).encode() if reply else b"")

    async def _reply(self, head: h11.Request, content: bytes) -> tuple[int, dict[str, Any] | None]:
        server = head.target.decode().removeprefix(self._root)
        if server not in self._servers or not head.target.startswith(b"/"):
            raise Refused(404, "There is no such server.")
        if head.method != b"POST":  # It sends nothing unasked, and has no session to end.
            raise Refused(405, "Only POST is served.")
        self._received += len(content)
        if self._received > _MAX_RECEIVED_BYTES:
            raise Refused(413, f"The requests are over {_MAX_RECEIVED_BYTES >> 20} MB, the limit.")
        try:
            message = json.loads(content)
        except (ValueError, RecursionError):
            return 400, _failure(None, _PARSE_ERROR, "The request is not JSON.")
        if not isinstance(message, dict):
            raise Refused(400, "The request is not one JSON-RPC message.")
        if "id" not in message or "method" not in message:
            return 202, None
        try:
            result = await self._result(server, message["method"], message.get("params") or {})
        except _RpcError as error:
            return 200, _failure(message["id"], *error.args)
        return 200, {"jsonrpc": "2.0", "id": message["id"], "result": result}

    async def _result(self, server: str, method: Any, params: Any) -> dict[str, Any]:
        if not isinstance(params, dict):
            raise _RpcError(_INVALID_PARAMS, "The parameters must be an object.")
        tools = self._servers[server]
        match method:
            case "initialize":
                asked = params.get("protocolVersion")
                advice = self._served and self._served.instructions.get(server)
                return {
                    **({"instructions": advice} if advice else {}),
                    "protocolVersion": asked if asked in _REVISIONS else _REVISIONS[0],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": server, "version": "1.0.0"},
                }
            case "ping":
                return {}
            case "tools/list":
                self._listed.add(server)
                return {"tools": list(map(_definition, tools.values()))}
            case "tools/call":
                if not (tool := tools.get(str(params.get("name")))):
                    raise _RpcError(_INVALID_PARAMS, "There is no such tool.")
                arguments = params.get("arguments") or {}
                result = await self._call(tool, arguments)
                text = clip(result_text(result), MAX_TOOL_RESULT_BYTES)
                self._answered.append((tool, arguments, text, result.get("isError", False)))
                return result
        raise _RpcError(_NO_METHOD, "Method not found")

    async def _call(self, tool: Tool, arguments: Any) -> Result:
        if isinstance(tool, MockTool):
            return text_result(*answer(tool, arguments)[1:])
        assert self._served
        result = await self._served.call(tool, arguments)
        if self._drops_images and any(block["type"] == "image" for block in result["content"]):
            raise TrialError(
                f"`{tool.full_name}` returned an image, which this client keeps from its model, "
                "so a score would not be the model's; set --agent to another",
                ("agent",),
            )
        return {key: result[key] for key in _RESULT_KEYS if key in result}


def _definition(tool: Tool) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema}


def _failure(id: Any, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}
