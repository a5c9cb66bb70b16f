"""Prints the gate's figures in docs/statistics.md: `python -m benchmarks.gate`."""

from itertools import product

from tests.support.gate_simulation import failures

SHAPES = ((3, 3), (3, 4), (3, 5), (10, 3), (10, 5))
POWER = (
    ("an assertion, and another gains", {}),
    ("an assertion, and another gains", {"worded_alike": False}),
    ("90% to 20%, and another gains", {}),
    ("one case, and another gains", {}),
    ("one case, and another gains", {"noise": "steady"}),
    ("one case, and another gains", {"rewards": True}),
    ("one assertion of one case", {}),
    ("all 90% to 70%", {}),
)
UNCHANGED = ((3, 5, "coins"), (3, 3, "flaky"))
VARIANTS = (
    {},
    {"together": True},
    {"worded_alike": False},
    {"rewards": True},
    {"skills": 3},
    {"conditions": 2},
    {"looks": "rounds"},
    {"looks": "more"},
)


def power() -> None:
    print("| Change | " + " | ".join(f"{cases} x {trials}" for cases, trials in SHAPES) + " |")
    for change, more in POWER:
        shares = (f"{failures(*shape, change, **more):.0%}" for shape in SHAPES)
        print(f"| {change} {more or ''} | " + " | ".join(shares) + " |", flush=True)


def false_alarms() -> None:
    for (cases, trials, noise), more in product(UNCHANGED, VARIANTS):
        share = failures(cases, trials, "none", noise, runs=1000, **more)
        print(f"No change, {cases} x {trials}, {noise} {more or ''}: {share:.1%}", flush=True)


if __name__ == "__main__":
    power()
    false_alarms()
