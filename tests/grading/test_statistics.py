from pathlib import Path

import pytest

from skilldesk_grading.summary.benchmark import pooled_delta
from skilldesk_grading.summary.statistics import _t, delta_estimate, rate_estimate, verdict
from skilldesk_schemas.results.run import TrialKey, TrialResult, Verdict
from tests.support.simulation import KINDS, coin, equal_arms, gain_of, verdict_shares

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


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("chances", [coin, equal_arms])
@pytest.mark.parametrize(("cases", "trials"), [(1, 8), (2, 1), (3, 1), (3, 5), (6, 3), (20, 1)])
def test_equal_arms_get_a_verdict_at_most_one_time_in_twenty(cases, trials, chances, kind):
    assert verdict_shares(cases, trials, chances, kind, (1, 3, 12))["inconclusive"] >= 0.95


def test_a_real_gain_is_found():
    shares = verdict_shares(10, 3, gain_of(0.5))
    assert shares["better"] > 0.95 and not shares["worse"]


@pytest.mark.parametrize(
    ("cases", "expected"),
    [
        ([result("+" * 50, "-" * 50)], "inconclusive"),
        ([result("+", "-")] * 5, "inconclusive"),  # The sign test's p is 0.0625.
        ([result("+", "-")] * 6, "better"),
        ([result("- - -", "+ + +")] * 3, "worse"),
        ([result("+ + + + +", "- - - - -")], "better"),
        ([result("+ " * 50, "- " * 50), *[result("+ " * 50, "+ " * 50)] * 2], "inconclusive"),
        ([result("+ + +", "? ? ?")] * 9, "inconclusive"),
    ],
)
def test_verdicts(cases, expected):
    assert verdict(delta_estimate(cases)) == expected


def test_the_interval_lies_around_the_pooled_delta():
    cases = [result("+++- ++++", "+--- -?--"), result("- +", "+ +"), result("++ ++", "-- +-")]
    estimate = delta_estimate(cases)
    assert estimate.value == pytest.approx(pooled_delta(cases)) == pytest.approx(7 / 13)
    assert estimate.low < estimate.value < estimate.high
    assert (estimate.cases, estimate.trials) == (3, 6)


def test_ties_leave_room_for_a_difference():
    estimate = delta_estimate([result("+", "+")] * 30)
    assert (estimate.low, estimate.high) == pytest.approx((-0.092, 0.092), abs=0.001)


def test_replaying_the_same_calls_adds_no_evidence():
    cases = [result("+ " * 9, "- " * 9)] * 3
    assert verdict(delta_estimate(cases)) == "better"
    assert verdict(delta_estimate(cases, replayed=True)) == "inconclusive"


def test_a_rate_has_wilsons_interval_and_a_wider_one_when_cases_differ():
    alone = rate_estimate([result("+ " * 8 + "- " * 2)[0]])
    assert alone[:3] == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
    alike = rate_estimate([result("+ - " * 10)[0]] * 4)
    apart = rate_estimate([result("+ " * 20)[0], result("- " * 20)[0]] * 2)
    assert apart.low < 0.2 < 0.39 < alike.low
    assert rate_estimate([result("?")[0]]) is None


def test_students_percentiles_past_the_table():
    assert [_t(n) for n in (10, 20, 120)] == pytest.approx([2.228, 2.086, 1.980], abs=1e-3)


def test_verdicts_on_different_assertions_are_not_compared():
    half_regraded = result("+ " * 9, "- " * 9)
    for trial in half_regraded[0]:
        object.__setattr__(trial.verdicts[0], "assertion", "An edited claim")
    assert delta_estimate([half_regraded]) is None
