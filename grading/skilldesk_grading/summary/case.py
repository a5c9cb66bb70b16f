"""What one case of a run found out: its outcome, its scores, its problems, and their wording."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.common_ground import is_beyond_agent
from skilldesk_grading.summary.hints import arms_hint, own_hint
from skilldesk_grading.summary.labels import first_overruled, ruling_hint
from skilldesk_grading.summary.measures import Loading, Measure, describe_scores
from skilldesk_grading.summary.phrases import (
    MAX_LINE,
    UNKNOWN,
    ArmNames,
    clipped,
    describe_tally,
    joined,
    marked_verdict,
    sentence,
)
from skilldesk_grading.summary.robustness import describe_conditions, success_of
from skilldesk_grading.summary.rows import (
    Row,
    TrialVerdict,
    assertion_rows,
    first_failure,
    verifier_rows,
)
from skilldesk_schemas.results.run import (
    WITH_SKILL,
    Arm,
    CaseResult,
    Run,
    TrialResult,
    tally_trials,
)
from skilldesk_schemas.results.traits import traits_of

CaseOutcome = Literal["ERROR", "FAIL", "UNGRADED", "NO-OP", "NOT RUN", "PASS"]
Tone = Literal["good", "bad", "unknown", "plain"]

_OUTCOMES: dict[CaseOutcome, tuple[str, Tone]] = {  # The worst first.
    "ERROR": ("could not finish", "unknown"),
    "FAIL": ("failed", "bad"),
    "UNGRADED": ("not fully graded", "unknown"),
    "NO-OP": ("had nothing to grade", "unknown"),
    "NOT RUN": ("not run", "unknown"),
    "PASS": ("passed", "good"),
}


class CaseProblem(NamedTuple):
    """A trial that broke, a verdict that was not reached, or a failure with the skill."""

    status: Literal["error", "ungraded", "failed", "overruled"]  # The last is a pass.
    trial: TrialResult  # The first in which it happened.
    subject: str  # What went wrong, in a report's list.
    evidence: str
    lines: tuple[str, ...]  # The same below the case's line in the terminal. Empty to omit it.
    message: str  # The same as a sentence beside its row in the editor. Empty to omit it.
    row: Row | None = None  # None if it is about the whole case.
    level: Literal["error", "warning", "info"] = "warning"
    fails: bool = False  # Whether it fails the case. A soft miss does not.
    label: str = ""  # A more exact word than `status`, such as "flaky".

    @property
    def is_unknown(self) -> bool:
        return self.status in ("error", "ungraded")


@dataclass(frozen=True)
class CaseSummary:
    """A case that is graded by its assertions. Other kinds of run override what differs.

    `outcome` and the lists for reports cover all of the case's conditions. Scores, rows and
    problems are those of `result.condition`. Each is worked out when it is first asked for.
    """

    measure: ClassVar[type[Measure]] = Measure
    reversible: ClassVar[tuple[CaseOutcome, ...]] = ("PASS",)  # By a result that is still missing.
    has_short_lens: ClassVar[bool] = False  # Its lens says no more than its hint.

    run: Run
    result: CaseResult
    strict: bool = False
    run_verdict: Callable[[], str] = field(default=str, compare=False)  # On all of the run's cases.

    @property
    def title(self) -> str:
        return one_line(self.result.case_id, MAX_LINE)

    @cached_property
    def shifted(self) -> tuple[Self, ...]:
        """The same case under each of the run's other conditions."""
        return tuple(replace(self, result=each) for each in self.result.shifted)

    @property
    def conditions(self) -> tuple[Self, ...]:
        return (self, *self.shifted)

    @cached_property
    def trials(self) -> list[TrialResult]:
        return [trial for each in self.conditions for trial in each.result.trials]

    @cached_property
    def planned(self) -> int:
        names = {each.result.condition for each in self.conditions}
        return sum(key.condition in names for key in self.run.keys_by_case[self.result.case_id])

    @cached_property
    def measures(self) -> tuple[Measure, ...]:
        return self.measure.of_arms(self.run, [self.result])

    @cached_property
    def names(self) -> dict[Arm, ArmNames]:
        return {each.arm.id: each.names for each in self.measures}

    @property
    def other_arms(self) -> list[tuple[Arm, ArmNames]]:
        return list(self.names.items())[1:]

    @cached_property
    def rows(self) -> tuple[Row, ...]:
        return tuple(assertion_rows(self.result))

    @cached_property
    def tests(self) -> tuple[Row, ...]:
        return tuple(verifier_rows(self.result))

    @cached_property
    def own_outcome(self) -> CaseOutcome:
        """Under this condition. Another arm cannot fail it, but one that broke is an error."""
        if any(trial.error for trial in self.result.trials):
            return "ERROR"
        if not self.result.main:
            return "NOT RUN"
        if self.succeeded is False:
            return "FAIL"
        counts = self.measures[0].counts
        return "UNGRADED" if counts.ungraded else "PASS" if counts.graded else "NO-OP"

    @cached_property
    def succeeded(self) -> bool | None:
        """Under this condition, by SkillShift's rule: an agent's crash is a failure."""
        found = {success_of(trial, self.strict) for trial in self.result.main}
        return False if False in found else True if found == {True} else None

    @cached_property
    def is_complete(self) -> bool:
        # No second try would give another agent a tool that it lacks.
        others = {arm.id for arm in self.run.arms if arm.agent not in ("", self.run.agent)}
        theirs = (trial for trial in self.trials if trial.key.arm in others)
        excused = sum(is_beyond_agent(t, v) for t in theirs for v in t.verdicts if t.counts(v))
        return len(self.trials) == self.planned and tally_trials(self.trials).ungraded == excused

    @cached_property
    def _worst(self) -> CaseOutcome:
        return min((each.own_outcome for each in self.conditions), key=list(_OUTCOMES).index)

    @property
    def is_undecided(self) -> bool:
        """Its trials give an outcome so far, but a missing result could change that."""
        return self._worst in self.reversible and not self.is_complete

    @property
    def outcome(self) -> CaseOutcome:
        return "UNGRADED" if self.is_undecided else self._worst

    @property
    def word(self) -> str:
        """The outcome in prose, such as "could not finish"."""
        return "incomplete" if self.is_undecided else _OUTCOMES[self._worst][0]

    @property
    def tone(self) -> Tone:
        return _OUTCOMES[self.outcome][1]

    @property
    def exit_code(self) -> int:
        codes = [{"PASS": 0, "FAIL": 1}.get(each.own_outcome, 3) for each in self.conditions]
        return max(codes) if self.is_complete else 3

    @cached_property
    def problems(self) -> tuple[CaseProblem, ...]:
        broken: dict[tuple[Arm, str], TrialResult] = {}
        for trial in self.result.trials:
            if trial.error:
                broken.setdefault((trial.key.arm, trial.error), trial)
        found = [
            CaseProblem("error", trial, "", error, (error,), self._why(trial, error))
            for (_, error), trial in broken.items()
        ]
        for row in (*self.rows, *self.tests):
            if first := first_failure(row.main):
                found.append(self._failure(row, first))
            elif first := first_overruled(row.main):
                lines = first.verdict.title, first.verdict.explained
                found.append(CaseProblem("overruled", first.trial, *lines, lines, lines[1], row))
            for cell in row.cells.values():
                # A trial that broke is reported once, as an error.
                unknown = (
                    each
                    for each in cell
                    if each.verdict.status == "ungraded" and each.trial.counts(each.verdict)
                    if not each.trial.error
                )
                if first := next(unknown, None):
                    found.append(self._ungraded(row, first))
        failure = next((problem for problem in found if problem.fails), None)
        if failure and (lack := self.run.lacking.get(self.result.case_id)):
            lines = "The case may be at fault, and not the skill", f"{sentence(lack)}."
            note = CaseProblem("failed", failure.trial, *lines, lines, ". ".join(lines))
            found.append(note._replace(fails=True, label="note"))
        return tuple(found)

    def _why(self, trial: TrialResult, reason: str) -> str:
        arm = trial.key.arm != WITH_SKILL and self.names[trial.key.arm].label
        return f"{joined(' ', sentence(UNKNOWN), arm)}: {clipped(reason)}"

    def _ungraded(self, row: Row, first: TrialVerdict) -> CaseProblem:
        lines = first.verdict.title, first.verdict.evidence
        message = self._why(first.trial, lines[1]) if first.trial.key.arm == WITH_SKILL else ""
        return CaseProblem("ungraded", first.trial, *lines, lines, message, row, label="not graded")

    def _failure(self, row: Row, first: TrialVerdict) -> CaseProblem:
        (trial, verdict), counts = first, row.counts
        lines, fails = (verdict.title, verdict.explained), self.strict or not verdict.soft
        message = f"Failed{self._share(row)}: {clipped(verdict.explained)}"
        label = "failed (optional)" if verdict.soft else ""
        label = f"flaky, {describe_tally(counts)}" if row.flaky else label
        level: Literal["error", "warning"] = "error" if fails else "warning"
        return CaseProblem("failed", trial, *lines, lines, message, row, level, fails, label)

    def _share(self, row: Row) -> str:
        return f" in {row.counts.failed} of {len(row.main)} trials" if len(row.main) > 1 else ""

    @cached_property
    def robustness(self) -> str:
        """Such as `passes as written, fails under src-exec`. Empty if run only as written."""
        if self.result.condition == "src" and not self.shifted:
            return ""
        ran = {c.result.condition: c.succeeded for c in self.conditions if c.result.main}
        return describe_conditions(ran, len(self.conditions))

    def line(self) -> str:
        """Its scores on one line of the terminal."""
        if self.outcome == "NO-OP" and not self.rows:
            return joined(" | ", self._set_aside, "no assertions; add some to this case")
        loading = Loading.of(self.result.main)
        unread = loading.loaded < loading.offered and f"skill {loading}"
        return joined(
            " | ", self._set_aside, describe_scores(self.measures), self.robustness or unread
        )

    @property
    def _set_aside(self) -> str:
        return "not run" if self.result.case_id in self.run.not_run else ""

    def marks(self, row: Row) -> list[str]:
        """Short notes on a row in a report."""
        if row.test:
            return []
        marks = {f"after turn {row.turn}": bool(row.turn), "flaky": row.flaky}
        for each in (measure for measure in self.measures[1:] if not measure.arm.agent):
            older = self.run.baseline and each.arm.reference
            where = "in the older version" if older else each.names.label
            marks[f"passes {where} too"] = row.also_passes_in(each.arm.id)
        broken = [
            each.result.condition
            for each in self.shifted
            if any(its.counts.failed for its in each.rows[row.index : row.index + 1])
        ]
        marks |= {f"fails under {', '.join(broken)}": bool(broken), "optional": row.soft}
        marks[ruling_hint([row])] = True
        return [mark for mark, applies in marks.items() if mark and applies]

    def kept_rows(self, limit: int) -> list[Row]:
        """Rows and tests in their order. When some must go, those that passed go first."""
        rows = (*self.rows, *self.tests)
        kept = set(sorted(rows, key=lambda r: not (r.counts.failed or r.counts.ungraded))[:limit])
        return [row for row in rows if row in kept]

    @cached_property
    def failures(self) -> list[str]:
        found = (p for each in self.conditions for p in each.problems if p.fails)
        return list(dict.fromkeys(_listed(p.subject + _under(p.trial), p.evidence) for p in found))

    @cached_property
    def unknowns(self) -> list[str]:
        """Why the run could not find out."""
        missing = self.planned - len(self.trials)
        found = [f"{missing} of {counted(self.planned, 'trial')} did not end."] if missing else []
        arms = {
            each.arm.id: " in the baseline" if each.arm.reference else f" {each.names.label}"
            for each in self.measures[1:]
        }
        for p in (p for each in self.conditions for p in each.problems if p.is_unknown):
            where = arms.get(p.trial.key.arm, "") + _under(p.trial)
            lead = f"Not graded{where}: {p.subject}" if p.subject else f"Could not finish{where}"
            found.append(_listed(lead, p.evidence))
        found += ["The case was not run, as nothing could grade it."] if self._set_aside else []
        nothing = ["The case had nothing to grade."] if self.tone == "unknown" else []
        return list(dict.fromkeys(found)) or nothing

    def hint(self, row: Row) -> str:
        """A row's verdict in every arm, short enough to stand beside it. Empty for no hint."""
        arms = [(n.hint, row.tallies[arm]) for arm, n in self.other_arms if row.is_counted(arm)]
        return joined(" · ", own_hint(row.counts), arms_hint(arms), ruling_hint([row]))

    def hover(self, row: Row, worded: Callable[[str], str] = str) -> list[str]:
        """A paragraph for each trial, with its evidence or the `worded` reason for having none."""
        return [
            joined(
                "",
                sentence(self.names[arm].label),
                len(cell) > 1 and f", trial {trial.key.number}",
                trial.reused_from and f" (reused from {trial.reused_from})",
                f": {marked_verdict(trial, verdict)}. ",
                clipped((worded if verdict.passed is None else str)(verdict.explained)),
            )
            for arm, cell in row.cells.items()
            for trial, verdict in cell
        ]

    @cached_property
    def lens(self) -> str:
        """Its scores above the case in an editor."""
        return joined(" · ", self._set_aside, self.overview([self], 1))

    @property
    def caveat(self) -> str:
        """What a lens must say even where it has no room for the scores."""
        return joined(" · ", replay_caveat([self]), credit([self]))

    @classmethod
    def overview(cls, cases: Sequence[Self], total: int) -> str:
        """The scores above a file of `total` cases. Those that ran may be from several runs."""
        trials = [trial for case in cases for trial in case.result.main]
        counts, loading = tally_trials(trials), Loading.of(trials)
        unknown = not counts.graded and (counts.ungraded or any(trial.error for trial in trials))
        return joined(
            " · ",
            UNKNOWN if unknown else describe_tally(counts),
            len(cases) < total and f"{len(cases)} of {total} cases run",
            *_deltas(cases, total),
            (loading.loaded < loading.offered or loading.offered > len(cases))
            and f"skill {loading}",
            replay_caveat(cases),
            credit(cases),
        )


