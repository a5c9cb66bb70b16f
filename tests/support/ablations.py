"""Made-up skills whose sections have known effects, for the ablation's tests and its table."""

import random
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from skilldesk_grading.summary.effects import effects
from skilldesk_grading.summary.effects_plan import Design, Outcome, next_stage


class Skill(NamedTuple):
    """Its first sections have these verdicts, and the rest are idle."""

    verdicts: tuple[str, ...]
    chance: Callable  # Of passing, given whether the variant has each section, and the case.
    unequal: float = 0.15  # How far a case's chance may lie from that, either way.


def adding(base, *gains):
    verdicts = tuple("helps" if gain > 0 else "hurts" for gain in gains)
    return Skill(verdicts, lambda has, _: base + sum(g * has[n] for n, g in enumerate(gains)))


def together(size, low, high):
    return Skill(("helps",) * size, lambda has, _: high if all(has[:size]) else low, 0)


def either(low, high):
    return Skill(("helps",) * 2, lambda has, _: high if any(has[:2]) else low, 0)


def deciding_two_cases(verdict):
    """With no chance in it. Of the other cases, half always pass and half never do."""
    return Skill(
        (verdict,), lambda has, case: has[0] == (verdict == "helps") if case < 2 else case % 2, 0
    )


def one_for_each_case(cases):
    return Skill(("helps",) * cases, lambda has, case: has[case], 0)


def ablate(design, attempt):
    """The stages of a whole ablation. `attempt(case, without)` gives a trial's scores."""
    stages = []
    while planned := next_stage(design, stages):
        stages.append([Outcome(*each, attempt(*each)) for each in planned])
    return stages


def simulate(skill, sections=10, cases=6, budget=96, assertions=3, lost=0, repeats=100, seed=1):
    """The shares of ablations that `found` every effect, and that flagged any `idle` section.

    Also the share of `each` effect that was found, and the mean `reach` of an idle interval.
    """
    rng, totals, active = random.Random(seed), Counter(), len(skill.verdicts)
    for _ in range(repeats):
        places = rng.sample(range(sections), sections)
        ease = [rng.uniform(-skill.unequal, skill.unequal) for _ in range(cases)]

        def attempt(case, without, places=places, ease=ease):
            chance = skill.chance([place not in without for place in places], case) + ease[case]
            # Trials that would fail are lost more often, as when an agent runs out of time.
            if rng.random() < 2 * lost * (1 - chance):
                return ()
            return [float(rng.random() < chance) for _ in range(assertions)]

        design = Design(sections, cases, budget, rng.getrandbits(32))
        measured = effects(design, ablate(design, attempt))
        ordered = [measured[place] for place in places]
        right = [a.verdict == b for a, b in zip(ordered, skill.verdicts, strict=False)]
        totals["found"] += all(right)
        totals["each"] += sum(right) / max(1, active)
        totals["idle"] += any(each.verdict != "unclear" for each in ordered[active:])
        for each in ordered[active:]:
            totals["reach"] += (each.high - each.low) / 2 / (sections - active)
    return {name: totals[name] / repeats for name in ("found", "each", "idle", "reach")}
