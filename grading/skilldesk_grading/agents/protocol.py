"""An agent is a coroutine: it works through the toolbox and leaves its reply in the record."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.models.client import Models
from skilldesk_grading.tools.toolbox import Toolbox


async def _no_message() -> None:
    return None


@dataclass(frozen=True, slots=True)
class Attempt:
    trial: Trial  # With only the step that the agent is to do.
    tools: Toolbox
    record: Transcript
    models: Models
    report: Callable[[str], None]
    env: Mapping[str, str]  # For the agent's commands.
    on_wait: Callable[[float], None] = lambda _: None  # Seconds that are not the agent's time.
    # An agent that `converses` awaits this after each reply. None ends the conversation.
    next_message: Callable[[], Awaitable[str | None]] = _no_message


# Raises `TrialError` when it could not finish for a reason that is not the skill's.
Agent = Callable[[Attempt], Awaitable[None]]
