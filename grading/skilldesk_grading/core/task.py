"""A task as a trial carries it: all bytes, and no host path."""

from dataclasses import dataclass, field

from skilldesk_grading.core.sandbox import File
from skilldesk_schemas.formats.task_settings import Artifact, Healthcheck, Hook
from skilldesk_schemas.syntax.nodes import Pairs


@dataclass(frozen=True, slots=True)
class Program:
    """A script with the files around it, which enter the sandbox only when it is to run."""

    folder: str  # Where they go.
    entry: str  # Relative to the folder, as the files are.
    files: tuple[File, ...]
    env: Pairs
    origins: Pairs = ()  # For each file, its path in the task's folder.


@dataclass(frozen=True, slots=True)
class Step:
    name: str | None  # None for the only step of a task without `[[steps]]`.
    prompt: str
    files: tuple[File, ...]  # Its `workdir/`.
    healthcheck: Healthcheck | None
    agent_timeout_s: float
    agent_user: str | None
    solution: Program | None  # Only in a trial of the oracle.
    collect: tuple[Hook, ...]
    artifacts: tuple[Artifact, ...]
    verifier: Program
    verifier_timeout_s: float
    verifier_user: str | None
    min_reward: tuple[tuple[str, float], ...]


@dataclass(frozen=True, slots=True)
class TaskJob:
    steps: tuple[Step, ...] = ()
    skilleval: bool = False
    env: Pairs = ()  # For every command.
    healthcheck: Healthcheck | None = None
    final_step_counts: bool = False
    absent_skills: tuple[tuple[str, bytes], ...] = ()  # To be lacked: each folder and SKILL.md.
    secrets: Pairs = field(default=(), repr=False)  # The host's variables that it was given.
    refusal: str | None = None  # Why it cannot run. It then has no steps.
