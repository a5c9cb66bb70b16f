"""Drives a custom agent in its process: ask it to act, run its actions, and repeat."""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from typing import Any

from skilldesk_grading.agents.custom.actions import CALL_TOOL, parse_actions
from skilldesk_grading.agents.custom.interface import (
    OfferedSkill,
    OfferedTool,
    TaskSpec,
    version_of,
)
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.calls import ENDINGS, BadAction, reply_of
from skilldesk_grading.core.errors import InvalidInput, TrialError
from skilldesk_grading.core.messages import Message, Role, Text
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip, counted, one_line, theirs
from skilldesk_grading.core.transcript import UNFINISHED_CALL, SkillCall, Transcript
from skilldesk_grading.sandbox.worker_process import WorkerError, WorkerProcess
from skilldesk_grading.tools.browsing import SOLVED, Browsing
from skilldesk_schemas.results.trace import BROWSER

LOAD_TIMEOUT_S = 120
_WORKER = f"{__package__}.worker"
_CREDENTIALS = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD", "_TOKEN_BEDROCK")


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
        async with (
            asyncio.timeout(LOAD_TIMEOUT_S),
            _running(WorkerProcess("agent", lambda _: None), name),
        ):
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
    process, browsing = WorkerProcess("agent", recording.note), attempt.tools.browsing
    attempt.report("starting the agent")
    try:
        if browsing:
            browsing.on_note = recording.note
            await _browse(attempt, browsing)
        else:
            async with _running(process, attempt.trial.agent):
                await process.ask(reset=asdict(_task_spec(attempt)))
                await _take_steps(attempt, process)
    except WorkerError as error:
        record.stop_reason = "agent_error"
        raise TrialError(theirs(_without_credentials(str(error)))) from None
    finally:
        if record.stop_reason not in (*ENDINGS, SOLVED):
            recording.cut_short()
        printed = browsing.browser.printed if browsing else process.printed.text()
        record.printed = _without_credentials(printed)


async def _browse(attempt: Attempt, browsing: Browsing) -> None:
    """The agent lives in the browser's process, where its observation has the live page."""
    trial, record, browser = attempt.trial, attempt.record, browsing.browser
    await browser.load_agent(f"{_WORKER}:beside_browser", trial.agent)
    await browser.ask_agent(reset=asdict(_task_spec(attempt)))
    record.skills_in_prompt = [skill.folder for skill in trial.skills]
    _say(record, "user", trial.prompt)
    own_error: dict[str, str] = {}
    while not browsing.ended_by:
        attempt.report(f"waiting for the agent (step {record.turns + 1})")
        answer = await browser.ask_agent(
            act={"step": record.turns, "goal": trial.prompt} | own_error
        )
        record.turns += 1
        own_error = {"last_action_error": _not_text(answer)} if "type" in answer else {}
        _say(record, "assistant", text := answer.get("action", ""))
        # Even a step with no action is evaluated, since the agent may have used the page itself.
        await attempt.tools.call(BROWSER, {"actions": text})


def _not_text(answer: dict[str, Any]) -> str:
    return f"`act` returned {answer['type']}; it must return a string."


async def _take_steps(attempt: Attempt, process: WorkerProcess) -> None:
    trial, record = attempt.trial, attempt.record
    seen: dict[str, Any] = {"step": 0, "goal": trial.prompt}
    _say(record, "user", trial.prompt)
    while record.turns < trial.max_turns:
        attempt.report(f"waiting for the agent (step {record.turns + 1})")
        answer = await process.ask(act=seen)
        record.turns += 1
        text = answer.get("action", "")
        _say(record, "assistant", text)
        if "type" in answer:
            output, error = "", _not_text(answer)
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
            attempt.record.reply = reply_of(name, said)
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
    key, web = trial.key, trial.web
    skills = (
        OfferedSkill(
            s.name,
            s.listing,
            s.location(sandbox.skills_folder),
            s.body if s.inline or web else "",  # No action in a browser can read it.
        )
        for s in sorted(trial.skills, key=lambda skill: skill.name)
    )
    task = TaskSpec(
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
    if not web:
        return task
    return replace(
        task,
        uid=web.uid,
        family_id=web.family_id,
        legacy_id=web.legacy_id,
        site=web.site,
        metadata={"intent_template_id": web.intent_template_id},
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

    def note(self, message: dict[str, Any]) -> None:
        self._calls[message["kept"] :] = [SkillCall(*message["call"])] if message["call"] else []
        self._open = message["open"]

    def cut_short(self) -> None:
        if self._open and not (last := self._calls[-1]).failed:
            self._calls[-1] = replace(last, failed=True, reason=UNFINISHED_CALL)


@asynccontextmanager
async def _running(process: WorkerProcess, name: str) -> AsyncIterator[None]:
    """Start the process and wait until it has loaded the agent `name`. Kill it on exit."""
    async with process.running(_WORKER, name):
        await process.answer()
        yield
