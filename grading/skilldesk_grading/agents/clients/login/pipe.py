"""A client's input that stays open, where the sandbox gives a command all its input at once."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path


def reading_from(path: Path, command: list[str]) -> list[str]:
    """The pipe loses its name before the client starts, so that no agent can speak as the user."""
    return ["/bin/sh", "-c", 'exec <"$0" && command -p rm "$0" && exec "$@"', str(path), *command]


@asynccontextmanager
async def named_pipe(path: Path) -> AsyncIterator[asyncio.WriteTransport]:
    os.mkfifo(path, 0o600)
    # Without a reader of our own, it could not be opened before the client has started.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb"), path.open("wb", 0) as end:
        pipe, _ = await asyncio.get_running_loop().connect_write_pipe(asyncio.Protocol, end)
        try:
            yield pipe
        finally:
            if not pipe.is_closing() or pipe.get_write_buffer_size():
                pipe.abort()
