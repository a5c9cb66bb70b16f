"""Seeded ablations of made-up skills, whose sections have known effects.

`python -m benchmarks.ablation` prints the figures of docs/statistics.md, and `python -m benchmarks`
holds the same ablations against their targets.
"""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.common import Row
from benchmarks.power import row
from skilldesk_grading.core.text import counted
from skilldesk_grading.summary.effects_plan import default_budget
from tests.support.ablations import Skill, adding, deciding_two_cases, either, simulate, together

REPEATS = 300
THIRTY = adding(0.35, 0.3)
ASSERTIONS = (3, 2, 1)
# These two groups are in the benchmark. Each has ten sections, six cases and 96 trials.
NOISY = {
    "No section does anything": adding(0.5),
    "One section adds 30 points": THIRTY,
    "One section costs 30 points": adding(0.65, -0.3),
    "Three work only together, 90% against 10%": together(3, 0.1, 0.9),
}
DETERMINISTIC = {
    "Deterministic: one section wins two cases": deciding_two_cases("helps"),
    "Deterministic: one section loses two cases": deciding_two_cases("hurts"),
    "Deterministic: three work only together": together(3, 0, 1),
}
FURTHER = {
    "30 points, in the default 144 trials": (THIRTY, 2, {"budget": default_budget(10, 6, 2)}),
    "30 points, in the default 216 trials": (THIRTY, 1, {"budget": default_budget(10, 6, 1)}),
    "30 points, a tenth of the trials lost": (THIRTY, 3, {"lost": 0.1}),
    "Two say the same, 90% against 10%": (either(0.1, 0.9), 3, {}),
    "Seven work only together, 90% against 10%": (together(7, 0.1, 0.9), 3, {}),
}


class Result(NamedTuple):
    name: str
    assertions: int
    found: float | None  # None where there is nothing to find.
    idle: float
    reach: float


def _result(name: str, skill: Skill, assertions: int, **setting: float) -> Result:
    seed = f"{name}/{assertions}"
    rates = simulate(skill, assertions=assertions, repeats=REPEATS, seed=seed, **setting)
    found = rates["found"] if skill.verdicts else None
    return Result(name, assertions, found, rates["idle"], rates["reach"])


def _targeted() -> Iterator[Result]:
    for name, skill in NOISY.items():
        yield from (_result(name, skill, assertions) for assertions in ASSERTIONS)
    yield from (_result(name, skill, 1) for name, skill in DETERMINISTIC.items())


def _flagged(results: Iterable[Result]) -> tuple[float, int]:
    """Of all the noisy ablations, since those of one setting are too few to tell 4% from 5%."""
    rates = [each.idle for each in results if each.name in NOISY]
    return fmean(rates), len(rates) * REPEATS


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    results = []
    for each in _targeted():
        results.append(each)
        if each.found is not None:
            work = f"Ablate misses an effect. {each.name}, {counted(each.assertions, 'assertion')}"
            # The targets are for the model of docs/statistics.md, and for outcomes with no chance.
            # With one assertion, even a test that wasted no trial would find only about 60%.
            target = 10 if each.assertions == 3 or each.name in DETERMINISTIC else None
            yield Row(work, 100 * (1 - each.found), None, "%", None, target)
    rate, count = _flagged(results)
    work = f"Ablate flags any idle section, in {count:,} noisy ablations"
    yield Row(work, 100 * rate, None, "%", None, 5)


def main() -> None:
    row("Truth", "Assertions a case", "All found", "Any idle section flagged", "Idle interval")
    row(*["---"] * 5)
    further = (_result(name, skill, n, **setting) for name, (skill, n, setting) in FURTHER.items())
    results = []
    for each in chain(_targeted(), further):
        results.append(each)
        found = "" if each.found is None else f"{each.found:.1%}"
        row(each.name, each.assertions, found, f"{each.idle:.1%}", f"±{100 * each.reach:.0f}")
    print(
        "An idle section was flagged in {:.1%} of {:,} noisy ablations.".format(*_flagged(results))
    )


if __name__ == "__main__":
    main()