def _deltas(cases: Sequence[CaseSummary], total: int) -> Iterator[str]:
    runs = [case.run for case in cases if case.run.compared]
    if not runs:
        return
    # Deltas against different baselines do not add up, so only the newest arms are counted.
    arms = max(runs, key=lambda run: run.id).arms
    alike = [case for case in cases if case.run.arms == arms]
    # If any of them is a replay, its repeats must not narrow the interval.
    run = max((case.run for case in alike), key=lambda run: traits_of(run.agent).replays)
    others = {case.run.folder: case.run for case in alike if case.run.folder != run.folder}
    measures = Measure.of_arms(run, [case.result for case in alike], *others.values())
    for each in (measure for measure in measures if measure.is_compared):
        yield joined(
            " ",
            each.describe_delta(),
            run.baseline and f"vs {one_line(run.baseline, 20)}",
            len(alike) < len(cases) and f"in {len(alike)} of {total} cases",
            each.aside,
        )
    if any(trial.reused_from for each in measures[1:] for trial in each.trials):
        yield "baseline reused"


def credit(cases: Sequence[CaseSummary]) -> str:
    """The model that earned the results, after its client if it had one. Empty for a replay."""
    names = {case.run.attempted_by for case in cases if not traits_of(case.run.agent).replays}
    if len(names) > 1:
        return f"by {len(names)} different agents"
    return f"by {one_line(names.pop(), 60)}" if names else ""


def replay_caveat(cases: Sequence[CaseSummary]) -> str:
    replays = sum(traits_of(case.run.agent).replays for case in cases)
    if replays < len(cases):
        return "partly replay" if replays else ""
    judged = any(trial.judge_usage.has_calls for case in cases for trial in case.result.main)
    return "replay, no model but the judge" if judged else "replay, no model"


def _under(trial: TrialResult) -> str:
    return "" if trial.key.condition == "src" else f" under {trial.key.condition}"


def _listed(subject: str, evidence: str) -> str:
    return " — ".join(one_line(part, MAX_LINE) for part in (subject, evidence) if part)
