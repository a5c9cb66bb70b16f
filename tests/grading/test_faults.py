"""What may go wrong around a run. Each fault loses nothing and leaves nothing running."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest

from skilldesk_grading.engine import artifacts, execute
from skilldesk_grading.graders.assertions import grade
from skilldesk_grading.graders.verifier import grader
from skilldesk_grading.tools.toolbox import Toolbox
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap, need_program
from tests.support.model_server import ModelServer, call, say, stall_midway
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill, wait_until, write_files

QUINCE = scripted(say("quince"))
ONE_BY_ONE = "--concurrency", "1"
NO_SHELL = "--sandbox", "files"


@pytest.fixture
def skill(tmp_path):
    cases = (case(SAYS_QUINCE, id=name, prompt=name) for name in "abc")
    return make_skill(tmp_path, *cases, files={"notes.md": "Quinces are yellow."})


@pytest.fixture(autouse=True)
def temp(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("temp")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def sleeper():
    """A command that starts a process in the background, which must not outlive the test."""
    mark = uuid.uuid4().hex
    yield f"(exec -a {mark} sleep 100) >/dev/null 2>&1 &"

    def gone():
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if path.read_bytes().startswith(mark.encode()):
                    return False
        return True

    wait_until(gone, "the sandbox's processes to end")


def in_case_b(*replies):
    return lambda request: (scripted(*replies) if request.prompt == "b" else QUINCE)(request)


def stored(folder):
    """Each trial's error, or else its verdict."""
    assert not list(folder.glob(".*")), "a draft was left"
    gradings = {p.parent.name: json.loads(p.read_text()) for p in folder.glob("*/grading.json")}
    return [g["error"] or g["assertion_results"][0]["status"] for _, g in sorted(gradings.items())]


