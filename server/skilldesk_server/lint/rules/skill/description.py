"""Each client's limits on `description` and `compatibility`."""

import re
from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import client_of, reads
from skilldesk_server.lint.rules.skill.fields import Field, text_of

MAX_DESCRIPTION_CHARS = 1024
_MAX_LISTING_CHARS = 1536
_MAX_COMPATIBILITY_CHARS = 500
_TAG = re.compile(r"</?[A-Za-z][^<>]*>")


@rule("description-length", Severity.ERROR)
def description_length(file: LintFile[Skill]) -> Iterator[Hit]:
    """`description` is longer than 1,024 characters, so clients refuse it or cut it.

    Characters are code points, counted after YAML has folded the lines. The line end that closes
    a `|` or `>` block counts too; `|-` and `>-` leave it out. Claude Code cuts `description` and
    `when_to_use` together at 1,536. For a target that only cuts, this is a warning.
    """
    field = text_of(file, "description")
    size = len(field.value) if field else 0
    limit = _MAX_LISTING_CHARS if file.config.target == "claude-code" else MAX_DESCRIPTION_CHARS
    if field and size > limit:
        yield _too_long(file, "description", field, limit, client_of(file).long_description)
        return
    more = text_of(file, "when_to_use")
    if more and reads(file, "when_to_use") and size + len(more.value) > _MAX_LISTING_CHARS:
        excess = more.value[_MAX_LISTING_CHARS - size :]
        yield Hit(
            _tail(file.text, more.node.span, excess),
            f"Claude Code shows only {_MAX_LISTING_CHARS:,} characters of `description` and "
            f"`when_to_use` together; cut {len(excess):,}",
            severity=Severity.WARNING,
        )


@rule("compatibility-length", Severity.ERROR)
def compatibility_length(file: LintFile[Skill]) -> Iterator[Hit]:
    """`compatibility` is longer than the open spec's 500 characters.

    Move the details to the body. For a target that does not act on the key, this is a warning.
    """
    field = text_of(file, "compatibility")
    if field and len(field.value) > _MAX_COMPATIBILITY_CHARS:
        severity = client_of(file).long_compatibility
        yield _too_long(file, "compatibility", field, _MAX_COMPATIBILITY_CHARS, severity)


@rule("description-tag", Severity.ERROR)
def description_tag(file: LintFile[Skill]) -> Iterator[Hit]:
    """`description` holds an XML tag, which the Claude API refuses.

    Write `a FILE`, not `a <file>`. This is checked only for the target `claude-api`.
    """
    field = text_of(file, "description")
    if file.config.target == "claude-api" and field and _TAG.search(field.value):
        tag = _TAG.search(file.text, *field.node.span)
        yield Hit(
            Span(*tag.span()) if tag else field.node.span,
            "The Claude API refuses XML tags in `description`; remove the angle brackets",
        )


def _too_long(file: LintFile[Skill], key: str, field: Field, limit: int, severity: Severity) -> Hit:
    size = len(field.value)
    return Hit(
        _tail(file.text, field.node.span, field.value[limit:]),
        f"`{key}` has {size:,} characters and the limit is {limit:,}; cut {size - limit:,}",
        severity=severity,
    )


def _tail(text: str, value: Span, excess: str) -> Span:
    """Where `excess` is written. Folding changes white space only, so count all else."""
    source = text[slice(*value)].rstrip()
    end = len(source) - source.startswith(("'", '"'))
    start, left = end, max(1, len("".join(excess.split())))
    while left and start:
        start -= 1
        left -= not source[start].isspace()
    return Span(value.start + start, value.start + end)
