"""Puts the server together, and reads the editor's messages from stdin.

pygls's own loop leaves a malformed request unanswered for ever, and goes deaf after a bad header.
"""

import asyncio
import contextlib
import gc
import importlib
import json
import logging
import pkgutil
import re
import sys
from typing import Any, BinaryIO

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.io_ import StdoutWriter

from skilldesk_server.lsp import features
from skilldesk_server.lsp.server import Server

# Anywhere in a line: a body whose header was bad runs straight into the next header.
_LENGTH = re.compile(rb"content-length:[ \t]*(\d{1,9})\s*\Z", re.IGNORECASE)
_CODES = types.ErrorCodes

_log = logging.getLogger(__name__)


def serve() -> int:
    server = Server()
    for module in pkgutil.iter_modules(features.__path__):
        importlib.import_module(f"{features.__name__}.{module.name}").register(server)
    _dispatch_commands(server)
    # Reading one message takes several thread switches. At the default of 5 ms each, keystrokes
    # would queue up behind a running check and be checked one by one.
    sys.setswitchinterval(0.0005)
    # Nodes form no cycles, yet by default a large file sets off a collection on every keystroke.
    gc.freeze()
    gc.set_threshold(50_000, 2, 2)
    gc.enable()
    server.protocol.set_writer(StdoutWriter(sys.stdout.buffer))
    sys.stdout = sys.stderr  # A stray print must not corrupt the stream.
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt, SystemExit):
        asyncio.run(_listen(server, sys.stdin.buffer))
    return 0 if server.was_shut_down else 1


def _dispatch_commands(server: Server) -> None:
    """Send `workspace/executeCommand` to async handlers that take the whole request."""

    async def execute(params: types.ExecuteCommandParams) -> object:
        handler = server.protocol.fm.commands.get(params.command)
        if handler is None:
            raise JsonRpcInvalidParams(f"There is no command `{params.command}`")
        return await handler(params)

    # With pygls's dispatcher, `$/cancelRequest` never reaches the command.
    server.take_over(types.WORKSPACE_EXECUTE_COMMAND, execute)


async def _listen(server: Server, stream: BinaryIO) -> None:
    """Until the stream ends."""
    loop = asyncio.get_running_loop()
    while (body := await loop.run_in_executor(server.thread_pool, _next_body, stream)) is not None:
        try:
            message = json.loads(body)
        except (ValueError, RecursionError) as error:
            _refuse(server, None, _CODES.ParseError, f"The message is not JSON: {error}")
        else:
            _receive(server, message)


def _next_body(stream: BinaryIO) -> bytes | None:
    length = None
    for line in stream:
        if match := _LENGTH.search(line):
            length = int(match[1])
        elif length is not None and line.isspace():
            return stream.read(length)
    return None


def _receive(server: Server, message: Any) -> None:
    match message:
        case {"jsonrpc": "2.0", "method": str(method), "id": int() | str() as request}:
            if server.was_shut_down:
                _refuse(server, request, _CODES.InvalidRequest, "The server has shut down")
            elif method != types.INITIALIZE and not server.is_initialized:
                _refuse(server, request, _CODES.ServerNotInitialized, "Send `initialize` first")
            elif not _handle(server, {"params": None, **message}):
                _refuse(server, request, _CODES.InvalidParams, f"Wrong params for `{method}`")
        case {"jsonrpc": "2.0", "method": str(method)} if "id" not in message:
            if server.is_initialized or method == types.EXIT:
                _handle(server, {"params": None, **message})
        case {"id": _} if "method" not in message and message.keys() & {"result", "error"}:
            _handle(server, message)
        case _:
            given = message.get("id") if isinstance(message, dict) else None
            given = given if isinstance(given, int | str) else None
            _refuse(server, given, _CODES.InvalidRequest, "This is no JSON-RPC 2.0 message")


def _handle(server: Server, message: dict[str, Any]) -> bool:
    """Whether the message had the shape that its method needs."""
    try:
        structured = server.protocol.structure_message(message)
    except JsonRpcException:  # pygls has logged why.
        return False
    try:
        server.protocol.handle_message(structured)
    except Exception:
        _log.exception("Could not handle a message")
    return True


def _refuse(server: Server, request: int | str | None, code: int, text: str) -> None:
    # Not through lsprotocol's type, which would leave out an id of null.
    error = {"code": code, "message": text}
    server.protocol._send_data({"jsonrpc": "2.0", "id": request, "error": error})
