"""Starts a client once before a run, at no cost, to learn its version and what it would send."""

import asyncio
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from skilldesk_grading.agents.clients.login.session import is_named_in
from skilldesk_grading.agents.clients.presets import PRESETS
from skilldesk_grading.agents.clients.session import Session
from skilldesk_grading.agents.clients.start import judge_trial, session_for
from skilldesk_grading.agents.protocol import Attempt
from skilldesk_grading.core.errors import FatalError, TrialError, Unavailable
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import OPTIONS, Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import LOGIN_SANDBOX, SandboxSpec
from skilldesk_grading.core.step import Assertions, Step, Verifier
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.setup import set_up
from skilldesk_grading.engine.versus import blaming
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_grading.models.proxy import ClientRequest
from skilldesk_grading.sandbox.advice import shell_remedy
from skilldesk_grading.sandbox.choose import choose_sandbox, make_ready, open_sandbox
from skilldesk_grading.tools.toolbox import Toolbox
from skilldesk_schemas.results.run import Arm
from skilldesk_schemas.results.traits import traits_of

_TIMEOUT_S = 180


async def with_client_facts(plan: Plan, report: Report) -> Plan:
    """The plan with each client's version and model, and notes on how it shows the skills."""
    further = {arm.id: arm for arm in plan.arms if arm.agent}
    others = {trial.key.arm for trial in plan.trials}.difference(further)
    first = next((trial for trial in plan.trials if trial.steps), None)
    if first is None:
        return plan
    plan = await _with_facts(plan, others, report, lends_to_judge=True)
    main = next(trial for trial in plan.trials if trial.key == first.key)
    for arm in further.values():
        if main.model and first.model:
            plan = _with_main_model(plan, arm.id, first.model, main.model.name)
        with blaming(arm.versus):
            plan = await _with_facts(plan, {arm.id}, report, lends_to_judge=False)
    found = {t.key.arm: t for t in plan.trials if t.key.arm in further and t.steps}
    arms = (
        arm._replace(agent_version=trial.agent_version, model=trial.model.name)
        if (trial := found.get(arm.id)) and trial.model
        else arm
        for arm in plan.arms
    )
    return replace(plan, arms=tuple(arms))


def _with_main_model(plan: Plan, arm: Arm, asked: ModelChoice, name: str) -> Plan:
    """Another agent gets the model that the run's client meant by its default or an alias."""

    def named(trial: Trial) -> Trial:
        model = trial.model
        if trial.key.arm != arm or model is None or model.client == asked.client:
            return trial
        is_same = (model.provider, model.name) == (asked.provider, asked.name)
        return replace(trial, model=replace(model, name=name)) if is_same else trial

    return replace(plan, trials=tuple(map(named, plan.trials)))


async def _with_facts(plan: Plan, arms: set[Arm], report: Report, *, lends_to_judge: bool) -> Plan:
    """For arms that share one agent and model."""
    first = next(trial for trial in plan.trials if trial.steps and trial.key.arm in arms)
    if first.model is None or not first.model.client:
        return plan
    if not first.model.name and not traits_of(first.agent).provider:  # It is refused next.
        return plan
    try:
        session, record, model = await _facts(first, report)
    except TrialError as error:
        if first.is_task and first.model.name and not isinstance(error, FatalError):
            return plan  # One task's broken image must not stop the others.
        raise Unavailable(str(error), error.remedy) from None
    caveats = tuple(_differences(session))
    if PRESETS[first.agent].forbids_questions and any(t.conversation.goes_on for t in plan.trials):
        caveats += (
            f"Without a terminal, {session.label} tells its model not to ask the user. skilldesk "
            "adds that the user can answer, but the model may still ask less than it would.",
        )
    # A client that takes any provider's models may not know this one.
    if session.first_request and not traits_of(first.agent).provider:
        caveats += tuple(_settings_lost(first.model, session.first_request, session.label))

    def completed(judge: ModelChoice) -> ModelChoice:
        # By default the judge has the agent's model, whose name was not known until now.
        if judge.client == model.client and not first.is_task:
            judge = replace(judge, client_version=record.agent_version)
            return judge if judge.name else replace(judge, name=model.name, alias=model.alias)
        if judge.name or judge.client or judge.provider != model.provider:
            return judge
        return replace(judge, name=model.name)

    trials = tuple(
        replace(t, model=model, agent_version=record.agent_version) if t.key.arm in arms else t
        for t in plan.trials
    )
    plan = replace(plan, trials=trials)
    if lends_to_judge:
        plan = _with_judges(plan, completed)
    caveats = tuple(caveat for caveat in caveats if caveat not in plan.caveats)
    notes = (*plan.notes, *map(Note, caveats))
    return replace(plan, notes=notes, caveats=(*plan.caveats, *caveats))


