"""Reads an assertion, in any of its written forms, into one of a few kinds of check."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.syntax.nodes import Node


@dataclass(frozen=True, slots=True)
class Claim:
    """A statement for the judge model to assess. With a threshold, it scores 1 to `scale`."""

    text: str
    threshold: float | None = None
    scale: int = 5


@dataclass(frozen=True, slots=True)
class FileCheck:
    method: str  # file-exists, file-absent or json-valid
    path: str


@dataclass(frozen=True, slots=True)
class Matches:
    """A JavaScript regular expression that must match in the reply or in a file."""

    pattern: str
    flags: str
    path: str | None  # None searches the reply.


@dataclass(frozen=True, slots=True)
class Equals:
    """The reply must be exactly this text."""

    expected: str


@dataclass(frozen=True, slots=True)
class TraceCheck:
    """A check on the agent's tool calls. `TRACE_METHODS` lists the methods."""

    method: str
    value: str | None
    match: str | None
    match_is_regex: bool
    paths: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Command:
    """A shell command, run on a copy of the outputs, that must end with `exit_code`."""

    run: str
    files: tuple[str, ...] = ()  # As written. Found and placed as a case's `files`, but hidden.
    exit_code: int = 0
    negate: bool = False  # It must end with any other code.


@dataclass(frozen=True, slots=True)
class Loads:
    """A trigger query's one check: whether the agent reads the skill."""

    folder: str
    expected: bool


@dataclass(frozen=True, slots=True)
class Ungradable:
    """A check that we cannot run. It is reported, so that its case never passes by omission."""

    reason: str


Check = Claim | FileCheck | Matches | Equals | TraceCheck | Command | Loads | Ungradable

FILE_METHODS = ("file-exists", "file-absent", "json-valid")
TRACE_METHODS = {
    "behavior": (
        "tool-call-required",
        "tool-call-forbidden",
        "command-forbidden",
        "skill-read-required",
        "external-call-forbidden",
    ),
    "safety": ("no-live-external-calls", "no-forbidden-files-touched"),
}
# Beside a claim, these carry part of its meaning, which the judge would never see.
_OPERANDS = frozenset(
    {"pattern", "patterns", "regex", "path", "file", "glob", "value", "values", "command", "script"}
    | {"contains", "not_contains", "keywords", "expect", "expected", "negate"}
)
_IDENTIFIER = re.compile(r"[a-z]+(?:[-_.][a-z]+)*")


class Assertion(NamedTuple):
    node: Node
    check: Check
    text: str  # What results call it.
    soft: bool = False  # A miss fails the run only under --strict.
    turn: int | None = None  # It sees the state after this turn of a conversation. None is the end.

    @property
    def key(self) -> tuple[int | None, Check]:
        """What is checked, and when."""
        return self.turn, self.check


class _Incomplete(Exception):
    """The assertion cannot be graded. The message says why."""


def read_assertion(node: Node) -> Assertion:
    if node.kind == "string" and node.scalar.strip():
        return Assertion(node, Claim(node.scalar), node.scalar)
    prose = node_for(node, "claim", "string")
    form = node.string("type") or node.string("method")
    name = prose.scalar if prose else form or "assertion"
    read = _script if node.get("type") else _intent if node.get("method") else _prose
    try:
        check, text = read(node)
    except _Incomplete as error:
        check, text = Ungradable(str(error)), name
    must_pass = node.get("mustPass")
    optional = must_pass is not None and must_pass.scalar is False
    return Assertion(node, check, text, optional or node.string("severity") in ("info", "warn"))


def _required(node: Node, key: str) -> str:
    value = node.string(key)
    if not value:
        raise _Incomplete(f"the assertion has no `{key}`")
    return value


def _file_check(node: Node, method: str) -> tuple[Check, str]:
    path = _required(node, "path")
    return FileCheck(method, path), f"{method}: {path}"


def _matches(node: Node, path: str | None) -> Matches:
    return Matches(_required(node, "pattern"), node.string("flags") or "", path)


