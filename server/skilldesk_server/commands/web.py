"""`skilldesk run` on SkillShift's task files."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.engine.resume import resumed_options
from skilldesk_grading.engine.sites import command_words
from skilldesk_grading.kinds.web.plan import (
    SiteTasks,
    plan_web,
    runs_folder_of,
    web_options,
)
from skilldesk_grading.reports.skillshift.collecting import collect, require_room
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import version_of
from skilldesk_schemas.formats.layout import evals_for
from skilldesk_schemas.formats.tasks.names import task_file_in
from skilldesk_schemas.formats.web_sites import WEB_SITES, TaskFile, site_named, task_files
from skilldesk_schemas.formats.web_task import WebTask, read_web_tasks
from skilldesk_schemas.results.stored import run_folders
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.commands.request import options_at
from skilldesk_server.commands.targets import mistake_at, short_path

_ONLY_FOR_WEB = ("sites", "browser", "headed", "site_command", "out", "save_trajectories")


def web_targets(request: RunRequest, files: Files) -> list[TaskFile]:
    """Empty if the request is for something else."""
    flags = not request.given.keys().isdisjoint(_ONLY_FOR_WEB)
    found = {
        path: task_files(absolute(path), files) if flags or not _has_own_tests(path, files) else []
        for path in request.targets
    }
    other = next((path for path, own in found.items() if not own), None)
    if other and (flags or any(found.values())):
        why = "the flags ask for those" if flags else "those need a run of their own"
        raise InvalidInput(
            f"{other} holds no web tasks, and {why}; name a folder with SITE/tasks.json, or "
            f"SITE/v1.json and v2.json, where SITE is {', '.join(WEB_SITES)}"
        )
    return [file for own in found.values() for file in own]


def _has_own_tests(path: Path, files: Files) -> bool:
    """A skill or a task may keep web tasks in its folder too."""
    folder = absolute(path)
    return folder.is_dir() and bool(evals_for(folder, files) or task_file_in(folder, files))


async def start(
    request: RunRequest,
    targets: Sequence[TaskFile],
    files: Files,
    listener: Listener,
    cancel: asyncio.Event,
) -> Ended:
    chooses = {"conditions", "all_conditions", "resume"}.intersection(request.given)
    if not chooses and all(file.versions == ("v2",) for file in targets):
        request = request.adding(conditions=["tgt"])
    options = web_options(request.options())
    _check_flags(options)
    plans, matched = list[Plan](), set[str]()
    for file in _sites(targets, options):
        own = web_options(options_at(file.path, request, files))
        own = resumed_options(own, runs_folder_of(file, own))
        by_version = _tasks(file, own, files)
        for version, tasks in by_version.items() if own.cases else ():
            named = {t: {name for name in own.cases if t.is_named(name, file.site)} for t in tasks}
            by_version[version] = [task for task in tasks if named[task]]
            matched.update(*named.values())
        if any(by_version.values()):
            plans.append(plan_web(SiteTasks(file, by_version), own, files))
    if not options.resume and (unknown := [name for name in options.cases if name not in matched]):
        raise InvalidInput(
            f"there is no task `{unknown[0]}` here; name one by its `task_id`, or as in "
            f"skillshift.{targets[0].site}.v1.0"
        )
    if not plans:
        raise InvalidInput(
            f"there is no task for {', '.join(options.conditions)}; "
            "`src` needs one in tasks.json or v1.json, and `tgt` in tasks.json or v2.json"
        )
    ended = await launch(plans, options, listener, cancel)
    if options.out and ended.runs:
        try:
            records = collect(ended.runs, options.out, options.save_trajectories)
        except (InvalidInput, Unavailable) as error:
            return replace(ended, code=max(ended.code, 3), stopped=ended.stopped or str(error))
        listener(Note(f"The records are in {short_path(records)}."))
    return ended


def _check_flags(options: Options) -> None:
    if {"compare", "skills_mode"} <= options.given:
        raise InvalidInput("--compare runs both modes, so leave out --skills-mode")
    if options.out:
        require_room(options.out)
    try:
        if options.site_command and not command_words(options.site_command):
            raise ValueError("it is blank")
    except ValueError as error:
        message = f"--site-command is no command ({error}); write it anew"
        raise InvalidInput(message, ("site_command",)) from None


def _sites(targets: Sequence[TaskFile], options: Options) -> list[TaskFile]:
    """One file for each chosen site."""
    first: dict[str, TaskFile] = {}
    for file in targets:
        if first.setdefault(file.site, file).path.parent != file.path.parent:
            raise InvalidInput(f"two folders have tasks for {file.site}; run one at a time")
    wanted = set()
    for name in options.sites:
        if (site := site_named(name)) is None or site.name not in first:
            raise InvalidInput(f"--site `{name}` has no tasks here; try: {', '.join(first)}")
        wanted.add(site.name)
    chosen = [first[name] for name in WEB_SITES if name in (wanted or first)]
    if isinstance(options.resume, Path) and len(chosen) > 1:
        raise InvalidInput("a run belongs to one site; add --site, or give --resume alone")
    begun = [file for file in chosen if any(run_folders(runs_folder_of(file, options)))]
    return begun if options.resume is True and begun and not wanted else chosen


def _tasks(file: TaskFile, options: Options, files: Files) -> dict[str, list[WebTask]]:
    """Those of each version that the conditions need."""
    needed = {version_of(condition) for condition in options.conditions}
    return {
        version: _read(each.path, files)
        for each in task_files(file.path.parent, files)
        for version in needed.intersection(each.versions)
    }


def _read(path: Path, files: Files) -> list[WebTask]:
    source = load(path, files)
    read = read_web_tasks(source.text)
    for problem in filter(None, (source.problem, *read.errors)):
        raise mistake_at(path, LineIndex(source.text), problem.span.start, problem.message)
    return list(read.tasks)
