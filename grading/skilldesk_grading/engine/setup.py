"""Sets a sandbox up for an agent. Where that fails, the trial is not graded."""

import asyncio
import hashlib
import os
import posixpath
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from shlex import join, quote

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.project import IDENTITY, Project
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.step import Step, resolved
from skilldesk_grading.core.text import last_words
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.entrypoint import start_entrypoint
from skilldesk_grading.sandbox.main_service import healthcheck_of, mounted_files
from skilldesk_grading.sandbox.protocol import Completed, FileError, Sandbox
from skilldesk_grading.sandbox.task_folders import ROOT, acting_as
from skilldesk_grading.tools.injection import injected
from skilldesk_schemas.formats.setup import GitState, Mock
from skilldesk_schemas.formats.tasks.settings import Healthcheck
from skilldesk_schemas.results.traits import traits_of
from skilldesk_schemas.syntax.nodes import Pairs

_PATIENCE_S = 1800.0  # However a health check is set up, the wait ends.
_SEARCH_TIMEOUT_S = 120
_SETUP_TIMEOUT_S = 600
# With a fixed author and clock, a commit has the same hash in every trial and in both arms.
_FIRST_COMMIT_S = 1_700_000_000
_SHOWN = 400


async def set_up(trial: Trial, sandbox: Sandbox, report: Report) -> tuple[Trial, dict[str, str]]:
    """Return the trial with its skills as they lie there, and the agent's variables."""
    if trial.absent_skills:
        await _check_absent(sandbox, trial)
    placed, traits = trial.skills, traits_of(trial.agent)
    if not traits.client:  # A client fills in the variables that it knows.
        placed = tuple(skill.placed(sandbox.skills_folder, sandbox.workspace) for skill in placed)
    folder = sandbox.skills_folder
    shared = {file.path: file for each in trial.shared for file in each.files}
    skill_files = [file._replace(path=f"{folder}/{path}") for path, file in shared.items()]
    skill_files += [file for skill in placed for file in skill.staged(folder)]
    if trial.project:
        report("copying the project")
        await _put_project(trial.project, sandbox)
    await sandbox.put([*trial.files, *skill_files])
    if trial.setup:
        report("setting up")
    env = resolved(trial.env) | await _set_up_case(trial, sandbox)
    await start_entrypoint(sandbox, env)
    if sandbox.compose:
        await sandbox.compose.finish_starting()
    else:
        await wait_until_healthy(sandbox, healthcheck_of(trial.sandbox.task_image), env)
    await wait_until_healthy(sandbox, trial.healthcheck, env)
    if traits.reads_skills and not traits.client:  # The others' commands run as they are read.
        placed = tuple([await injected(s, sandbox, env) if s.inline else s for s in placed])
    return replace(trial, skills=placed), env


async def _put_project(project: Project, sandbox: Sandbox) -> None:
    await sandbox.put([*project.files, *(File(path, b"") for path, _ in project.links)])
    if not (project.links or project.has_git):
        return
    # Until the index knows the new files' times, commands such as `git diff-index` see changes.
    refresh = "; git update-index -q --unmerged --refresh; true" if project.has_git else ""
    links = "set -e; while IFS= read -rd '' at && IFS= read -rd '' to; do ln -sf -- \"$to\" \"$at\""
    pairs = b"".join(os.fsencode(name) + b"\0" for link in project.links for name in link)
    script = f"{links}; done; set +e{refresh}"
    done = await sandbox.run(script, timeout_s=_SETUP_TIMEOUT_S, stdin=pairs)
    if done.exit_code != 0:
        raise TrialError(f"copying the project {_ending(done)}", ("workspace",))


async def wait_until_healthy(
    sandbox: Sandbox, check: Healthcheck | None, env: Mapping[str, str]
) -> None:
    """As in Docker, a failure during the start period does not count."""
    start, failures = time.monotonic(), 0
    while check:
        starting = time.monotonic() - start < check.start_period_s
        done = await sandbox.run(check.command, timeout_s=_bounded(check.timeout_s), env=env)
        if done.exit_code == 0:
            return
        failures += not starting
        if failures >= max(1, check.retries) or time.monotonic() - start > _PATIENCE_S:
            raise TrialError(
                f"the health check `{check.command}` {_ending(done)}; "
                "mend the environment, or raise its `retries`"
            )
        await asyncio.sleep(_bounded(check.start_interval_s if starting else check.interval_s))


