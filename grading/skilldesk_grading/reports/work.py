"""What the agent did in a trial: its reply, files and tool calls, cut to fit a report."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_grading.core.text import clip, counted, one_line
from skilldesk_grading.summary.conversation import ending, speaker
from skilldesk_schemas.results.arc import leads_inside
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.stored import DAMAGE
from skilldesk_schemas.results.trace import Turn, calls_by_turn, turns_in

MAX_REPLY_BYTES = 12_000
MAX_FILE_BYTES = 6_000
MAX_CALL_BYTES = 2_000
MAX_FILES = 12
MAX_CALLS = 40
_MAX_TRACE_BYTES = 32 * 2**20


class ShownFile(NamedTuple):
    path: str
    change: str
    text: str  # Empty when `note` says why there is none.
    note: str = ""


class ShownCall(NamedTuple):
    tool: str
    summary: str
    input: str
    output: str
    is_error: bool
    turn: int = 0  # Only in a conversation.


@dataclass(frozen=True, slots=True)
class ShownWork:
    prompt: str = ""
    reply: str = ""
    files: tuple[ShownFile, ...] = ()
    file_count: int = 0
    steps: tuple[ShownCall, ...] = ()
    step_count: int = 0
    note: str = ""  # What could not be read.
    conversation: tuple[tuple[str, str], ...] = ()  # In place of the reply: each label and text.
    ending: str = ""


def read_work(run: Path, trial: TrialResult) -> ShownWork:
    reply = _file(run, trial.folder / "assistant.md", "", "", MAX_REPLY_BYTES)
    try:
        trace = _trace(run, trial.folder / "trace.json")
        changes, calls = _changes(trace), _calls(trace)
        outputs, turns = trial.folder / "outputs", turns_in(trace)
        numbers = [n for n, (_, own) in enumerate(calls_by_turn(turns, calls), 1) for _ in own]
        return ShownWork(
            clip(str(trace["identity"]["case"]["prompt"]), MAX_CALL_BYTES),
            reply.text.strip("\n"),
            tuple(
                _file(outputs if leads_inside(run, outputs) else run, outputs / name, name, change)
                for name, change in list(changes.items())[:MAX_FILES]
            ),
            len(changes),
            tuple(map(_step, calls[:MAX_CALLS], chain(numbers, repeat(0)))),
            len(calls),
            conversation=tuple(_conversation(turns))[1:],  # The prompt stands above all arms.
            ending=ending(trace["conversation"]["endedBy"]) if turns else "",
        )
    except DAMAGE:
        note = "Files and tool calls are not shown: trace.json is missing, damaged or too large."
        return ShownWork(reply=reply.text.strip("\n"), note=note)


def _conversation(turns: Sequence[Turn]) -> Iterator[tuple[str, str]]:
    for number, turn in enumerate(turns, 1):
        yield f"Turn {number}: {speaker(turn)}", clip(turn.prompt, MAX_REPLY_BYTES)
        yield f"Turn {number}: agent", clip("\n\n".join(turn.said), MAX_REPLY_BYTES)


def _trace(run: Path, path: Path) -> Any:
    if not (leads_inside(run, path) and path.is_file()) or path.stat().st_size > _MAX_TRACE_BYTES:
        raise ValueError(path)
    return json.loads(path.read_bytes())


def _changes(trace: Any) -> dict[str, str]:
    if "workspace" in trace:
        changes = trace["workspace"]["changes"].items()
        # Git's own files would crowd out the ones that the agent meant to change.
        return dict(sorted(changes, key=lambda item: ".git" in item[0].split("/")))
    seen = trace["observations"]  # arc knows only what went through its file tools.
    edited = dict.fromkeys(seen.get("editedFiles", ()), "edited")
    return edited | dict.fromkeys(seen.get("writtenFiles", ()), "written")


def _calls(trace: Any) -> list[Any]:
    with suppress(KeyError):
        return list(trace["raw"]["calls"])
    seen = trace["observations"]
    failed = {result["toolCallId"] for result in seen.get("toolResults", ()) if result["isError"]}
    return [
        {"tool": c["toolName"], "input": c.get("inputSummary", "")}
        | {"is_error": c["toolCallId"] in failed}
        for c in seen.get("toolCalls", ())
    ]


def _step(call: Any, turn: int) -> ShownCall:
    given = call["input"]
    fields = given if isinstance(given, dict) else {"input": given}
    summary = str(fields.get("command") or fields.get("path") or given)
    short = one_line(summary, 100)
    whole = "\n".join(f"{name}: {value}" for name, value in fields.items())
    return ShownCall(
        one_line(str(call["tool"]), 40),
        short,
        "" if len(fields) == 1 and short == summary else clip(whole, MAX_CALL_BYTES),
        clip(str(call.get("output", "")), MAX_CALL_BYTES),
        bool(call["is_error"]),
        turn,
    )


def _file(
    within: Path, path: Path, name: str, change: str, limit: int = MAX_FILE_BYTES
) -> ShownFile:
    name, change = one_line(name, 200), one_line(str(change), 20)
    if change == "deleted":
        return ShownFile(name, change, "")
    try:
        if not (leads_inside(within, path) and path.is_file()):
            return ShownFile(name, change, "", "not stored in the run")
        size = path.stat().st_size
        with path.open("rb") as file:
            data = file.read(limit)
    except OSError:
        return ShownFile(name, change, "", "cannot be read")
    if b"\0" in data and change:
        return ShownFile(name, change, "", f"binary, {counted(size, 'byte')}")
    cut = f"\n[... {size - limit} bytes cut ...]" if size > limit else ""
    return ShownFile(name, change, data.decode("utf-8", "replace") + cut, "" if size else "empty")
