"""Notices changes to buffers, and on disk: through the editor's watchers, or else by polling."""

import asyncio
import time
from pathlib import Path

from lsprotocol import types

from skilldesk_schemas.files import RUNS_FOLDER
from skilldesk_server.lsp.documents import path_of
from skilldesk_server.lsp.events import Coalesced
from skilldesk_server.lsp.server import Server

_POLL_SECONDS = 1.0
_REST_FACTOR = 20  # A huge skill is polled less often, so that polling stays a small load.


def register(server: Server) -> None:
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        document = params.text_document
        server.documents.open(document.uri, document.version, document.text)

    def changed(params: types.DidChangeTextDocumentParams) -> None:
        document = params.text_document
        if params.content_changes:
            server.documents.change(document.uri, document.version, params.content_changes[-1].text)

    def closed(params: types.DidCloseTextDocumentParams) -> None:
        server.documents.close(params.text_document.uri)

    # pygls would keep a second copy of each text, and a future for every keystroke.
    server.take_over(types.TEXT_DOCUMENT_DID_OPEN, opened)
    server.take_over(types.TEXT_DOCUMENT_DID_CHANGE, changed)
    server.take_over(types.TEXT_DOCUMENT_DID_CLOSE, closed)

    watching = Coalesced(lambda: _watch(server))
    server.listen(types.INITIALIZED, lambda _: watching.request())
    server.listen(
        types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
        lambda params: _changed(server, [change.uri for change in params.changes]),
    )
    server.listen(
        types.TEXT_DOCUMENT_DID_SAVE, lambda params: _changed(server, [params.text_document.uri])
    )


def _changed(server: Server, uris: list[str]) -> None:
    paths = [path for path in map(path_of, uris) if path and ".git" not in path.parts]
    roots = server.roots()
    sources = [path for path in paths if not _is_generated(path, roots)]
    if sources:
        server.problems.changed_on_disk(sources)
    for suite, folders in server.results.runs_folders().items():
        runs_changed = any(
            # Of a folder that is removed, an editor reports only the topmost.
            path.is_relative_to(folder) or folder.is_relative_to(path)
            for path in paths
            for folder in folders
        )
        if sources or runs_changed:
            server.results.look_again(suite, runs_changed=runs_changed)


def _is_generated(path: Path, roots: list[Path]) -> bool:
    # A workspace may itself lie in such a folder.
    depth = max((len(root.parts) for root in roots if path.is_relative_to(root)), default=0)
    return RUNS_FOLDER in path.parts[depth:] or "node_modules" in path.parts[depth:]


async def _watch(server: Server) -> None:
    watched = await _register_watchers(server)
    polling = Coalesced(lambda: _poll_problems(server, watched))
    polling.request()
    rest = _POLL_SECONDS
    while True:
        await asyncio.sleep(rest)
        # An editor watches only its workspace.
        roots = server.roots() if watched else []
        started = time.monotonic()
        for suite, folders in server.results.runs_folders().items():
            if not all(any(map(folder.is_relative_to, roots)) for folder in folders):
                server.results.look_again(suite)
        await server.results.settled()
        rest = max(_POLL_SECONDS, _REST_FACTOR * (time.monotonic() - started))


async def _poll_problems(server: Server, watched: bool) -> None:
    """A loop of its own, so that a large workspace does not slow the polling of results."""
    rest = _POLL_SECONDS
    while True:
        await asyncio.sleep(rest)
        started = time.monotonic()
        await server.problems.poll(watched)
        rest = max(_POLL_SECONDS, _REST_FACTOR * (time.monotonic() - started))


async def _register_watchers(server: Server) -> bool:
    if not server.supports("workspace.did_change_watched_files.dynamic_registration"):
        return False
    method = types.WORKSPACE_DID_CHANGE_WATCHED_FILES
    # Everything, since any file may be a fixture or a part of a skill.
    options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*")])
    params = types.RegistrationParams([types.Registration(method, method, options)])
    accepted, _ = await server.ask(types.CLIENT_REGISTER_CAPABILITY, params)
    return accepted
