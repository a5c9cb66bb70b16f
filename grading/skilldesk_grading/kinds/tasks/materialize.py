"""A task for an outside agent: the files that it starts with, and the grading of what it left."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from shlex import join

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.outcome import Outcome
from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.core.trial import Trial
from skilldesk_grading.engine.execute import execute
from skilldesk_grading.engine.setup import skill_among
from skilldesk_grading.graders.protocol import open_services
from skilldesk_grading.kinds.tasks.audit.gold import copies_among, gold_files, gold_of
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.kinds.tasks.workspace import Work, fill_workspace
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.bubblewrap import not_applied
from skilldesk_grading.sandbox.main_service import follow_compose
from skilldesk_grading.sandbox.protocol import Sandbox, SandboxError, absolute
from skilldesk_grading.sandbox.task_folders import ROOT, acting_as

_SKILLS = "skills"
_TIMEOUT_S = 120


def materialize(trial: Trial, task: TaskFolder, workspace: Path, *, clean: bool) -> list[str]:
    """Return what the user should know."""
    top, files, notes = _starting_files(trial)
    if found := skill_among(files, trial.absent_skills):
        raise InvalidInput(found)
    real = workspace.resolve()
    files += [
        file._replace(path=f"{_SKILLS}/{skill.folder}/{file.path}")
        for skill in trial.skills
        for file in skill.placed(str(real / _SKILLS), str(real)).files
    ]
    leaks = copies_among(files, gold_of(gold_files(task), trial, top))
    fill_workspace(workspace, task.path, files, clean=clean)
    remedy = "so it may give the answer away; `skilldesk audit` checks the task"
    return [*notes, *(f"{leak.path} {leak.origin}, {remedy}." for leak in leaks)]


def _starting_files(trial: Trial) -> tuple[str, list[File], list[str]]:
    """The working directory, its files by relative path, and notes on the rest."""
    steps = trial.steps
    if len(steps) > 1 or steps[0].files:
        raise InvalidInput("a task in steps has no single workspace; use `skilldesk run`")
    task_image = trial.sandbox.task_image or TaskImage()
    stage, files = dockerfile.recipe_of(task_image).last, list(trial.files)
    if stage.faults:
        raise InvalidInput(f"environment/Dockerfile: {stage.faults[0]}")
    follow_compose(stage, task_image)
    top, outside = PurePosixPath(task_image.workdir or stage.workdir), set()
    offered = {file.content for skill in trial.skills for file in skill.files}
    for file in stage.files:
        if top in (path := PurePosixPath(file.path)).parents:
            files.append(file._replace(path=str(path.relative_to(top))))
        elif file.content and file.content not in offered:
            outside.add(f"what is copied to {path.parent}")
    left = [*not_applied(task_image), *sorted(outside)]
    return (
        str(top),
        files,
        [f"The workspace stands for {top}, without {'; '.join(left)}."] if left else [],
    )


def not_reproduced(trial: Trial) -> str:
    """What a run would give the verifier, and a workspace cannot."""
    top, _, _ = _starting_files(trial)
    verifier = trial.steps[0].verifier
    sources = (absolute(each.source, top) for each in verifier.artifacts)
    outside = [each for each in sources if not PurePosixPath(each).is_relative_to(top)]
    named = f" (such as the artifact {outside[0]})" if outside else ""
    return (
        f"Only the files of {top} were graded. A run would also have what the agent left "
        f"elsewhere{named}{'' if verifier.environment else ' or left running'}."
    )


async def grade_work(trial: Trial, work: Work) -> Outcome:
    """`trial` is that of the `nop` agent, which here finds the work already done."""
    _, started_with, _ = _starting_files(trial)
    async with open_services() as services:
        return await execute(
            replace(trial, files=()),
            services,
            lambda _: None,
            before=lambda sandbox, _: _copy_in(sandbox, work, started_with),
        )


async def _copy_in(sandbox: Sandbox, work: Work, started_with: list[File]) -> None:
    """What the agent deleted is deleted here too. What only the image holds stays."""
    kept = {file.path for file in work.files}
    await sandbox.put(work.files)
    gone = {file.path for file in started_with} - kept | set(work.links)
    commands = [["rm", "-rf", "--", path] for path in sorted(gone)]
    commands += [["ln", "-s", "--", target, path] for path, target in work.links.items()]
    with acting_as(sandbox, ROOT):
        done = await sandbox.run("\n".join(["set -e", *map(join, commands)]), timeout_s=_TIMEOUT_S)
    if done.exit_code != 0:
        raise SandboxError(f"could not copy the workspace: {done.limit or done.stdout.strip()}")
