"""What the trials of one process share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import NamedTuple

from skilldesk_grading.graders.assertions.regexes import Regexes
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models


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
