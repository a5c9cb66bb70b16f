"""The commands that write a run's HTML report, or its diff, and have the editor open it."""

from functools import partial
from pathlib import Path

from lsprotocol import types

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.threads import in_background
from skilldesk_grading.summary.showing import Showing, showing_case, showing_rows
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.stored import UnreadableRun
from skilldesk_server.lsp.features.run import chosen
from skilldesk_server.lsp.jobs.commands import A_RESULT
from skilldesk_server.lsp.results.closed import read_afresh
from skilldesk_server.lsp.server import Server

REPORT, DIFF, TRIAL = "skilldesk.report", "skilldesk.diff", "skilldesk.trial"


def trial_command(title: str, uri: str, case: str, assertion: int | None = None) -> types.Command:
    """`assertion` is its place among those of the case in the text, from 0."""
    index = {} if assertion is None else {"assertion": assertion}
    return types.Command(title, TRIAL, arguments=[{"uri": uri, "case": case, **index}])


def register(server: Server) -> None:
    server.command(REPORT)(partial(_report, server))
    server.command(DIFF)(partial(_diff, server))
    server.command(TRIAL)(partial(_trial, server))


async def _report(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    known = (await read_afresh(choice.suite, server.documents.files())).known.of(choice.cases)
    if not known.views:
        server.tell(f"Cannot report: {A_RESULT.refusal}")
        return None
    newest = max((view.run for view in known.views), key=lambda run: run.id)
    try:
        path = await in_background(partial(_write, newest.folder))
    except (OSError, InvalidInput, Unavailable, UnreadableRun) as error:
        server.tell(f"The report could not be written: {error}", types.MessageType.Error)
        return None
    if not await _show(server, path):
        server.tell(f"Open the report in a browser: {path}")
    return {"uri": path.as_uri()}


async def _diff(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    known = (await read_afresh(choice.suite, server.documents.files())).known.of(choice.cases)
    runs = [(view.run, old) for view in known.views if (old := view.before_edit)]
    if not runs:
        server.tell("There is no diff yet: run, edit the skill, and run again the same way.")
        return None
    new, old = max(runs, key=lambda pair: (pair[0].id, pair[1].id))
    try:
        path = await in_background(partial(_write_diff, old.folder, new.folder))
    except (OSError, Unavailable, UnreadableRun) as error:
        server.tell(f"The diff could not be written: {error}", types.MessageType.Error)
        return None
    if not await _show(server, path, external=False):
        server.tell(f"The diff is in {path}")
    return {"uri": path.as_uri()}


async def _trial(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    known = (await read_afresh(choice.suite, server.documents.files())).known.of(choice.cases)
    if not known.views:
        server.tell(f"Cannot open a trial: {A_RESULT.refusal}")
        return None
    view, index = known.views[0], (params.arguments or [{}])[0].get("assertion")
    rows = [] if index is None else view.rows_of(view.case.assertions[index])
    showing = showing_rows([row for _, row in rows]) or showing_case(view.summary)
    try:
        path = await in_background(partial(_write_trial, view.run, showing))
    except (OSError, InvalidInput, Unavailable, UnreadableRun) as error:
        server.tell(f"The trial could not be shown: {error}", types.MessageType.Error)
        return None
    if not await _show(server, path):
        server.tell(f"Open the trial in a browser: {path}")
    return {"uri": path.as_uri()}


def _write(folder: Path) -> Path:
    from skilldesk_grading.reports.html import write_report  # Jinja2 is slow to load.

    return write_report(folder)


def _write_trial(run: Run, showing: Showing) -> Path:
    from skilldesk_grading.reports.trial_page import write_trial

    return write_trial(run, showing)


def _write_diff(old: Path, new: Path) -> Path:
    from skilldesk_grading.reports.diff import write_diff  # It would delay the server's start.

    return write_diff(old, new)


async def _show(server: Server, path: Path, *, external: bool = True) -> bool:
    if not server.supports("window.show_document.support"):
        return False
    params = types.ShowDocumentParams(path.as_uri(), external=external, take_focus=True)
    accepted, answer = await server.ask(types.WINDOW_SHOW_DOCUMENT, params)
    return accepted and bool(answer and answer.success)
