"""Reads a custom agent's actions: calls, one a line, whose arguments are string literals.

Python's own parser is not used: it accepts far more, and deep nesting exhausts its stack.
This one makes a single pass and evaluates nothing.
"""

import re
import unicodedata
from typing import NamedTuple

from skilldesk_grading.tools.toolbox import TOOLS

MAX_CHARACTERS = 2_000_000
MAX_ACTIONS = 100
ENDINGS = {"send_msg_to_user": ("text",), "report_infeasible": ("reason",)}
SIGNATURES = {name: tuple(arguments) for name, (_, arguments) in TOOLS.items()} | ENDINGS

_GAP = re.compile(r"(?:\s++|#[^\n]*+)*+")
_CALL = re.compile(r"(\w{1,60})[ \t]*+\(")
_KEYWORD = re.compile(r"(\w{1,60})\s*+=")
_LINE_END = re.compile(r"[ \t\r]*+(?:#[^\n]*+)?(?:\n|\Z)")
_OPENING = re.compile(r"""([rR]?)('{3}|"{3}|'|")""")
_BODIES = {
    **{q: re.compile(rf"((?:[^\\\n{q}]++|\\.)*+){q}", re.DOTALL) for q in "'\""},
    **{
        q * 3: re.compile(rf"((?:[^\\{q}]++|\\.|{q}(?!{q}{q}))*+){q * 3}", re.DOTALL) for q in "'\""
    },
}
_ESCAPE = re.compile(
    r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|N\{[^}]{1,100}\}|[0-7]{1,3}|.)", re.DOTALL
)
_SIMPLE = dict(zip("abfnrtv\\'\"", "\a\b\f\n\r\t\v\\'\"", strict=True)) | {"\n": ""}


class BadAction(Exception):
    """The message is for the agent."""


class Action(NamedTuple):
    name: str
    arguments: dict[str, str]


def parse_actions(text: str) -> list[Action]:
    """At least one action, or `BadAction`."""
    if len(text) > MAX_CHARACTERS:
        raise BadAction(f"The step is over {MAX_CHARACTERS:,} characters, the limit; split it.")
    reader, actions = _Reader(text), list[Action]()
    while reader.skip_gap():
        if len(actions) == MAX_ACTIONS:
            raise BadAction(f"The step has over {MAX_ACTIONS} actions, the limit; split it.")
        actions.append(reader.action())
    if not actions:
        raise BadAction(f"There is no action. Use one of: {_usage(*SIGNATURES)}.")
    return actions


def _usage(*names: str) -> str:
    return ", ".join(f"{name}({', '.join(SIGNATURES[name])})" for name in names)


class _Reader:
    def __init__(self, text: str) -> None:
        self._text, self._at = text, 0

    def skip_gap(self) -> bool:
        """Pass over space and comments. Return whether any text is left."""
        self._take(_GAP)
        return self._at < len(self._text)

    def action(self) -> Action:
        call = self._take(_CALL)
        if call is None or call[1] not in SIGNATURES:
            fault = f"there is no action `{call[1]}`" if call else "expected a call"
            raise self._bad(f"{fault}. Use one of: {_usage(*SIGNATURES)}")
        name, arguments = call[1], self._arguments(call[1])
        if missing := [key for key in SIGNATURES[name] if key not in arguments]:
            raise self._bad(f"`{missing[0]}` is missing. Write {_usage(name)}")
        if not self._take(_LINE_END):
            raise self._bad("text follows the call. Write one call a line")
        return Action(name, arguments)

    def _arguments(self, name: str) -> dict[str, str]:
        keys, given, by_name = SIGNATURES[name], dict[str, str](), False
        while not self._took(")"):
            if keyword := self._take(_KEYWORD):
                key, by_name = keyword[1], True
            elif by_name or len(given) == len(keys):
                fault = "an unnamed argument after a named one" if by_name else "too many arguments"
                raise self._bad(f"{fault}. Write {_usage(name)}")
            else:
                key = keys[len(given)]
            if key not in keys or key in given:
                fault = "is given twice" if key in given else "is not an argument"
                raise self._bad(f"`{key}` {fault}. Write {_usage(name)}")
            given[key] = self._string()
            if self._took(")"):
                break
            if not self._took(","):
                raise self._bad("expected `,` or `)`. An argument is one quoted string")
        return given

    def _string(self) -> str:
        self.skip_gap()
        if not (opening := self._take(_OPENING)):
            raise self._bad("expected a quoted string. Nothing is evaluated")
        if not (body := self._take(_BODIES[opening[2]])):
            raise self._bad(r"the string is not closed. Write a line break as \n, or use '''")
        try:
            value = body[1] if opening[1] else _ESCAPE.sub(_unescaped, body[1])
        except (ValueError, KeyError, OverflowError):
            raise self._bad(r"the string has a broken escape. Write a backslash as \\") from None
        # `json.dumps` writes an emoji as two surrogates, and no file can hold one alone.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _took(self, mark: str) -> bool:
        found = self.skip_gap() and self._text[self._at] == mark
        self._at += found
        return found

    def _bad(self, fault: str) -> BadAction:
        line = self._text.count("\n", 0, self._at) + 1
        return BadAction(f"Line {line}: {fault}.")


def _unescaped(found: re.Match[str]) -> str:
    escape = found[1]
    if escape[0] in "xuU":
        return chr(int(escape[1:], 16))
    if escape[0] == "N":
        return unicodedata.lookup(escape[2:-1])
    if escape[0] in "01234567":
        return chr(int(escape, 8))
    return _SIMPLE.get(escape, found[0])
