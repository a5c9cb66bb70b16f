"""Commands in a sandbox whose input and output are a byte stream to us, as inetd would start them.

They run beside the command that `Sandbox.run` has under way, and need only bash.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from shlex import quote

from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError, Spawn, Streams

_TIMEOUT_S = 30
# Its first connection takes our orders: each line starts the command on a new one.
_STARTER = """
call_back() {{ exec 3<>/dev/tcp/127.0.0.1/{port} && echo {token} >&3; }}
call_back || exit
while read -r <&3; do
    (call_back && exec "$BASH" -c {command} <&3 >&3 3>&-) &
done </dev/null >/dev/null 2>&1 &
"""


@asynccontextmanager
async def spawning_through_port(
    sandbox: Sandbox, command: str, env: Mapping[str, str]
) -> AsyncIterator[Spawn]:
    """`Sandbox.spawning`, for a sandbox whose `listen` needs nothing of an image."""
    token, arrived = secrets.token_hex(16), asyncio.Queue[Streams]()

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, ValueError):
            # Where the port is on the host's loopback, this keeps other programs out.
            if await reader.readline() == f"{token}\n".encode():
                arrived.put_nowait((reader, writer))
                await writer.wait_closed()

    async def next_connection() -> Streams:
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                return await arrived.get()
        except TimeoutError:
            raise SandboxError("The sandbox did not start a command") from None

    async def spawn() -> Streams:
        if starter.at_eof():
            raise SandboxError("The sandbox's processes were ended")
        orders.write(b"\n")
        return await next_connection()

    async with sandbox.listen(serve) as port:
        script = _STARTER.format(port=port, token=token, command=quote(command))
        done = await sandbox.run(script, timeout_s=_TIMEOUT_S, env=env)
        if done.exit_code != 0:
            raise SandboxError(f"Could not connect from the sandbox: {done.stdout.strip()}")
        starter, orders = await next_connection()
        yield spawn


def dialling(host: str, port: int) -> str:
    """A command that joins its input and output to that address, until either side closes."""
    # `wait -n` would miss a job that has already ended. `set -m` gives each job a process group.
    return f"""
        exec 3<>{quote(f"/dev/tcp/{host}/{port}")} 4<&0 || exit
        exec 2>/dev/null; set -m
        cat <&4 >&3 & sending=$!
        (cat <&3; kill $sending) & receiving=$!
        wait $sending; kill -- -$receiving
    """
