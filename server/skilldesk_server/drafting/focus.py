"""The sections that drafts start from."""

from difflib import get_close_matches

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import listed
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.sections import every_section, split_sections
from skilldesk_schemas.syntax.nodes import find
from skilldesk_server.drafting.subject import Subject


def focus_of(subject: Subject, options: Options, files: Files) -> tuple[tuple[str, ...], str]:
    """Their headings, and a sentence on why these. With none, the model looks for gaps itself."""
    text, cases = subject.skill.text, subject.suite.cases
    if options.sections:
        return tuple(_named(name, text) for name in options.sections), ""
    headings = [section.name for section in split_sections(text)]
    if not cases:
        return tuple(headings), ""
    lists = [find(case.node, "metadata", "covers") for case in cases]
    covered = {item.scalar for each in lists if each for item in each.items}
    if all(lists) and (rest := [heading for heading in headings if heading not in covered]):
        return tuple(rest), f"Starting from the sections that no case `covers`: {listed(rest)}."
    return (), ""


def _named(written: str, text: str) -> str:
    names = {
        each.name.casefold(): each.name for each in (*every_section(text), *split_sections(text))
    }
    for wanted in (written.casefold(), written.strip("# ").casefold()):
        if wanted in names:
            return names[wanted]
    choices = [names[each] for each in get_close_matches(wanted, names, 5, 0)]
    raise InvalidInput(
        f"there is no section `{written}`; try {listed(choices) or 'without --section'}"
    )
