"""Made-up comparisons with known truth, for the statistics' tests and their power table."""

import random
from collections import Counter

from skilldesk_grading.summary.statistics import Score, paired_estimate, verdict

# How one trial's checks come out, given the case's chance of passing.
KINDS = {
    "one check": lambda rng, chance, size: Score(rng.random() < chance, 1),
    "independent": lambda rng, chance, size: Score(
        sum(rng.random() < chance for _ in range(size)), size
    ),
    "all or none": lambda rng, chance, size: Score(size * (rng.random() < chance), size),
}


def verdict_shares(cases, trials, chances, kind="independent", sizes=(3,), rounds=400, seed=1):
    """`chances(rng)` gives a case's chance of passing with the skill and without it."""
    rng, draw, counts = random.Random(seed), KINDS[kind], Counter()
    for _ in range(rounds):
        suite = [(chances(rng), rng.choice(sizes)) for _ in range(cases)]
        scores = [
            [(draw(rng, ours, size), draw(rng, theirs, size)) for _ in range(trials)]
            for (ours, theirs), size in suite
        ]
        counts[verdict(paired_estimate(scores))] += 1 / rounds
    return counts


def equal_arms(rng):
    return (rng.choice([0.1, 0.5, 0.5, 0.9]),) * 2


def coin(_rng):
    return 0.5, 0.5


def gain_of(gain):
    def chances(rng):
        theirs = rng.uniform(0.1, 0.9 - gain)
        return theirs + gain, theirs

    return chances
