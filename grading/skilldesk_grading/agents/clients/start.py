"""Starts a client, behind the proxy or signed in: as a trial's agent, or as a judge."""

from collections.abc import Callable
from dataclasses import replace

from skilldesk_grading.agents.clients.login.session import LoginSession
from skilldesk_grading.agents.clients.session import Session
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.messages import Reply, Request, Text, text_of
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.step import Assertions, Step
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.models.client import Models
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.results.run import TrialKey, Usage

_MOST_REQUESTS = 5  # For one answer. A client may first choose a model, or go on with a cut reply.


def session_for(attempt: Attempt, *, only_looking: bool = False, system: str = "") -> Session:
    model = attempt.trial.model
    kind = LoginSession if model and model.login else Session
    return kind(attempt, only_looking=only_looking, system=system)


async def client_agent(attempt: Attempt) -> None:
    await session_for(attempt).run()


def judge_trial(model: ModelChoice, prompt: str) -> Trial:
    """With no files and no skills. Its caller keeps the time."""
    assert model.client and model.sandbox
    key, steps = TrialKey("judge"), (Step(prompt, 0, Assertions()),)
    nothing = Fingerprint("", "", "")
    trial = Trial(key, "", nothing, model.client, model, _MOST_REQUESTS, model.sandbox, steps=steps)
    return replace(trial, agent_version=model.client_version)


async def ask_model(
    models: Models,
    model: ModelChoice,
    request: Request,
    on_usage: Callable[[Usage], None],
    on_wait: Callable[[float], None],
) -> Reply:
    """As `Models.ask`. A model's client takes one message, with its tools off, in a new sandbox."""
    if not model.client:
        return await models.ask(model, request, on_usage, on_wait)
    trial, record = judge_trial(model, text_of(request.messages[-1].parts)), Transcript()
    try:
        async with open_sandbox(trial.sandbox) as sandbox:
            tools = Toolbox(trial, sandbox, record, _quiet, {})
            attempt = Attempt(trial, tools, record, models, _quiet, {}, on_wait)
            session = session_for(attempt, system=request.system)
            await session.run()
    finally:
        on_usage(record.usage)
    if record.calls:  # Codex keeps a few on offer, whatever it is told.
        raise TrialError(f"{session.label} called `{record.calls[0].tool}` while it judged")
    return Reply((Text(record.reply),), "done", "end_turn")


def _quiet(_: str) -> None:
    pass
