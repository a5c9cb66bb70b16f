"""A trial: one self-contained job. It names no host file, so it can be sent anywhere."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from skilldesk_grading.core.mcp import TaskServer
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.core.project import Project
from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.core.step import (
    Assertions,
    Checker,
    Env,
    Step,
    Verifier,
    VerifierEnvironment,
)
from skilldesk_grading.core.web import WebChecks, WebSession
from skilldesk_schemas.formats.assertions import Assertion
from skilldesk_schemas.formats.claude_code import INJECTED, MAX_LISTING, with_arguments
from skilldesk_schemas.formats.conversation import Conversation
from skilldesk_schemas.formats.fingerprint import Fingerprint
from skilldesk_schemas.formats.mcp_mocks import MockTool
from skilldesk_schemas.formats.setup import Setup
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.formats.tasks.settings import Healthcheck
from skilldesk_schemas.results.run import TrialKey
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.nodes import Pairs


@dataclass(frozen=True, slots=True)
class Plugin:
    """The Claude Code plugin that a skill is part of."""

    name: str
    files: tuple[File, ...]
    skill_path: str  # Of the skill's folder within it.


@dataclass(frozen=True, slots=True)
class SkillCopy:
    name: str
    folder: str  # The name of its folder, which a sloppy `name` need not match.
    description: str
    body: str
    files: tuple[File, ...]
    role: Literal["target", "extra"] = "target"
    inline: bool = False  # The body goes in the prompt, so the agent need not choose to read it.
    plugin: Plugin | None = None
    has_paths: bool = False  # Claude Code offers it only once a file that matches is touched.
    when_to_use: str = ""
    argument_names: tuple[str, ...] = ()
    arguments: str | None = None  # What fills its placeholders. None leaves them as written.
    injects: bool = True  # Any commands in its body have yet to be run.
    # Both within the skills folder. It has a place only if it lies among `SharedFiles`.
    place: str = ""
    plugin_root: str = ""

    @property
    def listing(self) -> str:
        """What a model chooses it by."""
        if not self.when_to_use:
            return self.description
        return f"{self.description} - {self.when_to_use}"[:MAX_LISTING]

    @property
    def telltale(self) -> str:
        """A line by which its instructions can be recognised in a tool's output or a request."""
        lines = (INJECTED.sub("\n", self.body).strip() or self.description).splitlines()[:20]
        return max(lines, key=len, default="").strip()

    def home(self, skills_folder: str) -> str:
        return f"{skills_folder}/{self.place or self.folder}"

    def location(self, skills_folder: str) -> str:
        return f"{self.home(skills_folder)}/SKILL.md"

    def staged(self, skills_folder: str) -> list[File]:
        """Also under its bare name, where clients copy it from and stored calls look for it."""
        homes = dict.fromkeys((f"{skills_folder}/{self.folder}", self.home(skills_folder)))
        return [file._replace(path=f"{home}/{file.path}") for home in homes for file in self.files]

    def placed(self, skills_folder: str, workspace: str) -> "SkillCopy":
        """With the arguments and variables that clients fill in, which bash would make empty."""
        values = {"SKILL_DIR": self.home(skills_folder), "PROJECT_DIR": workspace}
        if self.plugin_root:
            values["PLUGIN_ROOT"] = f"{skills_folder}/{self.plugin_root}"
            values["PLUGIN_DATA"] = f"{posixpath.dirname(skills_folder).rstrip('/')}/tmp"
        body = self.body
        if self.arguments is not None:
            body = with_arguments(body, self.arguments, self.argument_names)
        for name, value in values.items():
            body = body.replace(f"${{CLAUDE_{name}}}", value)
        return self.with_body(body)

    def with_body(self, body: str) -> "SkillCopy":
        if body == self.body:
            return self

        def rewritten(file: File) -> File:
            text = (file.content or b"").decode("utf-8-sig", "replace")
            front = text[: read_skill(text).body_start]
            return file._replace(content=(front + body).encode(errors="replace"))

        files = tuple(rewritten(f) if f.path == "SKILL.md" else f for f in self.files)
        return replace(self, body=body, files=files)


