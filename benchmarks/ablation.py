"""Seeded ablations of made-up skills, whose sections have known effects.

`python -m benchmarks.ablation` prints the table of docs/ablate.md, and `python -m benchmarks`
holds the same ablations against their targets.
"""

from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.common import Row
from benchmarks.power import row
from skilldesk_grading.summary.effects import default_budget
from tests.support.ablations import Skill, adding, deciding_two_cases, either, simulate, together

REPEATS = 300
THIRTY = adding(0.35, 0.3)
ASSERTIONS = (3, 2, 1)
# These have targets. Ten sections, six cases and 96 trials, with so many assertions a case.
MAIN = {
    "No section does anything": (adding(0.5), ASSERTIONS),
    "One section adds 30 points": (THIRTY, ASSERTIONS),
    "One section costs 30 points": (adding(0.65, -0.3), ASSERTIONS),
    "Three work only together, 90% against 10%": (together(3, 0.1, 0.9), ASSERTIONS),
    "Deterministic: one section wins two cases": (deciding_two_cases("helps"), (1,)),
    "Deterministic: one section loses two cases": (deciding_two_cases("hurts"), (1,)),
    "Deterministic: three work only together": (together(3, 0, 1), (1,)),
}
FURTHER = {
    "30 points, in the default 144 trials": (THIRTY, 2, {"budget": default_budget(10, 6, 2)}),
    "30 points, in the default 216 trials": (THIRTY, 1, {"budget": default_budget(10, 6, 1)}),
    "30 points, a tenth of the trials lost": (THIRTY, 3, {"lost": 0.1}),
    "Two say the same, 90% against 10%": (either(0.1, 0.9), 3, {}),
    "Seven work only together, 90% against 10%": (together(7, 0.1, 0.9), 3, {}),
}


def _rates(name: str, skill: Skill, assertions: int, **setting: float) -> dict[str, float]:
    seed = f"{name}/{assertions}"
    return dict(simulate(skill, assertions=assertions, repeats=REPEATS, seed=seed, **setting))


def _main_rates() -> Iterator[tuple[str, Skill, int, dict[str, float]]]:
    for name, (skill, counts) in MAIN.items():
        for assertions in counts:
            yield name, skill, assertions, _rates(name, skill, assertions)


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    flagged = []
    for name, skill, assertions, rates in _main_rates():
        flagged.append(rates["idle"])
        if skill.verdicts:
            work = f"Ablations that miss an effect. {name}; assertions a case: {assertions}"
            yield Row(work, 100 * (1 - rates["found"]), None, "%", None, 10)
    # Together, since one setting's ablations are too few to tell 4% from 5%.
    work = f"Ablations that flag any idle section, of {len(flagged) * REPEATS:,}"
    yield Row(work, 100 * fmean(flagged), None, "%", None, 5)


def main() -> None:
    row("Truth", "Assertions a case", "All found", "Any idle section flagged", "Idle interval")
    row(*["---"] * 5)

    def show(name: str, skill: Skill, assertions: int, rates: dict[str, float]) -> float:
        found = f"{rates['found']:.1%}" if skill.verdicts else ""
        row(name, assertions, found, f"{rates['idle']:.1%}", f"±{100 * rates['reach']:.0f}")
        return rates["idle"]

    flagged = [show(*each) for each in _main_rates()]
    row(
        f"All of the above, {len(flagged) * REPEATS:,} ablations",
        "",
        "",
        f"{fmean(flagged):.1%}",
        "",
    )
    for name, (skill, assertions, setting) in FURTHER.items():
        show(name, skill, assertions, _rates(name, skill, assertions, **setting))


if __name__ == "__main__":
    main()
