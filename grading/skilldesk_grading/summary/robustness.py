"""SkillShift's four metrics, for each skill and condition."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from skilldesk_grading.summary.phrases import UNKNOWN, joined
from skilldesk_schemas.formats.conditions import CONDITIONS, version_of
from skilldesk_schemas.results.run import WITH_SKILL, Run, TrialKey, TrialResult
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.results.verdicts import tally

LOW_CONFIDENCE_CALLS = 30
# The agent's own doing. Any other error is an outage, which says nothing about the skill.
_AGENT_ENDINGS = ("agent_error", "time_limit", "turn_limit")
_VERBS = {True: "passes", False: "fails", None: UNKNOWN}
_MEANINGS = {
    "src": "as written",
    "tgt": "the second version",
    "perc": "with restyled inputs",
    "exec": "with failing tools",
}
_NOT_RUN = {  # By the shift.
    "": "no case has a `tgt` context",
    "perc": "no file can safely differ",
    "exec": "not run with this agent",
}


class TaskRecord(NamedTuple):
    """A line of per_task.jsonl."""

    uid: str
    site: str
    condition: str
    success: bool
    steps: int
    skill_calls: int
    skill_failures: int
    error: str | None = None


class Metrics(NamedTuple):
    sr: float  # Success rate, in percent.
    steps: float
    calls: float | None  # None for an agent whose calls we cannot see.
    sfr: float | None  # Skill failure rate, in percent. None, never 0, when there were no calls.
    n: int
    total_calls: int
    low_confidence: bool


class Cell(NamedTuple):
    """One condition's row in the matrix."""

    condition: str
    metrics: Metrics | None
    remark: str  # Why it is empty, or what it leaves out.


def cell_metrics(records: Sequence[TaskRecord]) -> Metrics:
    count, calls = len(records), sum(record.skill_calls for record in records)
    return Metrics(
        100 * sum(record.success for record in records) / count,
        sum(record.steps for record in records) / count,
        calls / count,
        100 * sum(record.skill_failures for record in records) / calls if calls else None,
        count,
        calls,
        0 < calls < LOW_CONFIDENCE_CALLS,
    )


def mean_of(values: Iterable[float | None]) -> float | None:
    """Unweighted, skipping nulls."""
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def mean_metrics(cells: Iterable[Metrics | None]) -> Metrics | None:
    known = [cell for cell in cells if cell]
    if not known:
        return None
    calls = sum(cell.total_calls for cell in known)
    return Metrics(
        mean_of(cell.sr for cell in known) or 0.0,
        mean_of(cell.steps for cell in known) or 0.0,
        mean_of(cell.calls for cell in known),
        mean_of(cell.sfr for cell in known),
        sum(cell.n for cell in known),
        calls,
        0 < calls < LOW_CONFIDENCE_CALLS,
    )


def success_of(trial: TrialResult, strict: bool = False) -> bool | None:
    """None when we could not find out."""
    if trial.error:
        return False if trial.stop_reason in _AGENT_ENDINGS else None
    if any(v.status == "failed" and (strict or not v.soft) for v in trial.verdicts):
        return False
    counts = tally(trial.verdicts)
    return True if counts.graded and not counts.ungraded else None


def records_of(run: Run) -> list[TaskRecord]:
    """One for each trial with the skill whose outcome is known, in the plan's order."""
    trials = [run.results[k] for k in run.planned if k in run.results and k.arm == WITH_SKILL]
    return [
        TaskRecord(
            _uid(run, trial.key),
            run.skill_name,
            trial.key.condition,
            success,
            trial.steps,
            trial.skill_calls,
            trial.skill_failures,
            trial.error,
        )
        for trial in trials
        if (success := success_of(trial, run.is_strict)) is not None
    ]


def _uid(run: Run, key: TrialKey) -> str:
    if run.kind != "web":
        return f"{run.skill_name}.{key.case_id}.{key.number}"
    uid = f"skillshift.{run.skill_name}.{version_of(key.condition)}.{key.case_id}"
    return uid if key.number == 1 else f"{uid}#{key.number}"  # The benchmark has no repeats.


