"""From task folders and the options to trials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import WORKSPACE, File, TaskImage
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.core.versus import read_versus
from skilldesk_grading.engine.resume import resumed_options
from skilldesk_grading.kinds.expand import blank_trial, contexts, expand
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.tasks.compose.containers import read_compose
from skilldesk_grading.kinds.tasks.consent import REHEARSED, Variables, has_network, offline_notes
from skilldesk_grading.kinds.tasks.folder import TaskFolder, task_fingerprint
from skilldesk_grading.kinds.tasks.load import (
    checked_workdir,
    load_settings,
    load_tgt,
    memory_limit,
    positive,
    seconds,
    with_steps,
)
from skilldesk_grading.kinds.tasks.skills import (
    skill_texts,
    stage_skills,
    with_stand_ins,
    without_skills,
)
from skilldesk_grading.kinds.versus import further_arms, with_arms
from skilldesk_grading.sandbox.protocol import TASK_WORKDIR
from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.tasks.compose import UNREAD_NAMES
from skilldesk_schemas.formats.tasks.md_schema import worded_for
from skilldesk_schemas.formats.tasks.settings import TaskSettings
from skilldesk_schemas.results.run import ARMS, WITHOUT_SKILL, Arm, TrialKey
from skilldesk_schemas.results.traits import traits_of

_SHELL_REASON = "a task is graded by its test.sh"
_TGT_REMEDY = "name another `instruction` or other `files` under `[metadata.tgt]` in task.toml"
_REBUILT = Note(
    "The Dockerfile is built in place of `docker_image`, since that image may hold the skills."
)


class TaskRefused(InvalidInput):
    """The one task that was named cannot run."""

    def __init__(self, task_toml: Path, cause: Exception) -> None:
        remedy, brief = getattr(cause, "remedy", ()), worded_for(task_toml, str(cause))
        super().__init__(f"{task_toml}: {brief}", remedy, brief=brief, place=Place(task_toml))
        self.reason = brief


def plan_tasks(
    root: Path,
    tasks: Sequence[Path],
    options: Options,
    files: Files,
    broken: Mapping[Path, InvalidInput],
) -> Plan:
    """`root` is one task's task.toml, or a folder. In a folder, a bad task is a trial too."""
    alone = root in tasks
    home = root.parent if alone else root
    runs_folder = options.runs_folder(home.name, home / RUNS_FOLDER)
    options = resumed_options(options, runs_folder)
    if options.compare and options.skills_mode == "without":
        raise InvalidInput("--compare runs both modes; leave out --skills-mode")
    if older := next((each for each in read_versus(options) if each.key == "run"), None):
        raise older.refused(
            "that is for a skill's evals, as a task builds its skills into its environment; "
            "name the skill"
        )
    further = further_arms(options, runs_folder)
    stager, once = Stager(files), list[Trial]()
    noted: dict[Note, list[str]] = {}  # Each note, and the tasks that it is about.
    case_ids = []
    for path in tasks:
        case_id = home.name if path.parent == home else path.parent.relative_to(home).as_posix()
        if options.cases and case_id not in options.cases:
            continue
        case_ids.append(case_id)
        blank = blank_trial(TrialKey(case_id), home.name, options, path.parent)
        blank = replace(blank, fingerprint=task_fingerprint(path, files))
        if alone and path in broken:
            raise broken[path]
        reason, notes = str(broken[path]) if path in broken else None, list[Note]()
        if reason is None:
            try:
                once += [
                    trial
                    for context in contexts(options)
                    for trial in _trials(path, context, blank, options, stager, notes)
                ]
            except (InvalidInput, FixtureError, OSError) as error:
                if alone:
                    raise TaskRefused(path, error) from None
                reason = worded_for(path, str(error))
        for note in dict.fromkeys(notes):
            noted.setdefault(note, []).append(case_id)
        if reason is not None:
            refused = replace(blank, refusal=reason)
            once += [
                replace(refused, key=TrialKey(case_id, arm, condition=context))
                for context in contexts(options)
                for arm in _arms(options)
            ]
    told = tuple(
        note if alone else replace(note, message=f"In {listed(ids)}: {note.message}")
        for note, ids in noted.items()
    )
    plan = Plan(home.name, root, runs_folder, options, tuple(once), told, "task", _SHELL_REASON)
    plan = with_arms(replace(plan, rehearsed=tuple(noted.get(REHEARSED, ()))), further)
    return expand(plan, case_ids, Layout(home / "evals" / "evals.json", None), _TGT_REMEDY)


def _arms(options: Options) -> tuple[Arm, ...]:
    return ARMS if options.compare else ARMS[:1]


