"""The commands that write a run's HTML report, its diff or one trial, and have it opened."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.threads import in_background
from skilldesk_grading.summary.showing import Showing, showing_case, showing_rows
from skilldesk_schemas.results.stored import UnreadableRun
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.features.actions import takes_commands
from skilldesk_server.lsp.features.run import chosen
from skilldesk_server.lsp.jobs.commands import A_RESULT
from skilldesk_server.lsp.results.closed import read_afresh, read_skill_afresh
from skilldesk_server.lsp.results.inline import Remark, staleness
from skilldesk_server.lsp.server import Action, Server
from skilldesk_server.results.runnable import RunnableCase
from skilldesk_server.results.view import CaseView

REPORT, DIFF, TRIAL = "skilldesk.report", "skilldesk.diff", "skilldesk.trial"


def trial_command(title: str, uri: str, case: str, assertion: int | None = None) -> types.Command:
    """`assertion` is its place among those of the case in the text, from 0."""
    index = {} if assertion is None else {"assertion": assertion}
    return types.Command(title, TRIAL, arguments=[{"uri": uri, "case": case, **index}])


def trial_argument(uri: str, case: RunnableCase, remark: Remark) -> dict[str, object]:
    """That of `TRIAL` for the very trial that a diagnostic is about."""
    index = {"assertion": case.assertions.index(remark.node)} if remark.node else {}
    return {"uri": uri, "case": case.id, **index, "trial": remark.trial.folder.as_uri()}


def register(server: Server) -> None:
    server.command(REPORT)(partial(_report, server))
    server.command(DIFF)(partial(_diff, server))
    server.command(TRIAL)(partial(_trial, server))
    server.actions.insert(0, partial(_actions, server))


async def _report(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    known = (await read_afresh(choice.suite, server.documents.files())).known.of(choice.cases)
    runs, wanted = [view.run for view in known.views], cast(Any, params.arguments)[0].get("run")
    if wanted or not (runs or choice.cases):
        staged = (await read_skill_afresh(choice.path, server.documents.files())).findings
        runs = [each.summary.run for each in staged if wanted in (None, each.summary.run.id)]
    if not runs:
        server.tell(f"Cannot report: {A_RESULT.refusal}")
        return None
    newest = max(runs, key=lambda run: run.id)
    try:
        path = await in_background(partial(_write, newest.folder))
    except (OSError, InvalidInput, Unavailable, UnreadableRun) as error:
        server.tell(f"The report could not be written: {error}", types.MessageType.Error)
        return None
    if not await server.show(path):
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
    if not await server.show(path, external=False):
        server.tell(f"The diff is in {path}")
    return {"uri": path.as_uri()}


async def _trial(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    given: Any = params.arguments and params.arguments[0]
    index = given.get("assertion")
    if index is not None and (type(index) is not int or index < 0):
        raise JsonRpcInvalidParams(f"The `assertion` of `{TRIAL}` is a place in a list, from 0")
    # What is on show goes first: a click must lead to the very trial behind that verdict.
    snapshot = await server.documents.snapshot(given["uri"])
    await server.results.settled()
    views = server.results.known(snapshot).of(choice.cases).views if snapshot else ()
    if not views:
        stored = await read_afresh(choice.suite, server.documents.files())
        views = stored.known.of(choice.cases).views
    if not (found := _to_show(views, index, given.get("trial"))):
        reason = "that assertion has no result yet; run its case" if views else A_RESULT.refusal
        server.tell(f"Cannot open a trial: {reason}")
        return None
    try:
        page, text = await in_background(partial(_write_trial, *found))
    except (OSError, Unavailable) as error:
        server.tell(f"Cannot open the trial: {error}", types.MessageType.Error)
        return None
    if not (await server.show(page) or await server.show(text, external=False)):
        server.tell(f"The trial is in {text}, and for a browser in {page.name} beside it")
    return {"uri": page.as_uri()}


def _to_show(
    views: Sequence[CaseView], index: int | None, folder: object
) -> tuple[CaseView, Showing] | None:
    """`folder` is the URI of a trial's, by which a diagnostic names the one that it is about."""
    for view in (each for own in views for each in (own, own.newer, *own.older) if each):
        for trial in (each for each in view.summary.trials if each.folder.as_uri() == folder):
            asked = view.case.assertions[index : index + 1] if index is not None else ()
            rows = (row for node in asked for _, row in view.rows_of(node))
            own = (row.index for row in rows if any(each.trial is trial for each in row.main))
            return view, Showing(trial, next(own, None))
    if not views:
        return None
    if index is None:
        view = min(views, key=lambda each: (each.summary.tone != "bad", not each.summary.exit_code))
        return view, showing_case(view.summary)
    asked = views[0].case.assertions[index : index + 1]
    view = views[0].showing(asked[0]) if asked else views[0]
    showing = showing_rows([row for node in asked for _, row in view.rows_of(node)])
    return (view, showing) if showing else None


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[Action]:
    text, end = snapshot.checked.text, snapshot.past_blanks(span.end)

    def is_at(place: Span) -> bool:
        return place.start <= end and span.start <= place.end + text.startswith(",", place.end)

    views = server.results.known(snapshot).views
    views = [view for view in views if is_at(view.case.node.span) or is_at(view.case.anchor)]
    if not views:
        return
    case = views[0].case
    views = [view for view in views if view.case is case]
    here = (
        n for n, node in enumerate(case.assertions) if node in views[0].rows and is_at(node.span)
    )
    # A task has one place for its reward and for the checks of its audit.
    index = next(here, None) if len(views) == 1 else None
    if not (found := _to_show(views, index, None)):
        return
    showing = found[1]
    title = "Open the failing trial" if showing.has_failed else "Open the trial"
    command = trial_command(title, snapshot.uri, case.id, index)
    # A quick fix lights the bulb, so it is one only where the failure is underlined.
    is_underlined = showing.has_failed and (index is not None or is_at(case.anchor))
    if is_underlined and takes_commands(server):
        yield types.CodeAction(title, types.CodeActionKind.QuickFix, command=command)
    else:
        yield command


def _write(folder: Path) -> Path:
    from skilldesk_grading.reports.html import write_report  # Jinja2 is slow to load.

    return write_report(folder)


def _write_trial(view: CaseView, showing: Showing) -> tuple[Path, Path]:
    from skilldesk_grading.reports.trial_page import AS_TEXT, write_trial

    page = write_trial(view.summary, showing, staleness([view]))
    return page, page.with_suffix(AS_TEXT)


def _write_diff(old: Path, new: Path) -> Path:
    from skilldesk_grading.reports.diff import write_diff  # It would delay the server's start.

    return write_diff(old, new)
