"""Validates a node, and puts each error, in plain words, on the span at fault."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_schemas.validation.schemas import (
    Mismatch,
    Schema,
    SchemaName,
    load_schema,
    mismatches,
)

# Only the last file's cases are kept, which bounds the memory.
_last_cases: dict[str, tuple[Violation, ...]] = {}

_TYPES = {
    "string": "a string",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "a boolean",
    "date": "a date",
}
_YAML = {"object": "a mapping", "array": "a list", "null": "empty"}
_JSON = {"object": "an object", "array": "an array", "null": "null"}
_TOML = {"object": "a table", "array": "an array"}
_OWN_TYPES = {
    "frontmatter": _YAML,
    "openai": _YAML,
    "benchflow": _YAML,
    "task": _TOML,
    "config": _TOML,
}


class Violation(NamedTuple):
    span: Span
    message: str
    keyword: str  # The JSON Schema keyword that failed.
    path: tuple[str | int, ...]  # To the value; within a case, from that case.
    refused: bool  # False if the file can be used all the same.
    value: Span  # Of the whole value at `path`.
    choices: tuple[str, ...] = ()  # What a string would have to be one of.


def validate(name: SchemaName, root: Node, schema: Schema | None = None) -> list[Violation]:
    """`schema` stands in for the one of that name, if it is made from it."""
    return list(_violations(schema or load_schema(name), root, name))


def validate_evals(root: Node, cases: Sequence[Node], text: str) -> list[Violation]:
    """Validate a suite. Results are cached by each case's text, since an edit changes one case."""
    global _last_cases
    found = list(
        _violations(load_schema("evals", without="case"), root, "evals", {*cases} - {root})
    )
    known, verdicts = _last_cases, {}
    for case in cases:
        start, end = case.span
        source = text[start:end]
        verdict = known.get(source)
        if verdict is None:
            fresh = _violations(load_schema("evals", part="case"), case, "evals")
            verdict = tuple(_moved(violation, -start) for violation in fresh)
        verdicts[source] = verdict
        found += [_moved(violation, start) for violation in verdict]
    _last_cases = verdicts
    return found


def _moved(violation: Violation, by: int) -> Violation:
    span, value = (Span(start + by, end + by) for start, end in (violation.span, violation.value))
    return violation._replace(span=span, value=value)


def _violations(
    schema: Schema, root: Node, name: SchemaName, skipped: Container[Node] = ()
) -> Iterator[Violation]:
    faulted = set()
    for error in mismatches(schema, _instance(root, skipped)):
        path, keyword = error.path, error.keyword
        node, key_span = _follow(root, path)
        # The reader has reported a missing node. One value gets one complaint.
        if node.kind == "missing" or path in faulted:
            continue
        faulted.add(path)
        refused = error.schema["x-severity"] == "error"
        span = _span(error, node, key_span)
        message = explain(error, node, name)
        wanted = error.schema["enum"] if (keyword, node.kind) == ("enum", "string") else ()
        yield Violation(span, message, keyword, path, refused, node.span, tuple(wanted))


def _instance(node: Node, skipped: Container[Node]) -> Any:
    """As `Node.plain`, except that a date, which nodes hold as text, is of no JSON type."""
    if node in skipped:
        return None
    if node.kind == "object":
        return {entry.key: _instance(entry.node, skipped) for entry in node.entries}
    if node.kind == "array":
        return [_instance(item, skipped) for item in node.items]
    return object() if node.kind == "date" else node.scalar


def _follow(root: Node, path: tuple[str | int, ...]) -> tuple[Node, Span | None]:
    """The node at `path`, and its key's span if it has a key."""
    node, key_span = root, None
    for step in path:
        if isinstance(step, int):
            node, key_span = node.items[step], None
        else:
            entry = node.entry(step)
            assert entry is not None  # The path came from this very tree.
            node, key_span = entry.node, entry.key_span
    return node, key_span


def _span(error: Mismatch, node: Node, key_span: Span | None) -> Span:
    if error.keyword in ("required", "dependentRequired"):
        # No text is at fault, and underlining the whole object would hide its other findings.
        return key_span or (node.entries[0].key_span if node.entries else node.span)
    if key_span and node.span.start == node.span.end:
        return key_span
    return node.span


def explain(error: Mismatch, node: Node, name: SchemaName) -> str:
    subject, schema = _subject(error.path), error.schema
    wanted = schema[error.keyword]
    match error.keyword:
        case "required":
            absent = [key for key in wanted if node.entry(key) is None]
            return f"{subject} needs {_join(_quoted(absent), 'and')}"
        case "dependentRequired":
            key = next(key for key in wanted if node.entry(key))
            return f"`{key}` needs {_join(_quoted(wanted[key]), 'and')} beside it"
        case "type":
            words = _TYPES | _OWN_TYPES.get(name, _JSON)
            types = [wanted] if isinstance(wanted, str) else wanted
            expected = schema.get("x-expected") or _join([words[each] for each in types], "or")
            message = f"{subject} must be {expected}, not {words[node.kind]}"
            unquoted = node.kind in ("number", "boolean", "date") or (
                name == "frontmatter" and node.kind == "array"  # As in `argument-hint: [file]`.
            )
            if unquoted and "string" in types and "x-expected" not in schema:
                remedy = "write it as one string" if node.items[1:] else "put it in quotes"
                return f"{message}; {remedy}"
            return message
        case "enum":
            from difflib import get_close_matches  # Only a mistake needs it.

            close = get_close_matches(str(node.scalar)[:100].lower(), wanted, n=1)
            guess = f"; did you mean `{close[0]}`?" if close and node.kind == "string" else ""
            return f"{subject} must be {_join(_quoted(wanted), 'or')}{guess}"
        case "minLength":
            return f"{subject} must not be empty"
        case "maxLength":
            return f"{subject} has {len(node.scalar):,} characters; the limit is {wanted:,}"
        case "minimum" if "x-expected" not in schema:
            return f"{subject} must be at least {wanted}"
    return f"{subject} must be {schema['x-expected']}"


def _subject(path: Sequence[str | int]) -> str:
    if not path:
        return "This"
    if isinstance(path[-1], str):
        return f"`{path[-1]}`"
    return f"This item of `{path[-2]}`" if len(path) > 1 else "This item"


def _quoted(words: Sequence[str]) -> list[str]:
    return [f"`{word}`" for word in words]


def _join(words: Sequence[str], last: str) -> str:
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else words[0]
