"""Made-up comparisons with known truth, for the statistics' tests and their tables."""

import random
from collections import Counter

from skilldesk_grading.summary.comparison import samples
from skilldesk_grading.summary.looks import ALPHA, Schedule
from skilldesk_grading.summary.pairing import Check, compare_checks

# How one trial's checks come out, given the case's chance of passing.
KINDS = {
    "independent": lambda rng, chance, size: [rng.random() < chance for _ in range(size)],
    "all or none": lambda rng, chance, size: [rng.random() < chance] * size,
    "reward": lambda rng, chance, _size: [round(rng.betavariate(2 * chance, 2 - 2 * chance), 2)],
}
# The chance that a trial is lost, given whether it is ours and what it would have scored.
OUTAGES = {
    "none": lambda _ours, _rate: 0,
    "both arms": lambda _ours, _rate: 0.1,
    "one arm": lambda ours, _rate: 0 if ours else 0.3,
    "our failures": lambda ours, rate: 0.7 * (1 - rate) * ours,
}


def simulate(
    cases,
    trials,
    chances,
    kind="independent",
    sizes=(3,),
    *,
    until_decided=False,
    going_on=0,
    outage="none",
    repeats=400,
    seed=1,
):
    """The share of each verdict on these cases, that of any on `new` cases, and the mean `runs`.

    `chances(rng)` gives a case's chance of passing with the skill and without it. An inconclusive
    comparison gets `going_on` further rounds, with a look after each. `covered` is how often the
    interval held the true delta.
    """
    rng, found, schedule = random.Random(seed), Counter(), Schedule(trials, until_decided, cases)

    def trial(ours, chance, size):
        checks = KINDS[kind](rng, chance, size)
        lost = rng.random() < OUTAGES[outage](ours, sum(checks) / len(checks))
        return [None] * len(checks) if lost else checks

    for _ in range(repeats):
        suite = [(*chances(rng), rng.choice(sizes), []) for _ in range(cases)]
        for done in range(1, trials + going_on + 1):
            for ours, theirs, size, pairs in suite:
                pairs.append(list(map(Check, trial(True, ours, size), trial(False, theirs, size))))
            if until_decided or done >= trials:
                level = schedule.threshold(done, ALPHA)
                last = compare_checks([pairs for *_, pairs in suite], level)
                if last and last.decision != "inconclusive":
                    break
                # Giving up only saves runs, so the false verdicts are counted without it.
                if last and not going_on and not _within_reach(schedule, last, done):
                    break
        found["runs"] += 2 * cases * done
        found[last.decision if last else "inconclusive"] += 1
        if last:
            gaps = [ours - theirs for ours, theirs, _, pairs in suite for _ in pairs[0]]
            found["covered"] += last.delta.low <= sum(gaps) / len(gaps) <= last.delta.high
            found["new"] += last.new_cases_decision != "inconclusive"
    return Counter({name: count / repeats for name, count in found.items()})


def _within_reach(schedule, found, done):
    spans = [(0, case[0].possible) for case in found.worst]
    suites = map(samples, (found.worst, found.best))
    return any(schedule.within_reach(each, spans, done, schedule.rounds) for each in suites)


def coin(_rng):
    return 0.5, 0.5


def gain_of(gain):
    def chances(rng):
        theirs = rng.uniform(0.1, 0.9 - gain)
        return theirs + gain, theirs

    return chances


def helped_or_hurt(gain):
    return lambda rng: gain_of(gain)(rng)[:: rng.choice((1, -1))]
