"""Fixes that are not edits of the text: a file's name, its folder's, and a byte order mark."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.finding import Finding
from skilldesk_server.lint.fixing import drops_bom
from skilldesk_server.lint.rewriting import FixedFile, write
from skilldesk_server.lsp.changes.renaming import is_free, is_movable
from skilldesk_server.lsp.documents import Snapshot
from skilldesk_server.lsp.edits import TOP, can, text_change, workspace_edit
from skilldesk_server.lsp.features.fixes import findings_at, quick_fix
from skilldesk_server.lsp.server import Server

REMOVE_BOM = "skilldesk.removeBom"


def register(server: Server) -> None:
    async def remove_bom(params: types.ExecuteCommandParams) -> None:
        match params.arguments:
            case [{"uri": str(uri)}] if (
                snapshot := await server.documents.snapshot(uri)
            ) and snapshot.path:
                _remove_bom(server, snapshot.path, snapshot.checked.text)
            case _:
                raise JsonRpcInvalidParams(f'`{REMOVE_BOM}` takes {{"uri"}}, of an open file')

    server.command(REMOVE_BOM)(remove_bom)
    server.actions.append(partial(_actions, server))


def _actions(server: Server, snapshot: Snapshot, span: Span) -> Iterator[types.CodeAction]:
    path, document = snapshot.path, snapshot.checked.document
    for finding in findings_at(snapshot, span):
        if drops_bom(snapshot.checked, finding):
            yield _bom_fix(server, snapshot, finding)
        elif path is None or not isinstance(document, Skill):
            continue
        elif finding.rule == "file-name":
            yield from _move(server, snapshot, finding, path, "SKILL.md")
        elif finding.rule == "name-mismatch" and is_movable(path.parent, server.roots()):
            yield from _move(server, snapshot, finding, path.parent, (document.name or "").strip())


def _move(
    server: Server, snapshot: Snapshot, finding: Finding, old: Path, name: str
) -> Iterator[types.CodeAction]:
    if not name or name != os.path.basename(name):
        return
    new, is_file = old.with_name(name), old == snapshot.path
    if can(server, types.ResourceOperationKind.Rename) and is_free(new, old):
        edit = workspace_edit(server, types.RenameFile(old.as_uri(), new.as_uri()))
        title = f"Rename the {'file' if is_file else 'folder'} to `{name}`"
        yield quick_fix(server, snapshot, finding, title, edit, safe=is_file)


def _bom_fix(server: Server, snapshot: Snapshot, finding: Finding) -> types.CodeAction:
    title = "Remove the byte order mark"
    how: types.WorkspaceEdit | types.Command
    if snapshot.starts_with_bom:
        mark = types.TextEdit(types.Range(TOP.start, server.position(snapshot, 0)), "")
        how = workspace_edit(server, text_change(snapshot.uri, snapshot.version, [mark]))
    else:  # The editor hides it, so no edit can reach it.
        how = types.Command(title, REMOVE_BOM, arguments=[{"uri": snapshot.uri}])
    return quick_fix(server, snapshot, finding, title, how, safe=True)


def _remove_bom(server: Server, path: Path, shown: str) -> None:
    saved = load(path, Files())
    if not saved.bom:
        return
    if saved.text.splitlines() != shown.splitlines():
        # The editor would not reload the file, and its next save would put the mark back.
        server.tell(f"Save {path.name} first, then remove the mark", types.MessageType.Warning)
        return
    try:
        write(FixedFile(path, path, "\ufeff" + saved.text, saved.text))
    except OSError as error:
        server.tell(f"Cannot write {path}: {error.strerror or error}", types.MessageType.Error)
    server.problems.changed_on_disk([path])
