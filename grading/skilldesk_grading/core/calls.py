"""Parses a step of an agent: Python calls, one a line, whose arguments are literals.

The text is parsed and never evaluated. Any other syntax is refused.
"""

import ast
import re
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import islice, pairwise
from typing import TypeVar

from skilldesk_schemas.syntax.lines import LINE_END

_T = TypeVar("_T")

# The actions that end a trial, and the one argument of each.
SEND_MESSAGE, REPORT_INFEASIBLE = "send_msg_to_user", "report_infeasible"
ENDINGS = {SEND_MESSAGE: "text", REPORT_INFEASIBLE: "reason"}

MAX_CHARACTERS = 2_000_000
MAX_ACTIONS = 100
MAX_TOKENS = 10_000  # Python's parser takes about 2 kB of memory for each.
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


def parse_calls(text: str, names: Container[str], usage: str) -> Iterator[tuple[str, ast.Call]]:
    """The step's calls, at least one. `usage` lists the actions for a `BadAction`'s advice."""
    if len(text) > MAX_CHARACTERS:
        raise BadAction(f"The step is over {MAX_CHARACTERS:,} characters, the limit; split it.")
    if _has_too_many_tokens(text):
        raise _unreadable(
            f"The step has over {MAX_TOKENS:,} words and signs outside its strings", usage
        )
    statements = _parse(text, usage)
    if not statements:
        raise BadAction(f"There is no action. Use one of: {usage}.")
    if len(statements) > MAX_ACTIONS:
        raise BadAction(_TOO_MANY)
    for first, second in pairwise(statements):
        if second.lineno == first.end_lineno:
            raise bad(second, "text follows the call. Write one call a line")
    for statement in statements:
        match statement:
            case ast.Expr(ast.Call(ast.Name(name)) as call) if name in names:
                yield name, call
            case ast.Expr(ast.Call(ast.Name(name))):
                raise bad(statement, f"there is no action `{name[:60]}`. Use one of: {usage}")
            case _:
                raise bad(statement, f"expected a call. Use one of: {usage}")


def arguments_of(
    call: ast.Call,
    keys: Sequence[str],
    usage: str,
    value: Callable[[ast.expr], _T],
    optional: Container[str] = (),
) -> dict[str, _T]:
    """The call's arguments by name, each read by `value`."""
    write = f"Write {usage}"
    if len(call.args) > len(keys):
        raise bad(call, f"too many arguments. {write}")
    given = dict(zip(keys, map(value, call.args), strict=False))
    for keyword in call.keywords:
        key = keyword.arg or "**"
        if key not in keys or key in given:
            fault = "is given twice" if key in given else "is not an argument"
            raise bad(keyword, f"`{key[:60]}` {fault}. {write}")
        given[key] = value(keyword.value)
    if missing := [key for key in keys if key not in given and key not in optional]:
        raise bad(call, f"`{missing[0]}` is missing. {write}")
    return given


def reply_of(ending: str, said: str) -> str:
    """The trial's reply, once the agent has called one of `ENDINGS`."""
    return f"N/A: {said}" if ending == REPORT_INFEASIBLE else said


def _has_too_many_tokens(text: str) -> bool:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("#"))
    sizes = (1 + len(token["template"] or "") for token in islice(tokens, MAX_TOKENS + 1))
    return sum(sizes) > MAX_TOKENS


def _parse(text: str, usage: str) -> list[ast.stmt]:
    lines = LINE_END.split(without_surrogates(text))
    for _ in range(MAX_ACTIONS + 1):
        try:
            with warnings.catch_warnings(action="ignore"):  # Python warns of an escape like `\d`.
                return ast.parse("\n".join(lines)).body
        except SyntaxError as error:
            number = error.lineno or 1
            if error.msg != "unexpected indent":
                raise _unreadable(f"Line {number}: {error.msg}", usage) from None
            lines[number - 1] = lines[number - 1].lstrip()  # A call may be indented.
        except (RecursionError, MemoryError):
            raise _unreadable("The step is nested too deeply", usage) from None
        except ValueError as error:  # A NUL character, before Python 3.11.4.
            raise _unreadable(f"The step cannot be read: {error}", usage) from None
    raise BadAction(_TOO_MANY)


def without_surrogates(text: str) -> str:
    """Joins the pair that `json.dumps` writes for an emoji. A lone one becomes U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def bad(node: ast.stmt | ast.expr | ast.keyword, fault: str) -> BadAction:
    return BadAction(f"Line {node.lineno}: {fault}.")


def _unreadable(fault: str, usage: str) -> BadAction:
    return BadAction(f"{fault}. Use one of: {usage}. {_STRING_HELP}.")
