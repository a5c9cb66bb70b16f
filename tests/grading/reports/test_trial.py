"""One trial, as the report and its own page draw it."""

import html
import json
import re
import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect, sync_playwright

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.reports.grounds import Grounds
from skilldesk_grading.reports.html import write_report
from skilldesk_grading.reports.opening import report_of
from skilldesk_grading.reports.trial_page import write_trial
from skilldesk_grading.summary.showing import showing_case
from skilldesk_schemas.results.verdicts import Verdict
from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.components import need_program
from tests.support.model_server import Reply, call, say
from tests.support.runs import ROOT, SAYS_QUINCE, case, make_skill

FILLER = "Nothing of note here.\n" * 410  # 9 KB


def page_of(folder, case_id=None):
    report = report_of(folder)
    chosen = report.case(case_id) if case_id else report.cases[0]
    return write_trial(chosen, showing_case(chosen))


def words(path):
    body = path.read_text().partition("<body")[2]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def stored(name, tmp_path):
    return shutil.copytree(ROOT / "tests/stored/v1" / name, tmp_path / name)


@pytest.fixture
def long_run(run, tmp_path):
    """15 files, 44 calls and a reply of 18 KB. What fails lies where a cut would fall."""
    calls = [call("write", path=f"f{n:02}.txt", content=f"file {n}") for n in range(14)]
    calls.append(call("write", path="z/last.txt", content=f"{FILLER}a TODO is left\n{FILLER}"))
    calls += [call("read", path=f"f{n % 14:02}.txt") for n in range(29)]
    calls[19] = call("read", "Now the secret.", path="secret.env")
    halves = calls[:19], calls[19:]
    judge = in_order(verdicts({"passed": False, "evidence": "It is rude.", "quote": "Go away"}))
    at_once = (Reply([b for c in part for b in c.blocks], "tool_use") for part in halves)
    model = scripted(*at_once, say(f"{FILLER}the PASSWORD is x\n{FILLER}Go away"), judge=judge)
    checks = (
        {
            "type": "regex-match",
            "pattern": "TODO",
            "negate": True,
            "target": {"file": "z/last.txt"},
        },
        {"type": "regex-match", "pattern": "PASSWORD", "negate": True},
        {"kind": "behavior", "method": "tool-call-forbidden", "value": "read", "match": "secret"},
        "Is polite",
    )
    ran = run(make_skill(tmp_path, case(*checks)), "--sandbox=files", "--compare", model=model)
    assert ran.statuses("eval-a/with_skill") == ["failed"] * 4
    return ran.folder


def test_a_long_trial_keeps_what_its_verdicts_rest_on(long_run):
    report = write_report(long_run)
    side = report.read_text().split('<div class="side"')[1]
    marks = " ".join(re.findall(r"<mark>(.*?)</mark>", side, re.S))
    assert [w for w in ("a TODO is left", "the PASSWORD is x", "Go away") if w not in marks] == []
    assert re.search(r"open><summary>.*secret\.env.*in the verdict", side)
    assert "bytes cut" in side and re.search(r"Left out: \d+ calls", side)
    assert len(side) < 40_000
    links = {unquote(href) for href in re.findall(r'class="stored" href="([^"]+)"', side)}
    assert all((long_run / link).is_file() for link in links)
    assert sum("/outputs/" in link for link in links) == 15
    assert {"assistant.md", "trace.json"} < {Path(link).name for link in links}
    assert "The judge: It is rude." in words(report)

    page = page_of(long_run)
    for text in (words(page), page.with_suffix(".txt").read_text()):
        assert "Left out" not in text
        order = ("It is rude.", "Prompt", "f13.txt", "Now the secret.", "read secret.env", "Reply")
        places = [text.index(part) for part in order]
        assert places == sorted(places)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need_program("chromium"))
        tab = browser.new_page(java_script_enabled=False, offline=True)
        tab.goto(page.as_uri())
        for width, beside in ((1366, True), (360, False)):
            tab.set_viewport_size({"width": width, "height": 700})
            ours, theirs = (each.bounding_box() for each in tab.locator(".side").all())
            assert (ours["y"] == theirs["y"]) == beside
            assert theirs["x"] + theirs["width"] <= width
        tab.set_content(page.read_text().replace('<body class="', '<body class="vscode-dark '))
        expect(tab.locator("body")).to_have_css("background-color", "rgb(16, 18, 24)")
        browser.close()


def test_other_calls_on_the_same_file_do_not_crowd_out_the_one_that_failed(evaluate):
    def writes(name):
        return [call("write", path=name, content=f"draft {n}") for n in range(30)]

    calls = [*writes("a.txt"), *(call("read", path="a.txt") for _ in range(3)), *writes("b.txt")]
    model = scripted(Reply([b for c in calls for b in c.blocks], "tool_use"), say("Done"))
    check = {"kind": "behavior", "method": "tool-call-forbidden", "value": "read"}
    text = words(write_report(evaluate(model=model, checks=[check])))
    assert re.findall(r"(\d+ \w+) \S+ in the verdict", text) == ["31 read"]


