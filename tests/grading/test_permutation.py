"""The exact test, against every way to deal the trials."""

import math
import random
from fractions import Fraction
from itertools import combinations, product

import pytest

from skilldesk_grading.summary import permutation
from skilldesk_grading.summary.permutation import p_values, smallest_p

DRAWS = {
    "counts": lambda rng: Fraction(rng.randint(0, 3)),
    "weights": lambda rng: Fraction(sum(w for w in (1, 2, 3, 17) if rng.random() < 0.5), 10),
    "rewards": lambda rng: Fraction(rng.randint(-500, 2000), 997),
}


def brute_force(cases):
    seen = sum(sum(ours) for ours, _ in cases)
    deals = [[sum(c) for c in combinations(ours + theirs, len(ours))] for ours, theirs in cases]
    sums = [sum(deal) for deal in product(*deals)]
    return sum(s >= seen for s in sums) / len(sums), sum(s <= seen for s in sums) / len(sums)


@pytest.mark.parametrize("kind", DRAWS)
def test_it_matches_brute_force_with_arms_of_any_size(kind):
    rng = random.Random(1)
    for _ in range(60):
        cases = [
            [[DRAWS[kind](rng) for _ in range(rng.randint(0, 3))] for _ in "ab"]
            for _ in range(rng.randint(1, 3))
        ]
        floats = [[list(map(float, arm)) for arm in case] for case in cases]
        assert p_values(floats) == pytest.approx(brute_force(cases))


def test_the_smallest_p_is_that_of_a_clean_sweep():
    assert smallest_p([(3, 3), (2, 1)]) == pytest.approx(1 / 60)
    assert p_values([([1, 1, 1], [0, 0, 0]), ([4, 4], [2])]).better == pytest.approx(1 / 60)
    assert smallest_p([(1000, 1000)] * 500) == 0


@pytest.mark.parametrize(
    ("count", "ours", "theirs"), [(500, 1, 1), (300, 2, 2), (300, 1, 4), (300, 4, 1), (2, 300, 300)]
)
def test_a_large_suite_errs_on_the_safe_side(count, ours, theirs, monkeypatch):
    rng = random.Random(2)
    gain = 0.5 / math.sqrt(count * min(ours, theirs))

    def arm(size, chance):
        return [sum(rng.random() < chance for _ in range(3)) for _ in range(size)]

    cases = [(arm(ours, 0.8 + gain), arm(theirs, 0.8)) for _ in range(count)]
    quick = p_values(cases).better
    monkeypatch.setattr(permutation, "_MAX_PRODUCTS", 10**9)
    permutation._p_values.cache_clear()
    permutation._sums.cache_clear()
    exact = p_values(cases).better
    assert 0.98 * exact <= quick <= 1.02 * exact + 0.0005


def test_rewards_on_a_grid_stay_close_to_the_exact_p(monkeypatch):
    rng = random.Random(3)
    cases = [[[rng.random() + gain for _ in range(3)] for gain in (0.2, 0)] for _ in range(4)]
    quick = p_values(cases)
    monkeypatch.setattr(permutation, "_MAX_PRODUCTS", 10**9)
    permutation._p_values.cache_clear()
    assert quick != p_values(cases)
    assert quick == pytest.approx(p_values(cases), rel=0.05)
