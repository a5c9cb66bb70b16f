"""Rules that report the parsers' problems, and give each a severity and documentation."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.nodes import Fix, Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule

_JSON = ("evals", "triggers")


@rule("syntax", Severity.ERROR)
def syntax(file: LintFile[object]) -> Iterator[Hit]:
    """The text is not valid YAML, JSON or TOML.

    The rest of the file is still checked. In frontmatter the usual cause is an unquoted `: `, as
    in `description: Use when: asked`; put the value in quotes.
    """
    hits = file.reported("syntax")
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
    """
    return file.reported("duplicate-key", Severity.WARNING if file.kind in _JSON else None)


@rule("limit", Severity.ERROR)
def limit(file: LintFile[object]) -> Iterator[Hit]:
    """The file is too large or too deeply nested to check. The message names the limit."""
    return file.reported("limit")


@rule("encoding", Severity.ERROR)
def encoding(file: LintFile[object]) -> Iterator[Hit]:
    """The file is not UTF-8, or begins with a byte order mark. Save it as plain UTF-8.

    In JSON the mark is a warning, since `skilldesk run` reads past it.
    """
    yield from file.reported("encoding")
    if file.bom:
        yield Hit(
            Span(0, 0),
            "This file begins with a byte order mark, which other tools refuse. "
            "Save it as UTF-8 without BOM",
            severity=Severity.WARNING if file.kind in _JSON else None,
        )


@rule("unreadable", Severity.ERROR)
def unreadable(file: LintFile[object]) -> Iterator[Hit]:
    """The file cannot be opened: it may be a dead link, or its permissions may forbid it."""
    return file.reported("unreadable")
