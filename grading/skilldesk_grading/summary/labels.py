"""The author's labels beside the judge's verdicts. No score is changed by one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.summary.measures import Measure
from skilldesk_grading.summary.phrases import MARKS, joined
from skilldesk_grading.summary.rows import Row, TrialVerdict, first_failure
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.results.labels import (
    DamagedLabels,
    Label,
    claim_of,
    labels_path,
    read_labels,
    work_digest,
)
from skilldesk_schemas.results.run import CaseResult, Run, TrialKey, TrialResult
from skilldesk_schemas.results.verdicts import Ruling, Verdict

VERBS = {"passed": "passes", "failed": "fails"}
_Asked = tuple[int | None, Claim | None]  # A turn and a claim.


@dataclass(frozen=True)
class RunLabels:
    """Those of a run's suite."""

    by_claim: Mapping[_Asked, dict[str, Label]] = field(default_factory=dict)  # Then by work.
    damage: str = ""

    @classmethod
    def of(cls, run: Run) -> "RunLabels":
        if run.kind != "evals" or run.source is None or not run.source.name:
            return cls()
        path = labels_path(run.source)
        found: dict[_Asked, dict[str, Label]] = {}
        try:
            for label in read_labels(path).labels:
                found.setdefault((label.turn, label.claim), {})[label.work] = label
        except DamagedLabels as error:  # A report must not name the reader's folders.
            name = path.relative_to(run.home).as_posix()
            return cls(damage=f"No label is shown: {name} {error}.")
        return cls(found)

    def laid_over(self, case: CaseResult) -> CaseResult:
        return _with_verdicts(case, self._labelled) if self.by_claim else case

    def _labelled(self, trial: TrialResult, verdict: Verdict) -> Verdict:
        own = self.by_claim.get((verdict.turn, claim_of(verdict.assertion)))
        if own and verdict.passed is not None and (label := own.get(work_digest(trial) or "")):
            return replace(verdict, ruling=Ruling(label.verdict, label.note, label.id))
        return verdict


def _with_verdicts(
    case: CaseResult, change: Callable[[TrialResult, Verdict], Verdict]
) -> CaseResult:
    def changed(trial: TrialResult) -> TrialResult:
        verdicts = tuple(change(trial, verdict) for verdict in trial.verdicts)
        return trial if verdicts == trial.verdicts else replace(trial, verdicts=verdicts)

    arms = {arm: tuple(map(changed, trials)) for arm, trials in case.arms.items()}
    return replace(case, arms=arms, shifted=tuple(_with_verdicts(c, change) for c in case.shifted))


def can_be_labelled(verdict: Verdict) -> bool:
    return verdict.passed is not None and claim_of(verdict.assertion) is not None


def first_overruled(cell: Iterable[TrialVerdict]) -> TrialVerdict | None:
    return next((each for each in cell if each.verdict.is_overruled), None)


def in_question(cell: Sequence[TrialVerdict]) -> TrialVerdict | None:
    """The verdict that a label is about unless another is named: the one that a problem shows."""
    judged = [each for each in cell if can_be_labelled(each.verdict)]
    return first_failure(judged) or first_overruled(judged) or next(iter(judged), None)


def ruling_hint(rows: Iterable[Row]) -> str:
    """Such as `author: ✓`, for one assertion. Empty without a label."""
    rows = list(rows)
    all_ = [each.verdict for row in rows for cell in row.cells.values() for each in cell]
    overruled = [verdict.ruling for verdict in all_ if verdict.ruling and verdict.is_overruled]
    if not overruled:
        return "author agrees" if any(verdict.ruling for verdict in all_) else ""
    if len(all_) == 1:
        return f"author: {MARKS[overruled[0].status]}"
    return f"{len(overruled)} overruled"


def describe_labels(cases: Sequence[CaseResult], measures: Sequence[Measure]) -> Iterator[str]:
    """How often the author disagrees, and what that would do to each comparison."""
    trials = (t for case in cases for each in (case, *case.shifted) for t in each.trials)
    labelled = [verdict for trial in trials for verdict in trial.verdicts if verdict.ruling]
    if not labelled:
        return
    overruled = sum(verdict.is_overruled for verdict in labelled)
    total = counted(len(labelled), "labelled grade")
    if (given := len({v.ruling.label_id for v in labelled if v.ruling})) < len(labelled):
        total += f" ({counted(given, 'label')}, shared by trials that did the same)"
    if not overruled:
        yield f"The author agrees with the judge on {total}."
        return
    yield f"The author overrules the judge on {overruled} of {total}. The scores are the judge's."
    if any(each.is_compared for each in measures):
        yield from reversals(measures) or ["The verdict would be the same by the author's grades."]


def reversals(measures: Sequence[Measure]) -> list[str]:
    """A sentence for each comparison whose verdict the overruled grades would change."""
    found, compared = [], [each for each in measures if each.is_compared]
    for each in compared:
        if not any(v.is_overruled for c in each.cases for t in c.trials for v in t.verdicts):
            break
        theirs = replace(each, cases=[_with_verdicts(case, _as_ruled) for case in each.cases])
        if theirs.decision != each.decision:
            which = joined(" ", "the verdict", not each.run.has_usual_arms and each.names.label)
            found.append(
                f"The overruled grades would change {which} from {each.decision} "
                f"to {theirs.decision} ({theirs.describe_delta()})."
            )
    return found


def _as_ruled(_trial: TrialResult, verdict: Verdict) -> Verdict:
    return replace(verdict, status=verdict.ruling.status) if verdict.ruling else verdict


def trial_name(run: Run, key: TrialKey) -> str:
    """Such as `trial 2 without the skill under tgt`."""
    arm = next(arm for arm in run.arms if arm.id == key.arm)
    shifted = key.condition != "src" and f"under {key.condition}"
    return joined(" ", f"trial {key.number}", run.compared and arm.label, shifted)


def describe_label(label: Label) -> str:
    """What was labelled and how, for whoever has just done it."""
    which = f"case {one_line(label.case, 60)}, {label.trial}"
    says = (
        "you agree"
        if label.verdict == label.judge.verdict
        else f"you say it {VERBS[label.verdict]}"
    )
    return f"“{one_line(label.text, 80)}” ({which}): the judge {label.judge.verdict} it, and {says}"
