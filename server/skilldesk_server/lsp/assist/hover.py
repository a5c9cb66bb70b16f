"""What the key, value or placeholder under the pointer means."""

import json
from typing import NamedTuple

from skilldesk_schemas.formats.assertions import (
    TYPES,
    Check,
    Command,
    Matches,
    Ungradable,
    parts_of,
)
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.validation.schemas import Schema
from skilldesk_server.lsp.assist.checks import CLAIM, explained
from skilldesk_server.lsp.assist.shapes import RouteStep, child, describe, shape_of
from skilldesk_server.lsp.assist.skill_words import VARIABLE, variables
from skilldesk_server.lsp.assist.source import Source


class Hover(NamedTuple):
    span: Span
    markdown: str


def hover(source: Source, offset: int) -> Hover | None:
    skill = source.document
    if isinstance(skill, Skill) and offset >= skill.body_start:
        is_filled = source.kind == "skill" and source.is_for("claude-code")
        return _placeholder(skill, offset) if is_filled else None
    if isinstance(skill, Suite) and (reading := _reading(skill, offset)):
        return reading
    return _within(source.root, source.schema, offset, "") if source.root else None


def _reading(suite: Suite, offset: int) -> Hover | None:
    """How a home-made check is graded, or why it is not."""
    for assertion in (each for case in suite.cases for each in case.assertions):
        span, check = assertion.node.span, assertion.check
        if not span.start <= offset < span.end:
            continue
        if assertion.standard:
            written = json.dumps(assertion.standard.plain(), indent=2, ensure_ascii=False)
            written = written.encode(errors="backslashreplace").decode()
            account = " ".join(dict.fromkeys(map(_in_words, parts_of(check))))
            return Hover(span, f"Read as:\n\n```json\n{written}\n```\n\n{account}".strip())
        is_known = assertion.node.string("type") in TYPES or assertion.node.get("method")
        if isinstance(check, Ungradable) and not is_known:
            return Hover(span, f"Never graded: {check.reason}.")
    return None


def _in_words(check: Check) -> str:
    if isinstance(check, Command) and check.files_guessed:
        return f"It brings {', '.join(f'`{path}`' for path in check.files)}, if the skill has that."
    if not isinstance(check, Matches):
        return ""
    where = "a file" if check.path else "what the agent said"
    calls = " and its tool calls" if check.with_calls else ""
    case = "is ignored" if "i" in check.flags else "counts"
    return f"The pattern must {'not ' * check.negate}match in {where}{calls}; letter case {case}."


def _placeholder(skill: Skill, offset: int) -> Hover | None:
    for match in VARIABLE.finditer(skill.text, *line_at(skill.text, offset)):
        if match.start() <= offset < match.end() and (meaning := variables(skill).get(match[0])):
            return Hover(Span(*match.span()), f"`{match[0]}`\n\n{meaning}")
    return None


def _within(node: Node, schema: Schema, offset: int, name: str) -> Hover | None:
    shape = shape_of(schema, node.shallow())
    members: list[tuple[RouteStep, Span | None, Node]] = [*node.entries]
    members += [(index, None, item) for index, item in enumerate(node.items)]
    # Spans cannot prune the search: a TOML table's parts may lie anywhere in the file.
    for step, key_span, each in members:
        if not (inner := child(shape, step)):
            continue
        label = step if isinstance(step, str) else name
        if (key_span or each.span).start <= offset <= each.span.end and (
            meaning := _of_check(node, step, each, inner)
        ):
            span = key_span if key_span and offset < key_span.end else each.span
            return Hover(span, meaning)
        if key_span and key_span.start <= offset < key_span.end:
            return _explained(key_span, label, each, inner)
        if each.kind in ("object", "array"):
            if _reaches(each, offset) and (found := _within(each, inner, offset, label)):
                return found
        elif each.span.start <= offset <= each.span.end:
            return _explained(each.span, label, each, inner if "description" in inner else schema)
    return None


def _of_check(holder: Node, step: RouteStep, node: Node, schema: Schema) -> str | None:
    """For a claim, or for the value that says which check an assertion is."""
    if node.kind != "string":
        return None
    if schema.get("x-check") == "alone":
        return CLAIM.documentation
    meaning = "x-names-check" in schema and explained(step, node.scalar, holder.shallow())
    return f"`{node.scalar}`\n\n{meaning}" if meaning else None


def _reaches(node: Node, offset: int) -> bool:
    return (
        node.span.start <= offset <= node.span.end
        or any(s.start <= offset < s.end or _reaches(n, offset) for _, s, n in node.entries)
        or any(_reaches(item, offset) for item in node.items)
    )


def _explained(span: Span, name: str, node: Node, schema: Schema) -> Hover | None:
    shape = shape_of(schema, node.shallow())
    if not (account := describe(shape)):
        return None
    parts = [f"`{name}`" if name else "", account]
    if node.kind == "string" and (limit := shape.get("maxLength")):
        length = len(node.scalar)
        excess = f", {length - limit:,} too many" if length > limit else ""
        parts.append(f"{length:,} of {limit:,} characters{excess}.")
    return Hover(span, "\n\n".join(filter(None, parts)))
