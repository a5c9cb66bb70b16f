"""Records to the `metrics`, `n` and `reasons` of a results.json."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from skilldesk_grading.reports.skillshift.records import Records
from skilldesk_grading.summary.robustness import Metrics, TaskRecord, cell_metrics, mean_of
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.skillshift import METRICS, SITES
from skilldesk_schemas.formats.skillshift_checks import means_agree

_MAX_REASON = 500
_NO_CALLS = "No skill was called, so there is no failure rate."


@dataclass(frozen=True, slots=True)
class Tables:
    metrics: dict[str, Any]
    n: dict[str, Any]
    reasons: dict[str, str]
    n_per_cell: dict[str, dict[str, int]]


def tables_of(records: Records, remarks: Mapping[str, str]) -> Tables:
    """`remarks` says, by condition, why a run has no record of it."""
    groups = list(SITES) if records.official else sorted({each.site for each in records.items})
    members: dict[tuple[str, str], list[TaskRecord]] = {
        (g, c): [] for g in groups for c in CONDITIONS
    }
    for record in records.items:
        members[record.site, record.condition].append(record)
    cells = {key: cell_metrics(each) for key, each in members.items() if each}
    if not records.calls_seen:
        cells = {key: cell._replace(calls=None) for key, cell in cells.items()}
    rows = {g: [cells[g, c] for c in CONDITIONS if (g, c) in cells] for g in groups}
    columns = {c: [cells[g, c] for g in groups if (g, c) in cells] for c in CONDITIONS}
    everything = list(cells.values())
    metrics = {
        metric: {
            "websites": {group: _mean(metric, row) for group, row in rows.items()},
            "conditions": {name: _mean(metric, column) for name, column in columns.items()},
            "overall": _mean(metric, everything),
        }
        for metric in METRICS
    }
    prefix = "" if records.official else "websites."  # A user's group may be called `src`.
    slots = {prefix + group: row for group, row in rows.items()} | columns | {"overall": everything}
    n = {
        "websites": {group: max(cell.n for cell in row) for group, row in rows.items()},
        "conditions": {name: sum(cell.n for cell in column) for name, column in columns.items()},
        "skill_calls": {key: sum(cell.total_calls for cell in each) for key, each in slots.items()},
    }
    sizes = {g: {c: len(members[g, c]) for c in CONDITIONS} for g in groups}
    reasons = _reasons(groups, cells, remarks)
    if not records.calls_seen:
        reasons |= dict.fromkeys(("ASC", "SFR"), "This agent's skill calls cannot be seen.")
    if records.official and not _needs_reason(metrics["SFR"]):
        reasons.pop("SFR", None)
    return Tables(metrics, n, reasons, sizes)


def _mean(metric: str, cells: Sequence[Metrics]) -> float | None:
    return mean_of(
        {"SR": cell.sr, "AS": cell.steps, "ASC": cell.calls, "SFR": cell.sfr}[metric]
        for cell in cells
    )


def _reasons(
    groups: list[str], cells: Mapping[tuple[str, str], Metrics], remarks: Mapping[str, str]
) -> dict[str, str]:
    unrun = [c for c in CONDITIONS if not any((group, c) in cells for group in groups)]
    gaps = [
        f"{g}/{c}" for g in groups for c in CONDITIONS if c not in unrun and (g, c) not in cells
    ]
    idle = [f"{group}/{c}" for (group, c), cell in cells.items() if cell.sfr is None]
    reasons = {}
    for metric in METRICS:
        parts = [f"There is no record of {', '.join(gaps)}."] if gaps else []
        if metric == "SFR" and idle:
            some = (
                f"A cell with no skill call is null and left out of the means: {', '.join(idle)}."
            )
            parts.append(_NO_CALLS if len(idle) == len(cells) else some)
        if parts:
            reasons[metric] = " ".join(parts)
        for condition in unrun:
            why = remarks.get(condition) or "it was not run"
            reasons[f"{metric}.conditions.{condition}"] = (
                f"There is no record of {condition}: {why}."
            )
    return {key: shorten(text, _MAX_REASON, placeholder=" ...") for key, text in reasons.items()}


def _needs_reason(rates: dict[str, Any]) -> bool:
    """SkillShift warns of a reason that no null uses, so it stays only if it explains something."""
    axes = [list(rates[axis].values()) for axis in ("websites", "conditions")]
    if any(None in values for values in axes):
        return True
    return not means_agree([*(sum(values) / len(values) for values in axes), rates["overall"]])
