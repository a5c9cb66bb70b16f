"""One stored run on every surface: the same figures and the same outcome, for any arms."""

import asyncio
import json
import re
from html import unescape
from types import SimpleNamespace

import pytest

from skilldesk_grading.core.events import Ended, Started
from skilldesk_grading.summary.kinds import exit_code, files_of
from skilldesk_schemas.results.run import (
    Reward,
    Run,
    RunArm,
    TrialKey,
    TrialResult,
    Usage,
    VerifierTest,
)
from skilldesk_schemas.results.stored import UnreadableRun, read_run, run_json
from skilldesk_schemas.results.verdicts import Verdict
from skilldesk_schemas.results.writing import grading_json, usage_json
from skilldesk_server.cli.main import main
from skilldesk_server.cli.terminal import Terminal
from skilldesk_server.commands.as_json import ended_json
from tests.golden.surfaces import editor_view

SKILL, BASELINE, OTHER = "with_skill", "without_skill", "short"
THREE_ARMS = (
    RunArm(SKILL, "with the skill"),
    RunArm(BASELINE, "without the skill", reference=True),
    RunArm(OTHER, "with the short text"),
)
STATUSES = {"+": "passed", "-": "failed", "?": "ungraded", "!": "ungraded"}
ASSERTIONS = ["Greets", "Signs", "Rhymes", "Is brief"]
QUERY = {"id": "a", "query": "Greet Ada", "should_trigger": True}
PLACES = {  # The file, its text, and the folder of its runs.
    "evals": (
        "evals/evals.json",
        json.dumps({"evals": [{"id": "a", "prompt": "Hi", "assertions": ASSERTIONS}]}, indent=1),
        "evals-runs",
    ),
    "triggers": (
        "evals/trigger-evals.json",
        json.dumps([QUERY], indent=1),
        "evals-runs/triggers/trigger-evals",
    ),
    "task": ("task.toml", "[verifier]\n", "evals-runs"),
    "audit": ("task.toml", "[verifier]\n", "evals-runs/audit"),
}


def graded(signs, soft=False):
    """A sign for each assertion."""
    pairs = zip(ASSERTIONS, signs, strict=True)
    return {"verdicts": tuple(Verdict(a, STATUSES[sign], "Seen", a, soft) for a, sign in pairs)}


def asked(sign):
    """`!` is a trial that broke."""
    verdict = Verdict("Should trigger: Greet Ada", STATUSES[sign], "Seen", QUERY)
    return {"verdicts": (verdict,), "error": "overloaded" if sign == "!" else None}


def rewarded(value, *tests):
    reward = Reward(value, source="reward.txt", values={"reward": value}, tests=tests)
    verdict = Verdict("reward", "passed" if value == 1 else "failed", reward.headline)
    return {"verdicts": (verdict,), "reward": reward}


def checked(sign):
    return {"verdicts": (Verdict("It is sound", STATUSES[sign], "Seen"),)}


def store(home, kind, trials, **fields):
    """`trials` has a list for each case and arm, with None for a trial that did not end."""
    document, text, runs = PLACES[kind]
    folder = home / runs / "2026-01-02T03-04-05-006Z"
    folder.mkdir(parents=True)
    (home / document).parent.mkdir(exist_ok=True)
    (home / document).write_text(text)
    (home / "SKILL.md").write_text("---\nname: greet\ndescription: Greets.\n---\nGreet.\n")
    results = {
        TrialKey(case, arm, number): result
        for (case, arm), each in trials.items()
        for number, result in enumerate(each, 1)
    }
    planned = {key: f"{key.case_id}-{key.arm}-{key.number}" for key in results}
    for key in (key for key, result in results.items() if result):
        place = folder / planned[key]
        place.mkdir()
        grading = grading_json(TrialResult(key, place, **results[key]), None)
        (place / "grading.json").write_text(json.dumps(grading))
        (place / "timing.json").write_text(json.dumps({"duration_ms": 1, **usage_json(Usage())}))
        (place / "assistant.md").write_text(f"Reply of {key.arm}")
    fields |= {"kind": kind, "source": home / document}
    run = Run(folder, "greet", "anthropic", "model", "files", planned, **fields)
    (folder / "run.json").write_text(json.dumps(run_json(run)))
    return folder


@pytest.fixture
def show(tmp_path, capsys):
    """Stores a run, and gives what each surface then shows."""

    def report(folder, format):
        main(["report", str(folder), f"--format={format}", f"--out={tmp_path / format}"])
        return (tmp_path / format).read_text()

    def surfaces(kind, trials, **fields):
        home = tmp_path.resolve() / "greet"
        run = read_run(store(home, kind, trials, **fields))
        ended, terminal = Ended((run,), exit_code([run])), Terminal(strict=False)
        terminal.show(Started((run,)))
        terminal.finish(ended)
        return SimpleNamespace(
            run=run,
            code=ended.code,
            terminal=capsys.readouterr().out,
            json=ended_json(ended, []),
            markdown=report(run.folder, "markdown"),
            junit=report(run.folder, "junit"),
            html=unescape(
                re.sub(r"(?s)<style>.*?</style>|<[^>]+>", "", report(run.folder, "html"))
            ),
            editor=asyncio.run(editor_view(home, PLACES[kind][0], str)),
        )

    return surfaces


