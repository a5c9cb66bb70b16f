"""SkillShift's `receipt` check. A fault is shown on the value in the results that it concerns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_schemas.formats.skillshift.shape import shape_faults
from skilldesk_schemas.formats.skillshift.submission import (
    HARNESS_VERSION,
    SELF_REPORTED,
    SITES,
    Fault,
    Submission,
    entries_at,
    entry_at,
    find,
    is_own,
    read_submission,
)
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Entry, Node, Span
from skilldesk_schemas.syntax.problems import shown

Digests = Mapping[str, str | None]  # The official digest of each image.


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


def receipt_faults(results: Node, receipt: Receipt, digests: Digests | None) -> Iterator[Fault]:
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
