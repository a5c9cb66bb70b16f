"""Reads a Dockerfile into instructions and stages, and arguments into words, as BuildKit does.

Not with tree-sitter-containerfile: 0.9 loses all that follows `RUN cat <<<x` or `$((1<<2))`.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from skilldesk_schemas.syntax.substitution import expand

REMOTE = re.compile(r"[a-z]+://|git@")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
_BRACED = r"\$\{(?:[^{}]|\{[^{}]*\})*\}"
_ARITHMETIC = r"\(\((?:[^()]|\([^()]*\))*\)\)"
_WORD = re.compile(rf"(?:\\.|{_QUOTED}|{_BRACED}|{_ARITHMETIC}|<<[ \t]*|\S)+")
_HEREDOC = re.compile(r"\d*<<(-?+)\s*([^<]+)")
_FLAG = re.compile(rf"--([\w-]+)(?:=((?:{_QUOTED}|\S)*+))?\s+")
_DIRECTIVE = re.compile(r"[ \t]*#[ \t]*(syntax|escape|check)[ \t]*=[ \t]*(.*\S).*\n", re.IGNORECASE)


class Heredoc(NamedTuple):
    word: str  # As written, such as `<<-"EOF"`.
    name: str
    raw: str  # With its tabs and line ends, CRLF too.
    is_closed: bool

    @property
    def text(self) -> str:
        return re.sub(r"(?m)^\t+", "", self.raw) if "<<-" in self.word else self.raw

    @property
    def expands(self) -> bool:
        return not re.search("['\"]", self.word)


class Instruction(NamedTuple):
    line: int
    name: str
    options: tuple[tuple[str, str], ...]  # Each flag and its value. Some may be repeated.
    rest: str
    heredocs: tuple[Heredoc, ...]
    written: str  # Its lines, less the here-documents.

    @property
    def flags(self) -> dict[str, str]:
        return dict(self.options)

    def values(self, flag: str) -> list[str]:
        return [value for name, value in self.options if name == flag]

    def has(self, switch: str) -> bool:
        return self.flags.get(switch, "false").lower() != "false"

    @property
    def mounts(self) -> list[dict[str, str]]:
        """The fields of each `--mount`, under their full names."""
        names = {"src": "source", "dst": "target", "destination": "target"}
        names |= {"ro": "readonly", "rw": "readwrite"}
        mounts = []
        for value in self.values("mount"):
            fields = (field.partition("=") for field in value.split(","))
            mount = {names.get(key.lower(), key.lower()): text for key, _, text in fields}
            mounts.append(mount | {"type": mount.get("type", "bind").lower()})
        return mounts


def directives(text: str) -> dict[str, str]:
    """Those of the first lines, such as `# syntax=docker/dockerfile:1`."""
    found, position = {}, 0
    while line := _DIRECTIVE.match(text, position):
        found[line[1].lower()], position = line[2], line.end()
    return found


def instructions(text: str) -> Iterator[Instruction]:
    escape = "`" if directives(text).get("escape") == "`" else "\\"
    lines = enumerate(text.split("\n"), 1)
    code = ((n, line.rstrip()) for n, line in lines if line.strip()[:1] not in ("", "#"))
    for number, whole in code:
        written = [whole]
        while written[-1].endswith(escape) and not written[-1].endswith(escape * 2):
            written.append(next(code, (0, ""))[1])
            whole = whole[:-1] + written[-1]
        name, rest = first_word(whole)
        name, options = name.upper(), []
        while flag := _FLAG.match(rest):
            value = re.sub(_QUOTED, lambda quoted: quoted[0][1:-1], flag[2] or "")
            options.append((flag[1], value))
            rest = rest[flag.end() :]
        acts = first_word(rest)[0].upper() if name == "ONBUILD" else name
        found = raw_words(rest) if acts in ("RUN", "COPY", "ADD") and not is_json(rest) else ()
        heredocs = tuple(filter(None, (_heredoc(word, lines) for word in found)))
        yield Instruction(number, name, tuple(options), rest, heredocs, "\n".join(written))


def _heredoc(word: str, lines: Iterator[tuple[int, str]]) -> Heredoc | None:
    if not (found := _HEREDOC.fullmatch(word)):
        return None
    if not (name := re.sub(r"""\\(.)|["']""", r"\1", found[2]).strip()):
        return None
    body: list[str] = []
    for _, line in lines:
        if line.rstrip("\r").lstrip("\t" if found[1] else "") == name:
            return Heredoc(word, name, "".join(body), True)
        body.append(f"{line}\n")
    return Heredoc(word, name, "".join(body), False)


def needed(
    steps: Iterable[Instruction], target: str | None = None, args: Mapping[str, str] | None = None
) -> list[Instruction]:
    """Less the stages that the target does not use. `--from` then counts the stages that stay."""
    stages: list[list[Instruction]] = [[]]
    for step in steps:
        if step.name == "FROM":
            stages.append([])
        stages[-1].append(step)
    head, outer = stages.pop(0), dict(args or {})
    for step in head:
        for name, _, value in (word.partition("=") for word in words(step.rest, outer)):
            outer.setdefault(name, value)
    heads = [words(stage[0].rest, outer) or [""] for stage in stages]
    named = {each[-1].lower(): n for n, each in enumerate(heads) if len(each) > 1}
    known = {str(n): n for n in range(len(stages))} | named
    waiting, used = [named.get((target or "").lower(), len(stages) - 1)], set[int]()
    while stages and waiting:
        if (number := waiting.pop()) not in used:
            used.add(number)
            reads = [heads[number][0], *(s for step in stages[number] for s in origins(step))]
            waiting += (known[each.lower()] for each in reads if each.lower() in known)
    renumbered = {str(old): str(new) for new, old in enumerate(sorted(used))}

    def renumber(found: re.Match[str]) -> str:
        return renumbered.get(found[0], found[0])

    patterns = {"from": r"^\d+$", "mount": r"(?<=\bfrom=)\d+(?![^,])"}
    return head + [
        step._replace(
            options=tuple(
                (flag, re.sub(patterns[flag], renumber, value) if flag in patterns else value)
                for flag, value in step.options
            )
        )
        for number in sorted(used)
        for step in stages[number]
    ]


def origins(step: Instruction) -> list[str]:
    """The stages or images that it copies or mounts from."""
    return [*step.values("from"), *(mount["from"] for mount in step.mounts if mount.get("from"))]


def first_word(text: str) -> tuple[str, str]:
    """The first word, and the text after it."""
    parts = [*text.split(None, 1), "", ""]
    return parts[0], parts[1]


def is_json(rest: str) -> bool:
    with suppress(ValueError, RecursionError):
        listed = json.loads(rest)
        return isinstance(listed, list) and all(isinstance(word, str) for word in listed)
    return False


def raw_words(rest: str) -> list[str]:
    """An instruction's arguments, whether written as a JSON array or as plain words."""
    return json.loads(rest) if is_json(rest) else _WORD.findall(rest)


def words(rest: str, variables: Mapping[str, str]) -> list[str]:
    return [expand(word, variables) for word in raw_words(rest)]
