"""The checks of SkillShift's validator. `skilldesk validate` and the lint rules share them."""

from collections.abc import Collection, Iterator
from statistics import fmean

from skilldesk_schemas.formats.skillshift.receipt import Digests, Receipt, receipt_faults
from skilldesk_schemas.formats.skillshift.shape import shape_faults
from skilldesk_schemas.formats.skillshift.submission import (
    AXES,
    METRICS,
    SELF_REPORTED,
    SITES,
    Fault,
    Submission,
    entries_at,
    entry_at,
    find,
    is_own,
    slots,
)
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.syntax.problems import shown

_TOLERANCE = 0.02 + 1e-9  # In binary, 35.31 - 35.29 is a little over 0.02.
_ENOUGH_CALLS = 30


def faults_of(results: Submission, receipt: Receipt, digests: Digests | None) -> list[Fault]:
    """Every fault but the syntax errors, each with a span in the results file.

    With `digests` None, the receipt's images are not checked.
    """
    faults, root = shape_faults(results, "results"), results.root
    if root is None or results.problems:
        return faults
    faults += receipt.shape_faults(root)
    if any(fault.is_error for fault in faults):
        return faults
    faults += [*_coverage(root), *_counts(root)]
    for metric in METRICS:
        faults += _marginals(root, metric)
    return [*faults, *_calls(root), *receipt_faults(root, receipt, digests)]


def means_agree(means: Collection[float]) -> bool:
    return not means or max(means) - min(means) <= _TOLERANCE


def _nulls(root: Node, metric: str) -> list[str]:
    return [name for name, entry in slots(root, metric) if entry.node.kind == "null"]


def _coverage(root: Node) -> Iterator[Fault]:
    reasons = {entry.key: entry for entry in entries_at(root, "reasons")}
    used: set[str] = set()
    for metric in METRICS:
        if _may_lack_cells(root, metric) and (is_own(root) or _disagreement(root, metric)):
            used.add(metric)  # The reason may explain null cells, which the file does not list.
        for name, entry in slots(root, metric):
            if entry.node.kind != "null":
                continue
            used |= {name, metric}
            if name not in reasons and metric not in reasons:
                message = f"`{shown(name)}` is null; say why in `reasons`, under it or `{metric}`"
                yield Fault("coverage", entry.node.span, message)
    for name, entry in reasons.items():
        if name not in used:
            message = f"No null value uses the reason `{shown(name)}`; remove it"
            yield Fault("coverage", entry.key_span, message, False)


def _counts(root: Node) -> Iterator[Fault]:
    if is_own(root):
        most = sum(entry.node.scalar for entry in entries_at(root, "n", "websites"))
        for key, _, node in entries_at(root, "n", "conditions"):
            if node.scalar > most:
                message = f"`{key}` counts {node.scalar} tasks, but the groups have {most} in all"
                yield Fault("marginals", node.span, message)
        return
    for axis in AXES:
        for key, _, node in entries_at(root, "n", axis):
            if node.scalar != (wanted := SITES.get(key, sum(SITES.values()))):
                yield Fault(
                    "marginals", node.span, f"`{key}` has {wanted} tasks, not {node.scalar}"
                )


def _values(root: Node, metric: str, axis: str) -> list[float]:
    nodes = (entry.node for entry in entries_at(root, "metrics", metric, axis))
    return [node.scalar for node in nodes if node.kind == "number"]


def _disagreement(root: Node, metric: str) -> str | None:
    """The three means in words, if any two are too far apart."""
    axes = {axis: _values(root, metric, axis) for axis in AXES}
    means = {f"the mean of `{axis}`": fmean(values) for axis, values in axes.items() if values}
    if (overall := entry_at(root, "metrics", metric, "overall").node.scalar) is not None:
        means["`overall`"] = overall
    if means_agree(means.values()):
        return None
    return ", ".join(f"{name} is {value:.3f}" for name, value in means.items())


def _may_lack_cells(root: Node, metric: str) -> bool:
    """In an official run every cell has tasks, so only SFR can be null in some."""
    declared = bool(_nulls(root, metric) or find(root, "reasons", metric))
    return declared and (metric == "SFR" or is_own(root))


def _marginals(root: Node, metric: str) -> Iterator[Fault]:
    overall = entry_at(root, "metrics", metric, "overall").node
    axes = [_values(root, metric, axis) for axis in AXES]
    if (overall.kind == "null") == any(axes):
        state = "null, but other slots have values" if any(axes) else "given, but all else is null"
        yield Fault("marginals", overall.span, f"`{metric}.overall` is {state}")
    elif means := _disagreement(root, metric):
        # Null cells only change the weights, so `overall` still lies among each axis's values.
        possible = all(
            values and min(values) - _TOLERANCE <= overall.scalar <= max(values) + _TOLERANCE
            for values in axes
        )
        if not (possible and _may_lack_cells(root, metric)):
            message = f"For {metric}, {means}. Unweighted means of the cells agree within 0.02"
            yield Fault("marginals", overall.span, message)
        elif not is_own(root):
            message = (
                f"For {metric}, {means}. Cells with no skill call can cause this, but SkillShift's "
                "own validator calls it an error, so tell its maintainers when you submit"
            )
            yield Fault("marginals", overall.span, message, False)


def _calls(root: Node) -> Iterator[Fault]:
    rates = [(name, entry) for name, entry in slots(root, "SFR") if entry.node.kind == "number"]
    calls = find(root, "n", "skill_calls")
    if rates and (calls is None or calls.kind == "null"):
        label = entry_at(root, "submission", "provenance", "label").node.scalar
        message = "SFR is given without `n.skill_calls`; add the calls that each rate rests on"
        yield Fault("metric-ranges", entry_at(root, "n").key_span, message, label == SELF_REPORTED)
        return
    for name, entry in rates:
        # A user's group may be called `src` or `overall`, so its count goes by the longer name.
        is_group = is_own(root) and name.startswith("SFR.websites.")
        key = f"websites.{entry.key}" if is_group else entry.key
        count = find(root, "n", "skill_calls", key)
        if count is None:
            message = f"`n.skill_calls` has no `{shown(key)}`; add the calls that this rests on"
            yield Fault("metric-ranges", entry.node.span, message, False)
        elif count.scalar < _ENOUGH_CALLS:
            message = (
                f"`{shown(name)}` is low-confidence: it rests on {count.scalar} of the "
                f"{_ENOUGH_CALLS} calls needed"
            )
            yield Fault("metric-ranges", entry.node.span, message, False)
