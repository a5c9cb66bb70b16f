"""Tells a file that is written for its author's own runner, where a finding can only be advice."""

from collections.abc import Container, Sequence

from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.syntax.nodes import Node


def is_for_another_runner(suite: Suite) -> bool:
    """Whether several cases give their prompts under another name, and none says `prompt`."""
    worded = [case for case in suite.cases if case.prompt]
    return len(worded) > 1 and not any(case.node.entry("prompt") for case in suite.cases)


def share_an_own_key(nodes: Sequence[Node], known: Container[str]) -> bool:
    """Whether all have one unknown key, which may be their word for what they seem to lack."""
    return any(
        entry.key not in known and all(node.entry(entry.key) for node in nodes)
        for entry in nodes[0].entries
    )
