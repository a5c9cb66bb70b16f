"""All that passes between a run and its workers. None of it holds a credential."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.trial import Trial, models_of
from skilldesk_schemas.results.run import Usage


@dataclass(frozen=True, slots=True)
class WorkerNeeds:
    """What a worker must have before it gets a trial."""

    models: tuple[ModelChoice, ...]
    sandboxes: frozenset[str]
    agents: frozenset[str]
    variables: frozenset[str]
    folder: str | None  # Where to import a custom agent from, for a worker on this machine.


@dataclass(frozen=True, slots=True)
class BudgetRequest:
    """The worker waits for permission to call the model."""

    expected: Usage


@dataclass(frozen=True, slots=True)
class CallFinished:
    usage: Usage | None  # None for a call that the server did not take.
    lost: bool = False  # It broke before the server named its usage, so that is an estimate.


@dataclass(frozen=True, slots=True)
class WorkerRefusal:
    reason: str
    invalid_input: bool = False


# Text is progress. An `Outcome` or a `WorkerRefusal` is a trial's last message.
WorkerMessage = str | BudgetRequest | CallFinished | Outcome | WorkerRefusal


def needs_of(trials: Sequence[Trial], options: Options) -> WorkerNeeds:
    models = models_of(trials)
    for model in models:
        if model.base_url and without_login(model.base_url) != model.base_url:
            raise InvalidInput(
                "--base-url holds a login, which would be sent to the cluster; leave out the flag, "
                f"and set {PROVIDERS[model.provider].base_url} where the workers start",
                ("base_url",),
            )
    return WorkerNeeds(
        tuple(models),
        frozenset(trial.sandbox.name for trial in trials),
        frozenset(trial.agent for trial in trials),
        frozenset(name for trial in trials for name in trial.secrets),
        None if options.ray_address else os.getcwd(),
    )


def without_login(url: str) -> str:
    login, at, _ = urlsplit(url).netloc.rpartition("@")
    return url.replace(login + at, "", 1)
