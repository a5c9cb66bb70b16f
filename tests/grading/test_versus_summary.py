"""What each surface says of the arms of `--versus`."""

import json
from dataclasses import replace

import pytest

from tests.grading.test_versus import CHEAPER, HAIKU, QUICK, SONNET, reader, three_cases
from tests.support.model_server import http_error
from tests.support.runs import BODY


def arms_of(ran):
    return {arm["id"]: arm for arm in ran.json("benchmark.json")["arms"]}


def test_a_model_is_compared_with_the_skill_and_not_with_the_baseline(run, skilldesk, tmp_path):
    """Haiku scores as the baseline does, so against that it would be inconclusive."""
    ran = run(three_cases(tmp_path), *QUICK, CHEAPER, "--compare", "--trials=3", model=reader)
    said = f"orse with {HAIKU} than with {SONNET} on these cases"
    assert ran.code == 0 and f"w{said}, delta -100%" in ran.out
    ours, _, theirs = arms_of(ran).values()
    assert (ours["against"], ours["verdict"]) == ("without_skill", "better")
    assert (theirs["against"], theirs["verdict"]) == ("with_skill", "worse")
    assert ran.json("benchmark.json")["summary"]["on_these_cases"]["verdict"] == "better"
    # 100 tokens in and 20 out, at $1 and $5 a million.
    assert theirs["per_trial"]["tokens"] == 120
    assert theirs["per_trial"]["cost_usd"] == pytest.approx(0.0002)
    for form in ("html", "markdown"):
        skilldesk("report", ran.folder, f"--format={form}", f"--out={tmp_path / form}")
        text = (tmp_path / form).read_text()
        assert f"W{said}" in text and "$0.0002" in text


def test_inconclusive_says_how_much_worse_and_unknown_stays_unknown(run, tmp_path):
    def model(request):
        return replace(reader(request), counted=request.body["model"] != "silent")

    flags = "--versus=model=homemade", "--versus=model=silent", "--trials=4"
    ran = run(three_cases(tmp_path), *QUICK, *flags, model=model)
    _, homemade, silent = arms_of(ran).values()
    loss = round(-100 * homemade["delta"]["low"])
    assert 0 < loss < 100 and homemade["verdict"] == "inconclusive"
    assert f'not "as good": the pass rate of homemade could be up to {loss} points lower' in ran.out
    spent = [
        [arm["per_trial"][key] for key in ("tokens", "cost_usd")] for arm in (homemade, silent)
    ]
    assert spent == [[120, None], [None, None]]
    assert "summary" not in ran.json("benchmark.json")  # There was no baseline.


def test_an_outage_in_a_further_arm_is_no_score(run, tmp_path):
    def outage(request):
        return http_error(529) if request.body["model"] == HAIKU else reader(request)

    ran = run(three_cases(tmp_path), *QUICK, CHEAPER, "--json", model=outage)
    _, theirs = json.loads(ran.out)["skills"][0]["arms"]
    assert (ran.code, theirs["rate"], theirs["delta"]) == (3, None, None)
    assert set(theirs["per_trial"].values()) == {None}


def test_an_earlier_version_is_the_baseline_of_benchmark_json(run, tmp_path):
    skill = three_cases(tmp_path)
    text = (skill / "SKILL.md").read_text()
    (skill / "SKILL.md").write_text(text.replace(BODY, "Name any fruit."))
    before = run(skill, *QUICK, model=reader).folder.name
    (skill / "SKILL.md").write_text(text)
    ran = run(skill, *QUICK, "--versus=run=last", "--trials=3", model=reader)
    assert f"better with this version than with the version in run {before}" in ran.out
    summary = ran.json("benchmark.json")["summary"]
    assert (summary["baseline"], summary["delta"]) == ("run=last", 1)


def test_one_models_cost_is_no_estimate_for_another(run, tmp_path):
    skill = three_cases(tmp_path)
    run(skill, *QUICK, model=reader)
    said = "3 trials would cost under $0.01. The cost of 3 more is unknown."
    assert said in run(skill, *QUICK, CHEAPER, "--dry-run").out
    run(skill, *QUICK, CHEAPER, model=reader)
    assert "earlier runs, 6 trials would cost" in run(skill, *QUICK, CHEAPER, "--dry-run").out
