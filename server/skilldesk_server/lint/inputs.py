"""Test input: the files that a suite stages for its cases, which may be broken on purpose."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from skilldesk_schemas.files import Files, listing
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.discovery import manifests_in, skill_in

if TYPE_CHECKING:
    from skilldesk_schemas.formats.evals import Suite

_FOR_TESTS = lazy(
    r"(?i)_*(evals|files|test-?data|(test[-_]?)?(fixture|input|sample|case)s?|tests?)_*"
)
_FIXTURES = lazy(r"(?i)_*((test[-_]?)?fixtures?|test[-_]?data)_*")
_TEMPLATE = lazy(r"(?i)[_.]*(skill[-_])?templates?")
# Where skill-creator keeps its runs' output and old copies of the skill.
_RUN_RECORD = lazy(r"iteration-\d+|skill-snapshot.*")
_SKILLS_OWN = ("scripts", "references", "agents", "hooks", ".claude-plugin", ".codex-plugin")


class Inputs(NamedTuple):
    """What one suite stages. Every path is absolute."""

    suite: Path
    skill: Path  # The folder of the skill that it tests.
    sources: tuple[Path, ...]  # Files and folders.

    def hold(self, path: Path) -> bool:
        """Whether it is test input. A case may also list the skill's own files, or a neighbour."""
        written = f"{path}{os.sep}"  # Strings are faster, and each keystroke asks every suite.
        above = (source for source in self.sources if written.startswith(f"{source}{os.sep}"))
        return path != self.suite and any(self._is_input(path, source) for source in above)

    def _is_input(self, path: Path, source: Path) -> bool:
        common = Path(os.path.commonpath([path.parent, self.suite.parent]))
        if "evals" in (common.name, common.parent.name) and not self.skill.is_relative_to(common):
            return True
        if self.suite.is_relative_to(source) or self.skill.is_relative_to(source):
            return False  # The whole project, which is no less real for being copied.
        start = self.skill if path.is_relative_to(self.skill) else common
        folders, parent = path.parent.relative_to(start).parts, start
        for name in folders[: len(source.parts) - len(start.parts)]:
            parent /= name
            is_skill = parent.parent.name == "skills" and skill_in(parent, Files())
            if _FOR_TESTS.fullmatch(name) and not is_skill:
                return True
        if start == self.skill:
            is_page = path.suffix == ".md" and path.name.lower() != "skill.md"
            return bool(folders) and not is_page and folders[0] not in (*_SKILLS_OWN, "skills")
        is_real = not folders or "skills" in (start.name, *folders) or folders[0] in _SKILLS_OWN
        return not is_real and not self._is_of_neighbour(path)

    def _is_of_neighbour(self, path: Path) -> bool:
        shelf = self.skill.parent
        if not path.is_relative_to(shelf):
            return False
        return skill_in(shelf / path.relative_to(shelf).parts[0], Files()) is not None


def is_specimen(path: Path, start: Path) -> bool:
    """Whether the folders from `start` down mark it as a fixture, a run's record or a template."""
    names, files, folder = path.parent.relative_to(start).parts, Files(), start
    is_skill = path.name == "SKILL.md"
    for depth, name in enumerate(names, 1):
        folder /= name
        if _FIXTURES.fullmatch(name) and not skill_in(folder, files):
            return True
        if folder.parent.name.endswith("-workspace") and _RUN_RECORD.fullmatch(name):
            return True
        if is_skill and name in ("assets", "templates", "evals") and skill_in(folder.parent, files):
            return True
        if is_skill and _TEMPLATE.fullmatch(name):
            # A skill or a plugin may have this name, and a project's template has real skills.
            is_real = folder.parent.name == "skills" or bool(manifests_in(folder, files))
            is_real = is_real or (folder == path.parent and _name_in(path, files) == name)
            if not is_real and not any(each.startswith(".") for each in names[depth:]):
                return True
    return False


def _name_in(skill: Path, files: Files) -> str | None:
    from skilldesk_schemas.formats.skill import read_skill

    return read_skill(load(skill, files).text).name


def inputs_of(path: Path, suite: Suite, files: Files) -> Inputs:
    """Of the suite at this absolute path."""
    from skilldesk_schemas.formats.fixtures import FixtureError, locate
    from skilldesk_schemas.formats.layout import layout_of

    if not suite.copied:
        return Inputs(path, path.parent, ())
    layout, sources = layout_of(path, suite.skill_name, files), set()
    for fixture in {(each.source, each.form): each for each in suite.copied}.values():
        with suppress(FixtureError, OSError, ValueError, RuntimeError):
            sources.add(locate(fixture, layout, files))
    skill = layout.skill_path.parent if layout.skill_path else layout.home
    return Inputs(path, skill, tuple(sorted(sources)))


def inputs_above(
    paths: Iterable[Path], files: Files, known: Container[Path] = ()
) -> Iterator[Inputs]:
    """Of the suites in the folders above these absolute paths, but for the `known` ones."""
    steps: dict[str, set[str]] = {}  # From each folder, the names on the way down.
    is_root = cache(lambda folder: os.path.lexists(os.path.join(folder, ".git")))
    for path in paths:
        folder = str(path)
        for depth in range(1, len(path.parts)):
            folder = os.path.dirname(folder)
            steps.setdefault(folder, set()).update(path.parts[-depth:])
            if is_root(folder):
                break
    for folder, names in steps.items():
        evals = os.path.join(folder, "evals")
        for home in (folder, evals, *(os.path.join(evals, name) for name in listing(evals))):
            written = os.path.join(home, "evals.json")
            if not (files.buffers or os.path.exists(written)):  # A `Path` is slow to make.
                continue
            if (path := Path(written)) in known or not files.exists(path):
                continue
            text = load(path, files).text
            if any(name in text or not name.isascii() for name in names):
                from skilldesk_schemas.formats.evals import read_evals

                yield inputs_of(path, read_evals(text), files)
