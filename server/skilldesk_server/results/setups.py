"""Sorts results by what they were run with, so that unlike ones are never added up."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from skilldesk_grading.core.text import one_line
from skilldesk_grading.reports.history import judges_of, settings_of
from skilldesk_grading.summary.case import CaseSummary
from skilldesk_grading.summary.phrases import joined

Setup = tuple[tuple[str, str], ...]
Judges = Mapping[tuple[Path, str], str]  # By run and case: `regrade` may have changed one.

_JUDGE = "judge"
_OF_CONDITIONS = ("conditions", "seed and faults")  # Conditions are kept apart anyway.
_ALWAYS_NAMED = ("agent", "model", "kind of run")


def read_judges(cases: Sequence[CaseSummary]) -> Judges:
    return {_key(case): ", ".join(sorted(judges_of(case))) for case in cases}


def _key(case: CaseSummary) -> tuple[Path, str]:
    return case.run.folder, case.result.case_id


def setups_of(cases: Sequence[CaseSummary], judges: Judges) -> list[Setup]:
    """A case that no judge had a part in goes with the newest that was otherwise run alike."""
    by_run = {
        folder: tuple(
            each for each in settings_of(run).items() if each[0] not in (_JUDGE, *_OF_CONDITIONS)
        )
        for folder, run in {case.run.folder: case.run for case in cases}.items()
    }
    found = [(by_run[case.run.folder], judges.get(_key(case), ""), case.run.id) for case in cases]
    newest = {rest: judge for rest, judge, _ in sorted(found, key=lambda each: each[2]) if judge}
    return [(*rest, (_JUDGE, judge or newest.get(rest, ""))) for rest, judge, _ in found]


def differences(setups: Sequence[Setup]) -> Mapping[Setup, str]:
    """What tells each from those with the same agent and model, such as `shell: no`."""
    distinct = {setup: dict(setup) for setup in setups}

    def describe(ours: Mapping[str, str]) -> str:
        alike = [s for s in distinct.values() if all(s[n] == ours[n] for n in _ALWAYS_NAMED)]
        names = (name for name in ours if any(each[name] != ours[name] for each in alike))
        return joined(", ", *(ours[n] and f"{n}: {one_line(ours[n], 40)}" for n in names))

    return {setup: describe(values) for setup, values in distinct.items()}
