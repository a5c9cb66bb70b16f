"""Drives a custom agent in its process: ask it to act, run its actions, and repeat."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import asdict, replace
from typing import Any

from skilldesk_grading.agents.custom.actions import CALL_TOOL, ENDINGS, BadAction, parse_actions
from skilldesk_grading.agents.custom.interface import (
    OfferedSkill,
    OfferedTool,
    TaskSpec,
    version_of,
)
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import InvalidInput, TrialError
from skilldesk_grading.core.messages import Message, Role, Text
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip, counted, one_line, theirs
from skilldesk_grading.core.transcript import SkillCall, Transcript
from skilldesk_grading.sandbox.protocol import HeadAndTail

LOAD_TIMEOUT_S = 120
_CREDENTIALS = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_TOKEN_BEDROCK")

AgentMessage = dict[str, Any]
_MAX_MESSAGE_BYTES = 32 * 1024 * 1024
_DRAIN_S = 1  # A process that left the agent's group may hold its pipes for ever.


class AgentError(TrialError):
    """The agent's own code raised, exited or could not be loaded."""


class AgentProcess(asyncio.SubprocessProtocol):
    """The agent's process, which may hang, exit or print at any moment."""

    _transport: asyncio.SubprocessTransport

    def __init__(self, on_recording: Callable[[AgentMessage], None]) -> None:
        self.printed = HeadAndTail(MAX_TOOL_RESULT_BYTES)
        self._on_recording = on_recording
        self._answers: asyncio.Queue[AgentMessage] = asyncio.Queue()
        self._partial = bytearray()
        self._closed = asyncio.Event()

    async def ask(self, **request: Any) -> AgentMessage:
        pipe = self._transport.get_pipe_transport(0)
        if isinstance(pipe, asyncio.WriteTransport) and not pipe.is_closing():
            pipe.write(json.dumps(request).encode() + b"\n")
        return await self.answer()

    async def answer(self) -> AgentMessage:
        message = await self._answers.get()
        if "error" in message:
            raise AgentError(message["error"])
        return message

    async def end(self) -> None:
        self._kill()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closed.wait(), _DRAIN_S)
        finally:
            self._transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == 2:
            self.printed.add(data)
            return
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._receive(line)
        elif len(self._partial) > _MAX_MESSAGE_BYTES:
            self._partial.clear()
            self._fail(f"the agent's answer is over {_MAX_MESSAGE_BYTES >> 20} MB, the limit")

    def process_exited(self) -> None:
        self._kill()
        asyncio.get_running_loop().call_later(_DRAIN_S, self._transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        code = self._transport.get_returncode() or 0
        how = f"was ended by signal {-code}" if code < 0 else f"exited with {code}"
        self._fail(f"the agent's process {how}")
        self._closed.set()

    def _receive(self, line: bytearray) -> None:
        try:
            message = json.loads(line)
        except ValueError:
            message = None
        if not isinstance(message, dict):  # Printed as Python started, by a `sitecustomize`.
            self.printed.add(bytes(line) + b"\n")
        elif "kept" in message:
            self._on_recording(message)
        else:
            self._answers.put_nowait(message)

    def _fail(self, reason: str) -> None:
        self._answers.put_nowait({"error": reason})

    def _kill(self) -> None:
        """Kill the process and all that it started."""
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                self._transport.kill()
            elif not self._closed.is_set():  # Later, the number could be another's.
                os.killpg(self._transport.get_pid(), signal.SIGKILL)


async def check_loadable(name: str) -> None:
    """Raise `InvalidInput` unless the agent can be made and has both methods."""
    module, _, attribute = name.partition(":")
    parts = [*module.split("."), *attribute.split(".")]
    if module.endswith(".py") or not all(part.replace("-", "_").isidentifier() for part in parts):
        raise InvalidInput(
            f"--agent {name} is not module:attribute; for the class `Agent` in agents/mine.py, "
            "write agents.mine:Agent",
            ("agent",),
        )
    try:
        async with asyncio.timeout(LOAD_TIMEOUT_S), _running(AgentProcess(lambda _: None), name):
            pass
    except TimeoutError:
        raise InvalidInput(
            f"--agent {name} was not ready after {LOAD_TIMEOUT_S:g} s, the limit; "
            f"move slow work from the import of `{module}` to `reset`",
            ("agent",),
        ) from None
    except TrialError as error:
        raise InvalidInput(
            f"--agent {name}: {_without_credentials(str(error))}", ("agent",)
        ) from None


async def custom_agent(attempt: Attempt) -> None:
    record, recording = attempt.record, _Recording(attempt.record)
    process = AgentProcess(recording.note)
    attempt.report("starting the agent")
    try:
        async with _running(process, attempt.trial.agent):
            await process.ask(reset=asdict(_task_spec(attempt)))
            await _take_steps(attempt, process)
    except AgentError as error:
        record.stop_reason = "agent_error"
        raise TrialError(theirs(_without_credentials(str(error)))) from None
    finally:
        if record.stop_reason not in ENDINGS:
            recording.cut_short()
        record.printed = _without_credentials(process.printed.text())


async def _take_steps(attempt: Attempt, process: AgentProcess) -> None:
    trial, record = attempt.trial, attempt.record
    seen: AgentMessage = {"step": 0, "goal": trial.prompt}
    _say(record, "user", trial.prompt)
    while record.turns < trial.max_turns:
        attempt.report(f"waiting for the agent (step {record.turns + 1})")
        answer = await process.ask(act=seen)
        record.turns += 1
        text = answer.get("action", "")
        _say(record, "assistant", text)
        if "type" in answer:
            output, error = "", f"`act` returned {answer['type']}; it must return a string."
        else:
            output, error = await _perform(text, attempt)
        if record.stop_reason:
            return
        _say(record, "user", f"{output}\n{error}".strip())
        seen |= {
            "step": record.turns,
            "last_action": text,
            "last_action_output": output,
            "last_action_error": error,
        }
    record.stop_reason = "turn_limit"
    error = one_line(seen.get("last_action_error", ""), 200)
    raise TrialError(
        f"the agent was not done after {counted(trial.max_turns, 'step')}"
        f"{error and f' (the last: {error})'}; end with send_msg_to_user, or raise --max-turns",
        ("max_turns",),
    )


async def _perform(text: str, attempt: Attempt) -> tuple[str, str]:
    """The output of the actions that worked, and the error that stopped the rest."""
    try:
        actions = parse_actions(text)
    except BadAction as error:
        return "", str(error)
    outputs: list[str] = []
    for name, arguments in actions:
        if name in ENDINGS:
            (said,) = arguments.values()
            attempt.record.reply = said if name == "send_msg_to_user" else f"N/A: {said}"
            attempt.record.stop_reason = name
            break
        if name == CALL_TOOL:
            call = await attempt.tools.call(arguments["name"], json.loads(arguments["arguments"]))
        else:
            call = await attempt.tools.call(name, arguments)
        if call.is_error:
            return "\n".join(outputs), call.output
        outputs.append(call.output)
    return "\n".join(outputs), ""


def _task_spec(attempt: Attempt) -> TaskSpec:
    trial, sandbox = attempt.trial, attempt.tools.sandbox
    key = trial.key
    skills = (
        OfferedSkill(
            s.name, s.listing, s.location(sandbox.skills_folder), s.body if s.inline else ""
        )
        for s in sorted(trial.skills, key=lambda skill: skill.name)
    )
    return TaskSpec(
        uid=f"{trial.skill_name}.{key.case_id}.{key.number}",
        family_id=f"{trial.skill_name}.{key.case_id}",
        site=trial.skill_name,
        site_version=version_of(key.condition),
        condition=key.condition,
        intent=trial.prompt,
        max_steps=trial.max_turns,
        metadata={"workspace": sandbox.workspace},
        skills=tuple(skills),
        files=tuple(file.path for file in trial.files if file.content is not None),
        tools=tuple(
            OfferedTool(name, tool.description, tool.input_schema)
            for name, tool in attempt.tools.mcp.items()
        ),
    )


def _say(record: Transcript, role: Role, text: str) -> None:
    part = Text(clip(text, MAX_TOOL_RESULT_BYTES))
    record.messages.append(Message(role, (part,)))


def _without_credentials(text: str) -> str:
    """The agent has the user's variables, and a traceback or a debug line may show one."""
    secrets = (pair for pair in os.environ.items() if pair[0].upper().endswith(_CREDENTIALS))
    return redacted(text, tuple(secrets))


class _Recording:
    """Copies the skill calls that the agent's process reports into the trial's transcript."""

    def __init__(self, record: Transcript) -> None:
        self._calls, self._open = record.skill_calls, False

    def note(self, message: AgentMessage) -> None:
        self._calls[message["kept"] :] = [SkillCall(*message["call"])] if message["call"] else []
        self._open = message["open"]

    def cut_short(self) -> None:
        if self._open and not (last := self._calls[-1]).failed:
            self._calls[-1] = replace(last, failed=True, reason="The call did not finish.")


@asynccontextmanager
async def _running(process: AgentProcess, name: str) -> AsyncIterator[None]:
    """Start the process and wait until it has loaded the agent `name`. Kill it on exit."""
    with ExitStack() as stack:
        try:
            pipe = () if sys.platform == "win32" else os.pipe()
            for descriptor in pipe:
                stack.callback(os.close, descriptor)
            argv = "-P", "-u", "-m", f"{__package__}.worker", name, *map(str, pipe[:1])
            # In a session of its own, so that Ctrl-C reaches only the runner.
            await asyncio.get_running_loop().subprocess_exec(
                lambda: process, sys.executable, *argv, pass_fds=pipe[:1], start_new_session=True
            )
        except OSError as error:
            raise TrialError(f"could not start the agent's process: {error}") from None
        try:
            await process.answer()
            yield
        finally:
            await process.end()
