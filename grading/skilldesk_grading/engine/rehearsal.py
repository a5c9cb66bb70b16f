"""Tries a verifier on no work before an agent is paid for, when it may lack its tools.

Its scripts cannot tell: the image may already hold what they download.
"""

import asyncio
from collections import defaultdict
from dataclasses import replace

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.execute import as_error
from skilldesk_grading.engine.executor import Executor

_Key = tuple[str, SandboxSpec]  # An arm or a condition may have an image of its own.


class Rehearsals:
    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._outcomes: dict[_Key, Outcome] = {}
        self._locks = defaultdict[_Key, asyncio.Lock](asyncio.Lock)

    async def execute(self, plan: Plan, trial: Trial, report: Report) -> Outcome:
        if trial.key.case_id in plan.rehearsed:
            idle = await self._rehearse(trial, report)
            if "network" in idle.remedy:  # Any other error may come from the lack of work.
                error = TrialError(f"the agent was not started, as {idle.error}", idle.remedy)
                return as_error(trial, Outcome(logs=idle.logs), error)
        return await self._executor.execute(trial, report)

    async def _rehearse(self, trial: Trial, report: Report) -> Outcome:
        key = trial.key.case_id, trial.sandbox
        async with self._locks[key]:
            if key not in self._outcomes:
                idle = await self._executor.execute(
                    replace(trial, agent="nop", model=None),
                    lambda _: report("trying the verifier offline"),
                )
                self._outcomes[key] = Outcome(error=idle.error, remedy=idle.remedy, logs=idle.logs)
        return self._outcomes[key]
