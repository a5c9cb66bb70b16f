"""The keys at the top of a suite that every case inherits, and how a case's own keys join them."""

from collections.abc import Callable, Sequence

from skilldesk_schemas.formats.fixtures import Fixture, read_fixtures
from skilldesk_schemas.syntax.nodes import Node

_Items = Sequence[Node]


class Defaults:
    """Two are equal when their text is, wherever it stands in the file."""

    def __init__(self, text: tuple[str, ...], node: Node, fixtures: tuple[Fixture, ...]) -> None:
        self.text = text
        self.node = node  # An object of the inherited keys alone.
        self.fixtures = fixtures

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Defaults) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def under(self, case: Node) -> Node:
        """The case with the inherited keys written into it. Each value keeps its own span."""
        entries = {entry.key: entry for entry in case.entries}
        for default in self.node.entries:
            own, join = entries.get(default.key), _JOINS[default.key]
            if own is None or own.node.kind == "null":
                entries[default.key] = default
            elif join and own.node.kind == "array":
                items = join(own.node.items, default.node.items)
                entries[default.key] = own._replace(node=_array(own.node, items))
        return Node("object", case.span, None, tuple(entries.values()))


def read_defaults(root: Node, text: str) -> Defaults | None:
    entries = [
        entry
        for key, join in _JOINS.items()
        if (entry := root.entry(key)) and (entry.node.items if join else entry.node.entries)
    ]
    if not entries:
        return None
    node = Node("object", root.span, None, entries)
    written = tuple(text[entry.key_span.start : entry.node.span.end] for entry in entries)
    return Defaults(written, node, read_fixtures(node))


def _array(like: Node, items: _Items) -> Node:
    return Node("array", like.span, items=items)


def _servers(own: _Items, inherited: _Items) -> _Items:
    """A case's tool replaces the suite's tool of that name, and the server keeps its others."""
    shared = {server.string("server"): server for server in inherited}
    joined = [_with_tools(server, shared.get(server.string("server"))) for server in own]
    taken = {server.string("server") for server in own}
    return [*joined, *(server for server in inherited if server.string("server") not in taken)]


def _with_tools(server: Node, shared: Node | None) -> Node:
    own, inherited = server.entry("tools"), shared.get("tools") if shared else None
    if own is None or own.node.kind != "array" or inherited is None:
        return server
    taken = {tool.string("name") for tool in own.node.items}
    tools = [*own.node.items, *(t for t in inherited.items if t.string("name") not in taken)]
    entries = (*server.entries, own._replace(node=_array(own.node, tools)))  # The last one counts.
    return Node("object", server.span, None, entries)


# How the case's list and the suite's become one, so that the case's wins. None: it replaces.
_JOINS: dict[str, Callable[[_Items, _Items], _Items] | None] = {
    "setup": None,
    "files": lambda own, inherited: [*inherited, *own],  # A later copy overwrites.
    "sandboxMocks": lambda own, inherited: [*own, *inherited],  # The first match answers.
    "mcpMocks": _servers,
}
