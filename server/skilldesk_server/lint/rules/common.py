"""Rules for every kind of file: the parsers' problems, the schema, and settings that do nothing."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.nodes import Fix, Node, Span
from skilldesk_schemas.validation.validate import Violation, validate, validate_evals
from skilldesk_server.lint.discovery import BUNDLED
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.respelling import respell
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.blanks import unfilled_blank as unfilled_blank
from skilldesk_server.lint.suppression import comments_in

_JSON = ("evals", "triggers", "web", "plugin", "hooks")
_LENIENT = (*_JSON, "openai")


def _severity(file: LintFile[object]) -> Severity | None:
    return Severity.WARNING if file.kind == "openai" else None  # Codex still loads the skill.


@rule("syntax", Severity.ERROR)
def syntax(file: LintFile[object]) -> Iterator[Hit]:
    """The text is not valid YAML, JSON or TOML.

    The rest of the file is still checked. In frontmatter the usual cause is an unquoted `: `, as
    in `description: Use when: asked`; put the value in quotes. For a target that repairs the
    slip, this is a warning.
    """
    hits = file.reported("syntax", _severity(file))
    return _merged(hits) if file.kind in _JSON else hits


def _merged(hits: Iterator[Hit]) -> Iterator[Hit]:
    """Make one finding of all a JSON file's comments, one of its trailing commas, and so on."""
    by_title: dict[str, list[tuple[Hit, Fix]]] = {}
    for hit in hits:
        if hit.fix and hit.fix.mergeable:
            by_title.setdefault(hit.fix.title, []).append((hit, hit.fix))
        else:
            yield hit
    for title, group in by_title.items():
        first = group[0][0]
        edits = tuple(edit for _, fix in group for edit in fix.edits)
        more = f" There are {len(group)} such places." if len(group) > 1 else ""
        safe = all(fix.safe for _, fix in group)
        yield Hit(first.span, first.message + more, Fix(title, edits, safe))


@rule("duplicate-key", Severity.ERROR)
def duplicate_key(file: LintFile[object]) -> Iterator[Hit]:
    """A key appears twice in one mapping, object or table.

    Strict YAML and TOML parsers refuse the file. In JSON this is a warning: the last value wins.
    So it is in frontmatter, for a target that loads the skill.
    """
    return file.reported("duplicate-key", Severity.WARNING if file.kind in _LENIENT else None)


@rule("limit", Severity.ERROR)
def limit(file: LintFile[object]) -> Iterator[Hit]:
    """The file is too large or too deeply nested to check. The message names the limit."""
    return file.reported("limit", _severity(file))


@rule("encoding", Severity.ERROR)
def encoding(file: LintFile[object]) -> Iterator[Hit]:
    """The file is not UTF-8, or begins with a byte order mark. Save it as plain UTF-8.

    In JSON the mark is a warning, since `skilldesk run` reads past it. In a SKILL.md, either
    fault is a warning for a target that loads the skill.
    """
    yield from file.reported("encoding")
    if file.bom and file.kind not in (*BUNDLED, "stray"):
        yield Hit(
            Span(0, 0),
            "This file begins with a byte order mark, which other tools refuse. "
            "Save it as UTF-8 without BOM",
            severity=Severity.WARNING if file.kind in _LENIENT else None,
        )


@rule("unreadable", Severity.ERROR)
def unreadable(file: LintFile[object]) -> Iterator[Hit]:
    """The file cannot be opened: it may be a dead link, or its permissions may forbid it."""
    return file.reported("unreadable")


@rule("schema", Severity.ERROR)
def schema(file: LintFile[object]) -> Iterator[Hit]:
    """A value has the wrong type or form, or a key it needs is absent.

    This is an error where the file is refused or a run cannot start, and a warning where the file
    still loads. A key that the schema does not know is never reported by this rule.
    """
    if file.root is None or file.kind not in ("skill", "evals", "triggers", "task", "web"):
        return
    for violation in _violations(file, file.root):
        if not _is_explained_by_reader(file, violation):
            severity = None if violation.refused else Severity.WARNING
            fix = respell(file.text, violation.span, violation.choices)
            yield Hit(violation.span, violation.message, fix, severity)


def _violations(file: LintFile[object], root: Node) -> list[Violation]:
    if file.kind == "task":
        from skilldesk_server.lint.rules.task.keys import unknown_keys, violations

        tables = {each.table.node.span for each in unknown_keys(root) if each.is_required}
        return [v for v in violations(root) if v.keyword != "required" or v.value not in tables]
    if file.kind == "triggers":
        return validate("triggers", root)
    if file.kind == "web":
        from skilldesk_server.lint.rules.web import violations_in

        return violations_in(file)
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
    return violation.keyword in ("required", "dependentRequired") or any(
        problem.span.touches(violation.span) for problem in file.problems
    )


@rule("broken-config", Severity.WARNING)
def broken_config(file: LintFile[object]) -> Iterator[Hit]:
    """The `skilldesk.toml` that applies to this file has an error, so none of it is used.

    The editor says so on each file. `skilldesk check` shows the error itself instead.
    """
    if file.config.error and file.kind not in ("config", *BUNDLED):
        yield Hit(Span(0, 0), f"{file.config.path} is not used: {file.config.error}")


@rule("unknown-rule", Severity.WARNING)
def unknown_rule(file: LintFile[object]) -> Iterator[Hit]:
    """A suppression comment or `[rules]` in `skilldesk.toml` names no rule, and so does nothing.

    A comment lists its ids in brackets: `# skilldesk: ignore[name-mismatch]` for one line, or
    `# skilldesk: ignore-file[name-mismatch]` for the file.
    """
    named: list[tuple[str, Span]] = []
    for comment in comments_in(file):
        named += comment.ids
        if not comment.ids:
            forms = "`skilldesk: ignore[RULE]` or `skilldesk: ignore-file[RULE]`"
            yield Hit(comment.span, f"This comment hides nothing; write {forms}")
    if file.kind == "config" and file.root and (table := file.root.get("rules")):
        named += [(entry.key, entry.key_span) for entry in table.entries]
    if named:
        from skilldesk_server.lint import catalogue

        known = catalogue.catalogue()
        yield from (catalogue.unknown_rule(id, span) for id, span in named if id not in known)
