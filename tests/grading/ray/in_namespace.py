"""Tests on one real cluster. test_ray.py runs them in namespaces whose end stops every process."""

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

import pytest

from skilldesk_grading.engine.ray.cluster import Remote
from skilldesk_grading.engine.ray.messages import WorkerRefusal
from tests.grading.clients.test_claude_code import AGENT, obedient
from tests.grading.test_comparisons import THREE, reader
from tests.grading.test_conversations import FACTS, STATUSES, grocer, scripted_case
from tests.grading.test_shared_files import follower, plugin_skill
from tests.support.behaviours import greeter, scripted
from tests.support.clients import BIN
from tests.support.components import missing
from tests.support.model_server import ModelServer, cut_stream, http_error, say
from tests.support.runs import SAYS_QUINCE, case, copy_example, make_skill, wait_until, write_files

HEAD = """
import asyncio, os, sys
from skilldesk_grading.engine.ray.cluster import connected

async def hold():
    async with connected(None, 2):
        import ray
        node = ray._private.worker._global_node
        print(node.gcs_address, node.get_logs_dir_path(), os.environ["RAY_AUTH_TOKEN"], flush=True)
        sys.stdin.read()

asyncio.run(hold())
"""
SLEEP = "sleep 987"
WORKERS_KEY = "dummy-key-of-the-workers"


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    """The instance that `--executor ray` starts by itself, held open for others to join."""
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run test_ray.py instead"
    home = str(tmp_path_factory.mktemp("head"))
    env = os.environ | {
        "HOME": home,
        "ANTHROPIC_API_KEY": WORKERS_KEY,
        "OPENAI_API_KEY": WORKERS_KEY,
        "SITE_TOKEN": "of-the-workers",
        "PATH": f"{os.environ['PATH']}{os.pathsep}{BIN}",
    }
    with subprocess.Popen([sys.executable, "-c", HEAD], env=env, stdin=PIPE, stdout=PIPE) as head:
        address, logs, token = head.stdout.readline().decode().split()
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=token)
        os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")  # Or Ray looks for a route out.
        assert address.startswith("127.0.0.1:")
        assert not Path(logs, "dashboard.log").exists()
        yield address
        written = [log.read_bytes() for log in Path(logs).rglob("*") if log.is_file()]
        assert written
        assert not any(WORKERS_KEY.encode() in log for log in written)


@pytest.fixture
def on_ray(run, cluster):
    """This side has no key, so only a worker can ask the model."""

    def command(path, *flags, model=None):
        with ModelServer(model) as server:
            url = f"{server.url}/v1" if "openai" in flags else server.url
            flags += ("--executor", "ray", "--ray-address", cluster, "--base-url", url)
            ran = run(path, *flags)
        wait_until(lambda: not processes("ray::SkilldeskWorker"), "the workers to end")
        ran.requests, ran.err = server.requests, " ".join((ran.out + ran.err).split())
        return ran

    return command


def processes(title):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if path.read_bytes().replace(b"\0", b" ").startswith(title.encode()):
                found.append(int(path.parent.name))
    return found


def kill_the_worker():
    (pid,) = processes("ray::SkilldeskWorker")
    os.kill(pid, signal.SIGKILL)


def while_it_sleeps(monkeypatch, action):
    """Act once a worker's agent runs SLEEP. Return all that workers say."""
    real, heard = Remote.call, []

    async def listening(self, *arguments):
        heard.append(answer := await real(self, *arguments))
        if answer == f"running {SLEEP}":
            wait_until(lambda: processes(SLEEP), "the command")
            action()
        return answer

    monkeypatch.setattr(Remote, "call", listening)
    return heard


def results(ran):
    return {
        str(path.parent.relative_to(ran.folder)): (
            [(v["status"], v["evidence"]) for v in ran.verdicts(path.parent)],
            {file.name: file.read_bytes() for file in path.parent.glob("outputs/*.*")},
        )
        for path in ran.folder.rglob("grading.json")
    }


