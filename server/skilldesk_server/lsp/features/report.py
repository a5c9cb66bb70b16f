"""The command that writes a run's HTML report and has the editor open it."""

from functools import partial
from pathlib import Path

from lsprotocol import types

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.threads import in_background
from skilldesk_schemas.results.stored import UnreadableRun
from skilldesk_server.lsp.features.run import chosen
from skilldesk_server.lsp.jobs.commands import A_RESULT
from skilldesk_server.lsp.results.closed import read_afresh
from skilldesk_server.lsp.server import Server

REPORT = "skilldesk.report"


def register(server: Server) -> None:
    async def report(params: types.ExecuteCommandParams) -> dict[str, str] | None:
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

    server.command(REPORT)(report)


def _write(folder: Path) -> Path:
    from skilldesk_grading.reports.html import write_report  # Jinja2 is slow to load.

    return write_report(folder)


async def _show(server: Server, path: Path) -> bool:
    if not server.supports("window.show_document.support"):
        return False
    params = types.ShowDocumentParams(path.as_uri(), external=True, take_focus=True)
    accepted, answer = await server.ask(types.WINDOW_SHOW_DOCUMENT, params)
    return accepted and bool(answer and answer.success)
