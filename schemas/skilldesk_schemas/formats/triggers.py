"""Trigger files: queries that should, or should not, make an agent load the skill."""

from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import SHARED_TRIGGER_FILE, TRIGGER_FILES, Files
from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.nodes import Node, Problem, descendants

LISTS = ("queries", "prompts", "cases", "trigger_evals", "evals")
_SIDES = {"should_trigger": True, "should_not_trigger": False}
DRAFTED = "drafted_queries"  # Read last, so that the queries of the sides keep their positions.
_EXPECT = {"trigger": True, "no-trigger": False}
_KEYS = (*LISTS, *_SIDES, "skill_name", "id", "query", "expect", "split")


class Query(NamedTuple):
    node: Node
    id: str  # Its position, counted from 1, when the author gave none.
    text_node: Node | None
    should_trigger: bool | None  # None when the author has not said.

    @property
    def text(self) -> str:
        return str(self.text_node.scalar) if self.text_node else ""


class Triggers(NamedTuple):
    root: Node | None
    skill_name: str | None
    queries: tuple[Query, ...]
    problems: tuple[Problem, ...]


def read_triggers(text: str) -> Triggers:
    parsed = read_json(text)
    root = parsed.root
    if root is None:
        return Triggers(None, None, (), parsed.problems)
    # Beside `trigger_evals`, the other lists hold eval cases.
    keys = ("trigger_evals",) if root.get("trigger_evals") else (*LISTS, *_SIDES, DRAFTED)
    lists = [(root, None), *((root.get(key), _SIDES.get(key)) for key in keys)]
    found = [(item, side) for node, side in lists if node for item in node.items]
    queries = tuple(_query(node, side, position) for position, (node, side) in enumerate(found, 1))
    name = node_for(root, "skill_name", "string")
    return Triggers(root, name.scalar if name else None, queries, parsed.problems)


def _query(node: Node, side: bool | None, position: int) -> Query:
    flag, name = node.get("should_trigger"), node.get("id")
    if flag and flag.kind == "boolean":
        side = flag.scalar
    return Query(
        node,
        str(name.scalar if name and name.kind in ("string", "number") else position),
        node if node.kind == "string" else node_for(node, "prompt", "string"),
        _EXPECT.get(node.string("expect") or "", side),
    )


def is_trigger_file(path: Path, files: Files) -> bool:
    """By its name, or by its content where other tools use the name too. It may be half typed."""
    if path.name != SHARED_TRIGGER_FILE:
        return path.name in TRIGGER_FILES
    text = load(path, files).text
    triggers = read_triggers(text)
    if any(query.text_node and query.should_trigger is not None for query in triggers.queries):
        return True
    # With no finished query, it must be where ours are kept, and have no key of another tool.
    if "evals" not in path.parts[-3:-1]:
        return False
    keys = {entry.key for node in descendants(triggers.root) for entry in node.entries}
    is_begun = path in files.buffers or (text and triggers.problems) or keys & {"query", *_SIDES}
    has_a_side = any(query.node.get("should_trigger") for query in triggers.queries)
    return bool(has_a_side or (is_begun and all(map(_may_be_ours, keys))))


def _may_be_ours(key: str) -> bool:
    """Or the start of one of our keys, or a slip in `should_trigger`."""
    return key.startswith("should_") or any(known.startswith(key) for known in _KEYS)
