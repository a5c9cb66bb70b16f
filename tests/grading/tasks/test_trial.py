import shutil

import pytest

from tests.grading.tasks.helpers import (
    DOCKERFILE,
    GRADE,
    GRADING,
    SKILL,
    SOLVE,
    WITH_SKILL,
    make_skilleval,
    make_task,
    runs,
    script,
)
from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer, call, http_error, say, stall

SEARCH = "grep -rIls {} /app /root /workspace /skills /task /tests /solution /tmp /opt; echo end"


@pytest.fixture(params=["bubblewrap", "docker"])
def anywhere(request, run):
    if request.param == "bubblewrap":
        need_bubblewrap()
        return lambda path, *flags, **more: run(path, *flags, "--sandbox", "bubblewrap", **more)
    request.getfixturevalue("engine")
    return lambda path, *flags, **more: run(path, *flags, "--sandbox", "docker", **more)


@pytest.fixture
def local(run):
    need_bubblewrap()
    return lambda path, *flags, **more: run(path, *flags, "--sandbox", "bubblewrap", **more)


def test_the_oracle_passes_and_doing_nothing_fails(local, tmp_path):
    task = make_task(tmp_path)
    solved, idle = local(task, "--agent", "oracle"), local(task, "--agent", "nop")
    assert (solved.code, solved.json(GRADING)["reward"]) == (0, 1)
    assert (idle.code, idle.json(GRADING)["reward"]) == (1, 0)
    assert (solved.folder / "eval-t/outputs/answer.txt").read_text() == "quince\n"


def test_what_the_agent_leaves_for_the_verifier_is_discarded(anywhere, tmp_path):
    task = make_task(tmp_path, test=f"ls /tests; {GRADE}")
    leave = (
        "mkdir -p /tests /tmp/l; touch /tests/conftest.py; rm -r /logs/verifier; "
        "ln -s /tmp/l /logs/verifier; echo '{\"reward\": 1}' >/logs/verifier/reward.json"
    )
    ran = anywhere(task, model=runs(leave))
    assert (ran.json(GRADING)["reward"], ran.json(GRADING)["reward_source"]) == (0, "reward.txt")
    assert (ran.folder / "eval-t/verifier/test-stdout.txt").read_text() == "test.sh\n"


def test_the_baseline_lacks_skills_that_the_dockerfile_copies(anywhere, tmp_path):
    copies = (
        "COPY skills /root/.claude/skills\nCOPY skills/fruit/SKILL.md /opt/\n"
        'COPY ["skills/fruit/ref", "/opt/ref"]\nCOPY . /app/all\n'
    )
    files = WITH_SKILL | {
        "environment/Dockerfile": DOCKERFILE + copies,
        "environment/skills/fruit/ref/a.txt": "quince",
        "environment/spare/fruit/SKILL.md": SKILL,
    }
    task = make_task(tmp_path, files=files)
    (task / "environment/alias.txt").symlink_to("skills/fruit/ref/a.txt")
    ran = anywhere(task, "--compare", model=runs(SEARCH.format("quince")))
    assert "/root/.claude/skills/fruit/SKILL.md" in ran.outputs("eval-t/with_skill")[0]
    assert ran.outputs("eval-t/without_skill") == ["end\n"]
    offered = sorted(r.skill_locations for r in ran.requests if r.turn == 0)
    assert offered == [[], ["/skills/fruit/SKILL.md"]]


def test_an_image_that_brings_the_skill_back_is_no_baseline(run, engine, tmp_path):
    again = "RUN mkdir -p /opt/fruit && echo quince >/opt/fruit/SKILL.md\n"
    task = make_task(tmp_path, files=WITH_SKILL | {"environment/Dockerfile": DOCKERFILE + again})
    ran = run(task, "--agent", "nop", "--skills-mode", "without", "--sandbox", "docker")
    assert ran.code == 3
    assert "/opt/fruit/SKILL.md" in ran.json(GRADING)["error"]


