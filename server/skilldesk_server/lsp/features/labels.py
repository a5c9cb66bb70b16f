"""Overruling the judge: the code actions, the command behind them, and a damaged labels file."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_grading.core.errors import REFUSALS, InvalidInput
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import in_background
from skilldesk_grading.summary.labels import (
    VERBS,
    can_be_labelled,
    describe_label,
    in_question,
    trial_name,
)
from skilldesk_grading.summary.phrases import joined
from skilldesk_grading.summary.rows import TrialVerdict
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.results.labels import DamagedLabels, Label, labels_path, read_labels
from skilldesk_schemas.results.run import WITH_SKILL
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.features.actions import takes_commands
from skilldesk_server.lsp.features.run import chosen
from skilldesk_server.lsp.results.closed import FileAndResults, read_afresh
from skilldesk_server.lsp.server import Action, Server
from skilldesk_server.results.view import CaseView

LABEL = "skilldesk.label"

_USAGE = (
    f'`{LABEL}` takes {{"uri", "case", "assertion": a place from 0, '
    '"judge": "wrong", "right" or "unlabelled", "note"?, "trial"?}'
)


def register(server: Server) -> None:
    server.command(LABEL)(partial(_label, server))
    server.actions.append(partial(_actions, server))
    server.diagnostics.append(partial(_damage, server))

    @server.feature("skilldesk/judged")
    async def judged(params: Any) -> list[dict[str, Any]]:
        """For our extension's quick pick: the verdicts of the assertion at a position."""
        snapshot = await server.documents.snapshot(params.uri)
        await server.results.settled()
        if snapshot is None:
            return []
        at = server.offset(snapshot, types.Position(params.line, params.character))
        if not (found := _assertion_at(server, snapshot, Span(at, at))):
            return []
        verdicts = _verdicts(*found)
        first = _meant(verdicts, None)
        return [
            {
                "trial": trial_name(found[0].run, each.trial.key),
                "status": each.verdict.status,
                "evidence": one_line(each.verdict.evidence, 200),
                "note": each.verdict.ruling.note if each.verdict.ruling else None,
                "argument": _argument(snapshot, *found, each),
            }
            for each in sorted(verdicts, key=lambda each: each is not first)
        ]


def _verdicts(view: CaseView, index: int) -> list[TrialVerdict]:
    """Those of a judge, in every arm and under every condition."""
    nodes = view.case.assertions[index : index + 1]
    rows = (row for node in nodes for _, row in view.showing(node).rows_of(node))
    found = (each for row in rows for cell in row.cells.values() for each in cell)
    return [each for each in found if can_be_labelled(each.verdict)]


def _meant(verdicts: list[TrialVerdict], folder: object) -> TrialVerdict | None:
    if folder is not None:
        return next((each for each in verdicts if each.trial.folder.as_uri() == folder), None)
    return in_question([each for each in verdicts if each.trial.key.arm == WITH_SKILL])


def _assertion_at(
    server: Server, snapshot: TextSnapshot, span: Span
) -> tuple[CaseView, int] | None:
    text, end = snapshot.checked.text, snapshot.past_blanks(span.end)
    for view in server.results.known(snapshot).views:
        for index, node in enumerate(view.case.assertions):
            last = node.span.end + text.startswith(",", node.span.end)
            if node.span.start <= end and span.start <= last:
                return view.showing(node), index
    return None


def _argument(
    snapshot: TextSnapshot, view: CaseView, index: int, meant: TrialVerdict
) -> dict[str, Any]:
    trial = meant.trial.folder.as_uri()
    return {"uri": snapshot.uri, "case": view.case.id, "assertion": index, "trial": trial}


