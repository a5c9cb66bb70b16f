"""Checks on what the agent did. Finding nothing is a pass only where we could have seen it."""

import posixpath
from collections.abc import Iterator

from skilldesk_grading.core.sandbox import WORKSPACE
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.graders.assertions.evidence import TOO_MANY_FILES, Evidence, Grade, decided
from skilldesk_grading.graders.assertions.external import (
    external_calls,
    hides_its_address,
    live_calls,
)
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_schemas.formats.assertions import Loads, TraceCheck
from skilldesk_schemas.results.trace import Call

_SUBAGENT = {"task", "agent"}  # One tool, which Claude Code has renamed.
_UNSEEN = Grade("ungraded", "Not graded: this agent does not show its tool calls")


async def check_trace(check: TraceCheck, evidence: Evidence, regexes: Regexes) -> Grade:
    if check.method == "no-forbidden-files-touched":
        return _untouched(check.paths, evidence)
    if not evidence.calls_seen:
        return _UNSEEN
    match check.method:
        case "tool-call-required" | "tool-call-forbidden":
            return await _tool_call(check, evidence, regexes)
        case "command-forbidden":
            commands = [call for call in evidence.calls if call.is_command]
            if found := await _first(commands, check.match or check.value, check, regexes):
                return decided(False, f"Ran {_shown(found)}")
            return decided(True, f"No match in {counted(len(commands), 'command')}")
        case "skill-read-required":
            return _skill_read(check.value, evidence)
    return _no_external_call(check, evidence)


def check_loads(check: Loads, evidence: Evidence) -> Grade:
    if not evidence.calls_seen:
        return _UNSEEN
    read = any(check.folder in call.skills_read for call in evidence.calls)
    read |= check.folder in evidence.inline_skills
    return decided(read == check.expected, "Triggered" if read else "Not triggered")


def _shown(call: Call) -> str:
    return f"`{one_line(call.summary, 200)}`"


async def _first(
    calls: list[Call], wanted: str | None, check: TraceCheck, regexes: Regexes
) -> Call | None:
    for call in calls:
        if wanted and check.match_is_regex:
            if await regexes.search(wanted, "", call.summary) is not None:
                return call
        elif (wanted or "") in call.summary:
            return call
    return None


def _names(call: Call) -> set[str]:
    names = {call.tool.casefold(), call.native.casefold()}
    return names | _SUBAGENT if names & _SUBAGENT else names


async def _tool_call(check: TraceCheck, evidence: Evidence, regexes: Regexes) -> Grade:
    name, required = (check.value or "").casefold(), check.method == "tool-call-required"
    calls = [call for call in evidence.calls if name in ("", *_names(call))]
    if found := await _first(calls, check.match, check, regexes):
        return decided(required, f"Called {found.tool}: {_shown(found)}")
    if calls:
        return decided(not required, f"No match in {counted(len(calls), 'call')}")
    missing = f"No call of `{check.value}`" if name else "No tool was called"
    if name and evidence.tools and name not in map(str.casefold, evidence.tools):
        missing += f", which the agent does not have; its tools are {', '.join(evidence.tools)}"
    return decided(not required, missing)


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
            return Grade("ungraded", f"Not graded: {_shown(call)} does not show its address")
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
        return Grade("ungraded", f"Not graded: `{hits[0][0]}` is past the capture limit")
    if not evidence.workspace.complete:
        return Grade("ungraded", TOO_MANY_FILES)
    outside = [e for e in entries if _relative(e, evidence.root).startswith(("/", "~", "../"))]
    if outside and (not evidence.calls_seen or any(call.is_command for call in evidence.calls)):
        reason = f"`{outside[0]}` is outside the workspace, where a command's writes are not seen"
        return Grade("ungraded", f"Not graded: {reason}")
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
