"""The race and the confirmation of `improve`, by seeded simulation."""

import pytest

from benchmarks.improvement import Setting, simulate
from skilldesk_grading.summary import choosing
from skilldesk_grading.summary.pairing import Check


@pytest.mark.parametrize(("gain", "least", "most"), [(0, 0, 0.05), (0.45, 0.93, 1)])
def test_a_gain_is_confirmed_and_luck_is_not(gain, least, most):
    rate, spent = simulate(Setting(gain, [0.3] * 6), 200)
    assert least <= rate <= most and spent <= 150


@pytest.mark.parametrize("cases", [1, 2, 7, 8, 60])
def test_the_least_budget_confirms_a_certain_gain_and_none_is_exceeded(cases):
    names = [[str(n) for n in range(cases)]]
    least = next(
        n for n in range(200) if n >= choosing.fewest_trials(choosing.split_cases(names, n), 5)
    )
    for trials in (least, least + 1, least + 13, 150):
        rate, spent = simulate(Setting(1, [0] * cases, trials=trials), 2)
        assert rate == 1 and spent <= trials


def test_both_sides_of_the_queries_are_held_out():
    split = choosing.split_cases([list("abcdefghij"), list("YZ")], 150)
    assert split.is_held_out and sorted([*split.choose, *split.confirm]) == list("YZabcdefghij")
    assert [sum(map(str.isupper, part)) for part in split] == [1, 1]


def test_a_candidate_whose_trials_were_lost_does_not_lead():
    running, _ = choosing.next_heat({"lost": [None] * 6, "poor": [0.0] * 6}, 0)
    assert running[0] == "poor"


def test_to_trigger_on_everything_is_to_give_up_and_to_be_lost_is_not():
    assert choosing.gives_up([[[Check(0, 0)]] * 4])
    assert not choosing.gives_up([[[Check(None, 1)]] * 3, [[Check(1, 1)]]])
