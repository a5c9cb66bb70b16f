"""Checks on the workspace's files and on the reply."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, Item
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.graders.assertions.evidence import (
    CALLS_UNSEEN,
    Evidence,
    Grade,
    Outside,
    decided,
    look_up,
    not_graded,
    why_incomplete,
)
from skilldesk_grading.graders.assertions.regexes import NoAnswer, Regexes
from skilldesk_schemas.formats.assertions import (
    Claim,
    Equals,
    FileCheck,
    Group,
    Matches,
    TraceCheck,
)
from skilldesk_schemas.formats.fixtures import workspace_path
from skilldesk_schemas.syntax.globs import glob_pattern

_SHOWN = 120
_PARSED_BYTES = 1 << 20  # Parsed values can take thirty times the memory of their text.


class _Settled(Exception):
    """The file itself decides the grade, before its content is looked at, and despite `negate`."""

    def __init__(self, grade: Grade) -> None:
        self.grade = grade


async def check_content(
    check: FileCheck | Matches | Group, evidence: Evidence, regexes: Regexes
) -> Grade:
    """With `negate` applied. A file that is to be read must be there all the same."""
    try:
        if isinstance(check, Group):
            grades = [await _check_member(each, evidence, regexes) for each in check.members]
            return _combined(grades, every=check.every)
        if isinstance(check, Matches):
            result = await _search(check, evidence, regexes)
        else:
            result = _check_file(check, evidence)
    except _Settled as settled:
        return settled.grade
    except NoAnswer as reason:
        return not_graded(reason)
    return as_asked(check, result)


async def _check_member(
    check: FileCheck | Matches | Group, evidence: Evidence, regexes: Regexes
) -> Grade:
    """A group has one verdict, so its evidence must say which pattern it is about."""
    grade = await check_content(check, evidence, regexes)
    if not isinstance(check, Matches):
        return grade
    return grade._replace(evidence=f"/{check.pattern}/{check.flags}: {grade.evidence}")


def as_asked(check: Claim | FileCheck | Matches | TraceCheck, grade: Grade) -> Grade:
    """Applies `negate`. What was not decided stays undecided."""
    if not check.negate or grade.status not in ("passed", "failed"):
        return grade
    return grade._replace(status="failed" if grade.status == "passed" else "passed")


def _combined(grades: list[Grade], *, every: bool) -> Grade:
    """One failure decides "every", and one pass decides "any", whatever else is unknown."""
    for status in ("failed" if every else "passed", "ungraded"):
        if found := [grade for grade in grades if grade.status == status]:
            grades = found
            break
    evidence = "; ".join(dict.fromkeys(grade.evidence for grade in grades))
    return Grade(grades[0].status, one_line(evidence, 600))


def _check_file(check: FileCheck, evidence: Evidence) -> Grade:
    path = check.path
    if check.method == "json-valid":
        if not check.is_glob:
            return _check_json(path, evidence)
        results = {each: _check_json(each, evidence) for each in _to_read(path, evidence)}
        grades = [g._replace(evidence=f"`{each}`: {g.evidence}") for each, g in results.items()]
        return _combined(grades + _unlisted(evidence), every=True)
    if check.method == "file-absent":
        if check.is_glob:
            found = _globbed(path, evidence)
            if not found and not evidence.workspace.complete:
                return _incomplete(evidence)
            return decided(not found, _listing(found, path))
        absent = not _find(path, evidence) and workspace_path(path) not in evidence.workspace.items
        return decided(absent, f"{'No such file:' if absent else 'Found'} `{path}`")
    if check.is_glob:
        found = _files(path, evidence)
        return decided(bool(found), _listing(found, path))
    item = _find(path, evidence)
    if item is None or item.kind != "file":
        return _no_file(path, item)
    return decided(True, f"Found `{path}` ({item.size} bytes)")


async def _search(check: Matches, evidence: Evidence, regexes: Regexes) -> Grade:
    if check.path is not None:
        return await _search_files(check, check.path, evidence, regexes)
    inputs = (_strings(call.input) for call in evidence.calls if check.with_calls)
    if found := await _first_match(check, (*evidence.texts, *inputs), regexes):
        return decided(True, f"Match near: {found}")
    if check.with_calls and not evidence.calls_seen:
        return CALLS_UNSEEN
    # Runners disagree on whether a transcript holds results. A skill's own text proves nothing.
    results = (c.output for c in evidence.calls if check.with_calls and not c.skills_read)
    if found := await _first_match(check, results, regexes):
        return not_graded(f"only a tool's result matches, near {found}")
    where = "transcript" if check.with_calls else "assistant-text"
    return decided(False, f"No match in {where}: {_quoted(evidence.reply)}")


async def _search_files(check: Matches, path: str, evidence: Evidence, regexes: Regexes) -> Grade:
    paths = _to_read(path, evidence) if check.is_glob else [path]
    unknown, text, has_text = _unlisted(evidence) if check.is_glob else [], "", False
    for each in paths:
        content = _file(each, evidence).content
        if content is None:
            unknown.append(_not_captured(each, evidence))
            continue
        text = content.decode("utf-8", "replace")
        if found := await _first_match(check, [text], regexes):
            return decided(True, f"Match{f' in `{each}`' * check.is_glob} near: {found}")
        has_text |= "\0" not in text
    if unknown:
        return unknown[0]
    if check.negate and not has_text:
        return not_graded(f"`{paths[0]}` is not text, so a miss proves nothing")
    if len(paths) > 1:
        return decided(False, f"No match in {len(paths)} files of `{path}`")
    return decided(False, f"No match in {paths[0]}: {_quoted(text)}")


async def _first_match(check: Matches, texts: Iterable[str], regexes: Regexes) -> str | None:
    for text in texts:
        if (near := await regexes.search(check.pattern, check.flags, text)) is not None:
            return f'"{one_line(near, 200)}"'
    return None


def _strings(value: Any) -> str:
    """The texts in a call's input, without the escapes that JSON would put in them."""
    if isinstance(value, dict | list):
        return "\n".join(map(_strings, value.values() if isinstance(value, dict) else value))
    return str(value)


