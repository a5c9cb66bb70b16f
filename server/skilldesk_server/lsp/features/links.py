"""Document links, and go-to-definition along the same links."""

from typing import TYPE_CHECKING

from lsprotocol import types

from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.assisting import answer
from skilldesk_server.lsp.documents import Snapshot
from skilldesk_server.lsp.edits import TOP
from skilldesk_server.lsp.server import Server

if TYPE_CHECKING:
    from skilldesk_server.lsp.assist.links import FileLink
    from skilldesk_server.lsp.assist.source import Source


def register(server: Server) -> None:
    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_LINK)
    async def document_links(params: types.DocumentLinkParams) -> list[types.DocumentLink] | None:
        def work(snapshot: Snapshot, source: "Source") -> list[types.DocumentLink]:
            found = []
            for link in _links(source):
                to = _location(server, snapshot, link)
                line = f"#L{to.range.start.line + 1}" if link.place else ""
                found.append(types.DocumentLink(server.range(snapshot, link.span), to.uri + line))
            return found

        return await answer(server, params.text_document.uri, work)

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    async def definition(params: types.DefinitionParams) -> list[types.Location] | None:
        def work(snapshot: Snapshot, source: "Source") -> list[types.Location] | None:
            at = server.offset(snapshot, params.position)
            here = [link for link in _links(source) if link.span.contains(Span(at, at))]
            return [_location(server, snapshot, here[0])] if here else None

        return await answer(server, params.text_document.uri, work)


def _links(source: "Source") -> list["FileLink"]:
    from skilldesk_server.lsp.assist.links import links

    return links(source)


def _location(server: Server, snapshot: Snapshot, link: "FileLink") -> types.Location:
    if link.path is None or link.path == snapshot.path:
        span = link.place.span if link.place else Span(0, 0)
        return types.Location(snapshot.uri, server.range(snapshot, span))
    where = server.range_in(link.place.lines, link.place.span) if link.place else TOP
    return types.Location(link.path.as_uri(), where)
