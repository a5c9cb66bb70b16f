"""Finds the cursor in frontmatter, by indentation, so not among the keys of `{a: b}`."""

import re
from dataclasses import replace

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_server.lsp.assist.shapes import Route, RouteStep
from skilldesk_server.lsp.assist.site import Site, WrittenValues

_LINE = re.compile(
    r"(?<![^\r\n])(?P<indent> *+)(?P<dash>-(?: ++|(?![^\r\n])))?"
    r"""(?:(?P<key>[\w.-]++|"[^"\r\n]*+"|'[^'\r\n]*+') *+:(?:[ \t]++|(?![^\r\n])))?"""
    r"(?P<value>[^\r\n]*)"
)
_COMMENT = re.compile(r"(?<![^ \t])#.*")
_SCALAR = re.compile(r"""["'][^"' ]*["']?|(?:[\w./-][\w./\[\]-]*)?""")


def yaml_site(text: str, region: Span, offset: int) -> Site | None:
    written = WrittenValues()
    site = None
    stack: list[tuple[float, RouteStep]] = []
    value_column = None  # Lines indented past it continue a value.
    for line in _LINE.finditer(text, *region):
        is_here = line.start() <= offset <= line.end()
        value = _COMMENT.sub("", line["value"]).rstrip()
        is_empty = not (line["dash"] or line["key"] or value)
        if is_empty and not is_here:
            continue
        column = (
            min(offset, line.end("indent")) if is_empty else line.end("indent")
        ) - line.start()
        if value_column is not None and column > value_column:
            if is_here:
                site = Site(
                    "text", _route(stack), written, Span(line.end("indent"), line.end()), ""
                )
            continue
        # A dash may stand in its key's column, so it counts as half a step further in.
        depth = column + 0.5 * bool(line["dash"])
        above = [each for each in stack if each[0] < depth][:MAX_DEPTH]
        sibling = stack[len(above)][0] if len(stack) > len(above) else depth
        lacks_dash = is_here and column > 0 and sibling == column + 0.5 and not line["key"]
        if line["dash"] or lacks_dash:
            above.append((depth, len(written.under(_route(above)))))
            written.put(_route(above), value.strip("\"'") or None)
        if is_here and (lacks_dash or sibling == depth):
            site = _site_in(line, value, _route(above), written, offset)
            site = (
                replace(site, role="item", before="- ")
                if site and site.role == "key" and lacks_dash
                else site
            )
        if is_empty:
            continue
        if line["key"]:
            column = line.start("key") - line.start()
            is_typed = is_here and offset <= line.end("key")
            above.append((column, "" if is_typed else line["key"].strip("\"'")))
            written.put(_route(above), value.strip("\"'") or None)
        stack = above
        value_column = column if value and (line["key"] or not is_here) else None
    return site


def _route(stack: list[tuple[float, RouteStep]]) -> Route:
    return tuple(step for _, step in stack)


def _site_in(
    line: re.Match[str], value: str, route: Route, written: WrittenValues, offset: int
) -> Site | None:
    text, start = line.string, line.start("value")
    if line["key"] and offset <= line.end("key"):
        span = Span(*line.span("key"))
        typed = text[span.start : offset]
        return Site("key", route, written, span, typed, True) if span.start <= offset else None
    if line["key"]:
        route = (*route, line["key"].strip("\"'"))
    if not value and not text[offset:start].strip():
        start = min(start, offset)
    if offset < start or _COMMENT.search(text[start:offset]):
        return None
    span = Span(start, max(offset, start + len(value)))
    site = Site("key", route, written, span, text[start:offset].lstrip("\"'"))
    if text.startswith("#", span.end):
        site = replace(site, after=" ")
    if not (line["key"] or line["dash"]):
        return site if _SCALAR.fullmatch(value) else replace(site, role="text")
    if not _SCALAR.fullmatch(text[span.start : span.end]):
        return replace(site, role="text")
    before = "" if text[start - 1] in " \t" else " "
    return replace(site, role="value" if line["key"] else "item", before=before)