def check_equals(check: Equals, evidence: Evidence) -> Grade:
    if evidence.reply == check.expected:
        return decided(not check.negate, "The reply is identical")
    return decided(check.negate, f"The reply is {_quoted(evidence.reply)}")


def _quoted(text: str) -> str:
    """With escapes, since a stray line end is often why an exact pattern misses."""
    return json.dumps(text[:_SHOWN], ensure_ascii=False) + ("…" if len(text) > _SHOWN else "")


def _find(path: str, evidence: Evidence) -> Item | None:
    inside = workspace_path(path)
    try:
        if inside is None:
            raise Outside
        item = look_up(evidence.workspace, inside, evidence.root)
    except Outside:
        raise _Settled(decided(False, f"Path escapes workspace: `{path}`")) from None
    if item is None and not evidence.workspace.complete:
        raise _Settled(_incomplete(evidence))
    return item


def _file(path: str, evidence: Evidence) -> Item:
    item = _find(path, evidence)
    if item is None or item.kind != "file":
        raise _Settled(_no_file(path, item))
    return item


def _no_file(path: str, item: Item | None) -> Grade:
    return decided(False, f"{'Not a file' if item else 'No such file'}: `{path}`")


def _globbed(glob: str, evidence: Evidence) -> list[str]:
    if workspace_path(glob) is None:
        raise _Settled(decided(False, f"Path escapes workspace: `{glob}`"))
    names, items = glob_pattern(glob).match, evidence.workspace.items
    return sorted(p for p in items if names(p) or (glob.endswith("/") and names(f"{p}/")))


def _files(glob: str, evidence: Evidence) -> list[str]:
    """The regular files that a glob names, and the links to one inside the workspace."""
    found = []
    for path in _globbed(glob, evidence):
        with suppress(Outside):
            item = look_up(evidence.workspace, path, evidence.root)
            found += [path] if item and item.kind == "file" else []
    if not found and not evidence.workspace.complete:
        raise _Settled(_incomplete(evidence))
    return found


def _to_read(glob: str, evidence: Evidence) -> list[str]:
    if found := _files(glob, evidence):
        return found
    raise _Settled(decided(False, _listing(found, glob)))


def _unlisted(evidence: Evidence) -> list[Grade]:
    return [] if evidence.workspace.complete else [_incomplete(evidence)]


def _incomplete(evidence: Evidence) -> Grade:
    return Grade("ungraded", why_incomplete(evidence.workspace))


def _listing(found: list[str], glob: str) -> str:
    if not found:
        return f"No file matches `{glob}`"
    return f"Found `{found[0]}`" + (f" and {len(found) - 1:,} more" if found[1:] else "")


def _not_captured(path: str, evidence: Evidence) -> Grade:
    file = _file(path, evidence)
    captured = sum(len(item.content or b"") for item in evidence.workspace.items.values())
    if file.permissions & 0o400 and file.size + captured > MAX_OUTPUT_BYTES:
        reason = f"it is past the output limit of {MAX_OUTPUT_BYTES >> 20} MB"
    else:
        reason = "it was unreadable, or this disk could not store a file of that name"
    return Grade("ungraded", f"`{path}` ({file.size:,} bytes) was not captured: {reason}")


def _check_json(path: str, evidence: Evidence) -> Grade:
    content = _file(path, evidence).content
    if content is None:
        return _not_captured(path, evidence)
    try:
        text = content.decode()
        if len(content) > _PARSED_BYTES:
            # Skips over the values. It refuses a lone surrogate's escape, which JSON allows.
            plain = content.replace(rb"\ud", rb"\u0").replace(rb"\uD", rb"\u0")
            msgspec.json.decode(plain, type=msgspec.Raw)
            return decided(True, "Valid JSON")
        # Digits are not converted: Python refuses very long integers, and JSON allows them.
        value = json.loads(text, parse_constant=_refuse, parse_int=lambda _: 0)
    except (ValueError, msgspec.DecodeError) as error:
        return decided(False, f"Parse error: {error}")
    except RecursionError:
        return Grade("ungraded", "The JSON is nested too deeply to check")
    if isinstance(value, dict):
        return decided(True, f"Valid JSON (object with {counted(len(value), 'key')})")
    if isinstance(value, list):
        return decided(True, f"Valid JSON (array of {counted(len(value), 'item')})")
    return decided(True, "Valid JSON")


def _refuse(word: str) -> Any:
    raise ValueError(f"{word} is not JSON")
