"""YAML to nodes, from PyYAML's events, with the scalars of the YAML 1.2 core schema."""

from typing import Any

import yaml

from skilldesk_schemas.limits import MAX_DEPTH, MAX_NUMBER_CHARS, MAX_YAML_NODES
from skilldesk_schemas.syntax import yaml_repairs
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import (
    Entry,
    LimitError,
    Node,
    NodeKind,
    Parsed,
    Problem,
    Span,
    duplicate_keys,
    number_too_long,
    too_deep,
)
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_schemas.syntax.repair import Draft, Repair
from skilldesk_schemas.syntax.yaml_text import events

_CORE_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, tuple[NodeKind, Any]] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), ("null", None)),
    **dict.fromkeys(("true", "True", "TRUE"), ("boolean", True)),
    **dict.fromkeys(("false", "False", "FALSE"), ("boolean", False)),
}
_NUMBER = lazy(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_IN_VALUE = lazy(r"quoted scalar|block scalar|anchor|alias|tag|flow")


def read_yaml(text: str, span: Span) -> Parsed:
    """Read `text[span]`. Every span in the result is an offset in the whole text."""
    draft = Draft(text, span)
    while True:
        builder = _Builder(draft)
        try:
            repair = builder.build()
        except LimitError as error:
            return Parsed(None, (draft.located(error.problem),))
        if repair is None or not draft.apply(repair):
            problems = sorted(draft.problems + builder.problems, key=lambda found: found.span)
            return Parsed(builder.root, tuple(problems))


class _Open:
    """A collection whose end has not come yet. Its offsets are the draft's."""

    def __init__(
        self, kind: NodeKind, start: int, flow: bool, anchor: str | None, count_before: int
    ) -> None:
        self.kind, self.start, self.flow, self.anchor = kind, start, flow, anchor
        self.count_before = count_before
        self.children: list[Node] = []
        self.height = 0


class _BadValueError(Exception):
    """The parser accepted the value at this offset, but no loader would."""


class _Builder:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.text = draft.text
        self.root: Node | None = None
        self.problems: list[Problem] = []
        self.open: list[_Open] = []
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # With its node count and height.
        self.count = 0
        self.last: Span | None = None  # The value just read, unless a key has come since.

    def build(self) -> Repair | None:
        """Read as far as the parser goes, and give the repair that would let it go further."""
        if odd := yaml_repairs.UNPRINTABLE.search(self.text):
            return yaml_repairs.unprintable(Span(*odd.span()), odd[0][0])
        # The parser drops a leading mark without counting it, which would shift every offset.
        if self.text.startswith("\ufeff"):
            return yaml_repairs.unprintable(Span(0, 1), "\ufeff")
        try:
            for event in events(self.text):
                self.take(event)
            return None
        except yaml.MarkedYAMLError as error:
            at = error.problem_mark.index if error.problem_mark else 0
            context = error.context_mark.index if error.context_mark else at
            if "depth" in (error.problem or ""):  # The parser looks ahead, and has its own limit.
                raise too_deep(Span(context, min(context + 1, len(self.text)))) from error
            repair = self.diagnose(min(at, len(self.text)), context, error.context or "")
        except _BadValueError as error:
            repair = self.diagnose(error.args[0], error.args[0], "")
        except (ValueError, yaml.YAMLError):  # A tag with escapes that are not UTF-8.
            repair = yaml_repairs.bad_line(self.text, max(self.text.find("%"), 0), [])
        while self.open:
            self.close(None)
        return repair

    def diagnose(self, at: int, context: int, doing: str) -> Repair:
        text = self.text
        context = min(context, len(text))
        if repair := yaml_repairs.tabs(text, at):
            return repair
        blocks = [outer.start for outer in self.open if not outer.flow]
        columns = [start - line_at(text, start).start for start in blocks]
        flow = next((outer.start for outer in self.open if outer.flow), None)
        if flow is not None:
            return yaml_repairs.bad_value(text, flow, at, columns)
        if "simple key" in doing and self.in_prose():
            return yaml_repairs.bad_value(text, blocks[-1], blocks[-1], columns[:-1])
        if "simple key" in doing:
            return yaml_repairs.bad_line(text, context, columns)
        start = context if _IN_VALUE.search(doing) else at
        line = line_at(text, start)
        if self.last and (
            self.last.end > line.start or yaml_repairs.continues(text, line, columns)
        ):
            return yaml_repairs.bad_value(text, self.last.start, at, columns)
        if self.last or not text[start : line.end].strip():
            return yaml_repairs.bad_line(text, start, columns)
        return yaml_repairs.bad_value(text, start, at, columns)

    def in_prose(self) -> bool:
        """Whether the innermost mapping is really a sentence that happens to hold a colon."""
        if len(self.open) < 2 or self.open[-1].kind != "object":
            return False
        children = self.open[-1].children
        return bool(children) and " " in str(children[0].scalar)

    def take(self, event: Any) -> None:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, yaml.ScalarEvent):
            self.scalar(event, Span(start, start + len(self.text[start:end].rstrip())))
        elif isinstance(event, yaml.CollectionStartEvent):
            self.check_tag(event)
            self.refuse_as_key(start)
            kind: NodeKind = "object" if isinstance(event, yaml.MappingStartEvent) else "array"
            self.open.append(_Open(kind, start, bool(event.flow_style), event.anchor, self.count))
            self.grow(1, 0, Span(start, start + 1))
            self.last = None
        elif isinstance(event, yaml.CollectionEndEvent):
            self.close(end if self.open[-1].flow else None)
        elif isinstance(event, yaml.AliasEvent):
            self.alias(event.anchor or "", Span(start, end))
        elif isinstance(event, yaml.DocumentStartEvent) and self.root:
            raise _BadValueError(start)

    def at_key(self) -> bool:
        parent = self.open[-1] if self.open else None
        return bool(parent and parent.kind == "object" and len(parent.children) % 2 == 0)

    def refuse_as_key(self, start: int) -> None:
        if self.at_key():
            raise _BadValueError(start)

    def check_tag(self, event: Any) -> None:
        tag = event.tag
        if tag and tag not in ("!", yaml_repairs.MISSING_TAG) and not tag.startswith(_CORE_TAG):
            raise _BadValueError(event.start_mark.index)

    def scalar(self, event: Any, span: Span) -> None:
        self.check_tag(event)
        self.grow(1, 0, span)
        is_key = self.at_key()
        kind: NodeKind = "string"
        value = event.value
        if event.tag == yaml_repairs.MISSING_TAG:
            kind, value = "missing", None
        elif not is_key and _is_typed(event):
            kind, value = _resolve(value, span)
        node = Node(kind, self.draft.original(*span), value)
        if event.anchor:
            self.anchors[event.anchor] = (node, 1, 0)
        self.attach(node, 0)
        self.last = None if is_key else span

    def alias(self, name: str, span: Span) -> None:
        if name not in self.anchors:
            raise _BadValueError(span.start)
        node, count, height = self.anchors[name]
        if node.kind != "string":
            self.refuse_as_key(span.start)
        self.grow(count, height, span)
        place = self.draft.original(*span)
        self.attach(Node(node.kind, place, node.scalar, node.entries, node.items), height)
        self.last = span

    def grow(self, count: int, height: int, span: Span) -> None:
        self.count += count
        if len(self.open) + height > MAX_DEPTH:
            raise too_deep(span)
        if self.count > MAX_YAML_NODES:
            limit = f"the limit of {MAX_YAML_NODES:,} values, with aliases expanded"
            raise LimitError(span, f"The YAML is over {limit}. Move the data to its own file.")

    def close(self, end: int | None) -> None:
        done = self.open.pop()
        children = done.children
        span = self.draft.original(done.start, done.start if end is None else end)
        if end is not None:
            self.last = Span(done.start, end)
        elif children:
            span = Span(span.start, max(span.start, children[-1].span.end))
        if done.kind == "array":
            node = Node("array", span, items=children)
        else:
            pairs = zip(children[::2], children[1::2], strict=False)
            entries = [Entry(str(key.scalar), key.span, value) for key, value in pairs]
            self.problems += duplicate_keys(entries)
            node = Node("object", span, entries=_merged(entries))
        if done.anchor:
            self.anchors[done.anchor] = (node, self.count - done.count_before, done.height + 1)
        self.attach(node, done.height + 1)

    def attach(self, node: Node, height: int) -> None:
        if self.open:
            parent = self.open[-1]
            parent.children.append(node)
            parent.height = max(parent.height, height)
        else:
            self.root = node


