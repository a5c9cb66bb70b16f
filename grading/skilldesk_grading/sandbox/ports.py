"""The ports of a sandbox with its own network: one that is answered from outside, and low ones."""

import asyncio
import socket
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from skilldesk_grading.sandbox.protocol import SandboxError, Serve

# It takes a process of its own, as one with threads may not join the user namespace that owns the
# network.
_JOIN = """
import ctypes, fcntl, os, sys
NS_GET_USERNS = 0xB701
network = os.open(f"/proc/{sys.argv[1]}/ns/net", os.O_RDONLY)
setns = ctypes.CDLL(None, use_errno=True).setns
setns(fcntl.ioctl(network, NS_GET_USERNS), 0)  # Fails if it is ours already.
if setns(network, 0):
    sys.exit(os.strerror(ctypes.get_errno()))
"""
# A socket stays in the namespace where it was made, so no relay has to run in the sandbox.
_JOIN_AND_LISTEN = f"""{_JOIN}
import socket
listener = socket.create_server(("127.0.0.1", 0))
socket.send_fds(socket.socket(fileno=0), [b"."], [listener.fileno()])
"""
# Each network has its own value. A capability would not do: bwrap nests a second user namespace.
_JOIN_AND_OPEN = f"""{_JOIN}
os.write(os.open("/proc/sys/net/ipv4/ip_unprivileged_port_start", os.O_WRONLY), b"0")
"""


def open_low_ports(pid: int) -> None:
    """As Docker does, in that process's network. With a read-only /proc/sys they stay closed."""
    argv = [sys.executable, "-I", "-S", "-c", _JOIN_AND_OPEN, str(pid)]
    subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)


def listen_inside(pid: int) -> socket.socket:
    """A listening socket on the loopback of that process's network namespace."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        argv = [sys.executable, "-I", "-S", "-c", _JOIN_AND_LISTEN, str(pid)]
        done = subprocess.run(argv, stdin=theirs.fileno(), capture_output=True, text=True)
        if done.returncode:
            reason = done.stderr.strip().rpartition("\n")[2]
            raise SandboxError(f"Could not open a port in the sandbox: {reason}")
        return socket.socket(fileno=socket.recv_fds(ours, 1, 1)[1][0])


@asynccontextmanager
async def serving(listener: socket.socket, serve: Serve) -> AsyncIterator[None]:
    """No connection outlives the block."""
    tasks: set[asyncio.Task[None]] = set()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await serve(reader, writer)
        finally:
            writer.close()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.add(task := asyncio.create_task(answer(reader, writer)))
        task.add_done_callback(tasks.discard)

    server = await asyncio.start_server(accept, sock=listener)
    try:
        yield
    finally:
        server.close()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
