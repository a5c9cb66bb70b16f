"""`skilldesk audit`, without its output."""

import argparse
import asyncio
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.events import Listener, Note, Preparing, Progress, Started, TrialEnded
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.placement import place
from skilldesk_grading.engine.resume import held
from skilldesk_grading.engine.run_folder import RunFolder
from skilldesk_grading.graders.services import open_services
from skilldesk_grading.kinds.tasks.audit import CHECKS, Audit
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.gold import gold_files
from skilldesk_grading.sandbox.choose import make_ready
from skilldesk_grading.summary.kinds import exit_code
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import TrialKey
from skilldesk_server.commands import flags
from skilldesk_server.commands.one_task import plan_one, until_cancelled
from skilldesk_server.commands.start import Ended


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("task", type=Path, metavar="TASK", help="a task's folder, or its task.toml")
    flags.add_sandbox_flags(parser)
    flags.add_output_flags(parser)


async def start(
    args: argparse.Namespace, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    plan = plan_one(args.task, args, files, "nop")
    options, gold = plan.options or Options(), gold_files(TaskFolder(plan.source.parent, files))
    oracle: Trial | str
    try:
        oracle = plan_one(args.task, args, files, "oracle").trials[0]
    except InvalidInput as reason:  # The other checks need no solution.
        oracle = str(reason).removeprefix(f"{plan.source}: ")
    [plan] = place([plan], options)
    ready = make_ready(plan.trials[0].sandbox, lambda message: listener(Preparing(message)))
    if (spec := await until_cancelled(ready, cancel)) is None:
        return Ended((), 130, cancelled=True)
    nop = replace(plan.trials[0], sandbox=spec)
    oracle = oracle if isinstance(oracle, str) else replace(oracle, sandbox=spec)
    # No agent here could choose to read a skill, so none is recorded as offered.
    cases = {
        check: replace(nop, key=TrialKey(check), skills=(), agent=agent)
        for check, agent in (dict.fromkeys(CHECKS, "oracle") | {"nop": "nop"}).items()
    }
    folder, trials = plan.runs_folder / "audit", tuple(cases.values())
    job = RunFolder(replace(plan, kind="audit", runs_folder=folder, trials=trials), options, ())

    def report(check: str, message: str) -> None:
        listener(Progress(job.run, TrialKey(check), message))

    async def make_checks() -> int:
        async with open_services() as services:
            async for check, outcome in Audit(oracle, nop, gold, services, report).checks():
                listener(TrialEnded(job.run, job.store(cases[check], outcome)))
        return exit_code([job.run])

    with held(job.run.folder):
        for note in plan.notes:
            listener(Note(note))
        listener(Started((job.run,)))
        code = await until_cancelled(make_checks(), cancel)
    return Ended((job.run,), 130 if code is None else code, cancelled=code is None)