def _is_typed(event: Any) -> bool:
    if event.tag:
        return event.tag.removeprefix(_CORE_TAG) in ("int", "float", "bool", "null")
    return not event.style


def _resolve(source: str, span: Span) -> tuple[NodeKind, Any]:
    if source in _WORDS:
        return _WORDS[source]
    number = _NUMBER.fullmatch(source)
    if not number:
        return "string", source
    if number.lastgroup in ("decimal", "prefixed"):
        if len(source) > MAX_NUMBER_CHARS:
            raise number_too_long(span)
        return "number", int(source, 10 if number["decimal"] else 0)
    return "number", float(source if number["float"] else source.replace(".", ""))


def _merged(entries: list[Entry]) -> list[Entry]:
    """With `<<: *defaults` replaced by the entries it brings. The mapping's own keys win.

    This holds for every target, though Codex, Copilot CLI and pi do not follow a merge key.
    """
    own: list[Entry] = []
    brought: dict[str, Entry] = {}
    for entry in entries:
        sources = entry.node.items or [entry.node]
        if entry.key == "<<" and all(source.kind == "object" for source in sources):
            for source in reversed(sources):
                brought.update((inner.key, inner) for inner in source.entries)
        else:
            own.append(entry)
    for entry in own:
        brought.pop(entry.key, None)
    return [*brought.values(), *own]
