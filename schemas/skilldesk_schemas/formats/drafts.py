"""The mark on a case or a trigger query that a model wrote. Its value is the model's name."""

from skilldesk_schemas.syntax.nodes import Entry, Node

MARK = "drafted_by"


def mark_of(node: Node) -> Entry | None:
    """A case has it under `metadata`, so that taking it off leaves the case's results current."""
    metadata = node.get("metadata")
    return node.entry(MARK) or (metadata.entry(MARK) if metadata else None)
