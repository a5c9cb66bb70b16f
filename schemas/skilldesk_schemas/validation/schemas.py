"""The schemas in `json/`: whether a value fits one, and which keys it allows in each object.

They use some annotations of ours:

- `x-severity`: `warning` where a mismatch stops nothing. It holds for every subschema below,
  until one says `error`, which is the default.
- `x-expected`: what a value must be, in words, where the keywords would read badly.
- `x-clients`: the clients that read a frontmatter key that is not in the open spec.
- `x-check`: an assertion stands here, `alone` or `grouped`. `x-names-check`: the key says which.
- `x-snippets`: the forms that completion offers for a value, where its branches do not show them.
"""

import json
import operator
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.syntax.nodes import Node

SchemaName = Literal[
    "frontmatter",
    "evals",
    "triggers",
    "task",
    "config",
    "plugin",
    "codex-plugin",
    "openai",
    "benchflow",
    "web",
]
Schema = dict[str, Any]

_FOLDER = Path(__file__).parent.parent / "json"
_HOLD_ONE_SCHEMA = ("items", "additionalProperties", "propertyNames", "then", "else")

_DESCEND = ("properties", "items", "allOf", "if")

_Test = Callable[[Any, Any, Schema], object]  # Of a value, the keyword's argument and its schema.
_TYPES: dict[type, str] = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}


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
    parts = list(branches(schema, node.shallow()))
    if items := next((part["items"] for part in parts if "items" in part), None):
        for item in node.items:
            if item.kind != "string":
                yield from shapes(items, item)
    properties = {key: each for part in parts for key, each in part.get("properties", {}).items()}
    if node.entries and properties:
        required = frozenset(key for part in parts for key in part.get("required", ()))
        yield Shape(node, properties, required)
        for key, _, value in node.entries:
            if value.kind != "string" and key in properties:
                yield from shapes(properties[key], value)


def branches(schema: Schema, value: Any) -> Iterator[Schema]:
    """The schema, and each of its `allOf` and `if` branches that applies to the value."""
    yield schema
    for each in schema.get("allOf", ()):
        yield from branches(each, value)
    if "if" in schema:
        yield from branches(_chosen(schema, value), value)


def _chosen(schema: Schema, value: Any) -> Schema:
    branch: Schema = schema.get("then" if is_valid(schema["if"], value) else "else", {})
    return branch


def is_valid(schema: Schema, value: Any) -> bool:
    """Whether a value fits, without jsonschema, whose import takes longer than all the checks.

    A keyword that `_TESTS` lacks is an annotation; a test holds our schemas to that.
    """
    for keyword, wanted in schema.items():
        if keyword in _TESTS and not _TESTS[keyword](value, wanted, schema):
            return False
    return True


class Mismatch(NamedTuple):
    """A keyword of `schema` that the value at `path` fails."""

    path: tuple[str | int, ...]
    keyword: str
    schema: Schema


def mismatches(schema: Schema, value: Any, path: tuple[str | int, ...] = ()) -> Iterator[Mismatch]:
    """Why a value does not fit, in the order of the schema."""
    for keyword, wanted in schema.items():
        if keyword not in _TESTS or _TESTS[keyword](value, wanted, schema):
            continue
        if keyword in ("if", "allOf"):
            for branch in wanted if keyword == "allOf" else [_chosen(schema, value)]:
                yield from mismatches(branch, value, path)
        elif keyword == "propertyNames":
            for key in value:
                yield from mismatches(wanted, key, path)
        elif keyword in ("properties", "additionalProperties", "items"):
            for step, each in _members(schema, keyword, value):
                yield from mismatches(each, value[step], (*path, step))
        else:
            yield Mismatch(path, keyword, schema)


def _members(schema: Schema, keyword: str, value: Any) -> list[tuple[str | int, Schema]]:
    """The keys or indexes that a keyword describes, each with its schema."""
    if keyword == "items":
        return [(index, schema[keyword]) for index in range(len(value))]
    known = schema.get("properties", {})
    if keyword == "properties":
        return [(key, each) for key, each in known.items() if key in value]
    return [(key, schema[keyword]) for key in value if key not in known]


def _has_type(value: Any, wanted: str | list[str], schema: Schema) -> bool:
    if (kind := _TYPES.get(type(value))) == wanted:
        return True
    kinds = [wanted] if isinstance(wanted, str) else wanted
    return kind in kinds or (kind == "number" and "integer" in kinds and value % 1 == 0)


def _is_same(value: Any, scalar: Any) -> bool:
    return value == scalar and isinstance(value, bool) == isinstance(scalar, bool)


def _properties(value: dict[str, Any], wanted: Schema, schema: Schema) -> bool:
    return all(is_valid(wanted[key], value[key]) for key in value.keys() & wanted.keys())


def _other_properties(value: dict[str, Any], wanted: Schema, schema: Schema) -> bool:
    known = schema.get("properties", ())
    return all(is_valid(wanted, each) for key, each in value.items() if key not in known)


def _dependents(value: dict[str, Any], wanted: dict[str, list[str]], schema: Schema) -> bool:
    return all(other in value for key in wanted if key in value for other in wanted[key])


def _of(kind: str, test: _Test) -> _Test:
    """A keyword that says nothing about values of other kinds."""
    return lambda value, wanted, schema: (
        _TYPES.get(type(value)) != kind or test(value, wanted, schema)
    )


def _bound(is_past: Callable[[Any, Any], bool]) -> _Test:
    return _of("number", lambda value, limit, _: not is_past(value, limit))


_TESTS: dict[str, _Test] = {
    "type": _has_type,
    "const": lambda value, wanted, _: _is_same(value, wanted),
    "enum": lambda value, wanted, _: value in wanted and any(_is_same(value, e) for e in wanted),
    "if": lambda value, _, schema: is_valid(_chosen(schema, value), value),
    "not": lambda value, wanted, _: not is_valid(wanted, value),
    "allOf": lambda value, wanted, _: all(is_valid(each, value) for each in wanted),
    "anyOf": lambda value, wanted, _: any(is_valid(each, value) for each in wanted),
    "properties": _of("object", _properties),
    "additionalProperties": _of("object", _other_properties),
    "propertyNames": _of("object", lambda value, name, _: all(is_valid(name, k) for k in value)),
    "required": _of("object", lambda value, keys, _: all(map(value.__contains__, keys))),
    "dependentRequired": _of("object", _dependents),
    "items": _of("array", lambda value, item, _: all(is_valid(item, each) for each in value)),
    "minLength": _of("string", lambda value, limit, _: len(value) >= limit),
    "maxLength": _of("string", lambda value, limit, _: len(value) <= limit),
    "pattern": _of("string", lambda value, pattern, _: re.search(pattern, value)),
    "minimum": _bound(operator.lt),
    "maximum": _bound(operator.gt),
    "exclusiveMinimum": _bound(operator.le),
    "exclusiveMaximum": _bound(operator.ge),
}
