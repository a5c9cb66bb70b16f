import json
import os
import signal
import subprocess
import sys

import pytest

from skilldesk_schemas.results.stored import read_run
from tests.support.behaviours import greeter, scripted, verdicts
from tests.support.components import need_bubblewrap
from tests.support.model_server import ModelServer, call, say, stall
from tests.support.runs import KEY, SAYS_QUINCE, case, copy_example, make_skill, wait_until

QUINCE = scripted(say("quince"))
SEVEN = {
    *("assistant.md", "outputs", "grading.json", "timing.json"),
    *("trace.json", "tool-summary.json", "context-manifest.json"),
}


def test_compare_on_the_example(run, tmp_path):
    ran = run(copy_example("hello-world", tmp_path), "--compare", model=greeter)
    assert ran.code == 0
    assert "PASS     ada           3/3 passed | without: 0/3 passed | delta +100%" in ran.out
    for arm in ("with_skill", "without_skill"):
        assert {path.name for path in (ran.folder / "eval-ada" / arm).iterdir()} == SEVEN
    assert (ran.folder / "eval-ada/with_skill/outputs/greeting.txt").read_text() == "Hello, Ada!"
    benchmark = ran.json("benchmark.json")
    assert benchmark["summary"]["with_skill_pass_rate"] == 1
    assert benchmark["summary"]["delta"] == pytest.approx(8 / 9)
    assert [c["case_id"] for c in benchmark["cases"]] == ["no-name", "ada", "grace-hopper"]
    tools = ran.json("eval-ada/with_skill/tool-summary.json")
    assert tools["tool_calls_by_name"] == {"read": 1, "write": 1}
    assert tools["skill_reads_by_name"] == {"hello-world": 1}
    assert ran.json("eval-ada/without_skill/context-manifest.json")["attached_skills"] == []
    assert len(read_run(ran.folder).results) == 6


def test_a_changed_skill_changes_the_result(run, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    (skill / "SKILL.md").write_text((skill / "SKILL.md").read_text().replace("Hello, <", "Hi, <"))
    ran = run(skill, "--case", "ada", model=greeter)
    assert ran.code == 1
    assert 'No match in greeting.txt: "Hi, Ada!"' in ran.out


def test_assertions_and_expectations_are_both_graded(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, id=0, expectations=["Is brief"]))
    ran = run(skill, "--case=0", model=scripted(say("quince"), judge=lambda _: verdicts(False)))
    assert (ran.code, ran.statuses("eval-0")) == (1, ["passed", "failed"])


@pytest.mark.parametrize(
    ("cases", "flags", "code", "message"),
    [
        ([], [], 3, "nothing to grade"),
        ([case()], [], 3, "no assertions"),
        ([case("A claim")], ["--no-judge"], 3, "nothing graded"),
        ([case(SAYS_QUINCE)], ["--case=b"], 2, "`b` matches nothing; try: a"),
        ([case(SAYS_QUINCE)], ["--skill=veg"], 2, "try: fruit"),
        ([case(SAYS_QUINCE)], ["--agent=other"], 2, "no agent `other`"),
        ([case(SAYS_QUINCE)], ["--base-url=localhost"], 2, "http://"),
        ([case(SAYS_QUINCE)], ["--case-timeout=nan"], 2, "not a number above 0"),
        ([case(SAYS_QUINCE, files=["evals/a.csv"])], [], 2, "evals.json:14:9: `evals/a.csv`"),
        ([case(SAYS_QUINCE), case(id="b", files=["a.csv"])], ["--case=a"], 0, "1/1 passed"),
        ([case(SAYS_QUINCE), case(SAYS_QUINCE)], ["--case=a"], 2, "evals.json:"),
    ],
)
def test_exit_codes(run, tmp_path, cases, flags, code, message):
    ran = run(make_skill(tmp_path, *cases), *flags, model=QUINCE)
    assert ran.code == code
    assert message in ran.out + ran.err
    assert code != 2 or (ran.requests, ran.folder) == ([], None)


def test_no_credentials_is_one_message_before_any_work(run, tmp_path):
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)))
    assert (ran.code, ran.out, ran.folder) == (3, "", None)
    assert ran.err.count("skilldesk run: ") == 1 and "ANTHROPIC_API_KEY" in ran.err


def test_ids_that_look_alike_get_folders_of_their_own(run, tmp_path):
    ids = ["a b", "a/b", "A", "a", "..", "", "😀", "x" * 300, "x" * 301]
    ran = run(make_skill(tmp_path, *(case(SAYS_QUINCE, id=id) for id in ids)), model=QUINCE)
    folders = list(ran.folder.glob("eval-*"))
    assert len({folder.name.lower() for folder in folders}) == len(ids)
    assert {json.loads((f / "grading.json").read_text())["case_id"] for f in folders} == set(ids)


