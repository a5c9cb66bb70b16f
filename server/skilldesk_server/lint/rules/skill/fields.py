"""Helpers that the rules share for reading frontmatter keys."""

from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Entry, Node
from skilldesk_server.lint.rule import LintFile
from skilldesk_server.lint.rules.skill.clients import READERS
from skilldesk_server.lint.suggest import typo_for

# Words in their own right, however near to `context`, `agent` or `model`.
_OWN_WORDS = ("content", "contents", "contexts", "agents", "mode", "models", "modes")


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
