"""From a task's folder to its steps. `InvalidInput` says why it cannot run."""

import math
import re
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path
from posixpath import isabs, normpath

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import DEFAULTS, Options
from skilldesk_grading.core.sandbox import TaskImage
from skilldesk_grading.core.step import Program, Step, Verifier, VerifierEnvironment
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.tasks.benchflow import as_in_benchflow
from skilldesk_grading.kinds.tasks.consent import Variables, allows_network
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.mcp import task_servers
from skilldesk_schemas.formats.bundle import Bundle
from skilldesk_schemas.formats.tasks.md_running import Strategy, prompt_of, strategy_of
from skilldesk_schemas.formats.tasks.names import TASK_FILES, TASK_MD
from skilldesk_schemas.formats.tasks.obstacles import obstacles
from skilldesk_schemas.formats.tasks.settings import StepSettings, TaskSettings, read_settings
from skilldesk_schemas.formats.tasks.task import read_task, read_tgt, scripts_folder, tgt_mistakes
from skilldesk_schemas.formats.tasks.values import step_name_problem
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Pairs

_CANARY = re.compile(r"\s*(<!--.*canary.*-->|#.*canary.*)\s*", re.IGNORECASE)
_LONGEST_S = 7 * 24 * 3600.0  # Stands for `inf`, which timers do not take.
_MAX_MEMORY_MB = 1 << 30  # Likewise.


def load_settings(task_toml: Path, folder: TaskFolder) -> TaskSettings:
    task = read_task(_text(task_toml, folder), task_toml.name)
    is_md = task_toml.name == TASK_MD  # Of a key that it repeats, the last counts.
    if problems := [each for each in task.problems if not (is_md and each.rule == "duplicate-key")]:
        raise InvalidInput(f"{problems[0].message}; `skilldesk check` shows where")
    if found := obstacles(folder.path, task.root, folder.files):
        raise InvalidInput("; also, ".join(dict.fromkeys(each.reason for each in found)))
    return read_settings(task.root)


def with_steps(
    blank: Trial,
    folder: TaskFolder,
    settings: TaskSettings,
    options: Options,
    stager: Stager,
    variables: Variables,
) -> Trial:
    loader = _Loader(folder, settings, options, stager, variables)
    steps, env = tuple(map(loader.step, settings.steps)), variables.fill(settings.env)
    return replace(
        blank,
        steps=steps,
        env=env,
        mcp_servers=task_servers(settings, folder, options, variables),
        healthcheck=settings.healthcheck,
        final_step_counts=settings.final_step_counts,
        secrets=tuple(sorted(variables.taken)),
    )


def load_tgt(task_toml: Path, folder: TaskFolder) -> tuple[str | None, Bundle] | None:
    """The second context's prompt, and the files that it lays over `environment/`."""
    root = read_task(_text(task_toml, folder), task_toml.name).root
    if (tgt := read_tgt(root)) is None:
        return None
    for _, message in tgt_mistakes(root, folder.path, folder.files):
        raise InvalidInput(f"`[metadata.tgt]`: {message}")
    instruction, files = (folder.path / normpath(node.scalar) if node else None for node in tgt)
    if instruction and folder.is_private(instruction.resolve()):
        raise InvalidInput(f"`[metadata.tgt]`: the agent may not see {instruction.name}")
    prompt = _prompt(instruction, folder) if instruction else None
    return prompt, folder.visible(files) if files else {}


def without_canary(instruction: str) -> str:
    lines = dropwhile(_CANARY.fullmatch, instruction.split("\n"))
    return "\n".join(dropwhile(lambda line: not line.strip(), lines))


def positive(value: float, key: str) -> float:
    if not value > 0:
        raise InvalidInput(f"`{key}` is {value:g}; write a number above 0")
    return value


def seconds(value: float, key: str) -> float:
    return min(positive(value, key), _LONGEST_S)


def limit(own: float | None, options: Options, name: str) -> float:
    """The task's own, unless the user asked for less."""
    users: float = getattr(options, name)
    if own is None:
        return users
    chosen = name in options.given or users != getattr(DEFAULTS, name)
    return min(own, users) if chosen else own


def memory_limit(own_mb: float | None, options: Options) -> int:
    own_mb = min(positive(own_mb, "memory_mb"), _MAX_MEMORY_MB) if own_mb else None
    return math.ceil(limit(own_mb, options, "memory_mb"))


def checked_workdir(workdir: str | None) -> str | None:
    if workdir and not isabs(workdir):
        raise InvalidInput(f"`workdir` must be absolute; write `/{workdir}`")
    return workdir


