"""The runs that are under way."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import evals_for
from skilldesk_schemas.results.run import Run
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lsp.events import Signal
from skilldesk_server.lsp.jobs.child import (
    COULD_NOT_FIND_OUT,
    Cancellation,
    Ending,
    RunnerEvent,
    Runners,
)
from skilldesk_server.lsp.jobs.commands import Command
from skilldesk_server.results.runnable import EVALS, home_of, kind_for

_BROKEN = Ending(COULD_NOT_FIND_OUT, "The run ended unexpectedly; see the server's log")


@dataclass(frozen=True, slots=True)
class EditorRun:
    suite: Path  # The file with the cases; for a staged command, the SKILL.md.
    cases: tuple[str, ...]  # Empty for every case.
    command: Command
    section: str = ""
    part: str = ""
    resumed: Run | None = field(default=None, compare=False)

    @property
    def title(self) -> str:
        name, kind = home_of(self.suite).name, kind_for(self.suite) or EVALS
        name = self.suite.parent.name if kind_of(self.suite) == "skill" else name
        which = f", {kind.one} {self.cases[0]}" if self.cases else ""
        which = f", {len(self.cases)} {kind.many}" if len(self.cases) > 1 else which
        return self.command.applied_to(name + which)


def suite_of(path: Path, files: Files) -> Path | None:
    """The file whose cases a command on this one would run."""
    if kind_of(path) == "skill":
        return evals_for(path.parent, files)
    return path if kind_for(path) else None


class Jobs:
    def __init__(self) -> None:
        self.runners = Runners()
        self.changed: Signal[[]] = Signal()
        self.started: Signal[[EditorRun]] = Signal()
        self.reported: Signal[[EditorRun, RunnerEvent]] = Signal()
        self.ended: Signal[[EditorRun, Ending]] = Signal()
        self._running: dict[EditorRun, tuple[asyncio.Task[Ending], Cancellation]] = {}

    def __contains__(self, job: EditorRun) -> bool:
        return job in self._running

    def covering(self, suite: Path | None = None, case: str | None = None) -> list[EditorRun]:
        return [
            job
            for job, (_, cancelled) in self._running.items()
            if suite in (None, job.suite)
            and (case is None or not job.cases or case in job.cases)
            and case not in cancelled.cases
        ]

    async def run(
        self, job: EditorRun, work: Callable[[Cancellation], Coroutine[Any, Any, Ending]]
    ) -> Ending:
        """`work` ends soon after its event is set. Cancelling the caller sets it, too."""
        cancelled = Cancellation()
        task = asyncio.create_task(work(cancelled))
        self._running[job] = task, cancelled
        task.add_done_callback(lambda _: self._forget(job))
        self.changed.emit()
        self.started.emit(job)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            cancelled.set()
            raise

    async def cancel(self, jobs: list[EditorRun]) -> None:
        """Return once they have ended."""
        running = [self._running[job] for job in jobs]
        for _, cancelled in running:
            cancelled.set()
        if running:
            await asyncio.wait([task for task, _ in running])

    async def cancel_case(self, suite: Path | None, case: str) -> None:
        """A run that has other cases goes on with those."""
        over = []
        for job in self.covering(suite, case):
            _, cancelled = self._running[job]
            if job.cases and cancelled.cases | {case} >= set(job.cases):
                over.append(job)
            else:
                cancelled.cases.add(case)
                cancelled.case_added.emit()
        self.changed.emit()
        await self.cancel(over)

    def _forget(self, job: EditorRun) -> None:
        task, _ = self._running.pop(job)
        self.changed.emit()
        broke = task.cancelled() or task.exception()
        self.ended.emit(job, _BROKEN if broke else task.result())
