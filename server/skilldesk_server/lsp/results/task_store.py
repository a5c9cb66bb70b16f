"""What the disk says about one task: its newest run, alone or in a suite, and its newest audit."""

from collections.abc import Iterator
from heapq import merge
from pathlib import Path

from skilldesk_grading.kinds.tasks.fingerprint import task_fingerprint
from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_schemas.results.run import CaseResult, Run
from skilldesk_schemas.results.stored import recent_runs, with_results
from skilldesk_server.lsp.results.store import Latest, Newest, Store, Stored, newest_in, runs_stamp
from skilldesk_server.lsp.results.subjects import TASK, Kind, Subject


class TaskStore:
    """Its methods block, and only one may run at a time."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._audits = path.parent / RUNS_FOLDER / "audit"
        self.runs_folders = task_runs_folders(path)
        self._stamp: object = None
        self._latest: Latest = {}
        self._newest = Newest()

    def look_again(self, *, runs_changed: bool) -> None:
        stamp = [runs_stamp(folder) for folder in (self._audits, *self.runs_folders)]
        if runs_changed or stamp != self._stamp:
            self._stamp = stamp
            self._latest = dict((*self._newest_run(), *self._newest_audit()))
            # A suite's run holds other tasks too, so only the task's own is resumed from here.
            self._newest = newest_in(self._path.parent / RUNS_FOLDER)

    def read(self, subject: Subject, files: Files) -> Stored:
        if not self._latest:
            return Stored(newest=self._newest)
        return Stored(self._latest, newest=self._newest, task=task_fingerprint(self._path, files))

    def _newest_run(self) -> Iterator[tuple[str, tuple[Run, CaseResult]]]:
        plans = merge(*map(recent_runs, self.runs_folders), key=lambda run: run.id, reverse=True)
        for plan in plans:
            if plan.kind == "task" and (case_id := self._id_in(plan)):
                run = with_results(plan, {case_id})
                if (result := run.case(case_id)).with_skill:
                    yield "reward", (run, result)
                    return

    def _id_in(self, plan: Run) -> str | None:
        if plan.source == self._path:  # Alone, under the name that its folder had then.
            return next(iter(plan.case_ids), None)
        task = self._path.parent
        if not task.is_relative_to(plan.home):
            return None
        name = task.name if task == plan.home else task.relative_to(plan.home).as_posix()
        return name if name in plan.case_ids else None

    def _newest_audit(self) -> Iterator[tuple[str, tuple[Run, CaseResult]]]:
        for plan in recent_runs(self._audits):
            run = with_results(plan, set(plan.case_ids))
            if run.kind == "audit" and run.results:
                for check, result in run.cases().items():
                    if result.with_skill:
                        yield f"audit/{check}", (run, result)
                return


def store_for(path: Path, kind: Kind) -> Store | TaskStore:
    return TaskStore(path) if kind is TASK else Store(path, kind)


def task_runs_folders(path: Path) -> tuple[Path, ...]:
    """A suite's runs are kept in the folder that was named, which may be any above the task."""
    return tuple(folder / RUNS_FOLDER for folder in path.parents)
