"""One runner process: a request goes in, events come out."""

import asyncio
import contextlib
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Event = Mapping[str, Any]

RUNNER = (sys.executable, "-P", "-m", "skilldesk_server.runner")

BAD_USAGE, COULD_NOT_FIND_OUT, INTERRUPTED = 2, 3, 130

_GRACE_SECONDS = 10
_MAX_LINE_BYTES = 16 * 1024 * 1024
_STDERR_BYTES = 600


@dataclass(frozen=True, slots=True)
class Ending:
    exit_code: int
    message: str
    runs: tuple[str, ...] = ()


async def run_child(
    argv: Sequence[str],
    buffers: Mapping[Path, str],
    on_event: Callable[[Event], None],
    cancelled: asyncio.Event,
    command: Sequence[str] = RUNNER,
    grace_seconds: float = _GRACE_SECONDS,
    folder: Path | None = None,
) -> Ending:
    """The child has ended by the time this returns or raises."""
    pipe = asyncio.subprocess.PIPE
    try:
        child = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, limit=_MAX_LINE_BYTES, cwd=folder
        )
    except OSError as error:
        return Ending(COULD_NOT_FIND_OUT, f"The runner could not start: {error}")
    assert child.stdin and child.stdout and child.stderr
    request = {"argv": argv, "buffers": {str(path): text for path, text in buffers.items()}}
    child.stdin.write(json.dumps(request).encode() + b"\n")
    stderr = bytearray()
    events = asyncio.create_task(_read_events(child.stdout, on_event))
    errors = asyncio.create_task(_keep_tail(child.stderr, stderr))
    cancel = asyncio.create_task(cancelled.wait())
    try:
        await asyncio.wait([events, cancel], return_when=asyncio.FIRST_COMPLETED)
    finally:
        cancel.cancel()
        child.stdin.close()  # This is how the runner is told to stop.
        await _end(child, grace_seconds)
        await asyncio.wait([events, errors], timeout=1)
        errors.cancel()
    if not events.cancel() and (ending := events.result()):
        return ending
    if cancelled.is_set():
        return Ending(INTERRUPTED, "Cancelled")
    last_words = stderr.decode(errors="replace").strip()
    message = f"The runner ended unexpectedly (status {child.returncode}); finished trials are kept"
    return Ending(COULD_NOT_FIND_OUT, f"{message}. {last_words}" if last_words else message)


async def _end(child: asyncio.subprocess.Process, grace_seconds: float) -> None:
    try:
        await asyncio.wait_for(child.wait(), grace_seconds)
    except TimeoutError:
        with contextlib.suppress(ProcessLookupError):
            child.kill()
        # `wait` also waits for the pipes, which a grandchild may hold open.
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(child.wait(), 1)


async def _read_events(
    stdout: asyncio.StreamReader, on_event: Callable[[Event], None]
) -> Ending | None:
    while not stdout.at_eof():
        try:
            event = json.loads(await stdout.readline())
        except ValueError:  # Not an event, or longer than any event.
            continue
        match event:
            case {"event": "finished" | "refused", "exit_code": int(code), "message": str(text)}:
                return Ending(code, text, tuple(event.get("runs", ())))
            case {"event": str()}:
                on_event(event)
    return None


async def _keep_tail(stream: asyncio.StreamReader, tail: bytearray) -> None:
    while chunk := await stream.read(65536):
        tail[:] = (tail + chunk)[-_STDERR_BYTES:]
