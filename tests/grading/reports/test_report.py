import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from skilldesk_grading.reports import html, markdown
from skilldesk_grading.reports.opening import report_of
from skilldesk_grading.reports.trend import trend
from tests.grading.reports.conftest import fruit_model
from tests.support.behaviours import scripted
from tests.support.model_server import ModelServer, call, http_error, say
from tests.support.runs import KEY, SAYS_QUINCE, case, copy_example, make_skill, write_files


def junit(skilldesk, folder):
    return ElementTree.fromstring(skilldesk("report", folder, "--format=junit").out)


def counts(xml):
    return [int(xml.get(name)) for name in ("tests", "failures", "errors")]


def page(folder):
    return html.write_report(folder).read_text()


def test_a_skill_gives_its_newest_run_and_the_path_is_printed(evaluate, skilldesk, tmp_path):
    older, newer = evaluate(), evaluate()
    for named in ("fruit", "fruit/SKILL.md", "fruit/evals/evals.json", "fruit/evals-runs"):
        ran = skilldesk("report", tmp_path / named)
        assert (ran.code, ran.out) == (0, f"{newer / 'report.html'}\n")
    out = tmp_path / "new" / "summary.md"
    assert skilldesk("report", older, "--format=markdown", "--out", out).out == f"{out}\n"
    assert out.read_text().startswith("## fruit: 1 of 1 case passed")
    refused = skilldesk("report", older, "--out", tmp_path)
    assert (refused.code, "--out" in refused.err) == (3, True)


def test_one_case_is_inconclusive_and_many_are_not(evaluate):
    assert report_of(evaluate("--compare")).headline.title == "Inconclusive"
    report = report_of(evaluate("--compare", "--trials=3", count=6))
    assert report.headline.title == "Better with the skill on these cases"
    assert "+50%" in report.headline.text
    assert "6 cases, 18 trials" in report.headline.text
    assert dict(report.facts())["Skill"] == "loaded in 18 of 18 trials"
    first = report.cases[0]
    assert [first.marks(row) for row in first.rows] == [[], ["passes without the skill too"]]


def test_cost_counts_the_judge_marks_reuse_and_stays_unknown(evaluate, monkeypatch):
    with ModelServer(fruit_model) as server:  # One address, or the baseline is not the same.
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        first, again = evaluate("--compare", model=None), evaluate("--compare", model=None)
    facts = dict(report_of(first).facts())
    assert facts["Cost"].startswith("720 tokens, about $")
    assert facts["The judge's share"].startswith("240 tokens, about $")
    assert dict(report_of(again).facts())["Cost"].startswith("480 tokens, about $")
    assert f"reused from {first.name}" in page(again)
    unpriced = dict(report_of(evaluate("--model=home-made")).facts())["Cost"]
    assert unpriced.endswith("cost unknown")


def test_junit_keeps_could_not_find_out_apart_from_failure(run, skilldesk, tmp_path):
    def model(request):
        if request.is_judge:
            return say("Not JSON")
        return http_error(400) if request.prompt == "Break." else say("quince")

    skill = make_skill(
        tmp_path,
        case(SAYS_QUINCE, id="passes"),
        case({"type": "regex-match", "pattern": "pear"}, id="fails"),
        case("Is polite", id="ungraded"),
        case(SAYS_QUINCE, id="breaks", prompt="Break."),
    )
    xml = junit(skilldesk, run(skill, "--sandbox", "files", model=model).folder)
    assert counts(xml) == [4, 1, 2]
    assert {test.get("name"): test[0].tag for test in xml.iter("testcase")} == {
        "passes": "system-out",
        "fails": "failure",
        "ungraded": "error",
        "breaks": "error",
    }


def test_a_soft_miss_fails_only_a_strict_run(evaluate, skilldesk):
    checks = [{"id": "s", "kind": "output", "method": "exact", "expected": "x", "mustPass": False}]
    folder = evaluate(checks=checks)
    assert counts(junit(skilldesk, folder)) == [1, 0, 0]
    assert counts(junit(skilldesk, evaluate("--strict", checks=checks))) == [1, 1, 0]


def test_a_failed_assertion_is_never_the_one_left_out(evaluate):
    absent = [{"type": "file-absent", "path": f"{n}.txt"} for n in range(60)]
    folder = evaluate(checks=[*absent, {"type": "file-exists", "path": "last.txt"}])
    grid = page(folder).partition("</table>")[0]
    assert ("last.txt" in grid, "59.txt" in grid) == (True, False)
    assert "Left out for size: 11 more assertions" in page(folder)


