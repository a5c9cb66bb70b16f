"""The actions of a custom agent outside a browser: calls whose arguments are strings."""

import ast
from typing import NamedTuple

from skilldesk_grading.core.calls import ENDINGS, arguments_of, bad, parse_calls, without_surrogates
from skilldesk_grading.tools.builtin import TOOLS
from skilldesk_schemas.syntax.json_reader import read_json

SIGNATURES = {name: tuple(tool.arguments) for name, tool in TOOLS.items()}
SIGNATURES |= {name: (argument,) for name, argument in ENDINGS.items()}
CALL_TOOL = "call_tool"  # Only a trial with MCP tools has a use for it, so no advice lists it.
_ALL_SIGNATURES = SIGNATURES | {CALL_TOOL: ("name", "arguments")}


class AgentAction(NamedTuple):
    name: str
    arguments: dict[str, str]


def parse_actions(text: str) -> list[AgentAction]:
    """The step's actions, at least one. Raises `BadAction`."""
    calls = parse_calls(text, _ALL_SIGNATURES, _usage(*SIGNATURES))
    return [AgentAction(name, _arguments(name, call)) for name, call in calls]


def _arguments(name: str, call: ast.Call) -> dict[str, str]:
    given = arguments_of(call, _ALL_SIGNATURES[name], _usage(name), _string)
    if name == CALL_TOOL and not _is_json_object(given["arguments"]):
        raise bad(call, "`arguments` must be a JSON object in a string; build it with json.dumps")
    return given


def _is_json_object(text: str) -> bool:
    root, problems = read_json(text)  # It has limits on nesting and on numbers.
    return root is not None and root.kind == "object" and not problems


def _string(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return without_surrogates(node.value)
    raise bad(node, "expected a quoted string. Nothing is evaluated")


def _usage(*names: str) -> str:
    return ", ".join(f"{name}({', '.join(_ALL_SIGNATURES[name])})" for name in names)
