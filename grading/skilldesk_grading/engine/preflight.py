"""Starts a client once before a run, at no cost, to learn its version and what it would send."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from skilldesk_grading.agents.clients.session import Session
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import FatalError, TrialError, Unavailable
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.step import Assertions, Step
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.setup import set_up
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_grading.models.proxy import ClientRequest
from skilldesk_grading.sandbox.choose import open_sandbox
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.results.traits import traits_of

_TIMEOUT_S = 180


async def with_client_facts(plan: Plan, report: Report) -> Plan:
    """The plan with the client's version and model, and notes on how it shows the skills."""
    first = next((trial for trial in plan.trials if trial.steps), None)
    if first is None or first.model is None or not first.model.client:
        return plan
    if not first.model.name and not traits_of(first.agent).provider:  # It is refused next.
        return plan
    try:
        session, record = await _look(first, report)
    except TrialError as error:
        if first.is_task and first.model.name and not isinstance(error, FatalError):
            return plan  # One task's broken image must not stop the others.
        raise Unavailable(str(error), error.remedy) from None
    caveats = tuple(_differences(session))
    # A client that takes any provider's models may not know this one.
    if session.first_request and not traits_of(first.agent).provider:
        caveats += tuple(_settings_lost(first.model, session.first_request, session.label))
    model = replace(first.model, name=session.model_name, alias=first.model.name)

    def completed(step: Step) -> Step:
        grader = step.grader
        # By default the judge has the agent's model, whose name was not known until now.
        if isinstance(grader, Assertions) and (judge := grader.judge) and not judge.name:
            name = model.name if judge.provider == model.provider else ""
            grader = replace(grader, judge=replace(judge, name=name))
        return replace(step, grader=grader)

    trials = tuple(
        replace(
            t, model=model, agent_version=record.agent_version, steps=tuple(map(completed, t.steps))
        )
        for t in plan.trials
    )
    return replace(plan, trials=trials, notes=(*plan.notes, *map(Note, caveats)), caveats=caveats)


async def _look(trial: Trial, report: Report) -> tuple[Session, Transcript]:
    step = Step("Hello.", _TIMEOUT_S, Assertions())
    trial = replace(trial, files=(), setup=None, healthcheck=None, absent_skills=(), steps=(step,))
    if trial.sandbox.name != "docker":  # There, the client may come from the task's image.
        trial = replace(trial, sandbox=replace(trial.sandbox, task_image=None))
    record = Transcript()
    try:
        async with open_sandbox(trial.sandbox) as sandbox:
            trial, env = await set_up(trial, sandbox, report)
            tools = Toolbox(trial, sandbox, record, report, env)
            attempt = Attempt(trial, tools, record, Models(Budget()), report, env)
            session = Session(attempt, only_looking=True)
            await asyncio.wait_for(session.run(), _TIMEOUT_S)
    except TimeoutError:
        raise Unavailable(
            f"{session.label} asked no model within {_TIMEOUT_S} s of its start"
        ) from None
    return session, record


def _settings_lost(model: ModelChoice, request: ClientRequest, client: str) -> Iterator[str]:
    """Notes on the settings that a client's request lacks. Raises if it names another model."""
    if request.model != model.name:
        message = f"{client} would ask `{request.model}` in place of `{model.name}`"
        raise Unavailable(f"{message}; give --model the full name", ("model",))
    body = request.body
    thinking = body.get("thinking") or {}
    effort = body.get("reasoning_effort") or (body.get("output_config") or {}).get("effort")
    if effort == "none" or thinking.get("type") == "disabled":
        effort = "off"
    if model.effort and effort != model.effort:
        sent = f"the effort `{effort}`" if effort else "no effort"
        if budget := thinking.get("budget_tokens"):
            sent = f"a thinking budget of {budget:,} tokens"
        yield f"{client} sends `{model.name}` {sent} in place of `{model.effort}`."
    limit = body.get("max_completion_tokens") or body.get("max_tokens")
    if model.max_output_tokens and limit != model.max_output_tokens:
        sent = f"an output limit of {limit:,} tokens" if limit else "no output limit"
        yield f"{client} sends `{model.name}` {sent} in place of {model.max_output_tokens:,}."


def _differences(session: Session) -> Iterator[str]:
    for skill, listing in session.listings.items():
        if skill.role != "target" or skill.inline or not listing.offered:
            continue
        if not listing.shown:
            yield (
                f"{session.label} shows the model the name of `{skill.name}` but not its "
                "description, so this run says nothing about the description."
            )
        elif listing.shown < listing.length:
            yield (
                f"{session.label} shows the model only the first {listing.shown:,} of the "
                f"{listing.length:,} characters in the description of `{skill.name}`."
            )
    if hidden := [
        s.name for s, seen in session.listings.items() if s.role == "extra" and not seen.offered
    ]:
        yield f"{session.label} does not offer {one_line(', '.join(hidden), 200)} to the model."
