import json

import pytest

from skilldesk_grading.summary.robustness import TaskRecord, cell_metrics, figures, mean_metrics
from tests.support.behaviours import scripted
from tests.support.model_server import call, http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill


def cell(*rows):
    return cell_metrics([TaskRecord(str(n), "s", "src", *row) for n, row in enumerate(rows)])


def test_no_calls_is_a_null_failure_rate_and_few_are_flagged():
    assert figures(cell((True, 3, 0, 0))) == ["100.00", "3.00", "0.00", "--", "1"]
    assert [figures(cell((True, 3, n, 0)))[3] for n in (29, 30)] == ["0.00*", "0.00"]


def test_means_are_unweighted_and_skip_nulls():
    mean = mean_metrics([cell(*[(True, 2, 0, 0)] * 9), cell((False, 4, 2, 1)), None])
    assert mean[:4] == (50, 3, 1, 50)


def brittle(request):
    """Reads the skill, copies it with one command, and never tries again."""
    [path] = request.skill_locations
    steps = call("read", path=path), call("bash", command=f"cp {path} copy && cat copy")
    return scripted(*steps, say("".join(request.tool_results[1:]) or "pear"))(request)


def test_the_matrix_in_the_terminal_the_files_and_the_report(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), case(SAYS_QUINCE, id="b"))
    ran = run(skill, "--all-conditions", model=brittle)
    assert ran.code == 1 and "passes as written, fails under src-exec" in ran.out
    rows = {line.split()[0]: line.split()[1:] for line in ran.out.splitlines() if line}
    assert rows["src"] == ["100.00", "3.00", "2.00", "0.00*", "2"]
    assert rows["src-exec"][0] == "0.00"
    assert " ".join(rows["tgt"]) == "-- -- -- -- 0 no case has a `tgt` context"
    assert rows["mean"][0] == "66.67"
    lines = (ran.folder / "per_task.jsonl").read_text().splitlines()
    records = [json.loads(line) for line in lines]
    assert sorted(r["success"] for r in records) == [False] * 2 + [True] * 4
    assert list(records[0]) == sorted(TaskRecord._fields)
    assert skilldesk("report", ran.folder).code == 0
    page = (ran.folder / "report.html").read_text()
    assert 'aria-label="src-exec: 0% passed"' in page and "fails under src-exec" in page
    assert "did not end" not in page


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (http_error(400), {"SR": None, "reason": "1 with no result left out"}),
        (call("bash", command="true"), {"SR": 0, "reason": None}),
    ],
)
def test_an_outage_is_left_out_and_an_agent_that_never_ends_fails(run, tmp_path, answer, expected):
    flags = "--condition=src-perc", "--max-turns=2", "--json"
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), *flags, model=scripted(answer))
    shown = json.loads(ran.out)["skills"][0]["conditions"]["src-perc"]
    assert (ran.code, {key: shown[key] for key in expected}) == (3, expected)


def test_an_empty_cell_gives_its_own_reason(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt="List all files."))
    out = run(skill, "--agent=cmd:echo quince", "--all-conditions", "--json").out
    cells = json.loads(out)["skills"][0]["conditions"]
    assert [cells[name]["reason"] for name in ("src-perc", "src-exec", "tgt-perc")] == [
        "no file can safely differ",
        "not run with this agent",
        "no case has a `tgt` context",
    ]


def test_several_skills_get_their_unweighted_mean(run, tmp_path):
    make_skill(tmp_path, *(case(SAYS_QUINCE, id=name) for name in "abc"))
    make_skill(tmp_path, case(SAYS_QUINCE), name="veg", body="Say leek.")
    out = run(tmp_path, "--condition=src-perc", model=brittle).out
    assert out.partition("All skills")[2].splitlines()[2].split()[:2] == ["src-perc", "50.00"]


def test_calls_that_cannot_be_seen_are_unknown_and_not_zero(run, skilldesk, tmp_path):
    flags = "--agent=cmd:echo quince", "--condition=src-perc", "--json"
    out = run(make_skill(tmp_path, case(SAYS_QUINCE)), *flags).out
    shown = json.loads(out)["skills"][0]["conditions"]["src-perc"]
    assert (shown["SR"], shown["ASC"], shown["SFR"]) == (100, None, None)
    words = "--format=skillshift", "--name=n", "--model=m", f"--out={tmp_path / 'out'}"
    assert skilldesk("report", tmp_path / "fruit", *words).code == 0
    assert (
        json.loads((tmp_path / "out/results.json").read_text())["metrics"]["ASC"]["overall"] is None
    )
    assert skilldesk("validate", tmp_path / "out").code == 0
    assert "is a receipt" in skilldesk("validate", tmp_path / "out/run_receipt.json").err
