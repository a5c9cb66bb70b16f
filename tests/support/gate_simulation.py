"""Made-up changes with known truth, put through the gate's own tests and levels."""

import random

from skilldesk_grading.summary.claims import Column, Grid, broken
from skilldesk_grading.summary.looks import Schedule
from skilldesk_grading.summary.regression import Levels

ASSERTIONS = 4
# The chance that an assertion passes in both arms.
NOISE = {
    "steady": lambda rng: 1.0,
    "flaky": lambda rng: rng.choice([1.0, 1.0, 0.95, 0.8]),
    "coins": lambda rng: 0.5,
}
# By case and assertion, the chances before and after. None leaves both to the noise.
CHANGES = {
    "none": lambda case, n: None,
    "an assertion": lambda case, n: {0: (1, 0)}.get(n),
    "an assertion, and another gains": lambda case, n: {0: (1, 0), 1: (0, 1)}.get(n),
    "90% to 20%, and another gains": lambda case, n: {0: (0.9, 0.2), 1: (0.2, 0.9)}.get(n),
    "one case, and another gains": lambda case, n: {0: (1, 0), 1: (0, 1)}.get(case),
    "one assertion of one case": lambda case, n: (1, 0) if case == n == 0 else None,
    "all 90% to 70%": lambda case, n: (0.9, 0.7),
}


def failures(
    cases,
    trials,
    change="none",
    noise="flaky",
    *,
    worded_alike=True,
    together=False,
    rewards=False,
    skills=1,
    conditions=1,
    looks="one",
    runs=400,
):
    """The share of commands that fail. Of several skills, only the first has the change.

    `looks` is "one", "rounds" (after each), or "more" (one, then after each of five more).
    """
    rng, schedule = random.Random(1), Schedule(trials, looks == "rounds", cases)
    last = trials + 5 * (looks == "more")
    due = range(1 if looks == "rounds" else trials, last + 1)

    def draw(chances):
        luck = rng.random()
        return [(luck if together else rng.random()) < chance for chance in chances]

    def grid(case, condition, before, after, done):
        def column(text, earned):
            ours, theirs = (tuple(map(earned, arm[:done])) for arm in (after, before))
            return Column(str(case), str(condition), text, ours, theirs)

        names = (f"{n}" if worded_alike else f"{case}.{n}" for n in range(ASSERTIONS))
        own = (column(name, lambda trial, n=n: trial[n]) for n, name in enumerate(names))
        return Grid(column(None, sum), () if rewards else tuple(own))

    def fails(changed):
        suite = []
        for case, condition in ((c, k) for c in range(cases) for k in range(conditions)):
            chances = [changed(case, n) or (NOISE[noise](rng),) * 2 for n in range(ASSERTIONS)]
            arms = [[draw(arm) for _ in range(last)] for arm in zip(*chances, strict=True)]
            suite.append((case, condition, *arms))
        return any(
            broken([grid(*each, done) for each in suite], *Levels.at(schedule, done, skills))
            for done in due
        )

    changes = [CHANGES[change], *[CHANGES["none"]] * (skills - 1)]
    return sum(any(map(fails, changes)) for _ in range(runs)) / runs
