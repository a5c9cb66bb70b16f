"""`skilldesk ablate`, without its output."""

import asyncio

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.kinds.ablation import plan_ablation
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import evals_for, skill_file_in
from skilldesk_server.commands.dropped import with_dropped_notes
from skilldesk_server.commands.request import options_at, with_targets
from skilldesk_server.commands.targets import SuiteTarget, draft_command, find_targets, short_path
from skilldesk_server.lint.discovery import kind_of


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    request = with_targets(request, "a skill, as in `skilldesk ablate skills/pdf`")
    suite, layout, checked = _one_suite(request, files)
    options = options_at(layout.evals_path, request, files)
    plans = with_dropped_notes([plan_ablation(suite, layout, options, files)], [checked])
    return await launch(plans, options, listener, cancel)


def _one_suite(request: RunRequest, files: Files) -> SuiteTarget:
    if len(request.targets) > 1:
        raise InvalidInput("name one skill, since each takes about a hundred trials")
    written = request.targets[0]
    path = absolute(written)
    folder = path.parent if kind_of(path) == "skill" else path
    own = evals_for(folder, files) if skill_file_in(folder, files) else path
    found = find_targets([own if own != path else written], request.options(), files) if own else []
    if not found:
        raise InvalidInput(
            f"{written} has no case to measure its sections by; write some in evals/evals.json, "
            f"or let {draft_command(written, files)} propose them"
        )
    if len(found) > 1:
        example = short_path(found[0].layout.home)
        raise InvalidInput(f"{written} holds {len(found)} skills; name one, such as {example}")
    return found[0]
