"""Changes as a `WorkspaceEdit`, in the form that this client can apply."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import accumulate
from pathlib import Path

from lsprotocol import types

from skilldesk_schemas.syntax.json_moved import shared_start
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.server import Server

DocumentChange = types.TextDocumentEdit | types.CreateFile | types.RenameFile

TOP = types.Range(types.Position(0, 0), types.Position(0, 0))

_EDITS = "workspace.workspace_edit"

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MAX_MATCHED_LINES = 5000  # Matching is quadratic at worst.


def can(server: Server, operation: types.ResourceOperationKind) -> bool:
    return server.supports(f"{_EDITS}.resource_operations", operation)


def workspace_edit(server: Server, *changes: DocumentChange) -> types.WorkspaceEdit:
    """Ask `can` before passing anything but text edits."""
    texts = [change for change in changes if isinstance(change, types.TextDocumentEdit)]
    if len(texts) < len(changes) or server.supports(f"{_EDITS}.document_changes"):
        return types.WorkspaceEdit(document_changes=list(changes))
    return types.WorkspaceEdit(
        {t.text_document.uri: [e for e in t.edits if isinstance(e, types.TextEdit)] for t in texts}
    )


def text_change(uri: str, version: int | None, edits: Iterable[types.TextEdit]) -> DocumentChange:
    document = types.OptionalVersionedTextDocumentIdentifier(uri=uri, version=version)
    return types.TextDocumentEdit(document, list(edits))


def edit_text(server: Server, snapshot: TextSnapshot, edits: Iterable[Edit]) -> types.WorkspaceEdit:
    return workspace_edit(server, change_to(server, snapshot, edits))


def change_to(server: Server, snapshot: TextSnapshot, edits: Iterable[Edit]) -> DocumentChange:
    placed = (types.TextEdit(server.range(snapshot, span), text) for span, text in edits)
    return text_change(snapshot.uri, snapshot.version, placed)


def create_file(
    server: Server, path: Path, text: str, *also: DocumentChange
) -> types.WorkspaceEdit:
    uri = path.as_uri()
    content = [text_change(uri, None, [types.TextEdit(TOP, text)])] if text else []
    return workspace_edit(server, types.CreateFile(uri), *content, *also)


def edits_between(old: str, new: str) -> list[Edit]:
    """Small edits that turn one text into the other, so that the cursor and folds stay put."""
    before, after = _LINE.findall(old), _LINE.findall(new)
    starts = [0, *accumulate(map(len, before))]
    if len(before) == len(after):
        blocks = [(n, n + 1, n, n + 1) for n in range(len(before)) if before[n] != after[n]]
    elif len(before) > _MAX_MATCHED_LINES:
        blocks = [(0, len(before), 0, len(after))]
    else:
        opcodes = SequenceMatcher(None, before, after).get_opcodes()
        blocks = [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]
    return [
        _narrowed(starts[i], "".join(before[i:j]), "".join(after[k:m])) for i, j, k, m in blocks
    ]


def _narrowed(start: int, old: str, new: str) -> Edit:
    head = shared_start(old, new)
    head -= old[:head].endswith("\r")  # No position lies inside a CRLF.
    tail = shared_start(old[head:][::-1], new[head:][::-1])
    tail -= bool(tail) and old.endswith("\r\n", 0, len(old) - tail + 1)
    return Edit(Span(start + head, start + len(old) - tail), new[head : len(new) - tail])
