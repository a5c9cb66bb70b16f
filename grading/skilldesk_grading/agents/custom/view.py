"""The arguments of a custom agent's `reset` and `act`, named as in SkillShift. No assertions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class OfferedSkill:
    name: str
    description: str
    location: str  # Of its SKILL.md, in the sandbox.
    instructions: str = ""  # Its body, when the user has chosen it for the agent.


@dataclass(frozen=True, slots=True, kw_only=True)
class TaskSpec:
    """The description of one trial, which `reset` receives."""

    uid: str
    intent: str
    family_id: str = ""
    site: str = ""
    site_version: str = "v1"
    condition: str = "src"
    max_steps: int = 10
    metadata: Mapping[str, Any] = field(default_factory=dict)
    skills: tuple[OfferedSkill, ...] = ()
    files: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.max_steps < 1:
            raise ValueError("`max_steps` must be at least 1")
        if self.site_version != (fitting := version_of(self.condition)):
            raise ValueError(f"under `{self.condition}`, `site_version` must be `{fitting}`")


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation:
    """The result of the previous step, which `act` receives."""

    step: int
    goal: str
    last_action: str = ""
    last_action_output: str = ""
    last_action_error: str = ""


def version_of(condition: str) -> str:
    return "v2" if condition.startswith("tgt") else "v1"
