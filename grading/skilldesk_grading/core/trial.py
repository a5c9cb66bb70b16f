"""A trial: one self-contained job. It names no host file, so it can be sent anywhere."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.core.task import TaskJob
from skilldesk_schemas.formats.assertions import Assertion
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.setup import Setup
from skilldesk_schemas.results.run import TrialKey


@dataclass(frozen=True, slots=True)
class SkillCopy:
    name: str
    folder: str  # The name of its folder, which a sloppy `name` need not match.
    description: str
    body: str
    files: tuple[File, ...]
    role: Literal["target", "extra"] = "target"
    inline: bool = False  # The body goes in the prompt, so the agent need not choose to read it.

    def location(self, skills_folder: str) -> str:
        return f"{skills_folder}/{self.folder}/SKILL.md"

    def placed(self, skills_folder: str, workspace: str) -> "SkillCopy":
        """With the variables that clients fill in, which bash would expand to nothing."""

        def fill(text: bytes) -> bytes:
            text = text.replace(b"${CLAUDE_SKILL_DIR}", f"{skills_folder}/{self.folder}".encode())
            return text.replace(b"${CLAUDE_PROJECT_DIR}", workspace.encode())

        files = tuple(
            file._replace(content=fill(file.content or b"")) if file.path == "SKILL.md" else file
            for file in self.files
        )
        return replace(self, body=fill(self.body.encode(errors="replace")).decode(), files=files)


class Request(NamedTuple):
    """A tool call before it is made."""

    tool: str
    input: Any
    step: int = 1


@dataclass(frozen=True, slots=True)
class Script:
    """What the replay agent plays."""

    calls: tuple[Request, ...]
    reply: str
    origin: str


@dataclass(frozen=True, slots=True)
class Shift:
    """How a condition departs from the case as written. It is stored with the trial."""

    seed: int
    fault_mode: str | None = None  # once, multiple or random, under an `-exec` condition.
    changes: tuple[str, ...] = ()  # What was done to the inputs, under a `-perc` condition.


@dataclass(frozen=True, slots=True)
class Trial:
    key: TrialKey
    skill_name: str
    prompt: str
    files: tuple[File, ...]
    skills: tuple[SkillCopy, ...]
    assertions: tuple[Assertion, ...]
    fingerprint: Fingerprint
    sandbox: SandboxSpec
    agent: str
    model: ModelChoice | None  # None for an agent that calls no model.
    judge: ModelChoice | None  # None skips the judged assertions.
    timeout_s: float
    max_turns: int
    script: Script | None = None
    setup: Setup | None = None
    until_read: str | None = None  # A skill's folder: the trial ends as soon as that is read.
    shift: Shift | None = None
    task: TaskJob | None = None  # Its verifier then grades, and there are no assertions.


def models_of(trials: Iterable[Trial]) -> list[ModelChoice]:
    """Each model that the trials ask, once for each address."""
    models = (model for trial in trials for model in (trial.model, trial.judge) if model)
    return list({(model, model.base_url): model for model in models}.values())
