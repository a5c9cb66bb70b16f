"""A step of a trial: one prompt, and what grades the work on it. An eval case has one step."""

import os
from dataclasses import dataclass

from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.core.web import WebChecks
from skilldesk_schemas.formats.assertions import Assertion, Command
from skilldesk_schemas.formats.conversation import ONE_PROMPT, Conversation
from skilldesk_schemas.formats.tasks.settings import Artifact, Healthcheck, Hook
from skilldesk_schemas.syntax.nodes import Pairs


@dataclass(frozen=True, slots=True)
class HostVariable:
    """Stands for a variable's value, so that no secret travels with a trial."""

    name: str


Env = tuple[tuple[str, str | HostVariable], ...]


def resolved(env: Env) -> dict[str, str]:
    return {
        key: os.environ[value.name] if isinstance(value, HostVariable) else value
        for key, value in env
    }


@dataclass(frozen=True, slots=True)
class Program:
    """A task's script with the files around it, which enter the sandbox only when it is to run."""

    folder: str  # Where they go.
    entry: str  # Relative to the folder, as the files are.
    files: tuple[File, ...]
    env: Env
    origins: Pairs = ()  # For each file, its path in the task's folder.
    skilleval: bool = False  # It follows SkillEval's conventions, and not Harbor's.
    command: str | None = None  # What starts it, if not its own path.
    copy: str | None = None  # A second folder that gets its files.


@dataclass(frozen=True, slots=True)
class Assertions:
    items: tuple[Assertion, ...] = ()
    judge: ModelChoice | None = None  # None skips those that need a judge.


@dataclass(frozen=True, slots=True)
class Checker:
    """A `command` assertion with all that it brings."""

    command: Command
    files: tuple[File, ...] = ()
    places: tuple[str, ...] = ()  # Where its files and folders land. Nothing else stays there.
    unlisted: tuple[str, ...] = ()  # The author's files that it names, but lacks in `files`.


@dataclass(frozen=True, slots=True)
class VerifierEnvironment:
    """The sandbox of a separate verifier. It is of the same kind as the agent's."""

    task_image: TaskImage  # Unless it `has_tests`, only `workdir` and `cpus` count.
    has_tests: bool  # It is the verifier's own image. Otherwise the agent's starts afresh.
    memory_mb: int
    network: bool
    env: Env
    files: tuple[File, ...] = ()  # For the working directory.


@dataclass(frozen=True, slots=True)
class Verifier:
    program: Program
    timeout_s: float
    user: str | None
    collect: tuple[Hook, ...]
    artifacts: tuple[Artifact, ...]
    min_reward: tuple[tuple[str, float], ...]  # Below it, the later steps do not run.
    reward_range: tuple[float, float] | None = None  # With one, it is read as in BenchFlow.
    environment: VerifierEnvironment | None = None  # None runs it in the agent's sandbox.


@dataclass(frozen=True, slots=True)
class Step:
    prompt: str
    timeout_s: float  # The agent's.
    grader: Assertions | Verifier | WebChecks
    name: str | None = None  # Only in a task with `[[steps]]`.
    files: tuple[File, ...] = ()  # Its `workdir/`.
    healthcheck: Healthcheck | None = None
    user: str | None = None  # The agent's.
    solution: Program | None = None  # Only in a trial of the oracle.
    conversation: Conversation = ONE_PROMPT  # What the user says after the prompt.
    user_model: ModelChoice | None = None  # It plays the user. A replay needs none.

    @property
    def verifier(self) -> Verifier:
        assert isinstance(self.grader, Verifier)
        return self.grader

    def about(self, text: str) -> str:
        return f"step `{self.name}`: {text}" if self.name else text

    def logs(self, folder: str) -> str:
        """Where a folder of its logs is stored, within the trial's."""
        return f"steps/{self.name}/{folder}" if self.name else folder
