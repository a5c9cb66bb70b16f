"""Repeats, baselines and gates, through the command line."""

import json
import subprocess

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import skill_bundle
from tests.support.behaviours import in_order, scripted
from tests.support.model_server import ModelServer, call, http_error, say
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill, write_files

THREE = [case(SAYS_QUINCE, id=name) for name in "abc"]


def reader(request):
    """Repeats what its skills say."""
    steps = [call("read", path=path) for path in request.skill_locations]
    return scripted(*steps, say("".join(request.tool_results) or "pear"))(request)


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@t"]
    for words in (["init"], ["add", "."], ["commit", "-m", "A version"]):
        subprocess.run([*git, *words], check=True, capture_output=True)


def test_trials_interleave_the_arms_and_earn_a_verdict(run, tmp_path):
    skill = make_skill(tmp_path, *THREE)
    ran = run(skill, "--compare", "--trials=3", "--concurrency=1", model=reader)
    assert [bool(r.skill_locations) for r in ran.requests if not r.turn] == [True, False] * 9
    assert ran.out.splitlines()[0].count("18 trials") == 1
    summary = ran.json("benchmark.json")["summary"]
    assert (ran.code, summary["verdict"], summary["delta"]) == (0, "inconclusive", 1)
    assert summary["on_these_cases"]["verdict"] == "better"
    assert summary["on_these_cases"]["p_value"] == pytest.approx(2 / 20**3)
    assert "better: delta +100%" in ran.out and "over 3 cases, 9 trials" in ran.out
    assert ran.statuses("trial-3/eval-c/without_skill") == ["failed"]
    assert ran.json("trials.json")["delta"]["per_trial"] == [1, 1, 1]


def test_one_case_with_one_trial_is_inconclusive(run, tmp_path):
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--compare", model=reader)
    assert ran.json("benchmark.json")["summary"]["verdict"] == "inconclusive"
    assert "inconclusive: delta +100% on this case\n" in ran.out and "interval" not in ran.out


def test_merely_reading_the_skill_is_no_gain(run, tmp_path):
    reads = {"id": "r", "kind": "behavior", "method": "skill-read-required"}
    skill = make_skill(tmp_path, case(reads, {"type": "file-absent", "path": "a"}))
    assert run(skill, "--compare", model=reader).json("benchmark.json")["summary"]["delta"] == 0


def test_flaky_assertions_and_an_unread_skill_are_named(run, tmp_path):
    model = in_order(say("quince"), say("pear"), say("quince"))
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--trials=3", model=model)
    assert ran.code == 1 and "flaky, 2/3 passed" in ran.out
    assert "skill loaded in 0 of 3 trials" in ran.out
    assert ran.json("trials.json")["cases"][0]["assertions"][0]["flaky"] is True


def test_an_older_version_is_the_baseline_and_the_sign_is_new_minus_old(run, tmp_path):
    skill = make_skill(tmp_path / "skills", *THREE, body="Say pear.", files={"old.txt": ""})
    commit(tmp_path)
    (skill / "old.txt").unlink()
    make_skill(tmp_path / "skills", *THREE)
    ran = run(skill, "--baseline=HEAD", model=reader)
    assert (ran.code, ran.json("benchmark.json")["summary"]["delta"]) == (0, 1)
    assert "Say pear." in ran.outputs("eval-a/without_skill")[0] and "HEAD: 0/3" in ran.out
    assert not (skill / "old.txt").exists()
    for ref in ("nowhere", "--help"):
        refused = run(skill, f"--baseline={ref}", model=reader)
        assert (refused.code, refused.requests) == (2, []) and ref in refused.err


def test_a_new_skill_does_not_stop_a_folders_comparison(run, tmp_path):
    make_skill(tmp_path / "old", case(SAYS_QUINCE))
    commit(tmp_path)
    new = make_skill(tmp_path / "new", case(SAYS_QUINCE))
    ran = run(tmp_path, "--baseline=HEAD", model=reader)
    assert ran.code == 0 and "is new since HEAD, so it is compared with no skill" in ran.out
    assert "| HEAD: 1/1" in ran.out and "| without: 0/1" in ran.out
    named = run(new, "--baseline=HEAD", model=reader)
    assert named.code == 2 and "use --compare" in named.err


def test_no_arm_has_a_file_that_git_ignores(run, tmp_path):
    files = {".gitignore": "*.txt", "built.txt": "data", "forced.txt": "data"}
    skill = make_skill(tmp_path, case(SAYS_QUINCE), files=files)
    (skill / "evals/shared").symlink_to("../../shared")
    commit(tmp_path)
    subprocess.run(["git", "add", "-f", "forced.txt"], cwd=skill, check=True)
    commit(tmp_path)
    said = " ".join(run(skill, "--baseline=HEAD", model=reader).out.split())
    assert "Git ignores `built.txt` in the skill's folder" in said
    assert "The skill is the same at HEAD" in said


