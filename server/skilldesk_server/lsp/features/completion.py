"""Completion."""

from typing import TYPE_CHECKING

from lsprotocol import types

from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_server.lsp.assisting import answer, markup_kind
from skilldesk_server.lsp.documents import Snapshot
from skilldesk_server.lsp.server import Server

if TYPE_CHECKING:
    from skilldesk_server.lsp.assist.items import Suggestion
    from skilldesk_server.lsp.assist.source import Source

_CAN = "text_document.completion.completion_item"
_KINDS = {
    "key": types.CompletionItemKind.Property,
    "value": types.CompletionItemKind.Value,
    "snippet": types.CompletionItemKind.Snippet,
    "file": types.CompletionItemKind.File,
    "folder": types.CompletionItemKind.Folder,
    "anchor": types.CompletionItemKind.Reference,
    "tool": types.CompletionItemKind.Function,
    "variable": types.CompletionItemKind.Variable,
}


def register(server: Server) -> None:
    options = types.CompletionOptions(trigger_characters=list('"/#$(['))

    @server.feature(types.TEXT_DOCUMENT_COMPLETION, options)
    async def completion(params: types.CompletionParams) -> types.CompletionList | None:
        def work(snapshot: Snapshot, source: "Source") -> types.CompletionList:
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

        return await answer(server, params.text_document.uri, work)


def _item(
    server: Server, snapshot: Snapshot, item: "Suggestion", rank: int
) -> types.CompletionItem:
    text = snapshot.checked.text
    snippet = server.supports(f"{_CAN}.snippet_support")
    line_break = newline_of(text)
    # A snippet engine indents the later lines itself, unless it can be told not to.
    as_is = server.supports(f"{_CAN}.insert_text_mode_support")
    if as_is or not snippet:
        lead = text[line_at(text, item.span.start).start : item.span.start]
        line_break += lead.removesuffix(lead.lstrip())
    kind = markup_kind(server, f"{_CAN}.documentation_format")
    documentation: str | types.MarkupContent = item.documentation
    if kind == types.MarkupKind.Markdown:
        documentation = types.MarkupContent(kind, item.documentation)
    also = [types.TextEdit(server.range(snapshot, edit.span), edit.text) for edit in item.also]
    return types.CompletionItem(
        label=item.label,
        kind=_KINDS[item.kind],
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
