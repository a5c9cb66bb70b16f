"""From a suite and the options to trials. Everything that can be refused is refused here."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.step import Assertions, Step
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.resume import resumed_options
from skilldesk_grading.engine.versus import blaming
from skilldesk_grading.kinds.baseline import skill_at, skill_of_run
from skilldesk_grading.kinds.checkers import checkers_digest, checkers_of, without_checkers
from skilldesk_grading.kinds.conversation import with_conversation
from skilldesk_grading.kinds.expand import blank_trial, contexts, expand
from skilldesk_grading.kinds.extras import extra_skills
from skilldesk_grading.kinds.project.plan import with_folders
from skilldesk_grading.kinds.sharing import differences, with_skills
from skilldesk_grading.kinds.staging import StagedSkill, Stager, without_in_plugin
from skilldesk_grading.kinds.versus import FurtherArm, further_arms, with_arms
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.bundle import fixture_bundle, ignored_files
from skilldesk_schemas.formats.checkers import hidden_sources
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fingerprint import (
    Fingerprint,
    bundle_digest,
    case_digest,
    is_current,
)
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.mcp_mocks import read_mcp_mocks
from skilldesk_schemas.formats.setup import read_setup
from skilldesk_schemas.results.run import WITH_SKILL, WITHOUT_SKILL, TrialKey

_TGT_REMEDY = 'give a case a second context, as in `"tgt": {"prompt": "..."}`'


class _Skills(NamedTuple):
    """What an arm is given, without the checkers' files."""

    own: list[StagedSkill]
    today: StagedSkill  # The skill as written.
    extras: list[StagedSkill]

    def given_to(self, trial: Trial, options: Options) -> Trial:
        return with_skills(trial, self.own, self.today, self.extras, options.attach)


def selected_cases(suite: Suite, options: Options) -> list[Case]:
    wanted = set(options.cases)
    return [case for case in suite.cases if not wanted or case.id in wanted]


def plan_evals(
    suite: Suite, layout: Layout, options: Options, files: Files, place: Path | None = None
) -> Plan:
    """`place` is for its runs, if they are not to lie with those of the evals."""
    if layout.skill_path is None:
        raise InvalidInput(f"{layout.evals_path} has no skill: put a SKILL.md in {layout.home}")
    folder = layout.skill_path.parent
    runs_folder = place or options.runs_folder(folder.name, layout.runs_folder)
    options = resumed_options(options, runs_folder)
    stager = Stager(files, options)
    unseen = {path for case in suite.cases for path in hidden_sources(case, layout, files)}
    main = _staged(layout.skill_path, layout, options, stager, unseen)
    skill, extras = main.today, main.extras
    older = [skill_at(options.baseline, folder, options, skill)] if options.baseline else []
    further = further_arms(options, runs_folder)
    staged = {
        each.arm.id: _staged_for(each, layout.skill_path, layout, files, unseen) for each in further
    }
    cases = selected_cases(suite, options)
    bare = (
        _bare(case, context, layout, options, stager, skill)
        for case in cases
        for context in contexts(options)
        if case.under(context)
    )
    then = [without_checkers(each, folder, unseen) for each in older]
    baseline = {WITHOUT_SKILL: main._replace(own=then)} if options.compare else {}
    arms = {WITH_SKILL: main, **baseline}
    written = tuple(
        skills.given_to(replace(trial, key=trial.key._replace(arm=arm)), options)
        for trial in bare
        for arm, skills in arms.items()
    )
    plan = Plan(skill.copy.name, layout.evals_path, runs_folder, options, written)
    plan = with_arms(plan, further, lambda each, t: staged[each.arm.id].given_to(t, options))
    plan = expand(plan, [case.id for case in cases], layout, _TGT_REMEDY)
    notes = list(differences([skill, *extras], options))
    plugin = skill.copy.plugin
    is_shared = any(e.copy.plugin and plugin and e.copy.plugin.name == plugin.name for e in extras)
    if plugin and options.compare and not (older or is_shared):
        notes.append(
            f"`{skill.copy.name}` is loaded with its plugin `{plugin.name}`, and the "
            "baseline does not load that plugin. Its hooks and other skills count in the "
            "difference."
        )
    if older and is_current(older[0].digest, skill.digest):
        notes.append(f"The skill is the same at {options.baseline}, so any difference is chance.")
    for each in further:
        notes += _further_notes(each, staged[each.arm.id], skill)
    if ignored := ignored_files(folder, layout.boundary):
        notes.append(
            f"Git ignores {listed(ignored)} in the skill's folder, so the agent does not get "
            "that, and nor do users who clone. If the skill needs it, add it with `git add -f`."
        )
    versions = (skill, *older, *(each for skills in staged.values() for each in skills.own))
    reasons = (*(each.shell_reason for each in versions), _needs_shell(plan.trials))
    reason = next(filter(None, reasons), None)
    plan = replace(plan, notes=(*plan.notes, *map(Note, notes)), shell_reason=reason)
    return with_folders(plan, suite, layout, files)


