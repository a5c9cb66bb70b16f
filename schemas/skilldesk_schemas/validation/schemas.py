"""The schemas in `json/`, and which keys they allow and require in each object of a document.

They use three annotations of ours:

- `x-severity`: `warning` where a mismatch stops nothing. It holds for every subschema below,
  until one says `error`, which is the default.
- `x-expected`: what a value must be, in words, where the keywords would read badly.
- `x-clients`: the clients that read a frontmatter key that is not in the open spec.
"""

import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.syntax.nodes import Node

SchemaName = Literal["frontmatter", "evals", "triggers", "task", "config"]
Schema = dict[str, Any]

_FOLDER = Path(__file__).parent.parent / "json"
_HOLD_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "then", "else")

_DESCEND = ("properties", "items", "allOf", "if")


@cache
def load_schema(name: SchemaName, part: str | None = None, without: str | None = None) -> Schema:
    """The schema, or its definition `part`. The definition `without` accepts anything.

    With no `$ref` left, validation is faster and has nothing to fetch.
    """
    schema = json.loads((_FOLDER / f"{name}.schema.json").read_bytes())
    definitions = schema.pop("$defs")
    if without:
        definitions[without] = {}
    return _expand(definitions[part] if part else schema, definitions, "error")


def _expand(schema: Schema, definitions: dict[str, Schema], severity: str) -> Schema:
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        schema = definitions[reference.removeprefix("#/$defs/")] | schema
    severity = schema.setdefault("x-severity", severity)
    for keyword in _HOLD_ONE_SCHEMA:
        if keyword in schema:
            schema[keyword] = _expand(schema[keyword], definitions, severity)
    if "allOf" in schema:
        schema["allOf"] = [_expand(each, definitions, severity) for each in schema["allOf"]]
    if "properties" in schema:
        schema["properties"] = {
            key: _expand(each, definitions, severity) for key, each in schema["properties"].items()
        }
    return schema


class Shape(NamedTuple):
    """An object in the document, with the keys that its schema defines and requires."""

    node: Node
    properties: dict[str, Schema]
    required: frozenset[str]


def shapes(schema: Schema, node: Node) -> Iterator[Shape]:
    """Each object at or under `node` that the schema describes, outermost first."""
    # The schema is asked first, since looking into a node that an edit has moved takes time.
    if schema.keys().isdisjoint(_DESCEND) or not (node.entries or node.items):
        return
    parts = list(_applying(schema, node))
    if items := next((part["items"] for part in parts if "items" in part), None):
        for item in node.items:
            yield from shapes(items, item)
    properties = {key: each for part in parts for key, each in part.get("properties", {}).items()}
    if node.entries and properties:
        required = frozenset(key for part in parts for key in part.get("required", ()))
        yield Shape(node, properties, required)
        for key, _, value in node.entries:
            if key in properties:
                yield from shapes(properties[key], value)


def _applying(schema: Schema, node: Node) -> Iterator[Schema]:
    yield schema
    for each in schema.get("allOf", ()):
        yield from _applying(each, node)
    if "if" in schema and (branch := schema.get("then" if _fits(schema["if"], node) else "else")):
        yield from _applying(branch, node)


def _fits(condition: Schema, node: Node) -> bool:
    return all(_holds(keyword, wanted, node) for keyword, wanted in condition.items())


def _holds(keyword: str, wanted: Any, node: Node) -> bool:
    match keyword:
        case "properties":
            return all(_fits(wanted[e.key], e.node) for e in node.entries if e.key in wanted)
        case "required":
            return all(map(node.entry, wanted))
        case "const":
            return bool(node.scalar == wanted)
        case "enum":
            return node.scalar in wanted
        case "type":
            return bool(node.kind == wanted)
        case "not":
            return not _fits(wanted, node)
        case "anyOf":
            return any(_fits(each, node) for each in wanted)
    raise ValueError(f"`{keyword}` is not supported under `if`")
