"""The report as a whole, in Chromium with scripts off: what comes first, and where links lead."""

import re
import shutil
from functools import partial

import pytest

from skilldesk_grading.reports import html, markdown
from skilldesk_grading.reports.contents import Need
from skilldesk_grading.reports.opening import report_of
from skilldesk_schemas.results.run import RunArm, VerifierTest
from tests.grading.reports.phone import CUT_OFF, PHONE, follow, phone, show
from tests.test_stored_runs import SAMPLES, restore
from tests.test_surfaces import BASELINE, SKILL, asked, checked, graded, rewarded, store


@pytest.fixture(scope="module")
def opened():
    with phone() as page:
        yield partial(show, page)


def hundred_cases(home):
    good, bad = graded("++++"), graded("+++-")
    trials = {(f"c{n}", SKILL): [good] * 5 for n in range(100)}
    trials |= {(name, SKILL): [*[good] * 4, bad] for name in ("c60", "c70", "a <b> ü")}
    return store(home, "evals", trials)


def test_three_failures_among_a_hundred_come_first_and_lead_to_trial_5(opened, tmp_path):
    page = opened(hundred_cases(tmp_path))
    entries = page.locator("#findings li")
    assert entries.locator("b").all_inner_texts() == ["c60", "c70", "a <b> ü"]
    assert entries.first.bounding_box()["y"] < PHONE["height"] - 100
    assert page.evaluate("document.documentElement.scrollHeight") < 5 * PHONE["height"]
    trial = follow(page, entries.last.get_by_role("link", name="Trial 5"))
    assert "failed" in trial.inner_text() and "Reply of with_skill" in trial.inner_text()
    assert not page.locator("#case-c99").is_visible()
    page.goto(f"{page.url.partition('#')[0]}#case-c99--assertion-4")  # Inside two folds.
    assert page.locator(":target").is_visible()
    assert 0 < page.locator(":target").bounding_box()["y"] < PHONE["height"]


def test_a_trial_that_does_not_fit_still_shows_its_failure(opened, tmp_path, monkeypatch):
    monkeypatch.setattr(html, "MAX_WORK_BYTES", dict.fromkeys(Need, 1))
    monkeypatch.setattr(html, "MAX_BRIEF_BYTES", 1)
    page = opened(hundred_cases(tmp_path))
    links = page.locator("#findings .to-trial")
    brief = follow(page, links.nth(1)).inner_text()
    assert "Is brief" in brief and "Reply of" in brief
    bare = follow(page, links.nth(2))
    assert "Is brief" in bare.inner_text() and "Reply of" not in bare.inner_text()
    assert bare.locator("a").get_attribute("href").endswith("-with_skill-5/trace.json")


def test_the_opening_counts_what_ran_and_names_each_trouble_once(opened, tmp_path):
    trials = {("1", SKILL): [graded("+++-")], ("2", SKILL): [graded("++?+")]}
    folder = store(tmp_path, "evals", trials | {("3", SKILL): [graded("++++")]})
    shutil.rmtree(report_of(folder).case("3").trials[0].folder)
    page = opened(folder)
    assert page.inner_text("#verdict") == "0 of 3 cases passed, 1 failed, 2 unknown"
    assert "2 cases, 2 trials" in page.inner_text("#summary")
    assert page.locator("#findings b").all_inner_texts() == ["Case 1", "Case 2", "Case 3"]

    both = {("a", arm): [graded("++?+")] * 2 for arm in (SKILL, BASELINE)}
    (tmp_path / "outage").mkdir()
    page = opened(store(tmp_path / "outage", "evals", both))
    assert page.locator("#findings .to-trial").count() == 1
    assert "on what was graded; " in page.inner_text("#summary")


def test_a_failure_in_one_of_six_arms(opened, tmp_path):
    others = [RunArm(f"m{n}", f"with model-{n}", versus=f"model=model-{n}") for n in range(4)]
    arms = (RunArm(SKILL, "with the skill"), RunArm(BASELINE, "without it", True), *others)
    trials = {("a", arm.id): [graded("++++")] * 5 for arm in arms}
    trials["a", "m3"] = [*[graded("++++")] * 3, graded("+-++"), graded("++++")]
    trials["a", BASELINE] = [*[graded("++++")] * 4, graded("-+++")]
    page = opened(store(tmp_path, "evals", trials, arms=arms))
    assert "Signs only with model-3" in page.inner_text("#findings")
    assert "Greets" not in page.inner_text("#findings")  # The baseline is meant to fail.
    assert "Reply of m3" in follow(page, page.locator("#findings .to-trial")).inner_text()
    baseline = follow(page, page.locator("#case-a--assertion-1 a"))
    assert baseline.get_attribute("id") == "case-a--trial-5--without_skill"
    assert page.locator("#case-a--assertion-1 td").count() == 6
    assert page.evaluate(CUT_OFF) == []


def test_rewards_are_means_and_deltas(opened, tmp_path):
    values = {"up": (0.9, 0.1), "down": (0.2, 0.8), "near": (0.999, 0.999)}
    trials = {
        (name, arm): [rewarded(value)] * 3
        for name, pair in values.items()
        for arm, value in zip((SKILL, BASELINE), pair, strict=True)
    }
    folder = store(tmp_path, "task", trials)
    page = opened(folder)
    for text in (page.inner_text("main"), markdown.render(report_of(folder))):
        assert not re.findall(r"(?<!95)%|0/3|1\.00", text)
        wanted = "0.9", "0.1", "0.999", "delta +0.8", "delta -0.6"
        assert [each for each in wanted if each not in text] == []


@pytest.mark.parametrize(
    ("kind", "trials"),
    [
        ("triggers", [asked("+"), asked("+"), *[asked("-")] * 3]),
        ("triggers", [asked("+"), asked("+"), asked("!")]),
        ("audit", [checked("+"), checked("+"), checked("-")]),
        ("task", [rewarded(1), rewarded(1), rewarded(0, VerifierTest("sums", "failed", "Off"))]),
        ("evals", [graded("++++"), graded("++++"), graded("++?+")]),
        ("evals", [graded("++++", soft=True)] * 2 + [graded("++-+", soft=True)]),
    ],
)
def test_in_every_kind_of_run_a_finding_leads_to_its_trial(opened, tmp_path, kind, trials):
    page = opened(store(tmp_path, kind, {("a", SKILL): trials}))
    trial = follow(page, page.locator("#findings .to-trial").last)
    assert trial.get_attribute("id") == "case-a--trial-3"


@pytest.mark.parametrize("name", SAMPLES)
def test_a_released_run_fits_a_phone(opened, tmp_path, name):
    page = opened(restore(name, tmp_path))
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    assert page.evaluate(CUT_OFF) == []