def test_a_conversation_comes_back_whole(on_ray, tmp_path):
    skill = make_skill(tmp_path, scripted_case() | {"user": FACTS})
    ran = on_ray(skill, "--sandbox", "files", model=grocer)
    assert ran.statuses() == STATUSES and "the simulated user: 120 tokens" in ran.err
    assert (ran.folder / "eval-a/turn-2/order.txt").read_text() == "quince"


def test_a_worker_gets_the_skills_shared_files(on_ray, tmp_path):
    ran = on_ray(plugin_skill(tmp_path), model=follower)
    assert ran.outputs()[1].endswith("STYLE-3quince")


def test_a_further_arm_asks_its_own_model(on_ray, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    ran = on_ray(skill, "--versus=model=quince", model=lambda request: say(request.body["model"]))
    arms = "with_skill", "model-quince"
    assert [ran.statuses(f"eval-a/{arm}") for arm in arms] == [["failed"], ["passed"]]


def test_a_killed_worker_changes_no_verdict(run, on_ray, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    local, seen = run(skill, "--compare", model=greeter), []

    def model(request):
        seen.append(request)
        if len(seen) == 2:
            kill_the_worker()
        return greeter(request)

    ran = on_ray(skill, "--compare", "--fresh", "--concurrency", 1, model=model)
    assert ran.folder != local.folder
    assert any(files for _, files in results(local).values())
    assert (ran.code, results(ran)) == (local.code, results(local))
    assert len(ran.requests) == len(local.requests) + 2
    assert all(WORKERS_KEY in str(request.headers) for request in ran.requests)


def test_a_trial_that_loses_every_worker_is_not_graded(on_ray, tmp_path, monkeypatch):
    heard = while_it_sleeps(monkeypatch, kill_the_worker)
    ran = on_ray(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent", f"cmd:{SLEEP}", "--no-judge")
    assert (ran.code, heard.count(f"running {SLEEP}")) == (3, 3)
    assert "lost 3 times" in ran.verdicts()[0]["evidence"]
    assert not processes(SLEEP)


def test_one_cap_holds_for_all_workers_and_the_run_resumes(on_ray, tmp_path):
    skill, model = make_skill(tmp_path, case(SAYS_QUINCE)), scripted(say("quince"))
    # More at once than the cluster has CPUs. Each call is 120 tokens.
    ran = on_ray(skill, "--trials", 8, "--concurrency", 3, "--max-tokens", 500, model=model)
    assert (ran.code, len(ran.requests)) == (3, 4)
    assert "--max-tokens, which is 500" in ran.err
    ran = on_ray(skill, "--resume", model=model)
    assert (ran.code, len(ran.requests), len(results(ran))) == (0, 4, 8)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_broken_streams_count_for_the_clusters_cap(on_ray, tmp_path, provider):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt="word " * 4000))
    flags = "--provider", provider, "--model", "x", "--trials", 2, "--max-tokens", 6000
    ran = on_ray(skill, *flags, model=scripted(cut_stream(input_tokens=5000)))
    assert (ran.code, [request.provider for request in ran.requests]) == (3, [provider])
    assert ("usage unknown" if provider == "openai" else "5,001 tokens") in ran.err


def test_cancel_ends_the_command_on_the_worker(on_ray, tmp_path, monkeypatch):
    heard = while_it_sleeps(monkeypatch, lambda: os.kill(os.getpid(), signal.SIGTERM))
    ran = on_ray(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent", f"cmd:{SLEEP}", "--no-judge")
    assert (ran.code, results(ran), processes(SLEEP)) == (130, {}, [])
    assert (
        WorkerRefusal("it was stopped") in heard
    )  # So it closed its sandbox before it was killed.


def test_a_refused_key_stops_at_once(on_ray, tmp_path):
    skill, refusal = make_skill(tmp_path, case(SAYS_QUINCE)), http_error(401, message=WORKERS_KEY)
    ran = on_ray(skill, "--trials", 5, "--concurrency", 1, model=scripted(refusal))
    assert (ran.code, len(ran.requests)) == (3, 1)
    assert "credentials were refused (${key})" in ran.err


def test_only_the_workers_need_the_sandbox(on_ray, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    skill, model = make_skill(tmp_path, case(SAYS_QUINCE)), scripted(say("quince"))
    assert on_ray(skill, "--sandbox", "bubblewrap", model=model).code == 0


def test_a_task_reads_the_workers_variable(on_ray, tmp_path, monkeypatch):
    real, sent = Remote.call, []
    monkeypatch.setattr(Remote, "call", lambda s, *a: sent.append(pickle.dumps(a)) or real(s, *a))
    monkeypatch.setenv("SITE_TOKEN", "of-this-machine")
    env = 'env = { T = "${SITE_TOKEN}" }\n'
    check = "#!/bin/bash\n[[ $T == of-the-w* && -s /app/t ]] && echo 1 > /logs/verifier/reward.txt"
    files = {
        "task.toml": f"[environment]\n{env}[verifier]\n{env}[solution]\n{env}",
        "instruction.md": "Write the token to /app/t.",
        "environment/notes.txt": "",
        "solution/solve.sh": "#!/bin/bash\necho $T > /app/t",
        "tests/test.sh": check,
    }
    write_files(tmp_path / "task", files)
    ran = on_ray(tmp_path / "task", "--agent", "oracle", "--allow-env", "SITE_TOKEN")
    assert ran.code == 0, ran.err
    assert b"SITE_TOKEN" in b"".join(sent)
    assert b"of-this-machine" not in b"".join(sent)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("ANTHROPIC_API_KEY", "", "no Anthropic credentials"),
        ("PATH", "/nonexistent:{links}", "bubblewrap is not installed"),
        ("PYTHONPATH", "{links}", "has skilldesk 0.0.1; install"),
    ],
)
def test_an_unfit_worker_gives_no_score(on_ray, tmp_path, monkeypatch, name, value, said):
    links = tmp_path / "links"
    write_files(links, {"skilldesk-0.0.1.dist-info/METADATA": "Name: skilldesk\nVersion: 0.0.1\n"})
    (links / "bash").symlink_to("/bin/bash")  # Ray starts a worker through it.
    config = {"runtime_env": {"env_vars": {name: value.format(links=links)}}}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps(config))
    ran = on_ray(make_skill(tmp_path, case(SAYS_QUINCE)))
    assert (ran.code, ran.folder) == (3, None)
    assert "the Ray worker on" in ran.err
    assert said in ran.err


