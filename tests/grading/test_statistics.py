import random
from dataclasses import replace
from pathlib import Path

import pytest

from skilldesk_grading.summary.benchmark import benchmark_json, pooled_delta
from skilldesk_grading.summary.kinds import summarize
from skilldesk_grading.summary.statistics import rate_estimate, student
from skilldesk_schemas.results.run import Run, RunArm, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.verdicts import Verdict
from tests.support.simulation import KINDS, OUTAGES, coin, gain_of, helped_or_hurt, simulate

STATUS = {"+": "passed", "-": "failed", "?": "ungraded"}


def result(ours, theirs=""):
    """Each word is a trial, and each sign in it a verdict."""

    def arm(name, words):
        return tuple(
            TrialResult(
                TrialKey("c", name, n), Path(), tuple(Verdict("", STATUS[s], "") for s in w)
            )
            for n, w in enumerate(words.split(), 1)
        )

    return arm("with_skill", ours), arm("without_skill", theirs)


def run_of(cases, agent="anthropic", **fields):
    """Each trial costs 5 cents."""
    results = {
        (key := trial.key._replace(case_id=f"c{at}")): replace(
            trial, key=key, usage=Usage(100, cost_usd=0.05)
        )
        for at, case in enumerate(cases)
        for arm in case
        for trial in arm
    }
    return Run(Path(), "greet", agent, "m", "files", dict.fromkeys(results, "."), results, **fields)


def compared(cases, **fields):
    return summarize(run_of(cases, **fields)).main


def said(run):
    return "\n".join(f"{label}: {text}" for label, text in summarize(run).totals())


@pytest.mark.parametrize("until_decided", [False, True])
@pytest.mark.parametrize("kind", ["independent", "all or none"])
def test_equal_arms_get_a_verdict_at_most_one_time_in_twenty(kind, until_decided):
    found = simulate(3, 4, coin, kind, (1, 3), until_decided=until_decided, going_on=2, repeats=600)
    assert 0.95 <= found["inconclusive"] < 1


@pytest.mark.parametrize("outage", list(OUTAGES)[1:])
def test_an_outage_earns_no_verdict(outage):
    assert simulate(6, 5, coin, "all or none", outage=outage, repeats=100)["inconclusive"] >= 0.95