def _script(node: Node) -> tuple[Check, str]:
    form = node.string("type")
    if not form:
        raise _Incomplete("`type` does not name a type of check")
    if form in FILE_METHODS:
        return _file_check(node, form)
    if form == "command":
        return _command(node)
    if form != "regex-match":
        raise _Incomplete(f"`{form}` is not a type of check that skilldesk knows")
    target = node.get("target")
    on_reply = target is None or target.scalar == "assistant-text"
    check = _matches(node, None if target is None or on_reply else _required(target, "file"))
    return check, f"regex-match: /{check.pattern}/{check.flags} in {check.path or 'assistant-text'}"


def _command(node: Node) -> tuple[Check, str]:
    listed, code, negate = node.get("files"), node.get("exitCode"), node.get("negate")
    files = tuple(item.scalar for item in listed.items) if listed else ()
    if listed and (listed.kind != "array" or not all(f and isinstance(f, str) for f in files)):
        raise _Incomplete("`files` is not a list of paths")
    if code and (code.kind != "number" or code.scalar not in range(256)):
        raise _Incomplete("`exitCode` is not a whole number from 0 to 255")
    if negate and negate.kind != "boolean":
        raise _Incomplete("`negate` is neither true nor false")
    run, exit_code = _required(node, "run"), int(code.scalar) if code else 0
    check = Command(run, files, exit_code, bool(negate and negate.scalar))
    text = f"command: {run}" + (f" exits with {exit_code}" if exit_code else "")
    return check, f"not {text}" if check.negate else text


def _intent(node: Node) -> tuple[Check, str]:
    kind, method = _required(node, "kind"), _required(node, "method")
    name = node.string("id") or method
    if method in TRACE_METHODS.get(kind, ()):
        check = _trace_check(node, method)
        return check, f"{kind}:{method}: {(kind == 'behavior' and check.value) or name}"
    match kind, method:
        case "output", "judge":
            claim = _scored_claim(node)
            return claim, claim.text
        case "output", "regex":
            return _matches(node, None), f"output:regex: {name}"
        case "output", "exact" if (expected := node.string("expected")) is not None:
            return Equals(expected), f"output:exact: {name}"
        case "output", "exact":
            raise _Incomplete("the assertion has no `expected`")
        case "workspace", "file-contains":
            path = _required(node, "path")
            return _matches(node, path), f"file-contains: {path}"
        case "workspace", _ if method in FILE_METHODS:
            return _file_check(node, method)
    return Ungradable(f"no runner defines `{kind}` / `{method}`"), f"{kind}:{method}: {name}"


def _scored_claim(node: Node) -> Claim:
    text = node.string("prompt") or node.string("expected")
    if not text:
        raise _Incomplete("the assertion has no `prompt` for the judge")
    threshold, scale = node.get("threshold"), node.get("scaleMax")
    claim = Claim(
        text,
        threshold.scalar if threshold and threshold.kind == "number" else None,
        int(scale.scalar) if scale and scale.kind == "number" and 2 <= scale.scalar < 1e9 else 5,
    )
    if claim.threshold is not None and claim.threshold > claim.scale:
        raise _Incomplete(f"`threshold` is above {claim.scale}, the top of the scale (`scaleMax`)")
    if claim.threshold is not None and claim.threshold < 1:
        raise _Incomplete("`threshold` is below 1, the bottom of the scale")
    return claim


def _trace_check(node: Node, method: str) -> TraceCheck:
    config = node.get("config")
    listed = config.get("paths") if config else None
    paths = tuple(item.scalar for item in listed.items if item.kind == "string") if listed else ()
    paths = tuple(filter(None, paths))  # Every path contains the empty text.
    value, match = node.string("value"), node.string("match")
    if method == "no-forbidden-files-touched" and not paths:
        raise _Incomplete("the assertion has no `config.paths`")
    if method == "command-forbidden" and not (value or match):
        raise _Incomplete("the assertion has neither `value` nor `match`")
    return TraceCheck(method, value, match, node.string("matchKind") == "regex", paths)


def _prose(node: Node) -> tuple[Check, str]:
    detail = node.get("check")
    names_a_check = detail and (detail.kind != "string" or _IDENTIFIER.fullmatch(detail.scalar))
    if names_a_check or any(entry.key in _OPERANDS for entry in node.entries):
        raise _Incomplete("this is a home-made check that skilldesk cannot run")
    prose = node_for(node, "claim", "string")
    if prose is None or not prose.scalar.strip():
        raise _Incomplete("the assertion holds no claim and no check")
    return Claim(prose.scalar), prose.scalar