def start(server, *words, before=()):
    argv = [*before, sys.executable, "-m", "skilldesk_server", *words, "--base-url", server.url]
    env = os.environ | {"ANTHROPIC_API_KEY": KEY}
    return subprocess.Popen(
        argv, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def run_with_mounts(script, behaviour, *words):
    """`script` runs in a mount namespace of its own, where "$@" is the command."""
    need_bubblewrap()
    before = need_program("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"
    with ModelServer(behaviour) as server:
        process = start(server, "run", *words, *ONE_BY_ONE, before=before)
        said = process.communicate(timeout=120)[0]
    assert "Traceback" not in said, said
    return process.returncode, said, server.requests


def test_a_full_disk_keeps_whole_trials_and_resume_does_the_rest(skill, tmp_path, sleeper):
    runs, kept = tmp_path / "runs", tmp_path / "kept"
    runs.mkdir()
    script = f"""mount -t tmpfs -o size=256k none {runs} || exit
        "$@"; echo "exit $?"; cp -r {runs} {kept}
        mount -o remount,size=8m {runs} && "$@" --resume"""
    big = call("bash", command=f"{sleeper} head -c 1M /dev/zero >big")
    behaviour = in_case_b(big, say("quince"))
    code, said, requests = run_with_mounts(script, behaviour, skill, "--output-dir", runs)
    assert "No space left on device" in said and "--output-dir" in said and "exit 3" in said
    assert stored(next(kept.rglob("run.json")).parent) == ["passed"]
    assert code == 0, said
    assert [request.prompt for request in requests if request.turn == 0] == list("abbc")


@pytest.mark.parametrize("then", [[], [call("bash", command="true")]], ids=["last", "midway"])
def test_a_full_temporary_folder_is_an_error_and_no_score(skill, temp, sleeper, then):
    script = f"""mount -t tmpfs -o size=256k none {temp} || exit
        "$@"; code=$?; echo "left: [$(ls -A {temp})]"; exit $code"""
    big = call("bash", command=f"{sleeper} head -c 1M /dev/zero >big")
    code, said, _ = run_with_mounts(script, in_case_b(big, *then, say("I could not.")), skill)
    first, second, third = stored(next(skill.glob("evals-runs/2*")))
    assert (code, first, third) == (3, "passed", "passed")
    assert str(temp) in second and "TMPDIR" in second
    assert "left: []" in said


def test_a_read_only_skill_is_refused_before_any_call_and_runs_with_output_dir(skill, tmp_path):
    script = f"""mount --bind -o ro {skill} {skill} || exit
        "$@"; echo "exit $?"; "$@" --output-dir {tmp_path}/runs"""
    code, said, requests = run_with_mounts(script, QUINCE, skill)
    assert "Read-only file system" in said and "--output-dir" in said and "exit 3" in said
    assert (code, len(requests)) == (0, 3)
    assert stored(next(tmp_path.rglob("run.json")).parent) == ["passed"] * 3


def test_two_runs_of_one_skill_at_once_keep_apart(skill, sleeper):
    need_bubblewrap()
    both = threading.Barrier(2, timeout=60)

    def behaviour(request):
        both.wait()
        if request.turn == 0:
            return call("bash", command=f"{sleeper} echo {request.body['model']} >>mine")
        return say("quince")

    with ModelServer(behaviour) as server:
        runs = [start(server, "run", skill, "--model", name, *ONE_BY_ONE) for name in "xy"]
        said = [process.communicate(timeout=120)[0] for process in runs]
    assert [process.returncode for process in runs] == [0, 0], said
    folders = list(skill.glob("evals-runs/2*"))
    assert [stored(folder) for folder in folders] == [["passed"] * 3] * 2
    written = ["".join(p.read_text() for p in f.glob("*/outputs/mine")) for f in folders]
    assert sorted(written) == ["x\n" * 3, "y\n" * 3]


def test_an_engine_that_dies_costs_no_finished_trial(
    run, skill, engine_service, engine, monkeypatch, sleeper
):
    flags = "--sandbox", "docker", "--image", engine, *ONE_BY_ONE
    with engine_service.listening("doomed.sock") as (process, address):

        def behaviour(request):
            if request.prompt == "b" and request.turn == 1:
                process.kill()
                process.wait()
            return in_case_b(call("bash", command=sleeper), say("quince"))(request)

        monkeypatch.setenv("DOCKER_HOST", address)
        ran = run(skill, *flags, model=behaviour)
    first, *rest = stored(ran.folder)
    assert (ran.code, first, len(rest)) == (3, "passed", 2)
    # The engine may die while the trial's container is in use, or between two requests to it.
    assert all("Could not" in error or "engine has stopped" in error for error in rest), rest
    wait_until(lambda: not engine_service.containers(), "the container to go")
    monkeypatch.setenv("DOCKER_HOST", engine_service.address)
    ran = run(skill, *flags, "--resume", model=QUINCE)
    assert (ran.code, [request.prompt for request in ran.requests]) == (0, ["b", "c"])


def test_a_stream_that_stalls_is_an_error_of_its_trial(run, skill, sleeper):
    behaviour = in_case_b(call("bash", command=sleeper), stall_midway(pings=True))
    ran = run(skill, "--case-timeout", 3, model=behaviour)
    first, second, third = stored(ran.folder)
    assert (ran.code, first, third) == (3, "passed", "passed")
    assert "not done after 3 s" in second


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("yes | head -c 50M", "bytes cut"),
        ("for i in $(seq 60); do sleep 20 & done; sleep 20", "process"),
        ("(head -c 200M /dev/zero; sleep 20) | tail", "memory"),
    ],
    ids=["flood", "processes", "memory"],
)
def test_a_command_past_a_limit_is_cut_and_the_trial_goes_on(run, skill, sleeper, command, told):
    commands = f"echo kept >before; {sleeper}", command, "cat before"
    behaviour = in_case_b(*(call("bash", command=each) for each in commands), say("quince"))
    ran = run(skill, "--max-processes", 30, "--max-memory", 64, model=behaviour)
    _, cut, after = ran.outputs("eval-b")
    assert told in cut and len(cut) < 100_000
    assert (after.strip(), stored(ran.folder)) == ("kept", ["passed"] * 3)


def break_once(monkeypatch, owner, name):
    real, faults = getattr(owner, name), [ZeroDivisionError("planted")]

    def faulty(*args):
        if faults:
            raise faults.pop()
        return real(*args)

    monkeypatch.setattr(owner, name, faulty)


@pytest.mark.parametrize(
    "place",
    [(Toolbox, "call"), (execute, "_capture"), (grade, "grade"), (artifacts, "trace_json")],
    ids=lambda place: place[1],
)
def test_an_unexpected_exception_costs_only_its_trial(run, skill, monkeypatch, sleeper, place):
    break_once(monkeypatch, *place)
    ran = run(skill, *ONE_BY_ONE, model=scripted(call("bash", command=sleeper), say("quince")))
    first, *rest = stored(ran.folder)
    assert (ran.code, rest) == (3, ["passed"] * 2)
    assert "ZeroDivisionError: planted" in first
    assert ran.statuses() == ["ungraded"]
    assert ran.json("eval-a/timing.json")["token_usage"]["output_tokens"] > 0