def missing_from(seen, surfaces, *figures):
    texts = {name: getattr(seen, name) for name in surfaces.split()}
    return [(name, each) for name, text in texts.items() for each in figures if each not in text]


def outcomes(seen):
    """Of the first case: in the terminal, JSON, Markdown, JUnit and the Test Explorer."""
    problem = re.search(r"<(failure|error) ", seen.junit)
    state = re.search(r'"id": "2026[^"]*",\s+"state": "(\w+)"', seen.editor)
    return (
        seen.terminal.splitlines()[1].split()[0],
        seen.json["skills"][0]["cases"][0]["outcome"],
        re.search(r"(?m)^### `.*`: (.*)", seen.markdown)[1],
        problem and problem[1],
        state and state[1],
    )


EVERYWHERE = "terminal markdown html junit editor"
FAILED = ("FAIL", "FAIL", "failed", "failure", "failed")


def test_evals(show):
    trials = {SKILL: [graded("++++"), graded("+++-")], BASELINE: [graded("+---"), graded("++--")]}
    seen = show("evals", {("a", arm): each for arm, each in trials.items()})
    assert not missing_from(
        seen, EVERYWHERE, "7/8 passed", "+50%", "few trials to tell", "more rounds"
    )
    assert not missing_from(seen, "terminal markdown html junit", "3/8 passed")
    assert not missing_from(seen, "terminal markdown html", "88%", "38%")
    summary = seen.json["skills"][0]["benchmark"]["summary"]
    assert (summary["with_skill_pass_rate"], summary["delta"]) == (7 / 8, 0.5)
    assert (outcomes(seen), seen.code) == (FAILED, 1)


def test_triggers(show):
    seen = show("triggers", {("a", SKILL): [asked("+"), asked("-"), asked("+")]})
    assert not missing_from(seen, "terminal markdown html editor", "triggered 2/3")
    assert not missing_from(seen, EVERYWHERE, "precision 100%", "recall 67%")
    assert json.loads(files_of(seen.run)["triggers.json"])["summary"]["recall"] == 2 / 3
    assert (outcomes(seen)[:4], seen.code) == (("PASS", "PASS", "passed", None), 0)
    assert "✓ triggered 2/3" in seen.editor


def test_task(show):
    tests = [VerifierTest("sums", status, "Wrong") for status in ("passed", "failed", "failed")]
    trials = {SKILL: [rewarded(0.5, *tests), rewarded(1)], BASELINE: [rewarded(0), rewarded(0.5)]}
    seen = show("task", {("greet", arm): each for arm, each in trials.items()})
    figures = "mean reward 0.75", "mean reward 0.25"
    assert not missing_from(seen, "terminal markdown html editor", *figures)
    assert not missing_from(seen, "terminal markdown html editor", "delta +0.5")
    assert not missing_from(seen, "markdown html junit", "changed by +0.5")
    assert not missing_from(seen, EVERYWHERE, "sums #2", "sums #3")  # Tests with one name.
    assert seen.json["summary"]["suite"]["mean_reward"] == 0.75
    assert (outcomes(seen), seen.code) == (FAILED, 1)


def test_audit(show):
    seen = show("audit", {("oracle", SKILL): [checked("-")], ("nop", SKILL): [checked("+")]})
    assert not missing_from(seen, "terminal markdown html junit", "1 failed, 1 passed")
    assert "audit failed: oracle" in seen.editor
    assert (outcomes(seen)[:4], seen.code) == (FAILED[:4], 1)


@pytest.mark.parametrize(
    "trials",
    [
        {("a", SKILL): [graded("++++"), None]},
        {("a", SKILL): [graded("++++")], ("a", BASELINE): [graded("+++?")]},
    ],
)
def test_a_pass_with_a_result_missing_is_nowhere_a_pass(show, trials):
    seen = show("evals", trials)
    assert outcomes(seen) == ("UNGRADED", "UNGRADED", "incomplete", "error", "errored")
    assert seen.code == 3


@pytest.mark.parametrize(
    ("strict", "expected", "severity"),
    [(True, FAILED, "Error"), (False, ("PASS", "PASS", "passed", None, "passed"), "Warning")],
)
def test_a_soft_miss_fails_a_strict_run_everywhere(show, strict, expected, severity):
    seen = show("evals", {("a", SKILL): [graded("+++-", soft=True)]}, options={"strict": strict})
    assert (outcomes(seen), seen.code) == (expected, int(strict))
    assert f"{severity} failed" in seen.editor


