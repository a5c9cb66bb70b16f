"""`skilldesk run`, without its output."""

import argparse
import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.events import Listener
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.kinds.baseline import NewSkill
from skilldesk_grading.kinds.evals import plan_evals
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.conditions import CONDITIONS
from skilldesk_server.commands import flags
from skilldesk_server.commands.start import Ended, launch
from skilldesk_server.commands.targets import Target, find_targets
from skilldesk_server.commands.task_targets import chosen, mistakes, task_groups
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import config_for

_AGENTS = "anthropic (the default), replay, oracle, nop, module:attribute or cmd:COMMAND"


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help="a skill, a task, or a folder of them")

    add = parser.add_argument_group("what to run").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--case", **many, metavar="ID", help="only this case; repeatable")
    add("--skill", **many, metavar="FOLDER", help="only this skill; repeatable")
    add("--compare", action="store_true", help="run each case without the skill too")
    add("--baseline", metavar="GIT_REF", help="compare with the skill as it was at this ref")
    add("--fresh", action="store_true", help="run an unchanged baseline again")
    add("--extra-skill", **many, type=flags.absolute, metavar="PATH", help="offer this one too")
    add(
        "--attach",
        choices=("auto", "catalogue", "inline"),
        help="offer the skill in a catalogue, or put its body in the prompt",
    )
    add("--skills-mode", choices=("with", "without"), help="whether a task gets its skills")
    flags.add_repeat_flags(parser)
    flags.add_agent_flags(parser)
    flags.add_judge_flags(parser)

    add = parser.add_argument_group("other agents").add_argument
    add("--agent", metavar="NAME", help=_AGENTS)
    add("--offline", action="store_true", help="the same as --agent replay --no-judge")
    add("--replay-from", type=flags.absolute, metavar="RUN", help="the run to replay")

    add = parser.add_argument_group("robustness").add_argument
    add("--condition", **many, choices=CONDITIONS, help="run under this condition; repeatable")
    add("--all-conditions", action="store_true", help="run under all six")
    add("--fault-mode", choices=("once", "multiple", "random"), help="how often -exec faults come")
    add("--seed", type=int, metavar="N", help="seeds the conditions (default: 42)")

    flags.add_sandbox_flags(parser)
    flags.add_budget_flags(parser)

    add = parser.add_argument_group("gates for CI").add_argument
    add("--strict", action="store_true", help="a soft miss fails too")
    add("--min-pass-rate", type=flags.rate, metavar="RATE", help="fail only below it: 0.8 or 80%%")
    add("--fail-if-worse", action="store_true", help="compare, and fail only if clearly worse")
    flags.add_output_flags(parser)


async def start(
    args: argparse.Namespace, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    flags.settle_paths(args, "a skill, a task or a folder of them, as in `skilldesk run .`")
    options = flags.options_from(args, Config())
    groups = [] if args.skill else task_groups(args.paths, files)
    task_ids = [group.id_of(task) for group in groups for task in group.tasks]
    targets = find_targets(args.paths, args.skill, options, files, task_ids)
    groups = [group for group in (chosen(group, options) for group in groups) if group.tasks]
    for_tasks = _only_for_tasks(args)
    if for_tasks and not groups:
        raise InvalidInput(f"{for_tasks} is for tasks, and there is no task.toml here")
    if groups and (args.baseline or args.extra_skill):
        raise InvalidInput("--baseline and --extra-skill are for a skill's evals; name the skill")
    plans = [_plan(target, args, files) for target in ([] if for_tasks else targets)]
    for group in groups:
        own = flags.options_from(args, config_for(group.root, files))
        plans.append(plan_tasks(group.root, group.tasks, own, files, mistakes(group, files)))
    if not plans:
        raise Unavailable("there is nothing to grade; add a case to `evals` in evals.json")
    if options.resume_from and len(plans) > 1:
        raise InvalidInput("a run belongs to one skill; name that skill, or give --resume alone")
    if empty := next((plan for plan in plans if not plan.trials), None):
        raise InvalidInput(f"{empty.source} has none of that run's cases; leave out --resume")
    return await launch(args, plans, options, listener, cancel)


def _plan(target: Target, args: argparse.Namespace, files: Files) -> Plan:
    suite, layout = target
    options = flags.options_from(args, config_for(layout.evals_path, files))
    try:
        return plan_evals(suite, layout, options, files)
    except NewSkill:
        # A change that adds a skill must not stop the comparison of a whole folder.
        if any(flags.absolute(str(path)).is_relative_to(layout.home) for path in args.paths):
            raise
        plan = plan_evals(suite, layout, replace(options, baseline=None), files)
        note = f"`{plan.name}` is new since {options.baseline}, so it is compared with no skill."
        return replace(plan, notes=(note, *plan.notes))


def _only_for_tasks(args: argparse.Namespace) -> str | None:
    if args.compare and args.skills_mode:
        raise InvalidInput("--compare runs both modes, so leave out --skills-mode")
    if args.agent in ("oracle", "nop"):
        return f"--agent {args.agent}"
    return "--skills-mode without" if args.skills_mode == "without" else None
