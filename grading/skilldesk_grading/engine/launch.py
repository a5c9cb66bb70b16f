"""From plans to an exit code: the checks before a run, the run itself, and its closing files."""

import asyncio
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, cycle, islice

from skilldesk_grading.agents.registry import check_agent, with_needs
from skilldesk_grading.browser.client import find_browser
from skilldesk_grading.core.errors import (
    InvalidInput,
    NoCredentials,
    NoModel,
    SkilldeskError,
    Unavailable,
)
from skilldesk_grading.core.estimate import Estimate
from skilldesk_grading.core.events import (
    Ended,
    Listener,
    Planned,
    Preparing,
    Report,
    RoundEnded,
    Started,
)
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import DEFAULTS, OPTIONS, Options
from skilldesk_grading.core.plan import Plan, notes_of
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.threads import cancel_on_signals, in_background, unless_cancelled
from skilldesk_grading.core.trial import Trial, models_of
from skilldesk_grading.engine.execute import Execute, execute
from skilldesk_grading.engine.executor import Executor, open_executor, require_executor
from skilldesk_grading.engine.forecast import set_aside, with_forecast
from skilldesk_grading.engine.login import login_client
from skilldesk_grading.engine.placement import place
from skilldesk_grading.engine.preflight import with_client_facts, with_ready_judges
from skilldesk_grading.engine.rehearsal import Rehearsals
from skilldesk_grading.engine.resume import held, run_to_resume
from skilldesk_grading.engine.run_folder import RunFolder
from skilldesk_grading.engine.scheduler import Done, Job, Scheduler
from skilldesk_grading.engine.sites import Sites
from skilldesk_grading.engine.stages import run_stages
from skilldesk_grading.engine.store import finish_run
from skilldesk_grading.engine.task_images import with_built_baselines, without_unbuildable
from skilldesk_grading.engine.versus import check_further_arms
from skilldesk_grading.graders.protocol import Services, open_services
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import require_credentials
from skilldesk_grading.models.prices import priced
from skilldesk_grading.sandbox.choose import make_ready
from skilldesk_grading.summary.estimate import Costs
from skilldesk_grading.summary.gates import is_strict, judge_runs, with_gate
from skilldesk_grading.summary.kinds import run_kind
from skilldesk_grading.summary.looks import in_rounds
from skilldesk_grading.summary.rounds import look_at
from skilldesk_schemas.results.run import Run, Usage
from skilldesk_schemas.results.staged import FOLDERS, staged_folder
from skilldesk_schemas.results.stored import read_run, recent_runs
from skilldesk_schemas.results.traits import traits_of

_CANCELLED = Ended((), 130, cancelled=True)
_OUTAGES = 3  # Trials in a row, after which a stage is not worth finishing.
_LOGIN = "login", "turn on --login to use your own signed-in client"


async def launch(
    plans: Sequence[Plan],
    options: Options,
    listener: Listener,
    cancel: asyncio.Event,
    execute: Execute = execute,
) -> Ended:
    """Raise one of `REFUSALS` before any work, or run until done or cancelled."""
    require_executor(options)
    models = _models(plans)
    # A client says which model it means only once it has been started.
    is_client = any(model.client for model in models)
    for model in models if options.max_cost and not is_client else ():
        require_price(model)
    await check_agent(options)
    await check_further_arms(plans)
    plans = with_gate([with_forecast(with_needs(plan)) for plan in plans])
    # Both ask the engine, which may be slow, and a cancellation must not wait for it.
    plans = await in_background(lambda: list(map(without_unbuildable, place(plans, options))))
    if options.dry_run:
        begun = list(map(_begun, plans))
        left = tuple(map(_left_to_do, plans, begun))
        unjudged = 0 if options.ray_address else sum(len(run.unjudged()) for run in begun if run)
        listener(Planned(left, plans[0].trials[0].sandbox.name, _estimate(left), unjudged))
        return Ended((), 0)
    for path in {t.web.browser for plan in plans for t in plan.trials if t.web}:
        find_browser(path)
    # Before an image is pulled, which can take minutes.
    for model in models:
        require_key(model, options, _instead(model, plans), all(map(login_client, plans)))
        if not is_client:
            require_name(model, options)
    for writer in _writers(plans) if options.ray_address else ():
        require_credentials(writer)  # It is asked from this machine.
    cancel_on_signals(cancel)
    budget = Budget(options.max_cost, options.max_tokens)

    def report(message: str) -> None:
        listener(Preparing(message))

    # A cluster's workers each make their own sandbox ready.
    ready = (
        plans if options.ray_address else await unless_cancelled(_made_ready(plans, report), cancel)
    )
    ready = ready and await unless_cancelled(with_ready_judges(ready, report), cancel)
    if ready is None:
        return _CANCELLED
    for model in _models(ready) if is_client else ():
        require_name(model, options)
        if options.max_cost:
            require_price(model)
    async with AsyncExitStack() as stack:
        opening = open_executor(ready, options, budget, report, execute)
        executor = await unless_cancelled(stack.enter_async_context(opening), cancel)
        if executor is None:
            return _CANCELLED
        services = await stack.enter_async_context(open_services(budget))
        return await _run(ready, options, executor, services, budget, listener, cancel)


