"""The ablation's statistics, on made-up skills. `python -m benchmarks.ablation` runs far more."""

import itertools
import random
from collections import Counter

import pytest

from skilldesk_grading.summary.effects import effects
from skilldesk_grading.summary.effects_fit import Scores
from skilldesk_grading.summary.effects_plan import (
    Design,
    Outcome,
    default_budget,
    least_budget,
    next_stage,
)
from tests.support.ablations import ablate, adding, either, one_for_each_case, simulate, together

TEN = Design(sections=10, cases=6, budget=96)


def verdicts(found):
    return {n: each.verdict for n, each in enumerate(found) if each.verdict != "unclear"}


@pytest.mark.parametrize(
    ("skill", "setting"),
    [
        pytest.param(adding(0.35, 0.3), {}, id="30 points"),
        pytest.param(adding(0.65, -0.3), {}, id="harmful"),
        pytest.param(adding(0.35, 0.3), {"cases": 1, "sections": 2}, id="one case"),
        pytest.param(adding(0.35, 0.3), {"cases": 30}, id="thirty cases"),
        pytest.param(adding(0.35, 0.3), {"lost": 0.1}, id="lost trials"),
        pytest.param(together(3, 0, 1), {"assertions": 1}, id="three together"),
        pytest.param(together(3, 0.1, 0.9), {}, id="three together, with noise"),
        pytest.param(together(7, 0, 1), {}, id="a recipe"),
        pytest.param(either(0.05, 0.95), {"assertions": 1}, id="two say the same"),
        pytest.param(one_for_each_case(4), {"cases": 4}, id="one for each case"),
    ],
)
def test_effects_are_found(skill, setting):
    assert simulate(skill, repeats=10, **setting)["found"] >= 0.9


def test_idle_sections_are_seldom_flagged():
    """Together, as a rate of 5% takes some hundreds of ablations to see. Each design is here."""
    skills = adding(0.5), adding(0.1, 0.4, 0.4), together(3, 0.1, 0.9), together(6, 0.02, 0.98)
    rates = [
        simulate(skill, assertions=1, repeats=50, seed=seed)["idle"]
        for seed, skill in enumerate(skills)
    ]
    assert sum(rates) / len(rates) <= 0.05


def test_looking_after_every_trial_makes_up_no_verdict():
    """At the level of a finished ablation, some of these looks would flag a section."""
    flagged = Counter()
    for seed in range(12):
        rng, design = random.Random(seed), Design(2, 2, 40, seed)
        (stage,) = ablate(design, lambda _case, _without, rng=rng: [rng.random()])
        rng.shuffle(stage)
        for done, finished in itertools.product(range(8, 40, 2), (True, False)):
            flagged[finished] += len(verdicts(effects(design, [stage[:done]], finished=finished)))
    assert flagged[False] == 0 < flagged[True]


def test_the_fit_knows_nothing_of_the_section_that_is_tested():
    """The test is exact only if the section could be dealt otherwise and leave the same fit."""
    rng = random.Random(1)
    blocks = [frozenset(range(start, start + 16)) for start in range(0, 96, 16)]
    kept = [frozenset(rng.sample(range(96), 48)) for _ in range(5)]
    scores = {n: (n in kept[0] & kept[1]) + (n in kept[2]) + rng.random() for n in range(96)}
    for section in range(5):
        dealt = [*kept[:section], frozenset(rng.sample(range(96), 48)), *kept[section + 1 :]]
        fits = [Scores(scores, blocks, each, caution=2).without(section) for each in (kept, dealt)]
        assert fits[0].terms
        assert fits[0] == fits[1]


@pytest.mark.parametrize("size", [1, 3, 7])
def test_the_next_stage_never_reads_which_variant_earned_a_score(size):
    stages = ablate(TEN, lambda _case, without: [float(min(without, default=10) >= size)])
    blind = [[each._replace(without=frozenset()) for each in stage] for stage in stages]
    for done, stage in enumerate(stages):
        assert next_stage(TEN, blind[:done]) == [(each.case, each.without) for each in stage]


@pytest.mark.parametrize(("sections", "cases"), list(itertools.product((1, 2, 10, 40), (1, 6, 30))))
def test_any_shape_keeps_its_budget_and_finds_a_section_that_decides_all(sections, cases):
    for budget in (least_budget(sections), 49, default_budget(sections, cases)):
        design = Design(sections, cases, budget)
        stages = ablate(design, lambda _case, without: [float(sections - 1 not in without)])
        assert budget - 1 <= sum(map(len, stages)) <= budget
        assert verdicts(effects(design, stages)) == {sections - 1: "helps"}
    assert {each.case for stage in stages for each in stage} == set(range(cases))


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_trials_that_all_agree_leave_an_interval(score):
    for effect in effects(TEN, ablate(TEN, lambda _case, _without: [score] * 3)):
        assert (effect.value, effect.verdict) == (0, "unclear")
        assert 0.04 < effect.high == -effect.low < 0.15


