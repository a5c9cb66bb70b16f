"""Engines that are slow, that sit behind a named pipe, or that keep a process for each exec."""

import asyncio
import socket
import tempfile
from pathlib import Path

import docker
import pytest

from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.docker import engine
from tests.grading.sandbox.helpers import Sleeper, sh, until
from tests.grading.tasks.helpers import make_task


def test_an_engine_that_does_not_answer_is_called_slow_and_not_replaced(
    skilldesk, tmp_path, monkeypatch
):
    monkeypatch.setattr(engine, "TIMEOUT_S", 0.1)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as silent:
        silent.bind(path := str(Path(folder, "s")))
        silent.listen()
        monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
        ran = skilldesk("run", make_task(tmp_path), "--agent", "oracle")
    assert ran.code == 3
    assert "the engine is slow" in ran.err and "Start Docker" not in ran.err


class NamedPipe:
    """As the SDK's `NpipeSocket`: `recv` ignores timeouts, and the end is an error of its own."""

    def __init__(self, attached):
        self._attached, self._socket = attached, attached._sock
        self._socket.settimeout(None)
        self.sendall = self._socket.sendall

    def settimeout(self, seconds):
        pass

    def recv(self, size):
        if data := self._socket.recv(size):
            return data
        raise RuntimeError("The pipe has been ended.")

    def close(self):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._attached._response.close()
        self._socket.close()


async def test_time_limits_and_cancelling_hold_on_a_named_pipe(image, monkeypatch):
    real = docker.APIClient._get_raw_response_socket
    monkeypatch.setattr(
        docker.APIClient, "_get_raw_response_socket", lambda *args: NamedPipe(real(*args))
    )
    sleeper = Sleeper()
    async with open_sandbox(SandboxSpec("docker", image=image)) as box:
        assert (await box.run(sleeper.command, timeout_s=0.2)).limit == "time"
        running = asyncio.create_task(box.run(f"{sleeper.command}; touch ran", timeout_s=60))
        await until(sleeper.count)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await sh(box, "ls; sleep 0.2; echo late") == "late\n"
        assert (await box.run("kill -9 -1 $$", timeout_s=30)).exit_code == 137


async def test_many_commands_share_a_few_execs(image, monkeypatch):
    """Podman keeps a `conmon` for each exec, by default for 300 s."""
    execs, real = [], docker.APIClient.exec_create
    monkeypatch.setattr("skilldesk_grading.sandbox.docker.job_shell._RELAY_END_S", 30)
    monkeypatch.setattr(
        docker.APIClient,
        "exec_create",
        lambda *args, **more: execs.append(1) or real(*args, **more),
    )
    async with open_sandbox(SandboxSpec("docker", image=image)) as box:
        for number in range(10):
            await box.put([File("n", b"%d" % number)])
            command = 'cat n -; echo "${left-}" >&2; export left=1; cd /'
            done = await box.run(command, timeout_s=30, stdin=b"!", keep_stderr_apart=number % 2)
            assert done.stdout + done.stderr == f"{number}!\n"
        assert len(execs) == 2
        # This kills the idle shell that stages files, which is then replaced.
        await box.run("kill -9 -1 $$", timeout_s=30)
        await box.put([File("n", b"again")])
        assert await sh(box, "cat n") == "again"


async def test_a_command_is_apart_from_what_earlier_ones_left_running(image):
    async with open_sandbox(SandboxSpec("docker", image=image)) as box:
        await sh(box, "(until [ -e go ]; do sleep 0.02; done; echo old; touch said) &")
        assert await sh(box, "touch go; until [ -e said ]; do sleep 0.02; done") == ""
        await sh(box, "sleep 60 >/dev/null 2>&1 & echo $! >pid")
        await box.run("kill 0", timeout_s=30)
        assert await sh(box, "cut -d ' ' -f 3 /proc/$(<pid)/stat") in ("S\n", "R\n")
