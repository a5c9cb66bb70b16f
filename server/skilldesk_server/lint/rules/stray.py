"""Rules for Markdown that is meant as a skill, but is not called `SKILL.md`."""

from collections.abc import Iterator

from skilldesk_schemas.syntax.lines import line_at
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.targets.clients import CLIENTS, listed
from skilldesk_server.lint.targets.locations import location_of, pi_reads


@rule("skill-location", Severity.ERROR)
def flat_file(file: LintFile[object]) -> Iterator[Hit]:
    """A skill is a file such as `.claude/skills/pdf.md`, and has no folder of its own.

    Move it to `pdf/SKILL.md`. Only pi reads such a file, in its own folder. With no target, this
    is a warning.
    """
    if file.path.parent.name == "skills":
        name = quotable(file.path.stem)
        yield from _missed(file, f"A skill needs a folder; move this file to `{name}/SKILL.md`")


@rule("file-name", Severity.ERROR)
def misnamed_file(file: LintFile[object]) -> Iterator[Hit]:
    """A folder in `skills` has no `SKILL.md`, but a `Skill.md`, a `SKILLS.md` or the like.

    With no target, this is a warning.
    """
    if file.path.parent.name != "skills":
        name = quotable(file.path.name)
        yield from _missed(file, f"Clients look for exactly `SKILL.md`; rename `{name}`")


def _missed(file: LintFile[object], message: str) -> Iterator[Hit]:
    location, targets = location_of(file.path), file.config.targets
    owner = location.owner if location else None
    readers = targets or ([owner] if owner else [])
    missing = [CLIENTS[each].title for each in readers if each != "pi" or not pi_reads(file.path)]
    if missing:
        who = listed(missing)
        message += f". {f'T{who[1:]}' if who.startswith('the ') else who} will not find the skill"
    if missing or not readers:
        yield Hit(line_at(file.text, 0), message, severity=None if targets else Severity.WARNING)
