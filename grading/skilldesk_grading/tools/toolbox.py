"""The four tools, as every agent reaches the sandbox through them."""

import posixpath
from collections.abc import Callable, Mapping
from typing import Any

from skilldesk_grading.core.messages import ToolDefinition
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip
from skilldesk_grading.core.transcript import Call, Transcript
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.sandbox.protocol import FileError, Sandbox
from skilldesk_grading.tools.faults import FAULT, Faults
from skilldesk_schemas.results.traits import traits_of

# Each tool's description, and its arguments with theirs.
TOOLS: dict[str, tuple[str, dict[str, str]]] = {
    "read": ("Read a text file.", {"path": "Absolute, or relative to the working directory."}),
    "write": (
        "Create or replace a file. Missing folders are created.",
        {"path": "The file to write.", "content": "Its whole new content."},
    ),
    "edit": (
        "Replace one passage of a file.",
        {
            "path": "The file to change.",
            "old_text": "The exact passage, which must occur once.",
            "new_text": "What to put in its place.",
        },
    ),
    "bash": (
        "Run a command in a fresh bash shell, in the working directory.",
        {"command": "The command line."},
    ),
}
_MAX_READ_BYTES = 16 * 1024 * 1024
# One stuck command should cost the agent a step, and not the whole trial.
_COMMAND_SHARE_OF_TRIAL = 0.5
_MIN_COMMAND_TIMEOUT_S = 120.0


class _Refused(Exception):
    pass


class Toolbox:
    """Runs tool calls and records them. A call that fails is an answer, not an exception."""

    def __init__(
        self,
        trial: Trial,
        sandbox: Sandbox,
        record: Transcript,
        report: Callable[[str], None],
        env: Mapping[str, str],
    ) -> None:
        self._env = env
        self.sandbox, self._trial, self._record, self._report = sandbox, trial, record, report
        self.names = tuple(name for name in TOOLS if name != "bash" or sandbox.has_shell)
        record.tools = self.names
        self._faults = None
        if trial.shift and trial.shift.fault_mode:
            self._faults = Faults(trial.shift.fault_mode, trial.shift.seed, trial.key)

    def definitions(self) -> tuple[ToolDefinition, ...]:
        return tuple(map(_definition, self.names))

    async def call(self, tool: str, arguments: Any, call_id: str | None = None) -> Call:
        call = await self._call(tool, arguments, call_id)
        if traits_of(self._trial.agent).replays and call.is_error and call.output == FAULT:
            self._record.turns += 1  # A script cannot react, so the retry is made for it.
            return await self._call(tool, arguments, None)
        return call

    async def _call(self, tool: str, arguments: Any, call_id: str | None) -> Call:
        calls = self._record.calls
        call_id = call_id or f"call-{len(calls) + 1}"
        # Recorded first: a call that the time limit cuts off is the one the author wants to see.
        calls.append(Call(call_id, tool, arguments, "The call did not finish.", True))
        self._report(f"{tool} {calls[-1].summary}")
        try:
            output, failed = await self._dispatch(tool, arguments), False
        except (_Refused, FileError) as error:
            output, failed = str(error), True
        shown = tuple(s.folder for s in self._trial.skills if self._shows(s, calls[-1], output))
        calls[-1] = Call(
            call_id, tool, arguments, clip(output, MAX_TOOL_RESULT_BYTES), failed, shown
        )
        return calls[-1]

    async def _dispatch(self, tool: str, arguments: Any) -> str:
        if tool not in self.names:
            raise _Refused(f"There is no tool `{tool}`. Use one of: {', '.join(self.names)}.")
        names = TOOLS[tool][1]
        values = [arguments.get(name) if isinstance(arguments, dict) else None for name in names]
        if not all(isinstance(value, str) for value in values):
            raise _Refused(f"`{tool}` takes these arguments, each a string: {', '.join(names)}.")
        if "\0" in str(values[0]):
            raise _Refused("A path or a command cannot hold a NUL character.")
        # JSON can carry half of a surrogate pair, which no file or command line can.
        texts = [str(value).encode("utf-8", "replace").decode() for value in values]
        if (
            self._faults
            and not self._loads_skill(tool, texts[0])
            and self._faults.strikes(tool, texts)
        ):
            raise _Refused(FAULT)
        output: str = await getattr(self, f"_{tool}")(*texts)
        return output

    def _loads_skill(self, tool: str, subject: str) -> bool:
        """Spared from faults, or the arm with the skill would spend its fault before the work."""
        if tool == "read" and subject.startswith(f"{self.sandbox.skills_folder}/"):
            return True
        return tool in ("read", "bash") and subject.rstrip("'\" ").endswith("/SKILL.md")

    async def _read(self, path: str) -> str:
        content = await self.sandbox.read(path, max_bytes=_MAX_READ_BYTES)
        if b"\0" in content[:8192]:
            raise _Refused(f"{path} is a binary file of {len(content)} bytes.")
        return content.decode("utf-8", "replace")

    async def _write(self, path: str, content: str) -> str:
        await self.sandbox.write(path, content.encode())
        return f"Wrote {len(content.encode())} bytes to {path}."

    async def _edit(self, path: str, old_text: str, new_text: str) -> str:
        content = await self.sandbox.read(path, max_bytes=_MAX_READ_BYTES)
        count = content.count(old_text.encode()) if old_text else 0
        if count != 1:
            raise _Refused(f"`old_text` occurs {count} times in {path}; it must occur once.")
        await self.sandbox.write(path, content.replace(old_text.encode(), new_text.encode()))
        return f"Edited {path}."

    async def _bash(self, command: str) -> str:
        limit_s = max(self._trial.timeout_s * _COMMAND_SHARE_OF_TRIAL, _MIN_COMMAND_TIMEOUT_S)
        done = await self.sandbox.run(command, timeout_s=limit_s, env=self._env)
        if done.exit_code == 0:
            return done.stdout
        ending = f"Ended by the {done.limit} limit" if done.limit else f"Exit code {done.exit_code}"
        raise _Refused(f"{done.stdout}\n[{ending}]".lstrip())

    def _shows(self, skill: SkillCopy, call: Call, output: str) -> bool:
        """Whether the agent saw the skill's instructions, by `read` or through the shell."""
        lines = (skill.body.strip() or skill.description).splitlines()[:20]
        telltale = max(lines, key=len, default="").strip()
        if not telltale or telltale not in output:
            return False
        if call.tool == "bash":
            return "SKILL" in call.summary or self.sandbox.skills_folder in call.summary
        path = posixpath.normpath(posixpath.join(self.sandbox.workspace, call.summary))
        if self._trial.task:  # Its Dockerfile may put a copy anywhere.
            return call.tool == "read" and path.endswith(skill.location(""))
        return call.tool == "read" and path == skill.location(self.sandbox.skills_folder)


def _definition(name: str) -> ToolDefinition:
    description, arguments = TOOLS[name]
    properties = {key: {"type": "string", "description": text} for key, text in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(arguments)}
    return ToolDefinition(name, description, schema)
