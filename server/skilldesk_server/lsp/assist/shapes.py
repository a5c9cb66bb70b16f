"""Looks up the schema for one place in a file, and makes descriptions and snippets from it.

A route is the keys and indexes that lead to a place. A shape is the schema there, with its `allOf`
and `if` branches merged.
"""

import json
from collections.abc import Callable, Iterator
from typing import Any

from skilldesk_schemas.formats.aliases import ALIASES
from skilldesk_schemas.validation.schemas import Schema, branches
from skilldesk_server.lsp.assist.items import Blank

RouteStep = str | int
Route = tuple[RouteStep, ...]


def shape_at(schema: Schema, route: Route, value_at: Callable[[Route], Any]) -> Schema:
    """The shape at `route`, or `{}` if the schema does not cover that place."""
    for depth, step in enumerate(route):
        schema = child(shape_of(schema, value_at(route[:depth])), step)
    return shape_of(schema, value_at(route))


def child(shape: Schema, step: RouteStep) -> Schema:
    if isinstance(step, int):
        found = shape.get("items")
    else:
        known = shape.get("properties", {})
        names = [step, *(group[0] for group in ALIASES.values() if step in group)]
        found = next((known[n] for n in names if n in known), shape.get("additionalProperties"))
    return found if isinstance(found, dict) else {}


def shape_of(schema: Schema, value: Any) -> Schema:
    """One schema out of the branches that hold for `value`.

    `x-deciding` lists the keys whose presence picks a branch.
    """
    shape: Schema = {}
    properties: dict[str, Schema] = {}
    required: list[str] = []
    deciding: list[str] = []
    for part in branches(schema, value):
        shape = part | shape
        for key, each in part.get("properties", {}).items():
            properties[key] = properties.get(key, {}) | each
        required += part.get("required", ())
        deciding += part.get("if", {}).get("required", ())
    for keyword in ("allOf", "if", "then", "else"):
        shape.pop(keyword, None)
    merged = {"properties": properties, "required": required, "x-deciding": deciding}
    return shape | {keyword: each for keyword, each in merged.items() if each}


def types_of(shape: Schema) -> list[str]:
    """The usual type first."""
    found = shape.get("type", ["object"] if "properties" in shape else [])
    return [found] if isinstance(found, str) else list(found)


def choices(shape: Schema) -> list[Any]:
    found = list(shape.get("enum") or shape.get("examples", ()))
    if not found and types_of(shape)[:1] == ["boolean"]:
        found = [True, False]
    if "default" in shape and shape["default"] not in found:
        found.insert(0, shape["default"])
    return found


def keys_of(shape: Schema) -> dict[str, Schema]:
    named = {name: child(shape, name) for name in choices(shape.get("propertyNames", {}))}
    return named | dict(shape.get("properties", {}))


def describe(shape: Schema) -> str:
    """A key's description, choices and default, as Markdown that also reads well as plain text."""
    facts = ["Deprecated."] if shape.get("deprecated") else []
    if "enum" in shape:
        facts.append(f"One of {', '.join(map(_code, shape['enum']))}.")
    if "default" in shape:
        facts.append(f"Default: {_code(shape['default'])}.")
    if "x-clients" in shape:
        facts.append(f"Not in the open spec; read by {', '.join(shape['x-clients'])}.")
    return "\n\n".join(filter(None, [shape.get("description"), " ".join(facts)]))


def _code(value: Any) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def skeleton(schema: Schema, name: str) -> Any:
    """The smallest value that the schema accepts, with a tab stop for each scalar."""
    shape = shape_of(schema, None)
    if options := choices(shape):
        return Blank(tuple(options))
    match types_of(shape)[:1]:
        case ["object"]:
            return required_entries(schema, {})
        case ["array"]:
            return []
        case ["number" | "integer"]:
            return Blank((max(shape.get("minimum", 1), 1),))
    return Blank((name,))


def required_entries(schema: Schema, given: dict[str, Any]) -> dict[str, Any]:
    shape = shape_of(schema, given)
    missing = [key for key in shape.get("required", ()) if key not in given]
    return given | {key: skeleton(child(shape, key), key) for key in missing}


def variants(schema: Schema) -> Iterator[tuple[str, dict[str, Any], str]]:
    """A label, an object and a description for each form that the schema's branches tell apart."""
    base = shape_of(schema, {})
    if "object" not in types_of(base):
        return
    for given in _decisions(schema, {}, set()):
        shape, value = shape_of(schema, given), required_entries(schema, given)
        if given and value == given:
            # A form that requires nothing is still of little use without its main text.
            own = [(k, each) for k, each in keys_of(shape).items() if k not in keys_of(base)]
            texts = [key for key, each in own if each.get("type") == "string"]
            value |= {key: Blank((key,)) for key in texts[:1]}
        if value:
            label = " ".join(map(str, given.values())) or "{" + ", ".join(value) + "}"
            explained = child(shape, list(given)[-1]) if given else shape
            yield label, value, explained.get("description", "")


def _decisions(schema: Schema, given: dict[str, Any], seen: set[str]) -> Iterator[dict[str, Any]]:
    shape = shape_of(schema, given)
    keys = keys_of(shape)
    options = [
        given | {key: option}
        for key, each in keys.items()
        if key in shape.get("x-deciding", ()) and key not in seen
        for option in choices(each)
    ]
    if not options:
        yield given
    for option in options:
        yield from _decisions(schema, option, seen | set(keys))
