"""What the `none` sandbox and `--login` meet on a Mac. On Linux, those traits are simulated."""

import asyncio
import os
import stat
import subprocess
import sys

import pytest

from skilldesk_grading.agents.clients.login.pipe import named_pipe, reading_from
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox.choose import open_sandbox
from tests.support.behaviours import greeter
from tests.support.runs import copy_example, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has neither")


@pytest.fixture
async def deaf_to_named_pipes(monkeypatch):
    """The worst that kqueue does, which on macOS misses some events of a pipe with a name."""
    loop = asyncio.get_running_loop()

    def deaf(watch):
        def add(file, *callback):
            status = os.fstat(file if isinstance(file, int) else file.fileno())
            if not (stat.S_ISFIFO(status.st_mode) and status.st_dev != nameless):
                watch(file, *callback)

        return add

    ends = os.pipe()
    nameless = os.fstat(ends[0]).st_dev
    for end in ends:
        os.close(end)
    for name in ("_add_reader", "_add_writer"):
        monkeypatch.setattr(loop, name, deaf(getattr(loop, name)))


async def test_a_command_prints_more_than_a_pipe_holds(deaf_to_named_pipes):
    async with open_sandbox(SandboxSpec("none")) as sandbox:
        await sandbox.write("big", content := b"0123456789" * 30_000)
        assert await sandbox.read("big", max_bytes=10**6) == content


async def test_a_signed_in_client_gets_every_message_and_the_end(deaf_to_named_pipes, tmp_path):
    script = "import os, sys; print(len(sys.stdin.read()), os.fstat(0).st_dev)"
    with named_pipe(path := tmp_path / "input") as pipe:
        named = path.stat().st_dev
        argv = reading_from(path, [sys.executable, "-c", script])
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as client:
            try:
                pipe.write(b"a" * 200_000)
                pipe.write(b"b")
                pipe.close()
                said, _ = await asyncio.to_thread(client.communicate, timeout=60)
            finally:
                client.kill()
    size, device = map(int, said.split())
    assert size == 200_001
    assert device != named  # The client's own loop would miss the end of a named pipe.
    assert not path.exists()


async def test_a_process_in_a_group_of_its_own_ends_without_proc(monkeypatch):
    async with open_sandbox(SandboxSpec("none")) as sandbox:
        done = await sandbox.run("set -m; sleep 600 >/dev/null 2>&1 & echo $!", timeout_s=60)
        ask = ["ps", "-o", "stat=", "-p", str(int(done.stdout))]

        def is_running():
            return subprocess.run(ask, capture_output=True).stdout.strip()[:1] not in (b"", b"Z")

        assert is_running()
        monkeypatch.setattr(sys, "platform", "darwin")
    wait_until(lambda: not is_running())


def test_a_run_with_no_sandbox_replays_in_a_new_folder(skilldesk, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    first = skilldesk("run", skill, "--sandbox=none", "--case=ada", model=greeter)
    for sandbox in ("none", "files"):
        again = skilldesk("run", skill, f"--sandbox={sandbox}", "--case=ada", "--offline")
        assert again.outputs("eval-ada")[0] == first.outputs("eval-ada")[0]
        assert again.json("eval-ada/grading.json")["skill_loaded"] is True
