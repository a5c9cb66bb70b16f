"""The runner's end of a Python process on the host that answers one JSON request a line."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import Any

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.sandbox.protocol import HeadAndTail

Message = dict[str, Any]
_MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_DRAIN_S = 1  # A process that left the worker's group may hold its pipes for ever.


class WorkerError(TrialError):
    """The worker answered with an error, or exited."""


class WorkerProcess(asyncio.SubprocessProtocol):
    """A process that may hang, exit or print at any moment. `role` names it in messages."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, role: str, on_note: Callable[[Message], None]) -> None:
        self.printed = HeadAndTail(MAX_TOOL_RESULT_BYTES)
        self._role, self._on_note = role, on_note
        self._answers: asyncio.Queue[Message] = asyncio.Queue()
        self._partial = bytearray()
        self._closed = asyncio.Event()

    @asynccontextmanager
    async def running(self, module: str, *arguments: str) -> AsyncIterator[None]:
        """Run `module`, whose last argument is the pipe for `die_with_runner`. Kill it on exit."""
        with ExitStack() as stack:
            try:
                pipe = () if sys.platform == "win32" else os.pipe()
                for descriptor in pipe:
                    stack.callback(os.close, descriptor)
                argv = "-P", "-u", "-m", module, *arguments, *map(str, pipe[:1])
                # In a session of its own, so that Ctrl-C reaches only the runner.
                await asyncio.get_running_loop().subprocess_exec(
                    lambda: self, sys.executable, *argv, pass_fds=pipe[:1], start_new_session=True
                )
            except OSError as error:
                raise TrialError(f"could not start the {self._role}'s process: {error}") from None
            try:
                yield
            finally:
                await self.end()

    async def ask(self, **request: Any) -> Message:
        pipe = self._transport.get_pipe_transport(0)
        if isinstance(pipe, asyncio.WriteTransport) and not pipe.is_closing():
            pipe.write(json.dumps(request).encode() + b"\n")
        return await self.answer()

    async def answer(self) -> Message:
        message = await self._answers.get()
        if "error" in message:
            raise WorkerError(message["error"])
        return message

    async def end(self) -> None:
        self._kill()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), _DRAIN_S)
        finally:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self.printed.add(data)
            return
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._receive(line)
        elif len(self._partial) > _MAX_MESSAGE_BYTES:
            self._partial.clear()
            self._fail(
                f"the {self._role}'s answer is over {_MAX_MESSAGE_BYTES >> 20} MB, the limit"
            )

    def process_exited(self) -> None:
        self._kill()
        asyncio.get_running_loop().call_later(_DRAIN_S, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        code = self._transport.get_returncode() or 0
        how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
        self._fail(f"the {self._role}'s process {how}")
        self._closed.set()

    def _receive(self, line: bytearray) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):  # Printed as Python started, by a `sitecustomize`.
            self.printed.add(bytes(line) + b"\n")
        elif "note" in message:
            self._on_note(message["note"])
        else:
            self._answers.put_nowait(message)

    def _fail(self, reason: str) -> None:
        self._answers.put_nowait({"error": reason})

    def _kill(self) -> None:
        """Kill the process and all that it started."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._transport.kill()
            elif not self._closed.is_set():  # Later, the number could be another's.
                os.killpg(self._transport.get_pid(), signal.SIGKILL)
