"""A task's files: which go where, which the agent may never see, and their digests."""

import os
from pathlib import Path

from skilldesk_schemas.files import RUNS_FOLDER, Files, is_labels_file, repository_root
from skilldesk_schemas.formats.bundle import RUN_ID, Bundle, walk
from skilldesk_schemas.formats.fingerprint import Fingerprint, bundle_digest, value_digest
from skilldesk_schemas.formats.fixtures import FixtureError
from skilldesk_schemas.formats.layout import skill_file_in
from skilldesk_schemas.formats.tasks.names import (
    BENCHFLOW_FOLDERS,
    GOLD,
    PRIVATE,
    TASK_MD,
    is_task_md,
)
from skilldesk_schemas.formats.tasks.task import TaskDocument, is_ignored, read_task, read_tgt
from skilldesk_schemas.syntax.decode import load

_OF_BENCHFLOW = (*BENCHFLOW_FOLDERS.values(), TASK_MD)  # Private only beside a task.md.
_LITTER = (RUNS_FOLDER, "__pycache__", ".pytest_cache", ".DS_Store")
_NOTES = ("metadata", "task", "source")
_SKILLS = "environment/skills/"


class TaskFolder:
    """Listing raises `FixtureError` for a link that leads too far, and may raise `OSError`."""

    def __init__(self, path: Path, files: Files) -> None:
        self.path, self.files, self._real = path, files, path.resolve()
        self.boundary = repository_root(self._real) or self._real
        self.environment = path / "environment"
        builds = files.exists(self.environment / "Dockerfile")
        self.is_skilleval = files.exists(path / "task.json") and not builds
        self.withheld: set[Path] = set()  # Links that would have shown the agent an answer.
        self._is_benchflow = is_task_md(path / TASK_MD, files)
        own = _OF_BENCHFLOW if self._is_benchflow else ()
        # The names of what holds the answers.
        self.gold = (*GOLD, *(name for name in own if name != TASK_MD))
        self._private = [Path(os.path.realpath(path / name)) for name in (*PRIVATE, *own)]

    def is_private(self, real: Path) -> bool:
        """Whether a resolved path belongs to the grading of this task, or of anything else."""
        if is_labels_file(real.name) or any(map(real.is_relative_to, self._private)):
            return True
        if real.is_relative_to(self._real):
            return False
        return real.name == "evals.json" or any(
            (path.name in PRIVATE and (path.parent / "task.toml").exists())
            or (
                path.name in PRIVATE + _OF_BENCHFLOW
                and is_task_md(path.parent / TASK_MD, self.files)
            )
            for path in (real, *real.parents)
        )

    def visible(self, folder: Path) -> Bundle:
        """What the agent may have of `environment/`, a step's `workdir/` or a `tgt`'s files."""
        # A step's `workdir/` lies in the private `steps/`, and is open unless a link leads off.
        own = self._real / folder.relative_to(self.path)
        is_step = folder.is_relative_to(self.path / "steps")

        def withheld(path: Path, real: Path) -> bool:
            if not (is_step and real.is_relative_to(own)) and self.is_private(real):
                self.withheld.add(path)
                return True
            return _is_litter(path) or real == self.boundary / ".git"

        return dict(walk(folder, "", self.boundary, withheld)) if folder.is_dir() else {}

    def scripts(self, folder: Path) -> Bundle:
        """A `tests/` or `solution/`, less what a `.harborignore` in it leaves out."""

        def withheld(path: Path, _real: Path) -> bool:
            return _is_litter(path) or is_ignored(path, folder, self.files)

        # BenchFlow lets the variants of a task share them by links.
        boundary = self.boundary if self._is_benchflow else self._real
        return dict(walk(folder, "", boundary, withheld)) if folder.is_dir() else {}

    def build_context(self, folder: Path) -> Bundle:
        """A `tests/` with a Dockerfile, where a `.harborignore` does not count."""
        return dict(walk(folder, "", self._real, lambda path, _: _is_litter(path)))

    def whole(self) -> Bundle:
        def withheld(path: Path, real: Path) -> bool:
            return _is_litter(path) or real == self.boundary / ".git"

        return dict(walk(self.path, "", self.boundary, withheld))

    def skill_files(self, anywhere: bool) -> list[Path]:
        """Each SKILL.md under `environment/skills/`; failing that, `anywhere` in `environment/`."""
        folders = dict.fromkeys(
            (self.environment / name).parent
            for name in self.visible(self.environment)
            if name.rpartition("/")[2].lower() == "skill.md"
        )
        usual = [folder for folder in folders if folder.is_relative_to(self.environment / "skills")]
        chosen = usual or [folder for folder in folders if anywhere and folder != self.environment]
        outermost = (folder for folder in sorted(chosen) if set(chosen).isdisjoint(folder.parents))
        return [path for folder in outermost if (path := skill_file_in(folder, self.files))]


def _is_litter(path: Path) -> bool:
    return path.name in _LITTER or RUN_ID.fullmatch(path.name) is not None


def task_fingerprint(task_toml: Path, files: Files) -> Fingerprint:
    """Of task.toml's settings, the other files, and the skills. Never raises."""
    root = read_task(load(task_toml, files).text, task_toml.name).root
    settings = root.plain() if root else {}
    settings = {key: value for key, value in settings.items() if key not in _NOTES}
    if tgt := read_tgt(root):
        settings["metadata"] = [node and node.scalar for node in tgt]
    if isinstance(root, TaskDocument):
        settings["prompt"] = [root.prompt, *root.sections]
    case = value_digest(settings)
    try:
        rest = TaskFolder(task_toml.parent, files).whole()
        for name in (task_toml.name, "README.md"):
            rest.pop(name, None)
        skills = {name: rest.pop(name) for name in list(rest) if name.startswith(_SKILLS)}
        return Fingerprint(case, bundle_digest(rest, files), bundle_digest(skills, files))
    except (FixtureError, OSError):
        return Fingerprint(case, "", "")
