"""What every command that runs trials does between its plans and its exit code."""

import argparse
import asyncio
import contextlib
import signal
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from skilldesk_grading.agents.admission import admit
from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.events import Listener, Planned, Preparing
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.trial import models_of
from skilldesk_grading.engine.executor import require_executor
from skilldesk_grading.engine.placement import place
from skilldesk_grading.engine.resume import run_to_resume
from skilldesk_grading.engine.scheduler import run_plans, unless_cancelled
from skilldesk_grading.models.client import require_credentials
from skilldesk_grading.models.prices import priced
from skilldesk_grading.sandbox.choose import make_ready
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.run import Run, Usage
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.commands.gates import is_strict, judge_runs

REFUSALS = (InvalidInput, Unavailable)


@dataclass(frozen=True, slots=True)
class Ended:
    runs: tuple[Run, ...]
    code: int
    stopped: str | None = None  # Why work was left undone, other than by the user's wish.
    cancelled: bool = False
    spent: Usage = field(default_factory=Usage)
    gates: tuple[str, ...] = ()  # What each gate found.
    strict: bool = False
    regrading: bool = False


# Raises one of `REFUSALS` before any work, or runs until done or cancelled.
Start = Callable[[argparse.Namespace, Files, Listener, asyncio.Event], Coroutine[Any, Any, Ended]]


async def launch(
    args: argparse.Namespace,
    plans: Sequence[Plan],
    options: Options,
    listener: Listener,
    cancel: asyncio.Event,
) -> Ended:
    require_executor(options)
    _require_prices(plans, options)
    plans = place(await admit(plans, options), options)
    if getattr(args, "dry_run", False):
        left = tuple(_left_to_do(plan, options) for plan in plans)
        listener(Planned(left, plans[0].trials[0].sandbox.name))
        return Ended((), 0)
    _require_credentials(plans, options)
    cancel_on_signals(cancel)
    # A cluster's workers each make their own sandbox ready.
    here = not options.ray_address
    ready = await unless_cancelled(_made_ready(plans, listener), cancel) if here else plans
    if ready is None:
        return Ended((), 130, cancelled=True)
    done = await run_plans(ready, options, listener, cancel)
    if not done.runs:
        return Ended((), 130, cancelled=True)
    code, gates = judge_runs(done.runs, args)
    code = 130 if done.cancelled else 3 if done.stopped else code
    strict = is_strict(done.runs)
    return Ended(done.runs, code, done.stopped, done.cancelled, done.spent, gates, strict)


def _left_to_do(plan: Plan, options: Options) -> Plan:
    if not options.resume:
        return plan
    done = read_run(run_to_resume(options, plan.runs_folder).folder).finished()
    return replace(plan, trials=tuple(trial for trial in plan.trials if trial.key not in done))


def _models(plans: Sequence[Plan]) -> list[ModelChoice]:
    return models_of(trial for plan in plans for trial in plan.trials)


def _require_prices(plans: Sequence[Plan], options: Options) -> None:
    for model in _models(plans) if options.max_cost else ():
        if priced(Usage(), model).cost_usd is None:
            raise InvalidInput(
                f"the price of `{model.name}` is unknown, so a cap on cost could not hold; "
                "drop it, or use --max-tokens"
            )


def _require_credentials(plans: Sequence[Plan], options: Options) -> None:
    """Before an image is pulled, which can take minutes. A cluster has its own."""
    for model in () if options.ray_address else _models(plans):
        require_credentials(model)


async def _made_ready(plans: Sequence[Plan], listener: Listener) -> list[Plan]:
    specs: dict[SandboxSpec, SandboxSpec] = {}
    for spec in dict.fromkeys(trial.sandbox for plan in plans for trial in plan.trials):
        specs[spec] = await make_ready(spec, lambda m: listener(Preparing(m)))
    return [
        replace(plan, trials=tuple(replace(t, sandbox=specs[t.sandbox]) for t in plan.trials))
        for plan in plans
    ]


def cancel_on_signals(cancel: asyncio.Event) -> None:
    loop = asyncio.get_running_loop()
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        with contextlib.suppress(AttributeError):  # Windows has no SIGHUP.
            number = getattr(signal, name)
            if signal.getsignal(number) != signal.SIG_IGN or name != "SIGHUP":  # As under nohup.
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(cancel.set))


def refusal_code(error: Exception) -> int:
    return 2 if isinstance(error, InvalidInput) else 3
