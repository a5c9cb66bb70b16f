"""`skilldesk triggers`, without its output."""

import argparse
import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Listener, Note
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.text import counted
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.triggers import NeverOffered, plan_triggers
from skilldesk_schemas.files import Files
from skilldesk_server.commands import flags
from skilldesk_server.commands.start import Ended, launch
from skilldesk_server.commands.trigger_files import find_trigger_files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import config_for

_TRIALS = 3
_MAX_TURNS = 5  # Room to look around first, but not to pay for the whole task.


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.conflict_handler = "resolve"  # Two shared flags have other defaults here.
    text = "a skill, a folder of skills, or a trigger file"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    add = parser.add_argument_group("what to run").add_argument
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--case", **many, metavar="ID", help="only this query; repeatable")
    add("--extra-skill", **many, type=flags.absolute, metavar="PATH", help="one more rival")
    flags.add_repeat_flags(parser)
    flags.add_agent_flags(parser)
    flags.add_sandbox_flags(parser)
    flags.add_budget_flags(parser)
    flags.add_output_flags(parser)
    for flag, text in (
        ("--trials", f"run each query this many times (default: {_TRIALS})"),
        ("--max-turns", f"the turns in which to read the skill (default: {_MAX_TURNS})"),
    ):
        add(flag, type=flags.positive(int), metavar="N", help=text)


async def start(
    args: argparse.Namespace, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    flags.settle_paths(args, "a skill or a trigger file, as in `skilldesk triggers .`")
    options = _options(args, Config())
    plans = _plans(args, files, listener)
    if options.resume_from and len(plans) > 1:
        raise InvalidInput("a run belongs to one trigger file; name it, or give --resume alone")
    if len(plans) > 1 and not args.dry_run:
        total = counted(sum(len(plan.trials) for plan in plans), "trial")
        listener(Note(f"{total} in all, from {len(plans)} trigger files."))
    return await launch(args, plans, options, listener, cancel)


def _options(args: argparse.Namespace, config: Config) -> Options:
    options = flags.options_from(args, config)
    turns = args.max_turns or min(options.max_turns, _MAX_TURNS)
    return replace(options, trials=args.trials or _TRIALS, max_turns=turns)


def _plans(args: argparse.Namespace, files: Files, listener: Listener) -> list[Plan]:
    """One skill that is closed to models does not stop the others in its folder."""
    plans, closed, stager = [], [], Stager(files)
    for queries, layout in find_trigger_files(args.paths, args.case, files):
        options = _options(args, config_for(layout.evals_path, files))
        try:
            plans.append(plan_triggers(queries, layout, options, stager))
        except NeverOffered as refusal:
            closed.append(str(refusal))
    if not plans:
        raise InvalidInput("\n".join(dict.fromkeys(closed)))
    for reason in dict.fromkeys(closed):
        listener(Note(f"Skipped: {reason}"))
    return plans
