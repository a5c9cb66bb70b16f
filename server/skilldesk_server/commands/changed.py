"""`--changed`: which skills and tasks a change touches."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.text import listed
from skilldesk_grading.core.values import absolute
from skilldesk_grading.kinds.git import Git
from skilldesk_grading.summary.triggers import listing_digest
from skilldesk_schemas.files import RUNS_FOLDER, Files, is_labels_file, repository_root
from skilldesk_schemas.formats.bundle import (
    RUN_ID,
    Withheld,
    plugin_bundle,
    plugin_root,
    skill_bundle,
)
from skilldesk_schemas.formats.checkers import as_fixture, commands_of
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fixtures import Copied, FixtureError, bases
from skilldesk_schemas.formats.layout import Layout, skill_file_in
from skilldesk_schemas.formats.shared import shared_files
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.decode import load


def with_swallowed_path(request: RunRequest) -> RunRequest:
    """In `run --changed .` the flag has taken the path for its ref."""
    word = request.given.get("changed")
    if not (isinstance(word, str) and os.path.exists(word)):
        return request
    if request.paths and Git(_folder_of(request.targets[0]), "changed", word).find_commit():
        return request
    return replace(request.adding(changed=True), paths=(word, *request.paths))


class Change:
    """What differs from the ref, in the repositories that hold the paths which the user named."""

    def __init__(self, targets: Iterable[Path], options: Options, files: Files) -> None:
        self._ref, self._options = str(options.changed), options
        self._targets = [path.resolve() for path in targets]
        self._paths: set[Path] = set()
        self._notes: list[str] = []
        self._touched: dict[Path, bool] = {}
        self._relisted: set[Path] = set()  # Skills whose name or description changed.
        self._tested: set[Path] = set()  # The folders of the skills and tasks asked about.
        self._known: dict[Path, bool] = {}
        folders = map(_folder_of, self._targets)
        for root in dict.fromkeys(repository_root(folder) or folder for folder in folders):
            self._paths |= self._changed_in(Git(root, "changed", self._ref).at_top())
        self._above = {folder for path in self._paths for folder in path.parents}
        self._deleted = {p for p in self._paths | self._above if not os.path.lexists(p)}
        # As empty buffers, deleted files are still found by what names them.
        self._files = Files({**dict.fromkeys(self._deleted, ""), **files.buffers})

    def _changed_in(self, git: Git) -> set[Path]:
        commit = git.commit()
        # What the base has gained since the branch left it is no part of the change.
        fork = git.attempt("merge-base", commit, "HEAD").stdout.decode().strip()
        if not fork:
            self._notes.append(
                f"This clone does not show where HEAD left {self._ref}, so every difference "
                "between the two counts as a change. `git fetch --unshallow` gets the history."
            )
        paths = {
            path
            for path in git.differing(fork or commit)
            if not any(
                part == RUNS_FOLDER or RUN_ID.fullmatch(part) or is_labels_file(part)
                for part in path.relative_to(git.folder).parts
            )
        }
        for path in (path for path in paths if path.name.lower() == "skill.md"):
            name = f"{fork or commit}:{path.relative_to(git.folder).as_posix()}"
            then = git.attempt("cat-file", "blob", name).stdout.decode("utf-8-sig", "replace")
            if _listing(then) != _listing(load(path, Files()).text):
                self._relisted.add(path.parent)
        return paths

    def touches_task(self, task_toml: Path) -> bool:
        self._tested.add(task_toml.parent)
        return self._record(task_toml, self._reaches(task_toml.parent))

    def touches_suite(self, layout: Layout, cases: Iterable[Case]) -> bool:
        inputs = (path for case in cases for path in _inputs(case, layout))
        found = self._reaches_skill(layout, *self._options.extra_skills, *inputs)
        return self._record(layout.evals_path, found)

    def touches_triggers(self, layout: Layout) -> bool:
        """A rival takes queries by its description, whatever else it holds."""
        shelf = layout.skill_path.parent.parent.resolve() if layout.skill_path else None
        extras = [path.resolve() for path in self._options.extra_skills]
        by_rival = any(
            folder.parent == shelf or any(map((folder / "SKILL.md").is_relative_to, extras))
            for folder in self._relisted
        )
        return self._record(layout.evals_path, by_rival or self._reaches_skill(layout))

    def _reaches_skill(self, layout: Layout, *more: Path) -> bool:
        own = layout.evals_path.parent
        places = [own if "evals" in own.parts[-2:] else layout.evals_path, *more]
        skill = layout.skill_path or skill_file_in(layout.home.resolve(), self._files)
        if skill:
            places.append(skill.parent)
            self._tested.add(skill.parent)
        return any(map(self._reaches, dict.fromkeys(places))) or bool(
            layout.skill_path and self._reaches_shared(layout.skill_path.parent, layout.boundary)
        )

    def _record(self, source: Path, touched: bool) -> bool:
        self._touched[source] = touched
        return touched

    def notes(self) -> list[Note]:
        touched, total = sum(self._touched.values()), len(self._touched)
        outcome = (
            f"The change since {self._ref} touches {touched} of the {total} here."
            if touched
            else f"No change since {self._ref} touches anything to run here, so nothing was run."
        )
        notes = [*self._notes, *([] if 0 < touched == total else [outcome])]
        if untested := self._untested():
            notes.append(f"Changed, but with nothing to run: {listed(untested)}.")
        return list(map(Note, notes))

    def nothing_to_run(self, listener: Listener) -> Ended:
        for note in self.notes():
            listener(note)
        return Ended((), 0)

    def _untested(self) -> list[str]:
        disk, tested = Files(), {folder.resolve() for folder in self._tested}
        return sorted(
            folder.name
            for folder in self._above
            if any(map(folder.is_relative_to, self._targets))
            and "evals" not in folder.parts
            and skill_file_in(folder, disk)
            and not any(map(folder.is_relative_to, tested))
            and not self._options.skills
        )

    def _differs(self, path: Path) -> bool:
        """Git names only the top of a changed submodule or link, so what is around it counts."""
        if path not in self._known:
            real = Path(os.path.realpath(path))
            steps = {step for end in (path, real) for step in (end, *end.parents)}
            self._known[path] = real in self._above or any(
                Path(os.path.realpath(step.parent), step.name) in self._paths for step in steps
            )
        return self._known[path]

    def _reaches(self, place: Path) -> bool:
        """Whether it changed, or anything in it, or what a link in it leads to."""
        return bool(self._paths) and any(map(self._differs, (place, *_links_in(place))))

    def _reaches_shared(self, folder: Path, boundary: Path) -> bool:
        if not self._paths:
            return False
        try:
            own = skill_bundle(folder, boundary, self._files)
            shared = shared_files(folder, own, boundary, self._files)
            used, whole = [*own.values(), *shared.files.values()], [*shared.folders]
            if self._options.loads_plugins and (
                plugin := plugin_root(folder, boundary, self._files)
            ):
                used += plugin_bundle(plugin, boundary).values()
                whole.append(plugin)
        except (FixtureError, OSError):
            # It cannot run, and the change is not to blame: its own files are as before.
            return False
        withheld = Withheld(shared.root, folder.resolve())
        whole = [each.resolve() for each in whole]
        return any(self._differs(path) for path in used if isinstance(path, Path)) or any(
            any(map(path.is_relative_to, whole)) and not withheld.reason(path)
            for path in self._deleted
        )


def change_of(request: RunRequest, files: Files) -> Change | None:
    options = request.options()
    return Change(request.targets, options, files) if options.changed else None


def _listing(text: str) -> tuple[str, bool]:
    skill = read_skill(text.replace("\r\n", "\n"))
    return listing_digest(skill), skill.model_invocable


def _folder_of(path: Path) -> Path:
    return next(each for each in (absolute(path), *absolute(path).parents) if each.is_dir())


def _inputs(case: Case, layout: Layout) -> Iterator[Path]:
    """Its fixtures and checkers, and the likelier places from which one may have been deleted."""
    for variant in filter(None, (case, case.tgt)):
        checkers = (as_fixture(name) for each in commands_of(variant) for name in each.files)
        for fixture in (*variant.fixtures, *checkers):
            if not isinstance(fixture, Copied) or not fixture.source or "\0" in fixture.source:
                continue
            for base in bases(fixture, layout):
                yield (path := absolute(base / fixture.source.replace("\\", "/")))
                if os.path.exists(path):
                    break


def _links_in(top: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(top):
        yield from filter(Path.is_symlink, (Path(folder, name) for name in (*folders, *names)))
        folders[:] = (n for n in folders if n not in (".git", "node_modules", RUNS_FOLDER))
