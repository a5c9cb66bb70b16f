"""Which variants of a skill an ablation tries.

Sections, cases and assertions are numbered from 0. A variant is the set of sections that it lacks.

Two rules keep the test in `effects` exact. Within a block, which is one case's trials in one stage,
each section is cut at random and independently of the others. And the choice of a stage reads
scores, but never which variant earned them. A stage that cuts one section at a time is one block.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

# The chance that any idle section gets a verdict. It leaves room under the promised 5%.
ALPHA = 0.04
_LEAST_TO_LOOK = 48  # A smaller budget is spent in one stage.
# Half-skills that score this far below the whole skill suggest that its sections need each other.
_COLLAPSE = 0.35
# If they are this far below, and hardly differ, so many do that only single cuts can tell which.
_RECIPE, _FLAT = 0.6, 0.08
_NEVER_PASSED = 0.15  # With this share of the assertions, the whole skill must show if it passes.


class Design(NamedTuple):
    """What is fixed before the first trial."""

    sections: int
    cases: int
    budget: int  # The most trials, of all stages together. At least `least_budget`.
    seed: int = 0


class Attempt(NamedTuple):
    """One trial to run. Most variants meet only one case, and an attempt may come twice."""

    case: int
    without: frozenset[int]


class Outcome(NamedTuple):
    """Every attempt has one: with no `scores` if it broke, never ran or never loaded the skill."""

    case: int
    without: frozenset[int]
    scores: Sequence[float | None] = ()  # Of each assertion, from 0 to 1; None if ungraded.

    @property
    def score(self) -> float | None:
        graded = [score for score in self.scores if score is not None]
        return fmean(graded) if graded else None


Stages = Sequence[Sequence[Outcome]]
Assertion = tuple[int, int]  # Its case, and its place in that case.


def level(sections: int) -> float:
    """The one-sided p-value that gives a section a verdict."""
    return ALPHA / 2 / max(1, sections)


def least_budget(sections: int) -> int:
    """Below this an ablation is refused: a section that decides every trial could not be found."""
    # Whatever the cases, two more trials at least halve the smallest p-value.
    return 2 * math.ceil(-math.log2(level(sections)))


def default_budget(sections: int, cases: int, assertions: float = 3) -> int:
    """Enough to find a 30-point section nine times in ten. `assertions` is a case's mean."""
    noisy = 96 if assertions >= 3 else 144 if assertions >= 2 else 216
    return max(noisy, min(240, 4 * max(sections, cases)))