class SharedFiles(NamedTuple):
    """What a skill uses from its repository or plugin. Paths start at the skills folder."""

    files: tuple[File, ...]
    place: str  # Where that skill lies among them, in the arms that have it.
    levels: int  # How far above an installed copy of the skill they must be repeated.


class ScriptedCall(NamedTuple):
    """A tool call before it is made."""

    tool: str
    input: Any
    step: int = 1


@dataclass(frozen=True, slots=True)
class Script:
    """What the replay agent plays."""

    calls: tuple[ScriptedCall, ...]
    reply: str
    origin: str
    said: tuple[str, ...] = ()  # Its messages before the reply.
    later: tuple["Script", ...] = ()  # For each further turn of a conversation.
    prompt: str = ""  # Of such a turn.

    @property
    def all_calls(self) -> tuple[ScriptedCall, ...]:
        return tuple(call for turn in (self, *self.later) for call in turn.calls)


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
    fingerprint: Fingerprint

    # The agent.
    agent: str
    model: ModelChoice | None  # None for an agent that calls no model.
    max_turns: int

    # Its environment.
    sandbox: SandboxSpec
    project: Project | None = None  # What the workspace holds before `files` are copied in.
    files: tuple[File, ...] = ()
    skills: tuple[SkillCopy, ...] = ()
    shared: tuple[SharedFiles, ...] = ()
    absent_skills: tuple[tuple[str, bytes], ...] = ()  # Each folder and SKILL.md that it must lack.
    env: Env = ()  # For every command.
    secrets: tuple[str, ...] = ()  # The names of the host's variables that it is given.
    setup: Setup | None = None
    mcp_mocks: tuple[MockTool, ...] = ()
    mcp_servers: tuple[TaskServer, ...] = ()
    healthcheck: Healthcheck | None = None
    shift: Shift | None = None
    web: WebSession | None = field(default=None, metadata={"digested": "if set"})

    # Its work.
    steps: tuple[Step, ...] = ()
    checkers: tuple[Checker, ...] = ()  # For its `command` assertions. The agent gets none.
    agent_version: str = ""  # Of a client, where it is known before the trial.
    script: Script | None = None
    until_read: str | None = None  # A skill's folder: the trial ends as soon as that is read.
    final_step_counts: bool = False  # The last step's reward is the trial's, and not the mean.
    refusal: str | None = None  # Why a task of a suite cannot run. It then has no steps.

    @property
    def prompt(self) -> str:
        return "\n\n".join(step.prompt for step in self.steps)

    @property
    def timeout_s(self) -> float:
        return sum(step.timeout_s for step in self.steps)

    @property
    def is_task(self) -> bool:
        """It brings its own paths and image, and a verifier grades it."""
        return self.sandbox.task_image is not None or self.refusal is not None

    @property
    def skills_may_move(self) -> bool:
        """A task's Dockerfile, or a client's installation, may put them in any `skills` folder."""
        return self.is_task or traits_of(self.agent).client

    @property
    def assertions(self) -> tuple[Assertion, ...]:
        graders = (step.grader for step in self.steps)
        return tuple(item for g in graders if isinstance(g, Assertions) for item in g.items)

    @property
    def judge(self) -> ModelChoice | None:
        graders = (step.grader for step in self.steps)
        return next((g.judge for g in graders if not isinstance(g, Verifier) and g.judge), None)

    @property
    def web_checks(self) -> WebChecks:
        grader = self.steps[0].grader
        assert isinstance(grader, WebChecks)
        return grader

    @property
    def conversation(self) -> Conversation:
        return self.steps[0].conversation if self.steps else Conversation()

    @property
    def user_model(self) -> ModelChoice | None:
        return self.steps[0].user_model if self.steps else None

    @property
    def separate_verifiers(self) -> list[VerifierEnvironment]:
        graders = (step.grader for step in self.steps)
        return [g.environment for g in graders if isinstance(g, Verifier) and g.environment]

    def secret_values(self) -> Pairs:
        return tuple((name, os.environ[name]) for name in self.secrets)


def models_of(trials: Iterable[Trial]) -> list[ModelChoice]:
    """Each model that the trials ask, once for each address."""
    models = (model for t in trials for model in (t.model, t.judge, t.user_model) if model)
    return list({(model, model.base_url): model for model in models}.values())
