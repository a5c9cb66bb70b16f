"""Sets a sandbox up for an agent. Where that fails, the trial is not graded."""

import asyncio
import hashlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from shlex import quote

from skilldesk_grading.core.errors import TrialError
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.step import Step, resolved
from skilldesk_grading.core.text import last_words
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.prepare import prepare
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.protocol import Completed, Sandbox
from skilldesk_grading.sandbox.task_folders import ROOT, acting_as
from skilldesk_schemas.formats.task_settings import Healthcheck

_PATIENCE_S = 1800.0  # However a health check is set up, the wait ends.
_SEARCH_TIMEOUT_S = 120
_SETUP_TIMEOUT_S = 600


async def set_up(trial: Trial, sandbox: Sandbox, report: Report) -> tuple[Trial, dict[str, str]]:
    """Return the trial with its skills as they lie there, and the agent's variables."""
    if trial.absent_skills:
        await _check_absent(sandbox, trial)
    placed = tuple(skill.placed(sandbox.skills_folder, sandbox.workspace) for skill in trial.skills)
    skill_files = [
        file._replace(path=f"{sandbox.skills_folder}/{skill.folder}/{file.path}")
        for skill in placed
        for file in skill.files
    ]
    await sandbox.put([*trial.files, *skill_files])
    if trial.setup:
        report("setting up")
    env = resolved(trial.env) | await prepare(trial, sandbox)
    await wait_until_healthy(sandbox, trial.healthcheck, env)
    return replace(trial, skills=placed), env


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
    if trial.sandbox.name == "docker":
        await search_image(sandbox, trial.absent_skills)
    elif trial.sandbox.task_image:
        files += dockerfile.read(trial.sandbox.task_image.context).last.files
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
