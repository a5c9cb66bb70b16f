"""What a run says, and leaves undone, before it pays a model."""

import json

import pytest

from skilldesk_schemas.formats.prompts import git_phrase, input_files, material_phrase
from tests.support.behaviours import scripted
from tests.support.model_server import http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

QUINCE = scripted(say("quince"))
HOME_MADE = {"type": "vibes", "level": 3}
FILES = "--sandbox", "files"


def prompts(ran):
    return sorted(request.prompt for request in ran.requests if not request.is_judge)


def mixed(tmp_path):
    cases = case(HOME_MADE, id="odd", prompt="Odd."), case(id="bare", prompt="Bare.")
    return make_skill(tmp_path, *cases, case(SAYS_QUINCE, prompt="Fine."))


def test_no_model_is_paid_for_what_nothing_could_grade(run, skilldesk, tmp_path):
    skill = mixed(tmp_path)
    dry = json.loads(run(skill, *FILES, "--dry-run", "--json").out)
    assert [trial["caseId"] for trial in dry["trials"]] == ["a"]
    assert "not running `odd`, `bare`" in dry["notes"][-1]
    ran = run(skill, *FILES, "--compare", "--min-pass-rate=0.5", model=QUINCE)
    assert (ran.code, prompts(ran)) == (3, ["Fine."] * 2)
    assert "not run | 1 not graded" in ran.out and "not run | no assertions" in ran.out
    assert ran.statuses("eval-odd/with_skill") == ["ungraded"]
    assert skilldesk("report", ran.folder, "--format=junit").out.count("was not run") >= 2


def test_a_case_that_is_named_runs_in_every_arm(run, tmp_path):
    skill = mixed(tmp_path)
    run(skill, *FILES, "--compare", model=QUINCE)
    ran = run(skill, *FILES, "--compare", "--case=bare", model=QUINCE)
    assert (ran.code, prompts(ran)) == (3, ["Bare."] * 2)


@pytest.mark.parametrize(("flags", "expected"), [((), "Fine."), (("--case=odd",), "Odd.")])
def test_resuming_runs_what_the_first_sitting_would_have(run, tmp_path, flags, expected):
    skill = mixed(tmp_path)
    run(skill, *FILES, *flags, model=lambda _: http_error(401))
    ran = run(skill, *FILES, "--resume", model=QUINCE)
    assert (ran.code, prompts(ran)) == (3, [expected])
    assert prompts(run(skill, *FILES, "--resume", model=QUINCE)) == []


def test_work_that_was_never_done_is_neither_regraded_nor_replayed(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case())
    run(skill, *FILES, model=QUINCE)
    make_skill(tmp_path, case(SAYS_QUINCE))
    assert "it was not run" in skilldesk("regrade", skill).err
    assert "nothing to replay" in run(skill, *FILES, "--offline").err


def test_a_run_that_set_cases_aside_can_be_replayed(run, tmp_path):
    skill = mixed(tmp_path)
    run(skill, *FILES, model=QUINCE)
    ran = run(skill, *FILES, "--offline")
    assert (ran.code, ran.statuses()) == (3, ["passed"])
    assert "not running `odd`, `bare`" in ran.out
    run(skill, *FILES, "--case=bare", model=QUINCE)
    assert "running `bare` with no" in run(skill, *FILES, "--offline").out


def test_claims_run_without_a_judge_and_the_run_says_so(run, tmp_path):
    skill = make_skill(tmp_path, case("Names a fruit"), case(SAYS_QUINCE, HOME_MADE, id="b"))
    ran = run(skill, *FILES, "--no-judge", model=QUINCE)
    assert len(ran.requests) == 2
    assert "nothing grades `a`" in ran.out and "some assertions of `b`" in ran.out


def test_a_failure_in_an_empty_workspace_says_how_to_give_one(run, skilldesk, tmp_path):
    asks = {"prompt": "Commit the staged changes"}
    git = {"kind": "fixture", "fixture": {"source": "shop", "initGit": True}}
    cases = case(SAYS_QUINCE, **asks), case(SAYS_QUINCE, id="b", setup=git, **asks)
    skill = make_skill(tmp_path, *cases, files={"evals/shop/a.txt": ""})
    ran = run(skill, model=scripted(say("There is no repository.")))
    before, after = ran.out.split("FAIL", 1)
    report = skilldesk("report", ran.folder, "--format=markdown").out
    for text in (before, after, report):
        assert text.count("the workspace is empty") == 1 and "--workspace" in text
    assert "workspace is empty" not in run(skill, model=QUINCE).out.split("PASS", 1)[1]


