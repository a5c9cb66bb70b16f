"""Builds snippets from the schemas, such as an assertion with its required keys."""

from collections.abc import Iterator
from typing import Any

from skilldesk_schemas.validation.schemas import Schema
from skilldesk_server.lsp.assist.items import Blank
from skilldesk_server.lsp.assist.shapes import child, choices, keys_of, shape_of, types_of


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
