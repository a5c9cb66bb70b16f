"""What every sandbox with a shell does."""

import asyncio
import os
import subprocess
import sys
import tracemalloc

import pytest

from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES, File, Item, Snapshot
from skilldesk_grading.sandbox.protocol import Completed, FileError
from tests.grading.sandbox.helpers import Sleeper, sh, until
from tests.support.engine import IMAGE

NEEDS = {"shell"}


async def test_another_users_archive_unpacks(box):
    assert await sh(box, "echo hi >a; tar -cf a.tar --owner=7 a; tar -xf a.tar && cat a") == "hi\n"


async def test_status_streams_input_and_variables(box):
    command = 'cat; echo "$WORD" >&2; pwd; exit 7'
    options = {"timeout_s": 30, "stdin": b"in\xff\n", "env": {"WORD": "it's $x"}}
    merged = await box.run(command, **options)
    assert merged == Completed(7, f"in\ufffd\nit's $x\n{box.workspace}\n", "")
    apart = await box.run(command, keep_stderr_apart=True, **options)
    assert apart == Completed(7, f"in\ufffd\n{box.workspace}\n", "it's $x\n")
    assert await sh(box, 'cat; echo "[$WORD]"') == "[]\n"


async def test_a_staged_script_runs(box):
    await box.put([File(f"{box.skills_folder}/s/run", b"#!/bin/sh\necho ran", executable=True)])
    assert await sh(box, f"{box.skills_folder}/s/run") == "ran\n"


@pytest.mark.parametrize(
    ("command", "code"),
    [("if", 2), ("kill 0", 143), ("echo a\0b", 2), ('rm -r "$PWD"', 0), (f": {'x' * 300_000}", 0)],
    ids=["syntax", "kill", "nul", "no-workspace", "long"],
)
async def test_odd_commands_leave_the_sandbox_usable(box, command, code):
    assert (await box.run(command, timeout_s=30)).exit_code == code
    assert await sh(box, "pwd") == f"{box.workspace}\n"


async def test_no_host_variables(opened, monkeypatch, empty_home):
    monkeypatch.setenv("HOST_TOKEN", "host secret")
    async with opened() as box:
        seen = await sh(box, "env")
        assert "HOME=" in seen
        assert "host secret" not in seen
        assert str(empty_home) not in seen
        assert await sh(box, "ls -A ~; touch ~/a $TMPDIR/a") == ""


async def test_a_flood_keeps_head_and_tail_in_little_memory(box):
    tracemalloc.start()
    done = await box.run("echo first; yes | head -c 50000000; echo last", timeout_s=60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (done.stdout[:6], done.stdout[-5:], done.truncated) == ("first\n", "last\n", True)
    assert "49,934,539 bytes cut" in done.stdout
    assert len(done.stdout) <= MAX_TOOL_RESULT_BYTES
    assert peak < 10_000_000


async def test_an_endless_flood_meets_the_time_limit(box):
    assert (await box.run("timeout 20 yes", timeout_s=0.1)).limit == "time"


async def test_a_background_server_lives_on_and_keeps_its_output(box):
    await sh(box, "mkfifo ask answer; (read <ask; echo log; echo log; echo alive >answer) &")
    assert await sh(box, "echo >ask; cat answer") == "alive\n"


async def test_the_time_limit_ends_everything_and_keeps_files(box):
    sleeper = Sleeper()
    await sh(box, f"touch early.txt; timeout 25 {sleeper.command} &")
    await until(sleeper.count)
    done = await box.run("echo started; sleep 5; touch late.txt", timeout_s=0.5)
    assert done == Completed(None, "started\n", "", limit="time")
    assert not sleeper.count()
    assert await sh(box, "ls") == "early.txt\n"


async def test_end_processes(box):
    sleeper = Sleeper()
    await sh(box, f"(trap '' TERM HUP; {sleeper.command}) &")
    await until(sleeper.count)
    await box.end_processes()
    assert not sleeper.count()
    assert await sh(box, "echo again") == "again\n"


async def test_a_cancelled_command_ends(box):
    sleeper = Sleeper()
    task = asyncio.create_task(sh(box, sleeper.command))
    await until(sleeper.count)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleeper.count()
    assert await sh(box, "echo again") == "again\n"


async def test_an_error_leaves_no_process(opened):
    sleeper = Sleeper()
    with pytest.raises(KeyError):
        async with opened() as box:
            await sh(box, f"{sleeper.command} &")
            await until(sleeper.count)
            raise KeyError
    assert not sleeper.count()


async def test_repeated_cancellation_at_any_moment_leaves_nothing(opened):
    sleeper, descriptors = Sleeper(), len(os.listdir("/dev/fd"))

    async def trial():
        async with opened() as box:
            await sh(box, f"{sleeper.command} &")
            await sh(box, sleeper.command)

    for milliseconds in range(0, 40, 3):
        task = asyncio.create_task(trial())
        await asyncio.sleep(milliseconds / 1000)
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled()
    assert not sleeper.count()
    assert len(os.listdir("/dev/fd")) <= descriptors


OWNER = """
import asyncio, sys
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.core.sandbox import SandboxSpec

async def main():
    async with open_sandbox(SandboxSpec(sys.argv[1], image=sys.argv[3])) as box:
        await box.run(f"{sys.argv[2]} & {sys.argv[2]}", timeout_s=20)

asyncio.run(main())
"""


@pytest.mark.usefixtures("opened")
async def test_no_process_survives_a_killed_owner(name, tmp_path):
    sleeper = Sleeper()
    argv = [sys.executable, "-c", OWNER, name, sleeper.command, IMAGE]
    with subprocess.Popen(argv, env={**os.environ, "TMPDIR": str(tmp_path)}) as owner:
        await until(lambda: sleeper.count() == 2)
        owner.kill()
    await until(lambda: not sleeper.count())


async def test_odd_outputs_neither_leak_nor_hang(box, secret):
    await sh(box, f"ln -s {secret} link; ln -s {secret.parent} folder; mkfifo pipe")
    await sh(box, "dd of=huge bs=1 count=0 seek=5000000000 </dev/null; echo ok >small")
    assert (await box.snapshot(".")).items == {
        "link": Item("link", target=str(secret)),
        "folder": Item("link", target=str(secret.parent)),
        "pipe": Item("special"),
        "huge": Item("file", None, 5_000_000_000),
        "small": Item("file", b"ok\n", 3),
    }
    for path, reason in [("pipe", "regular"), ("/dev/zero", "regular"), ("huge", "limit")]:
        with pytest.raises(FileError, match=reason):
            await box.read(path, max_bytes=99)
    with pytest.raises(FileError, match="regular"):
        await box.write("pipe", b"")
    await box.put([File(path, b"changed") for path in ("link", "folder/secret.txt", "pipe")])


async def test_a_workspace_replaced_by_a_link(box, secret):
    await sh(box, f"cd ..; rmdir {box.workspace}; ln -s {secret.parent} {box.workspace}")
    assert await box.snapshot(box.workspace) == Snapshot()
    await box.put([File("secret.txt", b"staged")])
    assert await sh(box, "cat secret.txt") == "staged"


async def test_locked_and_very_deep_folders(box):
    await sh(box, "mkdir -p locked/in; touch shut; chmod 0 locked/in locked shut; echo >kept")
    await sh(box, f"for _ in 1 2 3; do mkdir -p {'d/' * 400} && cd {'d/' * 400} || exit; done")
    snapshot = await box.snapshot(".")
    assert {"locked", "shut", "kept", "d/d"} <= set(snapshot.items)
    assert not snapshot.complete
