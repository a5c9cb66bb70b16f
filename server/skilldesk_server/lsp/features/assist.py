"""Completion, hover, links, go to definition and the outline, in LSP's types.

`assist/` works them out, off the event loop, and is imported at the first such request.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from lsprotocol import types

from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lsp.documents import TextSnapshot
from skilldesk_server.lsp.edits import TOP
from skilldesk_server.lsp.server import Server

if TYPE_CHECKING:
    from skilldesk_server.lsp.assist.items import Suggestion
    from skilldesk_server.lsp.assist.links import FileLink
    from skilldesk_server.lsp.assist.outline import Symbol
    from skilldesk_server.lsp.assist.source import Source

_ITEM_SUPPORT = "text_document.completion.completion_item"
_COMPLETION_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.Value,
    "snippet": types.CompletionItemKind.Snippet,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
    "anchor": types.CompletionItemKind.Reference,
    "tool": types.CompletionItemKind.Function,
    "variable": types.CompletionItemKind.Variable,
}

_Outline = list[types.DocumentSymbol] | list[types.SymbolInformation]
_SYMBOL_KINDS = {
    "heading": types.SymbolKind.String,
    "case": types.SymbolKind.Function,
    "check": types.SymbolKind.Boolean,
    "object": types.SymbolKind.Namespace,
    "array": types.SymbolKind.Array,
}

T = TypeVar("T")


def register(server: Server) -> None:
    # pygls passes the server to a handler whose first parameter has its type.
    options = types.CompletionOptions(trigger_characters=list('"/#$(['))
    server.feature(types.TEXT_DOCUMENT_COMPLETION, options)(_completion)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_DOCUMENT_LINK)(_document_links)
    server.feature(types.TEXT_DOCUMENT_DEFINITION)(_definition)
    server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)(_document_symbols)


async def _completion(
    server: Server, params: types.CompletionParams
) -> types.CompletionList | None:
    def work(snapshot: TextSnapshot, source: "Source") -> types.CompletionList:
        from skilldesk_server.lsp.assist.completion import complete

        offset = server.offset(snapshot, params.position)
        items = complete(source, offset)
        if params.context and params.context.trigger_character == "[":
            # Table headers only: after an array's `[`, Enter must still mean a new line.
            items = [item for item in items if item.span.start < offset]
        return types.CompletionList(
            is_incomplete=any(item.kind in ("file", "folder") for item in items),
            items=[_item(server, snapshot, item, rank) for rank, item in enumerate(items)],
        )

    return await _answer(server, params.text_document.uri, work)


def _item(
    server: Server, snapshot: TextSnapshot, item: "Suggestion", rank: int
) -> types.CompletionItem:
    text = snapshot.checked.text
    snippet = server.supports(f"{_ITEM_SUPPORT}.snippet_support")
    line_break = newline_of(text)
    # A snippet engine indents the later lines itself, unless it can be told not to.
    as_is = server.supports(f"{_ITEM_SUPPORT}.insert_text_mode_support")
    if as_is or not snippet:
        lead = text[line_at(text, item.span.start).start : item.span.start]
        line_break += lead.removesuffix(lead.lstrip())
    kind = _markup_kind(server, f"{_ITEM_SUPPORT}.documentation_format")
    documentation: str | types.MarkupContent = item.documentation
    if kind == types.MarkupKind.Markdown:
        documentation = types.MarkupContent(kind, item.documentation)
    also = [types.TextEdit(server.range(snapshot, edit.span), edit.text) for edit in item.also]
    return types.CompletionItem(
        label=item.label,
        kind=_COMPLETION_KINDS[item.kind],
        documentation=documentation if item.documentation else None,
        sort_text=f"{rank:04}",
        filter_text=item.filter_text,
        insert_text_format=types.InsertTextFormat.Snippet if snippet else None,
        insert_text_mode=types.InsertTextMode.AsIs if as_is else None,
        text_edit=types.TextEdit(
            server.range(snapshot, item.span), item.text(snippet=snippet, line_break=line_break)
        ),
        additional_text_edits=also or None,
    )


async def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    def work(snapshot: TextSnapshot, source: "Source") -> types.Hover | None:
        from skilldesk_server.lsp.assist.hover import hover

        offset = server.offset(snapshot, params.position)
        if (found := hover(source, offset)) is None:
            return None
        kind = _markup_kind(server, "text_document.hover.content_format")
        contents = types.MarkupContent(kind, found.markdown)
        return types.Hover(contents, server.range(snapshot, found.span))

    own = await _answer(server, params.text_document.uri, work)
    if (snapshot := await _with_results(server, params.text_document.uri)) is None:
        return own
    offset = server.offset(snapshot, params.position)
    if not (found := next(filter(None, (each(snapshot, offset) for each in server.hovers)), None)):
        return own
    span, text = found
    if own and isinstance(own.contents, types.MarkupContent):
        text = f"{text}\n\n---\n\n{own.contents.value}"
    kind = _markup_kind(server, "text_document.hover.content_format")
    return types.Hover(types.MarkupContent(kind, text), server.range(snapshot, span))


async def _with_results(server: Server, uri: str) -> TextSnapshot | None:
    await server.results.settled()
    return server.documents.current(uri)


async def _document_links(
    server: Server, params: types.DocumentLinkParams
) -> list[types.DocumentLink] | None:
    def work(snapshot: TextSnapshot, source: "Source") -> list[types.DocumentLink]:
        found = []
        for link in _links(source):
            to = _location(server, snapshot, link)
            line = f"#L{to.range.start.line + 1}" if link.place else ""
            found.append(types.DocumentLink(server.range(snapshot, link.span), to.uri + line))
        return found

    return await _answer(server, params.text_document.uri, work)


async def _definition(
    server: Server, params: types.DefinitionParams
) -> list[types.Location] | None:
    def work(snapshot: TextSnapshot, source: "Source") -> list[types.Location] | None:
        at = server.offset(snapshot, params.position)
        here = [link for link in _links(source) if link.span.contains(Span(at, at))]
        return [_location(server, snapshot, here[0])] if here else None

    own = await _answer(server, params.text_document.uri, work)
    if own or (snapshot := await _with_results(server, params.text_document.uri)) is None:
        return own
    offset = server.offset(snapshot, params.position)
    return [place for source in server.definitions for place in source(snapshot, offset)] or None


def _links(source: "Source") -> list["FileLink"]:
    from skilldesk_server.lsp.assist.links import links

    return links(source)


def _location(server: Server, snapshot: TextSnapshot, link: "FileLink") -> types.Location:
    if link.path is None or link.path == snapshot.path:
        span = link.place.span if link.place else Span(0, 0)
        return types.Location(snapshot.uri, server.range(snapshot, span))
    where = server.range_in(link.place.lines, link.place.span) if link.place else TOP
    return types.Location(link.path.as_uri(), where)


async def _document_symbols(server: Server, params: types.DocumentSymbolParams) -> _Outline | None:
    def work(snapshot: TextSnapshot, source: "Source") -> _Outline:
        from skilldesk_server.lsp.assist.outline import outline

        symbols = outline(source)
        if server.supports("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [_tree(server, snapshot, symbol) for symbol in symbols]
        return list(_flat(server, snapshot, symbols, None))

    return await _answer(server, params.text_document.uri, work)


def _tree(server: Server, snapshot: TextSnapshot, symbol: "Symbol") -> types.DocumentSymbol:
    return types.DocumentSymbol(
        name=symbol.name,
        kind=_SYMBOL_KINDS.get(symbol.kind, types.SymbolKind.Property),
        range=server.range(snapshot, symbol.span),
        selection_range=server.range(snapshot, symbol.selection),
        detail=symbol.detail or None,
        children=[_tree(server, snapshot, each) for each in symbol.children],
    )


def _flat(
    server: Server, snapshot: TextSnapshot, symbols: Sequence["Symbol"], parent: str | None
) -> Iterator[types.SymbolInformation]:
    for symbol in symbols:
        yield types.SymbolInformation(
            name=symbol.name,
            kind=_SYMBOL_KINDS.get(symbol.kind, types.SymbolKind.Property),
            location=types.Location(snapshot.uri, server.range(snapshot, symbol.span)),
            container_name=parent,
        )
        yield from _flat(server, snapshot, symbol.children, symbol.name)


async def _answer(
    server: Server, uri: str, work: Callable[[TextSnapshot, "Source"], T]
) -> T | None:
    """None if the file is not open, not ours, or not text."""
    snapshot = await server.documents.snapshot(uri)
    if snapshot is None:
        return None
    checked, files = snapshot.checked, server.documents.files()

    def run() -> T | None:
        from skilldesk_server.lsp.assist.source import Source

        if checked.place is None or checked.place.kind == "script" or checked.document is None:
            return None
        kind, targets = checked.place.kind, server.settings.targets
        if snapshot.path and kind == "skill":
            targets = config_for(snapshot.path, files, targets).targets
        source = Source(kind, checked.text, checked.document, snapshot.path, files, targets)
        return work(snapshot, source)

    return await asyncio.to_thread(run)


def _markup_kind(server: Server, capability: str) -> types.MarkupKind:
    """Markdown if the client lists it under `capability`."""
    markdown = types.MarkupKind.Markdown
    return markdown if server.supports(capability, markdown) else types.MarkupKind.PlainText