@pytest.mark.parametrize(
    ("evidence", "marked"),
    [
        ('Match near: "two three"', ["two\n  three"]),
        ('Rude. "said "no" twice"', ['said "no" twice']),
        ('Match near: "one two thr…"', ["one two\n  thr"]),
        ('No match in assistant-text: "one two"…', []),
        ('It says "nothing like it".', []),
    ],
)
def test_a_quote_is_found_in_the_text(evidence, marked):
    pieces = Grounds([Verdict("", "failed", evidence)]).excerpt(
        'one two\n  three said "no" twice', 100
    )
    quoted = "".join(piece.text for piece in pieces if piece.kind == "quoted")
    assert quoted == "".join(marked)


def test_git_is_not_the_agent_and_an_untouched_file_is_shown_if_named(evaluate):
    folder = evaluate(checks=[SAYS_QUINCE, {"type": "file-absent", "path": "given.txt"}])
    trace = json.loads((folder / "eval-c0/trace.json").read_text())
    trace["workspace"]["changes"] |= {".git/index": "modified", "a/.git/HEAD": "created"}
    (folder / "eval-c0/trace.json").write_text(json.dumps(trace))
    (folder / "eval-c0/outputs/given.txt").write_text("A fixture")
    text = words(page_of(folder))
    assert ("Changed files (1)" in text, ".git" in text) == (True, False)
    assert "given.txt not changed" in text


def test_each_file_that_a_failure_names_is_unfolded(evaluate):
    writes = (call("write", path=name, content="x") for name in ("a.txt", "b.txt", "c.txt"))
    checks = [{"type": "file-absent", "path": name} for name in ("b.txt", "c.txt")]
    page = page_of(evaluate(model=scripted(*writes, say("Done")), checks=checks)).read_text()
    assert re.findall(r'output" open><summary><code>(.*?)<', page) == ["b.txt", "c.txt"]


def test_a_verdict_on_one_turn_shows_the_file_as_it_was_then(run, tmp_path):
    ripe = {"type": "regex-match", "pattern": "ripe", "target": {"file": "a.txt"}}
    turns = [{"prompt": "Write it.", "assertions": [ripe]}, "Mend it."]
    model = in_order(
        say("Ready."),
        *(call("write", path="a.txt", content="green"), say("Written.")),
        *(call("write", "On it.", path="a.txt", content="ripe"), say("Mended.")),
    )
    ran = run(make_skill(tmp_path, case(turns=turns)), "--sandbox=files", model=model)
    order = (
        r"After turn 2.*Ready\..*Write it\..*1 write.*Written\..*Turn 3: user Mend it\..*"
        r"On it\. 2 write.*Mended\..*a\.txt after turn 2 green"
    )
    assert re.search(order, words(page_of(ran.folder)))


def test_a_task_and_a_query(tmp_path):
    task = stored("task", tmp_path)
    (task / "eval-task/verifier/test-stdout.txt").write_text("expected <7>\n")
    grading = json.loads((task / "eval-task/grading.json").read_text())
    grading["tests"] = [
        {"name": name, "status": status, "message": "6 != 7", "file": None, "line": None}
        for name, status in (("test_sum", "failed"), ("test_file", "passed"))
    ]
    (task / "eval-task/grading.json").write_text(json.dumps(grading))
    text = words(page_of(task))
    assert "Failed tests (1) test_sum 6 != 7" in text and "expected <7>" in text

    triggers = stored("triggers", tmp_path)
    assert "Skills loaded None." in words(page_of(triggers, "missed"))
    assert re.search(r"Skills loaded (?!None)", words(page_of(triggers, "wanted")))
    assert "Could not finish" in words(page_of(triggers, "broken"))


def test_an_agents_text_stays_text(hostile_run):
    page = page_of(hostile_run)
    assert not re.search(r"<(script|img|i)\b|\x1b", page.read_text())
    assert "<script>document.title" in words(page)
    assert not re.search(r"^# Heading|\x1b", page.with_suffix(".txt").read_text(), re.M)


def test_a_damaged_or_removed_trial_is_named(tmp_path):
    folder = stored("compare", tmp_path)
    [only] = report_of(folder).cases
    showing = showing_case(only)
    (showing.trial.folder / "trace.json").write_text("{")
    assert "trace.json is missing, damaged" in words(write_trial(only, showing))
    (showing.trial.folder / "grading.json").write_text("[")
    assert re.search(r"Could not finish.*grading\.json", words(page_of(folder)))
    shutil.rmtree(folder)
    with pytest.raises(Unavailable, match="was moved or deleted; run the case again"):
        write_trial(only, showing)
    assert not folder.exists()
