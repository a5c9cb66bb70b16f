"""Adds a case to an evals.json, in the dialect and layout of its other cases."""

import json
import re
from itertools import count
from typing import Any

from skilldesk_schemas.formats.aliases import entries_for, node_for
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Edit, Node, Span
from skilldesk_server.scaffold import case_value

_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)\S")


def add_case(suite: Suite, text: str) -> Edit | None:
    """The edit, or None if the file has no list of cases or has a syntax error."""
    root = suite.root
    if root is None or any(problem.rule != "duplicate-key" for problem in suite.problems):
        return None
    listed = root if root.kind == "array" else node_for(root, "evals", "array")
    if listed is None:
        return None
    value, newline = _value(suite.cases), newline_of(text)
    step = match[1] if (match := _FIRST_INDENT.search(text)) else "  "
    if not listed.items:
        outer = _indent_at(text, listed.span.start)
        lines = json.dumps([value], indent=step, ensure_ascii=False)
        return Edit(listed.span, lines.replace("\n", newline + outer))
    last = listed.items[-1].span
    indent = _indent_at(text, last.start)
    has_own_line = line_at(text, last.start).start + len(indent) == last.start
    is_one_line = line_at(text, last.start).end >= last.end
    written = json.dumps(value, indent=None if is_one_line else step, ensure_ascii=False)
    separator = newline + indent if has_own_line else " "
    return Edit(Span(last.end, last.end), f",{separator}" + written.replace("\n", newline + indent))


def _indent_at(text: str, offset: int) -> str:
    match = _INDENT.match(text, line_at(text, offset).start)
    return match[0] if match else ""


def _value(cases: tuple[Case, ...]) -> dict[str, Any]:
    new_id = unused_id(cases)
    value = case_value(new_id)
    if not cases:
        return value
    sample = next((case.node for case in reversed(cases) if case.assertions), cases[-1].node)
    [claim] = value["assertions"]
    case: dict[str, Any] = {}
    if ids := entries_for(sample, "id"):
        case[ids[0].key] = new_id
    elif any(each.id == str(len(cases) + 1) for each in cases):  # Its position is taken.
        case["id"] = new_id
    case[next((e.key for e in entries_for(sample, "prompt")), "prompt")] = value["prompt"]
    if sample.get("expected_output"):
        case["expected_output"] = value["expected_output"]
    if checks := entries_for(sample, "assertions"):
        case[checks[0].key] = _like(checks[0].node, claim)
    else:
        case["assertions"] = [claim]
    return case


def _like(checks: Node, claim: str) -> object:
    if checks.kind == "string":
        return claim
    first = checks.items[0] if checks.items else None
    prose = entries_for(first, "claim") if first and not first.get("type") else []
    return [{prose[0].key: claim} if prose else claim]


def unused_id(cases: tuple[Case, ...]) -> int | str:
    taken = {case.id.casefold() for case in cases}
    last = cases[-1].id_node if cases else None
    if last is None or last.kind == "number":
        numbers = (int(each) for each in taken if each.isdecimal() and len(each) < 16)
        return max(numbers, default=0) + 1
    stem = cases[-1].id.rstrip("0123456789")
    digits = cases[-1].id[len(stem) :]
    if not 0 < len(digits) < 16:
        stem, digits = "case-", str(len(cases))
    ids = (f"{stem}{number:0{len(digits)}}" for number in count(int(digits) + 1))
    return next(each for each in ids if each.casefold() not in taken)
