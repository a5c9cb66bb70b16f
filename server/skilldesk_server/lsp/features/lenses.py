"""Answers lens requests with what every feature offers."""

from lsprotocol import types

from skilldesk_server.lsp.events import Coalesced
from skilldesk_server.lsp.server import Server


def register(server: Server) -> None:
    async def refresh() -> None:
        if server.supports("workspace.code_lens.refresh_support"):
            await server.ask(types.WORKSPACE_CODE_LENS_REFRESH)

    refreshing = Coalesced(refresh)
    server.results.changed.connect(lambda _: refreshing.request())
    server.results.skill_changed.connect(refreshing.request)
    server.jobs.changed.connect(refreshing.request)

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        snapshot = await server.documents.snapshot(params.text_document.uri)
        if snapshot is None:
            return []
        await server.results.settled()
        return [lens for source in server.lenses for lens in source(snapshot)]