def test_each_phase_has_its_user(run, engine, tmp_path):
    toml = 'agent.user = 1234\nverifier.user = "nobody"\nenvironment.workdir = "/tmp"'
    test = '[ "$(cat id) $(id -un)" = "1234 nobody" ] && echo 1 >/logs/verifier/reward.txt'
    task = make_task(tmp_path, toml, test, "id -u >id")
    assert run(task, "--agent", "oracle", "--sandbox", "docker").code == 0


def test_answers_are_out_of_reach_through_links_too(local, tmp_path):
    gold = {"oracle.py": "GOLD", "meta.json": "GOLD", "tests/expected.txt": "GOLD"}
    task = make_skilleval(tmp_path, "true", "# GOLD", gold | WITH_SKILL)
    other = make_task(tmp_path, solve="# GOLD", name="other")
    (tmp_path / ".git").mkdir()
    for number, target in enumerate([task, task / "oracle.py", task / "tests", other]):
        (task / f"environment/data/{number}").symlink_to(target)
    (task / "environment/skills/fruit/out").symlink_to(task / "reference")
    ran = local(task, model=runs(SEARCH.format("GOLD"), "cat data/in.txt; echo $WORKSPACE"))
    assert ran.outputs("eval-t") == ["end\n", "input\n"]
    assert "leads to the task's answers" in ran.err + ran.out


def test_skilleval_scripts_reach_their_siblings(local, tmp_path):
    gold = '"$(dirname "$0")/../reference/out.txt"'
    task = make_skilleval(tmp_path, f'cmp {gold} "$WORKSPACE/o"', f'cp {gold} "$WORKSPACE/o"')
    assert [local(task, "--agent", agent).code for agent in ("oracle", "nop")] == [0, 1]


@pytest.mark.parametrize(
    ("test", "reward", "source"),
    [
        ("echo 0.25 >/logs/verifier/reward.txt; echo 1", 0.25, "reward.txt"),
        ("echo 0.5; echo; echo warning >&2; exit 1", 0.5, "last-line"),
        ("""echo '{"reward": 0.75, "why": "x"}'""", 0.75, "last-line"),
        (r"""printf '{x\n{\n "reward": 0.0,\n "a": [\n  {"reward": 1}\n ]\n}'""", 0, "last-line"),
        ("no-such-command", 0, "exit-status"),
        ("echo 3 passed", 1, "exit-status"),
        ("""echo '{"ok": 1}'; exit 2""", 0, "exit-status"),
        ("echo nan", None, None),
    ],
)
def test_skilleval_reward_order(local, tmp_path, test, reward, source):
    grading = local(make_skilleval(tmp_path, test), "--agent", "nop").json(GRADING)
    assert (grading["reward"], grading["reward_source"]) == (reward, source)


@pytest.mark.parametrize(
    ("toml", "test", "state", "words"),
    [
        ("", "echo oops; echo 1", "error", "left no reward"),
        ("verifier.timeout_sec = 0.3", f"{GRADE}; sleep 60", "timed-out", "verifier.timeout_sec"),
        ('environment.healthcheck = {command = "false", retries = 1}', GRADE, "error", "health"),
    ],
)
def test_no_reward_is_an_error_and_not_a_zero(local, tmp_path, toml, test, state, words):
    ran = local(make_task(tmp_path, toml, test), "--agent", "oracle")
    grading = ran.json(GRADING)
    assert (ran.code, grading["reward"], grading["reward_state"]) == (3, None, state)
    assert words in grading["error"]


def test_a_health_check_is_tried_again(local, tmp_path):
    check = 'command = "test -e up || { touch up; false; }"\ninterval_sec = 0.01'
    task = make_task(tmp_path, f"[environment.healthcheck]\n{check}")
    assert local(task, "--agent", "oracle").code == 0


