"""Parses what a custom agent's `act` returns: Python calls, one a line, with string arguments.

The text is parsed and never evaluated. Any syntax but a plain call of string literals is refused.
"""

import ast
import re
import warnings
from itertools import islice, pairwise
from typing import NamedTuple

from skilldesk_grading.tools.builtin import TOOLS
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.lines import LINE_END

MAX_CHARACTERS = 2_000_000
MAX_ACTIONS = 100
MAX_TOKENS = 10_000  # Python's parser takes about 2 kB of memory for each.
ENDINGS = {"send_msg_to_user": ("text",), "report_infeasible": ("reason",)}
SIGNATURES = {name: tuple(tool.arguments) for name, tool in TOOLS.items()} | ENDINGS
CALL_TOOL = "call_tool"  # Only a case with `mcpMocks` has a use for it, so no advice lists it.
_ALL_SIGNATURES = SIGNATURES | {CALL_TOOL: ("name", "arguments")}
_TOO_MANY = f"The step has over {MAX_ACTIONS} actions, the limit; split it."
_STRING_HELP = r"In a string, write a line break as \n and a backslash as \\"
# Not `tokenize`, which stops at an odd indent, and before Python 3.12 takes an f-string for one.
_TOKEN = re.compile(
    r"""
    \#[^\r\n]*
    | (?:r?[ft]|[ft]r)['"](?P<template>.*)  # It may hold code, so all that follows counts.
    | (?P<long>'{3}|"{3})(?:\\.|(?!(?P=long)).)*+(?P=long)?
    | (?P<short>['"])(?:\\\r\n|\\.|(?!(?P=short))[^\r\n])*+(?P=short)?
    | \w+ | \S
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


class BadAction(Exception):
    """A step that cannot be parsed. The message goes back to the agent."""


class AgentAction(NamedTuple):
    name: str
    arguments: dict[str, str]


def parse_actions(text: str) -> list[AgentAction]:
    """The step's actions, at least one. Raises `BadAction`."""
    if len(text) > MAX_CHARACTERS:
        raise BadAction(f"The step is over {MAX_CHARACTERS:,} characters, the limit; split it.")
    if _has_too_many_tokens(text):
        raise _unreadable(f"The step has over {MAX_TOKENS:,} words and signs outside its strings")
    statements = _parse(text)
    if not statements:
        raise BadAction(f"There is no action. Use one of: {_usage(*SIGNATURES)}.")
    if len(statements) > MAX_ACTIONS:
        raise BadAction(_TOO_MANY)
    for first, second in pairwise(statements):
        if second.lineno == first.end_lineno:
            raise _bad(second, "text follows the call. Write one call a line")
    return list(map(_action, statements))


def _has_too_many_tokens(text: str) -> bool:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("#"))
    sizes = (1 + len(token["template"] or "") for token in islice(tokens, MAX_TOKENS + 1))
    return sum(sizes) > MAX_TOKENS


def _parse(text: str) -> list[ast.stmt]:
    lines = LINE_END.split(_without_surrogates(text))
    for _ in range(MAX_ACTIONS + 1):
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of an escape like `\d`.
                return ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            number = error.lineno or 1
            if error.msg != "unexpected indent":
                raise _unreadable(f"Line {number}: {error.msg}") from None
            lines[number - 1] = lines[number - 1].lstrip()  # A call may be indented.
        except (RecursionError, MemoryError):
            raise _unreadable("The step is nested too deeply") from None
        except ValueError as error:  # A NUL character, before Python 3.11.4.
            raise _unreadable(f"The step cannot be read: {error}") from None
    raise BadAction(_TOO_MANY)


def _action(statement: ast.stmt) -> AgentAction:
    match statement:
        case ast.Expr(ast.Call(ast.Name(name)) as call) if name in _ALL_SIGNATURES:
            return AgentAction(name, _arguments(name, call))
        case ast.Expr(ast.Call(ast.Name(name))):
            fault = f"there is no action `{name[:60]}`"
        case _:
            fault = "expected a call"
    raise _bad(statement, f"{fault}. Use one of: {_usage(*SIGNATURES)}")


def _arguments(name: str, call: ast.Call) -> dict[str, str]:
    keys, write = _ALL_SIGNATURES[name], f"Write {_usage(name)}"
    if len(call.args) > len(keys):
        raise _bad(call, f"too many arguments. {write}")
    given = dict(zip(keys, map(_string, call.args), strict=False))
    for keyword in call.keywords:
        key = keyword.arg or "**"
        if key not in keys or key in given:
            fault = "is given twice" if key in given else "is not an argument"
            raise _bad(keyword, f"`{key[:60]}` {fault}. {write}")
        given[key] = _string(keyword.value)
    if missing := [key for key in keys if key not in given]:
        raise _bad(call, f"`{missing[0]}` is missing. {write}")
    if name == CALL_TOOL and not _is_json_object(given["arguments"]):
        raise _bad(call, "`arguments` must be a JSON object in a string; build it with json.dumps")
    return given


def _is_json_object(text: str) -> bool:
    root, problems = read_json(text)  # It has limits on nesting and on numbers.
    return root is not None and root.kind == "object" and not problems


def _string(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return _without_surrogates(node.value)
    raise _bad(node, "expected a quoted string. Nothing is evaluated")


def _without_surrogates(text: str) -> str:
    """Joins the pair that `json.dumps` writes for an emoji. A lone one becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _usage(*names: str) -> str:
    return ", ".join(f"{name}({', '.join(_ALL_SIGNATURES[name])})" for name in names)


def _bad(node: ast.stmt | ast.expr | ast.keyword, fault: str) -> BadAction:
    return BadAction(f"Line {node.lineno}: {fault}.")


def _unreadable(fault: str) -> BadAction:
    return BadAction(f"{fault}. Use one of: {_usage(*SIGNATURES)}. {_STRING_HELP}.")
