"""Regex searches under a time limit."""

import asyncio
import contextlib
import json
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process

from skilldesk_schemas.syntax.jsregex import flags_error, pattern_error

TIME_LIMIT_S = 2.0


class NoAnswer(Exception):
    """The search could not be made, so it neither matched nor missed."""


class Regexes:
    """One worker process for a whole run, replaced when it has to be killed."""

    def __init__(self) -> None:
        self._worker: Process | None = None
        self._turn = asyncio.Lock()

    async def search(self, pattern: str, flags: str, text: str) -> str | None:
        """The first match with some text around it, or None."""
        if reason := flags_error(flags) or pattern_error(pattern, flags):
            raise NoAnswer(reason)
        async with self._turn:
            try:
                reply = await self._ask(json.dumps([pattern, flags, text]).encode())
            except TimeoutError:
                await self.close()
                raise NoAnswer(
                    f"the match took over {TIME_LIMIT_S:g} s, the limit; simplify the pattern"
                ) from None
            except (OSError, ValueError):
                await self.close()
                raise NoAnswer("the regex engine crashed; simplify the pattern") from None
            except asyncio.CancelledError:
                await self.close()  # Or the next search would get this one's answer.
                raise
        if "error" in reply:
            raise NoAnswer(f"the pattern does not compile: {reply['error']}")
        return reply["near"]

    async def _ask(self, request: bytes) -> dict[str, str | None]:
        fresh = self._worker is None
        worker = self._worker = self._worker or await _start()
        assert worker.stdin and worker.stdout
        if fresh:
            await worker.stdout.readline()
        worker.stdin.write(request + b"\n")
        await worker.stdin.drain()
        async with asyncio.timeout(TIME_LIMIT_S):
            reply: dict[str, str | None] = json.loads(await worker.stdout.readline())
        return reply

    async def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            with contextlib.suppress(ProcessLookupError):
                worker.kill()
            await worker.communicate()


async def _start() -> Process:
    argv = sys.executable, "-P", "-m", f"{__package__}.regex_worker"
    # In a session of its own, so that Ctrl-C reaches only the runner.
    return await asyncio.create_subprocess_exec(
        *argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
    )
