"""The commands that run trials or grade them again, such as `run`, in a terminal."""

import argparse
import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skilldesk_grading.core.errors import REFUSALS, InvalidInput, Unavailable
from skilldesk_grading.core.events import Event, Planned
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import COUNT, NUMBER
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.traits import CLIENT_NAMES
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli import flags
from skilldesk_server.cli.terminal import Terminal
from skilldesk_server.commands import as_json, triggers
from skilldesk_server.commands.request import start

_NO_TIMEOUT_S = 14 * 24 * 3600.0  # Every wait has a bound, and this one fits any timer.


def configure(parser: argparse.ArgumentParser) -> None:
    _FLAGS[parser.prog.split()[-1]](parser)


def _run_flags(parser: argparse.ArgumentParser) -> None:
    text = "a skill, a task, a folder of them, or a folder of web tasks"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"what to run": "cases skills compare baseline fresh extra_skills attach skills_mode"},
        {"rounds": "until_decided"},
        {"further arms": "versus"},
        {"in a repository": "changed"},
        {"a project to work in": "workspace mounts"},
        flags.REPEATS,
        flags.MODEL,
        flags.JUDGE,
        {"other agents": "agent login offline replay_from"},
        {"robustness": "conditions all_conditions fault_mode seed"},
        {"web tasks": "sites site_command browser headed out save_trajectories"},
        flags.SANDBOX,
        flags.COST,
        {"gates for CI": "strict min_pass_rate fail_if_worse"},
        flags.OUTPUT,
    )
    add, count = (
        parser.add_argument_group("SkillShift's names").add_argument,
        flags.parser_of(COUNT),
    )
    add("--all", action="store_true", help="every site, under all six conditions")
    add("--tasks", dest="cases", nargs="+", action="extend", metavar="UID", help="as --case")
    text = "as --max-turns (default for web tasks: 10)"
    add("--max-steps", dest="max_turns", type=count, metavar="N", help=text)
    text = "as --case-timeout; 0 for none"
    add("--task-timeout", dest="timeout_s", type=_seconds, metavar="SECONDS", help=text)
    add("--workers", dest="concurrency", type=count, metavar="N", help="as --concurrency")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) == 0:
            return _NO_TIMEOUT_S
    return float(flags.parser_of(NUMBER)(text))


def _with_skillshifts_defaults(request: RunRequest, every: bool) -> RunRequest:
    """Its commands give --site or --all, and the next one looks in runs/latest."""
    if every:
        if {"sites", "conditions"}.intersection(request.given):
            raise InvalidInput(
                "--all is every site under every condition, so leave out --site and --condition; "
                "for one site under all six, use --all-conditions"
            )
        request = request.adding(all_conditions=True)
    chooses = every or {"sites", "save_trajectories"}.intersection(request.given)
    return request.adding(out=request.given.get("out", "runs/latest")) if chooses else request


def _triggers_flags(parser: argparse.ArgumentParser) -> None:
    text = "a skill, a folder of skills, or a trigger file"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"what to run": "cases changed extra_skills agent login"},
        flags.REPEATS,
        flags.MODEL,
        flags.SANDBOX,
        flags.COST,
        flags.OUTPUT,
        cases="only this query; repeatable",
        extra_skills="one more rival",
        agent=f"anthropic (the default), or a client: {', '.join(CLIENT_NAMES)}",
        trials=f"run each query this many times (default: {triggers.TRIALS})",
        max_turns=f"the turns in which to read the skill (default: {triggers.MAX_TURNS})",
    )


def _staged_flags(own: str, parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="SKILL", help="a skill's folder")
    flags.add_flags(
        parser,
        {"what to run": f"{own} max_trials cases extra_skills attach seed concurrency resume"},
        {"a project to work in": "workspace mounts"},
        flags.MODEL,
        flags.JUDGE,
        {"other agents": "agent login", "other machines": "executor ray_address"},
        flags.SANDBOX,
        flags.COST,
        flags.OUTPUT,
        seed="seeds the choice of trials (default: {})",
        dry_run="say how many trials it may take, and run none",
    )


def _audit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs=1, type=Path, metavar="TASK", help="a task's folder, task.toml or task.md"
    )
    flags.add_flags(parser, flags.SANDBOX, flags.OUTPUT)


def _regrade_flags(parser: argparse.ArgumentParser) -> None:
    text = "a run's folder, or a skill or evals.json for each case's newest result"
    parser.add_argument("paths", nargs=1, type=Path, metavar="RUN", help=text)
    flags.add_flags(
        parser,
        {"": "cases fresh labels strict json"},
        {"judge": f"{flags.JUDGE['judge']} login provider base_url max_output_tokens"},
        {"`command` assertions": "sandbox image mounts network timeout_s memory_mb processes"},
        timeout_s="the time for each command, and for the judge (default: 600)",
        fresh="ask the judge again about claims it has decided",
        judge_model="the judge's model (default: the run's own judge)",
        login="let your own signed-in --judge-agent judge, and use no key",
        provider="the run's own --provider, which the judge's defaults to",
    )


_FLAGS: dict[str, Callable[[argparse.ArgumentParser], None]] = {
    "run": _run_flags,
    "triggers": _triggers_flags,
    "ablate": partial(_staged_flags, "without"),
    "improve": partial(_staged_flags, "part candidates apply"),
    "audit": _audit_flags,
    "regrade": _regrade_flags,
}


def execute(args: argparse.Namespace) -> int:
    request = flags.request_from(args, *args.paths)
    try:
        request = _with_skillshifts_defaults(request, vars(args).get("all", False))
        return _as_json(request) if args.json else _as_text(request)
    except REFUSALS as error:
        return refuse(request, error, args.json)


def refuse(request: RunRequest, error: InvalidInput | Unavailable, with_json: bool) -> int:
    message = "\n".join(map(harmless, str(error).split("\n")))
    print(f"skilldesk {request.command}: {message}", file=sys.stderr)
    if with_json:
        print(json.dumps(as_json.refusal_json(error, error.exit_code), indent=2))
    return error.exit_code


def _as_text(request: RunRequest) -> int:
    with Terminal(strict="strict" in request.given) as terminal:
        ended = asyncio.run(start(request, Files(), terminal.show, asyncio.Event()))
    terminal.finish(ended)
    return ended.code


def _as_json(request: RunRequest) -> int:
    notes: list[str] = []
    planned: list[Planned] = []

    def listen(event: Event) -> None:
        if isinstance(event, Note):
            notes.append(event.message)
        elif isinstance(event, Planned):
            planned.append(event)

    ended = asyncio.run(start(request, Files(), listen, asyncio.Event()))
    result = as_json.planned_json(planned[0]) if planned else as_json.ended_json(ended, notes)
    if "dry_run" in request.given and not planned:  # --changed found nothing.
        result = as_json.planned_json(Planned((), request.options().sandbox)) | {"notes": notes}
    print(json.dumps(result, indent=2))
    return ended.code
