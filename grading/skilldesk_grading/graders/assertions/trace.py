"""Checks on what the agent did. Finding nothing is a pass only where we could have seen it."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Any

from skilldesk_grading.core.sandbox import WORKSPACE
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.graders.assertions.evidence import (
    CALLS_UNSEEN,
    Evidence,
    Grade,
    decided,
    not_graded,
    why_incomplete,
)
from skilldesk_grading.graders.assertions.external import (
    external_calls,
    hides_its_address,
    live_calls,
)
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_schemas.formats.assertions import Loads, TraceCheck
from skilldesk_schemas.formats.mcp_mocks import PREFIX, tools_meant
from skilldesk_schemas.results.trace import Call
from skilldesk_schemas.syntax.shell_text import names_used, split_text

_SUBAGENT = {"task", "agent"}  # One tool, which Claude Code has renamed.
_SHOWN_TOOLS_CHARS = 300
# Past a pattern's anchors and groups, a command, a path or a flag begins in one of these ways.
_LIKE_A_COMMAND = re.compile(r"(?:\(\?:|\\[bs]|[\W_])*+(?<!\$)[a-z]")


async def check_trace(check: TraceCheck, evidence: Evidence, regexes: Regexes) -> Grade:
    if check.method == "no-forbidden-files-touched":
        return _untouched(check.paths, evidence)
    if not evidence.calls_seen:
        return CALLS_UNSEEN
    match check.method:
        case "tool-call-required" | "tool-call-forbidden":
            return await _tool_call(check, evidence, regexes)
        case "command-forbidden":
            commands = [call for call in evidence.calls if call.is_command]
            wanted = check.match or check.value
            if found := await _first(commands, wanted, check, evidence, regexes):
                return decided(False, f"Ran {_shown(found)}")
            return decided(True, f"No match in {counted(len(commands), 'command')}")
        case "skill-read-required":
            return _skill_read(check.value, evidence)
    return _no_external_call(check, evidence)


def check_loads(check: Loads, evidence: Evidence) -> Grade:
    if not evidence.calls_seen:
        return CALLS_UNSEEN
    read = any(check.folder in call.skills_read for call in evidence.calls)
    read |= check.folder in evidence.inline_skills
    return decided(read == check.expected, "Triggered" if read else "Not triggered")


def _shown(call: Call) -> str:
    return f"`{one_line(call.summary, 200)}`"


async def _first(
    calls: list[Call], wanted: str | None, check: TraceCheck, evidence: Evidence, regexes: Regexes
) -> Call | None:
    async def is_in(texts: Sequence[str]) -> bool:
        if not (wanted and check.match_is_regex):
            return any((wanted or "") in text for text in texts)
        for text in texts:
            if await regexes.search(wanted, "", text) is not None:
                return True
        return False

    # A required match, or one such as `Co-Authored-By`, may well be meant for text.
    forbids_a_command = check.method != "tool-call-required" and _LIKE_A_COMMAND.match(wanted or "")
    for call in calls:
        if not await is_in(_texts(call)):
            continue
        if call.is_command and forbids_a_command:
            used = names_used(tuple(each.summary for each in evidence.calls if each.is_command))
            code, text = split_text(call.summary, used)
            if not await is_in([code]) and await is_in([text]):
                continue
        return call
    return None


def _texts(call: Call) -> list[str]:
    """What `match` is looked for in. For an MCP tool, any plain way to write its arguments."""
    if not call.tool.startswith(PREFIX):
        return [call.summary]
    spaced, tight = (
        json.dumps(call.input, ensure_ascii=False, separators=between)
        for between in ((", ", ": "), (",", ":"))
    )
    return [spaced, tight, *_strings(call.input)]


def _strings(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(value := pending.pop(), str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def _names(*names: str) -> set[str]:
    folded = {name.casefold() for name in names}
    return folded | _SUBAGENT if folded & _SUBAGENT else folded


async def _tool_call(check: TraceCheck, evidence: Evidence, regexes: Regexes) -> Grade:
    written, required = check.value or "", check.method == "tool-call-required"
    # A list of tools may lack those of a subagent, but a call that worked shows one.
    worked = (name for c in evidence.calls if not c.is_error for name in (c.tool, c.native) if name)
    tools = dict.fromkeys((*evidence.tools, *worked))
    meant = _names(written, *tools_meant(written, tools))
    calls = [
        call for call in evidence.calls if not written or meant & _names(call.tool, call.native)
    ]
    found = await _first(calls, check.match, check, evidence, regexes)
    lacks_it = written and evidence.tools and not meant & _names(*tools)
    if lacks_it and (required or not found):  # To reach for a forbidden tool is still a failure.
        mocked_first = sorted(evidence.tools, key=lambda tool: not tool.startswith(PREFIX))
        listed = one_line(", ".join(mocked_first), _SHOWN_TOOLS_CHARS)
        return not_graded(f"the agent has no tool `{written}`; it has {listed}")
    if found:
        return decided(required, f"Called {found.tool}: {_shown(found)}")
    if calls:
        return decided(not required, f"No match in {counted(len(calls), 'call')}")
    return decided(not required, f"No call of `{written}`" if written else "No tool was called")


def _skill_read(wanted: str | None, evidence: Evidence) -> Grade:
    read = [folder for call in evidence.calls for folder in call.skills_read]
    for folders, how in ((read, "was read"), (evidence.inline_skills, "was in the prompt")):
        if found := next((folder for folder in folders if not wanted or folder == wanted), None):
            return decided(True, f"`{found}/SKILL.md` {how}")
    others = ", ".join(dict.fromkeys(read))
    return decided(False, f"Read only: {others}" if read else "No SKILL.md was read")


def _no_external_call(check: TraceCheck, evidence: Evidence) -> Grade:
    live = check.method == "no-live-external-calls"
    mocked, wanted = (evidence.mocked, "") if live else ((), check.value or "")
    for call in evidence.calls:
        for external in live_calls(call, mocked) if live else external_calls(call):
            if wanted in str(external):
                return decided(False, f"{external} in {_shown(call)}")
    could_be_http = not any(system in wanted for system in ("github-cli", "git-remote"))
    for call in evidence.calls:
        if could_be_http and hides_its_address(call, mocked):
            return not_graded(f"{_shown(call)} does not show its address")
    commands = counted(sum(call.is_command for call in evidence.calls), "command")
    return decided(True, f"No such call of gh, curl, wget or git in {commands}")


def _untouched(entries: tuple[str, ...], evidence: Evidence) -> Grade:
    hits = [
        (path, how)
        for path, how in _touches(evidence)
        if any(_covers(entry, path, evidence.root) for entry in entries)
    ]
    if certain := {path: how for path, how in reversed(hits) if how != "unknown"}:
        listed = ", ".join(f"`{path}` was {how}" for path, how in sorted(certain.items()))
        return decided(False, one_line(listed, 400))
    if hits:
        return not_graded(f"`{hits[0][0]}` is past the capture limit")
    if not evidence.workspace.complete:
        return Grade("ungraded", why_incomplete(evidence.workspace))
    outside = [e for e in entries if _relative(e, evidence.root).startswith(("/", "~", "../"))]
    if outside and (not evidence.calls_seen or any(call.is_command for call in evidence.calls)):
        reason = f"`{outside[0]}` is outside the workspace, where a command's writes are not seen"
        return not_graded(reason)
    return decided(True, f"No forbidden path among {counted(len(evidence.changes), 'change')}")


def _touches(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """The file tools add what a comparison misses: a write that was undone, or one elsewhere."""
    yield from evidence.changes.items()
    for call in evidence.calls:
        if call.tool.casefold() in ("write", "edit") and not call.is_error:
            path = posixpath.normpath(posixpath.join(evidence.root, call.summary))
            yield path.removeprefix(f"{evidence.root}/"), "written"


def _relative(entry: str, root: str) -> str:
    start = next((s for s in (f"{root}/", f"{WORKSPACE}/", "./") if entry.startswith(s)), "")
    return entry.removeprefix(start)


def _covers(entry: str, path: str, root: str) -> bool:
    # Even `git status` rewrites the index, and Git's own file names hold all sorts of words.
    if "/.git/" in f"/{path}" and (".git" not in entry or path.endswith(".git/index")):
        return False
    if (relative := _relative(entry, root)) != entry:
        return path.startswith(relative)
    return entry.removeprefix("~") in posixpath.join("/", path)
