"""`skilldesk run`, without its output."""

import asyncio
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.kinds.baseline import NewSkill
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.traits import traits_of
from skilldesk_server.commands import web
from skilldesk_server.commands.changed import change_of, with_swallowed_path
from skilldesk_server.commands.dropped import with_dropped_notes
from skilldesk_server.commands.request import options_at, with_targets
from skilldesk_server.commands.skipped import Skipped
from skilldesk_server.commands.targets import SuiteTarget, find_targets
from skilldesk_server.commands.task_targets import chosen, mistakes, task_groups


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    request = with_swallowed_path(request)
    request = with_targets(request, "a skill, a task or a folder of them, as in `skilldesk run .`")
    if task_files := web.web_targets(request, files):
        return await web.start(request, task_files, files, listener, cancel)
    return await _start(request, files, listener, cancel)


async def _start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    options, change = request.options(), change_of(request, files)
    groups = [] if options.skills else task_groups(request.targets, files)
    task_ids = [group.id_of(task) for group in groups for task in group.tasks]
    skipped = Skipped()
    targets = find_targets(request.targets, options, files, task_ids, change, skipped)
    if change:
        groups = [g._replace(tasks=list(filter(change.touches_task, g.tasks))) for g in groups]
    groups = [group for group in (chosen(group, options) for group in groups) if group.tasks]
    for_tasks = _only_for_tasks(options)
    if not (groups or targets):
        skipped.refuse()
    if change and not groups and ((for_tasks and task_ids) or not targets):
        return change.nothing_to_run(listener)
    if for_tasks and not groups:
        raise InvalidInput(f"{for_tasks} is for tasks, and there is no task.toml here")
    if groups and (options.baseline or options.extra_skills):
        raise InvalidInput(
            "--baseline and --extra-skill are for a skill's evals; name the skill",
            ("baseline",),
            brief="--baseline is for a skill's evals; run the skill",
        )
    if groups and (options.workspace or options.mounts):
        raise InvalidInput(
            "--workspace and --mount are for a skill's evals, as a task brings its own "
            "environment; name the skill",
            ("workspace", "mounts"),
        )
    plans = []
    for target in [] if for_tasks else targets:
        with skipped.planning(target.layout.evals_path):
            plans.append(_plan(target, request, files))
    plans = with_dropped_notes(plans, [target.checked for target in targets])
    for group in groups:
        own = options_at(group.root, request, files)
        plans.append(plan_tasks(group.root, group.tasks, own, files, mistakes(group, files)))
    if not plans:
        skipped.refuse()
        raise Unavailable("there is nothing to grade; add a case to `evals` in evals.json")
    if isinstance(options.resume, Path) and len(targets) + len(groups) > 1:
        raise InvalidInput("a run belongs to one skill; name that skill, or give --resume alone")
    if empty := next((plan for plan in plans if not plan.trials), None):
        raise InvalidInput(
            f"{empty.source} has none of that run's cases; start anew, without --resume"
        )
    plans = skipped.noted(plans, *(change.notes() if change else ()))
    return skipped.closing(await launch(plans, options, listener, cancel))


def _plan(target: SuiteTarget, request: RunRequest, files: Files) -> Plan:
    suite, layout, _ = target
    options = options_at(layout.evals_path, request, files)
    try:
        plan = plan_evals(suite, layout, options, files)
    except NewSkill:
        # A change that adds a skill must not stop the comparison of a whole folder.
        if any(absolute(path).is_relative_to(layout.home) for path in request.paths):
            raise
        plan = plan_evals(suite, layout, replace(options, baseline=None), files)
        note = f"`{plan.name}` is new since {options.baseline}, so it is compared with no skill."
        plan = replace(plan, notes=(Note(note), *plan.notes))
    return plan


def _only_for_tasks(options: Options) -> str | None:
    if {"compare", "skills_mode"} <= options.given:
        raise InvalidInput("--compare runs both modes, so leave out --skills-mode")
    if not traits_of(options.agent).reads_skills:
        return f"--agent {options.agent}"
    return "--skills-mode without" if options.skills_mode == "without" else None