def test_each_section_names_the_assertions_that_depend_on_it():
    def attempt(case, without):
        return [float(2 not in without), 1.0, float(7 in without) if case < 3 else 0.0]

    found = effects(TEN, ablate(TEN, attempt))
    assert verdicts(found) == {2: "helps", 7: "hurts"}
    assert found[2].assertions == tuple((case, 0) for case in range(6))
    assert found[7].assertions == tuple((case, 2) for case in range(3))
    assert (found[2].value, found[7].value) == pytest.approx((1 / 3, -1 / 6), abs=0.03)


@pytest.mark.parametrize("score", [0.0, 1.0])
def test_cases_that_no_section_moves_do_not_hide_three_that_work_together(score):
    stages = ablate(TEN, lambda case, cut: [score if case < 2 else float(not cut & {1, 4, 8})])
    assert verdicts(effects(TEN, stages)) == dict.fromkeys((1, 4, 8), "helps")


def test_a_recipe_is_cut_one_section_at_a_time():
    stages = ablate(TEN, lambda _case, without: [float(without <= {9})] * 3 + [1.0])
    assert Counter(len(each.without) for each in stages[-1]) == {0: 16, 1: 50}
    found = effects(TEN, stages)
    assert verdicts(found) == dict.fromkeys(range(9), "helps")
    assert found[0].value == pytest.approx(0.75)
    assert {place for _, place in found[0].assertions} == {0, 1, 2}


def test_sections_get_wide_intervals_when_only_the_whole_skill_works():
    design = Design(40, 6, 96)
    found = effects(design, ablate(design, lambda _case, without: [float(not without)]))
    assert {(each.verdict, each.high) for each in found} == {("unclear", 1)}


def test_an_outage_is_no_evidence_and_ends_the_ablation():
    stages = ablate(TEN, lambda _case, _without: [None])
    assert len(stages) == 1
    for nothing in (stages, []):
        assert set(effects(TEN, nothing)) == {(0, -1, 1, "unclear", 0, (), False)}


def test_lost_trials_and_verdicts_do_not_count_as_failures():
    def attempt(_case, without):
        return () if 0 in without else [1.0, None if 1 in without else 0.0, 1.0]

    found = effects(TEN, ablate(TEN, attempt))
    assert not verdicts(found)
    assert (found[0].trials, found[1].value) == (0, 0)


@pytest.mark.parametrize("lost", [(), [None, None]])
def test_failures_that_are_lost_without_a_section_do_not_make_it_harmful(lost):
    for seed in range(4):
        rng, design = random.Random(seed), TEN._replace(seed=seed)

        def attempt(_case, without, rng=rng):
            score = float(rng.random() < 0.5)
            return lost if 0 in without and not score else [score] * 2

        effect = effects(design, ablate(design, attempt))[0]
        assert (effect.verdict, effect.lost_unevenly, effect.assertions) == ("unclear", True, ())


@pytest.mark.parametrize("budget", [40, 96])
@pytest.mark.parametrize("easy", [0, 2])
def test_an_assertion_that_needs_most_sections_stays_in_their_intervals(budget, easy):
    """Hardly any variant passes it, so cutting one more section seems to change nothing."""
    for seed in range(4):
        design = Design(10, 6, budget, seed)
        stages = ablate(design, lambda _case, cut: [float(cut <= {8, 9})] + [1.0] * easy)
        assert all(each.high >= 0.8 / (1 + easy) for each in effects(design, stages)[:8])


def test_an_assertion_that_the_whole_skill_fails_too_widens_nothing():
    found = effects(TEN, ablate(TEN, lambda _case, _without: [0.0, 1.0, 1.0]))
    assert all(each.high < 0.15 for each in found)


def test_the_interval_agrees_with_the_verdict():
    rng, seen = random.Random(2), Counter()
    for seed in range(80):
        design = Design(rng.choice((1, 2, 5)), rng.choice((1, 3, 30)), rng.randint(16, 60), seed)
        gain = rng.uniform(-1, 1)
        planned = next_stage(design, [])
        stage = [
            Outcome(case, cut, [float(rng.random() < 0.5 + gain * (0.5 - (0 in cut)))])
            if rng.random() < 0.9
            else Outcome(case, cut)
            for case, cut in planned
        ]
        for each in effects(design, [stage]):
            assert -1 <= each.low <= each.value <= each.high <= 1
            assert each.high - each.low > 0.05
            side = "helps" if each.low > 0 else "hurts" if each.high < 0 else "unclear"
            assert each.verdict == side
            seen[side] += 1
    assert min(seen[side] for side in ("helps", "hurts", "unclear")) > 5
