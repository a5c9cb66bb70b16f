"""Renames a skill in one edit, and keeps paths right when the editor moves a file or folder."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Edit, Span
from skilldesk_server.lint.config import Config
from skilldesk_server.lsp.changes.renaming import RenameError, move, name_at, rename, skill_of
from skilldesk_server.lsp.documents import TextSnapshot, path_of
from skilldesk_server.lsp.edits import DocumentChange, can, text_change, workspace_edit
from skilldesk_server.lsp.server import Server

_Params = types.PrepareRenameParams | types.RenameParams


def register(server: Server) -> None:
    # An editor also announces the move that ends a rename of ours, whose edits it has made.
    issued: dict[Path, Path] = {}
    anything = types.FileOperationFilter(types.FileOperationPattern("**/*"), "file")

    @server.feature(
        types.WORKSPACE_WILL_RENAME_FILES, types.FileOperationRegistrationOptions([anything])
    )
    async def will_rename(params: types.RenameFilesParams) -> types.WorkspaceEdit | None:
        pairs = ((path_of(each.old_uri), path_of(each.new_uri)) for each in params.files)
        places = {old: new for old, new in pairs if old and new and issued.pop(old, None) != new}
        return await _before_moving(server, places) if places else None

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
            return await _rename(server, found[0], params.new_name, issued)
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


async def _rename(
    server: Server, snapshot: TextSnapshot, new: str, issued: dict[Path, Path]
) -> types.WorkspaceEdit:
    files = server.documents.files()
    can_move = can(server, types.ResourceOperationKind.Rename)
    work = partial(rename, snapshot.checked, new, files, snapshot.config, server.roots(), can_move)
    renaming = await server.documents.on_check_thread(work)
    if _have_changed(server, files, renaming.edits):
        raise RenameError("The files changed while they were being read; rename again")
    # The texts come first: their URIs lead nowhere once the folder has moved.
    changes = [_change(server, files, path, *each) for path, each in renaming.edits.items()]
    changes += (types.RenameFile(a.as_uri(), b.as_uri()) for a, b in renaming.places.items())
    issued.clear()
    issued.update(renaming.places)
    if renaming.advice:
        server.tell(renaming.advice, types.MessageType.Warning)
    return workspace_edit(server, *changes)


async def _before_moving(server: Server, places: dict[Path, Path]) -> types.WorkspaceEdit | None:
    config = Config(targets=server.settings.targets)
    while True:  # The move goes ahead whatever we answer, so a keystroke means another look.
        files = server.documents.files()
        work = partial(move, places, files, config, server.roots())
        edits = await server.documents.on_check_thread(work)
        if not _have_changed(server, files, edits):
            break
    changes = [_change(server, files, path, *each) for path, each in edits.items()]
    return workspace_edit(server, *changes) if changes else None


def _have_changed(server: Server, files: Files, paths: Iterable[Path]) -> bool:
    now = server.documents.files().buffers
    return any(now.get(path) != files.buffers.get(path) for path in paths)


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
