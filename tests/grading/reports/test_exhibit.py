"""The reports of an ablation, a cut and an improvement, made against the stand-in model."""

import itertools
import json
import re
from xml.etree import ElementTree

import pytest

from skilldesk_grading.reports import html, junit, markdown
from skilldesk_grading.reports.opening import report_of
from tests.grading.reports.test_browser import opened
from tests.support.model_server import call, http_error, say
from tests.support.runs import case, make_skill

HOSTILE = "`<script>document.title='ran'</script> <i>\"a|b` \u202e" + "w" * 80
FLAGS = ("--sandbox", "files", "--attach", "inline")


def reader(request):
    """Says quince only if told to, and tidy unless it is misled."""
    text = request.system
    return say(f"Done: {'quince' * ('rule-fruit' in text)} {'tidy' * ('rule-trap' not in text)}")


def skill_in(parent, sections):
    checks = [{"type": "regex-match", "pattern": word} for word in ("quince", "tidy")]
    body = "".join(f"## {name}\n\nFollow rule-{rule}.\n\n" for name, rule in sections.items())
    return make_skill(parent, case(*checks, id="a"), case(*checks, id="<i>b</i>"), body=body)


def reports(folder):
    report = report_of(folder)
    suite = ElementTree.fromstring(junit.render(report))
    return html.render(report), markdown.render(report), suite


def place_of(row):
    """Where its mark is, from -1 to 1."""
    box, mark = row.get_by_role("img").bounding_box(), row.locator(".point").bounding_box()
    return 2 * (mark["x"] + mark["width"] / 2 - box["x"]) / box["width"] - 1


@pytest.fixture
def ablate(skilldesk, tmp_path):
    skill = skill_in(tmp_path, {"Intro": "intro", HOSTILE: "fruit", "Trap": "trap"})
    return lambda *words, model=reader: skilldesk("ablate", skill, *words, *FLAGS, model=model)


@pytest.fixture
def improve(skilldesk, tmp_path):
    skill = skill_in(tmp_path, {"Intro": "intro"})
    text, words = (skill / "SKILL.md").read_text(), []
    for name, rule in (("idle", "idle."), ("good", "fruit.\n\n```\n<i>a</i>\n```")):
        (tmp_path / f"{name}.md").write_text(text.replace("intro.", rule))
        words += ["--candidate", tmp_path / f"{name}.md"]
    return lambda model: skilldesk("improve", skill, *words, "--max-trials=24", *FLAGS, model=model)


def test_an_ablation_opens_with_a_chart_that_leads_to_the_cases(ablate, skilldesk, tmp_path):
    ran = ablate("--max-trials=32", "--json")
    sections = json.loads(ran.out)["sections"]
    with opened(ran.folder) as page:
        assert page.title() == "fruit: Of 3 sections, 1 helps and 1 hurts"
        assert page.locator("script, i").count() == 0
        rows, reach = page.locator("li.effect").all(), int(page.inner_text(".axis").split("+")[1])
        for row, section in zip(rows, sections, strict=True):
            assert f"{section['tokens']} tokens" in row.inner_text()
            assert place_of(row) * reach == pytest.approx(section["effect"]["value"] * 100, abs=1)
        assert len({row.locator(".point").get_attribute("d") for row in rows}) == 3
        assert page.get_by_role("img", name="Trap: hurts: -50 points").count() == 1
        assert "<script>document.title='ran'</script>" in rows[1].inner_text()

        rows[2].get_by_role("link", name="<i>b</i>").click()
        assert "tidy" in page.inner_text("tr:target th")
        page.click("tr:target a")
        assert page.inner_text(":target bdi") == "Trap"
        assert page.locator(".round .side").count() == json.loads(ran.out)["trials"]

        page.set_viewport_size({"width": 340, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 340

    _, text, suite = reports(ran.folder)
    assert re.search(r"\| `Trap` \| \d+ tokens, line 13 \| hurts: -50 .*tidy.* in `a, <i>b", text)
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in text.split("\n")} == {0, 5}
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["1", "0", "0"]
    refused = skilldesk(
        "report",
        ran.folder,
        "--format=skillshift",
        "--name=a",
        "--model=b",
        "--out",
        tmp_path / "s",
    )
    assert refused.code == 2


def test_a_cut_is_one_row_that_points_the_way_of_its_headline(ablate):
    ran = ablate("--without=Trap", "--without=Intro", "--max-trials=16")
    page, text, _ = reports(ran.folder)
    assert "Better without “Intro” and “Trap”" in page
    assert re.findall(r'<li class="effect ([^"]*)', page) == ["good up"]
    assert float(re.search(r'<svg x="([\d.]+)%', page)[1]) > 50
    assert "better by 50 points" in text


def test_a_run_that_an_outage_stopped_has_no_finding(ablate):
    calls = itertools.count()
    ran = ablate(
        "--max-trials=48", model=lambda r: reader(r) if next(calls) < 30 else http_error(401)
    )
    page, text, suite = reports(ran.folder)
    assert not report_of(ran.folder).run.is_complete
    for shown in (page.partition("</style>")[2], text, ElementTree.tostring(suite, "unicode")):
        assert "Could not find out" in shown and "A trial could not finish" in shown
        assert not re.search("helps|hurts|points|no effect", shown)
    assert (suite.get("errors"), suite.get("failures")) == ("1", "0")


def test_an_improvement_shows_its_confirmation_and_its_diff(improve):
    folder = improve(reader).folder
    report, (_, text, suite) = report_of(folder), reports(folder)
    with opened(folder) as page:
        assert page.title() == "fruit: A better body is confirmed"
        assert page.locator("li.effect.up").count() == 1
        assert page.text_content(".diff") == report.diff[report.diff.index("@@") :]
        assert page.inner_text("del").strip() == "-Follow rule-intro."
        assert page.locator(".round").count() == len(report.run.in_stage("confirm"))
        assert "idle" not in page.inner_text("main") and page.locator("i").count() == 0
    assert f"````diff\n{report.diff}````" in text
    assert (suite.get("failures"), suite.get("errors")) == ("0", "0")


def test_luck_in_the_choice_is_in_no_report(improve):
    calls = itertools.count()
    folder = improve(lambda request: reader(request) if next(calls) < 4 else say("tidy")).folder
    report, (page, text, _) = report_of(folder), reports(folder)
    assert any(all(v.passed for v in trial.verdicts) for trial in report.run.in_stage("race"))
    for shown in (page, text, markdown.render(report, report)):
        assert "Nothing better found" in shown
        assert not re.search(r"2/2 passed|\+Follow|With the skill|effect good", shown)
    assert set(re.findall(r"(?<![+\d-])\d+%(?= \|)", markdown.render(report, report))) == {"50%"}


def test_a_description_shows_its_queries(skilldesk, tmp_path):
    queries = {"should_trigger": ["plums?", "plums!"], "should_not_trigger": ["bolts", "nails"]}
    skill = make_skill(tmp_path, files={"evals/eval_queries.json": json.dumps(queries)})
    better = tmp_path / "better.md"
    better.write_text((skill / "SKILL.md").read_text().replace("a fruit", "plums"))

    def chooser(request):
        wanted = "plums" in request.system and "plums" in request.prompt
        return call("read", path=request.skill_locations[0]) if wanted else say("Done.")

    words = "--part=description", "--candidate", better, "--max-trials=24", "--sandbox=files"
    page, text, _ = reports(skilldesk("improve", skill, *words, model=chooser).folder)
    assert "<h3>Should trigger: plums?</h3>" in page and "Skills loaded" in page
    assert "The judge" not in page
    assert "| `Should trigger` | 0% | 100% |" in text
