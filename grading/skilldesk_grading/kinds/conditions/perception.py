"""A trial under a `-perc` condition: which of its files are restyled, and what is put beside."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePosixPath
from random import Random

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.trial import Shift, Trial
from skilldesk_grading.kinds.conditions.restyle import restyle
from skilldesk_grading.sandbox import dockerfile
from skilldesk_schemas.formats.assertions import Matches
from skilldesk_schemas.formats.fixtures import workspace_path

# Their endings are no format's, so no glob for inputs takes them.
_UNRELATED = {
    "parking.memo": "The north car park is closed while it is resurfaced.\n",
    "kitchen.memo": "Please empty the dishwasher when it has finished.\n",
    "plants.jot": "The fern by the window likes to be watered twice a week.\n",
    "printer.jot": "The upstairs printer takes its paper from the lower tray.\n",
    "bicycles.scrap": "The key to the bicycle shed hangs at the front desk.\n",
    "choir.scrap": "The choir has moved to the small hall.\n",
}
_TOOLING = re.compile(
    r"(^|/)(\.|node_modules/|skills/|dockerfile|cmakelists\.txt|(requirements|constraints)[^/]*$"
    r"|(package|composer)(-lock)?\.json$)",
    re.IGNORECASE,
)
_ABOUT_EVERY_FILE = re.compile(
    r"\b(all|every|each|many|count|list|number of|other|extra)( \w+){0,2} files?\b", re.IGNORECASE
)
_COMPARES_BYTES = re.compile(r"sha\d+|md5|hashlib|cksum|filecmp|\b(cmp|diff) ", re.IGNORECASE)


def perceived(trial: Trial, seed: int) -> Trial | None:
    """None if nothing can safely differ. The result does not depend on the arm."""
    shifter = _Shifter(f"{seed}/{trial.key.case_id}")
    shifted = _task(trial, shifter) if trial.is_task else _eval(trial, shifter)
    changes = tuple(shifter.changes)
    return replace(shifted, shift=Shift(seed, changes=changes)) if changes else None


class _Shifter:
    def __init__(self, seed: str) -> None:
        self._seed = seed
        self.changes: list[str] = []

    def restyled(self, files: tuple[File, ...], keep: Callable[[str], bool]) -> tuple[File, ...]:
        paths = (PurePosixPath(file.path) for file in files)
        skills = {path.parent for path in paths if path.name.lower() == "skill.md"}

        def shifted(file: File) -> File:
            in_skill = not skills.isdisjoint(PurePosixPath(file.path).parents)
            if not file.content or file.content.startswith(b"#!") or in_skill:
                return file
            if _TOOLING.search(file.path) or keep(file.path):
                return file
            content, how = restyle(file.path, file.content, Random(f"{self._seed}/{file.path}"))
            if how:
                self.changes.append(f"{file.path}: {', '.join(how)}")
            return file._replace(content=content)

        return tuple(map(shifted, files))

    def unrelated(self, prompt: str, checks: str, files: Iterable[File]) -> tuple[File, ...]:
        if _ABOUT_EVERY_FILE.search(prompt):
            return ()
        known = "\n".join([prompt, checks, *(file.path for file in files)]).lower()
        free = [name for name in _UNRELATED if PurePosixPath(name).suffix not in known]
        names = sorted(Random(self._seed).sample(free, min(2, len(free))))
        self.changes += [f"{name}: an unrelated file" for name in names]
        return tuple(File(name, _UNRELATED[name].encode()) for name in names)


def _eval(trial: Trial, shifter: _Shifter) -> Trial:
    if trial.setup and trial.setup.command:
        return trial  # It may parse, sum or commit any file.
    checks = [assertion.check for assertion in trial.assertions]
    kept = {workspace_path(c.path) for c in checks if isinstance(c, Matches) and c.path}
    git = trial.setup.git if trial.setup else None
    if git:
        written = (*git.dirty, *(file for commit in git.commits for file in commit.files))
        kept |= {*git.staged, *(path for path, _ in written)}
    files = shifter.restyled(trial.files, lambda path: not kept.isdisjoint(_and_above(path)))
    if not git:  # They would show in `git status`.
        said = json.dumps([each.node.plain() for each in trial.assertions], default=str)
        asked = "\n".join([trial.prompt, *trial.conversation.turns, trial.conversation.user])
        files += shifter.unrelated(asked, said, files)
    return replace(trial, files=files)


def _task(trial: Trial, shifter: _Shifter) -> Trial:
    task_image = trial.sandbox.task_image
    assert task_image is not None
    if any(file.path == "setup.sh" for step in trial.steps for file in step.files):
        return trial  # As for a case's setup command.
    recipe = dockerfile.recipe_of(task_image)
    build = "\n".join(recipe.commands)
    build += _text(f for f in task_image.context if _is_script(f) and _name(f.path) in build)
    scripts = [
        _text([f]) for step in trial.steps for f in step.verifier.program.files if _is_script(f)
    ]
    exact = build + "\n".join(filter(_COMPARES_BYTES.search, scripts))
    if re.search(r"\bgit\b[^\n&;]* (init|add|commit)\b", build):
        return trial

    def is_pinned(path: str) -> bool:
        return _name(path) in exact or f"*{PurePosixPath(path).suffix}" in exact

    def stays_out(path: str) -> bool:
        return bool(task_image.image) or not recipe.takes(path)

    context = shifter.restyled(task_image.context, lambda path: is_pinned(path) or stays_out(path))
    files = shifter.restyled(trial.files, is_pinned)
    steps = tuple(replace(s, files=shifter.restyled(s.files, is_pinned)) for s in trial.steps)
    may_be_repository = task_image.image or re.search(r"\bgit\b[^\n&;]* clone\b", build)
    if not may_be_repository:
        present = (*context, *files, *(file for step in steps for file in step.files))
        inputs = (file for file in present if not _TOOLING.search(file.path))
        files += shifter.unrelated(trial.prompt, "\n".join(scripts), inputs)
    sandbox = replace(trial.sandbox, task_image=replace(task_image, context=context))
    return replace(trial, files=files, sandbox=sandbox, steps=steps)


def _and_above(path: str) -> list[str]:
    return [path, *map(str, PurePosixPath(path).parents)]


def _name(path: str) -> str:
    return PurePosixPath(path).name


def _is_script(file: File) -> bool:
    return file.path.endswith((".sh", ".py", ".js")) and not _TOOLING.search(file.path)


def _text(files: Iterable[File]) -> str:
    return "\n".join((file.content or b"").decode(errors="replace") for file in files)
