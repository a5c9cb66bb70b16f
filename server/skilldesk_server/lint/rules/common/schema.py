"""The rule that validates each file against its JSON Schema."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.validation.validate import Violation, validate, validate_evals
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule


@rule("schema", Severity.ERROR)
def schema(file: LintFile[object]) -> Iterator[Hit]:
    """A value has the wrong type or form, or a key it needs is absent.

    This is an error where the file is refused or a run cannot start, and a warning where the file
    still loads. A key that the schema does not know is never reported by this rule.
    """
    if file.root is None or file.kind not in ("skill", "evals", "triggers", "task"):
        return
    for violation in _violations(file, file.root):
        if not _is_explained_by_reader(file, violation):
            severity = None if violation.refused else Severity.WARNING
            yield Hit(violation.span, violation.message, severity=severity)


def _violations(file: LintFile[object], root: Node) -> list[Violation]:
    if file.kind == "task":
        return validate("task", root)
    if file.kind == "triggers":
        return validate("triggers", root)
    if file.kind == "skill":
        return [each for each in validate("frontmatter", root) if _concerns_us(each, file, root)]
    # Imported here, so that checking a SKILL.md never loads the JSON reader.
    from skilldesk_schemas.formats.evals import case_nodes
    from skilldesk_server.lint.rules.evals.keys import typos

    # A key that is absent because it is misspelt belongs to `unknown-key`.
    misspelt = {typo.owner.span for typo in typos(root) if typo.is_required}
    return [
        each._replace(refused=False) if _is_as_good_as_absent(each, file.text) else each
        for each in validate_evals(root, case_nodes(root), file.text)
        if each.keyword != "required" or each.value not in misspelt
    ]


def _is_as_good_as_absent(violation: Violation, text: str) -> bool:
    """Whether an optional key is merely empty, like `"files": null`, which a run can ignore."""
    is_optional = violation.path in (("id",), ("files",), ("assertions",), ("expectations",))
    return is_optional and text[slice(*violation.value)] in ("null", '""', "{}")


def _concerns_us(violation: Violation, file: LintFile[object], frontmatter: Node) -> bool:
    """False for an empty key, and for keys such as `name` that other rules check."""
    from skilldesk_server.lint.rules.skill.clients import reads

    if not violation.path or violation.path[0] in ("name", "description"):
        return False
    if not reads(file, str(violation.path[0])):
        return False  # `unsupported-key` has it, whatever its value.
    value = frontmatter.get(str(violation.path[0]))
    return value is not None and value.kind != "null"


def _is_explained_by_reader(file: LintFile[object], violation: Violation) -> bool:
    if not file.is_broken:
        return False
    start, end = violation.span
    return violation.keyword in ("required", "dependentRequired") or any(
        problem.span.start <= end and start <= problem.span.end for problem in file.problems
    )
