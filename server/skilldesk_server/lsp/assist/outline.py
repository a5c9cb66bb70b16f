"""The document outline: a file's keys, headings, cases and assertions as a tree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.formats.web_task import WebCase, WebTasks
from skilldesk_schemas.syntax.nodes import Node, NodeKind, Span
from skilldesk_server.lsp.assist.source import Source

_SymbolKind = NodeKind | Literal["heading", "case", "check"]

_LONGEST_NAME = 80
_EXPECTED = {True: "should trigger", False: "should not trigger", None: ""}


@dataclass(frozen=True, slots=True)
class Symbol:
    name: str  # Never blank: editors refuse the whole outline over one that is.
    kind: _SymbolKind
    span: Span  # Holds `selection` and the children.
    selection: Span
    detail: str
    children: tuple["Symbol", ...]


def outline(source: Source) -> list[Symbol]:
    document = source.document
    if isinstance(document, Skill):
        return [*_members(source.root), *_sections(document)]
    if isinstance(document, Suite):
        return [_case(case) for case in document.cases]
    if isinstance(document, Triggers):
        return [
            _symbol(query.text, "case", query.node.span, None, _EXPECTED[query.should_trigger])
            for query in document.queries
        ]
    if isinstance(document, WebTasks):
        return [_web_task(case) for case in document.cases]
    return _members(source.root)


def _symbol(
    name: str,
    kind: _SymbolKind,
    span: Span,
    selection: Span | None,
    detail: str = "",
    children: Sequence[Symbol] = (),
) -> Symbol:
    spans = [span, selection or span, *(each.span for each in children)]
    whole = Span(min(each.start for each in spans), max(each.end for each in spans))
    name = _short(name) or "(empty)"
    return Symbol(name, kind, whole, selection or span, _short(detail), tuple(children))


def _short(text: str) -> str:
    text = " ".join(text.split()).encode("utf-8", "replace").decode()
    return text if len(text) <= _LONGEST_NAME else text[: _LONGEST_NAME - 1] + "…"


def _case(case: Case) -> Symbol:
    checks = [_symbol(each.text, "check", each.node.span, None) for each in case.assertions]
    return _symbol(case.id, "case", case.node.span, case.anchor, case.prompt or "", checks)


def _web_task(case: WebCase) -> Symbol:
    task, places = case.task, case.check_spans
    checks = [_symbol(c.text, "check", at, None) for c, at in zip(task.checks, places, strict=True)]
    return _symbol(str(task.task_id), "case", case.node.span, case.anchor, task.intent, checks)


def _members(node: Node | None) -> list[Symbol]:
    if node is None:
        return []
    named = [(entry.key, entry.key_span, entry.node) for entry in node.entries]
    named += [
        (item.string("name") or str(number), item.span, item)
        for number, item in enumerate(node.items, 1)
        if item.kind == "object"
    ]
    return [
        _symbol(name, each.kind, each.span, span, _shown(each), _members(each))
        for name, span, each in named
    ]


def _shown(node: Node) -> str:
    shown = "" if node.scalar is None else str(node.scalar)
    return shown.lower() if node.kind == "boolean" else shown


def _sections(skill: Skill) -> list[Symbol]:
    # From the last heading up, so that each finds its subsections ready.
    later: list[tuple[int, Symbol]] = []
    for heading in reversed(skill.markdown.headings):
        children = []
        while later and later[-1][0] > heading.level:
            children.append(later.pop()[1])
        end = later[-1][1].span.start if later else len(skill.text)
        start = heading.span.start
        span = Span(start, start + len(skill.text[start:end].rstrip()))
        symbol = _symbol(heading.title, "heading", span, heading.span, "", children)
        later.append((heading.level, symbol))
    return [symbol for _, symbol in reversed(later)]
