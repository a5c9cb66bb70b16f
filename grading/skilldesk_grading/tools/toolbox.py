"""Runs an agent's tool calls, records them, and notes which skills they showed."""

import json
import posixpath
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from random import Random
from typing import Any

from skilldesk_grading.core.messages import Image, Text, ToolDefinition
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip
from skilldesk_grading.core.transcript import UNFINISHED_CALL, Transcript
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_grading.sandbox.protocol import FileError, Sandbox
from skilldesk_grading.tools.browsing import Browsing, Evaluate, browser_tool
from skilldesk_grading.tools.builtin import TOOLS, ToolError, Workplace
from skilldesk_grading.tools.injection import injected
from skilldesk_grading.tools.mocked import answer
from skilldesk_grading.tools.served import ServedTool, TaskServers, result_images, result_text
from skilldesk_schemas.formats.mcp_mocks import MockTool
from skilldesk_schemas.results.run import TrialKey
from skilldesk_schemas.results.trace import BROWSER, Call
from skilldesk_schemas.results.traits import traits_of

FAULT = "Temporary failure: the tool was busy, and this call was not run. Try the same call again."
_CHANCE = 0.5


class Toolbox:
    """Runs tool calls and records them. A call that fails is an answer, not an exception."""

    def __init__(
        self,
        trial: Trial,
        sandbox: Sandbox,
        record: Transcript,
        report: Callable[[str], None],
        env: Mapping[str, str],
        evaluate: Evaluate | None = None,
    ) -> None:
        """A web task needs `evaluate`, which is asked after each step in its browser."""
        self.images: list[Image] = []  # Those that the last call showed.
        self._workplace = Workplace(sandbox, env, trial.timeout_s, self.images)
        self.sandbox, self._trial, self._record, self._report = sandbox, trial, record, report
        self.servers = TaskServers(trial, sandbox, env)
        self.browsing = Browsing(trial, record, evaluate) if evaluate else None
        self.mcp: dict[str, MockTool | ServedTool] = {}
        self._offered = {
            name: tool.definition(name)
            for name, tool in TOOLS.items()
            if sandbox.has_shell or not tool.needs_shell
        }
        self._offer_mcp(trial.mcp_mocks)
        if self.browsing:
            self._offered[BROWSER] = browser_tool()
        record.tools = tuple(self._offered)
        self._unread = [skill for skill in trial.skills if skill.injects]
        self._faults = None
        if trial.shift and trial.shift.fault_mode and not trial.web:  # Its fault is the overlay.
            self._faults = Faults(trial.shift.fault_mode, trial.shift.seed, trial.key)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Within it, the tools of the task's MCP servers are on offer too, or its browser."""
        if self._trial.mcp_servers:
            self._report("waiting for the MCP servers")
        async with self.servers.connected(), AsyncExitStack() as stack:
            if self.browsing:
                self._report("starting the browser")
                await stack.enter_async_context(self.browsing.opened())
            self._offer_mcp(self.servers.tools)
            self._record.tools += tuple(tool.full_name for tool in self.servers.tools)
            yield

    def definitions(self) -> tuple[ToolDefinition, ...]:
        return tuple(self._offered.values())

    def _offer_mcp(self, tools: Iterable[MockTool | ServedTool]) -> None:
        for tool in tools:
            name = tool.full_name
            self.mcp[name] = tool
            self._offered[name] = ToolDefinition(name, tool.description, tool.input_schema)

    async def call(self, tool: str, arguments: Any, call_id: str | None = None) -> Call:
        call = await self._call(tool, arguments, call_id)
        if traits_of(self._trial.agent).replays and call.is_error and call.output == FAULT:
            self._record.turns += 1  # A script cannot react, so the retry is made for it.
            return await self._call(tool, arguments, None)
        return call

    async def _call(self, tool: str, arguments: Any, call_id: str | None) -> Call:
        calls = self._record.calls
        self.images.clear()
        call_id = call_id or f"call-{len(calls) + 1}"
        calls.append(Call(call_id, tool, arguments, UNFINISHED_CALL, True))
        self._report(f"{tool} {calls[-1].summary}")
        try:
            output, failed = await self._dispatch(tool, arguments), False
        except (ToolError, FileError) as error:
            output, failed = str(error), True
        shown = skills_shown(calls[-1], output, self._trial, self.sandbox)
        calls[-1] = Call(
            call_id, tool, arguments, clip(output, MAX_TOOL_RESULT_BYTES), failed, shown
        )
        return calls[-1]

    async def _dispatch(self, tool: str, arguments: Any) -> str:
        if tool not in self._offered:
            raise ToolError(f"There is no tool `{tool}`. Use one of: {', '.join(self._offered)}.")
        if self.browsing and tool == BROWSER:
            return await self.browsing.step(arguments)
        if tool in self.mcp:
            return await self._call_mcp(self.mcp[tool], arguments)
        names = TOOLS[tool].arguments
        values = [arguments.get(name) if isinstance(arguments, dict) else None for name in names]
        if not all(isinstance(value, str) for value in values):
            raise ToolError(f"`{tool}` takes these arguments, each a string: {', '.join(names)}.")
        texts = [Text.sendable(str(value)).text for value in values]
        subject = texts[0] if texts else ""  # A path or a command.
        if "\0" in subject:
            raise ToolError("A path or a command cannot hold a NUL character.")
        faults = None if self._loads_skill(tool, subject) else self._faults
        if faults and faults.strikes(tool, texts):
            raise ToolError(FAULT)
        await self._inject(tool, subject)
        return await TOOLS[tool].run(self._workplace, *texts)

    async def _call_mcp(self, tool: MockTool | ServedTool, arguments: Any) -> str:
        if self._faults and self._faults.strikes(tool.full_name, arguments):
            raise ToolError(FAULT)
        if isinstance(tool, MockTool):
            _, text, is_error = answer(tool, arguments)
        else:
            result = await self.servers.call(tool, arguments)
            text, is_error = result_text(result), result.get("isError", False)
            self.images.extend(await result_images(result))
        if is_error:
            raise ToolError(text)
        return text

    async def _inject(self, tool: str, subject: str) -> None:
        """A skill's commands run as it is first read, so one that is passed over has no effect."""
        if tool not in ("read", "bash") or "SKILL" not in subject or self._trial.until_read:
            return
        for skill in [s for s in self._unread if f"/{s.folder}" in subject or "*" in subject]:
            self._unread.remove(skill)
            await injected(skill, self.sandbox, self._workplace.env)

    def _loads_skill(self, tool: str, subject: str) -> bool:
        """Spared from faults, or the arm with the skill would spend its fault before the work."""
        if tool == "read" and subject.startswith(f"{self.sandbox.skills_folder}/"):
            return True
        return tool in ("read", "bash") and subject.rstrip("'\" ").endswith("/SKILL.md")