def _instead(model: ModelChoice, plans: Sequence[Plan]) -> tuple[str, str] | None:
    """How the run could do without a model that only judges."""
    others = (m for plan in plans for t in plan.trials for m in (t.model, t.user_model))
    if model in (*others, *_writers(plans)):
        return None
    kept = "accept only literal matches" if plans[0].trials[0].web else "skip what needs a judge"
    return "no_judge", f"use --no-judge to {kept}"


def _writers(plans: Sequence[Plan]) -> list[ModelChoice]:
    return [plan.stages.writer for plan in plans if plan.stages and plan.stages.writer]


def _models(plans: Sequence[Plan]) -> list[ModelChoice]:
    return [*models_of(trial for plan in plans for trial in plan.trials), *_writers(plans)]


def require_key(
    model: ModelChoice, options: Options, instead: tuple[str, str] | None, login_fits: bool = True
) -> None:
    """`instead` is an option by which the user can do without the model, and the advice to."""
    try:
        if not options.ray_address:  # A cluster has its own credentials.
            require_credentials(model)
    except Unavailable as error:
        signs_in = login_fits and traits_of(model.client or "").signs_in
        ways = [way for way in (_LOGIN if signs_in else None, instead) if way]
        message = ", or ".join([str(error), *(advice for _, advice in ways)])
        remedy, brief = (*error.remedy, *(name for name, _ in ways)), error.brief or str(error)
        is_own = model == options.agent_model and traits_of(options.agent).uses_model
        is_default = model.provider == DEFAULTS.provider and not model.base_url
        if not (isinstance(error, NoCredentials) and is_own and is_default):
            raise Unavailable(message, remedy, brief=brief) from None
        others = ["--agent and --login for a signed-in client"] if login_fits else []
        others.append("--provider, --model and --base-url for OpenAI or a local server")
        brief += f"; or set {', or '.join(others)}"
        raise NoModel(message, (*remedy, *["login"] * login_fits), brief=brief) from None


def require_name(model: ModelChoice, options: Options) -> None:
    if not model.name:
        name = "model" if model == options.agent_model else "judge_model"
        flag = OPTIONS[name].flag
        raise InvalidInput(
            f"the {model.provider} provider has no default model; name one with {flag}", (name,)
        )


def require_price(model: ModelChoice) -> None:
    if model.name and priced(Usage(), model).cost_usd is None:
        why = f"the price of `{model.name}` is unknown, so a cap on cost could not hold"
        raise InvalidInput(
            f"{why}; drop it, or use --max-tokens", ("max_cost",), brief=f"{why}; clear --max-cost"
        )


def _begun(plan: Plan) -> Run | None:
    options = plan.options
    return read_run(run_to_resume(options, plan.runs_folder).folder) if options.resume else None


def _left_to_do(plan: Plan, begun: Run | None) -> Plan:
    """For a plan in stages, its patterns in turn, as often as it may still run one."""
    done = set(begun.finished() if begun else ())
    if begun and plan.options.ray_address:
        done.difference_update(begun.unjudged())
    if plan.stages:
        left = 0 if begun and begun.is_complete else plan.stages.most_trials - len(done)
        return replace(plan, trials=tuple(islice(cycle(plan.trials), max(left, 0))))
    trials = (trial for trial in plan.trials if trial.key.case_id not in plan.not_run)
    return replace(plan, trials=tuple(trial for trial in trials if trial.key not in done))


def _estimate(plans: Iterable[Plan]) -> Estimate | None:
    """For the plans that have earlier runs to go by."""
    found = []
    for plan in plans:
        if paid := [trial for trial in plan.trials if models_of([trial])]:
            costs = Costs.before(paid[0], _like(plan))
            found.append(costs.estimate(trial.key for trial in paid))
    return sum(filter(None, found), Estimate()) if any(found) else None


def _like(plan: Plan) -> Iterator[Run]:
    """Earlier runs whose trials cost what this plan's will."""
    own = (run for run in recent_runs(plan.runs_folder) if run.kind == plan.kind)
    if not plan.stages:
        return own
    # One folder has the improvements against cases and those against queries.
    home = plan.runs_folder.parent
    staged = (staged_folder(home, kind) for kind in FOLDERS if kind != plan.kind)
    others = (home, home / "triggers" / plan.source.stem, *staged)
    return (run for run in chain(own, *map(recent_runs, others)) if run.source == plan.source)


