"""Runs a sandbox's jobs through one long-lived Bash. Killing it kills all that they started."""

import asyncio
import os
import select
import socket
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox.process_tree import STOP_TIMEOUT_S
from skilldesk_grading.sandbox.protocol import PIPE_BYTES, HeadAndTail, Limit, SandboxError

# The trap lets the loop outlive a job's `kill 0`. Unlike an ignored signal, it is not inherited.
LOOP = """
trap : HUP INT QUIT TERM USR1 USR2
exec 2>/dev/null
echo ready
while read -r job; do (. "$job"); echo $?; done
"""
START_TIMEOUT_S = 30
_WATCH_INTERVAL_S = 0.05
_BUSY_INTERVAL_S = 0.001


class Launcher(Protocol):
    """Starts, measures and kills the supervisor's shell. Each kind of isolation has one."""

    root: str  # The folder's root, as a job sees it.
    control: str  # The control folder, as a job sees it.

    def start(self) -> subprocess.Popen[bytes]:
        """Start `LOOP` through `spawn`."""

    def finish_starting(self) -> None:
        """Called once the loop is ready, and before its first job. May block."""

    def limit_passed(self) -> Limit | None:
        """Measure the running loop's processes. May block."""

    def listening_socket(self) -> socket.socket:
        """A new one on the running loop's loopback. May block."""

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        """Block until the loop and all that it started have ended."""


def environment(root: str, path: str) -> dict[str, str]:
    return {
        "PATH": path,
        "HOME": f"{root}/home/agent",
        "TMPDIR": f"{root}/tmp",
        "USER": "agent",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "TAR_OPTIONS": "--no-same-owner",  # As root, tar would fail for want of a capability.
    }


def spawn(argv: Sequence[str], env: Mapping[str, str], fd: int) -> subprocess.Popen[bytes]:
    """Start a process, and hand descriptor `fd` over to it."""
    try:
        return subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd="/",
            pass_fds=[fd],
            start_new_session=True,
            umask=0o022,  # As in a container. The modes of outputs can be asserted.
        )
    finally:
        os.close(fd)


def wait_until_ready(process: subprocess.Popen[bytes]) -> None:
    assert process.stdout
    poll = select.poll()
    poll.register(process.stdout, select.POLLIN)
    said = b""
    while not said.endswith(b"ready\n"):
        if not poll.poll(START_TIMEOUT_S * 1000) or not (more := process.stdout.read(4096)):
            raise SandboxError(said.decode(errors="replace").strip() or "it did not answer")
        said += more


def release(launcher: Launcher, process: subprocess.Popen[bytes]) -> None:
    with process:  # Closes the pipes and reaps it.
        launcher.kill(process)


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
        self._look()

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

    def _look(self) -> None:
        """On macOS, kqueue reports neither a FIFO's end nor a write that overfills its 8 KB."""
        if not self._closed:
            is_busy = self._read() and self._writer is not None
            self._loop.call_later(_BUSY_INTERVAL_S if is_busy else _WATCH_INTERVAL_S, self._look)

    def _read(self) -> bool:
        try:
            data = os.read(self._reader, PIPE_BYTES)
        except BlockingIOError:
            return False
        if self._writer is not None:
            self._output.add(data)
        elif data:
            # At a slow pace, so that a flood in the background costs other trials nothing.
            self._loop.remove_reader(self._reader)
            self._loop.call_later(0.01, self._listen)
        else:
            self.close()
        return bool(data)


class Supervisor:
    """Starts the loop when a job needs it, and again after a limit has ended it."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher = launcher
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: asyncio.Task[None] | None = None
        self._limit: Limit | None = None
        self._fifos: list[Fifo] = []
        self.killed_by: Limit | None = None  # The last limit that ended the loop.

    async def run(
        self, job: str, outputs: Mapping[Path, HeadAndTail], timeout_s: float, stop: str = ""
    ) -> int | Limit:
        """Source the script `job`, which writes to FIFOs made at `outputs`.

        The script `stop` ends that job alone, should it be cancelled or run out of time.
        """
        result: int | Limit = "time"
        sent = False
        try:
            await self.start()
            for path, output in outputs.items():
                self._fifos.append(Fifo(path, output))
            sent = True
            result = await self._exchange(job, timeout_s)
        finally:
            for fifo in self._fifos[-len(outputs) :]:
                fifo.finish()
            if isinstance(result, str):
                spared = False
                try:
                    spared = bool(sent and stop) and await self._end_job(stop)
                finally:
                    if not spared:
                        await self.stop()
        return result

    async def _end_job(self, stop: str) -> bool:
        """Whether the loop is ready for another. It is busy, so the host runs the script."""
        process = self._process
        if self._limit or not process or process.poll() is not None:
            return False

        def end() -> bool:
            assert process.stdout
            answer = select.poll()
            answer.register(process.stdout, select.POLLIN)
            argv, env = ["bash", "-pc", stop], {"PATH": os.getenv("PATH", os.defpath)}
            ended = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, check=False)
            patience_s = 0 if ended.returncode else STOP_TIMEOUT_S
            return (
                bool(answer.poll(patience_s * 1000)) and process.stdout.read(64).strip().isdigit()
            )

        return await finish_in_thread(end)

    async def stop(self) -> None:
        watchdog, self._watchdog = self._watchdog, None
        try:
            if watchdog:
                watchdog.cancel()
                await asyncio.wait([watchdog])
        finally:
            process, self._process = self._process, None
            while self._fifos:
                self._fifos.pop().close()
            if process:
                await finish_in_thread(lambda: release(self._launcher, process))

    async def start(self) -> None:
        if self._process and self._process.poll() is None and not self._limit:
            return
        await self.stop()
        self._limit = None
        # On this thread, because a child that dies with its parent dies with the parent thread.
        process = self._process = self._launcher.start()
        try:
            await finish_in_thread(lambda: wait_until_ready(process))
            await finish_in_thread(self._launcher.finish_starting)
        except SandboxError as error:
            raise SandboxError(f"The sandbox did not start: {error}") from None
        self._watchdog = asyncio.create_task(self._watch(process))

    async def _watch(self, process: subprocess.Popen[bytes]) -> None:
        """Keep checking the limits, between jobs too, since background processes run on."""
        while self._limit is None:
            await asyncio.sleep(_WATCH_INTERVAL_S)
            self._limit = await asyncio.to_thread(self._launcher.limit_passed)
        self.killed_by = self._limit
        await finish_in_thread(lambda: self._launcher.kill(process))

    async def _exchange(self, job: str, timeout_s: float) -> int | Limit:
        assert self._process and self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):  # The missing answer reports it.
            self._process.stdin.write(os.fsencode(f"{job}\n"))
        loop, answered, answers = asyncio.get_running_loop(), asyncio.Event(), self._process.stdout
        loop.add_reader(answers, answered.set)
        try:
            async with asyncio.timeout(timeout_s):
                await answered.wait()
        except TimeoutError:
            return self._limit or "time"
        finally:
            loop.remove_reader(answers)
        if self._limit:
            return self._limit
        status = answers.read(64).strip()
        if not status.isdigit():
            raise SandboxError("The sandbox's shell ended in the middle of a command")
        return int(status)
