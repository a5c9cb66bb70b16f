"""Finds which keys a schema allows and requires in each object of a document."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.validation.schemas import Schema

_DESCEND = ("properties", "items", "allOf", "if")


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