async def set_up_step(sandbox: Sandbox, step: Step, env: Mapping[str, str]) -> None:
    if step.files:
        await sandbox.put(step.files)
    if any(file.path == "setup.sh" for file in step.files):
        done = await sandbox.run("bash setup.sh", timeout_s=_SETUP_TIMEOUT_S, env=env)
        if done.exit_code != 0:
            raise TrialError(f"workdir/setup.sh {_ending(done)}; mend it")
    await wait_until_healthy(sandbox, step.healthcheck, env)


async def _check_absent(sandbox: Sandbox, trial: Trial) -> None:
    """Only docker applies an image. Elsewhere every file is known without a search."""
    files = [*trial.files, *(file for step in trial.steps for file in step.files)]
    files += mounted_files(trial.sandbox.task_image) if trial.sandbox.task_image else ()
    if trial.sandbox.name == "docker":
        await search_image(sandbox, trial.absent_skills)
    elif trial.sandbox.task_image:
        files += dockerfile.recipe_of(trial.sandbox.task_image).last.files
    if found := skill_among(files, trial.absent_skills):
        raise TrialError(found)


async def search_image(sandbox: Sandbox, skills: tuple[tuple[str, bytes], ...]) -> None:
    """A base image or a `RUN` line may bring back what the build context lacks."""
    paths = " -o ".join(f"-path {quote(f'*/{folder}/SKILL.md')}" for folder, _ in skills)
    sizes = " -o ".join(f"-size {len(text)}c" for _, text in skills)
    digests = {hashlib.sha256(text).hexdigest() for _, text in skills}
    search = (
        rf"find / -xdev -type f -size +0 \( \( {paths} \) -print "
        rf"-o \( {sizes} \) -exec sha256sum {{}} \; \) 2>/dev/null"
    )
    with acting_as(sandbox, ROOT):
        lines = (await sandbox.run(search, timeout_s=_SEARCH_TIMEOUT_S)).stdout.splitlines()
    found = [line for line in lines if line.startswith("/")]
    found += [line[66:] for line in lines if line[:64] in digests]
    if found:
        raise TrialError(
            f"the image holds {found[0]} even when built without the skills, so it is no "
            "baseline; bring skills in only with COPY from environment/skills/"
        )


def _bounded(seconds: float) -> float:
    return min(seconds, _PATIENCE_S) if seconds > 0 else 0.05


def _ending(done: Completed) -> str:
    return done.ending + last_words(done.stdout)


def skill_among(files: Iterable[File], absent: Sequence[tuple[str, bytes]]) -> str | None:
    """Why these files are no baseline. A skill's other files may be inputs too, so they pass."""
    for path, content in {file.path: file.content for file in files}.items():
        for folder, text in absent:
            if content and (text in content or f"/{path}".endswith(f"/{folder}/SKILL.md")):
                return (
                    f"{path} holds the skill `{folder}` even without environment/skills/, so this "
                    "is no baseline; remove that copy, or the archive that it comes from"
                )
    return None


async def _set_up_case(trial: Trial, sandbox: Sandbox) -> dict[str, str]:
    """Return the variables for the agent's commands."""
    setup, shell = trial.setup, _Shell(sandbox, trial.timeout_s)
    if setup is None:
        return {}
    if setup.mistake:
        raise TrialError(f"the case cannot be set up: {setup.mistake}")
    env = dict(setup.env)
    if setup.git:
        await _make_repository(setup.git, shell)
    if setup.command:
        await shell.run("the `setup` command", setup.command, env)
    await sandbox.put(file for file in trial.files if file.path in setup.overlay)
    return await variables_and_mocks(trial, sandbox)


async def variables_and_mocks(trial: Trial, sandbox: Sandbox) -> dict[str, str]:
    """The part of a case's setup that is not in the workspace, and that a checker gets too."""
    setup, shell = trial.setup, _Shell(sandbox, trial.timeout_s)
    env = dict(setup.env if setup else ())
    if setup and setup.mocks:
        env["PATH"] = await _install_mocks(setup.mocks, env.get("PATH"), shell)
    return env


async def tear_down(trial: Trial, sandbox: Sandbox) -> None:
    """Its exit status is ignored: what it would stop has ended, and the evidence is captured."""
    if (setup := trial.setup) and setup.teardown:
        await sandbox.run(setup.teardown, timeout_s=trial.timeout_s, env=dict(setup.env))


