"""The schema of task.md's front matter: task.toml's, with the keys that BenchFlow adds."""

import re
from functools import cache
from pathlib import Path

from skilldesk_schemas.formats.tasks.md import RENAMED
from skilldesk_schemas.formats.tasks.names import TASK_MD
from skilldesk_schemas.validation.schemas import Schema, load_schema

_HARBOR_ONLY = {"verifier": ("collect",), "artifacts": ("service",)}
_WORDS = {
    "tests/test.sh": "verifier/test.sh",
    "solution/solve.sh": "oracle/solve.sh",
    "environment": "sandbox",
    "verifier.environment": "verifier.sandbox",
    "environment_mode": "sandbox_mode",
}
_QUOTED_OR_HARBOR = re.compile(r"`([^`]*)`|\bHarbor\b")
_HEADER = re.compile(r"\[\[?([a-z_.]+)\]\]?")
_PAIR = re.compile(r'([a-z_]+) = "?([^"]*)"?')


@cache
def settings_schema() -> Schema:
    """For the settings as the reader gives them, under task.toml's keys."""
    return _extended(load_schema("task"), load_schema("benchflow"), "")


@cache
def written_schema() -> Schema:
    """For the front matter as the author wrote it."""
    return _renamed(settings_schema(), "")


def worded_for(task_file: Path, sentence: str) -> str:
    return in_benchflow_terms(sentence) if task_file.name == TASK_MD else sentence


def in_benchflow_terms(sentence: str) -> str:
    """A sentence about task.toml, with task.md's syntax and its runner's name."""

    def swap(match: re.Match[str]) -> str:
        if (quoted := match[1]) is None:
            return "BenchFlow"
        if header := _HEADER.fullmatch(quoted):
            return f"`{_WORDS.get(header[1], header[1])}`"
        if pair := _PAIR.fullmatch(quoted):
            value = f'"{pair[2]}"' if pair[1] == "schema_version" else pair[2]
            return f"`{_WORDS.get(pair[1], pair[1])}: {value}`"
        return match[0]

    sentence = sentence.replace("above the first table header", "at the top level")
    return _QUOTED_OR_HARBOR.sub(swap, sentence)


def _extended(base: Schema, added: Schema, role: str) -> Schema:
    merged = base | added
    if description := base.get("description"):
        for path in ("tests/test.sh", "solution/solve.sh"):
            description = description.replace(path, _WORDS[path])
        merged["description"] = added.get("description") or in_benchflow_terms(description)
    for keyword in ("items", "else"):
        if keyword in base:
            merged[keyword] = _extended(base[keyword], added.get(keyword, {}), role)
    if own := base.get("properties"):
        more = added.get("properties", {})
        merged["properties"] = {
            key: _extended(own.get(key, {}), more.get(key, {}), key)
            for key in own | more
            if key not in _HARBOR_ONLY.get(role, ())
        }
    return merged


def _renamed(schema: Schema, role: str) -> Schema:
    if "items" in schema:
        return schema | {"items": _renamed(schema["items"], role)}
    if "properties" not in schema:
        return schema
    known = {key: _renamed(each, key) for key, each in schema["properties"].items()}
    for name, harbors in RENAMED.get(role, {}).items():
        older = name if name == "image" else harbors
        known[name] = known[harbors]
        known[older] = known[older] | {"deprecated": True}
    return schema | {"properties": known}
