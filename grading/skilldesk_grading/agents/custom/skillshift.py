"""Lets an agent that was written for SkillShift's harness import from `skillshift`.

This holds only in the agent's process. If a real package is installed, the agent gets that one,
and what we hand to the agent is then an instance of its classes as well as of ours.
"""

import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeVar

from skilldesk_grading.agents.custom import interface

_T = TypeVar("_T")
_Recorder = TypeVar("_Recorder", bound=interface.SkillRecorder)

_BASE, _EVENTS = "skillshift.agents.base", "skillshift.agents.events"
_ERRORS = "skillshift.errors"
_PACKAGES = ("skillshift", "skillshift.agents")
_MODULES: dict[str, dict[str, Any]] = {
    "skillshift": {"__version__": "0.1.0"},  # Of the harness whose interface this is.
    "skillshift.agents": {"SkillShiftError": interface.SkillShiftError},
    _ERRORS: {
        "SkillShiftError": interface.SkillShiftError,
        "SkillRecordingError": interface.SkillRecordingError,
    },
    _BASE: {
        "Action": str,
        "DEFAULT_MAX_STEPS": interface.DEFAULT_MAX_STEPS,
        "Observation": interface.Observation,
        "SkillAgent": interface.SkillAgent,
        "SkillRecorder": interface.SkillRecorder,
        "SkillShiftError": interface.SkillShiftError,
        "TaskSpec": interface.TaskSpec,
        "check_agent": interface.check_agent,
        "observation_from": interface.observation_from,
    },
    _EVENTS: {
        "SkillCallContext": interface.OpenCall,
        "SkillCallEvent": interface.SkillEvent,
        "SkillCallOutcome": interface.SkillCallOutcome,
        "SkillRecorder": interface.SkillRecorder,
        "SkillRecordingError": interface.SkillRecordingError,
    },
}


class _Finder(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=name in _PACKAGES) if name in _MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_MODULES[module.__name__])
        if module.__name__ == "skillshift":
            __import__(_ERRORS)


def offer() -> None:
    sys.meta_path.append(_Finder())  # Last, so it is asked only for what is not installed.


def fitted(ours: type[_T], module: str = _BASE, name: str = "") -> type[_T]:
    """`ours`, or a subclass of it and of its like in a real package that the agent imported."""
    theirs = getattr(sys.modules.get(module), name or ours.__name__, ours)
    return ours if issubclass(ours, theirs) else type(ours.__name__, (ours, theirs), {})


def fitted_recorder(ours: type[_Recorder]) -> type[_Recorder]:
    recorder = fitted(ours, _EVENTS, "SkillRecorder")
    if recorder is not ours:
        theirs = sys.modules[_EVENTS]
        recorder._event_type, recorder._outcomes = theirs.SkillCallEvent, theirs.SkillCallOutcome
        recorder._call_type = fitted(interface.OpenCall, _EVENTS, "SkillCallContext")
        recorder._error = fitted(interface.SkillRecordingError, _EVENTS)
    return recorder
