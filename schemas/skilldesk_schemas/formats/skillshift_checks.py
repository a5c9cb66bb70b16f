"""The checks of SkillShift's validator. `skilldesk validate` and the lint rules share them.

A fault in the receipt is shown on the value in the results that it concerns.
"""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Literal, cast

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.skillshift import (
    AXES,
    HARNESS_VERSION,
    METRICS,
    SELF_REPORTED,
    SITES,
    Fault,
    Submission,
    entries_at,
    entry_at,
    is_own,
    read_submission,
    slots,
)
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Entry, Node, Span, find, shown
from skilldesk_schemas.validation.schemas import Mismatch, Schema
from skilldesk_schemas.validation.validate import explain

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

Digests = Mapping[str, str | None]  # The official digest of each image.

SchemaPart = Literal["results", "receipt", "digests"]

_ABOUT_KEYS = ("required", "minProperties", "not")

_TOLERANCE = 0.02 + 1e-9  # In binary, 35.31 - 35.29 is a little over 0.02.
_ENOUGH_CALLS = 30


@dataclass(frozen=True, slots=True)
class Receipt:
    name: str
    document: Submission | None  # None if there is no such file.

    def place(self, span: Span) -> str:
        line, column = LineIndex(self.document.text if self.document else "").position(span.start)
        return f"{self.name}:{line + 1}:{column + 1}"

    def shape_faults(self, results: Node) -> Iterator[Fault]:
        if self.document is None:
            return
        faults = [Fault("schema", each.span, each.message) for each in self.document.problems]
        for fault in faults or shape_faults(self.document, "receipt"):
            message = f"In {self.place(fault.span)}: {fault.message}"
            yield Fault("schema", _anchor(results), message, fault.is_error)


def load_document(path: Path, files: Files) -> Submission:
    source = load(path, files)
    if source.problem:
        return Submission("", None, (source.problem,), ())
    return read_submission(source.text)


def load_receipt(path: Path, files: Files) -> Receipt:
    return Receipt(path.name, load_document(path, files) if files.exists(path) else None)


def _anchor(results: Node) -> Span:
    """The span for a fault with no value of its own: the label that requires a receipt."""
    label = find(results, "submission", "provenance", "label")
    return label.span if label else Span(results.span.start, results.span.start + 1)


def _receipt_faults(results: Node, receipt: Receipt, digests: Digests | None) -> Iterator[Fault]:
    version = entry_at(results, "harness_version").node
    label = entry_at(results, "submission", "provenance", "label").node
    if not is_own(results) and version.scalar not in (HARNESS_VERSION, "n/a"):
        message = f"`harness_version` must be `{HARNESS_VERSION}`, or `n/a` for a paper's numbers"
        yield Fault("receipt", version.span, message)
    root = receipt.document.root if receipt.document else None
    if root is None:
        if label.scalar == SELF_REPORTED:
            message = f"A self-reported entry needs its receipt, and there is no {receipt.name}"
            yield Fault("receipt", label.span, f"{message}; `skilldesk report` writes both")
        return
    if label.scalar != SELF_REPORTED:
        message = f"Only a self-reported entry has a receipt; remove {receipt.name}"
        yield Fault("receipt", label.span, message)
    for key in ("schema_version", "harness_version"):
        yield from _differences(entry_at(results, key), entry_at(root, key), key, receipt)
    yield from _cell_sizes(results, root, receipt)
    if digests is not None and not is_own(results):
        yield from _digests(label, root, receipt, digests)
    for key in ("metrics", "n"):
        copy = entry_at(root, "aggregate", key)
        yield from _differences(entry_at(results, key), copy, key, receipt)


def _differences(ours: Entry, copy: Entry, name: str, receipt: Receipt) -> Iterator[Fault]:
    mine, theirs = ({each.key: each for each in side.node.entries} for side in (ours, copy))
    if mine and mine.keys() == theirs.keys():
        for key, entry in mine.items():
            yield from _differences(entry, theirs[key], f"{name}.{key}", receipt)
    elif (ours.node.kind, ours.node.plain()) != (copy.node.kind, copy.node.plain()):
        message = (
            f"`{shown(name)}` differs from its copy at {receipt.place(copy.node.span)}; "
            "write both files again with `skilldesk report`"
        )
        yield Fault("receipt", ours.key_span if mine else ours.node.span, message)


def _cell_sizes(results: Node, root: Node, receipt: Receipt) -> Iterator[Fault]:
    groups = {entry.key: entry for entry in entries_at(results, "n", "websites")}
    table = entry_at(root, "n_per_cell")
    sizes = table.node.plain()
    if sizes.keys() != groups.keys():
        names = ", ".join(map(shown, groups))
        message = f"`n_per_cell` at {receipt.place(table.key_span)} must have just these: {names}"
        yield Fault("receipt", entry_at(results, "n", "websites").key_span, message)
        return
    for group, (_, _, count) in groups.items():
        if is_own(results):  # A case may lack a condition, so a cell may be smaller than its group.
            wrong = [name for name in CONDITIONS if sizes[group][name] > count.scalar]
        else:
            wrong = [name for name in CONDITIONS if sizes[group][name] != SITES[group]]
        for name in wrong:
            cell = entry_at(table.node, group, name).node
            message = (
                f"{shown(group)}/{name} has {cell.scalar} tasks at {receipt.place(cell.span)}, "
                f"but `{shown(group)}` has {count.scalar if is_own(results) else SITES[group]}"
            )
            yield Fault("receipt", count.span, message)
    for name, _, count in entries_at(results, "n", "conditions") if is_own(results) else ():
        if (total := sum(row[name] for row in sizes.values())) != count.scalar:
            message = f"The cells of `{name}` hold {total} tasks at {receipt.place(table.key_span)}"
            yield Fault("receipt", count.span, message)