def is_shifted(run: Run) -> bool:
    return any(condition != "src" for condition in run.conditions)


def with_meaning(condition: str) -> str:
    """Such as `src-exec: as written, with failing tools`."""
    meanings = (_MEANINGS[part] for part in condition.split("-"))
    return f"{condition}: {', '.join(meanings)}"


def calls_are_seen(run: Run) -> bool:
    return traits_of(run.agent).calls_seen


def matrix(run: Run) -> list[Cell]:
    records = records_of(run)
    return [_cell(run, c, [r for r in records if r.condition == c]) for c in run.conditions]


def with_mean(cells: Sequence[Cell]) -> list[Cell]:
    mean = Cell("mean", mean_metrics(cell.metrics for cell in cells), "")
    return [*cells, mean] if len(cells) > 1 else list(cells)


def across(runs: Sequence[Run]) -> list[Cell]:
    """The matrix of several skills, as unweighted means. Empty for fewer than two."""
    matrices = [matrix(run) for run in runs if is_shifted(run)]
    cells = [cell for each in matrices for cell in each] if len(matrices) > 1 else []
    return with_mean(
        [
            Cell(name, mean_metrics(cell.metrics for cell in cells if cell.condition == name), "")
            for name in CONDITIONS
            if any(cell.condition == name for cell in cells)
        ]
    )


def _cell(run: Run, condition: str, records: list[TaskRecord]) -> Cell:
    keys = [key for key in run.planned if key.condition == condition and key.arm == WITH_SKILL]
    if not keys:
        return Cell(condition, None, _why_not_run(run, condition))
    cases, unknown = len({key.case_id for key in keys}), len(keys) - len(records)
    remarks = [
        cases < len(run.case_ids) and f"only {cases} of {len(run.case_ids)} cases",
        unknown and f"{unknown} with no result left out",
    ]
    metrics = cell_metrics(records) if records else None
    if metrics and not calls_are_seen(run):
        metrics = metrics._replace(calls=None)
        remarks.append("this agent's calls cannot be seen")
    return Cell(condition, metrics, joined("; ", *remarks))


def _why_not_run(run: Run, condition: str) -> str:
    if run.kind == "web":
        return f"no task for {version_of(condition)}"
    context, _, shift = condition.partition("-")
    if any(key.condition.startswith(context) for key in run.planned) or context == "src":
        return _NOT_RUN[shift]
    # Unless plain `tgt` was asked for, the plan does not show which of the two it is.
    return _NOT_RUN[""] if "tgt" in run.conditions else f"{_NOT_RUN['']}, or {_NOT_RUN[shift]}"


def figures(metrics: Metrics | None) -> list[str]:
    """Two decimals, `--` for null, and `*` on a failure rate of low confidence."""
    values = metrics[:4] if metrics else (None,) * 4
    texts = ["--" if value is None else f"{value:.2f}" for value in values]
    if metrics and metrics.low_confidence:
        texts[3] += "*"
    return [*texts, str(metrics.n if metrics else 0)]


def describe_conditions(successes: Mapping[str, bool | None], planned: int) -> str:
    """Such as `passes as written, fails under src-exec`, from each condition that has a result."""
    groups: dict[bool | None, list[str]] = {}
    for condition, success in successes.items():
        groups.setdefault(success, []).append(condition)
    if len(groups.get(True, ())) == planned > 1:
        return f"passes under {'both' if planned == 2 else f'all {planned}'} conditions"
    parts = []
    for success, names in groups.items():
        others = ", ".join(name for name in names if name != "src")
        # Where it passes matters less than where it breaks, and a lens has little room.
        under = others and not (success and "src" in names) and f"under {others}"
        parts.append(f"{_VERBS[success]} {joined(' and ', 'src' in names and 'as written', under)}")
    return ", ".join(parts)
