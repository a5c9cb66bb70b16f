"""Turns what a client's events say into our transcript."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from skilldesk_grading.core.events import Report
from skilldesk_grading.core.messages import Text, ToolCall, ToolResult
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip
from skilldesk_grading.core.transcript import UNFINISHED_CALL, Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox.protocol import Sandbox
from skilldesk_grading.tools.toolbox import skills_shown
from skilldesk_schemas.results.trace import Call

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "absolute_path")


class Recorder:
    def __init__(
        self,
        trial: Trial,
        sandbox: Sandbox,
        record: Transcript,
        tools: Mapping[str, str],
        report: Report,
    ) -> None:
        self._trial, self._sandbox, self._record = trial, sandbox, record
        self._tools, self._report = tools, report
        self._open: dict[str, tuple[int, str | None]] = {}  # Each call's index, and its skill.
        self.finished = False  # The client has said that it is done.
        self.error: str | None = None
        self._mcp: dict[str, str] = {}
        self._earlier_calls = 0

    def next_turn(self, prompt: str) -> None:
        self.finished, self._earlier_calls = False, len(self._record.calls)
        self._record.add_message("user", Text(prompt))

    @property
    def is_empty(self) -> bool:
        return not (self._record.reply or self._record.calls[self._earlier_calls :])

    def offer(self, tools: Iterable[str]) -> None:
        """Adds to the tools that the agent has."""
        self._record.tools = tuple(dict.fromkeys((*self._record.tools, *tools)))

    def offer_mcp(self, tools: Mapping[str, str]) -> None:
        """Our name for each tool of an MCP server, by the client's."""
        self._mcp |= {_underscored(native): ours for native, ours in tools.items()}
        self.offer(tools.values())

    def say(self, text: str) -> None:
        """A whole message of the agent's. The last one is its reply."""
        if text.strip():
            self._record.say(text)
            self._record.add_message("assistant", Text(text))

    def call(
        self, id: str, name: str, input: Any, skill: str | None = None, *, tool: str | None = None
    ) -> None:
        """`name` is the client's own. `skill` names the skill that the call loads, if it does.

        `tool` is our name for it, where that depends on the call.
        """
        tool = tool or self._tools.get(name) or self._mcp.get(_underscored(name), name)
        self._record.add_message("assistant", ToolCall(id, name, input))
        if name in self._tools and isinstance(input, dict):
            input = {"path" if key in _PATH_KEYS else key: value for key, value in input.items()}
        call = Call(id, tool, input, UNFINISHED_CALL, True, native="" if tool == name else name)
        self._open[id] = len(self._record.calls), skill
        self._record.calls.append(call)
        self._report(f"{tool} {call.summary}")

    def result(self, id: str, output: str, failed: bool) -> None:
        index, named = self._open.pop(id)
        call = self._record.calls[index]
        read = skills_shown(call, output, self._trial, self._sandbox)
        if named and not failed:
            named = named.strip().lstrip("/")
            names = {named, named.partition(":")[2]}  # A plugin's name may stand before it.
            read = tuple(s.folder for s in self._trial.skills if names & {s.name, s.folder})
        output = clip(output, MAX_TOOL_RESULT_BYTES)
        self._record.calls[index] = replace(call, output=output, is_error=failed, skills_read=read)
        self._record.add_message("user", ToolResult(id, output, failed))

    def patch(self, id: str, files: list[tuple[str, str]], output: str, failed: bool) -> None:
        """A call of `apply_patch`, as one call for each kind of change and path."""
        for number, (kind, path) in enumerate(files):
            each, tool = f"{id}.{number}", "write" if kind == "add" else "edit"
            self.call(each, "apply_patch", {"path": path, "kind": kind}, tool=tool)
            self.result(each, output, failed)

    def finish(self, reply: str | None = None) -> None:
        self.finished = True
        if reply is not None:
            self._record.reply = reply

    def fail(self, reason: str) -> None:
        """The client gave up, or was refused a permission. Neither says anything of the skill."""
        self.error = self.error or reason


def _underscored(name: str) -> str:
    return name.replace("-", "_")  # As several clients write it.


def patched_files(patch: object) -> list[tuple[str, str]]:
    """What the text for `apply_patch` would do, and to which path."""
    headers = re.findall(r"^\*\*\* (Add|Update|Delete) File: (.+)$", str(patch), re.MULTILINE)
    return [(kind.lower(), path) for kind, path in headers]


def text_in(content: Any) -> str:
    """A tool's output, which may be text or a list of blocks."""
    if isinstance(content, list):
        return "\n".join(block.get("text") or f"[{block.get('type')}]" for block in content)
    return "" if content is None else str(content)
