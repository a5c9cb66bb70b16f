"""Rules for the Markdown files that a skill leads to. Most are those of SKILL.md's own text."""

from collections.abc import Iterator

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Span, span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.links import dead_link, dead_path
from skilldesk_server.lint.rules.skill.local import local_file
from skilldesk_server.lint.rules.skill.modes import script_mode
from skilldesk_server.lint.rules.skill.safety import home_path, invisible_character, secret
from skilldesk_server.lint.rules.skill.variables import and_more, plugin_path, uses

__all__ = [
    "dead_link",
    "dead_path",
    "home_path",
    "invisible_character",
    "local_file",
    "plugin_path",
    "script_mode",
    "secret",
]

_FALLBACK = lazy(r"(?i)\bfalls? ?back|\b(?:unset|not set)\b|\bdefaults?(?: to|:)? `?\$")


@rule("placeholder", Severity.WARNING)
def placeholder(file: LintFile[Skill]) -> Iterator[Hit]:
    """A bundled page uses a variable such as `${CLAUDE_SKILL_DIR}`, which is not filled in there.

    The model reads the page as it is, and its shell has no such variable, so a command that it
    copies looks in `/`. Write paths from the skill's folder. A page that names it as a default, or
    says what happens when it is unset, is left alone. Prose about a variable for which the skill's
    scripts have a default is only `info`.
    """
    places = [each for each in uses(file) if not each["default"]]
    if places and not _FALLBACK.search(file.text, *line_at(file.text, places[0].start())):
        blocks, name = file.document.markdown.code_blocks, places[0][0].strip("${}")
        is_prose = not any(span_at(blocks, each.start()) for each in places)
        yield Hit(
            Span(*places[0].span()),
            f"Nothing fills in `{places[0][0]}` outside SKILL.md, and the shell finds it empty"
            f"{and_more(places)}; write the path from the skill's folder",
            severity=Severity.INFO if is_prose and _has_default(file, name) else None,
        )


def _has_default(file: LintFile[Skill], name: str) -> bool:
    forms = (f"{name}:-", f"{name}:=", f'"{name}", ', f"'{name}', ")
    scripts = (p for p in (file.home / "scripts").rglob("*") if p.suffix in (".sh", ".py"))
    texts = (load(path, file.files).text for path in scripts)
    return any(form in text for text in texts for form in forms)
