"""`evals.json` in any of its dialects, read into cases."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import entries_for, node_for
from skilldesk_schemas.formats.assertions import Assertion
from skilldesk_schemas.formats.case_checks import implied_checks, with_scripts, written_checks
from skilldesk_schemas.formats.conversation import opened_by, opening, turn_nodes
from skilldesk_schemas.formats.defaults import Defaults, read_defaults
from skilldesk_schemas.formats.fixtures import Copied, Fixture, Inline, read_fixtures
from skilldesk_schemas.syntax.json_moved import Moved, origin_of, shared_ends, shifted
from skilldesk_schemas.syntax.json_reader import reread_json
from skilldesk_schemas.syntax.nodes import Node, Problem, Span

_TGT_KEYS = ("prompt", "files", "setup")


class Case(NamedTuple):
    node: Node  # As it is written. `effective` has the keys that it inherits too.
    id: str  # Its position, counted from 1, when the author gave none.
    id_node: Node | None
    prompt: str | None
    assertions: tuple[Assertion, ...]
    fixtures: tuple[Fixture, ...]  # With the suite's, in the order they are copied.
    tgt: "Case | None" = None  # Its variant for the `tgt` conditions: another prompt or files.
    defaults: Defaults | None = None

    @property
    def effective(self) -> Node:
        """The case with the suite's `setup`, `files`, `sandboxMocks` and `mcpMocks` in it."""
        return self.defaults.under(self.node) if self.defaults else self.node

    def under(self, condition: str) -> "Case | None":
        """The variant of this case that runs under a condition. None if it has no such variant."""
        return self.tgt if condition.startswith("tgt") else self

    @property
    def all_fixtures(self) -> tuple[Fixture, ...]:
        """The input files written in the case and in its `tgt` variant, each once."""
        if self.tgt is None and self.defaults is None:
            return self.fixtures
        both = dict.fromkeys((*self.fixtures, *(self.tgt.fixtures if self.tgt else ())))
        return tuple(fixture for fixture in both if self.node.span.contains(fixture.span))

    @property
    def anchor(self) -> Span:
        """The span for a finding about the whole case: its id, or its opening brace."""
        start = self.node.span.start
        return self.id_node.span if self.id_node else Span(start, start + 1)


class Suite(NamedTuple):
    root: Node | None
    skill_name: str | None
    cases: tuple[Case, ...]
    problems: tuple[Problem, ...]
    defaults: Defaults | None = None

    @property
    def copied(self) -> list[Copied]:
        """The input files that come from the disk, each as often as it is written."""
        own = (fixture for case in self.cases for fixture in case.all_fixtures)
        shared = self.defaults.fixtures if self.defaults else ()
        return [fixture for fixture in (*shared, *own) if isinstance(fixture, Copied)]


# The last text and its flawless cases. A keystroke changes one, and the others are not read again.
_last: tuple[str, tuple[Case, ...]] = ("", ())


def read_evals(text: str) -> Suite:
    global _last
    kept = {case.node: case for case in _untouched(*_last, text)}
    parsed, flawless = reread_json(text, {node.span.start: node for node in kept})
    root = parsed.root
    if root is None:
        return Suite(None, None, (), parsed.problems)
    name = node_for(root, "skill_name", "string")
    cases = tuple(
        _placed(kept[node], position) if node in kept else _read_case(node, position)
        for position, node in enumerate(case_nodes(root), 1)
        if node.kind == "object"
    )
    _last = text, tuple(case for case in cases if case.node in flawless)
    # Applied after `_last` is kept, since an edit to a default changes cases that it never touched.
    defaults = None if cases and cases[0].node is root else read_defaults(root, text)
    if defaults:
        cases = tuple(_inheriting(case, defaults) for case in cases)
    cases = tuple(map(_with_scripts, cases))
    return Suite(root, name.scalar if name else None, cases, parsed.problems, defaults)


def _with_scripts(case: Case) -> Case:
    if not any(assertion.standard for assertion in case.assertions):
        return case
    assertions = tuple(with_scripts(a, case.prompt or "", case.fixtures) for a in case.assertions)
    return case._replace(assertions=assertions, tgt=case.tgt and _with_scripts(case.tgt))


