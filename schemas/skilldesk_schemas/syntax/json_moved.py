"""Reuses the parsed nodes that an edit has only shifted, so that typing stays quick."""

from collections.abc import Mapping
from typing import Any

from skilldesk_schemas.syntax.nodes import Entry, Node, Span


class Moved(Node):
    """A node at a new offset. Its children are shifted on first use.

    `parts` maps original nodes within it to copies that are shifted already.
    """

    __slots__ = ("origin", "parts")

    def __init__(self, node: Node, by: int, parts: Mapping[Node, Node]) -> None:
        self.kind, self.scalar, self.span = node.kind, node.scalar, shifted(node.span, by)
        self.origin, self.parts = origin_of(node), parts

    def __getattr__(self, name: str) -> Any:
        if name not in ("entries", "items"):
            raise AttributeError(name)
        origin, parts = self.origin, self.parts
        by = self.span.start - origin.span.start
        self.items = [parts.get(item) or Moved(item, by, parts) for item in origin.items]
        self.entries = [
            Entry(key, shifted(span, by), parts.get(node) or Moved(node, by, parts))
            for key, span, node in origin.entries
        ]
        return getattr(self, name)

    def plain(self) -> Any:
        return self.origin.plain()


def shifted(span: Span, by: int) -> Span:
    return Span(span[0] + by, span[1] + by)


def origin_of(node: Node) -> Node:
    """The node as it was first parsed. Nodes with the same origin have the same text."""
    return node.origin if type(node) is Moved else node


def shared_ends(old: str, new: str) -> tuple[int, int]:
    """How many characters two texts share at the start, and then at the end."""
    head = shared_start(old, new)
    return head, shared_start(old[head:][::-1], new[head:][::-1])


def shared_start(old: str, new: str) -> int:
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if old[low:middle] == new[low:middle] else (low, middle - 1)
    return low
