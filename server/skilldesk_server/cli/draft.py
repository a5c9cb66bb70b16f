"""`skilldesk draft` in a terminal."""

import argparse
import asyncio
import json

from skilldesk_grading.core.errors import REFUSALS
from skilldesk_grading.core.events import Event
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli import flags
from skilldesk_server.cli.run import refuse
from skilldesk_server.cli.terminal import Terminal
from skilldesk_server.cli.ways import command_line, way_to_finish
from skilldesk_server.commands.as_json import VERSION
from skilldesk_server.commands.draft import start
from skilldesk_server.commands.drafting.outcome import Drafted
from skilldesk_server.commands.targets import short_path

# A cap that fits one answer would stop a comparison, as would the time for one.
_DRAFT_ALONE = {"sections", "resume", "max_cost", "max_tokens", "timeout_s"}


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_skill_argument(parser)
    flags.add_flags(
        parser,
        {"everyday flags": "sections dry_run resume json"},
        {"the model that writes": f"{flags.MODEL} agent login sandbox image"},
        {"cost and limits": "max_cost max_tokens timeout_s"},
        {
            "only copied to the `skilldesk run` command that it suggests next": f"{flags.JUDGE} "
            "attach network host_variables max_turns memory_mb processes concurrency"
        },
        resume="finish an earlier draft, and ask only for what it lacks",
        model="the model that writes (default: {})",
        agent=flags.MODEL_AGENTS,
        dry_run="say what it would cost, and ask no model",
        timeout_s="the time limit for one answer (default: {:g})",
    )


def execute(args: argparse.Namespace) -> int:
    request = flags.request_from(args, *args.paths)
    try:
        return _as_json(request) if args.json else _as_text(request)
    except REFUSALS as error:
        return refuse(request, error, args.json)


def _as_text(request: RunRequest) -> int:
    with Terminal(strict=False) as terminal:
        ended = asyncio.run(start(request, Files(), terminal.show, asyncio.Event()))
    for line in ended.lines():
        print(harmless(line))
    if ended.stopped and (ended.cases or ended.queries):
        print(harmless(f"To draft the rest: {way_to_finish(request)}"))
    if command := _next(request, ended):
        print(harmless(f"Next: {command}"))
    return ended.code


def _next(request: RunRequest, ended: Drafted) -> str | None:
    """With the author's own flags, without which it may have no model to run on."""
    if not ended.cases:
        return None
    given = {name: value for name, value in request.given.items() if name not in _DRAFT_ALONE}
    skill = short_path(ended.skill.parent)
    return command_line(RunRequest("run", (skill,), {"compare": True, **given}))


def _as_json(request: RunRequest) -> int:
    notes: list[str] = []

    def listen(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.message)

    ended = asyncio.run(start(request, Files(), listen, asyncio.Event()))
    more = {"notes": notes, "next": _next(request, ended)}
    print(json.dumps(VERSION | ended.as_json() | more, indent=2))
    return ended.code
