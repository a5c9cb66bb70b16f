"""Collects a command's output in bounded memory."""

import asyncio
import os
from pathlib import Path

_CHUNK = 1024 * 1024  # The most that a pipe can hold.
_ROOM_FOR_NOTICE = 64


class HeadAndTail:
    """Keeps the start and the end of a stream of bytes, and drops the middle past a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._total = 0
        self._tail = b""
        self.head = bytearray()

    @property
    def truncated(self) -> bool:
        return self._total > self._limit

    def add(self, data: bytes) -> None:
        self._total += len(data)
        self.head += data[: self._limit - len(self.head)]
        self._tail = (self._tail + data)[-min(self._limit, _CHUNK) :]

    def text(self) -> str:
        if not self.truncated:
            return self.head.decode(errors="replace")
        half = (self._limit - _ROOM_FOR_NOTICE) // 2
        notice = f"\n[... {self._total - 2 * half:,} bytes cut ...]\n".encode()
        return (self.head[:half] + notice + self._tail[-half:]).decode(errors="replace")


class Fifo:
    """Collects what one command writes, then drains what its background processes still write.

    Closing it with the command would kill a background server at its next log line.
    """

    def __init__(self, path: Path, output: HeadAndTail) -> None:
        os.mkfifo(path, 0o600)
        self._loop = asyncio.get_running_loop()
        self._output = output
        self._reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        # Without a writer of our own, the end of file would come before the command starts.
        self._writer: int | None = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        self._closed = False
        self._listen()

    def finish(self) -> None:
        """Take what is still in the pipe, and keep nothing after that."""
        if self._writer is not None:
            self._read()
            os.close(self._writer)
            self._writer = None

    def close(self) -> None:
        if not self._closed:
            self.finish()
            self._closed = True
            self._loop.remove_reader(self._reader)
            os.close(self._reader)

    def _listen(self) -> None:
        if not self._closed:
            self._loop.add_reader(self._reader, self._read)

    def _read(self) -> None:
        try:
            data = os.read(self._reader, _CHUNK)
        except BlockingIOError:
            return
        if self._writer is not None:
            self._output.add(data)
        elif data:
            # At a slow pace, so that a flood in the background costs other trials nothing.
            self._loop.remove_reader(self._reader)
            self._loop.call_later(0.01, self._listen)
        else:
            self.close()
