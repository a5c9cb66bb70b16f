"""`Sandbox.spawning` in a container: each command is an exec, whose stream a thread carries."""

import asyncio
import select
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from shlex import join, quote
from threading import Event

from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox.docker.container import Container
from skilldesk_grading.sandbox.docker.engine import STDOUT, Stream
from skilldesk_grading.sandbox.protocol import Spawn, Streams

_POLL_S = 0.01
_CHUNK = 65536


@asynccontextmanager
async def spawning_in(
    container: Container, user: str | None, command: str, env: Mapping[str, str]
) -> AsyncIterator[Spawn]:
    image, stop = container.image, Event()
    variables = join(f"{name}={value}" for name, value in env.items())
    script = f"""
        {image.set_home}
        cd {quote(image.workdir)} && exec env -- {variables} "$BASH" -c {quote(command)}
    """
    carriers: list[asyncio.Task[None]] = []
    writers: list[asyncio.StreamWriter] = []

    async def spawn() -> Streams:
        stream = await finish_in_thread(lambda: container.spawn(script, user or image.user))
        ours, theirs = socket.socketpair()
        carriers.append(
            asyncio.create_task(finish_in_thread(partial(_carry, stream, theirs, stop)))
        )
        reader, writer = await asyncio.open_connection(sock=ours)
        writers.append(writer)
        return reader, writer

    try:
        yield spawn
    finally:
        stop.set()
        for writer in writers:
            writer.transport.abort()
        await asyncio.gather(*carriers, return_exceptions=True)


def _carry(stream: Stream, peer: socket.socket, stop: Event) -> None:
    """Until either side closes. Blocks."""
    with closing(stream), peer, suppress(OSError):
        while not stop.is_set():
            with suppress(TimeoutError):
                if (frame := stream.receive(_POLL_S)) is None:
                    return
                if frame[0] == STDOUT:
                    peer.sendall(frame[1])
            while select.select([peer], [], [], 0)[0]:
                if not (data := peer.recv(_CHUNK)):
                    return
                stream.send(data)