def _digests(label: Node, root: Node, receipt: Receipt, official: Digests) -> Iterator[Fault]:
    warns = label.scalar == SELF_REPORTED
    if not official:
        if warns:
            message = "The images were not checked; give the official digests with --digests"
            yield Fault("receipt", label.span, message, False)
        return
    for name, key_span, digest in entries_at(root, "env_digests"):
        image = f"`{shown(name)}` at {receipt.place(key_span)}"
        if name not in official:
            if warns:
                yield Fault("receipt", label.span, f"{image} is not an official image", False)
        elif official[name] not in (None, digest.scalar):
            message = f"The digest of {image} is not the official {official[name]}"
            yield Fault("receipt", label.span, message)


def shape_faults(document: Submission, part: SchemaPart) -> list[Fault]:
    """Where the document breaks its schema. After a syntax error, absent keys are not reported."""
    root, broken = document.root, bool(document.problems)
    if root is None:
        return [] if broken else [Fault("schema", Span(0, 0), "This file is empty")]
    faults = [Fault("schema", each.span, each.message, False) for each in document.repeated_keys]
    found = list(_against_schema(root, part, broken))
    if part == "results" and not broken:
        found += [*_groups(root), *_no_steps(root)]
    by_span = {fault.span: fault for fault in reversed(found)}  # One value gets one complaint.
    return faults + [
        fault
        for span, fault in sorted(by_span.items())
        if not any(each.span.touches(span) for each in document.problems)
    ]


@cache
def _validator(part: SchemaPart) -> Draft202012Validator:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    schema = json.loads((files("skilldesk_schemas") / "json/skillshift.schema.json").read_bytes())
    if part != "results":
        schema = {"$defs": schema["$defs"], "$ref": f"#/$defs/{part}"}
    return Draft202012Validator(schema, registry=Registry())


def _against_schema(root: Node, part: SchemaPart, broken: bool) -> Iterator[Fault]:
    errors = list(_validator(part).iter_errors(root.plain()))
    absent: dict[tuple[Any, ...], list[str]] = {}
    for error in errors:
        if error.validator == "required":
            wanted: Any = error.validator_value
            given: Any = error.instance
            absent[tuple(error.absolute_path)] = [key for key in wanted if key not in given]
    for error in errors:
        path = tuple(map(str, error.absolute_path))
        entry = entry_at(root, *path) if path else None
        node = entry.node if entry else root
        if node.kind == "missing" or (broken and error.validator in _ABOUT_KEYS):
            continue
        if entry and error.validator == "not":
            close = get_close_matches(entry.key[:100], absent.get(path[:-1], ()), n=1)
            advice = f"did you mean `{close[0]}`?" if close else "remove it"
            message = f"`{shown(entry.key)}` is not a key here; {advice}"
            yield Fault("schema", entry.key_span, message)
            continue
        span = node.span
        if node.kind in ("object", "array"):  # Underlining it all would hide its other findings.
            span = entry.key_span if entry else Span(span.start, span.start + 1)
        mismatch = Mismatch(
            tuple(error.absolute_path), str(error.validator), cast("Schema", error.schema)
        )
        yield Fault("schema", span, explain(mismatch, node, "evals"))  # In JSON's words for types.


def _groups(root: Node) -> Iterator[Fault]:
    """Every table has the three sites, or in a user's own results the groups that `n` counts."""
    own = is_own(root)
    groups = [each.key for each in entries_at(root, "n", "websites")] if own else list(SITES)
    source = "a group in `n.websites`" if own else f"one of SkillShift's sites: {', '.join(SITES)}"
    for path in (*(("metrics", metric, "websites") for metric in METRICS), ("n", "websites")):
        table = find(root, *path)
        if not groups or table is None or table.kind != "object":
            continue
        for entry in table.entries:
            if entry.key not in groups:
                yield Fault("schema", entry.key_span, f"`{shown(entry.key)}` is not {source}")
        if absent := [f"`{shown(group)}`" for group in groups if not table.entry(group)]:
            message = f"`{'.'.join(path)}` needs {', '.join(absent)}"
            yield Fault("schema", entry_at(root, *path).key_span, message)


def _no_steps(root: Node) -> Iterator[Fault]:
    """Report an average of zero steps. A user's own run may have that, as with a replayed reply."""
    for name, entry in () if is_own(root) else slots(root, "AS"):
        if entry.node.kind == "number" and entry.node.scalar == 0:
            yield Fault("schema", entry.node.span, f"`{shown(name)}` must be above 0")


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
    return [*faults, *_calls(root), *_receipt_faults(root, receipt, digests)]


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
