"""`skilldesk regrade`, without its output."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from skilldesk_grading.core.events import Ended, Listener, Preparing, Report, Started
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.threads import cancel_on_signals, unless_cancelled
from skilldesk_grading.engine.resume import held
from skilldesk_grading.engine.scheduler import Done, Job, Scheduler
from skilldesk_grading.engine.store import finish_run
from skilldesk_grading.graders.protocol import Services, open_services
from skilldesk_grading.kinds.regrade import CannotRegrade, Regraded, RegradeItem, regrade
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.sandbox.choose import choose_sandbox, make_ready
from skilldesk_grading.summary.kinds import exit_code
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import TrialKey, TrialResult, Usage
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.commands import recheck
from skilldesk_server.commands.regrade_judge import ready_judges
from skilldesk_server.commands.regrade_targets import Selection, not_regraded, select

_WITHOUT_JUDGE = "no_judge", "use --no-judge to skip the new claims"


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    if request.given.get("labels"):
        return await recheck.start(request, files, listener, cancel)
    folders = select(request, files).runs.keys()
    with held(folders):
        selection = select(request, files)  # Again, since only now can the results not change.
        with held(selection.runs.keys() - folders):
            return await _regrade_all(selection, request.options(), listener, cancel)


async def _regrade_all(
    selection: Selection, options: Options, listener: Listener, cancel: asyncio.Event
) -> Ended:
    items = [item for _, own in selection.runs.values() for item in own]
    judges = (item.judge for item in items if item.judge and item.asks_judge)
    ready = await ready_judges(judges, options, listener, _WITHOUT_JUDGE)
    for note in dict.fromkeys([*selection.refused, *selection.absent]):
        listener(Note(note))
    cancel_on_signals(cancel)
    specs = await unless_cancelled(_ready_sandboxes(items, listener), cancel)
    if specs is None:
        return Ended((), 130, cancelled=True)
    budget, doubts = Budget(), set[str]()
    scheduler, runs, jobs = Scheduler(listener, budget), [], []

    def doubt(message: str) -> None:
        if message not in doubts:
            doubts.add(message)
            listener(Note(message))

    async with open_services(budget) as services:
        for whole, own in selection.runs.values():
            results: dict[TrialKey, TrialResult] = {}
            planned = {item.stored.key: whole.planned[item.stored.key] for item in own}
            runs.append(run := replace(whole, planned=planned, results=results))
            do = partial(_regrade, services, results, doubt)
            judged = (_with(item, ready.get(item.judge, item.judge), specs) for item in own)
            jobs += [Job(run, item.stored.key, partial(do, item)) for item in judged]
        listener(Started(tuple(runs)))
        await scheduler.run(jobs, options.concurrency, cancel)
    for run in runs:
        finish_run(read_run(run.folder))
    cancelled = cancel.is_set() and any(len(run.results) < len(run.planned) for run in runs)
    unknown = selection.refused or doubts or scheduler.stopped
    code = 130 if cancelled else 3 if unknown else exit_code(runs, strict=options.strict)
    ended = Ended(tuple(runs), code, scheduler.stopped, cancelled, budget.spent)
    return replace(ended, strict=options.strict, regrading=True, remedy=scheduler.remedy)


async def _ready_sandboxes(
    items: list[RegradeItem], listener: Listener
) -> dict[SandboxSpec, SandboxSpec]:
    """Only `command` assertions need one. Without a shell, they are left ungraded."""
    asked = (item.trial.sandbox for item in items if item.trial.checkers and not item.stored.error)
    specs, choose = {}, cache(choose_sandbox)
    for spec in dict.fromkeys(asked):
        chosen = replace(spec, name=choose(spec.name).name)
        specs[spec] = await make_ready(chosen, lambda text: listener(Preparing(text)))
    if any(spec.name == "none" for spec in specs.values()):
        listener(Note("No sandbox: commands run on this machine, on files that an agent wrote."))
    return specs


def _with(
    item: RegradeItem, judge: ModelChoice | None, specs: dict[SandboxSpec, SandboxSpec]
) -> RegradeItem:
    spec = specs.get(item.trial.sandbox, item.trial.sandbox)
    return replace(item, judge=judge, trial=replace(item.trial, sandbox=spec))


async def _regrade(
    services: Services,
    results: dict[TrialKey, TrialResult],
    doubt: Callable[[str], None],
    item: RegradeItem,
    report: Report,
) -> Done:
    report("grading")
    try:
        done = await regrade(item, services)
    except CannotRegrade as reason:
        doubt(not_regraded(item.case.id, reason))
        done = Regraded(replace(item.stored, verdicts=(), error=str(reason)))
    for why in done.kept:
        doubt(f"Case `{item.case.id}` keeps an earlier verdict. {why}")
    # What is shown as spent is what this command spent, and not the run before it.
    shown = replace(done.result, usage=Usage(), judge_usage=done.spent, reused_from=None)
    shown = replace(shown, user_usage=Usage(), wasted=Usage(), earlier_usage=done.result.usage)
    results[shown.key] = shown
    return Done(shown, done.fatal, done.remedy)
