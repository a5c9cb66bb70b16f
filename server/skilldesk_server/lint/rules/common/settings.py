"""Rules for a `skilldesk.toml` or a suppression comment that has no effect."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.suppression import comments_in


@rule("broken-config", Severity.WARNING)
def broken_config(file: LintFile[object]) -> Iterator[Hit]:
    """The `skilldesk.toml` that applies to this file has an error, so none of it is used.

    The editor says so on each file. `skilldesk check` shows the error itself instead.
    """
    if file.config.error and file.kind != "config":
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
