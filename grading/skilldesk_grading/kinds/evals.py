"""From a suite and the options to trials. Everything that can be refused is refused here."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.agents.replay import Scripts
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.trial import Script, Trial
from skilldesk_grading.engine.resume import resumed_options
from skilldesk_grading.kinds.baseline import ignored_files, skill_at
from skilldesk_grading.kinds.expand import contexts, under_conditions
from skilldesk_grading.kinds.staging import StagedSkill, Stager
from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.assertions import Claim
from skilldesk_schemas.formats.bundle import fixture_bundle
from skilldesk_schemas.formats.conditions import context_of
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fingerprint import Fingerprint, bundle_digest, case_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout, skill_file_in
from skilldesk_schemas.formats.setup import read_setup
from skilldesk_schemas.results.run import Arm, TrialKey

MAX_TRIALS = 100_000
_TGT_REMEDY = 'give a case a second context, as in `"tgt": {"prompt": "..."}`'


def selected_cases(suite: Suite, options: Options) -> list[Case]:
    wanted = set(options.cases)
    return [case for case in suite.cases if not wanted or case.id in wanted]


def blank_trial(key: TrialKey, name: str, prompt: str, options: Options, boundary: Path) -> Trial:
    """With no files, skills or checks yet."""
    limits = options.memory_mb, options.processes
    return Trial(
        key=key,
        skill_name=name,
        prompt=prompt,
        files=(),
        skills=(),
        assertions=(),
        fingerprint=Fingerprint("", "", ""),
        sandbox=SandboxSpec(
            options.sandbox,
            *limits,
            network=options.network,
            image=options.image,
            hidden=(str(boundary),),
        ),
        agent=options.agent,
        model=options.agent_model if options.agent == "anthropic" else None,
        judge=None,
        timeout_s=options.timeout_s,
        max_turns=options.max_turns,
    )


def repeated(trials: Iterable[Trial], times: int) -> tuple[Trial, ...]:
    """Round by round, so that a drift in the model or a run cut short hits both arms alike."""
    once = list(trials)
    if len(once) * times > MAX_TRIALS:
        raise InvalidInput(f"that is over {MAX_TRIALS:,} trials, the limit; lower --trials")
    return tuple(
        replace(trial, key=trial.key._replace(number=number))
        for number in range(1, times + 1)
        for trial in once
    )


def plan_evals(suite: Suite, layout: Layout, options: Options, files: Files) -> Plan:
    if layout.skill_path is None:
        raise InvalidInput(f"{layout.evals_path} has no skill: put a SKILL.md in {layout.home}")
    stager, folder = Stager(files), layout.skill_path.parent
    runs_folder = options.output_dir / folder.name if options.output_dir else layout.runs_folder
    options = resumed_options(options, runs_folder)
    skill = stager.skill(layout.skill_path, layout.boundary, options.attach)
    older = [skill_at(options.baseline, folder, options.attach)] if options.baseline else []
    extras = extra_skills(options.extra_skills, [folder.name], stager)
    arms: dict[Arm, list[StagedSkill]] = {"with_skill": [skill]}
    if options.compare:
        arms["without_skill"] = older
    cases = selected_cases(suite, options)
    written = [
        _bare(case, context, layout, options, stager, skill)
        for case in cases
        for context in sorted(contexts(options))
        if case.under(context)
    ]
    bare, gaps = under_conditions(written, [case.id for case in cases], options, _TGT_REMEDY)
    once = [
        replace(
            trial,
            key=trial.key._replace(arm=arm),
            skills=tuple(each.copy for each in (*own, *extras)),
        )
        for trial in bare
        for arm, own in arms.items()
    ]
    trials = repeated(once, options.trials)
    if options.agent == "replay":
        scripts = Scripts(layout, runs_folder, options.replay_from)
        trials = tuple(replace(t, script=script_for(t, scripts)) for t in trials)
    notes = gaps + replay_notes(trials, options)
    if older and older[0].digest == skill.digest:
        notes += (f"The skill is the same at {options.baseline}, so any delta is chance.",)
    if options.baseline and (ignored := ignored_files(options.baseline, folder, skill)):
        notes += (
            f"Git ignores {', '.join(ignored[:5])}, so the skill at {options.baseline} runs "
            "without. If the skill needs that, the delta overstates the change.",
        )
    reason = next(filter(None, (s.shell_reason for s in (skill, *older))), _needs_shell(trials))
    name = skill.copy.name
    return Plan(name, layout.evals_path, runs_folder, trials, notes, "evals", reason, options)


def extra_skills(paths: Sequence[Path], taken: Sequence[str], stager: Stager) -> list[StagedSkill]:
    """Skills that both arms get."""
    extras: list[StagedSkill] = []
    for written in dict.fromkeys(paths):
        path = skill_file_in(written, stager.files) if written.is_dir() else written
        if path is None or path.name.lower() != "skill.md":
            raise InvalidInput(
                f"--extra-skill {written} is no skill; name a folder with a SKILL.md"
            )
        folder = path.parent
        if folder.name in (*taken, *(extra.copy.folder for extra in extras)):
            raise InvalidInput(f"--extra-skill {written}: the run has a `{folder.name}` already")
        real = folder.resolve()
        staged = stager.skill(path, repository_root(real) or real, "auto")
        if staged.copy.inline:
            raise InvalidInput(f"--extra-skill {written} is never offered to a model; leave it out")
        extras.append(staged._replace(copy=replace(staged.copy, role="extra")))
    return extras


def _bare(
    whole: Case, context: str, layout: Layout, options: Options, stager: Stager, skill: StagedSkill
) -> Trial:
    case, key = whole.under(context) or whole, TrialKey(whole.id, condition=context)
    where = f"{layout.evals_path}: {'the `tgt` of ' * (context == 'tgt')}case `{case.id}`"
    if not (case.prompt and case.prompt.strip()):
        raise InvalidInput(f'{where} has no prompt; add `"prompt": "..."`')
    try:
        bundle = fixture_bundle(case, layout, stager.files)
        staged, digest = stager.stage(bundle), bundle_digest(bundle, stager.files)
    except (FixtureError, OSError) as error:
        raise InvalidInput(f"{where}: {error}") from None
    judged = any(isinstance(assertion.check, Claim) for assertion in case.assertions)
    return replace(
        blank_trial(key, skill.copy.name, case.prompt, options, layout.boundary),
        files=staged,
        setup=read_setup(case.node),
        assertions=case.assertions,
        fingerprint=Fingerprint(case_digest(whole), digest, skill.digest),
        judge=options.judge if judged else None,
    )


def _needs_shell(trials: Sequence[Trial]) -> str | None:
    for trial in trials:
        if trial.setup:
            return f"case `{trial.key.case_id}` sets up Git state, commands or mocks"
        if trial.script and any(call.tool == "bash" for call in trial.script.calls):
            return "the stored calls run commands"
    return None


def script_for(trial: Trial, scripts: Scripts) -> Script:
    """A shift is tried on the calls made without it, which hold no faults and no retries."""
    key = trial.key._replace(condition=context_of(trial.key.condition))
    return scripts.find(key, trial.prompt)


def replay_notes(trials: Sequence[Trial], options: Options) -> tuple[str, ...]:
    origins = dict.fromkeys(trial.script.origin for trial in trials if trial.script)
    if not origins:
        return ()
    judged = any(trial.judge for trial in trials)
    return (
        f"{'Only the judge is a model' if judged else 'No model was called'}: tool calls and "
        f"replies come from {' and '.join(origins)}. The calls run and are graded for real."
        + " The delta shows the pipeline, not the skill."
        * options.compare,
    )
