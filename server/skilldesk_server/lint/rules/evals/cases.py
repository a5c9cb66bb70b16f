"""What every case needs in order to run."""

from collections.abc import Iterator

from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.keys import typos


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

    Where no case has one, the file is probably meant for another tool, and gets one finding.
    """
    cases = file.document.cases
    misspelt = {typo.owner for typo in typos(file.root) if typo.meant == "prompt"}
    lacking = [case for case in cases if _lacks_prompt(case) and case.node not in misspelt]
    if file.is_broken:
        return
    if len(lacking) == len(cases) > 1:
        message = "No case has a `prompt`, so skilldesk cannot run this file"
        yield Hit(lacking[0].anchor, message)
        return
    for case in lacking:
        blank = node_for(case.node, "prompt", "string")
        what = "This prompt is blank" if blank else "This case has no `prompt`"
        yield Hit(blank.span if blank else case.anchor, f"{what}; add what the user would say")


def _lacks_prompt(case: Case) -> bool:
    if case.prompt:
        return case.prompt.isspace()
    return case.node.get("prompt") is None  # An empty or ill-typed one belongs to `schema`.
