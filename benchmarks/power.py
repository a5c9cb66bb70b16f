"""Prints the tables of docs/statistics.md: `python -m benchmarks.power`."""

from collections.abc import Iterable
from itertools import product

from tests.support.simulation import OUTAGES, coin, gain_of, helped_or_hurt, simulate

GAINS = (0.1, 0.2, 0.3, 0.5)
SHAPES = ((3, 1), (3, 3), (3, 5), (6, 3), (6, 5), (10, 1), (10, 3), (20, 3))
# Each goes on for five more rounds if it can, which is the most that looking could cost.
WAYS = {
    "plain": {"trials": 3, "going_on": 5},
    "until decided": {"trials": 5, "going_on": 5, "until_decided": True},
}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def worst(title: str, shares: Iterable[tuple[float, object]]) -> None:
    found = list(shares)
    share, setting = max(found, key=lambda each: each[0])
    row(title, f"{share:.1%}", f"the worst of {len(found)} settings: {setting}")


def false_verdicts(sizes: tuple[int, ...], kind: str, outages: Iterable[str] = ("none",)):
    for seed, (cases, way, outage) in enumerate(product(sizes, WAYS, outages)):
        found = simulate(
            cases, chances=coin, kind=kind, outage=outage, repeats=2000, seed=seed, **WAYS[way]
        )
        yield 1 - found["inconclusive"], (cases, way, outage)


def claims_on_new_cases():
    for seed, (cases, gain, way) in enumerate(product((3, 6, 12), (0.15, 0.3), WAYS)):
        found = simulate(cases, chances=helped_or_hurt(gain), repeats=2000, seed=seed, **WAYS[way])
        yield found["new"], (cases, gain, way)


def main() -> None:
    for cases in (3, 6):
        found = simulate(cases, 5, gain_of(0.3), until_decided=True, repeats=4000)
        row(f"+30%, {cases} cases", f"{found['better']:.1%} in {found['runs']:.1f} runs")
    found = simulate(6, 5, gain_of(0.3), until_decided=True, outage="both arms", repeats=1000)
    row("+30%, 6 cases, a tenth of the trials lost", f"{found['better']:.1%}")
    worst("Equal arms", false_verdicts((1, 3, 6, 12), "independent"))
    worst("Assertions that fail together", false_verdicts((1, 3, 6, 12), "all or none"))
    worst("Outages", false_verdicts((3,), "all or none", list(OUTAGES)[1:]))
    worst("New cases, each helped or hurt at random", claims_on_new_cases())
    row("Cases", "Trials", *(f"+{gain:.0%}" for gain in GAINS))
    covered = []
    for shape in SHAPES:
        cells = [simulate(*shape, gain_of(gain), repeats=1000) for gain in GAINS]
        row(*shape, *(f"{cell['better']:.0%}" for cell in cells))
        covered += [cell["covered"] for cell in cells]
    print(f"The interval held the true delta in at least {min(covered):.1%} of each cell.")
    worst("Rewards", false_verdicts((1, 2), "reward"))


if __name__ == "__main__":
    main()
