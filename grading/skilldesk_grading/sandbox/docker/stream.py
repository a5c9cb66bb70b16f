"""The two-way connection to a process in a container."""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from skilldesk_grading.sandbox.docker.engine import TIMEOUT_S

STDOUT, STDERR = 1, 2
_HEADER = struct.Struct(">BxxxL")
_CHUNK = 256 * 1024


class Stream:
    """Docker's multiplexed stdin, stdout and stderr of one process.

    The process must wait for input before it writes, because the SDK may drop bytes that arrive
    with the HTTP headers.
    """

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        # The SDK gives a file for plain sockets, and something like a socket for the rest.
        self._socket = getattr(attached, "_sock", attached)
        self._buffer = bytearray()

    def send(self, data: bytes) -> None:
        self._socket.settimeout(TIMEOUT_S)
        for start in range(0, len(data), _CHUNK):
            self._socket.sendall(data[start : start + _CHUNK])

    def receive(self, timeout_s: float) -> tuple[int, bytes] | None:
        """A channel and its next bytes, or None at the end. A `TimeoutError` loses nothing."""
        self._socket.settimeout(timeout_s)
        while True:
            if len(self._buffer) >= _HEADER.size:
                channel, size = _HEADER.unpack_from(self._buffer)
                if len(self._buffer) >= (end := _HEADER.size + size):
                    data = bytes(self._buffer[_HEADER.size : end])
                    del self._buffer[:end]
                    return channel, data
            try:
                more = self._socket.recv(_CHUNK)
            except ConnectionResetError:
                return None
            if not more:
                return None
            self._buffer += more

    def close(self) -> None:
        # The response and the socket refer to each other, so neither would be freed in time.
        for part in (getattr(self._attached, "_response", None), self._socket):
            with suppress(OSError, ValueError):
                if part is not None:
                    part.close()


class UpToMark:
    """Passes output on until a mark, and keeps the line that follows it."""

    def __init__(self, mark: bytes, add: Callable[[bytes], None]) -> None:
        self._mark, self._add = mark, add
        self._held = b""
        self.line: bytes | None = None

    def feed(self, data: bytes) -> None:
        if self.line is not None:
            return
        data = self._held + data
        start = data.find(self._mark)
        if start < 0:  # The mark may be split over two reads.
            start = max(0, len(data) - len(self._mark))
        elif b"\n" in data[start:]:
            self.line = data[start + len(self._mark) :].partition(b"\n")[0]
        self._add(data[:start])
        self._held = data[start:]

    def flush(self) -> None:
        if not self._held.startswith(self._mark):
            self._add(self._held)
        self._held = b""