def test_a_folder_of_skills_with_an_output_folder(run, tmp_path):
    for name in ("one", "two"):
        make_skill(tmp_path / ".claude/skills", case(SAYS_QUINCE), name=name)
    ran = run(tmp_path, "--output-dir", tmp_path / "out", model=QUINCE)
    assert (ran.code, ran.out.count("PASS")) == (0, 2)
    assert sorted(p.parts[-3] for p in tmp_path.glob("out/*/*/run.json")) == ["one", "two"]


def test_model_output_cannot_drive_the_terminal(run, tmp_path):
    evidence = {"passed": False, "evidence": "\x1b]0;x\x07[red]no[/red]"}
    model = scripted(say("pear"), judge=lambda _: verdicts(evidence))
    out = run(make_skill(tmp_path, case("Is ripe")), model=model).out
    assert "\x1b" not in out and "[red]no[/red]" in out


def test_ctrl_c_keeps_finished_trials_and_leaves_nothing_behind(tmp_path):
    need_bubblewrap()
    slow = case(SAYS_QUINCE, id="b", prompt="Sleep."), case(SAYS_QUINCE, id="c", prompt="Stall.")
    skill, scratch = make_skill(tmp_path, case(SAYS_QUINCE), *slow), tmp_path / "scratch"
    scratch.mkdir()
    answers = {"Sleep.": call("bash", command="touch began; sleep 600"), "Stall.": stall()}
    with ModelServer(lambda request: answers.get(request.prompt, say("quince"))) as server:
        argv = [sys.executable, "-m", "skilldesk_server", "run", skill, "--base-url", server.url]
        env = os.environ | {"ANTHROPIC_API_KEY": KEY, "TMPDIR": str(scratch)}
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE, text=True) as process:
            wait_until(lambda: list(scratch.glob("*/*/workspace/began")))
            wait_until(lambda: list(skill.glob("evals-runs/*/eval-a")))
            process.send_signal(signal.SIGINT)
            out = process.communicate()[0]
    assert process.returncode == 130 and "Finished and kept: 1 of 3 trials" in out
    assert [path.name for path in skill.glob("evals-runs/*/*eval*")] == ["eval-a"]
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("flag", ["--resume", "--replay-from"])
def test_a_blank_run_as_from_an_unset_variable_spends_nothing(run, tmp_path, monkeypatch, flag):
    monkeypatch.chdir(tmp_path)
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), flag, "", "--model", "", model=QUINCE)
    assert (ran.code, ran.requests, ran.folder) == (2, [], None)
    assert str(tmp_path) in ran.err


def test_a_skill_at_the_root_does_not_hide_those_below_it(run, tmp_path):
    root = make_skill(tmp_path, case(SAYS_QUINCE))
    make_skill(root / "skills", case({"type": "file-exists", "path": "a"}), name="veg")
    make_skill(root / "evals/files", case(), name="sample")
    ran = run(root, model=QUINCE)
    assert (ran.code, ran.out.count("PASS"), ran.out.count("FAIL")) == (1, 1, 1)


def test_suites_at_the_root_keep_to_their_own_skills(run, tmp_path):
    for name in "ab":
        skill = make_skill(tmp_path / "skills", case(SAYS_QUINCE), name=name)
        (tmp_path / "evals").mkdir(exist_ok=True)
        (skill / "evals").rename(tmp_path / "evals" / name)
    ran = run(tmp_path / "skills/a", model=QUINCE)
    assert (ran.code, ran.folder.parent) == (0, tmp_path / "evals-runs/a")
    assert "nothing to replay" in run(tmp_path / "skills/b", "--offline").err
    (tmp_path / "skills/b/SKILL.md").unlink()
    assert run(tmp_path / "evals/b/evals.json", model=QUINCE).code == 2


def test_a_repository_sets_the_model_and_lowers_limits_and_flags_win(run, tmp_path):
    settings = 'model = "ours"\n[limits]\nmax-turns = 1\n[rules]\nsyntax = "off"\n'
    skill = make_skill(tmp_path, case(SAYS_QUINCE), files={"skilldesk.toml": settings})
    model = scripted(call("read", path="a"), say("quince"))
    ran = run(skill, model=model)
    assert (ran.code, [r.body["model"] for r in ran.requests]) == (3, ["ours"])
    ran = run(skill, "--model=mine", "--max-turns=2", model=model)
    assert (ran.code, ran.requests[0].body["model"]) == (0, "mine")


@pytest.mark.parametrize("settings", ['sandbox = "none"', "model = ", 'base-url = "http://x"'])
def test_broken_or_overreaching_settings_stop_a_run(run, tmp_path, settings):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), files={"skilldesk.toml": settings})
    ran = run(skill, model=QUINCE)
    assert (ran.code, ran.requests) == (2, []) and "skilldesk.toml" in ran.err
