"""Reads an assertion, in any of its written forms, into one of a few kinds of check."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from skilldesk_schemas.formats.aliases import entries_for, node_for
from skilldesk_schemas.formats.home_made import (
    Doubtful,
    is_blank,
    is_identifier,
    is_operand,
    standard_form,
)
from skilldesk_schemas.syntax.globs import glob_pattern
from skilldesk_schemas.syntax.nodes import Node, Span, as_node, shown


class Claim(NamedTuple):
    """A statement for the judge model to assess. With a threshold, it scores 1 to `scale`."""

    text: str
    threshold: float | None = None
    scale: int = 5
    negate: bool = False


class FileCheck(NamedTuple):
    method: str  # file-exists, file-absent or json-valid
    path: str
    is_glob: bool = False
    negate: bool = False


class Matches(NamedTuple):
    """A JavaScript regular expression that must match in the reply or in a file."""

    pattern: str
    flags: str
    path: str | None  # None searches the reply.
    is_glob: bool = False
    with_calls: bool = False  # The agent's tool calls are searched, as well as what it said.
    negate: bool = False


class Group(NamedTuple):
    """Checks on text and files that give one verdict: every one must hold, or any one."""

    every: bool
    members: tuple["FileCheck | Matches | Group", ...]


class Equals(NamedTuple):
    """The reply must be exactly this text."""

    expected: str
    negate: bool = False


class TraceCheck(NamedTuple):
    """A check on the agent's tool calls. `TRACE_METHODS` lists the methods."""

    method: str
    value: str | None
    match: str | None
    match_is_regex: bool
    paths: tuple[str, ...]
    negate: bool = False


class Command(NamedTuple):
    """A shell command, run on a copy of the outputs, that must end with `exit_code`."""

    run: str
    files: tuple[str, ...] = ()  # As written. Found and placed as a case's `files`, but hidden.
    exit_code: int = 0
    negate: bool = False  # It must end with any other code.
    files_guessed: bool = False  # From a home-made command's text, so they may not exist.


class Loads(NamedTuple):
    """A trigger query's one check: whether the agent reads the skill."""

    folder: str
    expected: bool


class Ungradable(NamedTuple):
    """A check that we cannot run. It is reported, so that its case never passes by omission."""

    reason: str


# They compare as tuples do, so the kinds that one case can hold must differ in their fields.
Check = Claim | FileCheck | Matches | Group | Equals | TraceCheck | Command | Loads | Ungradable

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
_OPPOSITES = {"tool-call-required": "tool-call-forbidden"}
_OPPOSITES |= {other: one for one, other in _OPPOSITES.items()}
# The operands that each standard `type` or `method` reads, beside `negate`.
_READS = {
    **dict.fromkeys(FILE_METHODS, "path glob"),
    **dict.fromkeys(TRACE_METHODS["behavior"], "value"),
    **dict.fromkeys((*_OPPOSITES, "command-forbidden"), "value match"),
    "regex-match": "pattern flags target",
    "command": "run files exitCode",
    "all-of": "",
    "any-of": "",
    "judge": "expected threshold",
    "regex": "pattern flags",
    "exact": "expected",
    "file-contains": "path glob pattern flags",
}
TYPES = (*FILE_METHODS, "regex-match", "command", "all-of", "any-of")
_BESIDE_A_CLAIM = "target files timeout"  # The judge sees all the work, whatever these say.


class Assertion(NamedTuple):
    node: Node
    check: Check
    text: str  # What results call it.
    soft: bool = False  # A miss fails the run only under --strict.
    turn: int | None = None  # It sees the state after this turn of a conversation. None is the end.
    standard: Node | None = None  # How a home-made check was read. Its spans mean nothing.

    @property
    def key(self) -> tuple[int | None, Check]:
        """What is checked, and when."""
        return self.turn, self.check


class _Incomplete(Exception):
    """The assertion cannot be graded. The message says why."""


