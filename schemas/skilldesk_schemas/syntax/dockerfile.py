"""Reads a Dockerfile into instructions, and their arguments into words.

Not with tree-sitter-containerfile: 0.9 loses all that follows `RUN cat <<<x` or `$((1<<2))`.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

REMOTE = re.compile(r"[a-z]+://|git@")
_HEREDOC = re.compile(r"""(?:^|\s)\d*<<-?(["']?)([A-Za-z_][\w.-]*)\1""")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_BRACED = r"\$\{(?:[^{}]|\{[^{}]*\})*\}"
_WORD = re.compile(rf"(?:\\.|{_QUOTED}|{_BRACED}|\S)+")
_OUTSIDE_QUOTES = re.compile(rf"\\.|{_QUOTED}|{_BRACED}|\$\w+")
_INSIDE_QUOTES = re.compile(rf"""\\["$\\]|{_BRACED}|\$\w+""")
_VARIABLE = re.compile(r"\$\{?(\w*)(?:(:?)([-+])(.*)\})?")
_FLAG = re.compile(r"--([\w-]+)(?:=(\S*))?\s+")
_MAX_VALUE = 128 * 1024  # The kernel's limit. A few lines that double a value would fill memory.


class Instruction(NamedTuple):
    line: int
    name: str
    flags: Mapping[str, str]
    rest: str
    heredocs: tuple[str, ...]  # The text of each.


def instructions(text: str) -> Iterator[Instruction]:
    directive = re.match(r"(?:#.*=.*\n)*?#\s*escape\s*=\s*`", text, re.IGNORECASE)
    escape = "`" if directive else "\\"
    lines = enumerate(re.split(r"\r?\n", text), 1)
    code = ((n, line.rstrip()) for n, line in lines if line.strip()[:1] not in ("", "#"))
    for number, whole in code:
        while whole.endswith(escape) and not whole.endswith(escape * 2):
            whole = whole[:-1] + next(code, (0, ""))[1]
        name, rest = first_word(whole)
        name, flags = name.upper(), {}
        while flag := _FLAG.match(rest):
            flags[flag[1]], rest = flag[2] or "", rest[flag.end() :]
        ends = [
            found[2]
            for word in _WORD.findall(rest if name in ("RUN", "COPY", "ADD") else "")
            if (found := _HEREDOC.match(word))
        ]
        texts = tuple(_up_to(end, lines) for end in ends)
        yield Instruction(number, name, flags, rest, texts)


def _up_to(end: str, lines: Iterator[tuple[int, str]]) -> str:
    return "\n".join(takewhile(lambda line: line.strip() != end, (line for _, line in lines)))


def first_word(text: str) -> tuple[str, str]:
    """The first word, and the text after it."""
    parts = [*text.split(None, 1), "", ""]
    return parts[0], parts[1]


def words(rest: str, variables: Mapping[str, str]) -> list[str]:
    """An instruction's expanded arguments, whether written as a JSON array or as plain words."""
    listed = exec_form(rest)
    return [expand(word, variables) for word in (_WORD.findall(rest) if listed is None else listed)]


def exec_form(rest: str) -> list[str] | None:
    """The arguments if they are written as a JSON array, and otherwise None."""
    with suppress(ValueError, RecursionError):
        listed = json.loads(rest)
        if isinstance(listed, list) and all(isinstance(word, str) for word in listed):
            return listed
    return None


def expand(word: str, variables: Mapping[str, str]) -> str:
    """Takes quotes and escapes away, and fills variables in."""

    def piece(found: re.Match[str]) -> str:
        text = found[0]
        if text[0] == "\\":
            return text[1]
        if text[0] == "'":
            return text[1:-1]
        if text[0] == '"':
            return _INSIDE_QUOTES.sub(piece, text[1:-1])
        parts = _VARIABLE.match(text)
        assert parts
        name, colon, sign, other = parts.groups()
        value = variables.get(name, "")
        is_set = bool(value) if colon else name in variables
        if sign == "+":
            return expand(other, variables) if is_set else ""
        return expand(other, variables) if sign and not is_set else value

    return _OUTSIDE_QUOTES.sub(piece, word)[:_MAX_VALUE]