async def _made_ready(plans: Sequence[Plan], report: Report) -> Sequence[Plan]:
    specs: dict[SandboxSpec, SandboxSpec] = {}
    for spec in dict.fromkeys(trial.sandbox for plan in plans for trial in plan.trials):
        specs[spec] = await make_ready(spec, report)
    ready = (
        replace(plan, trials=tuple(replace(t, sandbox=specs[t.sandbox]) for t in plan.trials))
        for plan in plans
    )
    return [
        await with_client_facts(await with_built_baselines(plan, report), report) for plan in ready
    ]


async def _run(
    plans: Sequence[Plan],
    options: Options,
    executor: Executor,
    services: Services,
    budget: Budget,
    listener: Listener,
    cancel: asyncio.Event,
) -> Ended:
    estimate = _estimate(_left_to_do(plan, _begun(plan)) for plan in plans)
    folders = [RunFolder(plan, executor.servers) for plan in plans]
    runs, scheduler = tuple(folder.run for folder in folders), Scheduler(listener, budget)
    can_resume, rehearsals = run_kind(runs[0]).resumable, Rehearsals(executor)
    sites = Sites(options.site_command)
    if options.resume:
        sites.mark_changed(trial.web for plan in plans for trial in plan.trials)

    async def run_trials(due: Mapping[RunFolder, Sequence[Trial]]) -> None:
        do = partial(_run_trial, rehearsals, sites, services)
        jobs = (
            Job(folder.run, trial.key, partial(do, folder, trial))
            for folder, trials in due.items()
            for trial in trials
        )
        await scheduler.run(jobs, options.concurrency, cancel)

    async def run_stage(folder: RunFolder, trials: Sequence[Trial]) -> bool:
        await run_trials({folder: trials})
        return not (cancel.is_set() or scheduler.stopped or scheduler.dropped or budget.reached)

    with held(run.folder for run in runs):
        for note in notes_of(plans):
            listener(note)
        listener(Started(runs, estimate))
        for folder in (folder for folder in folders if folder.plan.stages):
            try:
                stages = run_stages(folder, budget, listener, partial(run_stage, folder))
                await unless_cancelled(stages, cancel)
            except SkilldeskError as error:
                scheduler.stop(str(error), error.remedy)
                can_resume = not isinstance(error, InvalidInput)
        due = {folder: folder.planned() for folder in folders if not folder.plan.stages}
        while due and not (cancel.is_set() or scheduler.stopped or budget.reached):
            await run_trials(due)
            # After Ctrl-C, the old results of trials that await the judge are no ground for a look.
            cut_short = bool(scheduler.stopped or budget.reached or cancel.is_set())
            with scheduler.stopping():
                due = {f: more for f in due if (more := _next_round(f, cut_short, listener))}
        runs = tuple(folder.run for folder in folders)
        for run in runs:
            with scheduler.stopping():
                finish_run(run)
        with scheduler.stopping():
            await sites.restore(lambda message: listener(Preparing(message)))
    stopped = scheduler.stopped or budget.reached
    is_cut = any(run.has_work_left for run in runs)
    cancelled = is_cut and (cancel.is_set() or scheduler.dropped)
    code, gates = judge_runs(runs, options)
    remedy = ("max_cost",) if options.max_cost and budget.reached else scheduler.remedy
    # A run in stages that came to its end has acted on what it had.
    was_down = any(f.run.unjudged() or (f.had_outage and not f.run.is_staged) for f in folders)
    resume_helps = stopped or cancelled or was_down or "resume" in remedy
    remedy = tuple(name for name in remedy if name != "resume")
    if resume_helps and can_resume and is_cut:
        remedy += ("resume",)
    return Ended(
        runs,
        130 if cancelled else 3 if stopped else code,
        stopped,
        cancelled,
        sum((folder.spent_before for folder in folders), budget.spent),
        gates,
        is_strict(runs),
        remedy=remedy,
    )


def _next_round(folder: RunFolder, cut_short: bool, listener: Listener) -> list[Trial]:
    """It is planned even if the run is stopping, which then shows as unfinished and can resume."""
    run = folder.run
    is_open = run.has_work_left if cut_short else len(run.results) < len(run.planned)
    if not in_rounds(run) or is_open:
        return []
    look = look_at(run)
    trials = folder.add_round() if look.goes_on else []
    listener(RoundEnded(folder.run, look.message, look.goes_on))
    return trials


async def _run_trial(
    runner: Rehearsals,
    sites: Sites,
    services: Services,
    folder: RunFolder,
    trial: Trial,
    report: Report,
) -> Done:
    if trial.key.case_id in folder.plan.not_run:
        return Done(folder.store(trial, set_aside(trial)))
    if done := await folder.catch_up(trial, services, report):
        return done._replace(fatal=done.fatal or folder.outage(_OUTAGES))
    if result := folder.already_done(trial):
        return Done(result)
    async with sites.using(trial.web, report):
        outcome = await runner.execute(folder.plan, trial, report)
    # No await from here on, so a finished trial is never cancelled away.
    result = folder.store(trial, outcome)
    return Done(result, outcome.fatal or folder.outage(_OUTAGES), outcome.remedy)