def read_assertion(node: Node) -> Assertion:
    if node.kind == "string" and node.scalar.strip():
        return Assertion(node, Claim(node.scalar), node.scalar)
    if len(node.entries) == 1 and (text := expected_text(_expected_output(node))):
        return Assertion(node, Claim(f"The work has, in substance, this result: {text}"), text)
    standard = None
    try:
        if _is_home_made(node):
            standard = as_node(standard_form(node.plain()), Span(0, 0))
        check, text = _standard(standard or node)
        if isinstance(check, Command) or (standard and not isinstance(check, Claim)):
            text = _description(standard or node) or text
    except (_Incomplete, Doubtful) as error:
        form = node.string("type") or node.string("method")
        check, text, standard = Ungradable(str(error)), _description(node) or form or "", None
    must_pass = (standard or node).get("mustPass")
    optional = must_pass is not None and must_pass.scalar is False
    soft = optional or node.string("severity") in ("info", "warn")
    return Assertion(node, check, text or "assertion", soft, standard=standard)


def _description(node: Node) -> str | None:
    texts = (node.string(entry.key) for entry in entries_for(node, "claim"))
    return next((text for text in texts if text and not is_identifier(text)), None)


def _expected_output(node: Node) -> Node | None:
    return node_for(node, "expected_output", "string", "number", "array")


def expected_text(node: Node | None) -> str | None:
    """An expected output as text, if it is words or a number, or a list of them."""
    parts = (node.items or [node]) if node else ()
    if not all(part.kind in ("string", "number") for part in parts):
        return None
    return "; ".join(str(part.scalar) for part in parts).strip() or None


def parts_of(check: Check) -> Iterator[Check]:
    """The check, or if it is a group, each check within it."""
    if isinstance(check, Group):
        for member in check.members:
            yield from parts_of(member)
    else:
        yield check


def written_out(assertions: Iterable[Assertion]) -> Iterator[Assertion]:
    """Those that are written in the standard form, with a group's members in its place."""
    for assertion in assertions:
        if assertion.standard:
            continue
        if isinstance(assertion.check, Group) and (listed := assertion.node.get("assertions")):
            yield from written_out(map(read_assertion, listed.items))
        else:
            yield assertion


def _unread(node: Node, reads: str) -> str | None:
    """The first operand that a form, which reads only these, would drop."""
    known = ("negate", *reads.split())
    for key, _, value in node.entries:
        if key not in known and is_operand(key) and not is_blank(value.plain()):
            return key
    return None


def _is_home_made(node: Node) -> bool:
    if form := node.string("type"):
        return form not in TYPES or bool(_unread(node, _READS[form]))
    if node.get("type") or (node.get("method") and node.get("kind")):
        return False
    detail = node.get("check")
    names_a_check = detail and (detail.kind != "string" or is_identifier(detail.scalar))
    return bool(names_a_check or _unread(node, _BESIDE_A_CLAIM))


def _standard(node: Node) -> tuple[Check, str]:
    read = _script if node.get("type") else _intent if node.get("method") else _prose
    check, text = read(node)
    negate = node.get("negate")
    if negate and negate.kind != "boolean":
        raise _Incomplete("`negate` is neither true nor false")
    return (_negated(check), f"not {text}") if negate and negate.scalar else (check, text)


def _negated(check: Any) -> Any:
    if isinstance(check, Group):
        # Member by member, so that a missing file still fails its search.
        return Group(not check.every, tuple(map(_negated, check.members)))
    if isinstance(check, TraceCheck) and check.method in _OPPOSITES:
        return check._replace(method=_OPPOSITES[check.method])
    return check if isinstance(check, Ungradable) else check._replace(negate=not check.negate)


def _required(node: Node, key: str) -> str:
    value = node.string(key)
    if not value:
        raise _Incomplete(f"the assertion has no `{key}`")
    return value


def _place(node: Node, key: str) -> tuple[str, bool]:
    """The path under `key` or else the glob, and whether it is the glob."""
    if node.get("glob") is None:
        return _required(node, key), False
    if node.get(key):
        raise _Incomplete(f"the assertion has both `{key}` and `glob`")
    try:
        glob_pattern(glob := _required(node, "glob"))
    except ValueError as error:
        raise _Incomplete(str(error)) from None
    return glob, True


