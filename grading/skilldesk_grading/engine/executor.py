"""Opens the executor that the options name."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import NamedTuple

from skilldesk_grading.core.errors import Unavailable, how_to_install
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.trial import Trial, models_of
from skilldesk_grading.engine.execute import Execute
from skilldesk_grading.graders.protocol import open_services
from skilldesk_grading.models.budget import Budget


class Executor(NamedTuple):
    servers: tuple[str, ...]  # The model servers that its trials ask.
    execute: Callable[[Trial, Report], Awaitable[Outcome]]  # `Unavailable` stops the run.


def require_executor(options: Options) -> None:
    if options.executor == "ray" and find_spec("ray") is None:
        raise Unavailable(f"--executor ray needs the `ray` extra; {how_to_install('ray')}")


@asynccontextmanager
async def open_executor(
    plans: Sequence[Plan], options: Options, budget: Budget, report: Report, execute: Execute
) -> AsyncIterator[Executor]:
    trials = [trial for plan in plans for trial in plan.trials]
    if options.executor == "ray":
        from skilldesk_grading.engine.ray.messages import needs_of
        from skilldesk_grading.engine.ray.pool import open_pool

        async with open_pool(needs_of(trials, options), options, budget, report) as pool:
            yield Executor(pool.servers, pool.execute)
    else:
        async with open_services(budget) as services:
            servers = tuple(dict.fromkeys(map(services.models.server, models_of(trials))))
            yield Executor(servers, lambda trial, tell: execute(trial, services, tell))
