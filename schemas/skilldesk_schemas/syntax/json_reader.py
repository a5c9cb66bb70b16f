"""JSON to nodes, reading on after a mistake.

Each loop first tries one pattern for the well-formed case, and only then looks closer.
"""

import json
import re
from collections.abc import Mapping
from functools import cached_property

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.json_scanner import CHARS, QUOTES, NotJsonError, Scanner
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import (
    Entry,
    LimitError,
    Node,
    Parsed,
    Span,
    duplicate_keys,
    replace,
    shown,
    syntax,
    too_deep,
)
from skilldesk_schemas.syntax.patterns import lazy

_KEY = lazy(rf'[ \t\r\n]*"({CHARS})"[ \t]*:[ \t\r\n]*')
_PLAIN_ENTRY = lazy(rf'[ \t\r\n]*+("({CHARS}+)"): ?("({CHARS}+)"),')
_QUOTED = lazy(r'"(?:[^"\\\r\n]++|\\.)*+"?')
_ITEM = lazy(rf"\s*(?:[\]{{]|{_QUOTED.pattern}\s*[,\]])")
_BARE_KEY = lazy(r'(.[^\s,:\[\]{}"]*)"?', re.S)
_FENCE = lazy(r"\s*(```\w*)")
_CLOSER = {"{": "}", "[": "]"}


def read_json(text: str) -> Parsed:
    return _read(_Reader(text, {}))


def reread_json(text: str, known: Mapping[int, Node]) -> tuple[Parsed, set[Node]]:
    """Parse, reusing the `known` nodes at their offsets.

    Also returns the items of the outer lists that have no error, for the next call to reuse.
    """
    reader = _Reader(text, known)
    parsed = _read(reader)
    if known and reader.unbalanced:  # Finding the bracket at fault takes a look at all of them.
        parsed = read_json(text)
    return parsed, reader.flawless


def _read(reader: "_Reader") -> Parsed:
    text = reader.text
    if fence := _FENCE.match(text):
        message = "This JSON is inside a Markdown code fence. Remove the first and last lines."
        return Parsed(None, (syntax(Span(*fence.span(1)), message),))
    try:
        root = reader.document()
    except LimitError as error:
        return Parsed(None, (error.problem,))
    except NotJsonError:
        return Parsed(None, tuple(reader.problems[:1]))
    return Parsed(root, tuple(sorted(reader.problems, key=lambda problem: problem.span)))