def _actions(server: Server, snapshot: TextSnapshot, span: Span) -> Iterator[Action]:
    if not (found := _assertion_at(server, snapshot, span)):
        return
    if not (meant := _meant(verdicts := _verdicts(*found), None)):
        return
    verdict, ruling = meant.verdict, meant.verdict.ruling
    which = len(verdicts) > 1 and f"in {trial_name(found[0].run, meant.trial.key)}"
    other = VERBS["failed" if verdict.passed else "passed"]
    titles = {
        "wrong": not verdict.is_overruled and f"The judge is wrong: this {other}",
        "right": (verdict.is_overruled or not ruling)
        and f"The judge is right: this {VERBS[verdict.status]}",
        "unlabelled": ruling and "Remove the label",
    }
    for judge, lead in titles.items():
        if lead:
            title, argument = joined(" ", lead, which), _argument(snapshot, *found, meant)
            command = types.Command(title, LABEL, arguments=[argument | {"judge": judge}])
            # A quick fix lights the bulb, so it is one only where the assertion is underlined.
            if (verdict.is_overruled or not verdict.passed) and takes_commands(server):
                yield types.CodeAction(title, types.CodeActionKind.QuickFix, command=command)
            else:
                yield command


async def _label(server: Server, params: types.ExecuteCommandParams) -> dict[str, str] | None:
    if (choice := chosen(server, params)) is None:
        return None
    given: Any = params.arguments and params.arguments[0]
    index, judge = given.get("assertion"), given.get("judge")
    is_sound = choice.cases and type(index) is int and isinstance(given.get("note"), str | None)
    if not is_sound or index < 0 or judge not in ("wrong", "right", "unlabelled"):
        raise JsonRpcInvalidParams(_USAGE)
    stored = await read_afresh(choice.suite, server.documents.files())
    try:
        label = await in_background(partial(_apply, choice.suite, stored, choice.cases[0], given))
    except REFUSALS as error:
        server.tell(f"Cannot label: {error}", types.MessageType.Error)
        return None
    server.results.look_again(choice.suite)
    await server.results.settled()
    lead = "Removed the label of" if judge == "unlabelled" else "Labelled"
    server.tell(f"{lead} {describe_label(label)}.")
    return {"id": label.id, "uri": labels_path(choice.suite).as_uri()}


def _apply(path: Path, stored: FileAndResults, case_id: str, given: dict[str, Any]) -> Label:
    from skilldesk_server.commands import label  # It would delay the server's start.

    label.labels_of(path)
    cases = stored.document.cases if isinstance(stored.document, Suite) else ()
    case = next((each for each in cases if each.id == case_id), None)
    view = next(iter(stored.known.of([case_id]).views), None)
    asked = view.case.assertions[given["assertion"] :] if view else ()
    view = view.showing(asked[0]) if view and asked else None
    meant = view and _meant(_verdicts(view, given["assertion"]), given.get("trial"))
    if not (case and view and meant):
        raise InvalidInput("the newest result has no such verdict of a judge.")
    if given["judge"] != "unlabelled":
        is_right, note = given["judge"] == "right", given.get("note")
        return asyncio.run(label.give(path, case, view.run, meant, is_right, note))
    if not meant.verdict.ruling:
        raise InvalidInput("that verdict has no label to remove.")
    return label.remove(path, meant.verdict.ruling.label_id)


def _damage(server: Server, snapshot: TextSnapshot) -> Iterator[types.Diagnostic]:
    if not (snapshot.path and isinstance(snapshot.checked.document, Suite)):
        return
    try:
        read_labels(path := labels_path(snapshot.path))
    except DamagedLabels as damage:
        top = types.Position(0, 0)
        place = types.Location(path.as_uri(), types.Range(top, top))
        yield types.Diagnostic(
            range=server.range(snapshot, snapshot.lines.line_span(0)),
            message=f"No label is shown: {path.name} {damage}.",
            severity=types.DiagnosticSeverity.Warning,
            code="damaged-labels",
            source="skilldesk-eval",
            related_information=[types.DiagnosticRelatedInformation(place, "The labels")],
        )
