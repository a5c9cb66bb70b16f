"""Compose files: what is refused, what Compose may read, and services in a real engine."""

import json
import os
import pickle
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.service import Attachment, Health
from skilldesk_grading.engine.reuse import Inputs
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.sandbox.docker.engine import OWNER_LABEL, connect
from skilldesk_grading.sandbox.docker.leftovers import PROJECT_LABEL, sweep
from skilldesk_grading.sandbox.protocol import SandboxError
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.compose import COMPOSE_FILE
from skilldesk_schemas.formats.tasks.obstacles import obstacles
from tests.grading.tasks.helpers import GRADING, WITH_SKILL, make_task
from tests.support.components import need_program
from tests.support.engine import IMAGE
from tests.support.runs import wait_until

SECRET = 'hunter2 "$x'
IDLE = {"image": IMAGE, "command": "sleep infinity"}


@pytest.fixture(autouse=True)
def _compose(monkeypatch):
    need_program("docker-compose")
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.setenv("OTHER", "not allowed")


def task_with(tmp_path, main=None, others=None, top=None, files=None, **more):
    project = {"services": {"main": main or {}, **(others or {})}, **(top or {})}
    files = {COMPOSE_FILE: json.dumps(project, indent=1), **(files or {})}
    return make_task(tmp_path, files=files, **more)


def trials_of(task, **options):
    path = task / "task.toml"
    return plan_tasks(path, [path], Options(**options), Files(), {}).trials


def left_behind():
    only = {"label": PROJECT_LABEL}
    with closing(connect()) as api:
        volumes = api.volumes(filters=only)["Volumes"] or []
        return [*api.containers(all=True, filters=only), *api.networks(filters=only), *volumes]


@pytest.mark.parametrize(
    ("main", "words"),
    [
        ({"privileged": True}, "privileges for `services.main.privileged`"),
        ({"security_opt": ["seccomp=unconfined"]}, "privileges"),
        ({"cap_add": ["SYS_ADMIN"]}, "added capabilities"),
        ({"devices": ["/dev/example"]}, "devices"),
        ({"deploy": {"resources": {"reservations": {"devices": [{"count": 1}]}}}}, "devices"),
        ({"network_mode": "host"}, "namespace"),
        ({"pid": "host"}, "namespace"),
        ({"volumes": ["/example/docker.sock:/s"]}, "the engine's socket"),
        ({"volumes": ["../../x:/x"]}, "`../../x`, from outside the task"),
        ({"volumes": [{"type": "bind", "source": "~/x", "target": "/x"}]}, "outside the task"),
        ({"secrets": ["a"]}, "a secret mount"),
        ({"build": {"ssh": ["default"]}}, "an SSH mount"),
        ({"sysctls": {"a": 1}}, "a Compose setting for `services.main.sysctls`"),
        ({"scale": 2}, "2 copies"),
    ],
)
def test_check_and_a_run_refuse_in_the_same_words(tmp_path, main, words):
    task = task_with(tmp_path, main)
    (found,) = obstacles(task, None, Files())
    assert words in found.reason and found.line >= 4
    with pytest.raises(InvalidInput) as refusal:
        trials_of(task)
    assert found.reason in str(refusal.value)


@pytest.mark.parametrize(
    ("main", "words"),
    [
        ({"privileged": "${NO:-true}"}, "privileges"),
        ({"extends": {"file": "base.yaml", "service": "base"}}, "added capabilities"),
        ({"volumes": ["${NO:-/example}:/x"]}, "`/example`, from outside the task"),
        ({"volumes": ["../tests:/x"]}, "`tests`, which the agent may not see"),
        ({"volumes": ["./answers:/x"]}, "may not see"),
        ({"volumes": ["..:/x"]}, "whole folder"),
        ({"volumes": ["./a:/x", "./a/b:/y"]}, "share their writes"),
        ({"build": {"context": "https://example.invalid/x.git"}}, "outside the task"),
        ({"build": {"args": ["TOKEN"]}}, "a host variable for `services.main.build`"),
        ({"build": {"dockerfile": "ssh.df"}}, r"type=ssh` \(environment/ssh.df:2\)"),
        ({"env_file": "../../outside.env"}, "`env_file` in environment/docker-compose.yaml"),
        ({"label_file": "${NO:-/example}"}, "`label_file`"),
        ({"env_file": "linked.env"}, "links out of"),
        ({"extends": {"file": "nested.yaml", "service": "a"}}, "in environment/nested.yaml"),
        ({"extends": {"file": "oci://example.invalid/a", "service": "a"}}, "`extends`"),
        ({"volumes": ["${WHERE}:/x"]}, "Compose cannot read.*`WHERE` came out empty"),
    ],
)
def test_what_only_shows_once_resolved_is_refused_too(tmp_path, monkeypatch, main, words):
    # The guard must hold by itself, whatever `check` can tell from the files.
    monkeypatch.setattr("skilldesk_grading.kinds.tasks.load.obstacles", lambda *_: [])
    files = {
        "environment/ssh.df": "FROM a\nRUN --mount=type=ssh true\n",
        "environment/base.yaml": "services: {base: {cap_add: [NET_ADMIN]}}",
        "environment/nested.yaml": "x-a: &a {env_file: !override [/example]}\n"
        "services: {a: {<<: *a}}",
    }
    task = task_with(tmp_path, main, files=files)
    (task / "environment/answers").symlink_to("../solution")
    if main.get("env_file") == "linked.env":
        (tmp_path / ".git").mkdir()
        (tmp_path / "outside.env").write_text("A=1")
        (task / "environment/linked.env").symlink_to(tmp_path / "outside.env")
    with pytest.raises(InvalidInput, match=words):
        trials_of(task, host_variables=("TOKEN",))