def test_an_unexpected_exception_in_a_task_is_no_reward(run, tmp_path, monkeypatch):
    files = {"task.toml": "", "instruction.md": "Rest.", "environment/Dockerfile": "FROM scratch"}
    write_files(tmp_path / "t", files | {"tests/test.sh": "echo 1 >/logs/verifier/reward.txt"})
    break_once(monkeypatch, grader, "verify_work")
    ran = run(tmp_path / "t", "--agent", "nop", "--trials", 2, *ONE_BY_ONE)
    gradings = [json.loads(path.read_text()) for path in sorted(ran.folder.rglob("grading.json"))]
    assert [grading["reward"] for grading in gradings] == [None, 1]
    assert ran.code == 3 and "planted" in gradings[0]["error"]


def during_case_b(change):
    def behaviour(request):
        if request.turn:
            return say("quince" if "yellow" in request.tool_results[0] else "No notes.")
        if request.prompt == "b":
            change()
        return call("read", path="/skills/fruit/notes.md")

    return behaviour


@pytest.mark.parametrize("name", ["SKILL.md", "notes.md", "evals"])
def test_a_file_that_goes_during_a_run_changes_nothing(run, skill, tmp_path, name):
    behaviour = during_case_b(lambda: (skill / name).rename(tmp_path / "gone"))
    ran = run(skill, *NO_SHELL, *ONE_BY_ONE, model=behaviour)
    assert (ran.code, stored(ran.folder)) == (0, ["passed"] * 3)


def test_a_skill_renamed_during_a_run_stops_it_and_can_be_resumed(run, skill, tmp_path):
    moved = tmp_path / "moved"
    ran = run(skill, *NO_SHELL, *ONE_BY_ONE, model=during_case_b(lambda: skill.rename(moved)))
    assert ran.code == 3 and "moved or deleted" in ran.out + ran.err
    assert not skill.exists()
    assert stored(ran.folder) == ["passed"]
    moved.rename(skill)
    ran = run(skill, "--resume", model=during_case_b(lambda: None))
    assert (ran.code, stored(ran.folder)) == (0, ["passed"] * 3)


def test_a_skill_deleted_during_a_run_does_not_come_back(run, skill):
    ran = run(skill, *NO_SHELL, *ONE_BY_ONE, model=during_case_b(lambda: shutil.rmtree(skill)))
    assert ran.code == 3 and "moved or deleted" in ran.out + ran.err
    assert not skill.exists()
    assert "c" not in [request.prompt for request in ran.requests]


def newer(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format_version": 99}))


def cut(path):
    path.write_bytes(path.read_bytes()[:40])


def emptied(path):
    path.write_text("[]")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def compare(run, skill, monkeypatch):
    """Compares case `a`, and counts the requests. A baseline is reused only on one server."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelServer(QUINCE) as server:

        def command(*flags):
            server.requests.clear()
            ran = run(
                skill, *NO_SHELL, "--compare", "--case", "a", "--base-url", server.url, *flags
            )
            return replace(ran, requests=list(server.requests))

        yield command


def test_a_whole_baseline_is_reused(compare):
    assert [len(compare().requests) for _ in range(2)] == [2, 1]


@pytest.mark.parametrize("damage", [newer, cut, emptied])
def test_a_run_that_cannot_be_read_is_named_and_left_alone(skilldesk, compare, skill, damage):
    folder = compare().folder
    damage(folder / "run.json")
    before = contents(folder)
    for words in (
        ["report", folder],
        ["regrade", folder],
        ["run", skill, "--resume", folder],
        ["run", skill, *NO_SHELL, "--replay-from", folder],
        ["report", skill],
        ["regrade", skill],
        ["run", skill, "--resume"],
    ):
        ran = skilldesk(*words, model=QUINCE)
        assert (ran.code, ran.requests) == (2, []), words
        assert f"{folder}/run.json" in ran.err, words
        assert ("upgrade" if damage is newer else "damaged") in ran.err
    ran = compare()
    assert (ran.code, len(ran.requests)) == (0, 2)
    assert contents(folder) == before


@pytest.mark.parametrize("damage", [cut, emptied, Path.unlink])
@pytest.mark.parametrize("name", ["grading.json", "timing.json", "trace.json"])
def test_a_damaged_trial_is_never_reused_or_made_a_failure(skilldesk, compare, name, damage):
    folder = compare().folder
    trial = folder / "eval-a/without_skill"
    damage(trial / name)
    before = contents(trial)
    assert skilldesk("report", folder).code == 0
    assert skilldesk("regrade", folder).code != 1
    assert compare("--replay-from", folder).code == (0 if name == "timing.json" else 2)
    assert before.items() <= contents(trial).items()
    ran = compare()
    assert len(ran.requests) == 2
    shutil.rmtree(ran.folder)  # Or its baseline would serve the resumed run.
    ran = compare("--resume", folder)
    assert ran.code == 0
    assert len(ran.requests) == (name != "trace.json")  # Its verdict stands without the trace.
