"""A conversation in words, for a trial's conversation.md and for reports."""

from collections.abc import Sequence

from skilldesk_grading.core.text import one_line
from skilldesk_schemas.results.trace import Call, Turn, calls_by_turn

CONVERSATION = "conversation.md"
_ENDINGS = {
    "script": "The script ended here.",
    "user": "The model that played the user found nothing more to answer.",
    "answer_limit": "The model that played the user reached its limit of answers.",
}


def speaker(turn: Turn) -> str:
    return "user, played by a model" if turn.simulated else "user"


def ending(ended_by: str | None) -> str:
    return _ENDINGS.get(ended_by or "", "An error ended the conversation.")


def conversation_text(turns: Sequence[Turn], calls: Sequence[Call], ended_by: str | None) -> str:
    """Markdown. What was said is indented as code, so that it stays text in a preview."""
    blocks = []
    for number, (turn, own) in enumerate(calls_by_turn(turns, calls), 1):
        blocks += [f"## Turn {number}: {speaker(turn)}", _as_code(turn.prompt)]
        if own:
            listed = "\n".join(one_line(f"{call.tool} {call.summary}", 160) for call in own)
            blocks += [f"## Turn {number}: tool calls", _as_code(listed)]
        blocks += [f"## Turn {number}: agent", _as_code("\n\n".join(turn.said) or "(nothing)")]
    return "\n\n".join([*blocks, ending(ended_by)]) + "\n"


def _as_code(text: str) -> str:
    return "\n".join(f"    {line}".rstrip() for line in text.splitlines())
