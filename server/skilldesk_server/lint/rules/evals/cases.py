"""What every case needs in order to run, and to give the run something to grade."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from skilldesk_schemas.formats.aliases import ALIASES, entries_for, node_for
from skilldesk_schemas.formats.assertions import FILE_METHODS, TYPES, Assertion, Ungradable
from skilldesk_schemas.formats.evals import Case, Suite, case_nodes
from skilldesk_schemas.formats.vocabulary import read_name
from skilldesk_schemas.syntax.nodes import Span, replace
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_schemas.validation.validate import validate_evals
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules import drafts
from skilldesk_server.lint.rules.dialect import is_for_another_runner, share_an_own_key
from skilldesk_server.lint.rules.evals.keys import typos
from skilldesk_server.lint.suggest import typo_for

_NEEDS = dict.fromkeys(FILE_METHODS, "path") | {"regex-match": "pattern", "command": "run"}
_HABIT = 3  # So many cases with one unknown check are a convention, and no slip.

unreviewed_draft = drafts.unreviewed_draft  # Shared with trigger files.


@rule("no-cases", Severity.WARNING)
def no_cases(file: LintFile[Suite]) -> Iterator[Hit]:
    """The file holds no case, so a run has nothing to grade. An empty file is an error."""
    root = file.root
    if file.document.cases or file.is_broken:
        return
    if any(typo.meant in ("evals", "cases") for typo in typos(root)):
        return
    advice = 'write `{"evals": [{"id": 1, "prompt": "..."}]}`'
    if root is None:
        yield Hit(Span(0, 0), f"This file is empty; {advice}", severity=Severity.ERROR)
        return
    listed = root.get("evals") or root.get("cases") or root
    # Any other type, or a list of something else, belongs to `schema`.
    if (listed.kind == "array" and not listed.items) or (listed is root and root.kind == "object"):
        start = listed.span.start
        yield Hit(Span(start, start + 1), f"skilldesk finds no case to run here; {advice}")


@rule("duplicate-id", Severity.ERROR)
def duplicate_id(file: LintFile[Suite]) -> Iterator[Hit]:
    """Two cases have the same `id`, so their results could not be told apart.

    Ids are compared as text: `1`, `1.0` and `"1"` are the same. A case without an id goes by its
    position, counted from 1.
    """
    first: dict[str, int] = {}
    for position, case in enumerate(file.document.cases, 1):
        if case.id_node is None and (file.is_broken or case.prompt is None):
            continue  # It may be half-typed, or no case at all.
        earlier = first.setdefault(case.id, position)
        if earlier != position:
            message = f"Case {earlier} already has the id `{case.id}`; give this one its own"
            yield Hit(case.anchor, message)


@rule("missing-prompt", Severity.ERROR)
def missing_prompt(file: LintFile[Suite]) -> Iterator[Hit]:
    """A case has no `prompt`, so there is nothing to send to the agent.

    Where no case has one, the file gets one finding. It is only `info` in a file that is written
    for another runner, which may have its own word for the prompt, or send a blank one on purpose.
    """
    cases = file.document.cases
    misspelt = {typo.owner for typo in typos(file.root) if typo.meant == "prompt"}
    lacking = [case for case in cases if _lacks_prompt(case) and case.node not in misspelt]
    if file.is_broken:
        return
    if len(lacking) == len(cases) > 1:
        message = "No case has a `prompt`, so skilldesk cannot run this file"
        known = {*load_schema("evals", part="case")["properties"], *chain(*ALIASES.values())}
        is_own = share_an_own_key([case.node for case in cases], known)
        yield Hit(lacking[0].anchor, message, severity=Severity.INFO if is_own else None)
        return
    for case in lacking:
        blank = node_for(case.node, "prompt", "string")
        if blank and is_for_another_runner(file.document):
            message = "skilldesk cannot run a case whose prompt is blank"
            yield Hit(blank.span, message, severity=Severity.INFO, is_habit=True)
            continue
        what = "This prompt is blank" if blank else "This case has no `prompt`"
        yield Hit(blank.span if blank else case.anchor, f"{what}; add what the user would say")


def _lacks_prompt(case: Case) -> bool:
    if case.prompt:
        return case.prompt.isspace()
    return case.node.get("prompt") is None  # An empty or ill-typed one belongs to `schema`.


@rule("no-checks", Severity.WARNING)
def no_checks(file: LintFile[Suite]) -> Iterator[Hit]:
    """A case has no assertion and no `expected_output`, so a run of it can neither pass nor fail.

    Add `"assertions": ["The reply gives the total"]`. Where no case has any, the file gets one
    finding.
    """
    if file.is_broken:
        return
    cases, graded = file.document.cases, (*ALIASES["assertions"], "expected_output")
    misspelt = {typo.owner for typo in typos(file.root) if typo.meant in graded}
    lacking = [case for case in cases if _lacks_checks(case) and case.node not in misspelt]
    whole = len(lacking) == len(cases) > 1
    for case in lacking[:1] if whole else lacking:
        subject = "No case has anything" if whole else "This case has nothing"
        yield Hit(case.anchor, f"{subject} to grade; add `assertions`")


def _lacks_checks(case: Case) -> bool:
    if case.assertions or not (case.prompt or "").strip():
        return False
    usual = (e for e in entries_for(case.node, "assertions") if e.key in ALIASES["assertions"][:2])
    return all(entry.node.kind == "array" for entry in usual)  # Else `schema` reports it.


@rule("ungraded-check", Severity.WARNING)
def ungraded_check(file: LintFile[Suite]) -> Iterator[Hit]:
    """A run cannot grade this check, and reports it as `ungraded`.

    Its type is unknown, a key is missing, or it has a key that the check would drop. For
    `{"type": "word_count", "max": 50}` write a claim in words for the judge, or a `command`.
    It is only `info` for a type of the author's own, where three cases share the check, or where
    the file is written for another runner.
    """
    found = [
        (case, assertion, assertion.check.reason)
        for case in file.document.cases
        for assertion in case.assertions
        if isinstance(assertion.check, Ungradable) and case.prompt
    ]
    if not found or file.root is None or file.is_broken:
        return
    misspelt = {node for typo in typos(file.root) for node in (typo.owner, typo.entry.node)}
    faults = [each.span for each in validate_evals(file.root, case_nodes(file.root), file.text)]
    cases_with = Counter(reason for _, reason in {(c.node.span, why) for c, _, why in found})
    is_foreign = is_for_another_runner(file.document)
    for case, assertion, reason in found:
        node = assertion.node
        if node not in misspelt and not any(map(node.span.contains, faults)):
            is_own = is_foreign or cases_with[reason] >= _HABIT
            # With a `pattern`, a known check was likely meant.
            form = None if node.get("pattern") else node.string("type")
            form = form or (None if node.get("method") else node.string("kind"))
            is_own_type = form and form not in TYPES and not typo_for(form, TYPES, 0.92)
            yield _near_miss(assertion) or Hit(
                _place(case, assertion),
                f"Never graded: {reason}. Write a claim in words, or a known check",
                severity=Severity.INFO if is_own or is_own_type else None,
                is_habit=is_own,
            )


def _near_miss(assertion: Assertion) -> Hit | None:
    form = assertion.node.get("type")
    if form is None or form.kind != "string":
        return None
    # A looser match would offer `file-exists` for `file_not_exists`.
    meant = None if form.scalar in TYPES else typo_for(form.scalar, _NEEDS, 0.92)
    if meant is None or read_name(form.scalar) or not assertion.node.string(_NEEDS[meant]):
        return None
    fix = replace(f"Change to `{meant}`", *form.span, f'"{meant}"', safe=False)
    return Hit(form.span, f"`{form.scalar}` is never graded; did you mean `{meant}`?", fix)


def _place(case: Case, assertion: Assertion) -> Span:
    node = assertion.node
    if cause := node.get("type") or node.get("threshold") or node.get("method"):
        return cause.span
    entry = next((e for e in case.node.entries if e.node is node), None) or node.entry("check")
    entry = entry or next((e for e in node.entries if e.key_span.start == node.span.start), None)
    return entry.key_span if entry else Span(node.span.start, node.span.start + 1)
