"""What a grader is, and the services that all the graders of a process share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from skilldesk_grading.browser.client import Browser
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.step import Step
from skilldesk_grading.core.transcript import Transcript
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_grading.sandbox.protocol import Sandbox


class Services(NamedTuple):
    models: Models
    regexes: Regexes


@asynccontextmanager
async def open_services(budget: Budget | None = None) -> AsyncIterator[Services]:
    services = Services(Models(budget or Budget()), Regexes())
    try:
        yield services
    finally:
        await services.regexes.close()
        await services.models.close()


class Grader:
    """Grades one trial. The engine calls it at these moments, and it writes to the outcome.

    A grader overrides `leave_ungraded`, and the moments at which it has work to do.
    """

    def __init__(self, trial: Trial, report: Report) -> None:
        self._trial, self._report = trial, report

    async def before_agent(self, step: Step, sandbox: Sandbox) -> None:
        """The step's own files are not in place yet."""

    async def after_browser_step(self, browser: Browser, models: Models) -> bool:
        """Return whether the task is solved, which ends the agent's work."""
        return False

    async def after_agent(
        self, step: Step, sandbox: Sandbox, work: Transcript, outcome: Outcome
    ) -> None:
        """The agent's processes have ended. The workspace is captured next."""

    async def after_capture(self, step: Step, sandbox: Sandbox, outcome: Outcome) -> bool:
        """Return whether the next step may run."""
        return True

    async def after_sandbox(self, outcome: Outcome, services: Services) -> None:
        """Only for a trial without an error. The outcome holds no secret by now."""

    def leave_ungraded(self, outcome: Outcome) -> None:
        """Give a trial with an error its verdicts, none of them a score."""
        raise NotImplementedError
