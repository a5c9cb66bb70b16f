"""Drives `skilldesk lsp` through pytest-lsp's client, as an editor would."""

import asyncio
import contextlib
import inspect
import os
import re
import sys
from pathlib import Path

from lsprotocol import types
from pygls import uris
from pygls.protocol import default_converter
from pytest_lsp import ClientServerConfig, client_capabilities

from skilldesk_grading.core.options import DEFAULT_MODEL

PATIENCE_SECONDS = 60
EVERYTHING = types.Range(types.Position(0, 0), types.Position(10**6, 0))


def capable():
    """Progress, refresh requests, watchers and pulled settings."""
    can = client_capabilities("visual-studio-code")
    # pytest-lsp's record of VS Code is older than inlay hints.
    can.workspace.inlay_hint = types.InlayHintWorkspaceClientCapabilities(refresh_support=True)
    return can


def capabilities(**groups):
    """From their JSON form. With no groups, a client that can do nothing optional."""
    return default_converter().structure(groups, types.ClientCapabilities)


async def until(probe):
    """The first true value of `probe`, which may be async."""
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            value = probe()
            if value := (await value if inspect.isawaitable(value) else value):
                return value
            await asyncio.sleep(0.01)


def _path(uri):
    return Path(uris.to_fs_path(uri))


def edited(text, edits):
    """Columns are in UTF-16."""
    starts = [0, *(match.end() for match in re.finditer(r"\r\n?|\n", text))]

    def offset(at):
        units = text[starts[at.line] :].encode("utf-16-le")[: 2 * at.character]
        return starts[at.line] + len(units.decode("utf-16-le"))

    spans = [(offset(e.range.start), offset(e.range.end), e.new_text) for e in edits]
    for start, end, new in sorted(spans, key=lambda span: span[:2])[::-1]:
        text = text[:start] + new + text[end:]
    return text


class Editor:
    def __init__(self, client):
        self.client = client
        self.published = []  # Every publishDiagnostics, in order.
        self.buffers = {}  # The open ones, by URI.
        self.requests = []  # The method and params of each registration and refresh request.
        client.protocol.fm.add_builtin_feature(
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, self.published.append
        )
        for method in (
            types.CLIENT_REGISTER_CAPABILITY,
            types.WORKSPACE_CODE_LENS_REFRESH,
            types.WORKSPACE_INLAY_HINT_REFRESH,
        ):
            client.protocol.fm.add_builtin_feature(
                method, lambda params, method=method: self.requests.append((method, params))
            )

    @property
    def messages(self):
        return [message.message for message in self.client.messages]

    def open(self, where, text=None):
        """`where` is a path, or a URI."""
        uri = where if isinstance(where, str) else where.as_uri()
        text = where.read_bytes().decode() if text is None else text
        item = types.TextDocumentItem(uri, "plaintext", 1, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        self.buffers[uri] = Buffer(self, uri, text)
        return self.buffers[uri]

    def problems(self, path):
        """The rule ids now shown for a file, open or not."""
        shown = [params for params in self.published if params.uri == path.as_uri()]
        return [item.code for item in shown[-1].diagnostics] if shown else []

    def apply(self, edit):
        """Apply a workspace edit in order, save what it touches, and report that to the server."""
        for uri, edits in (edit.changes or {}).items():
            self._edit(uri, None, edits)
        for change in edit.document_changes or ():
            if isinstance(change, types.TextDocumentEdit):
                self._edit(change.text_document.uri, change.text_document.version, change.edits)
            elif isinstance(change, types.CreateFile):
                path = _path(change.uri)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch(exist_ok=False)
                self.report_changed(path)
            else:
                old, new = _path(change.old_uri), _path(change.new_uri)
                assert not new.exists()
                old.rename(new)
                for buffer in list(self.buffers.values()):
                    if _path(buffer.uri).is_relative_to(old):
                        buffer.close()
                self.report_changed(old)
                self.report_changed(new)

    def _edit(self, uri, version, edits):
        path, buffer = _path(uri), self.buffers.get(uri)
        assert version is None or version == buffer.version
        text = edited(buffer.text if buffer else path.read_bytes().decode(), edits)
        path.write_bytes(text.encode())
        if buffer:
            buffer.type(text)
        self.report_changed(path)

    def push_settings(self, settings):
        params = types.DidChangeConfigurationParams(settings)
        self.client.workspace_did_change_configuration(params)

    def report_changed(self, path):
        event = types.FileEvent(path.as_uri(), types.FileChangeType.Changed)
        self.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))

    def execute(self, command, *arguments, msg_id=None):
        """Sent at once; await the result for the answer."""
        params = types.ExecuteCommandParams(command, list(arguments))
        sent = self.client.protocol.send_request(
            types.WORKSPACE_EXECUTE_COMMAND, params, msg_id=msg_id
        )
        return asyncio.ensure_future(asyncio.wait_for(asyncio.wrap_future(sent), PATIENCE_SECONDS))

    def click(self, lens):
        return self.execute(lens.command.command, *lens.command.arguments)


