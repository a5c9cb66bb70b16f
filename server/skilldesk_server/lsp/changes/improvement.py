"""Hands a confirmed improvement to the author: a diff to read, and one edit if they accept it."""

import asyncio
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.reports.saving import save
from skilldesk_grading.summary.improvement import ImprovementSummary
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LINE_END, LineIndex, newline_of
from skilldesk_server.lint.rewriting import FixedFile, as_patch
from skilldesk_server.lsp.edits import change_to, edits_between, text_change, workspace_edit
from skilldesk_server.lsp.server import Server
from skilldesk_server.results.staged import StagedResult, is_same_text

PREVIEW, APPLY = "skilldesk.preview", "skilldesk.apply"

Improvement = StagedResult[ImprovementSummary]

# By each diff that is being opened: its skill, run and new text, until our extension takes them.
previewed: dict[Path, dict[str, str | None]] = {}
_offers: set[asyncio.Task[None]] = set()  # The loop itself keeps no task alive.


def offer(server: Server, skill: Path, found: Improvement, message: str, *choices: str) -> None:
    """Nothing waits for the answer: the lenses make the same offer for as long as it stands."""

    async def ask() -> None:
        try:
            answer = await server.choose(message, *choices)
        except JsonRpcException:
            server.tell(message)
            return
        if answer == "Preview":
            await preview(server, skill, found)
        elif answer == "Apply":
            await apply(server, skill, found)

    _offers.add(task := asyncio.create_task(ask()))
    task.add_done_callback(_offers.discard)


async def preview(server: Server, skill: Path, found: Improvement) -> Path | None:
    # Not the stored diff: a run may have come with a repository, and this is what Apply writes.
    diff = as_patch(FixedFile(skill, skill, found.text, found.summary.improved or ""))
    path = found.summary.run.folder / "preview.diff"
    try:
        save(path, diff, replace_link=True)
    except (OSError, Unavailable) as error:
        server.tell(f"The diff could not be written: {error}", types.MessageType.Error)
        return None
    uri, _ = server.documents.identify(skill)
    previewed[path] = {"uri": uri, "run": found.summary.run.id, "text": found.summary.improved}
    if not await server.show(path, external=False):
        server.tell(f"The diff is in {path}")
    has_button = previewed.pop(path, None) is None  # The extension's preview has its own.
    if _can_apply(server, skill, found) and not has_button:
        question = f"Apply the better {found.summary.part} to {skill.name}? Undo takes it back."
        offer(server, skill, found, question, "Apply")
    return path


def _can_apply(server: Server, skill: Path, found: Improvement) -> bool:
    """Or else the author is told why not."""
    text = load(skill, server.documents.files()).text
    if is_same_text(text, found.text):
        return True
    if is_same_text(text, found.summary.improved or ""):
        server.tell(f"{skill.name} has this improvement already.")
    else:
        message = (
            f"This cannot be applied: {skill.name} has changed since it was tested. "
            "Undo that change, or run Improve again."
        )
        server.tell(message, types.MessageType.Warning)
    return False


async def apply(server: Server, skill: Path, found: Improvement) -> bool:
    snapshot = await server.documents.snapshot(server.documents.identify(skill)[0])
    # Nothing is awaited from here to the request, whose version lets the editor refuse it too.
    if not _can_apply(server, skill, found):
        return False
    uri, version = server.documents.identify(skill)
    text, improved = load(skill, server.documents.files()).text, found.summary.improved or ""
    edits, lines = edits_between(text, LINE_END.sub(newline_of(text), improved)), LineIndex(text)
    placed = (types.TextEdit(server.range_in(lines, span), new) for span, new in edits)
    change = change_to(server, snapshot, edits) if snapshot else text_change(uri, version, placed)
    params = types.ApplyWorkspaceEditParams(workspace_edit(server, change), "Improve")
    try:
        can = server.supports("workspace.apply_edit")
        answer = await server.workspace_apply_edit_async(params) if can else None
    except JsonRpcException:
        answer = None
    if not (answer and answer.applied):
        message = (
            "The editor did not apply the edit. Try again, or save and run "
            f"`skilldesk improve --resume {found.summary.run.folder} --apply`."
        )
        server.tell(message, types.MessageType.Warning)
    return bool(answer and answer.applied)