def test_an_agent_at_its_limit_is_still_graded(local, tmp_path):
    slow = make_task(tmp_path / "a", "agent.timeout_sec = 2", solve=f"{SOLVE}; echo hi; sleep 60")
    ran = local(slow, "--agent", "oracle")
    assert (ran.json(GRADING)["reward"], ran.json(GRADING)["reward_state"]) == (1, "timed-out")
    assert (ran.folder / "eval-t/agent/oracle.txt").read_text() == "hi\n"
    ran = local(make_task(tmp_path), "--max-turns", "1", model=runs(SOLVE, "true"))
    assert ran.code == 0
    assert "stopped after 1 turn" in ran.verdicts("eval-t")[0]["evidence"]


@pytest.mark.parametrize(
    ("toml", "failure"), [("", http_error(529)), ("agent.timeout_sec = 0.5", stall())]
)
def test_a_model_outage_is_no_score(local, tmp_path, toml, failure):
    ran = local(make_task(tmp_path, toml), model=lambda _: failure)
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)


def test_an_outage_in_a_lone_task_is_in_no_figure(local, skilldesk, tmp_path):
    task, solve = make_task(tmp_path, files=WITH_SKILL), runs(SOLVE)
    down = local(task, model=lambda _: http_error(400))
    assert "| unknown | unknown |" in skilldesk("report", down.folder, "--format=markdown").out

    faults = [http_error(400)]
    ran = local(
        task,
        *("--compare", "--trials=2", "--concurrency=1"),
        model=lambda r: faults.pop() if faults and not r.skill_locations else solve(r),
    )
    summary = ran.json("benchmark.json")["summary"]
    assert (ran.code, summary["delta"], summary["without_skill_interval"]["value"]) == (3, 0, 1)


def test_what_is_not_for_a_task_says_so(local, skilldesk, tmp_path):
    task = make_task(tmp_path)
    assert "is a task" in skilldesk("regrade", task).err
    refused = skilldesk("run", task, "--agent=oracle", "--sandbox=files").err
    assert "set --sandbox to bubblewrap or docker" in refused and "set to none" not in refused


def test_a_host_variable_arrives_and_is_never_stored(local, tmp_path, monkeypatch):
    monkeypatch.setenv("TASK_TOKEN", "dummy-value-42")
    toml = 'environment.env = {T = "${TASK_TOKEN}"}\nverifier.env = {V = "x-${TASK_TOKEN}"}'
    test = (
        "echo $T; [ $T$V = 'dummy-value'-'42x-${TASK_TOKEN}' ] && echo 1 >/logs/verifier/reward.txt"
    )
    task = make_task(tmp_path, toml, test)
    ran = local(task, "--allow-env", "TASK_TOKEN", model=runs("echo $T | tee kept $T"))
    assert (ran.code, ran.outputs("eval-t")) == (0, ["${TASK_TOKEN}\n"])
    for path in filter(lambda path: path.is_file(), ran.folder.rglob("*")):
        assert b"dummy-value-42" not in path.read_bytes() + bytes(path)


def test_artifacts_are_kept(local, tmp_path):
    toml = """artifacts = ["/app/answer.txt", "/no",
        {source = "d", destination = "x", exclude = ["*.tmp"]}]
        verifier.collect = [{command = "touch d/collected"}]"""
    solve = f"{SOLVE}; mkdir d; touch d/a d/b.tmp /logs/artifacts/note"
    kept = local(make_task(tmp_path, toml, solve=solve), "--agent", "oracle").folder
    kept /= "eval-t/artifacts"
    names = {path.relative_to(kept).as_posix() for path in kept.rglob("*") if path.is_file()}
    assert names == {"app/answer.txt", "x/a", "x/collected", "note"}


def steps_task(parent, top="", first=""):
    toml = f'{top}\n[[steps]]\nname = "a"\n{first}\n[[steps]]\nname = "b"\n'
    files = {
        "steps/a/instruction.md": "First.",
        "steps/a/tests/test.sh": script("echo 0.5 >/logs/verifier/reward.txt"),
        "steps/b/instruction.md": "Second.",
        "steps/b/workdir/setup.sh": "rm -f answer.txt; echo quince >hint",
    }
    return make_task(parent, toml, solve="cp hint answer.txt", files=files)


