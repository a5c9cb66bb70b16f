"""Hands a request's document to the helpers, off the event loop."""

import asyncio
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, TypeVar

from lsprotocol import types

from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lsp.documents import Snapshot
from skilldesk_server.lsp.server import Server

if TYPE_CHECKING:
    from skilldesk_server.lsp.assist.source import Source

T = TypeVar("T")


async def answer(server: Server, uri: str, work: Callable[[Snapshot, "Source"], T]) -> T | None:
    """None if the file is not open, not ours, or not text."""
    snapshot = await server.documents.snapshot(uri)
    if snapshot is None:
        return None
    checked, files = snapshot.checked, server.documents.files()

    def run() -> T | None:
        from skilldesk_server.lsp.assist.source import Source

        kind, target = kind_of(checked.path), server.settings.target
        if kind is None or checked.document is None:
            return None
        if snapshot.path and kind == "skill":
            target = config_for(snapshot.path, files, target).target
        source = Source(kind, checked.text, checked.document, snapshot.path, files, target)
        return work(snapshot, source)

    return await asyncio.to_thread(run)


def markup_kind(server: Server, capability: str) -> types.MarkupKind:
    """Markdown if the client lists it under `capability`."""
    kinds = (
        attrgetter(capability)(server.client_capabilities) if server.supports(capability) else ()
    )
    markdown = types.MarkupKind.Markdown
    return markdown if markdown in kinds else types.MarkupKind.PlainText
