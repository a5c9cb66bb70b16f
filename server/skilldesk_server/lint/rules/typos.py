"""Finds misspelt keys in the JSON formats. Other unknown keys are allowed there."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import ALIASES
from skilldesk_schemas.syntax.nodes import Entry, Node, shown
from skilldesk_schemas.validation.schemas import Schema, Shape
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import rename, suggestion
from skilldesk_server.lint.rule import Hit
from skilldesk_server.lint.suggest import is_slip, typo_for

_ALIASES = frozenset(name for names in ALIASES.values() for name in names) - {"assertion"}
# No other rule looks into prose under these, so renaming a key to one brings no new finding.
_PROSE = (*ALIASES["assertions"], "prompt", "expected_output", "description", "text", "tags")
_meant_by = lru_cache(maxsize=1024)(typo_for)


class Typo(NamedTuple):
    """A key of the object `owner` that is probably a misspelling of `meant`."""

    owner: Node
    entry: Entry
    meant: str
    schema: Schema
    is_required: bool
    free: tuple[str, ...]  # The known keys that `owner` lacks.

    def report(self, severity: Severity | None = None) -> Hit:
        key, span, value = self.entry
        types = self.schema.get("type", value.kind)
        fits = value.kind in types or (value.kind == "number" and "integer" in types)
        texts = value.items or [value]
        safe = self.meant in _PROSE and all(t.kind == "string" and t.scalar.strip() for t in texts)
        # `exceptions` or `prompt2` may be the author's own word.
        safe = safe and is_slip(key, self.meant) and not key[-1].isdigit()
        fix = rename(self.entry, self.meant, self.free, quote='"', safe=safe)
        message = f"`{shown(key)}` is ignored; did you mean {suggestion(key, self.meant)}?"
        return Hit(span, message, fix if fits else None, severity)


def typos_in(shapes: Iterable[Shape]) -> Iterator[Typo]:
    for shape in shapes:
        node, properties = shape.node, shape.properties
        if "assertions" in properties:
            properties = properties | {"expected_behavior": properties["assertions"]}
        taken = {entry.key for entry in node.entries}
        for entry in node.entries:
            # With no value yet, the key is still being typed.
            if entry.key in properties or entry.key in _ALIASES or entry.node.kind == "missing":
                continue
            meant = _meant_by(entry.key, tuple(properties), 0.8)
            if meant and meant not in taken:
                free = tuple(key for key in properties if key not in taken)
                taken.add(meant)
                yield Typo(node, entry, meant, properties[meant], meant in shape.required, free)
