"""`mcpMocks`: the tools of MCP servers, each with the canned results that answer its calls."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from skilldesk_schemas.syntax.nodes import Node, Problem, Span, shown

PREFIX = "mcp__"
MAX_NAME_CHARS = 64  # Of a tool's full name. OpenAI's API and Gemini's take no more.
MAX_TOOLS = 100  # OpenAI's API takes 128, and a client has its own.
MAX_RESULTS = 200  # Of one tool.
MAX_RESULT_BYTES = 64 * 1024  # The most of any tool's result that a trial keeps.

_NAME = re.compile(r"[A-Za-z0-9]+(?:[-_][A-Za-z0-9]+)*")
_NOTES = ("description", "$comment")
_SERVER_KEYS = ("server", "tools")
_TOOL_KEYS = ("name", "inputSchema", "results", "title", "annotations", "outputSchema")
_RESULT_KEYS = ("when", "text", "json", "isError")
_KINDS = {"object": "an object", "array": "an array", "string": "a string", "boolean": "a boolean"}


class MockResult(NamedTuple):
    when: dict[str, Any]  # The arguments that a call must have. It may have more.
    text: str
    is_error: bool


class MockTool(NamedTuple):
    server: str
    name: str
    description: str
    input_schema: dict[str, Any]
    results: tuple[MockResult, ...]

    @property
    def full_name(self) -> str:
        return full_name(self.server, self.name)


class Mocks(NamedTuple):
    tools: tuple[MockTool, ...] = ()
    problems: tuple[Problem, ...] = ()  # With any, the case cannot run.
    unreachable: tuple[Span, ...] = ()  # Results whose calls an earlier result takes.


def full_name(server: str, tool: str) -> str:
    """The name under which a call is recorded, whichever agent made it."""
    return f"{PREFIX}{server}__{tool}"


def tools_meant(written: str, tools: Collection[str]) -> set[str]:
    """Those of an agent's tools that are from an MCP server, and that an author's name stands for.

    A tool goes by its own name, or by its server's and its own with any client's or guide's sign
    between. `mcp__server` and `mcp__server__*` stand for all of a server's tools.
    """
    if exact := {tool for tool in tools if tool.casefold() == written.casefold()}:
        return {tool for tool in exact if tool.startswith(PREFIX)}
    wanted = _loosely(written)
    return {tool for tool in tools if tool.startswith(PREFIX) and wanted in _spellings(tool)}


def _spellings(tool: str) -> tuple[str, ...]:
    server, _, name = map(_loosely, tool.removeprefix(PREFIX).partition("__"))
    qualified = f"{server}_{name}", f"{server}_*"
    return name, *qualified, *(f"mcp_{each}" for each in (*qualified, server, "*"))


def _loosely(name: str) -> str:
    return re.sub(r"[-_.:/ ]+", "_", name.casefold())


def fits(wanted: Any, given: Any) -> bool:
    """Whether a call's arguments are those of a `when`. Objects may have further keys."""
    if isinstance(wanted, dict):
        return isinstance(given, dict) and all(
            key in given and fits(value, given[key]) for key, value in wanted.items()
        )
    if isinstance(wanted, list):
        same_length = isinstance(given, list) and len(given) == len(wanted)
        return same_length and all(map(fits, wanted, given))
    return not isinstance(given, dict | list) and _as_text(wanted) == _as_text(given)


def _as_text(scalar: Any) -> str:
    """Where the schema gives no type, a model may send 7 or "7"."""
    if isinstance(scalar, float) and scalar.is_integer():
        scalar = int(scalar)
    return scalar if isinstance(scalar, str) else json.dumps(scalar)


def read_mcp_mocks(case: Node) -> Mocks:
    listed = case.get("mcpMocks")
    return Mocks() if listed is None or listed.kind == "null" else _read(listed)


@lru_cache(maxsize=64)  # A suite's mocks are those of each of its cases.
def _read(listed: Node) -> Mocks:
    reader = _Reader()
    tools = tuple(reader.tools(listed))
    if len(tools) > MAX_TOOLS:
        reader.refuse(listed, f"These mocks have over {MAX_TOOLS} tools, the limit; remove some")
    return Mocks(tools, tuple(reader.problems), tuple(reader.unreachable))


