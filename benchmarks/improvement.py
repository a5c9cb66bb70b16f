"""Simulates `improve`. `python -m benchmarks.improvement [REPEATS]` prints its manual's table."""

import random
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Row
from skilldesk_grading.core.text import counted
from skilldesk_grading.summary import choosing
from skilldesk_grading.summary.pairing import Check

REPEATS = 2000


class Setting(NamedTuple):
    """Five candidates. The first has the gain, and the others are as good as the original."""

    gain: float
    chances: Sequence[float]  # That the original passes an assertion of each case.
    assertions: int = 1
    trials: int = choosing.DEFAULT_TRIALS


def improve(setting: Setting, rng: random.Random) -> tuple[str | None, int]:
    """The candidate that is recommended, and the trials that were spent."""
    chances = {str(at): chance for at, chance in enumerate(setting.chances)}
    names = rng.sample("abcde", 5)

    def trial(name: str, case: str) -> list[bool]:
        chance = chances[case] + setting.gain * (name == "a")
        return [rng.random() < chance for _ in range(setting.assertions)]

    split = choosing.split_cases([list(chances)], setting.trials)
    most, spent = choosing.trials_to_choose(split, len(names), setting.trials), 0
    rates: dict[str, list[float]] = {name: [] for name in names}
    while (heat := choosing.next_heat(rates, most - spent))[1]:
        running, more = heat
        for name in running:
            cases = choosing.next_cases(split, len(rates[name]), more)
            rates[name] += [sum(trial(name, case)) / setting.assertions for case in cases]
            spent += more
    winner, rounds = heat[0][0], choosing.rounds_to_confirm(split, setting.trials - spent)
    found = choosing.confirm(
        [
            [list(map(Check, trial(winner, case), trial("", case))) for _ in range(rounds)]
            for case in split.confirm
        ]
    )
    is_better = found and found.decision == "better"
    return winner if is_better else None, spent + 2 * rounds * len(split.confirm)


def simulate(setting: Setting, repeats: int) -> tuple[float, int]:
    """How often the gain is confirmed or, with none, anything is; and the most trials spent."""
    rng = random.Random(17)
    found = [improve(setting, rng) for _ in range(repeats)]
    hits = sum(name == "a" if setting.gain else name is not None for name, _ in found)
    return hits / repeats, max(spent for _, spent in found)


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    """At 30%, a gain of 45 points straddles the middle, where trials vary the most."""
    for assertions in (1, 2, 3):
        work = f"Improve, 5 candidates, 6 cases of {counted(assertions, 'assertion')}"
        false, _ = simulate(Setting(0, [0.3] * 6, assertions), REPEATS)
        yield Row(f"{work}: one recommended with no gain", 100 * false, None, "%", None, 5)
        found, spent = simulate(Setting(0.45, [0.3] * 6, assertions), REPEATS)
        missed = 100 * (1 - found)
        yield Row(f"{work}: a 45-point gain missed in {spent} trials", missed, None, "%", None, 10)


def main() -> None:
    repeats = int(sys.argv[1]) if sys.argv[1:] else REPEATS
    suites = {
        "6 cases at 30%": [0.3] * 6,
        "6 cases at 50%": [0.5] * 6,
        "6 cases from 5% to 55%": [0.05, 0.15, 0.25, 0.35, 0.45, 0.55],
        "12 cases at 30%, 5 held out": [0.3] * 12,
    }
    print("| The original passes | Assertions a case | No gain | +20 points | +45 points |")
    print("| --- | --- | --- | --- | --- |")
    for name, chances in suites.items():
        for assertions in (1, 2, 3) if chances == [0.3] * 6 else (1,):
            rates = (simulate(Setting(g, chances, assertions), repeats)[0] for g in (0, 0.2, 0.45))
            print(
                f"| {name} | {assertions} | {' | '.join(f'{r:.1%}' for r in rates)} |", flush=True
            )


if __name__ == "__main__":
    main()
