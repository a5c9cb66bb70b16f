"""Checks on the workspace's files and on the reply."""

import json
from typing import Any

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, Item
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.graders.assertions.evidence import (
    TOO_MANY_FILES,
    Evidence,
    Grade,
    Outside,
    decided,
    look_up,
)
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_schemas.formats.assertions import Equals, FileCheck, Matches
from skilldesk_schemas.formats.fixtures import workspace_path

_SHOWN = 120


class _Settled(Exception):
    """The file itself decides the grade, before its content is looked at."""

    def __init__(self, grade: Grade) -> None:
        self.grade = grade


def check_file(check: FileCheck, evidence: Evidence) -> Grade:
    try:
        if check.method == "json-valid":
            return _check_json(_content(check.path, evidence))
        if check.method == "file-exists":
            return decided(True, f"Found `{check.path}` ({_file(check.path, evidence).size} bytes)")
        dangling = workspace_path(check.path) in evidence.workspace.items
        absent = not _find(check.path, evidence) and not dangling
        return decided(absent, f"{'No such file:' if absent else 'Found'} `{check.path}`")
    except _Settled as settled:
        return settled.grade


async def check_match(check: Matches, evidence: Evidence, regexes: Regexes) -> Grade:
    try:
        texts = evidence.texts if check.path is None else (_text_of(check.path, evidence),)
    except _Settled as settled:
        return settled.grade
    for text in texts:
        if (near := await regexes.search(check.pattern, check.flags, text)) is not None:
            return decided(True, f'Match near: "{one_line(near, 200)}"')
    return decided(False, f"No match in {check.path or 'assistant-text'}: {_quoted(texts[0])}")


def check_equals(check: Equals, evidence: Evidence) -> Grade:
    if evidence.reply == check.expected:
        return decided(True, "The reply is identical")
    return decided(False, f"The reply is {_quoted(evidence.reply)}")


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
        raise _Settled(Grade("ungraded", TOO_MANY_FILES))
    return item


def _file(path: str, evidence: Evidence) -> Item:
    item = _find(path, evidence)
    if item is None or item.kind != "file":
        raise _Settled(decided(False, f"{'Not a file' if item else 'No such file'}: `{path}`"))
    return item


def _text_of(path: str, evidence: Evidence) -> str:
    return _content(path, evidence).decode("utf-8", "replace")


def _content(path: str, evidence: Evidence) -> bytes:
    item = _file(path, evidence)
    if item.content is None:
        limit = f"the output limit of {MAX_OUTPUT_BYTES >> 20} MB"
        reason = f"`{path}` ({item.size:,} bytes) was not captured: it is past {limit}"
        raise _Settled(Grade("ungraded", reason))
    return item.content


def _check_json(content: bytes) -> Grade:
    try:
        # Digits are not converted: Python refuses very long integers, and JSON allows them.
        value = json.loads(content.decode(), parse_constant=_refuse, parse_int=lambda _: 0)
    except ValueError as error:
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