class _Shell:
    def __init__(self, sandbox: Sandbox, timeout_s: float) -> None:
        self.sandbox, self._timeout_s = sandbox, timeout_s

    async def run(self, what: str, command: str, env: Mapping[str, str] | None = None) -> str:
        done = await self.sandbox.run(command, timeout_s=self._timeout_s, env=env)
        if done.exit_code == 0:
            return done.stdout
        said = " ".join(done.stdout.split())[-_SHOWN:]  # The reason comes last.
        remedy, options = "mend the case in evals.json", tuple[str, ...]()
        if done.exit_code == 127:
            remedy, options = (
                "install the program, or set --image to an image that has it",
                ("image",),
            )
        elif done.limit == "time":
            remedy, options = "raise --case-timeout", ("timeout_s",)
        message = f"{what} {done.ending}{f' ({said})' if said else ''}; {remedy}"
        raise TrialError(message, options)

    async def git(self, *commands: list[str], env: Mapping[str, str] | None = None) -> None:
        script = " && ".join(join(["git", "--literal-pathspecs", *words]) for words in commands)
        if script:
            await self.run("setting up the Git state", script, env)

    async def write(self, files: Pairs) -> None:
        for path, text in files:
            try:
                await self.sandbox.write(path, text.encode("utf-8", "replace"))
            except FileError as error:
                raise TrialError(f"the case cannot be set up: {error}") from None


async def _make_repository(state: GitState, shell: _Shell) -> None:
    await shell.git(
        ["init", "-q", f"--initial-branch={state.default_branch}"],
        *(["config", key, value] for key, value in IDENTITY.items()),
    )
    for number, commit in enumerate(state.commits):
        await shell.write(commit.files)
        moment = f"{_FIRST_COMMIT_S + 60 * number} +0000"
        paths = [path for path, _ in commit.files]
        await shell.git(
            ["add", "-f", "--", *paths],
            # Only these, since a project may have staged files of its own.
            ["commit", "-q", "--allow-empty", "--only", "-m", commit.message, "--", *paths],
            *(["tag", "--", tag] for tag in commit.tags),
            env={"GIT_AUTHOR_DATE": moment, "GIT_COMMITTER_DATE": moment},
        )
    await shell.write(state.dirty)
    await shell.git(
        *([["checkout", "-q", "-B", state.current_branch]] if state.current_branch else []),
        *(["remote", "add", "--", name, url] for name, url in state.remotes),
        *(["add", "-f", "--", path] for path in state.staged),
    )


async def _install_mocks(mocks: tuple[Mock, ...], path: str | None, shell: _Shell) -> str:
    """As programs outside the workspace, so that scripts meet them too. Return the new PATH."""
    found = await shell.run("installing the mocks", 'echo "$HOME"; echo "$PATH"; compgen -b -k')
    home, real_path, *built_in = found.splitlines()
    folder = f"{home}/.local/bin"
    for name in dict.fromkeys(mock.command for mock in mocks):
        if name in built_in:
            raise TrialError(f"`{name}` is built into bash; remove it from `sandboxMocks`")
        answers = [mock for mock in mocks if mock.command == name]
        script = _mock_script(answers, shell.sandbox.workspace, real_path)
        await shell.write(((f"{folder}/{name}", script),))
    await shell.run("installing the mocks", f"chmod +x {quote(folder)}/*")
    return f"{folder}:{path or real_path}"


def _mock_script(answers: Sequence[Mock], workspace: str, real_path: str) -> str:
    """A call that no mock answers fails: the real program might act on the world."""
    lines = ["#!/bin/sh", f"PATH={quote(real_path)}"]
    for mock in answers:
        # The `x` keeps an argument such as `!` or `(` from being read as an operator.
        tests = [f'[ "x${{{n}}}" = {quote(f"x{arg}")} ]' for n, arg in enumerate(mock.args, 1)]
        lines += [f"if {' && '.join([f'[ $# -ge {len(tests)} ]', *tests])}; then"]
        for name, text in mock.files:
            path = posixpath.join(workspace, name)
            lines += [f"mkdir -p {quote(posixpath.dirname(path))}"]
            lines += [f"printf %s {quote(text)} >{quote(path)}"]
        lines += [f"printf %s {quote(mock.stdout)}", f"printf %s {quote(mock.stderr)} >&2"]
        lines += [f"exit {mock.exit_code}", "fi"]
    name = quote(answers[0].command)
    return "\n".join([*lines, f"printf '%s: no mock answers: %s\\n' {name} \"$*\" >&2", "exit 1\n"])
