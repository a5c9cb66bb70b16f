"""The built-in agent: ask the model, run the tools it calls, and repeat."""

import asyncio
import time
from dataclasses import replace

from skilldesk_grading.agents.prompt import system_prompt
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.messages import (
    Message,
    Part,
    Reply,
    Request,
    Text,
    ToolResult,
    text_of,
)
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.tools.browsing import Browsing, described, without_tree
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.results.trace import BROWSER

_MAX_RECOVERIES = 2
# A turn that only reads a skill is no step of a web task, or the baseline would have more of them.
_TURNS_BESIDE_STEPS = 20
_GIVE_UP = {
    "refused": "the model refused to go on",
    "context": "the conversation outgrew the model's context window",
    "cut": "the model's answers kept running past the output limit",
    "malformed": "the model kept giving malformed tool calls",
    "empty": "the model's answers kept arriving with their content missing",
}
_RECOVERABLE = ("cut", "malformed", "empty")
_CUT_OFF = (
    "Your last answer ran past the output limit, and no tool call in it was run. "
    "Go on from there in smaller steps."
)


async def anthropic_agent(attempt: Attempt) -> None:
    trial, record = attempt.trial, attempt.record
    record.system = system_prompt(trial, attempt.tools.sandbox)
    for server, text in attempt.tools.servers.instructions.items():
        record.system += f"\n\nThe MCP server `{server}` says of its tools:\n{text}"
    if attempt.tools.browsing:
        await _browse(attempt, attempt.tools.browsing)
        return
    message: str | None = trial.prompt
    while message is not None:
        record.add_message("user", Text.sendable(message))
        await _answer(attempt, trial.max_turns)
        message = await attempt.next_message()


async def _browse(attempt: Attempt, browsing: Browsing) -> None:
    trial, record = attempt.trial, attempt.record
    start = trial.prompt, f"\n\n{described(browsing.browser.view)}"
    record.add_message("user", *map(Text.sendable, start))
    try:
        await _answer(attempt, trial.max_turns + _TURNS_BESIDE_STEPS)
        if not browsing.ended_by and record.stop_reason != "turn_limit":
            await attempt.tools.call(BROWSER, {"actions": f"send_msg_to_user({record.reply!r})"})
    finally:
        record.turns = browsing.steps
        record.stop_reason = browsing.ended_by or record.stop_reason


async def _answer(attempt: Attempt, max_turns: int) -> None:
    trial, record, browsing = attempt.trial, attempt.record, attempt.tools.browsing
    recoveries, unfinished, before = 0, "", len(record.messages)
    while record.turns < max_turns:
        reply = await _ask(attempt)
        stop = "empty" if _is_empty(reply, len(record.messages) == before) else reply.stop
        if stop in ("done", "tools", "paused"):
            record.reply = (unfinished + reply.text) or record.reply
            if stop != "paused":
                record.say(unfinished + reply.text)
            unfinished = record.reply if stop == "paused" and reply.text else ""
            record.add_message("assistant", *reply.parts)
            await _run_tools(attempt, reply)
            if browsing and browsing.ended_by:
                return
            # Some servers say that they are done although they call a tool, so the calls decide.
            if (not reply.calls and stop != "paused") or trial.until_read in record.skills_loaded():
                return
            continue
        recoveries += 1
        if stop not in _RECOVERABLE or recoveries > _MAX_RECOVERIES:
            record.reply = reply.text or record.reply
            unknown = f"the model stopped for an unknown reason: {reply.native_stop}"
            why = f" ({one_line(reply.explanation, 300)})" if reply.explanation else ""
            raise TrialError(_GIVE_UP.get(stop, unknown) + why)
        if stop == "cut":  # A cut tool call may parse, and write half a file.
            unfinished = "" if reply.calls else unfinished + reply.text
            if reply.text:
                record.add_message("assistant", Text.sendable(reply.text))
            record.add_message("user", Text(_CUT_OFF))
    record.stop_reason = "turn_limit"
    # An agent that works this long without the skill passed it over, or has failed its web task.
    if trial.until_read is None and not browsing:
        raise TrialError(
            f"the agent was not done after {trial.max_turns} turns; raise --max-turns",
            ("max_turns",),
        )


def _is_empty(reply: Reply, is_first: bool) -> bool:
    if reply.stop == "tools":
        return not reply.calls
    return reply.stop == "done" and not reply.parts and is_first


async def _ask(attempt: Attempt) -> Reply:
    record, model = attempt.record, attempt.trial.model
    assert model is not None
    record.turns += 1
    attempt.report(f"waiting for the model (turn {record.turns})")

    def count(usage: Usage) -> None:
        record.usage += usage
        record.context_tokens = usage.total_tokens

    request = Request(record.system, (*record.messages,), attempt.tools.definitions(), cache=True)
    if attempt.tools.browsing:  # The next request drops this one's tree, so a cache would be waste.
        request = request._replace(messages=_with_one_tree(record), cache=False)
    asked, waited_s = time.monotonic(), record.waited_s
    try:
        reply = await attempt.models.ask(model, request, count, attempt.on_wait)
    except asyncio.CancelledError:
        record.unanswered_s = time.monotonic() - asked - (record.waited_s - waited_s)
        raise
    record.stop_reason = reply.native_stop
    return reply


def _with_one_tree(record: Transcript) -> tuple[Message, ...]:
    """Only the latest page's ids are of use, and each tree may take 20,000 tokens."""
    pages = [call.id for number, call in enumerate(record.calls, 1) if number in record.screenshots]
    start = record.messages[0].parts[1]
    results = (p for each in record.messages for p in each.parts if isinstance(p, ToolResult))
    *older, _ = start, *(result for result in results if result.call_id in pages)

    def kept(part: Part) -> Part:
        if not any(part is each for each in older):
            return part
        if isinstance(part, ToolResult):
            return replace(part, output=without_tree(part.output))
        return Text(without_tree(text_of((part,))))

    return tuple(Message(role, tuple(map(kept, parts))) for role, parts in record.messages)


async def _run_tools(attempt: Attempt, reply: Reply) -> None:
    results = []
    for asked in reply.calls:
        call = await attempt.tools.call(asked.name, asked.input, asked.id)
        output = call.output if call.output.strip() else "(no output)"
        results.append(ToolResult(call.id, output, call.is_error, (*attempt.tools.images,)))
    attempt.record.add_message("user", *results)
