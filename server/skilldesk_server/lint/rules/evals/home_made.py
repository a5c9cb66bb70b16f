"""Checks in their author's own vocabulary, which a run reads as standard ones."""

import json
from collections.abc import Iterator

from skilldesk_schemas.formats.assertions import Assertion, Check, Command
from skilldesk_schemas.formats.checkers import brought_files
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.syntax.nodes import Edit, Fix, Node, Span, descendants
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


@rule("home-made-check", Severity.INFO)
def home_made_check(file: LintFile[Suite]) -> Iterator[Hit]:
    """A check is written in a vocabulary of its own, and a run grades it as a standard one.

    `{"type": "contains", "value": "total"}` is read as
    `{"type": "regex-match", "pattern": "total", "flags": "i"}`. The fix writes that out, and
    changes no verdict. It is unsafe only because a runner of your own may need the old words.
    """
    if file.is_broken:
        return
    for case in file.document.cases:
        for assertion in case.assertions:
            if assertion.standard and case.prompt:
                standard = assertion.standard.plain() | _found_files(assertion.check, file)
                written = json.dumps(standard, ensure_ascii=False)
                edits = _edits(case, assertion, written.encode(errors="backslashreplace").decode())
                fix = Fix("Write it in the standard form", edits, safe=False) if edits else None
                yield Hit(_place(assertion.node), _message(assertion.standard), fix, is_habit=True)


def _found_files(check: Check, file: LintFile[Suite]) -> dict[str, list[str]]:
    if not (isinstance(check, Command) and check.files_guessed):
        return {}
    layout = layout_of(file.path, file.document.skill_name, file.files)
    return {"files": found} if (found := brought_files(check, layout, file.files)) else {}


def _message(standard: Node) -> str:
    form = standard.string("type") or standard.string("method")
    reading = f"`{form}`" if form else "a claim for the judge"
    return f"This home-made check is read as {reading}{', negated' * bool(standard.get('negate'))}"


def _place(node: Node) -> Span:
    if name := node.get("type"):
        return name.span
    return (node.entry("check") or node.entries[0]).key_span


def _edits(case: Case, assertion: Assertion, written: str) -> tuple[Edit, ...]:
    span = assertion.node.span
    # A key of the case, such as `must_contain`, moves into the list of assertions beside it.
    for holder in descendants(case.node):
        for index, (key, key_span, node) in enumerate(holder.entries):
            if key_span.start == span.start:
                # `routing` says more than is graded, so it stays.
                return _moved(holder, index, written) if assertion.node.entry(key) else ()
            if node.span == span and key not in ("assertions", "expectations"):
                return _moved(holder, index, written)
    return (Edit(span, written),)


def _moved(holder: Node, index: int, written: str) -> tuple[Edit, ...]:
    entries, listed = holder.entries, holder.get("assertions")
    own = Span(entries[index].key_span.start, entries[index].node.span.end)
    if listed is None:
        return (Edit(own, f'"assertions": [{written}]'),)
    if listed.kind != "array":
        return ()
    if index:
        removed = Span(entries[index - 1].node.span.end, own.end)
    else:
        removed = Span(own.start, entries[1].key_span.start)
    end = listed.items[-1].span.end if listed.items else listed.span.start + 1
    added = Edit(Span(end, end), f", {written}" if listed.items else written)
    return tuple(sorted((Edit(removed, ""), added)))
