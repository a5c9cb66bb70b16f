"""Renames a skill: its `name`, each `skill_name` and its folder, in one edit."""

from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lsp.changes.renaming import RenameError, name_at, rename, skill_of
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.edits import DocumentChange, can, text_change, workspace_edit
from skilldesk_server.lsp.server import Server

_Params = types.PrepareRenameParams | types.RenameParams


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
    async def prepare(params: types.PrepareRenameParams) -> types.PrepareRenamePlaceholder | None:
        if (found := await _name(server, params)) is None:
            return None
        snapshot, span, name = found
        try:
            skill_of(snapshot.checked, server.documents.files())
        except RenameError as error:
            raise _refusal(error) from None
        return types.PrepareRenamePlaceholder(server.range(snapshot, span), name)

    @server.feature(types.TEXT_DOCUMENT_RENAME)
    async def on_rename(params: types.RenameParams) -> types.WorkspaceEdit | None:
        if (found := await _name(server, params)) is None:
            return None
        try:
            return await _rename(server, found[0], params.new_name)
        except RenameError as error:
            raise _refusal(error) from None


def _refusal(error: RenameError) -> JsonRpcException:
    return JsonRpcException(str(error), types.LSPErrorCodes.RequestFailed.value)


async def _name(server: Server, params: _Params) -> tuple[TextSnapshot, Span, str] | None:
    snapshot = await server.documents.snapshot(params.text_document.uri)
    if snapshot is None or snapshot.path is None:
        return None
    found = name_at(snapshot.checked, server.offset(snapshot, params.position))
    return (snapshot, *found) if found else None


async def _rename(server: Server, snapshot: TextSnapshot, new: str) -> types.WorkspaceEdit:
    documents, files = server.documents, server.documents.files()
    can_move = can(server, types.ResourceOperationKind.Rename)
    work = partial(rename, snapshot.checked, new, files, snapshot.config, server.roots(), can_move)
    renaming = await documents.on_check_thread(work)
    now = documents.files().buffers
    if any(now.get(path) != files.buffers.get(path) for path in renaming.edits):
        raise RenameError("The files changed while they were being read; rename again")
    # The texts come first: their URIs lead nowhere once the folder has moved.
    changes = [_change(server, files, path, *each) for path, each in renaming.edits.items()]
    if (folder := renaming.folder) and can_move:
        changes.append(types.RenameFile(folder.as_uri(), folder.with_name(new).as_uri()))
    elif folder:
        message = f"This editor cannot rename folders; rename `{folder.name}` to `{new}` yourself"
        server.tell(message, types.MessageType.Warning)
    return workspace_edit(server, *changes)


def _change(
    server: Server, files: Files, path: Path, text: str, edits: list[Edit]
) -> DocumentChange:
    shown = files.buffers.get(path, text)
    lines, bom = LineIndex(shown), len(shown) - len(text)
    placed = (
        types.TextEdit(server.range_in(lines, Span(start + bom, end + bom)), new)
        for (start, end), new in edits
    )
    return text_change(*server.documents.identify(path), placed)
