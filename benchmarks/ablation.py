"""Prints the ablation's table in docs/performance.md: `python -m benchmarks.ablation [REPEATS]`."""

import sys

from benchmarks.power import row
from tests.support.ablations import adding, either, one_for_each_case, simulate, together

THIRTY = adding(0.35, 0.3)
# Unless a row says otherwise: ten sections, six cases, three assertions a case and 96 trials.
ROWS = {
    "One section adds 30 points": (THIRTY, {}),
    "No section does anything": (adding(0.5), {}),
    "One section costs 30 points": (adding(0.65, -0.3), {}),
    "Three work only together: 100% against 0%": (together(3, 0, 1), {}),
    "The same, 90% against 10%": (together(3, 0.1, 0.9), {}),
    "The same, 90% against 10%, one assertion": (together(3, 0.1, 0.9), {"assertions": 1}),
    "Seven work only together: 100% against 0%": (together(7, 0, 1), {}),
    "The same, 90% against 10%, for seven": (together(7, 0.1, 0.9), {}),
    "Two say the same: 90% against 10%": (either(0.1, 0.9), {}),
    "Each of six decides one case": (one_for_each_case(6), {}),
    "30 points, two assertions": (THIRTY, {"assertions": 2}),
    "30 points, one assertion": (THIRTY, {"assertions": 1}),
    "30 points, one assertion, its default of 216 trials": (
        THIRTY,
        {"assertions": 1, "budget": 216},
    ),
    "30 points, a tenth of the trials lost": (THIRTY, {"lost": 0.1}),
    "30 points, thirty cases": (THIRTY, {"cases": 30}),
    "30 points, forty sections": (THIRTY, {"sections": 40}),
}

if __name__ == "__main__":
    repeats = int(sys.argv[1]) if sys.argv[1:] else 400
    row("Truth", "All found", "Any idle section flagged", "An idle section's interval")
    row(*["---"] * 4)
    for seed, (name, (skill, setting)) in enumerate(ROWS.items()):
        rates = simulate(skill, repeats=repeats, seed=seed, **setting)
        found = f"{rates['found']:.1%}" if skill.verdicts else ""
        row(name, found, f"{rates['idle']:.1%}", f"±{100 * rates['reach']:.0f}")
