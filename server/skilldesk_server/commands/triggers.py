"""`skilldesk triggers`, without its output."""

import asyncio
from dataclasses import replace
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import counted
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.triggers import NeverOffered, plan_triggers
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.traits import traits_of
from skilldesk_server.commands.changed import change_of, with_swallowed_path
from skilldesk_server.commands.request import options_at, with_targets
from skilldesk_server.commands.skipped import Skipped
from skilldesk_server.commands.targets import short_path
from skilldesk_server.commands.trigger_files import TriggerFile, find_trigger_files

TRIALS = 3
MAX_TURNS = 5  # Room to look around first, but not to pay for the whole task.


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    request = with_swallowed_path(request)
    request = with_targets(request, "a skill or a trigger file, as in `skilldesk triggers .`")
    options = request.options()
    require_chooser(options)
    change, skipped = change_of(request, files), Skipped()
    found = find_trigger_files(request.targets, options.cases, files, change, skipped)
    plans, reasons = _plans(found, request, files, skipped)
    left_out = [Note(f"Skipped: {reason}") for reason in reasons]
    if not plans:
        skipped.refuse()
        if not change:
            raise InvalidInput("\n".join(reasons))
        for note in left_out:
            listener(note)
        return Ended((), 0) if left_out else change.nothing_to_run(listener)
    plans = skipped.noted(plans, *(change.notes() if change else ()), *left_out)
    if isinstance(options.resume, Path) and len(plans) > 1:
        raise InvalidInput("a run belongs to one trigger file; name it, or give --resume alone")
    if len(plans) > 1 and not options.dry_run:
        total = counted(sum(len(plan.trials) for plan in plans), "trial")
        listener(Note(f"{total} in all, from {len(plans)} trigger files."))
    return skipped.closing(await launch(plans, options, listener, cancel))


def require_chooser(options: Options) -> None:
    if not traits_of(options.agent).uses_model:
        raise InvalidInput(
            f"--agent {options.agent} chooses no skill through a model; use anthropic or a client",
            ("agent",),
        )


def with_defaults(options: Options) -> Options:
    own = {"trials": TRIALS, "max_turns": min(options.max_turns, MAX_TURNS)}
    unset: dict[str, Any] = {name: own[name] for name in own.keys() - options.given}
    return replace(options, **unset)


def _plans(
    found: list[TriggerFile], request: RunRequest, files: Files, skipped: Skipped
) -> tuple[list[Plan], list[str]]:
    """And why others are left out: a stray file, or a skill that is closed to models."""
    plans, reasons, stager = [], [], Stager(files, request.options())
    for queries, layout in found:
        if not queries:
            place = short_path(layout.evals_path)
            reasons.append(f"{place} has no skill: move it into the skill's evals/ folder")
            continue
        with skipped.planning(layout.evals_path):
            options = with_defaults(options_at(layout.evals_path, request, files))
            try:
                plans.append(plan_triggers(queries, layout, options, stager))
            except NeverOffered as refusal:
                reasons.append(str(refusal))
    return plans, list(dict.fromkeys(reasons))