def test_an_injected_git_command_needs_a_repository(run, tmp_path):
    body = "!`git log || true` !`git status --short`"
    out = run(make_skill(tmp_path, case(SAYS_QUINCE), body=body), "--dry-run").out
    assert "injects `git status --short`, but the workspace is empty" in out


def test_a_named_file_counts_wherever_it_lies(run, tmp_path):
    given = [{"path": "in/sales.csv", "content": ""}]
    prompt = "Summarise sales.csv and costs.csv into out.md, and read the style in guide.md."
    skill = make_skill(
        tmp_path, case(SAYS_QUINCE, prompt=prompt, files=given), files={"guide.md": ""}
    )
    out = run(skill, *FILES, "--dry-run").out
    assert "names `costs.csv`, but the workspace has no such file" in out


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("Review my branch", "my branch"),
        ("Please fix the bug in `src/app.py`.", "src/app.py"),
        ("Audit this repo for secrets", "Audit this repo"),
        ("Convert the attached invoice", "the attached invoice"),
        ("Write report.md, and save a chart as chart.png", None),
        ("Fix the build of my Node.js app, and check https://example.com/a.html", None),
        ("Answer at once. Do not inspect the repo.", None),
        ("How do I rebase my branch?", None),
        ("Review app.py:\n\n```python\nx = 1\n```", None),
        ("Open an issue about the main branch", None),
    ],
)
def test_what_a_prompt_takes_for_granted(prompt, expected):
    found = next(input_files(prompt), None) or git_phrase(prompt) or material_phrase(prompt)
    assert found == expected


def test_the_estimate_goes_by_each_cases_own_earlier_trials(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), case(SAYS_QUINCE, "Is short", id="b"))
    assert "earlier runs" not in run(skill, *FILES, model=QUINCE).out

    def estimate(*flags):
        return json.loads(run(skill, *FILES, "--dry-run", "--json", *flags).out).get("estimate")

    spent = json.loads(run(skill, *FILES, "--case=b", "--json", model=QUINCE).out)["summary"]
    thrice = estimate("--case=b", "--trials=3")
    assert thrice["estimatedCostUsd"] == pytest.approx(3 * spent["estimatedCostUsd"])
    assert 0 < estimate("--case=a")["totalTokens"] < spent["totalTokens"]
    assert estimate("--model=claude-haiku-4-5") is None
    assert "2 trials would cost under $0.01" in run(skill, *FILES, model=QUINCE).out


def test_a_habit_of_many_suites_is_noted_once(run, tmp_path):
    for name in ("fig", "nut", "pear"):
        own = {"max_turns": 3} if name == "pear" else {}
        make_skill(tmp_path, case(SAYS_QUINCE, timeout_seconds=9, **own), name=name)
    timeout, turns = json.loads(run(tmp_path, *FILES, "--dry-run", "--json").out)["notes"][-2:]
    assert "fig" in timeout and timeout.endswith("The same goes for 2 other places.")
    assert "pear" in turns and turns.endswith("use --max-turns.")


@pytest.mark.parametrize(
    ("key", "checks", "is_typo"),
    [
        ("expected_route", [SAYS_QUINCE], False),
        ("expected_ouptut", [SAYS_QUINCE], True),
        ("expected_route", [], True),
    ],
)
def test_an_authors_own_expectation_is_no_typo(run, tmp_path, key, checks, is_typo):
    ran = run(make_skill(tmp_path, case(*checks, **{key: "Short"})), *FILES, "--dry-run", "--json")
    assert ("did you mean `expected_output`" in ran.out) == is_typo


def test_a_refusal_is_short(run, tmp_path):
    broken = make_skill(tmp_path, case(SAYS_QUINCE, files=[f"{n}.txt" for n in range(13)]))
    ran = run(broken, *FILES, "--dry-run")
    assert (ran.code, ran.err.count("does not exist")) == (2, 10)
    assert "and 3 more" in ran.err


def test_files_said_to_be_in_the_working_directory_are_missed():
    assert material_phrase("The changed files are in your working directory.")
    assert not material_phrase("Save the report in your working directory.")
