"""What a task gets only when the user says so: the network, and the host's variables."""

import os
import re

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.step import Env, HostVariable
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.graders.verifier.downloads import read_scripts
from skilldesk_schemas.formats.tasks.settings import TaskSettings
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.nodes import Pairs

_REFERENCE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)
_OFFLINE = "The verifier downloads something as it grades, and this run has no network."
_REMEDY = "Turn on --allow-network, or put its tools in the image."
_UNPAID = Note(f"{_OFFLINE} If it lacks a tool, the trial is an error. {_REMEDY}", ("network",))
REHEARSED = Note(
    f"{_OFFLINE} It is tried on no work first, and if it lacks a tool, the agent is not started. "
    f"{_REMEDY}",
    ("network",),
)


def has_network(settings: TaskSettings, options: Options) -> bool:
    """Harbor's default is a public network, but a task that is silent has asked for nothing."""
    return allows_network({mode for step in settings.steps for mode in step.networks}, options)


def allows_network(modes: set[str | None], options: Options) -> bool:
    """For one sandbox, whose phases ask for these modes."""
    if "public" in modes and not options.network:
        raise InvalidInput(
            "the task asks for the network; turn on --allow-network, or write "
            '`network_mode = "no-network"` if it needs none',
            ("network",),
        )
    return options.network and "no-network" not in modes


def offline_notes(trial: Trial, settings: TaskSettings, options: Options) -> list[Note]:
    """Most public verifiers fetch their tools. With `no-network`, the author says it need not."""
    modes = (
        m for s in settings.steps for m in ([s.separate.network] if s.separate else s.networks)
    )
    if options.network or "no-network" in modes:
        return []
    if not any(read_scripts(step.verifier.program).downloads for step in trial.steps):
        return []
    return [_UNPAID if traits_of(options.agent).deterministic else REHEARSED]


class Variables:
    def __init__(self, allowed: tuple[str, ...]) -> None:
        self._allowed = allowed
        self.taken: set[str] = set()  # From the host.
        self.fell_back: set[str] = set()

    def fill(self, env: Pairs) -> Env:
        for key, value in env:
            if not key or "=" in key or "\0" in key + value:
                raise InvalidInput(f"`env` cannot set {key!a}; use a plain name and value")
        return tuple((key, self._value(value)) for key, value in env)

    def _value(self, written: str) -> str | HostVariable:
        if not (found := _REFERENCE.fullmatch(written)):
            return written
        name, fallback = found[1], found[2]
        if name in self._allowed and name in os.environ:
            self.taken.add(name)
            return HostVariable(name)
        if fallback is not None:
            self.fell_back |= {name}.difference(self._allowed)
            return str(fallback)
        if name in self._allowed:
            raise InvalidInput(f"the task reads `{written}`, which is not set; export {name}")
        raise InvalidInput(
            f"the task reads `{written}` from your environment; "
            f"add {name} to --allow-env to let it",
            ("host_variables",),
        )