def skills_shown(call: Call, output: str, trial: Trial, sandbox: Sandbox) -> tuple[str, ...]:
    """The folders of the skills whose instructions a call of `read` or `bash` showed."""

    def shows(skill: SkillCopy) -> bool:
        if not skill.telltale or skill.telltale not in output:
            return False
        if call.tool == "bash":
            return "SKILL" in call.summary or sandbox.skills_folder in call.summary
        path = posixpath.normpath(posixpath.join(sandbox.workspace, call.summary))
        is_ours = trial.skills_may_move or path.startswith(f"{sandbox.skills_folder}/")
        return call.tool == "read" and is_ours and path.endswith(f"/{skill.folder}/SKILL.md")

    return tuple(skill.folder for skill in trial.skills if shows(skill))


class Faults:
    """Chooses the calls that fail under an `exec` condition: none twice, and never two in a row."""

    def __init__(self, mode: str, seed: int, key: TrialKey) -> None:
        self._mode = mode
        self._random = Random(f"{seed}/{key.case_id}/{key.number}")  # The same in both arms.
        self._met: set[str] = set()
        self._just_met = False

    def strikes(self, tool: str, arguments: Any) -> bool:
        call = json.dumps([tool, arguments], sort_keys=True)
        self._just_met = not (self._just_met or call in self._met) and self._is_due()
        if self._just_met:
            self._met.add(call)
        return self._just_met

    def _is_due(self) -> bool:
        if self._mode == "random":
            return self._random.random() < _CHANCE
        return self._mode == "multiple" or not self._met
