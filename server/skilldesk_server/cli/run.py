"""The commands that run trials or grade them again, such as `run`, in a terminal."""

import argparse
import asyncio
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from skilldesk_grading.core.errors import REFUSALS, InvalidInput, NoModel, Unavailable
from skilldesk_grading.core.events import Event, Planned
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import COUNT, NUMBER
from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli import flags
from skilldesk_server.cli.terminal import Terminal
from skilldesk_server.cli.ways import way_to_finish, ways_to_a_model
from skilldesk_server.commands import as_json, triggers, wording
from skilldesk_server.commands.request import start

_NO_TIMEOUT_S = 14 * 24 * 3600.0  # Every wait has a bound, and this one fits any timer.
_GIVEN = "the sandbox, and what the agent gets"


def configure(parser: argparse.ArgumentParser) -> None:
    _FLAGS[parser.prog.split()[-1]](parser)


def _run_flags(parser: argparse.ArgumentParser) -> None:
    text = "a skill, a task (a job that a script scores), or a folder of them"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"everyday flags": "cases compare trials dry_run resume"},
        flags.AGENT_GROUP,
        {"comparing": "baseline until_decided versus fresh"},
        {_GIVEN: f"{flags.ISOLATION} workspace mounts extra_skills attach skills_mode"},
        flags.JUDGE_GROUP,
        flags.COST_GROUP,
        {
            "scripts and CI": "skills changed min_pass_rate fail_if_worse strict offline "
            "replay_from json output_dir iteration"
        },
        {
            "conditions (the same cases in a changed environment)": "conditions all_conditions "
            "fault_mode seed"
        },
        flags.CLUSTER_GROUP,
    )
    _web_flags(parser)


def _web_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("web tasks, as in SkillShift (a benchmark of web agents)")
    flags.add_flags(group, {"": "sites site_command browser headed out save_trajectories"})
    add, count = group.add_argument, flags.parser_of(COUNT)
    add("--all", action="store_true", help="run every site under all six conditions")
    text = "run only these tasks, each by its task_id or as in skillshift.wordpress.v1.0"
    add("--tasks", dest="cases", nargs="+", action="extend", metavar="UID", help=text)
    text = "the same as --max-turns (default for web tasks: 10)"
    add("--max-steps", dest="max_turns", type=count, metavar="N", help=text)
    text = "the same as --case-timeout, but 0 means no limit"
    add("--task-timeout", dest="timeout_s", type=_seconds, metavar="SECONDS", help=text)
    add("--workers", dest="concurrency", type=count, metavar="N", help="the same as --concurrency")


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
    text = "a skill, a folder of skills, or a file of queries"
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=text)
    flags.add_flags(
        parser,
        {"everyday flags": "cases trials extra_skills dry_run resume changed"},
        flags.AGENT_GROUP,
        {"the sandbox (where commands run, apart from your files)": flags.ISOLATION},
        flags.COST_GROUP,
        flags.OUTPUT_GROUP,
        flags.CLUSTER_GROUP,
        cases="test only this query; repeatable",
        extra_skills="offer the agent this skill too, or a folder of skills, so that it has to "
        "choose; repeatable",
        agent=flags.MODEL_AGENTS,
        trials=f"send each query this many times (default: {triggers.TRIALS})",
        max_turns=f"the turns that the agent has to load the skill (default: {triggers.MAX_TURNS})",
    )


def _staged_flags(own: str, budget: str, parser: argparse.ArgumentParser) -> None:
    flags.add_skill_argument(parser)
    flags.add_flags(
        parser,
        {"everyday flags": f"{own} max_trials dry_run cases resume seed"},
        flags.AGENT_GROUP,
        {_GIVEN: f"{flags.ISOLATION} workspace mounts extra_skills attach"},
        flags.JUDGE_GROUP,
        flags.COST_GROUP,
        flags.OUTPUT_GROUP,
        flags.CLUSTER_GROUP,
        agent=flags.MODEL_AGENTS,
        max_trials=f"the most trials in all (default: {budget})",
        seed="the seed for the random choice of trials (default: {})",
        dry_run="say how many trials it may take, and run none",
    )


def _audit_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs=1, type=Path, metavar="TASK", help="a task's folder, task.toml or task.md"
    )
    idle = "changes nothing here, since no model is asked"
    flags.add_flags(parser, flags.OUTPUT_GROUP, flags.SANDBOX_GROUP, max_turns=idle)


def _regrade_flags(parser: argparse.ArgumentParser) -> None:
    text = "a run's folder, or a skill or evals.json for each case's newest result"
    parser.add_argument("paths", nargs=1, type=Path, metavar="RUN", help=text)
    flags.add_flags(
        parser,
        {"everyday flags": "cases fresh labels strict json"},
        {"the judge": f"{flags.JUDGE} login provider base_url max_output_tokens"},
        {
            "the sandbox for assertions that run a command": "sandbox image mounts network "
            "timeout_s memory_mb processes"
        },
        memory_mb="the memory limit of a command (default: {})",
        processes="the most processes of a command (default: {})",
        cases="grade only this case; repeatable",
        timeout_s="the time limit for each command, and for the judge (default: {:g})",
        fresh="ask the judge again about the assertions that it has already decided",
        judge_model="the judge's model (default: the one in skilldesk.toml, or else the run's)",
        no_judge="ask no judge: new assertions that need one are skipped, and the others keep "
        "their verdicts",
        login="let the --judge-agent that you are signed in to judge, in place of an API key",
        provider="the --provider that the run had, which is the judge's by default",
    )


_FLAGS: dict[str, Callable[[argparse.ArgumentParser], None]] = {
    "run": _run_flags,
    "triggers": _triggers_flags,
    "ablate": partial(_staged_flags, "without", "96 to 240, by the cases"),
    "improve": partial(
        _staged_flags, "part apply candidates", "150, or more for over five candidates"
    ),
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
    text = ways_to_a_model(request, error) if isinstance(error, NoModel) else str(error)
    message = "\n".join(map(harmless, text.split("\n")))
    print(f"skilldesk {request.command}: {message}", file=sys.stderr)
    if with_json:
        print(json.dumps(as_json.refusal_json(error, error.exit_code), indent=2))
    return error.exit_code


def _as_text(request: RunRequest) -> int:
    with Terminal(strict="strict" in request.given) as terminal:
        ended = asyncio.run(start(request, Files(), terminal.show, asyncio.Event()))
    terminal.finish(ended)
    if wording.can_resume(ended):
        print(harmless(f"To finish the run: {way_to_finish(request)}"))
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