def test_a_skill_that_git_ignores_as_a_whole_keeps_its_files(tmp_path):
    write_files(tmp_path, {".git/HEAD": "", ".gitignore": "local/"})
    skill = make_skill(tmp_path / "local", files={"notes.txt": ""})
    assert set(skill_bundle(skill, tmp_path, Files())) == {"SKILL.md", "notes.txt"}


def test_the_gate_fails_only_a_skill_that_is_clearly_worse(run, tmp_path):
    skill = make_skill(tmp_path, *THREE)
    commit(tmp_path)
    make_skill(tmp_path, *THREE, body="Say pear.")
    flags = "--baseline=HEAD", "--fail-if-worse"
    assert run(skill, *flags, model=reader).code == 0
    ran = run(skill, *flags, "--trials=3", model=reader)
    assert ran.code == 1 and "Failed --fail-if-worse" in ran.out


@pytest.mark.parametrize(("least", "code"), [("0.5", 0), ("51%", 1), ("80", 2)])
def test_a_least_pass_rate(run, tmp_path, least, code):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, {"type": "file-exists", "path": "a"}))
    assert run(skill, f"--min-pass-rate={least}", model=reader).code == code


def test_an_outage_passes_no_gate(run, tmp_path):
    model = in_order(say("quince"), http_error(400))
    assert run(make_skill(tmp_path, *THREE), "--min-pass-rate=0.1", model=model).code == 3


def test_an_extra_skill_is_in_both_arms(run, tmp_path):
    skill, other = make_skill(tmp_path, case(SAYS_QUINCE)), make_skill(tmp_path, name="veg")
    ran = run(skill, "--compare", "--extra-skill", other, "--iteration=iteration-2", model=reader)
    assert ran.folder.parent.name == "iteration-2"
    attached = ran.json("eval-a/without_skill/context-manifest.json")["attached_skills"]
    assert [(each["name"], each["role"]) for each in attached] == [("veg", "extra")]
    assert "1 of 1 assertion passed without the skill too" in ran.out
    assert run(skill, "--extra-skill", skill, model=reader).code == 2


def test_json_output(run, tmp_path):
    skill = make_skill(tmp_path, *THREE)
    ran = run(skill, "--compare", "--json", "--model=anthropic/claude-sonnet-5:high", model=reader)
    assert ran.requests[0].body["model"] == "claude-sonnet-5"
    assert ran.requests[0].body["output_config"] == {"effort": "high"}
    printed = json.loads(ran.out)
    assert (printed["runId"], printed["summary"]["passedCases"]) == (ran.folder.name, 3)
    assert printed["skills"][0]["benchmark"]["summary"]["delta"] == 1
    assert json.loads(run(skill, "--case=z", "--json").out)["error"]["kind"] == "usage"


@pytest.fixture
def compare(run, tmp_path, monkeypatch):
    """Compares against one server, and gives how many baseline trials it was asked for."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with ModelServer(reader) as server:

        def count(*flags):
            server.requests.clear()
            count.ran = run(tmp_path / "fruit", "--compare", f"--base-url={server.url}", *flags)
            return sum(not r.turn and "fruit" not in r.system for r in server.requests)

        count.server = server
        yield count


def test_an_unchanged_baseline_is_reused_and_marked(compare, tmp_path):
    make_skill(tmp_path, *THREE)
    assert compare() == 3
    first = compare.ran.folder
    make_skill(tmp_path, case(id="new"), *THREE, body="Say quince twice.")
    assert (compare("--case=a"), compare("--case=a"), compare.ran.code) == (0, 0, 0)
    assert compare.ran.json("eval-a/without_skill/grading.json")["reused_from"] == first.name
    assert "(reused)" in compare.ran.out and "240 tokens" in compare.ran.out
    assert compare("--case=a", "--trials=3") == 2
    assert compare("--case=a", "--fresh") == 1


@pytest.mark.parametrize(
    "change",
    [
        {"flags": ["--model=claude-haiku-5-5"]},
        {"flags": ["--max-turns=9"]},
        {"flags": ["--sandbox", "files"]},
        {"case": {"prompt": "Do it now."}},
        {"case": {"assertions": [{"type": "regex-match", "pattern": "pear"}]}},
        {"files": {"evals/a.csv": "1\r\n"}},
    ],
)
def test_whatever_affects_the_baseline_runs_it_again(compare, tmp_path, change):
    written = case(SAYS_QUINCE, files=["evals/a.csv"])
    skill = make_skill(tmp_path, written, files={"evals/a.csv": "1\n"})
    compare()
    make_skill(tmp_path, written | change.get("case", {}))
    write_files(skill, change.get("files", {}))
    assert compare(*change.get("flags", [])) == 1


def test_a_baseline_that_broke_is_not_reused(compare, tmp_path):
    make_skill(tmp_path, case(SAYS_QUINCE))
    compare.server.behaviour = in_order(http_error(400))
    compare()
    compare.server.behaviour = reader
    assert (compare(), compare.ran.code) == (1, 0)