def test_a_query_that_lost_a_trial_is_nowhere_a_pass(show):
    seen = show("triggers", {("a", SKILL): [asked("+"), asked("+"), asked("!")]})
    assert (outcomes(seen)[:4], seen.code) == (("ERROR", "ERROR", "could not finish", "error"), 3)
    assert "? triggered 2/2, 1 could not finish" in seen.editor and "passed" not in seen.editor


def test_three_arms_of_evals(show):
    signs = {SKILL: "++++", BASELINE: "+---", OTHER: "++--"}
    seen = show("evals", {("a", arm): [graded(s)] for arm, s in signs.items()}, arms=THREE_ARMS)
    assert seen.run.arms == THREE_ARMS
    assert not missing_from(seen, EVERYWHERE, "4/4 passed", "with the short text", "+75%", "+25%")
    assert not missing_from(seen, "terminal markdown html junit", "1/4 passed", "2/4 passed")
    assert "delta +75% with the skill | delta +25% with the short text" in seen.terminal
    assert "✓ passed · without ✗ · the short text ✓" in seen.editor
    assert all(f"Reply of {arm}" in seen.html for arm in signs)
    assert not missing_from(seen, "editor", *(f"a-{arm}-1/assistant.md" for arm in signs))
    [skill] = seen.json["skills"]
    arms = [(a["id"], a["rate"]["value"], (a["delta"] or {}).get("value")) for a in skill["arms"]]
    assert arms == [(SKILL, 1, 0.75), (BASELINE, 0.25, None), (OTHER, 0.5, 0.25)]
    assert skill["benchmark"]["summary"]["delta"] == 0.75
    assert (outcomes(seen), seen.code) == (("PASS", "PASS", "passed", None, "passed"), 0)


def test_three_arms_of_a_task(show):
    values = {SKILL: 1, BASELINE: 0.25, OTHER: 0.5}
    trials = {("greet", arm): [rewarded(value)] for arm, value in values.items()}
    seen = show("task", trials, arms=THREE_ARMS)
    figures = "reward 1", "reward 0.25", "reward 0.5", "with the short text"
    assert not missing_from(seen, "terminal markdown html editor", *figures)
    assert not missing_from(seen, "terminal editor", "delta +0.25 with the short text")


def test_the_skill_itself_may_be_the_reference(show):
    arms = (RunArm(SKILL, "with the skill", reference=True), RunArm(OTHER, "without <b>Usage</b>"))
    trials = {("a", SKILL): [graded("++++")] * 6, ("a", OTHER): [graded("----")] * 6}
    seen = show("evals", trials, arms=arms)
    assert "worse: delta -100% without <b>Usage</b>" in seen.terminal
    assert "Worse without <b>Usage</b> on this case. Compared with the skill" in seen.html
    assert "<b>" not in seen.markdown and "delta -100% without <b>Usage</b>" in seen.editor
    assert "benchmark.json" not in files_of(seen.run) and seen.code == 0


def test_only_other_arms_need_format_2(tmp_path):
    trials = {("a", arm.id): [graded("++++")] for arm in THREE_ARMS}
    stored = {}
    for count in (1, 2, 3):
        some = dict(list(trials.items())[:count])
        folder = store(tmp_path / str(count), "evals", some, arms=THREE_ARMS[:count])
        data = json.loads((folder / "run.json").read_text())
        stored[count] = data["format_version"], len(data.get("arms", ()))
    assert stored == {1: (1, 0), 2: (1, 0), 3: (2, 3)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": []}, "must begin with with_skill"),
        ({"arms": [arm._asdict() for arm in THREE_ARMS[::2]]}, "must be the reference"),
        ({"arms": [arm._asdict() for arm in THREE_ARMS[:2]]}, "unknown value 'short'"),
        ({"format_version": 1}, "unknown value 'short'"),
        ({"kind": "tournament"}, "newer skilldesk"),
    ],
)
def test_a_bad_list_of_arms_is_refused(tmp_path, change, message):
    trials = {("a", arm.id): [graded("++++")] for arm in THREE_ARMS}
    path = store(tmp_path, "evals", trials, arms=THREE_ARMS) / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(UnreadableRun, match=f"run.json.*{message}"):
        read_run(path.parent)


def test_the_benchmark_counts_ungraded_verdicts_under_every_condition(tmp_path):
    keys = [TrialKey("a", arm, 1, name) for arm in (SKILL, BASELINE) for name in ("src", "tgt")]
    results = {key: TrialResult(key, tmp_path, **graded("+++?")) for key in keys}
    run = Run(tmp_path, "greet", "anthropic", "model", "files", dict.fromkeys(keys, "."), results)
    assert json.loads(files_of(run)["benchmark.json"])["summary"]["assertions_ungraded"] == 4