def test_without_compose_the_remedy_is_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InvalidInput, match="Docker Compose 2 or newer; install it"):
        trials_of(task_with(tmp_path))


def test_a_trial_holds_the_services_with_no_secret_and_no_host_path(tmp_path, monkeypatch):
    db = {
        "build": {"context": "..", "dockerfile": "environment/Dockerfile", "args": {"A": "1"}},
        "environment": {"URL": "db://u:${TOKEN}@x", "OTHER": None, "B": "$$${OWN}", "C": "$TOML"},
        "networks": ["back"],
        "ports": ["5432:5432"],
        "mem_limit": "64m",
        "healthcheck": {"test": "true", "interval": "1m30s", "timeout": "500ms"},
    }
    files = {"environment/.env": "OWN=own", "environment/more/db.yaml": "services: {}"}
    top = {"networks": {"back": {"internal": True}}, "include": ["more/db.yaml"]}
    toml = r"""environment.env.TOML = "a\"\\n $b\n" """
    main = {"volumes": ["./skills:/x"]}
    task = task_with(tmp_path, main, {"db": db}, top, files | WITH_SKILL, toml=toml)
    trial, baseline = trials_of(task, host_variables=("TOKEN",), compare=True)
    held = pickle.dumps(trial.sandbox.task_image)
    assert b"hunter2" not in held and b"/tmp" not in held and trial.secrets == ("TOKEN",)
    (sidecar,) = trial.sandbox.with_secrets().task_image.sidecars
    service = sidecar.service
    assert dict(service.env) == {"URL": f"db://u:{SECRET}@x", "B": "$own", "C": 'a"\\n $b\n'}
    assert service.networks == (Attachment("back", ("db",), True),)
    assert (service.memory_mb, service.health) == (64, Health(("CMD-SHELL", "true"), 90, 0.5))
    assert (sidecar.dockerfile, sidecar.build_args) == ("environment/Dockerfile", (("A", "1"),))
    assert {f.path.split("/")[0] for f in sidecar.context} == {"environment", "instruction.md"}
    assert b"quince" in held and b"quince" not in pickle.dumps(baseline.sandbox.task_image)
    before = Inputs().digest(baseline)
    monkeypatch.setenv("TOKEN", "another")
    assert Inputs().digest(baseline) != before


def test_main_builds_its_own_file_stage_and_arguments_in_both_arms(run, tmp_path):
    text = "FROM a AS one\nARG F\nENV F=$F\nCOPY skills/fruit /s\nFROM a\nENV F=plum\n"
    main = {"build": {"dockerfile": "other", "target": "one", "args": {"F": "quince"}}}
    files = {"environment/other": text, **WITH_SKILL}
    task = task_with(tmp_path, main, files=files, solve="echo $F >answer.txt")
    ran = run(task, "--agent", "oracle", "--sandbox", "bubblewrap", "--compare")
    assert [json.loads(p.read_text())["reward"] for p in ran.folder.rglob("grading.json")] == [1, 1]


def test_main_alone_runs_in_bubblewrap_and_its_secret_is_not_stored(run, tmp_path):
    main = {
        "working_dir": "/srv/work",
        "environment": ["KEY=<${TOKEN}>", "OTHER"],
        "command": ["sh", "-c", 'echo "$$KEY$$OTHER" >up; exec sleep infinity'],
        "healthcheck": {"test": ["CMD", "test", "-s", "up"]},
        "volumes": ["./data:/srv/data", "${HOST_AGENT_LOGS_PATH}:${ENV_AGENT_LOGS_PATH}"],
    }
    solve = """cat up; [ "$(cat up) $PWD" = "<$(echo aHVudGVyMiAiJHg= | base64 -d)> /srv/work" ] &&
        cp /srv/data/fruit answer.txt"""
    task = task_with(tmp_path, main, files={"environment/data/fruit": "quince"}, solve=solve)
    ran = run(task, "--agent", "oracle", "--sandbox", "bubblewrap", "--allow-env", "TOKEN")
    assert ran.json(GRADING)["reward"] == 1
    stored = b"".join(path.read_bytes() for path in ran.folder.rglob("*") if path.is_file())
    assert b"<${TOKEN}>" in stored and b"hunter2" not in stored


