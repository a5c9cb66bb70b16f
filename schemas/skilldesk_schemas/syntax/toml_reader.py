"""Parses TOML into nodes: tomllib gives the verdict and the values, and tree-sitter the spans."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import tree_sitter
import tree_sitter_toml

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import (
    Entry,
    LimitError,
    Node,
    NodeKind,
    Parsed,
    Span,
    too_deep,
)
from skilldesk_schemas.syntax.repair import Draft
from skilldesk_schemas.syntax.toml_repairs import (
    MISSING,
    REPEATED_TABLE,
    UNNAMED_TABLE,
    check_limits,
    diagnose,
)

_LANGUAGE = tree_sitter.Language(tree_sitter_toml.language())
_KINDS: dict[type, NodeKind] = {str: "string", int: "number", float: "number", bool: "boolean"}
_KEYS = ("bare_key", "quoted_key", "dotted_key")


def read_toml(text: str) -> Parsed:
    draft = Draft(text, Span(0, len(text)))
    try:
        values = _load(draft)
        if values is None:
            return Parsed(None, tuple(draft.problems))
        root = _node(values, _SpanFinder(draft).root, 1)
    except LimitError as error:
        # Limits are checked before any repair, or else on nodes: both have the file's offsets.
        return Parsed(None, (error.problem,))
    root.span = Span(0, len(text))
    _rejoin_tables(root)
    return Parsed(root, tuple(draft.problems))


def _load(draft: Draft) -> dict[str, Any] | None:
    check_limits(draft.text)
    while True:
        try:
            return tomllib.loads(draft.text)
        except tomllib.TOMLDecodeError as error:
            if not draft.apply(diagnose(draft.text, str(error))):
                return None
        except (RecursionError, ValueError):  # A broken string hid this from the first check.
            return None


@dataclass(slots=True)
class _Spans:
    key: Span
    value: Span
    children: dict[str | int, "_Spans"] = field(default_factory=dict)


class _SpanFinder:
    """Finds the span of each key and value in a valid document."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._offset = _byte_to_offset(draft.text)
        self.root = _Spans(Span(0, 0), Span(0, 0))
        source = re.sub(r"[\ud800-\udfff]", "\ufffd", draft.text).encode()
        for child in tree_sitter.Parser(_LANGUAGE).parse(source).root_node.named_children:
            if child.type in ("table", "table_array_element"):
                self._table(child)
            elif child.type == "pair":
                self._pair(child, self.root)

    def _span(self, first: tree_sitter.Node, last: tree_sitter.Node) -> Span:
        return self._draft.original(self._offset(first.start_byte), self._offset(last.end_byte))

    def _table(self, table: tree_sitter.Node) -> None:
        opener, key, closer = table.children[:3]
        header = self._span(opener, closer)
        place = self._descend(key, self.root, header)
        if table.type == "table_array_element":
            place = place.children.setdefault(len(place.children), _Spans(place.key, header))
        for child in table.named_children:
            if child.type == "pair":
                self._pair(child, place)

    def _pair(self, pair: tree_sitter.Node, table: _Spans) -> None:
        key, value = pair.children[0], pair.children[2]
        self._value(value, self._descend(key, table, self._span(key, key)))

    def _value(self, value: tree_sitter.Node, place: _Spans) -> None:
        place.value = span = self._span(value, value)
        for child in value.named_children if value.type in ("array", "inline_table") else ():
            if child.type == "pair":
                self._pair(child, place)
            elif child.type != "comment":
                self._value(
                    child, place.children.setdefault(len(place.children), _Spans(span, span))
                )

    def _descend(self, key: tree_sitter.Node, place: _Spans, value: Span) -> _Spans:
        if key.type == "dotted_key":
            for part in key.named_children:
                place = self._descend(part, place, value)
            return place
        if key.type not in _KEYS:
            return place
        name = self._draft.text[self._offset(key.start_byte) : self._offset(key.end_byte)]
        if key.type == "quoted_key":
            name = next(iter(tomllib.loads(f"{name}=0")))
        # Through an array of tables, a header means its latest table.
        place = place.children.get(len(place.children) - 1, place)
        return place.children.setdefault(name, _Spans(self._span(key, key), value))


def _byte_to_offset(text: str) -> Callable[[int], int]:
    if text.isascii():
        return int
    wide = list(re.finditer(r"[^\x00-\x7f]", text))
    extra = [0, *accumulate(len(char[0].encode("utf-8", "surrogatepass")) - 1 for char in wide)]
    starts = [char.start() + before for char, before in zip(wide, extra, strict=False)]
    return lambda byte: byte - extra[bisect_left(starts, byte)]


def _node(value: Any, place: _Spans, depth: int) -> Node:
    if value == MISSING:
        return Node("missing", place.value)
    if not isinstance(value, dict | list):
        kind = _KINDS.get(type(value))
        return Node(kind or "date", place.value, value if kind else value.isoformat())
    if depth > MAX_DEPTH:
        raise too_deep(place.key)
    unknown = _Spans(place.key, place.value)  # Where tree-sitter is stricter than tomllib.
    entries = []
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        inner = place.children.get(key, unknown)
        entries.append(Entry(str(key), inner.key, _node(item, inner, depth + 1)))
    # A table reaches from its header to its last key, sub-tables included.
    span = Span(
        place.value.start, max([place.value.end, *(entry.node.span.end for entry in entries)])
    )
    if isinstance(value, dict):
        return Node("object", span, entries=entries)
    return Node("array", span, items=[entry.node for entry in entries])


def _rejoin_tables(root: Node) -> None:
    """Put the keys of a repeated table back with the first, and drop those of a nameless one."""
    entries = root.entries
    root.entries = [e for e in entries if not e.key.startswith((REPEATED_TABLE, UNNAMED_TABLE))]
    for entry in entries:
        if entry.key.startswith(REPEATED_TABLE):
            _merge(entry.node, root)


def _merge(source: Node, target: Node) -> None:
    for entry in source.entries:
        known = target.get(entry.key)
        if known is None:
            target.entries = [*target.entries, entry]
        elif known.kind == "object":
            _merge(entry.node, known)
