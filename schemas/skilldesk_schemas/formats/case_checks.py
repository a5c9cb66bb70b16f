"""Finds a case's checks: in its lists, under home-made keys, or in its expected output."""

import re
from collections.abc import Iterator, Sequence

from skilldesk_schemas.formats.aliases import ALIASES, entries_for, node_for
from skilldesk_schemas.formats.assertions import (
    Assertion,
    Command,
    Ungradable,
    expected_text,
    read_assertion,
)
from skilldesk_schemas.formats.fixtures import Fixture, Inline
from skilldesk_schemas.formats.home_made import is_operand
from skilldesk_schemas.formats.vocabulary import read_name, snake
from skilldesk_schemas.syntax.nodes import Entry, Node, Span, as_node, find
from skilldesk_schemas.syntax.patterns import lazy

# Keys of a case that hold checks, whether or not we can read them.
_HOME_MADE = lazy(
    r"(^|_)(asserts?|assertions?|expectations?|checks|criteria|rubrics?|graders?|scorers|validators)$"
    r"|^(should|expected)_(not_)?(contains?|include|mention|match)"
    r"|^(should|should_not|should_avoid|anti_patterns|fail_if)$|^(must|forbidden)(_|$)"
)
# Those whose items must each hold, unlike those of `fail_criteria`.
_LISTS = lazy(
    r"((expected|success|acceptance|pass|eval|evaluation|grading)_)?"
    r"(asserts?|checks|criteria|rubric|graders|validators)"
)
_PATH = lazy(r"(?<![\w./-])(?:\./)?(\w[\w./-]*)")


def written_checks(holder: Node) -> Iterator[Assertion]:
    for _, _, node in entries_for(holder, "assertions"):
        if node.kind == "array":
            yield from map(read_assertion, node.items)
        elif node.kind != "null":
            yield read_assertion(node)
    for entry in holder.entries:
        if entry.key not in ALIASES["assertions"] and _holds_checks(holder, entry):
            yield from _home_made(entry)
    if execution := node_for(holder, "execution", "object"):
        yield from written_checks(execution)


def _holds_checks(holder: Node, entry: Entry) -> bool:
    key, _, node = entry
    if not (node.items or node.entries or holder.string(key)):
        return False
    if key in ("expect", "expected"):
        return any(_names_a_check(each.key) for each in node.entries)
    return bool(_HOME_MADE.search(snake(key))) or _names_a_check(key)


def _names_a_check(key: str) -> bool:
    """Alone, `keywords` or `pattern` may just as well describe the case."""
    name = read_name(key)
    if name is None:
        return False
    return name.verb in ("contains", "exists") or bool(name.meanings & {"demand", "not", "reply"})


def _home_made(entry: Entry) -> Iterator[Assertion]:
    key, _, node = entry
    is_list = _LISTS.fullmatch(snake(key))
    if read_name(key):
        assertion = read_assertion(_alone(entry))
        yield assertion if assertion.standard else assertion._replace(text=key)
    elif is_list and "rubric" not in key and _is_named_claims(node):  # A rubric's may be levels.
        yield from (read_assertion(each.node) for each in node.entries)
    elif node.entries and (is_list or not _HOME_MADE.search(snake(key))):
        yield read_assertion(node)
    elif is_list and node.items and all(i.entries or " " in str(i.scalar) for i in node.items):
        yield from map(read_assertion, node.items)
    else:
        reason = f"`{key}` is not a list of checks that skilldesk knows"
        yield Assertion(node, Ungradable(reason), key)


def _is_named_claims(node: Node) -> bool:
    """As in `{"tone": "Is polite", "total": "Gives the total"}`."""
    return bool(node.entries) and all(
        " " in (node.string(key) or "")
        and not is_operand(key)
        and not re.search("type|description|fail|bad|avoid|poor|score|^[0-9]", key)
        for key, _, _ in node.entries
    )


def _alone(entry: Entry) -> Node:
    """An object of just this entry, so that a stored verdict says by itself what was checked."""
    return Node("object", Span(entry.key_span.start, entry.node.span.end), None, (entry,))


def with_scripts(assertion: Assertion, prompt: str, fixtures: Sequence[Fixture]) -> Assertion:
    """A home-made command ran in the skill's folder, so it brings the scripts that it names there.

    One that the agent is given, or is told about, is the agent's work.
    """
    check = assertion.check
    if not (assertion.standard and isinstance(check, Command)) or check.files:
        return assertion
    given = [f.path if isinstance(f, Inline) else f.to or f.source for f in fixtures]
    own = tuple(
        path
        for path in paths_in(check.run)
        if path.startswith(("scripts/", "evals/"))
        and "." in path
        and path.rpartition("/")[2] not in prompt
        and not any(f"/{place.strip('./')}/" in f"/{path}/" for place in given)
    )
    return assertion._replace(check=check._replace(files=own, files_guessed=bool(own)))


def paths_in(command: str) -> list[str]:
    return list(dict.fromkeys(_PATH.findall(command)))


def implied_checks(case: Node) -> Iterator[Assertion]:
    """What a case with no written check is graded on."""
    for holder in filter(None, (case, case.get("execution"))):
        for entry in entries_for(holder, "expected_output"):
            if expected_text(entry.node):
                yield read_assertion(_alone(entry))
                return
            if any(_names_a_check(each.key) for each in entry.node.entries):
                yield read_assertion(entry.node)
                return
    yield from _routing(case)


def _routing(case: Node) -> Iterator[Assertion]:
    """A case that names the skill under test, and the skill that its prompt should go to."""
    routing = case.get("routing") or case
    own, outcome = routing.string("target_skill"), find(routing, "target_present") or routing
    entry = outcome.entry("expected_selected_skill") or outcome.entry("expected_skill")
    if not own or entry is None or entry.node.kind not in ("string", "null"):
        return
    fallbacks = outcome.get("allowed_fallbacks")
    if fallbacks and (entry.node.scalar == own or any(i.scalar == own for i in fallbacks.items)):
        return
    check = {"id": "routing", "kind": "behavior", "method": "skill-read-required", "value": own}
    standard = check if entry.node.scalar == own else {**check, "negate": True}
    # Stored in the standard form, by whose method it is left out of an arm without the skill.
    node = as_node(standard, _alone(entry).span)
    yield read_assertion(node)._replace(standard=node)