def _file_check(node: Node, method: str) -> tuple[Check, str]:
    check = FileCheck(method, *_place(node, "path"))
    return check, f"{method}: {check.path}"


def _matches(node: Node, path: str | None = None, is_glob: bool = False) -> Matches:
    return Matches(_required(node, "pattern"), node.string("flags") or "", path, is_glob)


def _script(node: Node) -> tuple[Check, str]:
    form = node.string("type")
    if not form:
        raise _Incomplete("`type` does not name a type of check")
    if form in FILE_METHODS:
        return _file_check(node, form)
    if form == "command":
        return _command(node)
    if form != "regex-match":
        return _group(node, form)
    target = node.get("target")
    if target is None or target.scalar in ("assistant-text", "transcript"):
        where = target.scalar if target else "assistant-text"
        check = _matches(node)._replace(with_calls=where == "transcript")
    elif key := _unread(target, "file glob"):
        raise _Incomplete(f"a `target` does not read `{shown(key)}`")
    else:
        where, is_glob = _place(target, "file")
        check = _matches(node, where, is_glob)
    return check, f"regex-match: /{check.pattern}/{check.flags} in {where}"


def _group(node: Node, form: str) -> tuple[Check, str]:
    listed = node.get("assertions")
    if listed is None or not listed.items:
        raise _Incomplete("the assertion has no `assertions`")
    members, texts = [], []
    for each in map(read_assertion, listed.items):
        if isinstance(each.check, Ungradable):
            raise _Incomplete(each.check.reason)
        if each.soft or not isinstance(each.check, FileCheck | Matches | Group):
            raise _Incomplete(f"`{form}` holds only patterns and checks on files, none soft")
        members.append(each.check)
        texts.append(each.text)
    return Group(form == "all-of", tuple(members)), f"{form}: ({'; '.join(texts)})"


def _command(node: Node) -> tuple[Check, str]:
    listed, code = node.get("files"), node.get("exitCode")
    files = tuple(item.scalar for item in listed.items) if listed else ()
    if listed and (listed.kind != "array" or not all(f and isinstance(f, str) for f in files)):
        raise _Incomplete("`files` is not a list of paths")
    if code and (code.kind != "number" or code.scalar not in range(256)):
        raise _Incomplete("`exitCode` is not a whole number from 0 to 255")
    check = Command(_required(node, "run"), files, int(code.scalar) if code else 0)
    ending = f" exits with {check.exit_code}" if check.exit_code else ""
    return check, f"command: {check.run}{ending}"


def _intent(node: Node) -> tuple[Check, str]:
    kind, method = _required(node, "kind"), _required(node, "method")
    check, text = _by_method(node, kind, method)
    if not isinstance(check, Ungradable) and (key := _unread(node, _READS.get(method, ""))):
        raise _Incomplete(f"`{method}` does not read `{shown(key)}`")
    return check, text


def _by_method(node: Node, kind: str, method: str) -> tuple[Check, str]:
    name = node.string("id") or method
    if method in TRACE_METHODS.get(kind, ()):
        check = _trace_check(node, method)
        return check, f"{kind}:{method}: {(kind == 'behavior' and check.value) or name}"
    match kind, method:
        case "output", "judge":
            claim, expected = _scored_claim(node), node.string("expected")
            if expected and expected != claim.text:
                return claim._replace(text=f"{claim.text} Expected: {expected}"), claim.text
            return claim, claim.text
        case "output", "regex":
            return _matches(node), f"output:regex: {name}"
        case "output", "exact" if (expected := node.string("expected")) is not None:
            return Equals(expected), f"output:exact: {name}"
        case "output", "exact":
            raise _Incomplete("the assertion has no `expected`")
        case "workspace", "file-contains":
            path, is_glob = _place(node, "path")
            return _matches(node, path, is_glob), f"file-contains: {path}"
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
    prose = node_for(node, "claim", "string")
    if prose is None or not prose.scalar.strip():
        raise _Incomplete("the assertion holds no claim and no check")
    return Claim(prose.scalar), prose.scalar
