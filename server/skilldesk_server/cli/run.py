"""`skilldesk run`: run evals and print how each case went."""

import argparse
import asyncio
import json
import sys
from pathlib import Path

from skilldesk_grading.core.errors import REFUSALS
from skilldesk_grading.core.events import Event, Planned
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.files import Files
from skilldesk_server.cli import flags
from skilldesk_server.cli.check.output import harmless
from skilldesk_server.cli.terminal import Terminal
from skilldesk_server.commands import as_json, run
from skilldesk_server.commands.request import Start


def configure(parser: argparse.ArgumentParser) -> None:
    text = "a skill, a task, or a folder of them"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"what to run": "cases skills compare baseline fresh extra_skills attach skills_mode"},
        flags.REPEATS,
        flags.MODEL,
        flags.JUDGE,
        {"other agents": "agent offline replay_from"},
        {"robustness": "conditions all_conditions fault_mode seed"},
        flags.SANDBOX,
        flags.COST,
        {"gates for CI": "strict min_pass_rate fail_if_worse"},
        flags.OUTPUT,
    )


def execute(args: argparse.Namespace) -> int:
    return in_terminal(run.start, args, *args.paths)


def in_terminal(start: Start, args: argparse.Namespace, *paths: Path) -> int:
    request = flags.request_from(args, *paths)
    try:
        return _as_json(start, request) if args.json else _as_text(start, request)
    except REFUSALS as error:
        message = "\n".join(map(harmless, str(error).split("\n")))
        print(f"skilldesk {request.command}: {message}", file=sys.stderr)
        if args.json:
            print(json.dumps(as_json.refusal_json(error, error.exit_code), indent=2))
        return error.exit_code


def _as_text(start: Start, request: RunRequest) -> int:
    with Terminal(strict="strict" in request.given) as terminal:
        ended = asyncio.run(start(request, Files(), terminal.show, asyncio.Event()))
    terminal.finish(ended)
    return ended.code


def _as_json(start: Start, request: RunRequest) -> int:
    notes: list[str] = []
    planned: list[Planned] = []

    def listen(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.message)
        elif isinstance(event, Planned):
            planned.append(event)

    ended = asyncio.run(start(request, Files(), listen, asyncio.Event()))
    result = as_json.planned_json(planned[0]) if planned else as_json.ended_json(ended, notes)
    print(json.dumps(result, indent=2))
    return ended.code
