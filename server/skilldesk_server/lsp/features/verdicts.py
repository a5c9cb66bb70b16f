"""Results beside their assertions: a hint for every verdict, and a diagnostic for each problem."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path

from lsprotocol import types

from skilldesk_grading.reports.printed import printed_by
from skilldesk_grading.summary.phrases import MARKS
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.events import Coalesced
from skilldesk_server.lsp.features.diagnostics import SEVERITIES, publish
from skilldesk_server.lsp.features.report import trial_argument, trial_command
from skilldesk_server.lsp.results import inline
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.runnable import RunnableFile
from skilldesk_server.results.view import CaseView

_SOURCE = "skilldesk-eval"
_STATUSES = {mark: status for status, mark in MARKS.items()}
_LAST_LINE = 2**31 - 1  # LSP's limit. A verifier may report any number.


def register(server: Server) -> None:
    async def refresh() -> None:
        if server.supports("workspace.inlay_hint.refresh_support"):
            await server.ask(types.WORKSPACE_INLAY_HINT_REFRESH)

    refreshing = Coalesced(refresh)
    server.diagnostics.append(partial(_diagnostics, server))
    server.hints.append(partial(_hints, server))
    server.results.changed.connect(partial(publish, server))
    server.results.changed.connect(lambda _: refreshing.request())
    server.results.skill_changed.connect(refreshing.request)

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    async def hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        snapshot = await server.documents.snapshot(params.text_document.uri)
        if snapshot is None:
            return []
        await server.results.settled()
        visible = server.span(snapshot, params.range)
        return [hint for source in server.hints for hint in source(snapshot, visible)]


def _diagnostics(server: Server, snapshot: TextSnapshot) -> Iterator[types.Diagnostic]:
    if snapshot.runnable is None:
        return
    known = server.results.known(snapshot)
    if known.newest.unreadable:
        yield types.Diagnostic(
            range=server.range(snapshot, snapshot.lines.line_span(0)),
            message=f"The newest run is not shown: {known.newest.unreadable}",
            severity=types.DiagnosticSeverity.Warning,
            code="unreadable-run",
            source=_SOURCE,
        )
    for view, remark in inline.setbacks(known.views):
        yield _diagnostic(server, snapshot, view, remark, "Grading of the newest run")
    for view in known.views:
        for remark in inline.remarks(view):
            shown = view.showing(remark.node) if remark.node else view
            if stale := inline.staleness([shown]):
                message = f"[{stale}] {remark.message}"
                remark = remark._replace(message=message, severity=Severity.INFO)
            yield _diagnostic(server, snapshot, view, remark, f"Grading of run {shown.run.id}")


def _diagnostic(
    server: Server, snapshot: TextSnapshot, view: CaseView, remark: inline.Remark, link: str
) -> types.Diagnostic:
    grading = remark.trial.folder / "grading.json"
    links = [_related(grading, 1, link)]
    if remark.trial.reward:
        links[:0] = (_related(path, 1, title) for title, path in printed_by(remark.trial))
    if (test := remark.test) and test.file and snapshot.path:
        links.insert(0, _related(snapshot.path.parent / test.file, test.line or 1, test.name))
    return types.Diagnostic(
        range=server.range(snapshot, remark.node.span if remark.node else view.case.anchor),
        message=remark.message,
        severity=SEVERITIES[remark.severity],
        code=remark.code,
        code_description=types.CodeDescription(grading.as_uri()),
        source=_SOURCE,
        related_information=links,
        data=trial_argument(snapshot.uri, view.case, remark),
    )


def _related(path: Path, line: int, text: str) -> types.DiagnosticRelatedInformation:
    at = types.Position(min(max(line - 1, 0), _LAST_LINE), 0)
    return types.DiagnosticRelatedInformation(
        types.Location(path.as_uri(), types.Range(at, at)), text
    )


def _hints(server: Server, snapshot: TextSnapshot, visible: Span) -> Iterator[types.InlayHint]:
    if snapshot.runnable is None:
        return
    places = _places(snapshot, snapshot.runnable)
    for view in server.results.known(snapshot).views:
        for index, node in enumerate(view.case.assertions):
            offset = places[node]
            if node not in view.rows or not visible.start <= offset <= visible.end:
                continue
            if label := inline.hint(view, node):
                status = _STATUSES[label[0]]
                trial = trial_command("Open the trial", snapshot.uri, view.case.id, index)
                yield types.InlayHint(
                    position=server.position(snapshot, offset),
                    label=label,
                    # A plain string: model output is not Markdown.
                    tooltip=inline.hover(view, node),
                    padding_right=True,
                    # LSP has no colours for hints, so our extension adds them, and the click.
                    data={
                        "status": status,
                        "caveats": list(inline.caveats(view.showing(node))),
                        "open": trial,
                    },
                )


def _places(snapshot: TextSnapshot, runnable: RunnableFile) -> dict[Node, int]:
    """The end of a long line is outside the window, so a hint leads its line.

    Where assertions share a line, each has its hint just before it.
    """
    text, places = snapshot.checked.text, {}
    nodes = (node for case in runnable.cases for node in case.assertions)
    for line, members in groupby(nodes, lambda n: snapshot.lines.position(n.span.start)[0]):
        first, *others = members
        start, end = snapshot.lines.line_span(line)
        places[first] = first.span.start if others else end - len(text[start:end].lstrip())
        places |= {node: node.span.start for node in others}
    return places
