"""What a task's agent leaves running is there for its verifier."""

import asyncio
from functools import partial
from pathlib import Path

import pytest

from skilldesk_grading.core.sandbox import File, SandboxSpec, TaskImage
from skilldesk_grading.graders.verifier.skipped import closed_port
from skilldesk_grading.sandbox.choose import open_sandbox
from tests.grading.tasks.helpers import DOCKERFILE, GRADING, SOLVE, make_task, script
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


BIND = "python3 -c 'import socket; socket.create_server((\"127.0.0.1\", 80))'"


def test_bubblewrap_serves_a_low_port_on_its_own_network(local, tmp_path):
    setting = Path("/proc/sys/net/ipv4/ip_unprivileged_port_start")
    before = setting.read_text()
    ran = local(make_task(tmp_path, solve=f"{BIND} && {SOLVE}"), "--agent", "oracle")
    assert (ran.json(GRADING)["reward"], setting.read_text()) == (1, before)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("curl http://localhost/a", True),
        ("curl 127.0.0.1:443", True),
        ('connect(("localhost", 22))', True),
        ("curl http://localhost:8080/", False),
        ("curl http://localhost:$PORT/", False),
        ("psql -h localhost", False),
    ],
)
def test_on_the_hosts_network_a_low_port_is_remarked_on(text, told):
    tests = [File("test.sh", text.encode())]
    assert bool(closed_port(SandboxSpec("bubblewrap", network=True), tests)) == told
    assert not closed_port(SandboxSpec("docker", network=True), tests)


FLOOD = "for i in {1..40}; do sleep 987 & done; wait"


@pytest.mark.parametrize("name", ["bubblewrap", "docker"])
async def test_a_sandbox_remembers_the_limit_that_ended_its_services(name, request):
    need_bubblewrap() if name == "bubblewrap" else request.getfixturevalue("engine")
    async with open_sandbox(SandboxSpec(name, processes=20, task_image=TaskImage(IMAGE))) as box:
        assert box.killed_by is None
        await box.run(FLOOD, timeout_s=60)
        assert ((await box.run(":", timeout_s=60)).limit, box.killed_by) == (None, "processes")


def test_a_limit_that_ends_the_services_is_no_silent_zero(local, tmp_path):
    flags = "--agent", "oracle", "--max-processes", "20"
    ran = local(make_task(tmp_path / "a", solve=FLOOD), *flags)
    assert "the process limit ended every process" in ran.out
    files = {"environment/Dockerfile": f'{DOCKERFILE}ENTRYPOINT ["env"]'}
    ran = local(make_task(tmp_path / "b", solve=FLOOD, files=files), *flags)
    assert "the task's entrypoint too; raise --max-processes" in ran.out
    assert ran.json(GRADING)["reward"] is None


def test_a_compose_file_by_another_name_is_remarked_on(local, tmp_path):
    task = make_task(tmp_path, files={"environment/docker-compose.yml": "services: {}"})
    ran = local(task, "--agent", "oracle")
    assert "environment/docker-compose.yml is not read" in ran.out + ran.err


def test_the_entrypoint_starts_in_a_folder_that_only_workdir_names(engine, run, tmp_path):
    lines = "WORKDIR /new\nENTRYPOINT pwd >/tmp/start; sleep infinity\n"
    files = {"environment/Dockerfile": DOCKERFILE + lines}
    solve = f"grep -x /new /tmp/start && {SOLVE}"
    task = make_task(tmp_path, 'environment.workdir = "/tmp"', solve=solve, files=files)
    assert run(task, "--agent", "oracle", "--sandbox", "docker").json(GRADING)["reward"] == 1
