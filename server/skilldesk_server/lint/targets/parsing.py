"""Parses frontmatter as one client does: with its parser's quirks, its repair and its fallback."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import yaml

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Entry, Node, Span, find
from skilldesk_schemas.syntax.yaml_reader import read_yaml
from skilldesk_schemas.syntax.yaml_repairs import UNPRINTABLE
from skilldesk_schemas.syntax.yaml_text import events
from skilldesk_server.lint.targets.clients import Loader


class Flaw(NamedTuple):
    line: int  # Counted from 0 within the frontmatter.
    advice: str = "This line is not valid YAML; put its value in quotes"


class Reading(NamedTuple):
    """What a client makes of the frontmatter. The spans of `root` are offsets in `text`."""

    way: Literal["as written", "repaired", "lines", "failed"]
    text: str
    root: Node | None
    flaws: tuple[Flaw, ...] = ()  # Why it could not be parsed, even after a repair.

    def kind_of(self, key: str) -> str:
        """In the words of `Loader.refused`."""
        node = find(self.root, *key.split("."))
        if node is None:
            return "absent"
        source = self.text[slice(*node.span)]
        if node.kind == "array":
            return "array" if all(item.kind == "string" for item in node.items) else "mixed"
        if node.kind == "null" and source:
            return "word"
        if node.kind != "string":
            return node.kind
        if source.startswith("{"):  # As in `{{name}}`, which our reader has put in quotes.
            return "object"
        if re.fullmatch(r"\d{4}-\d\d-\d\d", source):
            return "date"
        return "string" if node.scalar.strip() else "blank"

    def refused(self, loader: Loader) -> list[str]:
        """The keys whose value, or whose absence, makes the client drop the skill."""
        return [key for key, kinds in loader.refused.items() if self.kind_of(key) in kinds.split()]


def read_as(loader: Loader, block: str) -> Reading:
    block = re.sub(r"\r\n?", "\n", block).rstrip()
    if loader.overlooked:
        block = re.sub(loader.overlooked, "", block)
    reading = _parse(loader, block)
    if loader.repair and (reading.flaws or (loader.repairs_types and reading.refused(loader))):
        repaired = _parse(loader, loader.repair(block))
        if reading.flaws or (repaired.text != block and not repaired.flaws):
            reading = repaired if repaired.flaws else repaired._replace(way="repaired")
    if loader.fallback == "lines" and (reading.flaws or reading.refused(loader)):
        lines = re.finditer(r"(?im)^[ \t]*(name|description)[ \t]*:(.*)", block)
        nowhere = Span(0, 0)
        keys = [Entry(line[1].lower(), nowhere, Node("string", nowhere, line[2])) for line in lines]
        return Reading("lines", block, Node("object", nowhere, entries=keys))
    return reading


def _parse(loader: Loader, text: str) -> Reading:
    parsed = read_yaml(text, Span(0, len(text)))
    faults = list(_faults(loader, text))
    if faults:  # A parser stops at the first, and our reader knows where the others are.
        faults += [(each.span.start, "") for each in parsed.problems if each.rule == "syntax"]
    if loader.unique_keys is None:
        faults += [
            (each.span.start, "") for each in parsed.problems if each.rule == "duplicate-key"
        ]
    for *path, key in (each.split(".") for each in loader.unique_keys or ()):
        if owner := find(parsed.root, *path):
            faults += [(each.key_span.start, "") for each in owner.entries if each.key == key][1:]
    ends = [each.end() for each in re.finditer("\n", text)]
    lines = ((bisect_right(ends, at), advice) for at, advice in faults)
    flaws = tuple(Flaw(line, advice) if advice else Flaw(line) for line, advice in lines)
    return Reading("failed" if flaws else "as written", text, parsed.root, flaws)


def _faults(loader: Loader, text: str) -> Iterator[tuple[int, str]]:
    """The offset at which the client's parser stops, with advice if ours would go on."""
    if odd := UNPRINTABLE.search(text):
        yield odd.start(), ""
        return
    anchors: set[str | None] = set()
    parents: list[Any] = []
    documents = 0
    try:
        for event in events(text):
            start, end = event.start_mark.index, event.end_mark.index
            documents += isinstance(event, yaml.DocumentStartEvent)
            tag, anchor = getattr(event, "tag", None) or "", getattr(event, "anchor", None)
            is_dangling = isinstance(event, yaml.AliasEvent) and anchor not in anchors
            is_odd_tag = tag.startswith("!") and not loader.tags
            if is_dangling or is_odd_tag or documents > 1 or len(parents) > MAX_DEPTH:
                yield start, ""
                return
            anchors.add(anchor)
            is_enclosed = getattr(event, "style", None) in ("'", '"')
            if isinstance(event, yaml.CollectionStartEvent):
                parents.append(event)
            elif isinstance(event, yaml.CollectionEndEvent):
                opening = parents.pop()
                start, is_enclosed = opening.start_mark.index, opening.flow_style
            if loader.strict_layout and is_enclosed and parents and not parents[-1].flow_style:
                yield from _layout(text, Span(start, end), parents[-1].start_mark.column)
    except (ValueError, yaml.YAMLError) as error:
        mark = getattr(error, "problem_mark", None)
        yield (mark.index if mark else 0), ""


def _layout(text: str, value: Span, column: int) -> Iterator[tuple[int, str]]:
    """What YAML 1.2 forbids around quotes and brackets, though many parsers take it."""
    if shallow := re.compile(rf"\n {{,{column}}}[^\s\]}}#]").search(text, *value):
        yield shallow.end() - 1, "This line continues the value above; indent it more than its key"
    if text.startswith("#", value.end):
        yield value.end, "A comment needs a space before its `#`"