class Buffer:
    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.text, self.version = editor, uri, text, 1
        self.id = types.TextDocumentIdentifier(uri)

    def type(self, text):
        self.text, self.version = text, self.version + 1
        self.editor.client.text_document_did_change(
            types.DidChangeTextDocumentParams(
                types.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri),
                [types.TextDocumentContentChangeWholeDocument(text)],
            )
        )

    def replace(self, old, new):
        assert old in self.text
        self.type(self.text.replace(old, new, 1))

    def close(self):
        self.editor.buffers.pop(self.uri, None)
        self.editor.client.text_document_did_close(types.DidCloseTextDocumentParams(self.id))

    def line_of(self, text):
        return self.text[: self.text.index(text)].count("\n")

    @property
    def published(self):
        return [params for params in self.editor.published if params.uri == self.uri]

    async def diagnostics(self, source="skilldesk"):
        """Those of the current text, once the server has caught up."""
        await self.lenses()
        await until(lambda: self.published and self.published[-1].version == self.version)
        return [item for item in self.published[-1].diagnostics if item.source == source]

    async def lenses(self):
        return await self.editor.client.text_document_code_lens_async(types.CodeLensParams(self.id))

    async def lens(self, command, case=None):
        """In its row, or behind that row's More."""
        row = {
            lens.command.command: lens
            for lens in reversed(await self.lenses())
            if lens.command.command and lens.command.arguments[0].get("case") == case
        }
        if command not in row and (more := row.get("skilldesk.more")):
            request = self.editor.client.protocol.send_request_async
            for each in await request("skilldesk/more", more.command.arguments[0]):
                row[each["command"]] = types.CodeLens(more.range, types.Command(**each))
        return row.get(command)

    async def summaries(self, without=f" · by {DEFAULT_MODEL}"):
        """The lenses that are only text, in full: the file's, then each case's."""
        shown = [lens.command for lens in await self.lenses() if not lens.command.command]
        return [(each.tooltip or each.title).replace(without, "") for each in shown]

    async def hints(self, where=EVERYTHING):
        params = types.InlayHintParams(self.id, where)
        return await self.editor.client.text_document_inlay_hint_async(params)

    async def actions(self, line, **context):
        at = types.Position(line, 0)
        params = types.CodeActionParams(
            self.id, types.Range(at, at), types.CodeActionContext([], **context)
        )
        return await self.editor.client.text_document_code_action_async(params)

    async def action(self, line, title, **context):
        """The one whose title starts so, or None."""
        offered = await self.actions(line, **context)
        return next((action for action in offered if action.title.startswith(title)), None)

    def position_of(self, text):
        before = self.text[: self.text.index(text)]
        return types.Position(before.count("\n"), len(before.rpartition("\n")[2]))

    async def rename(self, at, name):
        params = types.RenameParams(self.id, self.position_of(at), name)
        return await self.editor.client.text_document_rename_async(params)


@contextlib.asynccontextmanager
async def start_editor(can=None, options=None, section=None, root=None):
    """`options` are the initializationOptions; `section` is there to be pulled."""
    command = [sys.executable, "-m", "skilldesk_server", "lsp", "--stdio"]
    environment = {**os.environ, "ANTHROPIC_API_KEY": "dummy"}
    client = await ClientServerConfig(command, server_env=environment).start()
    editor = Editor(client)
    client.set_configuration(section, section="skilldesk")
    try:
        await client.initialize_session(
            types.InitializeParams(
                can or capable(), initialization_options=options, root_uri=root and root.as_uri()
            )
        )
        yield editor
    finally:
        if not client.stopped and client._server.returncode is None:
            await asyncio.wait_for(client.shutdown_session(), PATIENCE_SECONDS)
        await client.stop()
