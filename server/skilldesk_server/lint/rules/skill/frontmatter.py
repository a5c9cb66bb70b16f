"""The file and its frontmatter as a whole, and the two keys that every skill needs."""

from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import client_of
from skilldesk_server.lint.rules.skill.fields import misspelt_keys, text_of
from skilldesk_server.lint.rules.skill.values import lost_text

_REQUIRED = {
    "name": "the name of the skill's folder",
    "description": "what the skill does and when to use it",
}


@rule("file-name", Severity.WARNING)
def file_name(file: LintFile[Skill]) -> Iterator[Hit]:
    """The file is `skill.md`, not `SKILL.md`.

    The spec's validator takes either, but clients look for the name in capitals, and miss the
    skill wherever letter case counts.
    """
    if file.path.name != "SKILL.md":
        message = f"Clients look for `SKILL.md` in capitals; rename `{file.path.name}`"
        yield Hit(line_at(file.text, 0), message, severity=client_of(file).lowercase_file)


@rule("frontmatter", Severity.ERROR)
def frontmatter(file: LintFile[Skill]) -> Iterator[Hit]:
    """The file does not open with YAML keys between two `---` lines.

    The first `---` must be the very first line, or clients read the whole file as body. For the
    target `claude-code`, which loads such a skill without its keys, this is a warning.
    """
    return file.reported("frontmatter", client_of(file).no_description)


@rule("loose-fence", Severity.WARNING)
def loose_fence(file: LintFile[Skill]) -> Iterator[Hit]:
    """A `---` of the frontmatter is indented, too long, or shares its line with other text.

    The spec's validator accepts `license: MIT---`, but a client that reads by lines finds no
    frontmatter. Put `---` on a line of its own.
    """
    return file.reported("loose-fence")


@rule("required-field", Severity.ERROR)
def required_field(file: LintFile[Skill]) -> Iterator[Hit]:
    """`name` or `description` is absent, blank, or not text.

    The open spec requires both, and most clients skip a skill that has no description. The
    targets `claude-code` and `codex` need no `name`.
    """
    if file.root is None:
        return
    client = client_of(file)
    for key, advice in _REQUIRED.items():
        entry = file.root.entry(key)
        if file.is_broken and not file.root.string(key):
            continue  # Most likely what the syntax error left of it.
        severity = client.no_description
        if entry and entry.node.kind in ("array", "object"):
            message = f"`{key}` must be text; put its value in quotes"
            yield Hit(entry.key_span, message, severity=severity)
        elif key == "name" and not client.needs_name:
            continue
        elif entry is None:
            if key not in misspelt_keys(file).values():
                message = f"There is no `{key}`; add one with {advice}"
                yield Hit(Span(0, len("---")), message, severity=severity)
        elif (field := text_of(file, key)) and not (field.value.strip() or lost_text(file, entry)):
            yield Hit(entry.key_span, f"`{key}` is empty; write {advice}", severity=severity)
