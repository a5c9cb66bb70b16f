"""`skilldesk run`: run evals and print how each case went."""

import argparse
import asyncio
import json
import sys

from skilldesk_grading.core.events import Event, Note, Planned
from skilldesk_schemas.files import Files
from skilldesk_server.cli.check.output import harmless
from skilldesk_server.cli.run_output import Terminal
from skilldesk_server.commands import as_json, run
from skilldesk_server.commands.start import REFUSALS, Start, refusal_code

configure = run.add_flags


def execute(args: argparse.Namespace) -> int:
    return in_terminal("run", run.start, args)


def in_terminal(command: str, start: Start, args: argparse.Namespace) -> int:
    wants_json = getattr(args, "json", False)
    try:
        return _as_json(start, args) if wants_json else _as_text(start, args)
    except REFUSALS as error:
        message = "\n".join(map(harmless, str(error).split("\n")))
        print(f"skilldesk {command}: {message}", file=sys.stderr)
        if wants_json:
            print(json.dumps(as_json.refusal_json(error, refusal_code(error)), indent=2))
        return refusal_code(error)


def _as_text(start: Start, args: argparse.Namespace) -> int:
    with Terminal(strict=getattr(args, "strict", False)) as terminal:
        ended = asyncio.run(start(args, Files(), terminal.show, asyncio.Event()))
    terminal.finish(ended)
    return ended.code


def _as_json(start: Start, args: argparse.Namespace) -> int:
    notes: list[str] = []
    planned: list[Planned] = []

    def listen(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.message)
        elif isinstance(event, Planned):
            planned.append(event)

    ended = asyncio.run(start(args, Files(), listen, asyncio.Event()))
    result = as_json.planned_json(planned[0]) if planned else as_json.ended_json(ended, notes)
    print(json.dumps(result, indent=2))
    return ended.code
