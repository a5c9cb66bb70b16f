"""Prints the tables of docs/statistics.md: `python -m benchmarks.power [PART...]`."""

import sys

from tests.support.simulation import OUTAGES, coin, gain_of, helped_or_hurt, simulate

GAINS = (0.1, 0.3, 0.5)
SHAPES = ((3, 1), (3, 3), (3, 5), (6, 3), (10, 1), (10, 3))
# An inconclusive comparison goes on for three more rounds, with a look after each.
WAYS = {
    "plain": {"trials": 3, "going_on": 3},
    "until decided": {"trials": 5, "going_on": 3, "until_decided": True},
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def rounds() -> None:
    for cases, repeats in ((3, 10_000), (6, 1000)):
        found = simulate(cases, 5, gain_of(0.3), until_decided=True, repeats=repeats)
        row(f"+30%, {cases} cases", f"{found['better']:.1%} in {found['runs']:.1f} runs")
    found = simulate(6, 5, gain_of(0.3), until_decided=True, outage="both arms", repeats=500)
    row("The same, a tenth of trials lost", f"{found['better']:.0%} in {found['runs']:.0f} runs")


def plain() -> None:
    row("Cases", "Trials", *(f"+{gain:.0%}" for gain in GAINS))
    covered = []
    for shape in SHAPES:
        cells = [simulate(*shape, gain_of(gain), repeats=500) for gain in GAINS]
        row(*shape, *(f"{cell['better']:.0%}" for cell in cells))
        covered += [cell["covered"] for cell in cells]
    print(f"The interval held the true delta in at least {min(covered):.1%} of each cell.")


def errors() -> None:
    settings = [(3, "independent", "none"), (6, "independent", "none"), (3, "all or none", "none")]
    settings += [(3, "all or none", outage) for outage in list(OUTAGES)[1:]]
    row("Cases", "Assertions", "Outage", *WAYS)
    for cases, kind, outage in settings:
        found = (
            simulate(cases, chances=coin, kind=kind, outage=outage, repeats=1000, **way)
            for way in WAYS.values()
        )
        row(cases, kind, outage, *(f"{1 - each['inconclusive']:.1%}" for each in found))


def new_cases() -> None:
    row("Cases helped or hurt at random", *WAYS)
    for cases in (6, 10):
        found = (
            simulate(cases, chances=helped_or_hurt(0.3), repeats=1000, **way)
            for way in WAYS.values()
        )
        row(cases, *(f"{each['new']:.1%}" for each in found))


PARTS = {part.__name__: part for part in (rounds, plain, errors, new_cases)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