def test_an_agent_that_only_this_side_has_is_refused(on_ray, tmp_path, monkeypatch):
    agent = "class Agent:\n    def reset(self, task): ...\n    def act(self, seen): ...\n"
    write_files(tmp_path, {"mine.py": agent})
    monkeypatch.chdir(tmp_path)
    ran = on_ray(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent", "mine:Agent")
    assert (ran.code, ran.folder) == (2, None)
    assert "cannot run these trials: --agent mine:Agent" in ran.err


def test_an_address_with_no_cluster(run, tmp_path):
    flags = "--executor", "ray", "--ray-address", "127.0.0.1:1"
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), *flags)
    assert (ran.code, ran.folder) == (3, None)
    assert "cannot join the Ray cluster at 127.0.0.1:1" in ran.err


def test_only_the_workers_need_the_client(on_ray, tmp_path):
    if not (BIN / "claude").exists():
        missing("Claude Code is not installed")
    flags = "--model", "claude-sonnet-5-5", "--sandbox", "bubblewrap", "--max-tokens", 1000
    ran = on_ray(make_skill(tmp_path, case(SAYS_QUINCE)), *AGENT, *flags, model=obedient)
    assert (ran.code, len(ran.requests)) == (0, 3), ran.err
    assert ran.json("eval-a/context-manifest.json")["agent_version"]


def test_rounds_stop_once_decided(on_ray, tmp_path):
    ran = on_ray(make_skill(tmp_path, *THREE), "--until-decided", model=reader)
    assert (ran.code, len(ran.json("run.json")["trials"])) == (0, 18), ran.err
