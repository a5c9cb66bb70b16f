"""The built-in agent: ask the model, run the tools it calls, and repeat."""

import asyncio
import time
from typing import Any

from skilldesk_grading.agents.prompt import system_prompt
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.models.client import Answer

_MAX_OUTPUT_TOKENS = 32_000
_MAX_RECOVERIES = 2
_CACHED = {"cache_control": {"type": "ephemeral"}}
_GIVE_UP = {
    "refusal": "the model refused to go on",
    "model_context_window_exceeded": "the conversation outgrew the model's context window",
    "max_tokens": "the model's answers kept running past the output limit",
    "schema_enforcement_failed": "the model kept giving malformed tool calls",
    "empty": "the model's answers kept arriving with their content missing",
}
_RECOVERABLE = ("max_tokens", "schema_enforcement_failed", "empty")
_CUT_OFF = (
    "Your last answer ran past the output limit, and no tool call in it was run. "
    "Go on from there in smaller steps."
)


async def anthropic_agent(attempt: Attempt) -> None:
    trial, record = attempt.trial, attempt.record
    record.system = system_prompt(trial, attempt.tools.sandbox)
    record.messages.append({"role": "user", "content": [_text(trial.prompt)]})
    recoveries, unfinished = 0, ""
    while record.turns < trial.max_turns:
        asked = time.monotonic()
        try:
            answer = await _ask(attempt)
        except asyncio.CancelledError:
            record.unanswered_s = time.monotonic() - asked
            raise
        calls = any(block["type"] == "tool_use" for block in answer.blocks)
        stop = answer.stop_reason
        if (stop == "tool_use" and not calls) or (
            stop == "end_turn" and not answer.blocks and len(record.messages) == 1
        ):
            stop = "empty"
        if stop in ("end_turn", "stop_sequence", "tool_use", "pause_turn"):
            record.reply = (unfinished + answer.text) or record.reply
            unfinished = record.reply if stop == "pause_turn" and answer.text else ""
            _add(record.messages, "assistant", answer.blocks)
            await _run_tools(attempt, answer)
            # Some servers say end_turn although they call a tool, so the blocks decide.
            if (not calls and stop != "pause_turn") or _has_read(record, trial.until_read):
                return
            continue
        recoveries += 1
        if stop not in _RECOVERABLE or recoveries > _MAX_RECOVERIES:
            record.reply = answer.text or record.reply
            raise TrialError(_GIVE_UP.get(stop, f"the model stopped for an unknown reason: {stop}"))
        if stop == "max_tokens":  # A cut tool call may parse, and write half a file.
            unfinished = "" if calls else unfinished + answer.text
            _add(record.messages, "assistant", [_text(answer.text)] if answer.text else [])
            _add(record.messages, "user", [_text(_CUT_OFF)])
    record.stop_reason = "turn_limit"
    if trial.until_read is None:  # An agent that works this long without the skill passed it over.
        raise TrialError(f"the agent was not done after {trial.max_turns} turns; raise --max-turns")


def _has_read(record: Transcript, skill: str | None) -> bool:
    return any(skill in call.skills_read for call in record.calls)


async def _ask(attempt: Attempt) -> Answer:
    record = attempt.record
    record.turns += 1
    attempt.report(f"waiting for the model (turn {record.turns})")
    model = attempt.trial.model
    assert model is not None
    answer = await attempt.models.ask(
        model,
        attempt.on_wait,
        max_tokens=_MAX_OUTPUT_TOKENS,
        system=[_text(record.system) | _CACHED],
        tools=attempt.tools.definitions(),
        messages=_cached_to_the_end(record.messages),
        **({"output_config": {"effort": model.effort}} if model.effort else {}),
    )
    record.usage += answer.usage
    record.context_tokens, record.stop_reason = answer.usage.total_tokens, answer.stop_reason
    return answer


async def _run_tools(attempt: Attempt, answer: Answer) -> None:
    results = []
    for block in answer.blocks:
        if block["type"] == "tool_use":
            call = await attempt.tools.call(str(block.get("name")), block.get("input"), block["id"])
            output = call.output if call.output.strip() else "(no output)"
            result = {"tool_use_id": call.id, "content": output, "is_error": call.is_error}
            results.append({"type": "tool_result", **result})
    _add(attempt.record.messages, "user", results)


def _text(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text.encode("utf-8", "replace").decode()}


def _add(messages: list[dict[str, Any]], role: str, blocks: list[dict[str, Any]]) -> None:
    if blocks and messages[-1]["role"] == role:
        messages[-1] = {"role": role, "content": [*messages[-1]["content"], *blocks]}
    elif blocks:
        messages.append({"role": role, "content": blocks})


def _cached_to_the_end(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Mark only the newest block: a request may hold four marks, and earlier ones still hit."""
    *earlier, last = messages
    if last["role"] != "user":
        return messages
    *blocks, newest = last["content"]
    return [*earlier, {"role": "user", "content": [*blocks, newest | _CACHED]}]
