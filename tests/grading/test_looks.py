"""The schedule of looks: all of them together keep to the error rate."""

import random
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from statistics import NormalDist

import pytest

from skilldesk_grading.summary.looks import Schedule, threshold
from skilldesk_schemas.results.run import ARMS, Run, TrialKey, TrialResult


def stored(rounds, options=None, agent="anthropic"):
    keys = [TrialKey(c, arm, n + 1) for n in range(rounds) for c in "abc" for arm in ARMS]
    results = {key: TrialResult(key, Path(), ()) for key in keys}
    return Run(
        Path(), "s", agent, None, "", dict.fromkeys(keys, ""), results, options=options or {}
    )


@pytest.mark.parametrize("schedule", [Schedule(5, True, 3), Schedule(3, False, 3)])
def test_going_on_and_on_keeps_to_the_error_rate(schedule):
    """For the worst case: normal scores, where no tie makes the test cautious."""
    rng, walks = random.Random(1), 40_000
    bounds = [-NormalDist().inv_cdf(schedule.threshold(n)) * n**0.5 for n in range(1, 21)]
    false = sum(
        any(map(float.__ge__, accumulate(rng.gauss() for _ in bounds), bounds))
        for _ in range(walks)
    )
    assert 0.022 < false / walks <= 0.0255


def test_a_plain_comparison_keeps_a_part_for_going_on():
    assert threshold(stored(3)) == pytest.approx(0.02)
    went_on = stored(4, {"looks": {"rounds": 3, "every_round": False}})
    assert threshold(went_on) == pytest.approx(0.0055, abs=1e-4)


def test_a_comparison_that_nothing_could_decide_has_spent_nothing():
    assert Schedule(1, False, 3).threshold(5) == pytest.approx(0.0204, abs=3e-4)
    assert Schedule(1, False, 6).threshold(5) < 0.001  # Six wins of six would have decided.


def test_a_run_that_is_cut_short_needs_an_overwhelming_result():
    run = stored(3)
    assert threshold(replace(run, results=dict(list(run.results.items())[:-1]))) < 0.0001


def test_repeats_of_a_replay_are_no_further_looks():
    looks = {"looks": {"rounds": 5, "every_round": True}}
    assert threshold(stored(1, looks, "replay")) == threshold(stored(3, None, "replay"))


@pytest.mark.parametrize("looks", [7, {"rounds": 0, "every_round": True}, {"rounds": "3"}])
def test_a_damaged_record_counts_as_one_look(looks):
    assert threshold(stored(3, {"looks": looks})) == threshold(stored(3))


@pytest.mark.parametrize(
    ("ours", "theirs", "reached"),
    [
        ([1, 1], [0, 0], True),
        ([1, 1, 1], [1, 1, 1], True),  # Two perfect rounds would give p = 0.011.
        ([1, 1, 1, 1], [1, 1, 1, 1], False),  # One would give 1/8.
        ([0, 0, 1, 1], [1, 1, 1, 1], True),  # Only `worse` is within reach.
        ([0, 0, 1, 1, 1], [1, 0, 1, 1, 1], False),
    ],
)
def test_a_verdict_is_within_reach_if_perfect_rounds_would_give_it(ours, theirs, reached):
    schedule = Schedule(5, True, 3)
    assert schedule.within_reach([(ours, theirs)] * 3, [(0, 1)] * 3, len(ours), 5) is reached
