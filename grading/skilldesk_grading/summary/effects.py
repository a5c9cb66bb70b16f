"""What each section of a skill is worth: which variants to try, and what their trials show.

Sections, cases and assertions are numbered from 0. A variant is the set of sections that it lacks.
"""

import random
from collections.abc import Sequence
from statistics import fmean
from typing import Literal, NamedTuple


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


Stages = Sequence[Sequence[Outcome]]  # Each in the order in which `next_stage` gave it.


class Effect(NamedTuple):
    """The share of a case's assertions that a section adds, from -1 to 1, with its interval."""

    value: float
    low: float
    high: float
    verdict: Literal["helps", "hurts", "unclear"]  # Unclear exactly when the interval holds 0.
    trials: int  # Those that were evidence. With none, the interval is -1 to 1.
    assertions: tuple[tuple[int, int], ...] = ()  # Those that depend on it: case and assertion.


def least_budget(sections: int, cases: int) -> int:
    """Below this, an ablation is refused: even a clear-cut effect would not be found."""
    return max(12, 4 * sections)


def default_budget(sections: int, cases: int) -> int:
    return max(96, least_budget(sections, cases))


def next_stage(design: Design, stages: Stages) -> list[Attempt]:
    """The trials to run next, or none when the ablation is over."""
    rng = random.Random(design.seed)
    return [
        Attempt(
            n % design.cases, frozenset(s for s in range(design.sections) if rng.random() < 0.5)
        )
        for n in range(0 if stages else design.budget)
    ]


def effects(design: Design, stages: Stages) -> list[Effect]:
    """One for each section. The last stage may be unfinished."""
    scored = [
        (each.without, fmean(known))
        for stage in stages
        for each in stage
        if (known := [score for score in each.scores if score is not None])
    ]
    found = []
    for section in range(design.sections):
        kept = [score for without, score in scored if section not in without]
        cut = [score for without, score in scored if section in without]
        if not kept or not cut:
            found.append(Effect(0.0, -1.0, 1.0, "unclear", 0))
            continue
        value, half = fmean(kept) - fmean(cut), 1.3 * (1 / len(kept) + 1 / len(cut)) ** 0.5
        low, high = max(-1.0, value - half), min(1.0, value + half)
        verdict: Literal["helps", "hurts", "unclear"]
        verdict = "helps" if low > 0 else "hurts" if high < 0 else "unclear"
        found.append(Effect(value, low, high, verdict, len(scored)))
    return found
