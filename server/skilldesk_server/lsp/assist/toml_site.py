"""Finds the cursor in TOML, and the table headers that could be written there."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from skilldesk_schemas.limits import MAX_DEPTH
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.validation.schemas import Schema
from skilldesk_server.lsp.assist.items import Suggestion, write, write_key
from skilldesk_server.lsp.assist.shapes import (
    Route,
    child,
    keys_of,
    required_entries,
    shape_of,
    types_of,
)
from skilldesk_server.lsp.assist.site import (
    WORDS,
    BracketScanner,
    Site,
    Token,
    WrittenValues,
    tokens_around,
)


@dataclass(slots=True)
class TomlScan:
    site: Site | None = None
    header: Span | None = None  # What a header would replace, where one may stand.
    is_renaming: bool = False  # The header has keys under it already.
    written: WrittenValues = field(default_factory=WrittenValues)
    headed: set[Route] = field(default_factory=set)
    assigned: set[Route] = field(default_factory=set)
    latest: dict[Route, int] = field(default_factory=dict)  # Each array's last table so far.
    latest_at_cursor: dict[Route, int] = field(default_factory=dict)


def scan_toml(text: str, offset: int) -> TomlScan:
    scan = TomlScan()
    table: Route = ()
    statements = _statements(tokens_around(text, offset, "toml") or [])
    for index, tokens in enumerate(statements):
        kinds = [token.kind for token in tokens]
        if "cursor" in kinds:
            scan.latest_at_cursor = dict(scan.latest)
            keys_follow = any(each[0].kind != "[" for each in statements[index + 1 : index + 2])
            is_alone = kinds == ["cursor"] and not keys_follow and "." not in tokens[0].text
            in_header = kinds[0] == "[" and "]" not in kinds[: kinds.index("cursor")]
            if is_alone or in_header:
                scan.header = Span(tokens[0].span.start, tokens[-1].span.end)
                scan.is_renaming = keys_follow
            if in_header:
                table = ("",)
                continue
        if kinds[0] == "[":
            table = _open_table(scan, tokens)
        else:
            _assign(scan, table, tokens)
    return scan


def _statements(tokens: list[Token]) -> list[list[Token]]:
    lines: list[list[Token]] = [[]]
    for token in tokens:
        if token.kind == "newline":
            lines.append([])
        else:
            lines[-1].append(token)
    statements: list[list[Token]] = []
    depth = 0
    for line in filter(None, lines):
        kinds = [token.kind for token in line]
        # An array left open ends where a key or a header begins.
        is_header = kinds[0] == "[" and "word" in kinds[1:3] and "," not in kinds
        if depth > 0 and kinds[1:2] != ["="] and not is_header and statements[-1][0].kind != "[":
            statements[-1] += line
        else:
            statements.append(line)
            depth = 0
        depth += kinds.count("[") - kinds.count("]")
    return statements


def _names(tokens: list[Token]) -> list[str]:
    parts = [t.text.split(".") if t.kind == "word" else [t.text] for t in tokens if t.kind in WORDS]
    return [name for names in parts for name in names if name][:MAX_DEPTH]


def _open_table(scan: TomlScan, tokens: list[Token]) -> Route:
    route: Route = ()
    for name in _names(tokens):
        route = (*route, scan.latest[route], name) if route in scan.latest else (*route, name)
    if [token.kind for token in tokens[:2]] == ["[", "["]:
        scan.latest[route] = scan.latest.get(route, -1) + 1
        route = (*route, scan.latest[route])
    scan.headed.add(route)
    scan.written.put(route, {})
    return route


def _assign(scan: TomlScan, table: Route, tokens: list[Token]) -> None:
    equals = next((i for i, token in enumerate(tokens) if token.kind == "="), len(tokens))
    key = tokens[:equals]
    if any(token.kind == "cursor" for token in key):
        if len(key) == 1:
            *parents, typed = key[0].text.split(".")
            start, end = key[0].span
            span = Span(start + sum(len(name) + 1 for name in parents), end)
            route = (*table, *parents[:MAX_DEPTH])
            scan.site = Site("key", route, scan.written, span, typed, equals < len(tokens))
        return
    route = (*table, *_names(key))
    scan.written.put(route, None)
    scan.assigned.add(route)
    scan.headed.update(route[:depth] for depth in range(len(table), len(route)))
    flow = BracketScanner(tokens[equals + 1 :], "=", scan.written)
    flow.value(route, "")
    if flow.site:
        touches = flow.site.span.start == tokens[equals].span.end
        scan.site = replace(flow.site, before=" ") if touches else flow.site


def header_items(scan: TomlScan, schema: Schema, text: str) -> Iterator[Suggestion]:
    if scan.header is None:
        return
    opened = text[scan.header.start : scan.header.end][:2].count("[")
    for name, is_array, shape in _tables(scan, shape_of(schema, {}), (), ""):
        if is_array or opened < 2:
            label = f"[[{name}]]" if is_array else f"[{name}]"
            entries = {} if scan.is_renaming else required_entries(shape, {})
            lines = [write_key(key, "toml") + write(each, "toml") for key, each in entries.items()]
            matched = "[" * opened + name
            template = "\n".join([label, *lines])
            yield Suggestion(
                label, "key", scan.header, template, shape.get("description", ""), matched
            )


def _tables(
    scan: TomlScan, parent: Schema, above: Route, prefix: str
) -> Iterator[tuple[str, bool, Schema]]:
    for key, schema in keys_of(parent).items():
        route, shape = (*above, key), shape_of(schema, {})
        if route in scan.assigned or shape.get("deprecated"):
            continue
        if "object" in types_of(shape):
            if route not in scan.headed:
                yield prefix + key, False, shape
            yield from _tables(scan, shape, route, f"{prefix}{key}.")
        elif "object" in types_of(item := shape_of(child(shape, 0), {})):
            yield (
                prefix + key,
                True,
                child(shape, 0) | {"description": shape.get("description", "")},
            )
            if (index := scan.latest_at_cursor.get(route)) is not None:
                yield from _tables(scan, item, (*route, index), f"{prefix}{key}.")