def _trials(
    path: Path, context: str, blank: Trial, options: Options, stager: Stager, notes: list[Note]
) -> list[Trial]:
    folder, variables = TaskFolder(path.parent, stager.files), Variables(options.host_variables)
    settings = load_settings(path, folder)
    network = has_network(settings, options)
    task = with_steps(blank, folder, settings, options, stager, variables)
    bundle = folder.visible(folder.environment)
    if context == "tgt":
        if (tgt := load_tgt(path, folder)) is None:
            return []
        prompt, overlay = tgt
        if overlay and settings.image and "Dockerfile" in bundle | overlay:
            raise InvalidInput(
                f"the `files` of `[metadata.tgt]` cannot change the prebuilt image "
                f"`{settings.image}`; remove `docker_image`, so that the Dockerfile is built"
            )
        bundle |= overlay
        task = replace(task, steps=(replace(task.steps[0], prompt=prompt),)) if prompt else task
    skill_files = folder.skill_files(anywhere=settings.skills_dir is not None)
    skills = stage_skills(skill_files, folder, stager, options.attach)
    builds = "Dockerfile" in bundle
    if settings.image and builds and skills and _has_baseline(options):
        settings = replace(settings, image=None)  # For every arm, so that only the skills differ.
        notes.append(_REBUILT)
    _check_skills(settings, skills, options)
    whole, bare = stager.stage(bundle), stager.stage(without_skills(bundle, skill_files, folder))
    sandbox = replace(
        blank.sandbox,
        memory_mb=memory_limit(settings.memory_mb, options),
        network=network,
        hidden=(str(folder.boundary),),
    )
    compose = read_compose(folder, bundle, settings, task.env, options)
    trials = []
    for arm in _arms(options):
        lacks = arm == WITHOUT_SKILL or options.skills_mode == "without"
        built = (with_stand_ins(bare, whole) if lacks else whole) if builds else ()
        loose = bare if lacks or folder.is_skilleval else whole
        trials.append(
            replace(
                task,
                key=blank.key._replace(arm=arm, condition=context),
                files=() if builds else loose,
                skills=() if lacks else skills,
                sandbox=replace(
                    sandbox, task_image=_task_image(settings, built, folder.is_skilleval)
                ),
                absent_skills=skill_texts(skills) if lacks else (),
            )
        )
        if compose:
            trials[-1] = compose.applied(trials[-1], stager, skill_files if lacks else None)
    notes += compose.notes() if compose else _unread_compose(bundle.keys())
    notes += [
        Note(f"{link} leads to the task's answers, so it was left out.")
        for link in sorted(folder.withheld)
    ]
    notes += [
        Note(
            f"`${{{name}}}` takes its fallback; add {name} to --allow-env to use your own value.",
            ("host_variables",),
        )
        for name in sorted(variables.fell_back)
    ]
    notes += offline_notes(task, settings, options)
    return trials


def _unread_compose(names: Iterable[str]) -> list[Note]:
    advice = "If it describes the task's containers, rename it docker-compose.yaml."
    return [
        Note(f"environment/{name} is not read, here or in Harbor. {advice}")
        for name in sorted(UNREAD_NAMES.intersection(names))
    ]


def _has_baseline(options: Options) -> bool:
    return options.compare or options.skills_mode == "without"


def _check_skills(settings: TaskSettings, skills: Sequence[SkillCopy], options: Options) -> None:
    flag = "--compare" if options.compare else "--skills-mode without"
    if options.compare and not skills:
        raise InvalidInput(
            "--compare has no skills to leave out; put them in environment/skills/<name>/SKILL.md"
        )
    if _has_baseline(options) and settings.image and (skills or settings.skills_dir):
        raise InvalidInput(
            f"{flag} cannot take skills out of the prebuilt image `{settings.image}`, which may "
            "hold them; add the Dockerfile that builds it, with the skills in environment/skills/"
        )
    if settings.skills_dir and not skills and traits_of(options.agent).reads_skills:
        raise InvalidInput(
            "`skills_dir` names skills that only the image holds, which skilldesk does not offer; "
            "put them in environment/skills/, or remove the key"
        )


def _task_image(settings: TaskSettings, context: tuple[File, ...], skilleval: bool) -> TaskImage:
    workdir = checked_workdir(settings.workdir)
    if not (workdir or context or settings.image):
        workdir = WORKSPACE if skilleval else TASK_WORKDIR
    return TaskImage(
        settings.image,
        context,
        seconds(settings.build_timeout_s, "build_timeout_sec"),
        workdir,
        positive(settings.cpus, "cpus") if settings.cpus else None,
    )
