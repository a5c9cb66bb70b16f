import json

import pytest

from tests.support.behaviours import scripted
from tests.support.model_server import call, http_error, say
from tests.support.runs import write_files

SKILL = (
    "---\nname: fruit\ndescription: Names a fruit. Use when asked.\n---\nThe reward is 0.75 here.\n"
)
TIMED = "[agent]\ntimeout_sec = 30\n[verifier]\ntimeout_sec = 30\n"
COPY = "cp /app/answer /logs/verifier/reward.txt || echo 0 > /logs/verifier/reward.txt"


def make_task(folder, solve="echo 1 > /app/answer", test=COPY, toml=TIMED):
    files = {
        "task.toml": toml,
        "instruction.md": f"Write the reward of {folder.name} to /app/answer.",
        "environment/Dockerfile": "FROM scratch\nWORKDIR /app\n",
        "environment/skills/fruit/SKILL.md": SKILL,
        "solution/solve.sh": f"#!/bin/bash\n{solve}\n",
        "tests/test.sh": f"#!/bin/bash\n{test}\n",
    }
    write_files(folder, files)


def test_a_hundred_tasks_give_the_mean_worked_out_by_hand(run, tmp_path):
    kinds = [
        (60, {}),
        (20, {"solve": "echo 0.25 > /app/answer"}),
        (7, {"solve": "exit 3"}),
        (5, {"test": "kill -9 $$"}),
        (4, {"solve": "sleep 60; echo 1 > /app/answer", "toml": "[agent]\ntimeout_sec = 0.2\n"}),
        (3, {"test": f"sleep 60; {COPY}", "toml": "[verifier]\ntimeout_sec = 0.2\n"}),
        (1, {"toml": "[agent\n"}),
    ]
    for number, kind in enumerate(kind for count, kind in kinds for _ in range(count)):
        make_task(tmp_path / f"suite/t{number:03}", **kind)
    ran = run(tmp_path / "suite", "--agent=oracle")
    assert ran.code == 3
    assert ran.json("suite.json") == {
        "mean_reward": (60 + 20 * 0.25) / 100,
        "trials": 100,
        "graded": 87,
        "timed_out": 7,
        "errored": 5,
        "unloadable": 1,
    }
    assert "0.65 over 100 (7 timed out, 5 could not finish, 1 unloadable;" in ran.out
    assert "t099/task.toml:1:" in ran.out


def test_a_task_that_lost_its_toml_stays_in_the_mean(run, tmp_path):
    for name in "ab":
        make_task(tmp_path / name)
    (tmp_path / "b/task.toml").unlink()
    write_files(tmp_path, {"notes/instruction.md": "No task."})
    ran = run(tmp_path, "--agent=oracle")
    assert "0.5 over 2 (1 unloadable" in ran.out and "task.toml is missing" in ran.out


def test_the_terminal_says_why_a_reward_fell_short(run, tmp_path):
    make_task(tmp_path / "a", solve="echo no such column; exit 3")
    make_task(tmp_path / "b", test=f"absent-tool; {COPY}", solve="true")
    out = run(tmp_path, "--agent=oracle").out
    assert "solve.sh exited with 3 (its output ends: no such column)" in out
    assert "absent-tool: command not found" in out
    assert "; solve.sh exited" not in out  # It has a line of its own.


def learner(request):
    steps = [call("read", path=path) for path in request.skill_locations]
    reward = 0.75 if "0.75" in "".join(request.tool_results) else 0.25
    return scripted(*steps, call("bash", command=f"echo {reward} > /app/answer"), say("Done"))(
        request
    )


def test_a_comparison_gives_both_means_and_an_interval(run, skilldesk, tmp_path):
    for name in "abcd":
        make_task(tmp_path / name)
    ran = run(*sorted(tmp_path.iterdir()), "--compare", "--trials=4", model=learner)
    summary = ran.json("benchmark.json")["summary"]
    assert (ran.code, summary["delta"], summary["on_these_cases"]["verdict"]) == (1, 0.5, "better")
    assert [summary[arm]["mean_reward"] for arm in ("with_skill", "without_skill")] == [0.75, 0.25]
    assert "0.75 over 16 | without: 0.25 over 16 | delta +0.5" in ran.out
    report = skilldesk("report", ran.folder, "--format=markdown").out
    assert "on these tasks changed by +0.5" in report and "4 tasks" in report


def test_an_outage_in_the_baseline_earns_no_verdict(run, tmp_path):
    for number in range(12):
        make_task(tmp_path / f"t{number}")

    def model(request):
        down = not request.skill_locations and "t0" not in request.prompt
        return http_error(400) if down else learner(request)

    summary = run(tmp_path, "--compare", model=model).json("benchmark.json")["summary"]
    verdicts = {summary["verdict"], summary["on_these_cases"]["verdict"]}
    assert (summary["without_skill"]["errored"], verdicts) == (11, {"inconclusive"})


def test_tasks_are_picked_by_case_and_gated_by_their_mean(run, tmp_path):
    make_task(tmp_path / "deep/a", solve="echo 0.5 > /app/answer")
    make_task(tmp_path / "b")
    printed = json.loads(run(tmp_path, "--agent=oracle", "--case=deep/a", "--json").out)
    assert printed["summary"]["suite"]["mean_reward"] == 0.5
    assert run(tmp_path, "--agent=oracle", "--case=c").code == 2
    codes = [run(tmp_path, "--agent=oracle", f"--min-pass-rate={r}").code for r in (0.75, 0.8)]
    assert codes == [0, 1]


@pytest.mark.parametrize("flag", ["--agent=oracle", "--skills-mode=without"])
def test_flags_for_tasks_are_refused_for_a_skill(run, tmp_path, flag):
    write_files(tmp_path, {"SKILL.md": SKILL, "evals/evals.json": '[{"prompt": "Do it."}]'})
    ran = run(tmp_path, flag)
    assert ran.code == 2 and "is for tasks" in ran.err
