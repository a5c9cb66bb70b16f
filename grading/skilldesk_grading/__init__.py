"""Running and scoring. Prints nothing: it emits events.

The names here are for custom agents, and load only when one asks for them.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skilldesk_grading.agents.custom.interface import (
        Observation,
        SkillRecorder,
        SkillRecordingError,
        TaskSpec,
    )

__all__ = ["Observation", "SkillRecorder", "SkillRecordingError", "TaskSpec"]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.agents.custom.interface"), name)
