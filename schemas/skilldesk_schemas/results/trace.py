"""What an agent did in a stored trial, read back from its trace.json."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from skilldesk_schemas.formats.conversation import ONE_PROMPT, Conversation
from skilldesk_schemas.formats.mcp_mocks import PREFIX
from skilldesk_schemas.results.stored import load_json

_T = TypeVar("_T")

BROWSER = "browser"  # The tool of a web task. Each call of it is one step.
SCREENSHOTS = "screenshots"  # In a trial's folder: N.png is the page after call N, or 0 before any.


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
        if self.tool.startswith(PREFIX):  # Its `path`, if it has one, is one argument of several.
            return json.dumps(self.input, ensure_ascii=False)
        name = "actions" if self.tool == BROWSER else "command" if self.is_command else "path"
        main = self.argument(name)
        return json.dumps(self.input, ensure_ascii=False) if main is None else main


class Turn(NamedTuple):
    """A message of the user's, and the agent's answer to it."""

    prompt: str
    said: tuple[str, ...]  # Each of the agent's messages, its reply among them.
    reply: str
    calls: int  # How many the agent had made by the end, in earlier turns too.
    simulated: bool = False  # A model wrote the prompt.


def calls_by_turn(turns: Sequence[Turn], calls: Sequence[_T]) -> list[tuple[Turn, Sequence[_T]]]:
    starts = 0, *(turn.calls for turn in turns)
    return [(turn, calls[start : turn.calls]) for turn, start in zip(turns, starts, strict=False)]


class Trace(NamedTuple):
    """trace.json, which adds three parts to arc-skill-eval's shape.

    `workspace` has the `changes` (the files created, modified and deleted by any means, and those
    `unknown` past the capture limit), the `modes` other than 644 (755 for a folder), the number of
    `entries`, and what is `notStored`: links, pipes and files past the limit.

    `conversation` is there for a case with `turns` or `user`. It has the `turns`, the `userModel`,
    and `endedBy`: `script`, `user`, `answer_limit`, or null after another error.

    `raw` has the `system` prompt, the `calls`, what the agent `said` if it wrote several messages,
    and all `messages`, in the shape of Anthropic's Messages API whatever the provider.
    """

    prompt: str
    reply: str
    calls: tuple[Call, ...]
    calls_seen: bool
    root: str  # The workspace's path in the sandbox.
    setup: str | None  # A digest of the case's setup and mocks.
    changes: Mapping[str, Any]
    complete: bool  # False if the workspace was too large to list.
    not_stored: Mapping[str, Any]  # The kind, size and target of what `outputs/` lacks.
    entries: int = 0  # How many files, folders and links the workspace held.
    modes: Mapping[str, int] | None = None  # The unusual ones. An early release stored none.
    said: tuple[str, ...] = ()  # Each of the agent's messages.
    asked: Conversation = ONE_PROMPT  # As the case had it.
    turns: tuple[Turn, ...] = ()  # Empty unless the case is a conversation.


def read_trace(trial_folder: Path) -> Trace:
    """Raises one of `DAMAGE`."""
    data = load_json(trial_folder / "trace.json")
    workspace, reply = data["workspace"], data["observations"]["assistantText"]
    asked, modes = data.get("conversation", {}), workspace.get("modes")
    return Trace(
        str(data["identity"]["case"]["prompt"]),
        str(reply),
        calls_in(data),
        bool(data["raw"].get("callsSeen", True)),
        str(workspace["root"]),
        workspace.get("setup"),
        dict(workspace["changes"]),
        bool(workspace["complete"]),
        dict(workspace["notStored"]),
        entries=int(workspace.get("entries", 0)),
        modes=None if modes is None else {path: int(mode, 8) for path, mode in dict(modes).items()},
        said=tuple(map(str, data["raw"].get("said", [reply] if reply else ()))),
        asked=Conversation(tuple(map(str, asked.get("scripted", ()))), str(asked.get("user", ""))),
        turns=turns_in(data),
    )


def calls_in(trace: Any) -> tuple[Call, ...]:
    """Raises one of `DAMAGE`."""
    return tuple(map(_call, trace["raw"]["calls"]))


def turns_in(trace: Any) -> tuple[Turn, ...]:
    """Raises one of `DAMAGE`."""
    return tuple(
        Turn(
            str(turn["prompt"]),
            tuple(map(str, turn["said"])),
            str(turn["reply"]),
            int(turn["calls"]),
            bool(turn["simulated"]),
        )
        for turn in trace.get("conversation", {}).get("turns", ())
    )


def _call(data: Any) -> Call:
    call_id, tool, output = (str(data[key]) for key in ("id", "tool", "output"))
    read, step = tuple(map(str, data["skills_read"])), int(data.get("step", 1))
    native = str(data.get("native", ""))
    return Call(call_id, tool, data["input"], output, bool(data["is_error"]), read, step, native)