def test_an_unfinished_run_says_so_and_never_passes(evaluate, skilldesk):
    folder = evaluate("--trials=2")
    shutil.rmtree(folder / "trial-2")
    assert "unfinished: 1 of 2 trials" in page(folder)
    assert counts(junit(skilldesk, folder)) == [1, 0, 1]
    shutil.rmtree(folder / "eval-c0")
    assert "Could not find out" in page(folder)


def test_a_replay_says_so(run, tmp_path):
    ran = run(copy_example("hello-world", tmp_path), "--offline", "--compare", "--sandbox", "files")
    assert "This is a replay" in page(ran.folder)


def test_model_output_stays_text_in_xml_and_markdown(hostile_run, skilldesk):
    failure = junit(skilldesk, hostile_run).find(".//failure").text
    assert "<script>" in failure
    assert "]]> <!-- \\x1b[31m\\x00\\u202e\\uffff" in failure
    text = skilldesk("report", hostile_run, "--format=markdown").out
    assert "\x1b" not in text
    blocks = MarkdownIt("commonmark").enable("table").parse(text)
    inline = [child for block in blocks for child in block.children or ()]
    assert {token.type for token in inline} <= {
        "text",
        "code_inline",
        "strong_open",
        "strong_close",
    }
    assert [block.tag for block in blocks if block.type == "heading_open"] == ["h2", "h3"]
    code = [token.content for token in inline if token.type == "code_inline"]
    assert "<b>Is</b> | `polite`" in code
    assert any(span.endswith("@someone") for span in code)


@pytest.mark.parametrize(
    "name", ["assistant.md", "outputs/fruit.txt", "outputs", "trace.json", "grading.json", ""]
)
def test_no_link_leads_out_of_the_run(evaluate, tmp_path, name):
    folder = evaluate()
    inside, outside = folder / "eval-c0" / name, tmp_path / "outside"
    inside.rename(outside)
    for file in filter(lambda path: path.is_file(), [outside, *outside.rglob("*")]):
        file.write_text(file.read_text().replace("quince", "PRIVATE").replace("yellow", "PRIVATE"))
    inside.symlink_to(outside)
    assert "PRIVATE" not in page(folder)


def test_the_report_is_not_written_through_a_link(evaluate, tmp_path):
    folder = evaluate()
    (tmp_path / "notes").write_text("mine")
    (folder / "report.html").symlink_to(tmp_path / "notes")
    assert "<h1>fruit</h1>" in page(folder)
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "message"), [("{", "is damaged"), ('{"format_version": 99}', "newer skilldesk")]
)
def test_a_run_that_cannot_be_read_is_named(skilldesk, tmp_path, content, message):
    assert "holds no run" in skilldesk("report", tmp_path).err
    assert "does not exist" in skilldesk("report", tmp_path / "old").err
    write_files(tmp_path, {"old/run.json": content})
    ran = skilldesk("report", tmp_path / "old")
    assert (ran.code, message in ran.err, "run.json" in ran.err) == (2, True, True)


def test_a_damaged_trial_leaves_the_others(evaluate, tmp_path):
    folder = evaluate(count=2)
    write_files(folder, {"eval-c0/grading.json": "[", "eval-c1/trace.json": "7"})
    text = page(folder)
    assert "1 of 2 cases passed, 1 unknown" in text
    assert "trace.json is missing, damaged" in text
    assert dict(report_of(folder).facts())["Cost"].endswith("cost unknown")
    assert str(tmp_path) not in text


def test_the_history_holds_only_like_runs_and_stops_at_this_one(evaluate):
    evaluate(count=2)
    evaluate("--model=home-made", "--iteration=1")
    evaluate("--attach=inline")
    evaluate("--condition=src-exec")
    evaluate("--judge-model=home-made")
    evaluate(checks=[SAYS_QUINCE])
    evaluate(model=lambda request: say("Not JSON"))
    evaluate("--compare")
    folder = evaluate()
    evaluate()
    points, left_out = trend(report_of(folder))
    assert [(each.version, each.has_delta) for each in points] == [
        ("Version 1", True),
        ("Version 1", False),
    ]
    assert [reason.partition(":")[0] for reason in left_out] == [
        "not the same assertions were graded",
        "cases edited since",
        "judge",
        "conditions",
        "--attach",
        "model",
        "other cases",
    ]
    for day in range(10, 25):
        shutil.copytree(folder, folder.with_name(f"2020-01-{day}T00-00-00-000Z"))
    assert len(trend(report_of(folder)).points) == 11


