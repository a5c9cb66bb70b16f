"""What an edit fixed and broke: at the end of a run, in `skilldesk diff`, and in the editor."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from pygls.uris import to_fs_path

from skilldesk_grading.engine.kept import KEPT
from skilldesk_grading.reports.history import since_last
from skilldesk_schemas.results import stored
from tests.server.lsp.test_explorer import Explorer
from tests.server.lsp.test_runs import settings
from tests.server.test_triggers_command import NO, YES, chooser, skill_with
from tests.support.behaviours import verdicts
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer, call, http_error, say
from tests.support.runs import ROOT, case, make_skill, write_files

PLUM, FIG, KIWI = ({"type": "regex-match", "pattern": word} for word in ("plum", "fig", "kiwi"))
SAYS_PLUM, SAYS_FIG = (f"The reply matches /{word}/" for word in ("plum", "fig"))
RELEASED = ROOT / "tests/stored/v1"


def parrot(request):
    """Says what the skill tells it to."""
    if request.turn == 0:
        return call("read", path=request.skill_locations[0])
    return say(re.search(r"Say (.*)\.", request.tool_results[0])[1])


def changes_in(ran):
    """The rows about changes, less the ids of runs."""
    rows = re.findall(r"(?m)^(?:Changes|  (?:fixed|broke|rose|fell)) .*", ran.out)
    return [re.sub(r"\d{4}-\S+Z", "ID", " ".join(row.split())) for row in rows]


@pytest.fixture
def attempt(run, tmp_path):
    def command(words, *cases, flags=(), model=parrot, **more):
        skill = make_skill(tmp_path, *(cases or [case(PLUM, FIG)]), body=f"Say {words}.", **more)
        return run(skill, "--sandbox", "files", *flags, model=model)

    return command


def test_an_edit_then_its_diff(attempt, skilldesk, tmp_path, monkeypatch):
    first = attempt("plum")
    assert changes_in(first) == []
    assert "no run came before" in skilldesk("diff", tmp_path / "fruit").err
    # Moved, made soft, and joined by one that did not run before.
    second = attempt("fig", case(KIWI, FIG | {"severity": "warn"}, PLUM), files={"a.png": b"\xff"})
    assert changes_in(second) == [
        "Changes 1 broke, 1 fixed (may be chance) since run ID",
        f"broke a: {SAYS_PLUM} (1/1 → 0/1, may be chance)",
        f"fixed a: {SAYS_FIG} (0/1 → 1/1, may be chance)",
    ]
    monkeypatch.chdir(tmp_path / "fruit")
    shown = skilldesk("diff")
    assert (shown.code, changes_in(shown)[1:]) == (0, changes_in(second)[1:])
    assert "Left out    `a`: the assertions that changed" in shown.out
    assert shown.out.endswith("-Say plum.\n+Say fig.\na.png was added\n")
    data = json.loads(skilldesk("diff", second.folder, first.folder, "--json").out)
    assert data["fixed"] == [{"case": "a", "assertion": "regex-match: /plum/ in assistant-text"}]
    assert data["broken"] == [{"case": "a", "assertion": "regex-match: /fig/ in assistant-text"}]
    assert data["comparable"]
    assert skilldesk("diff", first.folder.name, second.folder.name).out == shown.out
    (first.folder / KEPT).unlink()
    assert "did not keep its version of the skill" in skilldesk("diff").out


def test_enough_trials_rule_out_chance(attempt):
    attempt("plum", flags=["--trials=4"])
    assert changes_in(attempt("plum fig", flags=["--trials=4"])) == [
        "Changes 1 fixed since run ID",
        f"fixed a: {SAYS_FIG} (0/4 → 4/4)",
    ]


def test_one_assertion_that_turns_in_six_cases_is_no_chance(attempt):
    cases = [case(PLUM, id=f"c{number}") for number in range(6)]
    attempt("plum", *cases)
    assert changes_in(attempt("fig", *cases))[0] == "Changes 6 broke since run ID"


def test_a_trend_over_cases_that_disagree_settles_none_of_them(attempt):
    cases = [case(PLUM, id=f"c{number}") for number in range(12)]
    odd = case(PLUM, id="odd", prompt="Differ.")

    def model(usual, other):
        return lambda request: say(other if "Differ" in request.prompt else usual)

    attempt("plum", *cases, odd, model=model("plum", "fig"))
    ran = attempt("fig", *cases, odd, model=model("fig", "plum"))
    assert changes_in(ran)[0] == "Changes 12 broke, 1 fixed (may be chance) since run ID"
    assert "and 3 more changes; see `skilldesk diff`" in ran.out


def test_flakiness_with_no_edit_is_only_in_the_diff(attempt, skilldesk):
    attempt("plum")
    again = attempt("plum", model=lambda _: say("fig"))
    assert changes_in(again) == []
    shown = skilldesk("diff", again.folder).out
    assert "1 broke, 1 fixed (may be chance)" in shown
    assert "its files are the same in both runs" in shown


def test_an_outage_and_another_model_are_passed_over(attempt, skilldesk):
    first = attempt("plum")
    outage = attempt("fig", model=lambda _: http_error(400))
    assert changes_in(outage) == []
    assert "`a`: not graded in both runs" in skilldesk("diff", outage.folder).out
    other = attempt("fig", flags=["--model=claude-haiku-4-5"])
    assert changes_in(other) == []
    data = json.loads(skilldesk("diff", first.folder, other.folder, "--json").out)
    assert (data["comparable"], len(data["fixed"])) == (False, 1)
    assert "model: claude-sonnet-5-5 → claude-haiku-4-5" in data["differences"]
    assert f"1 fixed (may be chance) since run {first.folder.name}" in attempt("plum fig").out


def test_an_ungraded_claim_did_not_break(attempt):
    claim = case(PLUM, "Is polite")

    def judged(answer):
        return lambda request: parrot(request) if request.skill_locations else answer

    attempt("plum", claim, model=judged(verdicts(True)))
    ran = attempt("plum!", claim, model=judged(say("Hm.")))
    assert ran.statuses() == ["passed", "ungraded"]
    assert changes_in(ran) == ["Changes nothing fixed, nothing broke since run ID"]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [({"prompt": "Do that."}, "it was edited"), ({"files": ["in.txt"]}, "its files changed")],
)
def test_another_case_is_not_compared(attempt, skilldesk, fields, reason):
    attempt("plum")
    ran = attempt("fig", case(PLUM, FIG, **fields), files={"evals/in.txt": "1"})
    assert (ran.code, changes_in(ran)) == (1, [])
    data = json.loads(skilldesk("diff", ran.folder, "--json").out)
    assert (data["fixed"], data["broken"]) == ([], [])
    assert data["left_out"] == [{"case": "a", "reason": reason}]


def test_runs_of_single_cases_count_case_by_case(attempt):
    cases = case(PLUM), case(FIG, id="b"), case(KIWI, id="c")
    attempt("plum", *cases, flags=["--case=a"])
    attempt("kiwi", *cases, flags=["--case=b"])
    assert changes_in(attempt("fig", *cases))[0] == (
        "Changes 1 broke, 1 fixed (may be chance) since each case's last comparable run, "
        "in 2 of 3 cases"
    )


def test_a_case_with_no_id_is_followed_when_it_moves(attempt):
    one, two = ({"prompt": prompt, "assertions": [PLUM]} for prompt in ("One.", "Two."))
    attempt("plum", one)
    assert changes_in(attempt("fig", two, one))[1:] == [
        f"broke 2: {SAYS_PLUM} (1/1 → 0/1, may be chance)"
    ]


def test_a_project_may_hold_the_skill_but_must_not_change(run, tmp_path):
    project = tmp_path / "shop"

    def attempt(words):
        skill = make_skill(project / ".claude/skills", case(PLUM), body=f"Say {words}.")
        return run(skill, "--workspace", project, model=parrot)

    write_files(project, {"main.py": "1"})
    git = ["git", "-C", project, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    make_skill(project / ".claude/skills", case(PLUM))
    for words in (["init"], ["add", "."], ["commit", "-m", "First"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    attempt("plum")
    assert "1 broke" in attempt("fig").out
    write_files(project, {"main.py": "2"})
    assert changes_in(attempt("plum")) == []


def test_trigger_runs(skilldesk, tmp_path):
    skill = skill_with(tmp_path, YES, NO)
    skilldesk("triggers", skill, "--sandbox=files", model=chooser)
    path = skill / "SKILL.md"
    path.write_text(path.read_text().replace("a fruit", "a berry"))
    ran = skilldesk("triggers", skill, "--sandbox=files", model=chooser)
    line = "broke yes: Should trigger: Name a fruit (3/3 → 0/3, may be chance)"
    assert changes_in(ran)[1:] == [line]
    for named in (skill, skill / "evals/trigger-evals.json"):
        shown = skilldesk("diff", named)
        assert changes_in(shown)[1:] == [line]
        assert "+description: Names a berry." in shown.out


def test_a_tasks_reward(run, skilldesk, tmp_path):
    task = shutil.copytree(RELEASED / "inputs/sum", tmp_path / "sum")
    for total in ("0", "$(($(paste -sd+ numbers.txt)))"):
        path = task / "environment/skills/add/SKILL.md"
        path.write_text(re.sub("`.*`", f"`echo {total} > sum.txt`", path.read_text()))

        def follower(request):
            if request.turn == 0:
                return call("read", path=request.skill_locations[0])
            found = request.turn == 1 and re.search("`(.*)`", request.tool_results[0])
            return call("bash", command=found[1]) if found else say("Done.")

        ran = run(task, model=follower)
    assert "fixed sum: reward (0 → 1, may be chance)" in changes_in(ran)
    assert "--- a/sum/add/SKILL.md" in skilldesk("diff", task / "task.toml").out


def test_a_long_history_is_not_read(attempt, monkeypatch):
    first, ran = attempt("plum"), attempt("fig", case(PLUM, prompt="Another."))
    for number in range(40):
        shutil.copytree(first.folder, first.folder.with_name(f"2020-01-01T00-00-00-{number:03}Z"))
    run, read, read_trial = stored.read_run(ran.folder), [], stored.read_trial
    monkeypatch.setattr(stored, "read_trial", lambda *a, **k: read.append(1) or read_trial(*a, **k))
    assert since_last(run).pairs == ()
    assert len(read) == 10


async def test_the_editor_after_an_unsaved_edit(tmp_path):
    skill = make_skill(tmp_path, case(PLUM, FIG), body="Say plum.")
    with ModelServer(parrot) as model:
        async with start_editor(options=settings(model), root=tmp_path) as editor:
            explorer = Explorer(editor, skill / "evals/evals.json")
            await explorer.ask("suites")
            suite, text = editor.open(skill / "evals/evals.json"), editor.open(skill / "SKILL.md")
            await editor.click(await suite.lens("skilldesk.run"))
            assert not await suite.lens("skilldesk.diff")
            assert await editor.execute("skilldesk.diff", {"uri": suite.uri}) is None
            text.replace("Say plum", "Say fig")
            answer = await editor.click(await suite.lens("skilldesk.run", "a"))
            said = "1 broke, 1 fixed (may be chance)"
            assert said in answer["message"]
            assert await suite.summaries() == [f"1/2 passed · {said}"] * 2
            broke, fixed = await suite.hints()
            assert broke.label == "✗ failed · maybe broke"
            assert re.match(r"Fixed since run \S+: 0/1 → 1/1, may be chance\.", fixed.tooltip)
            output = [(event.selector, event.text) for event in explorer.heard["runOutput"]]
            assert ("a", f"Broke: a: {SAYS_PLUM} (1/1 → 0/1, may be chance)") in output
            await editor.click(await suite.lens("skilldesk.diff", "a"))
            [shown] = editor.client.shown_documents
            assert "-Say plum.\n+Say fig.\n" in Path(to_fs_path(shown.uri)).read_text()
