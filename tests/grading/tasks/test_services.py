"""What a task's agent leaves running is there for its verifier."""

import asyncio
from functools import partial

import pytest

from skilldesk_grading.core.sandbox import SandboxSpec, TaskImage
from skilldesk_grading.sandbox.choose import open_sandbox
from tests.grading.tasks.helpers import GRADING, make_task, script
from tests.support.components import need_bubblewrap
from tests.support.engine import IMAGE

# It answers each request, and logs to the output of the command that started it.
SERVE = (
    "mkfifo /tmp/ask /tmp/answer; "
    "(while read -r </tmp/ask; do echo log; echo up >/tmp/answer; done &)"
)
ASK = "timeout 20 bash -c 'echo >/tmp/ask; cat /tmp/answer'"
SLEEPERS = "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -c 'sleep 98[7]'"
GRADE = f'[ "$({ASK}) $({SLEEPERS})" = "up 0" ] && r=1 || r=0; echo $r >/logs/verifier/reward.txt'


@pytest.fixture
def local(run):
    need_bubblewrap()
    return lambda path, *flags: run(path, *flags, "--sandbox", "bubblewrap")


@pytest.mark.parametrize("name", ["bubblewrap", "docker"])
async def test_a_command_that_is_stopped_takes_only_its_descendants_along(name, request):
    need_bubblewrap() if name == "bubblewrap" else request.getfixturevalue("engine")
    async with open_sandbox(SandboxSpec(name, task_image=TaskImage(IMAGE))) as box:
        box.keeps_services = True
        began = asyncio.Event()
        tell = partial(asyncio.get_running_loop().call_soon_threadsafe, began.set)
        busy = f"{SERVE}; setsid sleep 987 & echo began; sleep 987"
        work = asyncio.create_task(box.run(busy, timeout_s=60, on_output=lambda _: tell()))
        await began.wait()
        work.cancel()
        await asyncio.wait([work])
        assert (await box.run("trap '' TERM; sleep 987 | cat", timeout_s=0.2)).limit == "time"
        done = await box.run(f"{ASK}; {ASK}; {SLEEPERS}; kill -9 $$", timeout_s=60)
        assert (done.stdout, done.exit_code) == ("up\nup\n0\n", 137)


def test_an_agent_out_of_time_is_stopped_and_an_earlier_service_is_not(local, tmp_path):
    toml = f'agent.timeout_sec = 0.5\nenvironment.healthcheck.command = "{SERVE}"'
    ran = local(make_task(tmp_path, toml, GRADE), "--agent", "cmd:sleep 987 & wait")
    assert (ran.json(GRADING)["reward"], ran.json(GRADING)["reward_state"]) == (1, "timed-out")


def test_a_later_step_has_the_services_and_not_the_tests(local, tmp_path):
    peek = "! cat /tests/test.sh /proc/$(cat /tmp/pid)/cwd/test.sh"
    files = {
        "steps/a/instruction.md": "Wait.",
        "steps/a/workdir/setup.sh": SERVE,
        "steps/a/tests/test.sh": script(f"{GRADE}; cd /tests; sleep 900 & echo $! >/tmp/pid"),
        "steps/b/instruction.md": "Look.",
        "steps/b/solution/solve.sh": script(peek),
    }
    task = make_task(tmp_path, 'steps = [{name = "a"}, {name = "b"}]', GRADE, files=files)
    ran = local(task, "--agent", "oracle")
    assert ran.json(GRADING)["reward"] == 1
    assert (ran.folder / "eval-t/steps/b/agent/oracle.txt").read_text().count("No such file") == 2
