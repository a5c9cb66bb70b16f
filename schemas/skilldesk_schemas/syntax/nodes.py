"""The one node type that every reader gives, and the problems and fixes found on the way.

Offsets count code points in the text as an editor shows it: no BOM, line ends as saved.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from skilldesk_schemas.limits import MAX_DEPTH, MAX_NUMBER_CHARS

# "missing" stands where a value is half-typed or unreadable. A reader has reported it already.
NodeKind = Literal["object", "array", "string", "number", "boolean", "null", "date", "missing"]
Pairs = tuple[tuple[str, str], ...]  # A mapping of strings that can be hashed.


class Span(NamedTuple):
    start: int
    end: int

    def touches(self, other: "Span") -> bool:
        """Whether the two overlap, or one ends where the other starts."""
        return self.start <= other.end and other.start <= self.end

    def contains(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end


def span_at(spans: Sequence[Span], offset: int) -> Span | None:
    """The one that holds the offset, of spans that are in order and do not overlap."""
    index = bisect_right(spans, offset, key=lambda span: span.start) - 1
    return spans[index] if index >= 0 and offset < spans[index].end else None


class Edit(NamedTuple):
    span: Span
    text: str


class Fix(NamedTuple):
    title: str
    edits: tuple[Edit, ...]
    safe: bool = True  # False when the author may have meant something else.
    mergeable: bool = False  # Mends a repeated habit, such as trailing commas: one finding for all.
    others: tuple["Fix", ...] = ()  # Further choices. An editor offers each; `--fix` takes none.


class Problem(NamedTuple):
    """An error that a parser found. `rule` is the id of the lint rule that reports it."""

    rule: str
    span: Span
    message: str
    fix: Fix | None = None


class Entry(NamedTuple):
    key: str
    key_span: Span
    node: "Node"


class Node:
    """A JSON, YAML or TOML value, with its place in the text."""

    __slots__ = ("entries", "items", "kind", "scalar", "span")

    def __init__(
        self,
        kind: NodeKind,
        span: Span,
        scalar: Any = None,
        entries: Sequence[Entry] = (),
        items: Sequence["Node"] = (),
    ) -> None:
        self.kind = kind
        self.span = span  # Quotes and brackets included.
        self.scalar = scalar
        self.entries = entries  # In file order, repeated keys included.
        self.items = items

    def __repr__(self) -> str:
        return f"Node{(self.kind, self.span, self.scalar, self.entries, self.items)}"

    def entry(self, key: str) -> Entry | None:
        """The entry that counts: of a repeated key, the last."""
        for entry in reversed(self.entries):
            if entry.key == key:
                return entry
        return None

    def get(self, key: str) -> "Node | None":
        for entry in reversed(self.entries):
            if entry.key == key:
                return entry.node
        return None

    def string(self, key: str) -> str | None:
        node = self.get(key)
        return str(node.scalar) if node and node.kind == "string" else None

    def shallow(self) -> Any:
        """The value one level deep, which is all that the schemas' conditions read."""
        if self.kind == "object":
            return {entry.key: entry.node.scalar for entry in self.entries}
        return [] if self.kind == "array" else self.scalar

    def plain(self) -> Any:
        """The value as `json.loads` would give it; a missing one is None."""
        if self.kind == "object":
            return {entry.key: entry.node.plain() for entry in self.entries}
        if self.kind == "array":
            return [item.plain() for item in self.items]
        return self.scalar


class Parsed(NamedTuple):
    """A parser's result: as much of the value as it could read, and the errors."""

    root: Node | None
    problems: tuple[Problem, ...] = ()


def find(node: Node | None, *keys: str) -> Node | None:
    """The value at a path of keys."""
    for key in keys:
        node = node.get(key) if node else None
    return node


def string_at(node: Node | None, *keys: str) -> str | None:
    """The value at a path of keys, if it is a string."""
    holder = find(node, *keys[:-1])
    return holder.string(keys[-1]) if holder else None


def as_node(value: Any, span: Span) -> Node:
    """A JSON value as if it were written at `span`."""
    if isinstance(value, dict):
        entries = [Entry(key, span, as_node(each, span)) for key, each in value.items()]
        return Node("object", span, None, entries)
    if isinstance(value, list):
        return Node("array", span, items=[as_node(each, span) for each in value])
    kinds: dict[type, NodeKind] = {str: "string", bool: "boolean", type(None): "null"}
    return Node(kinds.get(type(value), "number"), span, value)


def descendants(node: Node | None) -> Iterator[Node]:
    """The node and every value within it."""
    if node is not None:
        yield node
        for child in (*node.items, *(entry.node for entry in node.entries)):
            yield from descendants(child)


class LimitError(Exception):
    """The input is over a size limit. Parsing stops, and this is the only problem reported."""

    def __init__(self, span: Span, message: str) -> None:
        super().__init__(message)
        self.problem = Problem("limit", span, message)


def too_deep(span: Span) -> LimitError:
    return LimitError(span, f"Nesting is over the limit of {MAX_DEPTH} levels. Flatten this value.")


def number_too_long(span: Span) -> LimitError:
    return LimitError(
        span, f"This number is over the limit of {MAX_NUMBER_CHARS:,} digits. Put it in quotes."
    )


def syntax(span: Span, message: str, fix: Fix | None = None) -> Problem:
    return Problem("syntax", span, message, fix)


def replace(
    title: str, start: int, end: int, text: str, *, safe: bool = True, mergeable: bool = False
) -> Fix:
    return Fix(title, (Edit(Span(start, end), text),), safe, mergeable)


def one_of(fixes: Sequence[Fix]) -> Fix | None:
    """The only fix, or the first with the rest as its `others`. A choice is never safe."""
    if len(fixes) < 2:
        return fixes[0] if fixes else None
    first, *rest = (fix._replace(safe=False) for fix in fixes)
    return first._replace(others=tuple(rest))


def duplicate_keys(entries: Sequence[Entry]) -> Iterator[Problem]:
    seen = set()
    for key, span, _ in entries:
        if key in seen:
            yield duplicate_key(key, span)
        seen.add(key)


def duplicate_key(key: str, span: Span) -> Problem:
    return Problem("duplicate-key", span, f"`{shown(key)}` is given twice. Keep only one of them.")


def shown(text: str) -> str:
    """The author's text, made short and printable enough to quote in a message."""
    return harmless(text if len(text) <= 40 else text[:39] + "…")


def harmless(text: str) -> str:
    """Escape the control and invisible characters, which could alter what a terminal shows."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