async def with_ready_judges(plans: Sequence[Plan], report: Report) -> Sequence[Plan]:
    """Raise `Unavailable` if a client that is to judge cannot run."""
    ready: dict[ModelChoice, ModelChoice] = {}
    for plan in plans:
        judges = (m for t in plan.trials for m in (t.judge, t.user_model))
        for judge in dict.fromkeys((*judges, plan.stages.writer if plan.stages else None)):
            if judge and judge not in ready:
                ready[judge] = await ready_judge(judge, plan.options, report)
    return [_with_judges(plan, ready.__getitem__) for plan in plans]


def _with_judges(plan: Plan, change: Callable[[ModelChoice], ModelChoice]) -> Plan:
    """The model that writes a plan's variants is asked as a judge is."""
    stages = plan.stages and replace(
        plan.stages, writer=plan.stages.writer and change(plan.stages.writer)
    )
    return replace(plan, trials=tuple(_with_judge(t, change) for t in plan.trials), stages=stages)


async def ready_judge(
    judge: ModelChoice, options: Options, report: Report, *, writes: bool = False
) -> ModelChoice:
    """With its client's sandbox, version and model, if a client is to ask it.

    A client that `writes` drafts is started in the same way, but `--agent` names it.
    """
    if not judge.client:
        return judge
    option, job = ("agent", "write") if writes else ("judge_agent", "judge")
    named = f"{OPTIONS[option].flag} {judge.client}"
    preset, name = PRESETS[judge.client], options.sandbox
    if judge.login:
        name = LOGIN_SANDBOX
    elif not (options.ray_address and name in ("bubblewrap", "docker")):
        name = choose_sandbox(name).name
    if name == "files":
        raise Unavailable(
            f"{named} needs a shell, and the `files` sandbox has none; {shell_remedy()}",
            ("sandbox", option),
        )
    programs = preset.program, *preset.helpers
    spec = SandboxSpec(name, image=options.image, programs=programs)
    if options.ray_address:  # Its workers have the client.
        return replace(judge, sandbox=spec)
    judge = replace(judge, sandbox=await make_ready(spec, report))
    if judge.client_version or not (judge.name or traits_of(judge.client or "").provider):
        return judge  # It has been started as the agent, or is refused next for want of a model.
    try:
        _, record, judge = await _facts(judge_trial(judge, ""), report, system="You judge.")
    except TrialError as error:
        raise Unavailable(f"{named} cannot {job}: {error}", (*error.remedy, option)) from None
    return replace(judge, client_version=record.agent_version)


def _with_judge(trial: Trial, change: Callable[[ModelChoice], ModelChoice]) -> Trial:
    """The model that plays the user is asked in the same way."""

    def changed(step: Step) -> Step:
        step = replace(step, user_model=step.user_model and change(step.user_model))
        if not isinstance(grader := step.grader, Verifier) and grader.judge:
            return replace(step, grader=replace(grader, judge=change(grader.judge)))
        return step

    return replace(trial, steps=tuple(map(changed, trial.steps)))


async def _facts(
    trial: Trial, report: Report, system: str = ""
) -> tuple[Session, Transcript, ModelChoice]:
    """A login must not meet our proxy, so its client is looked at without it, then checked."""
    assert trial.model is not None
    model, keyless = trial.model, trial
    if model.login:
        ours = replace(trial.sandbox, name="bubblewrap" if sys.platform == "linux" else "none")
        keyless = replace(trial, model=replace(model, login=False), sandbox=ours)
    session, record = await _look(keyless, report, system)
    name, alias = session.model_name, model.name
    if model.login:
        checked, _ = await _look(replace(trial, agent_version=record.agent_version), report, system)
        # A plan may have another default. If the client does not say which, it is told ours.
        name, alias = (checked.model_name, alias) if checked.model_name else (name, name)
        for skill, listing in session.listings.items():
            is_named = skill.inline or is_named_in(trial.prompt, skill, trial.agent)
            if skill.role == "target" and not (listing.offered or is_named):
                raise TrialError(f"{session.label}: {session.not_offered(skill)}")
    return session, record, replace(model, name=name, alias=alias)


async def _look(trial: Trial, report: Report, system: str) -> tuple[Session, Transcript]:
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
            session = session_for(attempt, only_looking=True, system=system)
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
