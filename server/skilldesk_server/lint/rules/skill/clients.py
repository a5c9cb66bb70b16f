"""What the rules for SKILL.md share: the target, the keys that it reads, and their values."""

from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Entry, Node
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.rule import LintFile
from skilldesk_server.lint.suggest import typo_for
from skilldesk_server.lint.targets.clients import CLIENTS, NO_TARGET, Client

FRONTMATTER = load_schema("frontmatter")
# The clients that read each key; none for a key of the open spec.
READERS: dict[str, list[str]] = {
    key: schema.get("x-clients", []) for key, schema in FRONTMATTER["properties"].items()
}

# Words in their own right, however near to `context`, `agent` or `model`.
_OWN_WORDS = ("content", "contents", "contexts", "agents", "mode", "models", "modes")


def client_of(file: LintFile[Skill]) -> Client:
    return CLIENTS.get(file.target or "", NO_TARGET)


def reads(file: LintFile[object], key: str) -> bool:
    """Whether the target knows this key. With no target, whether any client does."""
    target = file.target
    return key in READERS and (not target or not READERS[key] or target in READERS[key])


def is_for_claude_code(file: LintFile[Skill]) -> bool:
    """Whether the target is Claude Code or, with none, the skill's path or text suggests it."""
    if file.target:
        return file.target == "claude-code"
    keys = (entry.key for entry in file.root.entries) if file.root else ()
    return (
        ".claude" in file.path.parts[-5:]
        or any("claude-code" in READERS.get(key, ()) for key in keys)
        or "$ARGUMENTS" in file.text
        or "${CLAUDE_" in file.text
    )


class Field(NamedTuple):
    value: str
    node: Node


def text_of(file: LintFile[Skill], key: str) -> Field | None:
    """A value as the open spec's validator reads it: every scalar is text."""
    node = file.root.get(key) if file.root else None
    if node is None or node.kind in ("missing", "array", "object"):
        return None
    return Field(node.scalar if node.kind == "string" else file.text[slice(*node.span)], node)


def misspelt_keys(file: LintFile[Skill]) -> dict[str, str]:
    """Each key that looks like a typo, with the absent key that it stands for."""
    written = dict.fromkeys(entry.key for entry in file.root.entries) if file.root else {}
    absent = [key for key in READERS if key not in written]
    typos = {}
    for key in written:
        if key not in READERS and key not in _OWN_WORDS and (meant := typo_for(key, absent)):
            typos[key] = meant
            absent.remove(meant)
    return typos


def is_unread(file: LintFile[Skill], entry: Entry) -> bool:
    """Whether this entry has a syntax error, which is reported already."""
    start, end = entry.key_span.start, entry.node.span.end
    return entry.node.kind == "missing" or any(
        problem.span.start <= end and start < problem.span.end for problem in file.problems
    )


def hook_groups(file: LintFile[Skill]) -> Iterator[tuple[str, Node]]:
    """Each `{matcher, hooks}` mapping, with its event."""
    hooks = file.root.get("hooks") if file.root else None
    for event, _, groups in hooks.entries if hooks else ():
        yield from ((event, group) for group in groups.items)
