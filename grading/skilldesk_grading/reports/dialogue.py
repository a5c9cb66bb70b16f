"""A trial's conversation in order: each message, and each tool call with its result."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.reports.grounds import Excerpt, Grounds
from skilldesk_grading.reports.previews import Output
from skilldesk_grading.summary.conversation import speaker
from skilldesk_schemas.results.stored import DAMAGE
from skilldesk_schemas.results.trace import Call, Turn, calls_by_turn, calls_in, turns_in


class Limits(NamedTuple):
    """How much of a trial is drawn, beside what its verdicts rest on."""

    message: int  # Characters of one.
    call: int  # Characters of its input, and of its result.
    steps: int  # Calls, and remarks between them.
    previews: int
    files: int
    verdicts: int


class Said(NamedTuple):
    label: str
    text: Excerpt
    kind: str = "agent"  # Or "user".


class ShownCall(NamedTuple):
    tool: str
    summary: str
    input: Excerpt
    output: Excerpt
    is_error: bool
    cited: bool
    number: int
    step: int  # Of a task with several.
    screenshot: Output | None = None  # Of the page after a step in a browser.
    kind: str = "call"


class Gap(NamedTuple):
    calls: int = 0
    remarks: int = 0
    kind: str = "gap"

    def __str__(self) -> str:
        counts = (self.calls, "call"), (self.remarks, "message")
        return " and ".join(counted(number, noun) for number, noun in counts if number)


class _Message(NamedTuple):
    label: str
    text: str
    kind: str = "agent"
    is_remark: bool = False  # It is not the reply that ends a turn.


Step = Said | ShownCall | Gap


def calls_of(trace: Any) -> tuple[Call, ...]:
    """Raises one of `DAMAGE`."""
    with suppress(KeyError):
        return calls_in(trace)
    seen = trace["observations"]  # All that arc stores.
    failed = {result["toolCallId"] for result in seen.get("toolResults", ()) if result["isError"]}
    return tuple(
        Call(each, str(c["toolName"]), c.get("inputSummary", ""), "", each in failed)
        for c in seen.get("toolCalls", ())
        for each in [c["toolCallId"]]
    )


def steps_of(trace: Any, reply: str, grounds: Grounds, limits: Limits) -> Iterator[Step]:
    """Past the limit, the middle is left out. Raises one of `DAMAGE`."""
    events = list(_events(trace, reply))
    minor = [n for n, each in enumerate(events) if isinstance(each, Call) or each.is_remark]
    cited = _cited({n: events[n] for n in minor}, grounds)[: limits.steps]
    first = limits.steps // 3
    left_out = set(minor[first : first - limits.steps]).difference(cited)
    gap, number = Gap(), 0
    for place, event in enumerate(events):
        is_call = isinstance(event, Call)
        number += is_call
        if place in left_out:
            gap = Gap(gap.calls + is_call, gap.remarks + (not is_call))
            continue
        if gap != Gap():
            yield gap
            gap = Gap()
        if isinstance(event, Call):
            yield _shown(event, number, place in cited, grounds, limits.call)
        else:
            limit = limits.call if event.is_remark else limits.message
            yield Said(event.label, grounds.excerpt(event.text, limit), event.kind)


def _cited(events: dict[int, Call | _Message], grounds: Grounds) -> list[int]:
    """The places of the calls that a verdict names, and then of whatever it quotes.

    A repeat is left out, or an agent that went round in a circle would crowd out the rest.
    """
    named: dict[object, int] = {}
    quoted: dict[object, int] = {}
    for place, event in events.items():
        if not isinstance(event, Call):
            if grounds.quotes(event.text):
                quoted.setdefault(event.text, place)
        elif (is_named := grounds.names_call(event)) or grounds.quotes_call(event):
            same = event.tool, repr(event.input), event.output
            (named if is_named else quoted).setdefault(same, place)
    return [*named.values(), *quoted.values()]


def _events(trace: Any, reply: str) -> Iterator[Call | _Message]:
    """Without the first prompt, which stands above all arms."""
    calls, turns = calls_of(trace), turns_in(trace)
    said = tuple(map(str, trace.get("raw", {}).get("said", [reply] if reply else ())))
    before = dict(_said_before(trace))
    shown = calls_by_turn(turns or [Turn("", said, reply, len(calls))], calls)
    for number, (turn, own) in enumerate(shown, 1):
        if number > 1:
            yield _Message(f"Turn {number}: {speaker(turn)}", turn.prompt, "user")
        yield from _turn(turn, own, before, f"Turn {number}: agent" if turns else "Reply")
    yield from calls[shown[-1][0].calls :]  # Of a turn that an error cut short.


def _turn(
    turn: Turn, calls: Sequence[Call], before: dict[str, list[str]], label: str
) -> Iterator[Call | _Message]:
    left = deque(text.strip("\n") for text in turn.said)
    for call in calls:
        for text in before.pop(call.id, ()):
            if left and left[0].strip() == text:
                yield _Message("Agent", left.popleft(), is_remark=True)
        yield call
    last = left.pop() if left else ""
    yield from (_Message("Agent", text, is_remark=True) for text in left)
    yield _Message(label, last)


def _said_before(trace: Any) -> Iterator[tuple[str, list[str]]]:
    """By a call's id, what the agent said since the call before it. Only the messages tell."""
    with suppress(*DAMAGE):
        pending: list[str] = []
        for message in trace["raw"]["messages"]:
            blocks = message["content"] if message["role"] == "assistant" else ()
            pending += [b["text"].strip() for b in blocks if b["type"] == "text"]
            if (whole := "".join(b["text"] for b in blocks if b["type"] == "text")) not in pending:
                pending.append(whole.strip())
            for block in (b for b in blocks if b["type"] == "tool_use"):
                yield block["id"], pending
                pending = []


def _shown(call: Call, number: int, cited: bool, grounds: Grounds, limit: int) -> ShownCall:
    fields = call.input if isinstance(call.input, dict) else {"input": call.input}
    summary = call.summary if isinstance(call.input, dict) else str(call.input)
    short = one_line(summary, 200 if cited else 100)
    whole = "\n".join(f"{name}: {value}" for name, value in fields.items())
    limit *= 4 if cited else 1
    return ShownCall(
        one_line(call.native or call.tool, 40),
        short,
        () if len(fields) == 1 and short == summary else grounds.excerpt(whole, limit),
        grounds.excerpt(call.output, limit),
        call.is_error,
        cited,
        number,
        call.step,
    )
