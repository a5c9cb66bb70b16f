"""Drives a custom agent: ask it to act, run its actions through the toolbox, and repeat."""

import asyncio
import os
from dataclasses import asdict, replace

from skilldesk_grading.agents.custom.actions import ENDINGS, BadAction, parse_actions
from skilldesk_grading.agents.custom.process import AgentError, AgentMessage, AgentProcess, running
from skilldesk_grading.agents.custom.view import Observation, OfferedSkill, TaskSpec, version_of
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import InvalidInput, TrialError
from skilldesk_grading.core.messages import Message, Role, Text
from skilldesk_grading.core.redact import redacted
from skilldesk_grading.core.sandbox import MAX_TOOL_RESULT_BYTES
from skilldesk_grading.core.text import clip, counted, one_line
from skilldesk_grading.core.transcript import SkillCall, Transcript

LOAD_TIMEOUT_S = 120
_CREDENTIALS = ("_KEY", "_TOKEN", "_SECRET", "_PASSWORD")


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
        async with asyncio.timeout(LOAD_TIMEOUT_S), running(AgentProcess(lambda _: None), name):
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
        async with running(process, attempt.trial.agent):
            await process.ask(reset=asdict(_task_spec(attempt)))
            await _take_steps(attempt, process)
    except AgentError as error:
        record.stop_reason = "agent_error"
        raise TrialError(_without_credentials(str(error))) from None
    finally:
        if record.stop_reason not in ENDINGS:
            recording.cut_short()
        record.printed = _without_credentials(process.printed.text())


async def _take_steps(attempt: Attempt, process: AgentProcess) -> None:
    trial, record = attempt.trial, attempt.record
    seen = Observation(step=0, goal=trial.prompt)
    _say(record, "user", trial.prompt)
    while record.turns < trial.max_turns:
        attempt.report(f"waiting for the agent (step {record.turns + 1})")
        answer = await process.ask(act=asdict(seen))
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
        seen = Observation(
            step=record.turns,
            goal=trial.prompt,
            last_action=text,
            last_action_output=output,
            last_action_error=error,
        )
    record.stop_reason = "turn_limit"
    error = one_line(seen.last_action_error, 200)
    raise TrialError(
        f"the agent was not done after {counted(trial.max_turns, 'step')}"
        f"{error and f' (the last: {error})'}; end with send_msg_to_user, or raise --max-turns"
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
            s.name, s.description, s.location(sandbox.skills_folder), s.body if s.inline else ""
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
