"""What it would take to answer each of a comparison's two questions."""

import math
from collections.abc import Callable

from skilldesk_grading.summary.comparison import Comparison, Suite, samples, squares, summed, z_of
from skilldesk_grading.summary.permutation import p_values

MOST_ROUNDS = 20  # More than anyone would add.
MOST_CASES = 100
_LIKELY = z_of(0.2)  # Advice should work four times in five, if the gap that was seen is real.


def rounds_to_decide(cases: Suite, threshold: Callable[[int], float]) -> int | None:
    """How many more, if they go as those so far did. `threshold` is for a number of rounds."""
    done, total = max(map(len, cases)), summed(cases)
    lead, arms = abs(total.ours - total.theirs) / 2, samples(cases)
    spread = sum(squares([*ours, *theirs]) for ours, theirs in arms)
    if lead < 1e-9:
        return None
    noise = sum(squares(ours) + squares(theirs) for ours, theirs in arms) / spread
    for rounds in range(done + 1, done + MOST_ROUNDS + 1):
        level = threshold(rounds)
        z = lead * math.sqrt(2 * (2 * rounds - 1) / (spread * done))
        if z < z_of(level) + _LIKELY * math.sqrt(noise * (1 - done / rounds)):
            continue
        # The normal curve flatters a few trials, so the exact test must agree.
        again = [[case[at % len(case)] for at in range(rounds)] for case in cases]
        if min(p_values(samples(again))) <= level:
            return rounds - done
    return None


def cases_to_add(comparison: Comparison) -> int | None:
    """For a verdict on new cases, if they go as these did."""
    cases = comparison.shown
    gaps = [total.ours - total.theirs for total in (summed([case]) for case in cases)]
    if not (differing := sum(abs(gap) > 1e-9 for gap in gaps)) or abs(sum(gaps)) < 1e-9:
        return None
    z = abs(sum(gaps)) / math.sqrt(sum(gap**2 for gap in gaps))
    # Cases that all lean one way need only be enough. Others must outweigh the dissenters.
    times = comparison.cases_needed / differing
    if min(gaps) < 0 < max(gaps):
        times = max(times, ((z_of(comparison.new_cases_level) + _LIKELY) / z) ** 2)
    more = max(1, math.ceil(len(cases) * times - 1e-9) - len(cases))
    return more if more <= MOST_CASES else None