def _staged(
    path: Path, layout: Layout, options: Options, stager: Stager, unseen: set[Path]
) -> _Skills:
    folder = path.parent
    skill = stager.skill(path, layout.boundary, options.attach, folder)
    extras = list(extra_skills(options.extra_skills, folder, stager).values())
    # One from the same plugin would bring the skill into the baseline.
    plugin = skill.copy.plugin
    hidden = "SKILL.md" if plugin and plugin.skill_path == "." else "."
    extras = [e._replace(copy=without_in_plugin(e.copy, plugin, hidden)) for e in extras]
    now, *beside = (without_checkers(each, folder, unseen) for each in (skill, *extras))
    return _Skills([now], now, beside)


def _staged_for(
    further: FurtherArm, path: Path, layout: Layout, files: Files, unseen: set[Path]
) -> _Skills:
    """Staged anew, since only some agents load a skill inside its plugin."""
    skills = _staged(path, layout, further.options, Stager(files, further.options), unseen)
    if further.earlier is None:
        return skills
    with blaming(further.arm.versus):
        then = skill_of_run(further.earlier, further.options, skills.today)
    return skills._replace(own=[without_checkers(then, path.parent, unseen)])


def _further_notes(further: FurtherArm, skills: _Skills, main: StagedSkill) -> Iterator[str]:
    [own] = skills.own
    yield from differences([own], further.options)
    if further.earlier and is_current(own.digest, main.digest):
        yield f"The skill is the same {further.arm.label}, so any difference is chance."
    if own.copy.name != main.copy.name:
        yield f"The skill {further.arm.label} is named `{own.copy.name}`, not `{main.copy.name}`."
    if bool(own.copy.plugin) != bool(main.copy.plugin):
        yield (
            f"Only one of the two agents loads the plugin around `{main.copy.name}`. Its hooks "
            f"and other skills count in the difference {further.arm.label}."
        )


def _bare(
    whole: Case, context: str, layout: Layout, options: Options, stager: Stager, skill: StagedSkill
) -> Trial:
    case, key = whole.under(context) or whole, TrialKey(whole.id, condition=context)
    where = f"{layout.evals_path}: {'the `tgt` of ' if context == 'tgt' else ''}case `{case.id}`"
    place = Place(layout.evals_path)
    if not (case.prompt and case.prompt.strip()):
        raise InvalidInput(f'{where} has no prompt; add `"prompt": "..."`', place=place)
    try:
        bundle = fixture_bundle(case, layout, stager.files)
        staged, digest = stager.stage(bundle), bundle_digest(bundle, stager.files)
        checkers = checkers_of(case, layout, stager)
        checked_by = checkers_digest(case, layout, stager.files)
    except (FixtureError, OSError) as error:
        raise InvalidInput(f"{where}: {error}", place=place) from None
    judged = any(isinstance(assertion.check, Claim) for assertion in case.assertions)
    grader = Assertions(case.assertions, options.judge if judged else None)
    step = Step(case.prompt, options.timeout_s, grader)
    if (mocks := read_mcp_mocks(case.effective)).problems:
        raise InvalidInput(f"{where}: `mcpMocks`: {mocks.problems[0].message}", place=place)
    return replace(
        blank_trial(key, skill.copy.name, options, layout.boundary),
        files=staged,
        setup=read_setup(case.effective),
        mcp_mocks=mocks.tools,
        steps=(with_conversation(step, case, options, where),),
        checkers=checkers,
        fingerprint=Fingerprint(case_digest(whole), digest, skill.digest).with_checkers(checked_by),
    )


def _needs_shell(trials: Sequence[Trial]) -> str | None:
    for trial in trials:
        if trial.setup:
            return f"case `{trial.key.case_id}` sets up Git state, commands or mocks"
        if trial.checkers:
            return f"case `{trial.key.case_id}` has a `command` assertion"
        if trial.script and any(call.tool == "bash" for call in trial.script.all_calls):
            return "the stored calls run commands"
    return None