def _inheriting(case: Case, defaults: Defaults) -> Case:
    fixtures = read_fixtures(defaults.under(case.node)) if defaults.fixtures else case.fixtures
    tgt = case.tgt and _inheriting(case.tgt, defaults)
    return case._replace(fixtures=fixtures, tgt=tgt, defaults=defaults)


def _untouched(old: str, cases: tuple[Case, ...], new: str) -> Iterator[Case]:
    """The cases whose text an edit left alone, moved to their new offsets."""
    head, tail = shared_ends(old, new)
    by = len(new) - len(old)
    for case in cases:
        start, end = case.node.span
        if end <= head:
            yield case
        elif start >= len(old) - tail:
            yield _moved(case, by) if by else case


def _moved(case: Case, by: int) -> Case:
    if case.tgt:
        return _read_case(Moved(case.node, by, {}), 0)
    parts: dict[Node, Node] = {}

    def part(node: Node) -> Node:
        moved = parts[origin_of(node)] = Moved(node, by, {})
        return moved

    return Case(
        Moved(case.node, by, parts),
        case.id,
        case.id_node and part(case.id_node),
        case.prompt,
        tuple([Assertion(part(a.node), *a[1:]) for a in case.assertions]),
        tuple([_moved_fixture(fixture, by) for fixture in case.fixtures]),
    )


def _moved_fixture(fixture: Fixture, by: int) -> Fixture:
    span = shifted(fixture.span, by)
    if isinstance(fixture, Inline):
        return Inline(fixture.path, span, fixture.content)
    to_span = fixture.to_span and shifted(fixture.to_span, by)
    return Copied(fixture.source, span, fixture.form, fixture.to, to_span)


def _placed(case: Case, position: int) -> Case:
    """Renumber a case that has no id of its own, since an edit may have changed its position."""
    if case.id_node or case.id == str(position):
        return case
    return case._replace(id=str(position), tgt=case.tgt and _placed(case.tgt, position))


def case_nodes(root: Node) -> list[Node]:
    if root.kind == "array":
        return list(root.items)
    # Beside `evals`, or under a rarer name, a list without prompts is about something else.
    usual = root.get("evals") or root.get("cases")
    lists = [
        entry.node
        for entry in entries_for(root, "evals")
        if entry.node.kind == "array"
        and (entry.node is usual or any(entries_for(item, "prompt") for item in entry.node.items))
    ]
    if lists:
        return [item for listed in lists for item in listed.items]
    return [root] if node_for(root, "prompt", "string") else []


def _read_case(node: Node, position: int) -> Case:
    id_node = node_for(node, "id", "string", "number")
    prompt = opening(node)
    of_turns = (a._replace(turn=n) for n, turn in turn_nodes(node) for a in written_checks(turn))
    return Case(
        node,
        _as_javascript_would(id_node.scalar) if id_node else str(position),
        id_node,
        prompt.scalar if prompt else None,
        (*of_turns, *written_checks(node)) or tuple(implied_checks(node)),
        read_fixtures(node),
        _read_tgt(node, position),
    )


def _read_tgt(case: Node, position: int) -> Case | None:
    """The case with each key of its `tgt` object in place of its own. None without such keys."""
    tgt = case.get("tgt")
    own = [e for e in tgt.entries if e.key in _TGT_KEYS and e.node.kind != "null"] if tgt else []
    if not own:
        return None
    own = [opened_by(entry, case) if entry.key == "prompt" else entry for entry in own]
    replaced = {"tgt", *(entry.key for entry in own)}
    kept = (entry for entry in case.entries if entry.key not in replaced)
    return _read_case(Node("object", case.span, None, (*kept, *own)), position)


def _as_javascript_would(value: str | float) -> str:
    """Other runners are written in JavaScript, where `1`, `1.0` and `"1"` are one id."""
    if isinstance(value, float) and math.isfinite(value) and value.is_integer():
        return str(int(value))
    return str(value)
