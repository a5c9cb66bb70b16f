"""The tables of a task.toml that Harbor reads, and the keys in them that it does not."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from skilldesk_schemas.syntax.nodes import Entry, Node
from skilldesk_schemas.validation.schemas import Schema, load_schema
from skilldesk_server.lint.suggest import closest

# Names that other tools use, too far from Harbor's for a spelling match.
_OTHER_NAMES = {
    "image": "docker_image",
    "timeout": "timeout_sec",
    "timeout_seconds": "timeout_sec",
    "network": "network_mode",
    "hosts": "allowed_hosts",
    "working_dir": "workdir",
    "working_directory": "workdir",
    "disk_mb": "storage_mb",
    "ram_mb": "memory_mb",
    "sandbox": "environment",
    "src": "source",
    "dest": "destination",
    "cmd": "command",
}
_MAX_GUESSES = 200  # Each costs a pass of difflib, and a file may hold any number of keys.


@dataclass(frozen=True, slots=True)
class Table:
    path: tuple[str, ...]  # Keys only, as in a header.
    node: Node
    schema: Schema

    @property
    def role(self) -> str:
        return self.path[-1] if self.path else ""


@dataclass(frozen=True, slots=True)
class UnknownKey:
    """A key that the schema does not know, with the known key that it may stand for."""

    table: Table
    entry: Entry
    meant: str | None


def tables(root: Node | None, *roles: str) -> list[Table]:
    """Every table, or those under one of the keys `roles`, at any depth."""
    return [table for table in _all_tables(root) if not roles or table.role in roles]


def strings(table: Node, key: str) -> list[Node]:
    array = table.get(key)
    return [item for item in array.items if item.kind == "string"] if array else []


@lru_cache(maxsize=1)
def unknown_keys(root: Node | None) -> tuple[UnknownKey, ...]:
    found: list[UnknownKey] = []
    for table in tables(root):
        if table.path == ("metadata",):
            continue  # Its keys are the author's own.
        known = table.schema["properties"]
        for entry in table.node.entries:
            if entry.key not in known and entry.node.kind != "missing":
                meant = _meant(entry.key, known) if len(found) < _MAX_GUESSES else None
                if meant or table.path != ("metadata", "tgt"):
                    found.append(UnknownKey(table, entry, meant))
    return tuple(found)


def is_misspelt(root: Node | None, *keys: str) -> bool:
    """Whether one of `keys` is there but misspelt, and so should not be reported as absent."""
    return any(unknown.meant in keys for unknown in unknown_keys(root))


def _meant(key: str, known: Schema) -> str | None:
    return _OTHER_NAMES[key] if _OTHER_NAMES.get(key) in known else closest(key, known)


@lru_cache(maxsize=1)
def _all_tables(root: Node | None) -> tuple[Table, ...]:
    return tuple(_walk((), root, load_schema("task"))) if root else ()


def _walk(path: tuple[str, ...], node: Node, schema: Schema) -> Iterator[Table]:
    if items := schema.get("items"):
        for item in node.items:
            yield from _walk(path, item, items.get("else", items))
    elif node.kind == "object" and (known := schema.get("properties")):
        yield Table(path, node, schema)
        for key, _, value in node.entries:
            if key in known:
                yield from _walk((*path, key), value, known[key])