class _Loader:
    def __init__(
        self,
        folder: TaskFolder,
        settings: TaskSettings,
        options: Options,
        stager: Stager,
        variables: Variables,
    ) -> None:
        self._folder, self._settings, self._options = folder, settings, options
        self._stager, self._variables = stager, variables

    def step(self, step: StepSettings) -> Step:
        if (document := self._settings.document) is None:
            return self._step(step, None, Strategy())
        strategy = strategy_of(self._folder.path, document, self._folder.files)
        if strategy.mistake:
            raise InvalidInput(f"verifier.md: {strategy.mistake}")
        if not document.prompt:
            raise InvalidInput("task.md has no prompt; write it below the front matter")
        return as_in_benchflow(self._step(step, prompt_of(document), strategy), document, strategy)

    def _step(self, step: StepSettings, prompt: str | None, strategy: Strategy) -> Step:
        root = home = self._folder.path
        if step.name is not None:
            if problem := step_name_problem(step.name):
                raise InvalidInput(f"the name of step `{step.name}` {problem}")
            home = root / "steps" / step.name
        prompt = prompt or _prompt(home / "instruction.md", self._folder)
        own_s = step.agent_timeout_s
        own_s = None if own_s is None else seconds(own_s, "agent.timeout_sec")
        solution = None
        if traits_of(self._options.agent).runs_solution:
            source = home if (home / "solution").is_dir() else root
            env = ("DEBIAN_FRONTEND", "noninteractive"), *self._settings.solution_env
            solution = self._program("solution", "solve.sh", [source], env)
        files = self._stager.stage(self._folder.visible(home / "workdir")) if step.name else ()
        environment = self._verifier_environment(step, home)
        verifier = Verifier(
            environment=environment,
            collect=tuple(
                hook._replace(timeout_s=seconds(hook.timeout_s, "collect.timeout_sec"))
                for hook in step.collect
            ),
            program=self._program(
                "tests",
                strategy.script,
                [root, home],
                step.verifier_env,
                in_image=bool(environment and environment.has_tests),
            ),
            timeout_s=seconds(step.verifier_timeout_s, "verifier.timeout_sec"),
            user=step.verifier_user,
            artifacts=step.artifacts,
            min_reward=step.min_reward,
        )
        timeout_s = limit(own_s, self._options, "timeout_s")
        return Step(
            prompt,
            timeout_s,
            verifier,
            step.name,
            files,
            step.healthcheck,
            step.agent_user,
            solution,
        )

    def _verifier_environment(self, step: StepSettings, home: Path) -> VerifierEnvironment | None:
        """The step's image or `tests/Dockerfile` comes first, then the task's, then the agent's."""
        if (own := step.separate) is None:
            return None
        folder = self._folder
        image = TaskImage(
            build_timeout_s=seconds(self._settings.build_timeout_s, "build_timeout_sec"),
            workdir=checked_workdir(own.workdir),
            cpus=positive(own.cpus, "cpus") if own.cpus else None,
        )
        blank = VerifierEnvironment(
            image,
            has_tests=True,
            memory_mb=memory_limit(own.memory_mb, self._options),
            network=allows_network({own.network}, self._options),
            env=self._variables.fill(own.env),
        )
        places = [(own.images[0], home / "tests")] if step.name else []
        for name, tests in (*places, (own.images[1], folder.path / "tests")):
            if name:
                return replace(blank, task_image=replace(image, image=name))
            if (tests / "Dockerfile").is_file():
                context = self._stager.stage(folder.build_context(tests))
                return replace(blank, task_image=replace(image, context=context))
        bundle = folder.visible(folder.environment)
        loose = (
            ()
            if bundle.keys() & {"Dockerfile", "docker-compose.yaml"}
            else self._stager.stage(bundle)
        )
        return replace(blank, has_tests=False, files=loose)

    def _program(
        self, kind: str, script: str, homes: list[Path], env: Pairs, in_image: bool = False
    ) -> Program:
        """Of `homes`, a later one's files lie over an earlier one's."""
        kind = scripts_folder(kind, self._folder.path, self._settings.document, self._folder.files)
        bundle: Bundle = {}
        for home in dict.fromkeys(homes):
            bundle |= self._folder.scripts(home / kind)
        source = bundle.get(script)
        if not (isinstance(source, Path) and source.is_file()):
            if in_image:
                return Program(f"/{kind}", script, (), self._variables.fill(env))
            wanted = homes[-1] / kind / script
            if wanted.is_file():
                raise InvalidInput(f"`.harborignore` hides {self._named(wanted)}; let it through")
            raise InvalidInput(f"{self._named(wanted)} is missing; add it")
        folder, entry = f"/{kind}", script
        if self._folder.is_skilleval:  # Its scripts reach their siblings by relative path.
            folder, entry, bundle = "/task", self._named(source), self._folder.whole()
        files = tuple(
            file._replace(executable=True) if file.path == entry else file
            for file in self._stager.stage(bundle)
        )
        origins = ((name, self._named(at)) for name, at in bundle.items() if isinstance(at, Path))
        filled = self._variables.fill(env)
        return Program(folder, entry, files, filled, tuple(origins), self._folder.is_skilleval)

    def _named(self, path: Path) -> str:
        return path.relative_to(self._folder.path).as_posix()


def _prompt(path: Path, folder: TaskFolder) -> str:
    prompt = without_canary(_text(path, folder))
    if not prompt.strip():
        raise InvalidInput(f"{path.relative_to(folder.path).as_posix()} is empty; write the prompt")
    return prompt


def _text(path: Path, folder: TaskFolder) -> str:
    name = path.relative_to(folder.path).as_posix()
    if not folder.files.exists(path):
        raise InvalidInput(f"{name} is missing; add it")
    real = path.resolve()
    if not real.is_relative_to(folder.boundary):
        raise InvalidInput(f"{name} links out of {folder.boundary}; copy the file in")
    if real.name != path.name and folder.is_private(real) and path.name not in TASK_FILES:
        raise InvalidInput(f"{name} links to {real.name}, which the agent may not see; copy it")
    source = load(path, folder.files)
    if source.problem:
        raise InvalidInput(f"{name}: {source.problem.message}")
    return source.text
