"""The reports of real runs, in Chromium with scripts off."""

from skilldesk_grading.reports import markdown
from skilldesk_grading.reports.opening import report_of
from tests.grading.reports.phone import follow, phone, show
from tests.grading.test_comparisons import reader
from tests.grading.test_gate import FOUR, GATE, changed
from tests.support.runs import SAYS_QUINCE


def test_a_failure_only_under_a_condition(evaluate):
    folder = evaluate("--condition=src", "--condition=src-exec", count=2, checks=[SAYS_QUINCE])
    for grading in folder.glob("condition-src-exec/*/grading.json"):
        grading.write_text(grading.read_text().replace('"status": "passed"', '"status": "failed"'))
    with phone() as page:
        show(page, folder)
        assert page.inner_text("#verdict") == "0 of 2 cases passed under every condition"
        assert "2 of 2 as written, 0 of 2 under src-exec" in page.inner_text("#summary")
        assert "100%" not in page.inner_text("main")
        trial = follow(page, page.locator("#findings .to-trial").first)
        assert trial.get_attribute("id") == "case-c0--src-exec--trial-1"
        assert "failed" in trial.inner_text()


def test_the_gate_and_the_changes_open_the_page(run, tmp_path):
    skill = changed(tmp_path, FOUR)
    edited = (skill / "SKILL.md").read_text()
    (skill / "SKILL.md").write_text(edited.replace("lime mango olive", "kiwi lime mango"))
    flags = "--sandbox=files", "--trials=3"
    run(skill, *flags, model=reader)
    (skill / "SKILL.md").write_text(edited)
    folder = run(skill, *GATE, *flags, model=reader).folder
    with phone() as page:
        show(page, folder)
        assert page.locator("main h2").first.inner_text() == "Failed --fail-if-worse"
        assert "The reply matches /kiwi/" in page.inner_text("#gate li")
        assert follow(page, page.locator("#gate a").last).get_attribute("id") == "case-c"
        assert "3 broke, 3 fixed" in page.inner_text("#changes")
        assert "/olive/" in follow(page, page.locator("#changes a").last).inner_text()
        assert page.locator("#trend tbody th b").all_inner_texts() == ["Version 1", "Version 2"]


def test_reading_the_skill_is_not_counted_in_the_baseline(evaluate):
    folder = evaluate("--compare", checks=[{"kind": "behavior", "method": "skill-read-required"}])
    with phone() as page:
        show(page, folder)
        row = page.locator("#case-c0--assertion-1 > *").all_text_contents()
        wanted = ["The agent reads a skill", "✓ 1/1 passed", "not counted"]
        assert [text.strip() for text in row] == wanted
    report = report_of(folder)
    assert "| 1/1 passed | not counted |" in markdown.render(report)
    [only] = report.cases
    assert only.hint(only.rows[0]) == "✓ passed"
    assert only.hover(only.rows[0])[1].startswith("Without the skill: not counted.")
