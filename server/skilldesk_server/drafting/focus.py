"""The sections that drafts start from."""

from contextlib import suppress
from difflib import get_close_matches

from skilldesk_grading.core.errors import REFUSALS, InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import listed
from skilldesk_grading.kinds.variants import cases_plan
from skilldesk_grading.summary.ablation import AblationSummary
from skilldesk_grading.summary.kinds import summarize
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import Fingerprint, case_digest, is_current
from skilldesk_schemas.formats.sections import every_section, split_sections
from skilldesk_schemas.results.staged import staged_folder
from skilldesk_schemas.results.stored import UnreadableRun, read_run, recent_runs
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
    if ablation := _fresh_ablation(subject, files):
        # What was measured outranks what a case claims, so only newer cases are taken at word.
        ran = {each.case for each in _fingerprints(ablation)}
        covered = _covered([case for case in cases if case_digest(case) not in ran])
        for each in ablation.sections:
            if each.assertions or each.effect.verdict != "unclear":
                covered.add(each.section.name)
        why = f"no assertion was seen to depend on in ablation {ablation.run.id}"
    elif all(find(case.node, "metadata", "covers") for case in cases):
        covered, why = _covered(list(cases)), "no case `covers`"
    else:
        return (), (
            "With no up-to-date ablation, the model judges what your cases leave untested; "
            "`skilldesk ablate` measures that."
        )
    rest = tuple(heading for heading in headings if heading not in covered)
    return rest, f"Starting from the sections that {why}: {listed(rest)}." if rest else ""


def _covered(cases: list[Case]) -> set[object]:
    lists = (find(case.node, "metadata", "covers") for case in cases)
    return {item.scalar for each in lists if each for item in each.items}


def _fresh_ablation(subject: Subject, files: Files) -> AblationSummary | None:
    """The newest that found out, if its skill, cases and fixtures are still as they were."""
    for plan in recent_runs(staged_folder(subject.layout.runs_folder, "ablation")):
        if plan.is_complete and not plan.options.get("without"):
            with suppress(UnreadableRun, *REFUSALS):  # Drafting needs none, so it goes on.
                found = summarize(read_run(plan.folder))
                if isinstance(found, AblationSummary) and found.found_out:
                    return found if _is_fresh(found, subject, files) else None
    return None


def _is_fresh(ablation: AblationSummary, subject: Subject, files: Files) -> bool:
    # The agent decides whether the skill's plugin counts among its inputs.
    as_then = Options(agent=ablation.run.agent, login=bool(ablation.run.options.get("login")))
    trials = cases_plan("ablation", subject.suite, subject.layout, as_then, files).trials
    now = {trial.fingerprint[:2]: trial.fingerprint.skill for trial in trials}
    return all(is_current(ran.skill, now.get(ran[:2])) for ran in _fingerprints(ablation))


def _fingerprints(ablation: AblationSummary) -> set[Fingerprint]:
    return {trial.fingerprint for trial in ablation.run.results.values() if trial.fingerprint}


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
