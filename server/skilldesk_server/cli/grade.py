"""`skilldesk grade`: score a workspace with its task's verifier."""

import argparse
import asyncio
import json
import sys
from dataclasses import replace

from skilldesk_grading.core.errors import REFUSALS
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import cancel_on_signals, unless_cancelled
from skilldesk_grading.engine.placement import place
from skilldesk_grading.kinds.tasks.materialize import grade_work, not_reproduced
from skilldesk_grading.kinds.tasks.workspace import read_workspace
from skilldesk_grading.sandbox.choose import make_ready
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import Reward
from skilldesk_schemas.results.writing import reward_json
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_server.cli import flags
from skilldesk_server.commands.as_json import refusal_json
from skilldesk_server.commands.task_targets import plan_one


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_folder_flags(parser)
    idle = "changes nothing here, since no agent runs"
    flags.add_flags(parser, {"": "json"}, flags.SANDBOX_GROUP, timeout_s=idle, max_turns=idle)


def execute(args: argparse.Namespace) -> int:
    notes: list[str] = []
    try:
        outcome = asyncio.run(_until_cancelled(args, notes))
        if outcome is None:
            return 130
        reward = outcome.reward or Reward(None, "error")
        code = 3 if reward.value is None else int(reward.value < 1)
    except REFUSALS as error:
        outcome, code = Outcome(error=str(error)), error.exit_code
        reward = Reward(None, "unloadable" if code == 2 else "error")
    if outcome.error:
        print(f"skilldesk grade: {harmless(outcome.error)}", file=sys.stderr)
    if args.json:
        result = {"schemaVersion": 1, **reward_json(reward), "output": _output(outcome)}
        failure = refusal_json(Exception(outcome.error), code) if outcome.error else {}
        print(json.dumps(result | {"notes": notes, "exitCode": code} | failure, indent=2))
        return code
    lines = [f"note: {note}" for note in notes]
    lines += [
        f"failed: {test.name}: {one_line(test.message, 400)}"
        for test in reward.tests
        if test.status == "failed"
    ]
    for line in (*lines, *(v.evidence for v in outcome.graded.verdicts if not outcome.error)):
        print(harmless(line))
    return code


async def _until_cancelled(args: argparse.Namespace, notes: list[str]) -> Outcome | None:
    cancel_on_signals(cancel := asyncio.Event())
    return await unless_cancelled(_grade(args, notes), cancel)


async def _grade(args: argparse.Namespace, notes: list[str]) -> Outcome:
    plan = plan_one(flags.request_from(args, args.task_dir), Files(), "nop")
    work = read_workspace(args.workspace, plan.source.parent)
    [plan] = place([plan], plan.options)
    notes += [note.message for note in plan.notes]
    if work.left_out:
        names = one_line(", ".join(work.left_out), 400)
        notes.append(f"Left out, as special files or links that leave the workspace: {names}")
    spec = await make_ready(plan.trials[0].sandbox, lambda m: print(harmless(m), file=sys.stderr))
    outcome = await grade_work(replace(plan.trials[0], sandbox=spec), work)
    if outcome.reward and outcome.reward.value is not None and outcome.reward.value < 1:
        # On stderr, since scripts read the reward from the start of stdout.
        print(f"note: {harmless(not_reproduced(plan.trials[0]))}", file=sys.stderr)
    return outcome


def _output(outcome: Outcome) -> str:
    logs = (each.items.get("test-stdout.txt") for each in outcome.logs.values())
    return "".join(log.content.decode(errors="replace") for log in logs if log and log.content)