class _Reader:
    """Reads on past a mistake, since half-typed mocks still have names to complete."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.unreachable: list[Span] = []
        self._servers: dict[str, str] = {}
        self._tools: dict[str, str] = {}

    def refuse(self, at: Node | Span, message: str) -> None:
        self.problems.append(Problem("invalid-mock", _place(at), message))

    def tools(self, listed: Node) -> Iterator[MockTool]:
        for server in self._objects(listed, "mcpMocks", _SERVER_KEYS):
            name, tools = self._name(server, "server"), server.get("tools")
            # Several clients write `-` as `_`.
            if name and (twin := self._servers.setdefault(_loosely(name), name)) != name:
                self.refuse(server, f"Some clients take `{name}` for `{twin}`; spell them alike")
            if tools is None or (tools.kind == "array" and not tools.items):
                self.refuse(tools or server, "This server has no `tools`; add one")
            for node in self._objects(tools, "tools", _TOOL_KEYS):
                if (tool := self._tool(name, node)).name and name:
                    yield tool

    def _tool(self, server: str, node: Node) -> MockTool:
        name, schema = self._name(node, "name"), self._field(node, "inputSchema", "object")
        description = self._field(node, "description", "string")
        tool = MockTool(
            server,
            name,
            _encodable(description.scalar) if description else "",
            {"type": "object", "properties": {}} | (schema.plain() if schema else {}),
            tuple(self._results(node.get("results"))),
        )
        if schema and (fault := _schema_fault(json.dumps(tool.input_schema))):
            self.refuse(schema, fault)
        at, full = node.get("name") or node, tool.full_name
        if len(full) > MAX_NAME_CHARS:
            limit = f"over {MAX_NAME_CHARS} characters, the limit of the models' APIs"
            self.refuse(at, f"`{shown(full)}` is {limit}; shorten the server's name or the tool's")
        if server and name and (twin := self._tools.get(_loosely(full))):
            self.refuse(at, f"There is a tool `{twin}` already; rename this one, or join the two")
        self._tools[_loosely(full)] = full
        return tool

    def _results(self, listed: Node | None) -> list[MockResult]:
        results: list[MockResult] = []
        if listed and len(listed.items) > MAX_RESULTS:
            self.refuse(listed, f"This tool has over {MAX_RESULTS} results, the limit; remove some")
            return results
        for node in self._objects(listed, "results", _RESULT_KEYS):
            when, text = self._field(node, "when", "object"), self._field(node, "text", "string")
            value, failed = node.get("json"), self._field(node, "isError", "boolean")
            said = json.dumps(value.plain(), ensure_ascii=False) if value else text and text.scalar
            result = MockResult(
                when.plain() if when else {}, _encodable(said or ""), bool(failed and failed.scalar)
            )
            if text and value:
                self.refuse(node, "This result has both `text` and `json`; keep one")
            if len(result.text.encode()) > MAX_RESULT_BYTES:
                limit = f"over {MAX_RESULT_BYTES >> 10} KB, the limit"
                self.refuse(node, f"This result is {limit}; shorten it")
            if any(fits(earlier.when, result.when) for earlier in results):
                self.unreachable.append(_place(node))
            results.append(result)
        return results

    def _objects(self, listed: Node | None, key: str, known: Iterable[str]) -> Iterator[Node]:
        if listed and listed.kind not in ("array", "null"):
            self.refuse(listed, f"`{key}` must be an array")
        for item in listed.items if listed else ():
            if item.kind != "object":
                self.refuse(item, f"Each entry of `{key}` must be an object")
                continue
            for entry in item.entries:
                if entry.key not in (*known, *_NOTES):  # It may hold what was to be answered.
                    keys = ", ".join(f"`{each}`" for each in known)
                    self.refuse(entry.key_span, f"`{shown(entry.key)}` is not read; use {keys}")
            yield item

    def _field(self, holder: Node, key: str, kind: str) -> Node | None:
        node = holder.get(key)
        if node and node.kind not in (kind, "null"):
            self.refuse(node, f"`{key}` must be {_KINDS[kind]}")
        return node if node and node.kind == kind else None

    def _name(self, holder: Node, key: str) -> str:
        name = holder.string(key) or ""
        if not name:
            self.refuse(holder.get(key) or holder, f'Add a `{key}`, as in `"{key}": "name"`')
        elif not _NAME.fullmatch(name):
            rule = "write letters and digits, with a single `_` or `-` between words"
            self.refuse(holder.get(key) or holder, f"Clients would rename `{shown(name)}`; {rule}")
        return name


def _place(at: Node | Span) -> Span:
    if isinstance(at, Span):
        return at
    return Span(at.span.start, at.span.start + 1) if at.kind in ("object", "array") else at.span


def _encodable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which no request can."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=512)
def _schema_fault(text: str) -> str | None:
    """Why a model's API or a client would refuse the tool."""
    from jsonschema import Draft7Validator, Draft202012Validator

    schema = json.loads(text)
    if schema["type"] != "object":
        return 'A tool\'s arguments are an object; write `"type": "object"`'
    # Servers publish both drafts.
    faults = [
        next(draft(draft.META_SCHEMA).iter_errors(schema), None)
        for draft in (Draft202012Validator, Draft7Validator)
    ]
    if not (faults[0] and faults[1]):
        return None
    where = shown(".".join(map(str, faults[0].absolute_path)))
    return f"This is no JSON Schema; mend its `{where}`"
