"""SkillShift's `schema` check, for the results and for the receipt."""

from __future__ import annotations

import json
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, Literal

from skilldesk_schemas.formats.skillshift.submission import (
    METRICS,
    SITES,
    Fault,
    Submission,
    entries_at,
    entry_at,
    find,
    is_own,
    slots,
)
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.syntax.problems import shown
from skilldesk_schemas.validation.wording import explain

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

SchemaPart = Literal["results", "receipt", "digests"]

_ABOUT_KEYS = ("required", "minProperties", "not")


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
        for (start, end), fault in sorted(by_span.items())
        if not any(each.span.start <= end and start <= each.span.end for each in document.problems)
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
        yield Fault("schema", span, explain(error, node, "evals"))  # In JSON's words for types.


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
