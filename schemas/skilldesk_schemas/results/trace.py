"""What an agent did in a stored trial, read back from its trace.json."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from skilldesk_schemas.results.stored import load_json


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    tool: str
    input: Any
    output: str
    is_error: bool
    skills_read: tuple[str, ...] = ()  # The folders of the skills whose SKILL.md it showed.
    step: int = 1  # Of a task with several.
    native: str = ""  # A client's own name for the tool, where `tool` is ours for it.

    def argument(self, name: str) -> str | None:
        value = self.input.get(name) if isinstance(self.input, dict) else None
        return value if isinstance(value, str) else None

    @property
    def is_command(self) -> bool:
        return self.tool.casefold() == "bash"

    @property
    def summary(self) -> str:
        main = self.argument("command" if self.is_command else "path")
        return json.dumps(self.input, ensure_ascii=False) if main is None else main


class Trace(NamedTuple):
    prompt: str
    reply: str
    calls: tuple[Call, ...]
    calls_seen: bool
    root: str  # The workspace's path in the sandbox.
    setup: str | None  # A digest of the case's setup and mocks.
    changes: Mapping[str, Any]
    complete: bool  # False if the workspace was too large to list.
    not_stored: Mapping[str, Any]  # The kind, size and target of what `outputs/` lacks.


def read_trace(trial_folder: Path) -> Trace:
    """Raises one of `DAMAGE`."""
    data = load_json(trial_folder / "trace.json")
    workspace, reply = data["workspace"], data["observations"]["assistantText"]
    return Trace(
        str(data["identity"]["case"]["prompt"]),
        str(reply),
        tuple(map(_call, data["raw"]["calls"])),
        bool(data["raw"].get("callsSeen", True)),
        str(workspace["root"]),
        workspace.get("setup"),
        dict(workspace["changes"]),
        bool(workspace["complete"]),
        dict(workspace["notStored"]),
    )


def _call(data: Any) -> Call:
    call_id, tool, output = (str(data[key]) for key in ("id", "tool", "output"))
    read, step = tuple(map(str, data["skills_read"])), int(data.get("step", 1))
    native = str(data.get("native", ""))
    return Call(call_id, tool, data["input"], output, bool(data["is_error"]), read, step, native)
