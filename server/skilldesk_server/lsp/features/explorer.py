"""The `skilldesk/...` messages behind VS Code's Test Explorer. Not a public interface."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_grading.core.threads import in_background
from skilldesk_grading.summary.tasks import AuditCase
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.formats.web_task import WebTasks
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.discovery import is_foreign, kind_of
from skilldesk_server.lsp.documents import path_of
from skilldesk_server.lsp.features.run import start_job
from skilldesk_server.lsp.jobs.child import INTERRUPTED, Ending, RunnerEvent
from skilldesk_server.lsp.jobs.commands import AUDIT, COMMANDS, DRAFT
from skilldesk_server.lsp.jobs.jobs import EditorRun
from skilldesk_server.lsp.results.closed import read_afresh
from skilldesk_server.lsp.results.inline import file_lens
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.runnable import EVALS, TASK_ID, home_of, kind_for
from skilldesk_server.results.view import CaseView

_LISTED = ("evals", "triggers", "task", "web")


def register(server: Server) -> None:
    explorer = _Explorer(server)

    def answer(name: str, method: Callable[[Any], Any]) -> None:
        async def handler(params: Any) -> Any:  # pygls cannot register a bound method.
            return await method(params)

        server.feature(f"skilldesk/{name}")(handler)

    answer("suites", explorer.suites)
    answer("tests", explorer.tests)
    answer("artifacts", explorer.artifacts)
    answer("runTests", explorer.run)
    answer("cancelRun", explorer.cancel)
    server.listen(
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
        lambda params: explorer.touched(change.uri for change in params.changes),
    )


class _Explorer:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._listed: set[Path] | None = None  # None until asked: other editors hear nothing.
        self._runs: dict[EditorRun, str] = {}
        self._started = 0
        server.documents.edited.connect(self._on_edited)
        server.results.changed.connect(lambda uri: self.touched([uri]))
        server.problems.checked.connect(lambda path, _: self._on_checked(path))
        server.jobs.changed.connect(lambda: self.touched(job.suite.as_uri() for job in self._runs))
        server.jobs.started.connect(self._on_started)
        server.jobs.reported.connect(self._on_reported)
        server.jobs.ended.connect(self._on_ended)

    async def suites(self, _: object) -> list[dict[str, object]]:
        self._listed = self._listed or set()
        known, files = await self._server.problems.known(), self._server.documents.files()
        paths = (path for path in {*known, *files.buffers} if kind_of(path) in _LISTED)
        self._listed = {path for path in paths if not is_foreign(path, files)}
        return [
            {
                "uri": path.as_uri(),
                "label": _name(path),
                "hasArms": kind_of(path) != "triggers",
                "ran": any(map(os.path.isdir, _runs_folders(path))),
            }
            for path in sorted(self._listed)
        ]

    async def tests(self, params: Any) -> dict[str, object]:
        from skilldesk_server.lsp.explorer.tree import case_items, task_item, web_items

        path = _suite_path(params)
        jobs = self._server.jobs
        before = set(jobs.covering(path))
        file, views, place, version = await self._read(path)
        # What was read may lack the last trials of a run that ended meanwhile.
        has_ended = not before.issubset(jobs.covering(path))
        if isinstance(file, Suite | Triggers):
            items = list(case_items(file, views, place))
        elif _is_task(path):
            items = [task_item(path, _view_of(views, TASK_ID), place)]
        else:  # An edit may have made it another tool's file.
            items = list(web_items(file, views, place)) if isinstance(file, WebTasks) else []
        for item in items:
            if has_ended or jobs.covering(path, item["selector"]):
                item["running"] = True
        is_cut_short = any(view.cut_short and view.cut_short.is_partial for view in views)
        return {
            "version": version,
            "description": file_lens(views, len(items)) if views else None,
            "children": items,
            "whole": _is_task(path),
            **({"cutShort": True} if is_cut_short and not _is_task(path) else {}),
        }

    async def artifacts(self, params: Any) -> dict[str, Any] | None:
        from skilldesk_server.lsp.explorer.artifacts import artifacts_of

        _, views, _, _ = await self._read(_suite_path(params))
        view = _view_of(views, params.selector)
        return await in_background(partial(artifacts_of, view.summary)) if view else None

    async def run(self, params: Any) -> dict[str, str | None]:
        path = _suite_path(params)
        cases = () if _is_task(path) else tuple(dict.fromkeys(params.selectors))
        name = "skilldesk.triggers" if kind_of(path) == "triggers" else params.command
        job = EditorRun(path, cases, COMMANDS[name])
        if job not in self._server.jobs:
            self._runs[job] = params.run
        return {"error": _error(await start_job(self._server, job, path))}

    async def cancel(self, params: Any) -> None:
        await self._server.jobs.cancel([j for j, run in self._runs.items() if run == params.run])

    def touched(self, uris: Iterable[str]) -> None:
        """Notify the editor of each suite whose text, inputs or results may be in these files."""
        if not self._listed:
            return
        paths = {path for path in map(path_of, uris) if path and ".git" not in path.parts}
        folders = paths.union(*(path.parents for path in paths))
        for suite in self._listed:
            # Of a folder that is removed, an editor reports only the topmost.
            ran = any(
                runs in folders or not paths.isdisjoint(runs.parents)
                for runs in _runs_folders(suite)
            )
            if ran or home_of(suite) in folders:
                self._notify("testsChanged", uri=suite.as_uri(), ran=ran)

    def _on_edited(self, uri: str) -> None:
        path = path_of(uri)
        if path and kind_of(path) in _LISTED:
            is_open = path in self._server.documents.files().buffers
            if not is_open or path not in (self._listed or ()):
                self._notify("suitesChanged")
        self.touched([uri])

    def _on_checked(self, path: Path) -> None:
        if self._listed is not None and (path in self._listed or kind_of(path) in _LISTED):
            if path in self._listed:
                self._notify("testsChanged", uri=path.as_uri(), ran=False)
            self._notify("suitesChanged")

    async def _read(
        self, path: Path
    ) -> tuple[object, Sequence[CaseView], Callable[[Span], object], int | None]:
        server = self._server
        snapshot = await server.documents.snapshot(server.documents.identify(path)[0])
        if snapshot and snapshot.runnable:
            await server.results.settled()
            views = server.results.known(snapshot).views
            return (
                snapshot.checked.document,
                views,
                partial(server.range, snapshot),
                snapshot.version,
            )
        text, suite, known = await read_afresh(path, server.documents.files())
        return suite, known.views, partial(server.range_in, LineIndex(text)), None

    def _on_started(self, job: EditorRun) -> None:
        self._started += 1
        run = self._runs.setdefault(job, f"server-{self._started}")
        where = {"uri": job.suite.as_uri(), "selectors": job.cases}
        # No item gets a result from these, so none may await one.
        if job.command.name not in (AUDIT, DRAFT) and not job.command.is_staged:
            self._notify("runStarted", run=run, title=job.title, **where)

    def _on_reported(self, job: EditorRun, event: RunnerEvent) -> None:
        case = event.get("case")
        selector = TASK_ID if case and _is_task(job.suite) else case
        self._notify("runOutput", run=self._runs[job], text=event.get("message"), selector=selector)
        if event["event"] == "trial":
            self._notify("testsChanged", uri=job.suite.as_uri(), ran=True)

    def _on_ended(self, job: EditorRun, ending: Ending) -> None:
        self._notify("runEnded", run=self._runs.pop(job), text=ending.message, error=_error(ending))

    def _notify(self, name: str, **params: object) -> None:
        if self._listed is not None:
            self._server.protocol.notify(f"skilldesk/{name}", params)


def _view_of(views: Sequence[CaseView], selector: str) -> CaseView | None:
    """The checks of a task's audit are not items in the tree."""
    own = (view for view in views if not isinstance(view.summary, AuditCase))
    return next((view for view in own if view.case.id == selector), None)


def _error(ending: Ending) -> str | None:
    """Why a case of this run may have no result, unless the user wanted it so."""
    return None if ending.exit_code in (0, 1, INTERRUPTED) else ending.message


def _is_task(path: Path) -> bool:
    return kind_of(path) == "task"


def _runs_folders(suite: Path) -> tuple[Path, ...]:
    return (kind_for(suite) or EVALS).runs_folders(suite)


def _name(suite: Path) -> str:
    if _is_task(suite):
        return suite.parent.name
    if kind_of(suite) in ("triggers", "web"):  # A skill or a site may have several.
        return f"{home_of(suite).name}: {suite.stem}"
    layout = Layout(suite, None)
    shares_its_home = layout.runs_folder.parent != layout.home
    return suite.parent.name if shares_its_home else layout.home.name


def _suite_path(params: Any) -> Path:
    uri = getattr(params, "uri", None)
    path = path_of(uri) if isinstance(uri, str) else None
    if path is None or kind_of(path) not in _LISTED:
        raise JsonRpcInvalidParams("`uri` must name a local evals.json, trigger file or task")
    return path
