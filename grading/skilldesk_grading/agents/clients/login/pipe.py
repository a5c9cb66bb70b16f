"""A client's input that stays open, where the sandbox gives a command all its input at once.

On macOS, kqueue reports a named pipe's events wrongly, so no event loop may watch this one:
asyncio would close it after one write, and the client would never see its end.
"""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

_RETRY_S = 0.005


def reading_from(path: Path, command: list[str]) -> list[str]:
    """The pipe loses its name before the client starts, so that no agent can speak as the user."""
    script = 'exec 3<"$0" && command -p rm "$0" && exec "$@" < <(command -p cat <&3) 3<&-'
    return ["bash", "-pc", script, str(path), *command]


class NamedPipe:
    """The writing end. No call waits for the client to read."""

    def __init__(self, end: FileIO) -> None:
        self._end, self._unsent, self._is_closing = end, bytearray(), False
        os.set_blocking(end.fileno(), False)

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._send()

    def close(self) -> None:
        """Once all is sent."""
        self._is_closing = True
        self._send()

    def _send(self) -> None:
        if self._end.closed:
            return
        del self._unsent[: self._end.write(self._unsent) or 0]
        if self._unsent:
            asyncio.get_running_loop().call_later(_RETRY_S, self._send)
        elif self._is_closing:
            self._end.close()


@contextmanager
def named_pipe(path: Path) -> Iterator[NamedPipe]:
    os.mkfifo(path, 0o600)
    # Without a reader of our own, it could not be opened before the client has started.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"), path.open("wb", 0) as end:
        yield NamedPipe(end)
