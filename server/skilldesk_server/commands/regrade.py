"""`skilldesk regrade`, for the terminal and the editor alike."""

import argparse
import asyncio
from collections.abc import Iterator
from dataclasses import replace

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.events import Listener, Note, Progress, Started, TrialEnded
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.engine.store import finish_run
from skilldesk_grading.graders.services import Services, open_services
from skilldesk_grading.kinds.regrade import CannotRegrade, Regraded, RegradeItem, regrade
from skilldesk_grading.models.client import require_credentials
from skilldesk_grading.summary.kinds import exit_code
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import Run, TrialKey, TrialResult, Usage
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.commands.flags import absolute, add_judge_flags
from skilldesk_server.commands.regrade_targets import not_regraded, select
from skilldesk_server.commands.start import Ended, cancel_on_signals

Results = dict[TrialKey, TrialResult]


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "a run's folder, or a skill or evals.json for each case's newest result"
    add("run", type=absolute, metavar="RUN", help=text)
    add("--case", action="append", default=[], metavar="ID", help="only this case; repeatable")
    add("--fresh", action="store_true", help="ask the judge again about claims it has decided")
    add("--strict", action="store_true", help="a soft miss fails too")
    add("--json", action="store_true", help="print the result as JSON")
    add_judge_flags(parser)


async def start(
    args: argparse.Namespace, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    selection = select(args, files)
    if any(job.asks_judge for _, jobs in selection.runs.values() for job in jobs):
        try:
            require_credentials(ModelChoice("", base_url=args.base_url))
        except Unavailable as error:
            advice = str(error).partition(", or add --offline")[0]
            raise Unavailable(f"{advice}, or add --no-judge to skip the new claims") from None
    for note in dict.fromkeys([*selection.refused, *selection.absent]):
        listener(Note(note))
    cancel_on_signals(cancel)
    work = _Work(list(selection.runs.values()), listener)
    listener(Started(work.runs))
    async with open_services() as services:
        await work.do(services, cancel)
    for run in work.runs:
        finish_run(read_run(run.folder))
    cancelled = cancel.is_set() and any(len(run.results) < len(run.planned) for run in work.runs)
    unknown = selection.refused or work.doubts or work.stopped
    code = 130 if cancelled else 3 if unknown else exit_code(work.runs, strict=args.strict)
    return Ended(
        work.runs, code, work.stopped, cancelled, work.spent, strict=args.strict, regrading=True
    )


class _Work:
    def __init__(self, chosen: list[tuple[Run, list[RegradeItem]]], listener: Listener) -> None:
        self._listener = listener
        self._queue: list[tuple[Run, Results, RegradeItem]] = []
        self.runs: tuple[Run, ...] = ()
        for whole, jobs in chosen:
            results: Results = {}
            planned = {job.stored.key: whole.planned[job.stored.key] for job in jobs}
            self.runs += (run := replace(whole, planned=planned, results=results),)
            self._queue += [(run, results, job) for job in jobs]
        self.spent = Usage()
        self.stopped: str | None = None
        self.doubts: set[str] = set()

    async def do(self, services: Services, cancel: asyncio.Event) -> None:
        queue = iter(self._queue)
        workers = asyncio.gather(
            *(self._work(queue, services) for _ in range(Options().concurrency))
        )
        cancelled = asyncio.create_task(cancel.wait())
        cancelled.add_done_callback(lambda _: workers.cancel())
        try:
            await workers
        except asyncio.CancelledError:
            if not cancel.is_set():
                raise
        finally:
            cancelled.cancel()

    async def _work(
        self, queue: Iterator[tuple[Run, Results, RegradeItem]], services: Services
    ) -> None:
        for run, results, job in queue:
            if self.stopped:
                return
            self._listener(Progress(run, job.stored.key, "grading"))
            try:
                done = await regrade(job, services)
            except CannotRegrade as reason:
                self._doubt(not_regraded(job.case.id, reason))
                done = Regraded(replace(job.stored, verdicts=(), error=str(reason)))
            except Unavailable as error:
                self.stopped = str(error)
                return
            for why in done.kept:
                self._doubt(f"Case `{job.case.id}` keeps an earlier verdict. {why}")
            self.spent += done.spent
            self.stopped = self.stopped or done.fatal
            # What is shown as spent is what this command spent, and not the run before it.
            shown = replace(done.result, usage=Usage(), judge_usage=done.spent, reused_from=None)
            results[shown.key] = shown
            self._listener(TrialEnded(run, shown))

    def _doubt(self, message: str) -> None:
        if message not in self.doubts:
            self.doubts.add(message)
            self._listener(Note(message))
