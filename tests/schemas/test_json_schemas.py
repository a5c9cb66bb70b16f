import json
from importlib.resources import files
from random import Random
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from skilldesk_schemas.syntax.jsregex import pattern_error
from skilldesk_schemas.validation.schemas import (
    _TESTS,
    SchemaName,
    is_valid,
    load_schema,
    mismatches,
)

pytestmark = pytest.mark.parametrize("name", get_args(SchemaName))


def subschemas(schema):
    """Every schema that can fail a value: not those under `if`, which only choose."""
    yield schema
    single = [schema[k] for k in ("items", "additionalProperties", "then", "else") if k in schema]
    for each in (*single, *schema.get("allOf", ()), *schema.get("properties", {}).values()):
        yield from subschemas(each)


def test_the_file_is_a_valid_schema(name):
    text = files("skilldesk_schemas").joinpath(f"json/{name}.schema.json").read_text()
    Draft202012Validator.check_schema(json.loads(text))


def test_every_key_is_described(name):
    for schema in subschemas(load_schema(name)):
        for key, each in schema.get("properties", {}).items():
            assert each.get("description"), key


def test_no_reference_is_left_to_fetch(name):
    assert '"$ref"' not in json.dumps(load_schema(name))


def test_every_keyword_that_can_fail_has_plain_words(name):
    worded = {"type", "enum", "required", "dependentRequired", "minLength", "maxLength", "minimum"}
    descending = {"properties", "items", "additionalProperties", "propertyNames", "if", "allOf"}
    for schema in subschemas(load_schema(name)):
        unworded = schema.keys() & Draft202012Validator.VALIDATORS.keys() - worded - descending
        assert not unworded or "x-expected" in schema, schema


def test_patterns_also_suit_editors_written_in_javascript(name):
    for schema in subschemas(load_schema(name)):
        assert pattern_error(schema.get("pattern", "a"), "u") is None


def every_schema(schema):
    """Those that only choose, too."""
    for each in subschemas(schema):
        yield each
        for keyword in ("if", "not", "propertyNames"):
            if keyword in each:
                yield from every_schema(each[keyword])
        for option in each.get("anyOf", ()):
            yield from every_schema(option)


def test_the_shortcut_knows_every_keyword(name):
    for schema in every_schema(load_schema(name)):
        assert schema.keys() & Draft202012Validator.VALIDATORS.keys() <= _TESTS.keys()


def test_the_shortcut_agrees_with_jsonschema(name):
    plain = ["", "a", "1", "a" * 2000, -1, 0, 1, 2.0, 2.5, 1e999, True, None, object()]
    plain += [float("nan"), [], ["a"], [1], {}, {"name": 1}]
    for schema in {repr(each): each for each in every_schema(load_schema(name))}.values():
        values = [*plain, *schema.get("enum", ()), schema.get("const")]
        for key, each in schema.get("properties", {}).items():
            values += [{key: value} for value in ("a", 1, *each.get("enum", ()))]
        validator = Draft202012Validator(schema)
        for value in values:
            assert is_valid(schema, value) == validator.is_valid(value), (schema, value)


SCALARS = [None, True, False, "", "a", "a\n", 0, 1, -1, 1.0, 1.5, 1e999, float("nan"), object()]


def value_near(schema, random, depth=0):
    """A value made of the schema's own keys, constants and bounds, so that it often fits."""
    parts = [schema]
    for part in parts:
        parts += [part[key] for key in ("if", "then", "else", "not") if key in part]
        parts += [*part.get("allOf", ()), *part.get("anyOf", ())]
    keys = [pair for part in parts for pair in part.get("properties", {}).items()]
    for part in parts:
        names = [*part.get("required", ()), *part.get("propertyNames", {}).get("examples", ())]
        if "additionalProperties" in part:
            keys += [(key, part["additionalProperties"]) for key in (*names[:2], "own", "")]
        keys += [(key, {}) for key in names if key not in dict(keys)]
    items = [part["items"] for part in parts if "items" in part]
    if (keys or items) and depth < 6 and random.random() < 0.9:
        if items and (not keys or random.random() < 0.5):
            return [value_near(random.choice(items), random, depth + 1) for _ in range(2)]
        chosen = random.sample(keys, min(len(keys), random.randint(1, 3)))
        chosen += [pair for pair in keys if pair[0] in schema.get("required", ())]
        return {key: value_near(each, random, depth + 1) for key, each in chosen}
    own = []
    for part in parts:
        own += [*part.get("enum", ()), *part.get("examples", ())]
        own += [part[key] for key in ("const", "default") if key in part]
        for step in (-1, 0, 1):
            own += [part[key] + step for key in part if key.lower().endswith("imum")]
            own += ["a" * (part[key] + step) for key in part if key.endswith("Length")]
    return random.choice(own if own and random.random() < 0.8 else [*SCALARS, [], {}])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(seed=st.integers())
def test_the_shortcut_agrees_on_nested_values(name, seed):
    random = Random(seed)
    for schema in [each for each in subschemas(load_schema(name)) if len(each) > 2]:
        value = value_near(schema, random)
        errors = Draft202012Validator(schema).iter_errors(value)
        expected = {(tuple(each.absolute_path), each.validator, id(each.schema)) for each in errors}
        found = {(each.path, each.keyword, id(each.schema)) for each in mismatches(schema, value)}
        assert found == expected, value
        assert is_valid(schema, value) == (not expected), value