class _Reader(Scanner):
    def __init__(self, text: str, known: Mapping[int, Node]) -> None:
        super().__init__(text)
        self.known = known
        self.flawless: set[Node] = set()
        self.open: list[int] = []  # Where each enclosing bracket stands.
        self.closed: list[Span] = []

    def document(self) -> Node | None:
        if not self.peek():
            return None
        root = self.value()
        if char := self.peek():
            span = Span(self.at, self.at + 1)
            fix = None
            if char in ",]}" and not self.text[span.end :].strip():
                fix = replace(f"Remove `{char}`", *span, "")
            if root.kind != "missing":
                message = "The JSON value has already ended. Remove this, or a bracket before it."
                self.report(span, message, fix)
        return root

    def value(self) -> Node:
        if node := self.valid_string():
            return node
        start = self.at
        char = self.text[start]
        if char == "{":
            return self.mapping(start + 1)
        if char == "[":
            return self.array(start + 1)
        if char in QUOTES:
            value, closed = self.string(key=False)
            span = Span(start, self.at)
            return Node("string", span, value) if closed else Node("missing", span)
        return self.word()

    def enter(self, inside: int) -> int:
        start = self.at
        if len(self.open) == MAX_DEPTH:
            raise too_deep(Span(start, start + 1))
        self.open.append(start)
        self.at = inside
        return start

    def mapping(self, inside: int) -> Node:
        text, start = self.text, self.enter(inside)
        entries: list[Entry] = []
        comma = None
        while True:
            while plain := _PLAIN_ENTRY.match(text, self.at):
                node = Node("string", Span(*plain.span(3)), plain[4])
                entries.append(Entry(plain[2], Span(*plain.span(1)), node))
                self.at = plain.end()
                comma = self.at - 1
            if match := _KEY.match(text, self.at):
                self.at = match.end()
                key, span = match[1], Span(match.start(1) - 1, match.end(1) + 1)
                node = self.valid_string() or self.member_value(span)
                entries.append(Entry(key, span, node))
            elif entries and self.begins_bare_array(entries[-1].node):
                key, span, first = entries.pop()
                self.at = first.span.start
                self.bad_bracket(
                    span, f"`{shown(key)}` has a list with no opening `[`. Add it after `:`."
                )
                entries.append(Entry(key, span, self.array(self.at)))
            elif self.ends("}", comma):
                break
            else:
                entries.append(self.odd_entry())
            comma = self.comma(entries[-1].node)
            if comma is None and self.has_left():
                self.unclosed()
                break
        if len({entry[0] for entry in entries}) < len(entries):
            for problem in duplicate_keys(entries):
                self.add(problem)
        return Node("object", Span(start, self.at), None, entries)

    def begins_bare_array(self, value: Node) -> bool:
        """Whether items follow where a key should, and a `]` further on has nothing to close."""
        if (
            self.unbalanced
            or value.kind in ("array", "missing")
            or not _ITEM.match(self.text, self.at)
        ):
            return False
        return self.surplus["]"] > 0 and not self.surplus["}"]

    def odd_entry(self) -> Entry:
        start, before = self.at, self.mistakes
        if self.text[start] in QUOTES:
            key = self.string(key=True)[0]
        else:
            key = self.text[start : self.take(_BARE_KEY).end].rstrip('"')
            written = json.dumps(key, ensure_ascii=False)
            quoted = replace("Quote the key", start, self.at, written, mergeable=True)
            fix = quoted if self.text.startswith(":", self.at) else None
            self.report(Span(start, self.at), "A JSON key needs double quotes around it.", fix)
        span = Span(start, self.at)
        char = self.peek()
        if char == ":":
            self.at += 1
            return Entry(key, span, self.member_value(span))
        has_value = char not in ",]}" and not _KEY.match(self.text, self.at)
        self.at += char == "="
        if self.mistakes == before:
            colon = replace("Add `:`", span.end, self.at if char == "=" else span.end, ":")
            message = f"`{shown(key)}` needs a `:` and a value after it."
            self.report(span, message, colon if has_value else None)
        return Entry(key, span, self.member_value(span) if has_value else self.missing(span.end))

    def member_value(self, key: Span) -> Node:
        text = self.text
        # A string with a colon after it is the next key.
        if self.peek() not in ",]}" and not _KEY.match(text, self.at):
            return self.value()
        if not self.unbalanced and _KEY.match(text, self.at) and self.surplus["}"] > 0:
            self.bad_bracket(key, "This key has an object with no opening `{`. Add it after `:`.")
            return self.mapping(self.at)
        self.report(key, f"`{shown(text[key.start : key.end])}` has no value. Add one after `:`.")
        return self.missing(text.find(":", key.end, self.at) + 1 or key.end)

    def array(self, inside: int) -> Node:
        start = self.enter(inside)
        items: list[Node] = []
        comma = None
        while not self.ends("]", comma):
            if not _KEY.match(self.text, self.at):
                items.append(self.outer_item() if len(self.open) <= 2 else self.value())
            elif self.indent(self.at) > self.indent(start) or not self.waiting("{"):
                message = "A key needs an object around it. Add `{` before this one."
                self.bad_bracket(Span(self.at, self.at + 1), message)
                items.append(self.mapping(self.at))
            else:
                self.unclosed()
                break
            comma = self.comma(items[-1])
            if comma is None and self.has_left():
                self.unclosed()
                break
        return Node("array", Span(start, self.at), None, (), items)

    def outer_item(self) -> Node:
        before = self.mistakes
        if node := self.known.get(self.at):
            self.at = node.span.end
        else:
            node = self.value()
        if self.mistakes == before and not self.unbalanced:
            self.flawless.add(node)
        return node

    def comma(self, after: Node) -> int | None:
        """Pass the comma that follows a value, and give its place."""
        if self.text.startswith(",", self.at) or (char := self.peek()) == ",":
            self.at += 1
            return self.at - 1
        end = after.span.end
        if (
            char not in "]}"
            and end != self.broken_at
            and not self.unbalanced
            and not self.has_left()
        ):
            fix = replace("Add `,`", end, end, ",") if char in '"{[-0123456789' else None
            self.report(Span(end - 1, end), "A comma is missing after this value.", fix)
        return None

    def has_left(self) -> bool:
        """Whether the innermost bracket lacks its closer, and the next value lies outside it."""
        start, char = self.open[-1], self.text[self.at : self.at + 1]
        if self.unbalanced or char in "]}" or self.indent(self.at) > self.indent(start):
            return False
        return self.surplus[_CLOSER.get(self.text[start], "}")] < 0

    def ends(self, closer: str, comma: int | None) -> bool:
        """Whether the innermost bracket ends here, rightly or not. If so, leave it."""
        while (char := self.peek()) == ",":
            if self.at == self.open[-1] + 1 and not self.unbalanced and self.surplus[closer] < 0:
                self.unclosed()  # As in `"files": [,`.
                return True
            fix = replace("Remove `,`", self.at, self.at + 1, "")
            self.report(Span(self.at, self.at + 1), "This comma follows no value. Remove it.", fix)
            self.at += 1
        if char == closer:
            if comma is not None:
                fix = replace("Remove `,`", comma, comma + 1, "", mergeable=True)
                message = f"JSON allows no comma before `{closer}`. Remove it."
                self.report(Span(comma, comma + 1), message, fix)
        elif char in ("]", "}") and not self.closes_outer(char):
            span = Span(self.at, self.at + 1)
            fix = replace(f"Write `{closer}`", *span, closer, safe=False)
            self.bad_bracket(span, f"`{char}` is the wrong bracket here. Write `{closer}`.", fix)
        elif char in "]}" or (closer == "}" and char in "{["):
            self.unclosed()
            return True
        else:
            return False
        self.at += 1
        self.closed.append(Span(self.open.pop(), self.at))
        return True

    @cached_property
    def surplus(self) -> dict[str, int]:
        """How many more of each closer the whole text has than it needs."""
        bare = _QUOTED.sub("", self.text)
        return {closer: bare.count(closer) - bare.count(mate) for mate, closer in _CLOSER.items()}

    def closes_outer(self, char: str) -> bool:
        """Whether this closing bracket belongs to an outer value, rather than being a typo."""
        rest = self.text[self.at :]
        opener = "{" if char == "}" else "["
        return rest.count(char) - rest.count(opener) <= self.waiting(opener)

    def waiting(self, opener: str) -> int:
        """How many brackets of this kind are open."""
        return sum(self.text[start] == opener for start in self.open)

    def unclosed(self) -> None:
        start = self.open.pop()
        if self.unbalanced or (
            self.broken_at >= 0 and not self.text[self.broken_at :].strip(" \t\r\n,")
        ):
            self.unbalanced = True
            return
        # A bracket that was closed further left than it opened has taken its parent's closer.
        mismatched = (
            span.start
            for span in self.closed
            if span.start > start and self.indent(span.end - 1) < self.indent(span.start)
        )
        start = next(mismatched, start)
        opener = self.text[start]
        message = f"This `{opener}` is never closed. Add its `{_CLOSER.get(opener, '}')}`."
        self.bad_bracket(Span(start, start + 1), message)

    def indent(self, offset: int) -> int:
        # Only the near text is searched, so that a file on one line costs no more than others.
        near = self.text[max(offset - 200, 0) : offset + 1]
        line = near[line_at(near, len(near) - 1).start :]
        return len(line) - len(line.lstrip())
