import json
from contextlib import closing

import pytest

from skilldesk_grading.core.sandbox import File, SandboxSpec, TaskImage
from skilldesk_grading.sandbox import entrypoint
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.docker.engine import connect
from skilldesk_grading.sandbox.entrypoint import start_entrypoint
from tests.grading.sandbox.helpers import sh
from tests.grading.tasks.helpers import DOCKERFILE, GRADING, SOLVE, make_task, script
from tests.support.components import need_bubblewrap


@pytest.fixture
def oracle(run, tmp_path):
    need_bubblewrap()

    def go(lines, start="", **more):
        files = {
            "environment/Dockerfile": f"{DOCKERFILE}COPY start.sh /\n{lines}\n",
            "environment/start.sh": script(start),
        }
        task = make_task(tmp_path, files=files, **more)
        return run(task, "--agent", "oracle", "--sandbox", "bubblewrap")

    return go


@pytest.mark.parametrize(
    ("lines", "start"),
    [
        ('RUN chmod +x /start.sh\nENTRYPOINT ["/start.sh"]', 'sleep 0.5; echo $F >f; exec "$@"'),
        ('ENTRYPOINT ["bash", "/start.sh"]', '(sleep 0.5; echo $F >f) & exec "$@"'),
        ('SHELL ["bash", "-c"]\nENTRYPOINT [[ $F ]] && echo $F >f && tail -f /dev/null', ""),
    ],
)
def test_the_agent_starts_once_the_entrypoint_has_set_up(oracle, lines, start):
    ran = oracle(f"ENV F=quince\n{lines}", start, solve="cp f answer.txt")
    assert ran.json(GRADING)["reward"] == 1


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("ENTRYPOINT echo no database; exit 4", "exited with 4 (its output ends: no database)"),
        ('ENTRYPOINT ["true"]', "exited with 0; it must keep running"),
        ('RUN make\nENTRYPOINT ["/absent"]', "No such file or directory); bubblewrap skips"),
    ],
)
def test_an_entrypoint_that_ends_is_an_error(oracle, lines, said):
    ran = oracle(lines)
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)
    assert said in " ".join(ran.out.split())


def test_one_that_ends_after_the_wait_is_an_error_too(oracle, monkeypatch):
    monkeypatch.setattr(entrypoint, "_WATCH", "")  # As if the wait had run out.
    start = "until [ -e answer.txt ]; do sleep 0.02; done; echo crashed; exit 2"
    solve = f"{SOLVE}; until [ -s {entrypoint._STATUS} ]; do sleep 0.02; done"
    ran = oracle('ENTRYPOINT ["bash", "/start.sh"]', start, solve=solve)
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)
    assert "exited with 2 (its output ends: crashed)" in " ".join(ran.out.split())


def test_the_agent_may_kill_the_idle_command_as_harbor_ignores_that(oracle):
    solve = f"kill $(<pid); until [ -s {entrypoint._STATUS} ]; do sleep 0.02; done; {SOLVE}"
    ran = oracle('ENTRYPOINT ["bash", "/start.sh"]', 'echo $$ >pid; exec "$@"', solve=solve)
    assert ran.json(GRADING)["reward"] == 1


@pytest.mark.parametrize(
    ("override", "argv"),
    [
        ({}, ("/own", "$HOME", "sh", "-c", "sleep infinity")),
        ({"command": ("serve",)}, ("/own", "$HOME", "serve")),
        ({"entrypoint": ("/other",), "command": ()}, ("/other",)),
        ({"entrypoint": (), "command": ("serve",)}, ("serve",)),
        ({"entrypoint": ()}, None),
    ],
)
async def test_compose_can_replace_either_part(override, argv):
    need_bubblewrap()
    context = (File("Dockerfile", b'FROM a\nENTRYPOINT ["/own", "$HOME"]'),)
    spec = SandboxSpec("bubblewrap", task_image=TaskImage(context=context, **override))
    async with open_sandbox(spec) as box:
        assert (box.entrypoint and box.entrypoint.argv) == argv


async def test_a_prebuilt_images_entrypoint_runs_for_a_task_and_not_for_an_eval(engine):
    argv = ["sh", "-c", 'echo up >/tmp/up; exec "$@"', "-"]
    with closing(connect()) as api:
        made = api.create_container(engine, "true")
        image = api.commit(made, "localhost/started", changes=f"ENTRYPOINT {json.dumps(argv)}")
        api.remove_container(made)
    async with open_sandbox(SandboxSpec("docker", task_image=TaskImage(image["Id"]))) as box:
        await start_entrypoint(box, {})
        assert await sh(box, "cat /tmp/up") == "up\n"
    async with open_sandbox(SandboxSpec("docker", image=image["Id"])) as box:
        await start_entrypoint(box, {})
        assert await sh(box, "ls -A /tmp") == ""