@pytest.mark.parametrize(
    ("top", "first", "reward"),
    [("", "", 0.75), ('multi_step_reward_strategy = "final"', "", 1), ("", "min_reward = 1", 0.5)],
)
def test_steps(local, tmp_path, top, first, reward):
    ran = local(steps_task(tmp_path, top, first), "--agent", "oracle")
    assert ran.json(GRADING)["reward"] == reward
    assert (ran.folder / "eval-t/steps/b/verifier").exists() == (not first)


def test_steps_are_fresh_conversations_and_replay_in_their_places(local, tmp_path):
    def model(request):
        look = "ls -A /tests /logs/verifier | wc -w; cp hint answer.txt"
        command = "true" if request.prompt == "First." else look
        return say("Done.") if request.turn else call("bash", command=command)

    task = steps_task(tmp_path)
    live = local(task, model=model)
    local(task, "--agent", "nop")
    again = local(task, "--agent", "replay")
    assert live.outputs("eval-t") == again.outputs("eval-t") == ["", "2\n"]
    assert live.json(GRADING)["reward"] == again.json(GRADING)["reward"] == 0.75


def test_resume_runs_only_what_ended_in_an_error(local, tmp_path):
    make_task(tmp_path / "suite", name="a")
    make_task(tmp_path / "suite", name="b", files={"instruction.md": "Flaky."})
    good = runs(SOLVE)
    flaky = [True]

    def model(request):
        return say("No.", "refusal") if request.prompt == "Flaky." and flaky[0] else good(request)

    with ModelServer(model) as server:  # One server, as a run resumes only against its own.
        flags = "--base-url", server.url
        first = local(tmp_path / "suite", *flags, model=model)
        flaky[0], asked = False, len(server.requests)
        second = local(tmp_path / "suite", *flags, "--resume", model=model)
    assert (first.code, second.code, second.folder) == (3, 0, first.folder)
    assert {request.prompt for request in server.requests[asked:]} == {"Flaky."}


@pytest.mark.parametrize(
    ("first", "cause"),
    [("#!/bin/bash\r", "CRLF"), ("#!/bin/nope", "shebang"), ("#!/usr/bin/env nope", "shebang")],
)
def test_a_verifier_that_cannot_start_is_an_error(local, tmp_path, first, cause):
    task = make_skilleval(tmp_path, "", files={"tests/test.sh": f"{first}\nexit 0\n"})
    ran = local(task, "--agent", "nop")
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)
    assert cause in ran.json(GRADING)["error"]


@pytest.mark.parametrize(
    ("line", "place"), [("ADD s.tar /opt/", "/opt/fruit/SKILL.md"), ("COPY A.md .", "/app/A.md")]
)
def test_a_copy_of_the_skill_is_no_baseline(local, tmp_path, line, place):
    own = {"environment/Dockerfile": f"{DOCKERFILE}{line}\n", "environment/A.md": SKILL}
    task = make_task(tmp_path, files=WITH_SKILL | own)
    shutil.make_archive(task / "environment/s", "tar", task / "environment/skills")
    ran = local(task, "--agent", "nop", "--skills-mode", "without")
    assert ran.code == 3
    assert f"{place} holds the skill `fruit`" in ran.json(GRADING)["error"]


@pytest.mark.parametrize(
    ("toml", "code"),
    [
        ('version = 1\n[task]\nid = "a"\n[verifier]\ntimeout_sec = 30', 0),
        ('[verifier]\ntimeout_sec = "soon"', 2),
        ("[verifier", 2),
    ],
)
def test_skilleval_is_refused_only_for_what_the_run_reads(local, tmp_path, toml, code):
    task = make_skilleval(tmp_path, "true", files={"task.toml": toml})
    assert local(task, "--agent", "nop").code == code


def test_a_dockerfile_makes_it_harbors_despite_a_task_json(local, tmp_path):
    files = {"task.json": "{}", "tests/check.sh": GRADE}
    task = make_task(tmp_path, test="bash /tests/check.sh", files=files)
    assert local(task, "--agent", "oracle").json(GRADING)["reward_source"] == "reward.txt"