def test_bubblewrap_refuses_further_services_before_the_run(run, tmp_path):
    task = task_with(tmp_path, others={"db": IDLE})
    ran = run(task, "--agent", "oracle", "--sandbox", "bubblewrap", "--dry-run")
    assert ran.code and "the service `db` beside `main`" in ran.err


def test_a_service_may_follow_main_and_give_hooks_and_artifacts(networks, run, tmp_path):
    toml = """artifacts = [{source = "/out", service = "late"}, {source = "/no", service = "late"}]
        verifier.collect = [{service = "late", command = "mkdir /out; cat /v/* /c >/out/a"}]"""
    main = {
        "user": "nobody",
        "working_dir": "/tmp",
        "volumes": ["shared:/var/tmp"],
        "command": ["sh", "-c", "id -un >/var/tmp/who; exec sleep infinity"],
        "healthcheck": {"test": "test -s /var/tmp/who"},
    }
    late = IDLE | {
        "depends_on": {"main": {"condition": "service_healthy"}},
        "network_mode": "service:main",
        "volumes": ["shared:/v:ro"],
        "configs": ["c"],
    }
    top = {"volumes": {"shared": None}, "configs": {"c": {"content": "config"}}}
    task = task_with(tmp_path, main, {"late": late}, top, toml=toml)
    ran = run(task, "--agent", "oracle", "--sandbox", "docker")
    assert ran.json(GRADING)["reward"] == 1 and not left_behind(), ran.out
    assert (ran.folder / "eval-t/artifacts/out/a").read_text() == "nobody\nconfig"


@pytest.mark.parametrize(
    ("db", "words"),
    [
        ({"command": "sh -c 'echo no disk; exit 3'"}, "exited with 3. Its last output: no disk"),
        (
            {
                "image": "sick",
                "build": {"dockerfile_inline": f"FROM {IMAGE}\nHEALTHCHECK CMD false"},
                "healthcheck": {"interval": "1ms", "retries": 1},
            },
            "never became healthy: its health check exited with 1",
        ),
    ],
)
def test_a_service_that_fails_is_an_error(networks, run, tmp_path, db, words):
    condition = "service_healthy" if "healthcheck" in db else "service_completed_successfully"
    task = task_with(tmp_path, {"depends_on": {"db": {"condition": condition}}}, {"db": IDLE | db})
    ran = run(task, "--agent", "oracle", "--sandbox", "docker")
    assert ran.json(GRADING)["reward"] is None and f"The service `db` {words}" in ran.out
    assert not left_behind()


async def test_a_service_that_dies_during_the_trial_is_an_error(networks, tmp_path):
    db = IDLE | {"command": "sh -c 'until [ -e /die ]; do sleep 0.1; done; echo oops; exit 4'"}
    (trial,) = trials_of(task_with(tmp_path, others={"db": db}))
    with pytest.raises(SandboxError, match=r"`db` exited with 4\. Its last output: oops"):
        async with open_sandbox(replace(trial.sandbox, name="docker")) as box:
            await box.compose.finish_starting()
            await box.compose.run("db", "touch /die", timeout_s=60, user=None)
            wait_until(lambda: any(each.get("State") == "exited" for each in left_behind()))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_ended_leaves_nothing_and_publishes_nothing(networks, tmp_path, how):
    db = IDLE | {"healthcheck": {"test": "false"}, "volumes": ["/data"], "ports": ["8123:80"]}
    task = task_with(tmp_path, {"depends_on": {"db": {"condition": "service_healthy"}}}, {"db": db})
    program = os.path.join(os.path.dirname(sys.executable), "skilldesk")
    with subprocess.Popen([program, "run", task, "--agent", "nop", "--sandbox", "docker"]) as child:
        try:
            wait_until(lambda: any(each.get("State") == "running" for each in left_behind()))
            container, network, _ = left_behind()
            assert network["Internal"] and not container["Ports"]
        finally:
            child.send_signal(how)
    wait_until(lambda: not left_behind())


def test_the_sweep_takes_the_networks_and_volumes_of_dead_runs_only(networks):
    with subprocess.Popen(["true"]) as ended:
        dead = f"{owner.tag().rpartition('-')[0]}-{ended.pid}"
    with closing(connect()) as api:
        labels = {OWNER_LABEL: dead, PROJECT_LABEL: "x"}
        api.create_network("dead", internal=True, labels=labels)
        api.create_volume("dead", labels=labels)
        api.create_volume("alive", labels=labels | {OWNER_LABEL: owner.tag()})
        sweep(api)
        names = [each["Name"] for each in left_behind()]
        api.remove_volume("alive")
    assert names == ["alive"]
