"""All that passes between a run and its workers. None of it holds a credential."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from skilldesk_grading.agents.command import CommandTrial
from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.task import Program
from skilldesk_grading.core.trial import Trial, models_of
from skilldesk_schemas.results.run import Usage
from skilldesk_schemas.syntax.nodes import Pairs

_MARK = "\0"  # Before a variable's name. No value can hold it.


@dataclass(frozen=True, slots=True)
class Needs:
    """What a worker must have before it gets a trial."""

    models: tuple[ModelChoice, ...]
    sandboxes: frozenset[str]
    agents: frozenset[str]
    variables: frozenset[str]
    folder: str | None  # Where to import a custom agent from, for a worker on this machine.


@dataclass(frozen=True, slots=True)
class BudgetRequest:
    """The worker waits for leave to call the model."""

    expected: Usage


@dataclass(frozen=True, slots=True)
class CallFinished:
    usage: Usage | None  # None for a call that the server did not take.
    lost: bool = False  # It broke before the server named its usage, so that is an estimate.


@dataclass(frozen=True, slots=True)
class Refused:
    reason: str
    invalid_input: bool = False


# Text is progress. An `Outcome` or a `Refused` is a trial's last message.
Message = str | BudgetRequest | CallFinished | Outcome | Refused


def needs_of(trials: Sequence[Trial], options: Options) -> Needs:
    models = models_of(trials)
    for model in models:
        if model.base_url and without_login(model.base_url) != model.base_url:
            raise InvalidInput(
                "--base-url holds a login, which would be sent to the cluster; leave out the flag, "
                f"and set {PROVIDERS[model.provider].base_url} where the workers start",
                ("base_url",),
            )
    variables = {name for t in trials if t.task for name, _ in t.task.secrets}
    variables |= {name for t in trials if isinstance(t, CommandTrial) for name in t.variables}
    return Needs(
        tuple(models),
        frozenset(trial.sandbox.name for trial in trials),
        frozenset(trial.agent for trial in trials),
        frozenset(variables),
        None if options.ray_address else os.getcwd(),
    )


def without_login(url: str) -> str:
    login, at, _ = urlsplit(url).netloc.rpartition("@")
    return url.replace(login + at, "", 1)


def without_secrets(trial: Trial) -> Trial:
    """With names in place of the values that a task took from this machine."""
    names = {value: _MARK + name for name, value in (trial.task.secrets if trial.task else ())}
    return _with_values(trial, lambda value: names.get(value, value))


def with_secrets(trial: Trial) -> Trial:
    """With this machine's values for those names."""
    return _with_values(trial, lambda v: os.environ[v[1:]] if v.startswith(_MARK) else v)


def _with_values(trial: Trial, change: Callable[[str], str]) -> Trial:
    def pairs(env: Pairs) -> Pairs:
        return tuple((name, change(value)) for name, value in env)

    def program(old: Program) -> Program:
        return replace(old, env=pairs(old.env))

    if not (task := trial.task) or not task.secrets:
        return trial
    steps = tuple(
        replace(s, verifier=program(s.verifier), solution=s.solution and program(s.solution))
        for s in task.steps
    )
    task = replace(task, steps=steps, env=pairs(task.env), secrets=pairs(task.secrets))
    return replace(trial, task=task)
