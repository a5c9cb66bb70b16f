"""The sections that drafts start from."""

from difflib import get_close_matches

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import listed
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import case_digest
from skilldesk_schemas.formats.sections import every_section, split_sections
from skilldesk_schemas.syntax.nodes import find
from skilldesk_server.commands.drafting.subject import Subject
from skilldesk_server.results.staged import SkillStore


def focus_of(subject: Subject, options: Options, files: Files) -> tuple[tuple[str, ...], str]:
    """Their headings, and a sentence on why these. With none, the model looks for gaps itself."""
    text, cases = subject.skill.text, subject.suite.cases
    if options.sections:
        return tuple(_named(name, text) for name in options.sections), ""
    headings = [section.name for section in split_sections(text)]
    if not cases:
        return tuple(headings), ""
    store = SkillStore(subject.layout.skill_path or subject.layout.evals_path)
    store.look_again(files)
    if (ablation := store.read(files).ablation) and not ablation.stale:
        # What was measured outranks what a case claims, so only newer cases are taken at word.
        ran = {each.case for each in ablation.began.values()}
        covered = _covered([case for case in cases if case_digest(case) not in ran])
        for each in ablation.summary.sections:
            if each.assertions or each.effect.verdict != "unclear":
                covered.add(each.section.name)
        why = f"no assertion was seen to depend on in ablation {ablation.summary.run.id}"
    elif all(find(case.node, "metadata", "covers") for case in cases):
        covered, why = _covered(list(cases)), "no case `covers`"
    else:
        return (), (
            "The model will guess what your cases leave untested; `skilldesk ablate` measures that."
        )
    rest = tuple(heading for heading in headings if heading not in covered)
    return rest, f"Starting from the sections that {why}: {listed(rest)}." if rest else ""


def _covered(cases: list[Case]) -> set[object]:
    lists = (find(case.node, "metadata", "covers") for case in cases)
    return {item.scalar for each in lists if each for item in each.items}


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