def test_a_large_run_is_cut_and_keeps_what_went_wrong(evaluate, monkeypatch):
    folder = evaluate(count=8, model=scripted(say("quince " * 9000)), checks=[SAYS_QUINCE])
    grading = folder / "eval-c7/grading.json"
    grading.write_text(grading.read_text().replace('"status": "passed"', '"status": "failed"'))
    monkeypatch.setattr(html, "MAX_CASES", 5)
    monkeypatch.setattr(html, "MAX_WORK_BYTES", dict.fromkeys(html.MAX_WORK_BYTES, 1))
    monkeypatch.setattr(html, "MAX_BRIEF_BYTES", 0)
    monkeypatch.setattr(markdown, "MAX_CHARS", 1000)
    text = " ".join(page(folder).split())
    assert "small: 3 cases." in text and "Showing 0 of 1 trial" in text
    assert "<span>c7</span>" in text
    assert "bytes cut ..." in text
    short = markdown.render(report_of(folder))
    assert (len(short) <= 1000, "`c7`" in short, "Left out for size" in short) == (True,) * 3


def test_a_trigger_run(skilldesk, tmp_path):
    queries = [
        {"query": "Name a fruit", "should_trigger": True},
        {"query": "Name a city", "should_trigger": False},
        {"query": "Name a fruit bat", "should_trigger": False},
    ]
    skill = make_skill(tmp_path, case(), files={"evals/trigger-evals.json": json.dumps(queries)})

    def model(request):
        wanted = "fruit" in request.prompt
        return call("read", path=request.skill_locations[0]) if wanted else say("Oslo")

    ran = skilldesk("triggers", skill, "--sandbox=files", "--trials=1", model=model)
    assert ran.code == 1, ran.err
    assert counts(junit(skilldesk, skill)) == [3, 1, 0]
    text = page(ran.folder)
    assert skilldesk("report", skill / "evals/trigger-evals.json").code == 2
    assert "2 of 3 queries passed" in text
    assert "precision 50% (1/2), recall 100% (1/1)" in text


def arc_trial(place, case_id, *results):
    tokens = {"input_tokens": 30, "output_tokens": 12}
    calls = [{"toolCallId": "1", "toolName": "write", "inputSummary": "note.txt"}]
    files = {
        "grading.json": {
            "case_id": case_id,
            "assertion_results": [
                {"text": f"Claim {n}", "passed": passed, "evidence": evidence}
                for n, (passed, evidence) in enumerate(results)
            ],
        },
        "timing.json": {
            "duration_ms": 900,
            "model": {"provider": "other", "id": "small"},
            "token_usage": tokens,
            "estimated_cost_usd": 0.25,
        },
        "trace.json": {
            "identity": {"skill": {"name": "notes"}, "case": {"prompt": "Take a note."}},
            "observations": {"toolCalls": calls, "writtenFiles": ["note.txt", "../grading.json"]},
            "raw": {"messages": "[Circular]"},
        },
    }
    written = {name: json.dumps(data) for name, data in files.items()}
    write_files(place, written | {"assistant.md": "Noted.\n", "outputs/note.txt": "Buy milk"})


def test_a_run_of_arc_opens_and_its_judge_faults_are_ungraded(skilldesk, tmp_path):
    faults = (False, "Judge error: 529"), (False, "Judge returned unparseable output")
    arc_trial(tmp_path / "eval-a-b/with_skill", "a b", (True, "ok"), *faults)
    arc_trial(tmp_path / "eval-a-b/without_skill", "a b", (False, "no"), (True, ""), (True, ""))
    errors = [{"case_id": "c/d", "message": "It timed out"}]
    write_files(tmp_path, {"benchmark.json": json.dumps({"errors": errors})})
    report = report_of(tmp_path)
    assert (report.name, report.run.model, report.main.delta.value) == ("notes", "small", 1)
    assert [view.title for view in report.cases] == ["a b", "c/d"]
    assert report.main.describe() == "1/1 passed, 2 not graded"
    assert dict(report.facts())["Judge's cost"].startswith("unknown")
    assert counts(junit(skilldesk, tmp_path)) == [2, 0, 2]
    text = page(tmp_path)
    assert [word for word in ("Noted.", "Buy milk", "It timed out") if word not in text] == []
    assert "assertion_results" not in text


def test_repeats_of_arc_show_a_flaky_assertion(tmp_path):
    arc_trial(tmp_path / "eval-a", "a", (True, "ok"))
    arc_trial(tmp_path / "trial-2/eval-a", "a", (False, "no"))
    [only] = report_of(tmp_path).cases
    [row] = only.rows
    assert (only.marks(row), row.evidence) == (["flaky"], "no")


def test_reporting_imports_nothing_that_runs_a_trial():
    code = "import sys, skilldesk_grading.reports.html; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("anthropic", "docker", "skilldesk_grading.sandbox", "skilldesk_grading.agents")
    assert [name for name in loaded if name.startswith(heavy)] == []
