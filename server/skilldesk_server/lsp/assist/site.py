"""Where the cursor stands in a file's structure.

The readers repair broken text by guessing what was meant. Completion knows more, namely that the
break is at the cursor, so each syntax has a small scanner that starts from that.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lsp.assist.shapes import Route, RouteStep


@dataclass(slots=True)
class WrittenValues:
    """What the file holds apart from the word at the cursor."""

    children: dict[Route, dict[RouteStep, Any]] = field(default_factory=dict)

    def put(self, route: Route, value: Any) -> None:
        for depth, step in enumerate(route):
            self.children.setdefault(route[:depth], {}).setdefault(step, None)
        if route:
            self.children[route[:-1]][route[-1]] = value

    def under(self, route: Route) -> dict[RouteStep, Any]:
        return self.children.get(route, {})

    def at(self, route: Route) -> Any:
        """The value at `route`, one level deep, which is all that the schemas' conditions read."""
        if found := self.under(route):
            return list(found.values()) if 0 in found else found
        return self.under(route[:-1]).get(route[-1]) if route else {}


@dataclass(frozen=True, slots=True)
class Site:
    """The cursor's place in the document's structure, and the text that a completion replaces."""

    # `item` is a YAML list item, which may turn out a value or a first key. `text` is a place
    # within a longer YAML value, where only single words can be offered.
    role: Literal["key", "value", "item", "text"]
    route: Route  # Of the value; for a key, of the object.
    written: WrittenValues
    span: Span  # What an item replaces, quotes included.
    typed: str  # From the opening quote, if any, to the cursor.
    has_value: bool = False  # The key is followed by its `:` or `=` already.
    before: str = ""  # What an item must add around itself to leave valid text.
    after: str = ""
    also: tuple[Edit, ...] = ()
