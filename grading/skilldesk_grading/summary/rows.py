"""A case as a grid: a row for each assertion or verifier test, and a cell for each arm."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from skilldesk_schemas.results.run import WITH_SKILL, Arm, CaseResult, TrialResult, VerifierTest
from skilldesk_schemas.results.verdicts import Tally, Verdict, tally


class TrialVerdict(NamedTuple):
    trial: TrialResult
    verdict: Verdict


@dataclass(frozen=True, eq=False)
class Row:
    text: str
    cells: Mapping[Arm, Sequence[TrialVerdict]]
    evidence: str = ""  # Why it first failed with the skill, or else what a label says.
    index: int = 0  # Its place among the assertions that ran.
    assertion: Any = None  # As the author wrote it.
    test: VerifierTest | None = None  # For a verifier's test: where it is.

    @cached_property
    def tallies(self) -> dict[Arm, Tally]:
        return {arm: tally(each.verdict for each in cell) for arm, cell in self.cells.items()}

    @property
    def main(self) -> Sequence[TrialVerdict]:
        return self.cells[WITH_SKILL]

    @property
    def counts(self) -> Tally:
        return self.tallies[WITH_SKILL]

    @property
    def soft(self) -> bool:
        return any(each.verdict.soft for each in self.main)

    @property
    def turn(self) -> int | None:
        return next((each.verdict.turn for each in self.main), None)

    @property
    def flaky(self) -> bool:
        return bool(self.counts.passed and self.counts.failed)

    def is_counted(self, arm: Arm) -> bool:
        """Whether that arm's total has it. Reading the skill is left out in an arm with none."""
        return any(each.trial.counts(each.verdict) for each in self.cells[arm])

    def also_passes_in(self, arm: Arm) -> bool:
        """It failed neither with the skill nor in that arm, so it cannot tell them apart."""
        return all(each.passed and not each.failed for each in (self.counts, self.tallies[arm]))


def first_failure(cell: Sequence[TrialVerdict]) -> TrialVerdict | None:
    return next((each for each in cell if each.verdict.status == "failed"), None)


def assertion_rows(case: CaseResult) -> Iterator[Row]:
    # A damaged trial has lost its verdicts, and a half-done regrade leaves different ones.
    longest = max((trial.verdicts for trial in case.main), key=len, default=())
    for index, model in enumerate(longest):
        cells = {
            arm: [
                TrialVerdict(trial, verdict)
                for trial in trials
                for verdict in trial.verdicts[index : index + 1]
                if verdict.assertion == model.assertion
            ]
            for arm, trials in case.arms.items()
        }
        failed = first_failure(cells[WITH_SKILL])
        shown = failed or next((each for each in cells[WITH_SKILL] if each.verdict.ruling), None)
        evidence = shown.verdict.explained if shown else ""
        yield Row(model.wording, cells, evidence, index, model.assertion)


def verifier_rows(case: CaseResult) -> Iterator[Row]:
    """Tests with the same name are told apart by their order."""
    grid: dict[str, dict[Arm, list[TrialVerdict]]] = {}
    places: dict[str, VerifierTest] = {}
    for trial in case.trials:
        seen: Counter[str] = Counter()
        for test in trial.reward.tests if trial.reward else ():
            seen[test.name] += 1
            name = test.name if seen[test.name] == 1 else f"{test.name} #{seen[test.name]}"
            cell = grid.setdefault(name, {arm: [] for arm in case.arms})[trial.key.arm]
            is_first_failure = test.status == "failed" and not first_failure(cell)
            if name not in places or (is_first_failure and trial.key.arm == WITH_SKILL):
                places[name] = test
            cell.append(TrialVerdict(trial, Verdict(name, test.status, test.message)))
    for name, cells in grid.items():
        failed = first_failure(cells[WITH_SKILL])
        evidence = (failed.verdict.evidence or "failed") if failed else ""
        yield Row(name, cells, evidence, test=places[name])
