"""Comments that hide findings: `skilldesk: ignore[RULE]` and `skilldesk: ignore-file[RULE]`."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Entry, Node, Span, descendants, span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Finding
from skilldesk_server.lint.rule import LintFile

# Other linters' verbs are matched too, so that such a comment is reported and not passed over.
_DIRECTIVE = (
    r"[ \t]*(?P<directive>skilldesk(?::[ \t]*|[ -])(?P<verb>(?:ignore|disable|noqa)[\w-]*))"
    r"(?:[ \t]*\[(?P<ids>[^\[\]\r\n]*)\])?"
)
_HASH = lazy(f"#{_DIRECTIVE}")
_HTML = lazy(f"<!--{_DIRECTIVE}")
_ID = lazy(r"[^\s,]+")
_NOT_BLANK = lazy(r"\S")
_MARKDOWN = ("skill", "page")
_WITH_COMMENTS = (*_MARKDOWN, "script", "openai", "task", "config")


class Comment(NamedTuple):
    span: Span  # Of the directive.
    ids: tuple[tuple[str, Span], ...]  # Empty when the comment is malformed.
    scope: Span  # A finding that starts here is hidden.


class Suppressions:
    def __init__(self, file: LintFile[Any]) -> None:
        self._scopes: dict[str, list[Span]] = defaultdict(list)
        for comment in sorted(comments_in(file), key=lambda comment: comment.scope):
            for id, _ in comment.ids:
                scopes, (start, end) = self._scopes[id], comment.scope
                # Extend each scope to the end of earlier ones, so that one bisection suffices.
                scopes.append(Span(start, max(end + 1, scopes[-1].end if scopes else 0)))

    def hide(self, finding: Finding) -> bool:
        return span_at(self._scopes.get(finding.rule, []), finding.span.start) is not None


def comments_in(file: LintFile[Any]) -> list[Comment]:
    if file.kind not in _WITH_COMMENTS or "skilldesk" not in file.text:
        return []
    text = file.text
    body_start = file.document.body_start if file.kind in _MARKDOWN else len(text)
    hashed = list(_HASH.finditer(text, 0, body_start))
    in_body = list(_HTML.finditer(text, body_start))
    if not hashed and not in_body:
        return []
    quoted = [_quoted(text, node) for node in descendants(file.root) if node.kind == "string"]
    blocks = [_block(entry) for node in descendants(file.root) for entry in node.entries]
    if in_body:
        markdown = file.document.markdown
        quoted += [*markdown.code_blocks, *markdown.code_spans]
        blocks += markdown.code_blocks
    quoted.sort()
    matches = [match for match in hashed + in_body if not span_at(quoted, match.start())]
    return list(_comments(text, matches, blocks))


def _comments(text: str, matches: list[re.Match[str]], blocks: list[Span]) -> Iterator[Comment]:
    index = LineIndex(text)
    reach = {index.position(start)[0]: end for start, end in sorted(blocks, key=lambda b: b.end)}
    covered: dict[int, int] = {}  # From a comment's line to the line that it is about.
    for match in reversed(matches):  # Backwards, so that stacked comments reach the same line.
        line = own = index.position(match.start())[0]
        start, end = index.line_span(line)
        closing = text.find("-->", match.end(), end)
        ends_line = closing < 0 or not _NOT_BLANK.search(text, closing + 3, end)
        alone = ends_line and not _NOT_BLANK.search(text, start, match.start())
        if alone and (following := _NOT_BLANK.search(text, end)):
            line = index.position(following.start())[0]
        line = covered[own] = covered.get(line, line)
        start, end = index.line_span(line)
        scope = Span(start, max(end, reach.get(line, 0)))
        if match["verb"] == "ignore-file":
            scope = Span(0, len(text))
        yield Comment(Span(match.start("directive"), match.end()), _ids(match), scope)


def _ids(match: re.Match[str]) -> tuple[tuple[str, Span], ...]:
    words = match["directive"].replace(":", ": ").split()
    if words not in (["skilldesk:", "ignore"], ["skilldesk:", "ignore-file"]) or not match["ids"]:
        return ()
    return tuple((id[0], Span(*id.span())) for id in _ID.finditer(match.string, *match.span("ids")))


def _quoted(text: str, string: Node) -> Span:
    """Where a `#` is part of the value. The first line of a YAML block may hold a comment."""
    start, end = string.span
    if text.startswith(("|", ">"), start):
        line_end = text.find("\n", start, end)
        return Span(end if line_end < 0 else line_end, end)
    return string.span


def _block(entry: Entry) -> Span:
    """The text that a comment on this key covers: the key, and a string value's every line."""
    end = entry.node.span.end if entry.node.kind == "string" else entry.key_span.end
    return Span(entry.key_span.start, end)