def next_stage(design: Design, stages: Stages) -> list[Attempt]:
    """The trials to run next, or none when the ablation is over."""
    rng = random.Random(f"{design.seed}/{len(stages)}")
    left = design.budget - sum(map(len, stages))
    tried = Counter(outcome.case for stage in stages for outcome in stage)
    cases = sorted(rng.sample(range(design.cases), design.cases), key=tried.__getitem__)
    if not stages and design.budget >= _LEAST_TO_LOOK and design.sections >= 3:
        first = design.budget // 16 * 4
        return _blocks(rng, design.sections, cases[: first // 4], first)
    if stages and (left < 4 or _mean(stages[0]) is None):
        return []  # If the first stage told nothing, as in an outage, more would only cost.
    if len(stages) == 1 and (hard := _hard_cases(stages[0])):
        whole = min(12, max(4, design.budget // 16))
        return [Attempt(hard[n % len(hard)], frozenset()) for n in range(whole)]
    gap = shortfall(stages[0], stages[1]) if len(stages) == 2 else 0.0
    repeats = left // (design.sections + 3)
    if gap >= _RECIPE and design.sections >= 4 and repeats >= 4 and _is_recipe(*stages):
        return _single_cuts(rng, design.sections, cases, left, repeats)
    # Larger blocks tell more, but every case should be tried.
    blocks = max(left // 4, design.cases - len(tried))
    return _blocks(rng, design.sections, cases[:blocks], left, gentle=gap >= _COLLAPSE)


def cuts_singly(design: Design, stage: Sequence[Outcome]) -> bool:
    """Whether `_single_cuts` made this stage. With four sections, no other looks the same."""
    return design.sections >= 4 and {len(outcome.without) for outcome in stage} == {0, 1}


def shortfall(variants: Iterable[Outcome], wholes: Sequence[Outcome]) -> float:
    """How far variants score below the whole skill, on its cases. 0 if either has no score."""
    cases = {outcome.case for outcome in wholes if outcome.score is not None}
    variant, whole = _mean(each for each in variants if each.case in cases), _mean(wholes)
    return 0.0 if variant is None or whole is None else whole - variant


def by_assertion(outcomes: Iterable[Outcome]) -> dict[Assertion, dict[int, float]]:
    """Each assertion's scores, by the place of their trial among the `outcomes`."""
    graded: dict[Assertion, dict[int, float]] = defaultdict(dict)
    for trial, outcome in enumerate(outcomes):
        for place, score in enumerate(outcome.scores):
            if score is not None:
                graded[outcome.case, place][trial] = score
    return dict(sorted(graded.items()))


def _mean(outcomes: Iterable[Outcome]) -> float | None:
    scores = [outcome.score for outcome in outcomes if outcome.score is not None]
    return fmean(scores) if scores else None


def _by_case(outcomes: Iterable[Outcome]) -> dict[int, list[float]]:
    by_case = defaultdict(list)
    for outcome in outcomes:
        if outcome.score is not None:
            by_case[outcome.case].append(outcome.score)
    return by_case


def _hard_cases(halves: Sequence[Outcome]) -> list[int]:
    """The whole skill is tried on these.

    They are the cases that half a skill can fail, if it mostly does; or else those with
    assertions that it never passed, if there are many.
    """
    means = {case: fmean(scores) for case, scores in _by_case(halves).items() if min(scores) < 1}
    if means and fmean(means.values()) < 0.5:
        return sorted(means)
    graded = by_assertion(halves)
    never = [case for (case, _), scores in graded.items() if not any(scores.values())]
    return sorted(set(never)) if len(never) >= _NEVER_PASSED * len(graded) else []


def _is_recipe(halves: Sequence[Outcome], wholes: Sequence[Outcome]) -> bool:
    """Whether half-skills all failed alike, and the whole skill always did better.

    Single cuts get too few trials to tell anything unless the outcome is that clear.
    """
    cases = _by_case(halves).values()
    spread = fmean(score - min(scores) for scores in cases for score in scores)
    worst = min(map(min, _by_case(wholes).values()))
    return spread <= _FLAT and worst > max(map(fmean, cases))


def _single_cuts(
    rng: random.Random, sections: int, cases: Sequence[int], trials: int, repeats: int
) -> list[Attempt]:
    """The whole skill takes the other trials. Variants are dealt to cases at random."""
    variants = [frozenset({section}) for section in range(sections)] * repeats
    variants += [frozenset()] * (trials - len(variants))
    rng.shuffle(variants)
    return [Attempt(cases[n % len(cases)], variant) for n, variant in enumerate(variants)]


def _blocks(
    rng: random.Random, sections: int, cases: Sequence[int], trials: int, *, gentle: bool = False
) -> list[Attempt]:
    """Each section is cut from half of each case's trials, or from a quarter if `gentle`."""
    cases = cases[: trials // (3 if gentle else 2)]
    step = 1 if gentle else 2
    attempts = []
    for place, case in enumerate(cases):
        size = step * len(range(place, trials // step, len(cases)))
        cuts = math.ceil(size / 4) if gentle else size // 2
        cut = [set(rng.sample(range(size), cuts)) for _ in range(sections)]
        attempts += [
            Attempt(case, frozenset(section for section in range(sections) if n in cut[section]))
            for n in range(size)
        ]
    return attempts