@pytest.mark.parametrize(("cases", "share", "runs"), [(3, 0.75, 28), (6, 0.95, 45)])
def test_a_gain_of_30_points_is_found_in_few_runs(cases, share, runs):
    found = simulate(cases, 5, gain_of(0.3), until_decided=True, repeats=500)
    assert found["better"] >= share and found["runs"] < runs and not found["worse"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_holds_the_true_delta(kind):
    assert simulate(3, 3, gain_of(0.3), kind, repeats=100)["covered"] >= 0.95


def test_cases_that_are_helped_or_hurt_at_random_say_nothing_of_new_ones():
    found = simulate(7, 5, helped_or_hurt(0.5), until_decided=True, repeats=300)
    assert found["new"] <= 0.05 and found["inconclusive"] < 0.85


@pytest.mark.parametrize(
    ("cases", "these", "new"),
    [
        ([result("+" * 50, "-" * 50)], "inconclusive", "inconclusive"),
        ([result("+", "-")] * 5, "inconclusive", "inconclusive"),  # The sign test's p is 0.0625.
        ([result("+", "-")] * 6, "better", "better"),
        ([result("- -", "+ +")] * 6, "worse", "worse"),
        ([result("- - -", "+ + +")] * 3, "worse", "inconclusive"),
        ([result("+ + + +", "- - - -")], "better", "inconclusive"),
        ([result("+ " * 5, "- " * 5), *[result("+ " * 5, "+ " * 5)] * 9], "better", "inconclusive"),
        ([result("+ + +", "? ? ?")] * 9, "inconclusive", "inconclusive"),
        # Every trial of ours that was graded passed, but half of them are missing.
        ([result("+ + + ? ? ?", "- - - + + +")] * 6, "inconclusive", "inconclusive"),
        ([result("+ + + + +", "- - - - ?")] * 3, "better", "inconclusive"),
        ([result("+? +? +?", "-? -? -?")] * 3, "better", "inconclusive"),
    ],
)
def test_verdicts(cases, these, new):
    summary = benchmark_json(run_of(cases))["summary"]
    assert (summary["on_these_cases"]["verdict"], summary["verdict"]) == (these, new)
    assert f"Verdict: {these}" in said(run_of(cases))


def test_every_interval_agrees_with_its_verdict():
    rng, seen = random.Random(1), set()

    def arm(trials, chance):
        signs = rng.choices("+-?", (chance, 1 - chance, 0.02), k=2 * trials)
        return " ".join(map("".join, zip(signs[::2], signs[1::2], strict=True)))

    for _ in range(300):
        trials, ours, theirs = rng.randint(1, 5), rng.random(), rng.random()
        cases = [result(arm(trials, ours), arm(trials, theirs)) for _ in range(rng.randint(1, 9))]
        if found := compared(cases).comparison:
            answers = {found.delta: found.decision, found.new_cases_delta: found.new_cases_decision}
            for (value, low, high, *_), verdict in answers.items():
                assert low <= value <= high
                assert (low > 0, high < 0) == (verdict == "better", verdict == "worse")
                seen.add(verdict)
    assert len(seen) == 3


def test_the_interval_lies_around_the_pooled_delta():
    cases = [result("+++- ++++", "+--- -?--"), result("- +", "+ +"), result("++ ++", "-- +-")]
    estimate = compared(cases).delta
    assert estimate.value == pytest.approx(pooled_delta(cases)) == pytest.approx(7 / 13)
    assert estimate.low < estimate.value < estimate.high
    assert (estimate.cases, estimate.trials) == (3, 6)


def test_ties_leave_room_for_a_difference():
    estimate = compared([result("+", "+")] * 30).delta
    assert (estimate.low, estimate.high) == pytest.approx((-0.097, 0.097), abs=0.001)


@pytest.mark.parametrize("count", [3, 8])
def test_replaying_the_same_calls_adds_no_evidence(count):
    once, thrice = (
        compared([result("++ " * n, "+- " * n)] * count, agent="replay") for n in (1, 3)
    )
    assert (once.decision, once.delta, once.rate[:3]) == (
        thrice.decision,
        thrice.delta,
        thrice.rate[:3],
    )
    assert "only a run with a model" in said(thrice.run)


def test_a_clear_loss_on_three_cases_asks_for_cases_and_not_for_trials():
    cases = [result("--- " * 20, "+++ " * 20)] * 2 + [result("+++ " * 20, "+++ " * 20)]
    text = said(run_of(cases))
    assert "Verdict: worse: delta -67% on these cases, 95% interval -" in text
    assert "New cases: too few cases to tell whether the result carries over; more" in text
    assert "more trials will not help; add 6 cases" in text
    assert compared(cases * 3).comparison.new_cases_decision == "worse"


@pytest.mark.parametrize(("count", "more"), [(1, 4), (3, 2)])
def test_the_advised_rounds_are_just_enough(count, more):
    text = said(run_of([result("+", "-")] * count))
    assert f"{more} more rounds, about ${more * count * 0.1:.2f}, would decide it" in text
    assert "interval" not in text.partition("Verdict")[2]
    looks = {"looks": {"rounds": 1, "every_round": False}}
    assert [
        compared([result("+ " * n, "- " * n)] * count, options=looks).decision
        for n in (more, more + 1)
    ] == ["inconclusive", "better"]


def test_equal_scores_ask_for_other_cases():
    assert "add cases that tell the two apart" in said(run_of([result("+ +", "+ +")] * 3))


def test_an_unfinished_run_is_no_further_look():
    run = run_of([result("+", "-")] * 9)
    assert summarize(run).main.decision == "better"
    cut = replace(run, results=dict(list(run.results.items())[:-2]))
    assert "inconclusive" in said(cut) and "resume it" in said(cut)


def test_one_of_several_cases_gets_no_verdict_of_its_own():
    summary = summarize(run_of([result("+ " * 5, "- " * 5), result("- " * 5, "+ " * 5)]))
    assert summary.cases[0].lens == "5/5 passed · delta +100% · by m"
    assert summary.cases[0].run_verdict().startswith("Inconclusive. Compared with")


def test_several_arms_share_the_chance_of_a_false_verdict():
    ours, theirs = result("+ + + +", "- - - -")
    third = [replace(trial, key=trial.key._replace(arm="short")) for trial in theirs]
    arms = RunArm("with_skill", "a"), RunArm("without_skill", "b", True), RunArm("short", "c")
    assert compared([(ours, theirs)]).decision == "better"
    assert compared([(ours, theirs, third)], arms=arms).decision == "inconclusive"


def test_the_figures_shown_give_the_delta_shown():
    text = said(run_of([result("+++- +++- +++-", "?+-- ?+-- ?+--")]))
    assert "9/12 passed | without: 3/9 passed, 3 not graded | " in text
    assert "graded on both sides: 6/9 against 3/9, delta +33%" in text


def test_a_rate_has_wilsons_interval_and_a_wider_one_when_cases_differ():
    alone = rate_estimate([result("+ " * 8 + "- " * 2)[0]])
    assert alone[:3] == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    alike = rate_estimate([result("+ - " * 10)[0]] * 4)
    apart = rate_estimate([result("+ " * 20)[0], result("- " * 20)[0]] * 2)
    assert apart.low < 0.2 < 0.39 < alike.low
    assert rate_estimate([result("?")[0]]) is None


def test_students_percentiles_past_the_table():
    assert [student(n) for n in (10, 20, 120)] == pytest.approx([2.228, 2.086, 1.980], abs=1e-3)


def test_verdicts_on_different_assertions_are_not_compared():
    half_regraded = result("+ " * 9, "- " * 9)
    for trial in half_regraded[0]:
        object.__setattr__(trial.verdicts[0], "assertion", "An edited claim")
    assert compared([half_regraded]).delta is None
