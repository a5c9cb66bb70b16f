"""One case as every report shows it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.scores import outcome
from skilldesk_grading.summary.statistics import AssertionStats, assertion_stats
from skilldesk_schemas.results.run import (
    CaseResult,
    Run,
    Tally,
    TrialResult,
    VerifierTest,
    tally_trials,
)

Tone = Literal["good", "bad", "unknown", "plain"]

MAX_LINE = 400
OUTCOMES: dict[str, tuple[str, Tone]] = {
    "PASS": ("passed", "good"),
    "FAIL": ("failed", "bad"),
    "ERROR": ("could not finish", "unknown"),
    "UNGRADED": ("not fully graded", "unknown"),
    "NO-OP": ("had nothing to grade", "unknown"),
    "NOT RUN": ("not run", "unknown"),
}


class Row(NamedTuple):
    text: str
    cells: tuple[Tally, ...]  # One for each arm.
    marks: tuple[str, ...]
    evidence: str  # Why it did not pass with the skill.


@dataclass(frozen=True, slots=True)
class CaseView:
    title: str
    outcome: str
    tone: Tone
    arms: tuple[tuple[TrialResult, ...], ...]
    rows: tuple[Row, ...]
    failures: tuple[str, ...]
    unknowns: tuple[str, ...]  # Why the run could not find out. It wins over a failure.

    @property
    def cells(self) -> list[Tally]:
        return [tally_trials(trials) for trials in self.arms]

    def kept_rows(self, limit: int) -> list[Row]:
        """In their order. When some must go, those that passed with the skill go first."""
        clean = [not (row.cells[0].failed or row.cells[0].ungraded) for row in self.rows]
        kept = sorted(range(len(self.rows)), key=clean.__getitem__)[:limit]
        return [self.rows[index] for index in sorted(kept)]

    @property
    def seconds(self) -> float:
        return sum(trial.duration_ms for arm in self.arms for trial in arm) / 1000


def case_view(run: Run, case: CaseResult, planned: int) -> CaseView:
    strict, arms = bool(run.options.get("strict")), 1 + run.compared
    word, tone = OUTCOMES[outcome(case, strict=strict)]
    doubts = tuple(dict.fromkeys(_unknowns(case, planned)))
    if tone == "good" and doubts:
        word, tone = "incomplete", "unknown"
    failures = {
        verdict.text + _under(trial): _explained(verdict.text + _under(trial), verdict.evidence)
        for each in (case, *case.shifted)
        for trial in reversed(each.with_skill)
        for verdict in trial.verdicts
        if verdict.status == "failed" and (strict or not verdict.soft)
    }
    rows = [_row(run, case, index, stats) for index, stats in enumerate(assertion_stats(case))]
    tests = list(_test_rows((case.with_skill, case.without_skill)[:arms]))
    if tone == "bad":
        failures |= {row.text: _explained(row.text, row.evidence) for row in tests if row.evidence}
    return CaseView(
        one_line(case.case_id, MAX_LINE),
        word,
        tone,
        (case.with_skill, case.without_skill)[:arms],
        (*rows, *tests),
        tuple(failures.values()),
        doubts or (("The case had nothing to grade.",) if tone == "unknown" else ()),
    )


def _test_rows(arms: tuple[tuple[TrialResult, ...], ...]) -> Iterator[Row]:
    """A task's own tests, below its reward."""
    by_name: dict[str, list[list[VerifierTest]]] = {}
    for index, trials in enumerate(arms):
        for test in (test for trial in trials if trial.reward for test in trial.reward.tests):
            by_name.setdefault(test.name, [[] for _ in arms])[index].append(test)
    for name, columns in by_name.items():
        cells = (Tally(**Counter(str(test.status) for test in tests)) for tests in columns)
        why = next((t.message or "failed" for t in columns[0] if t.status == "failed"), "")
        yield Row(one_line(name, MAX_LINE), tuple(cells), (), one_line(why, MAX_LINE))


def _unknowns(case: CaseResult, planned: int) -> Iterator[str]:
    trials = [t for each in (case, *case.shifted) for t in (*each.with_skill, *each.without_skill)]
    if len(trials) < planned:
        yield f"{planned - len(trials)} of {counted(planned, 'trial')} did not end."
    for trial in trials:
        arm = " in the baseline" * (trial.key.arm == "without_skill") + _under(trial)
        if trial.error:
            yield _explained(f"Could not finish{arm}", trial.error)
            continue
        for verdict in trial.verdicts:
            if verdict.status == "ungraded":
                yield _explained(f"Ungraded{arm}: {verdict.text}", verdict.evidence)


def _under(trial: TrialResult) -> str:
    return f" under {trial.key.condition}" * (trial.key.condition != "src")


def _explained(subject: str, evidence: str) -> str:
    return " — ".join(one_line(part, MAX_LINE) for part in (subject, evidence) if part)


def _row(run: Run, case: CaseResult, index: int, stats: AssertionStats) -> Row:
    verdicts = [t.verdicts[index] for t in case.with_skill if index < len(t.verdicts)]
    baseline = "in the older version" if run.baseline else "without the skill"
    broken = [
        each.condition
        for each in case.shifted
        if any(v.passed is False for t in each.with_skill for v in t.verdicts[index : index + 1])
    ]
    marks = {
        "flaky": stats.flaky,
        f"passes {baseline} too": stats.passes_without,
        f"fails under {', '.join(broken)}": bool(broken),
        "soft": any(verdict.soft for verdict in verdicts),
    }
    return Row(
        one_line(stats.text, MAX_LINE),
        (stats.with_skill, stats.without_skill)[: 1 + run.compared],
        tuple(mark for mark, applies in marks.items() if applies),
        one_line(next((v.evidence for v in verdicts if v.status == "failed"), ""), MAX_LINE),
    )
