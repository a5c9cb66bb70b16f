"""Finds the skill that an `evals.json` tests, and the `evals.json` of a skill."""

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import RUNS_FOLDER, Files, listing, repository_root
from skilldesk_schemas.syntax.decode import load

_NESTED_SKILLS = ("*", "*/*", "*/skills/*")


class _Paths(NamedTuple):
    evals_path: Path
    skill_path: Path | None  # The SKILL.md.


class Layout(_Paths):  # A subclass, since a named tuple has no room for a cached property.
    """Where a suite and its skill are on disk."""

    @cached_property
    def home(self) -> Path:
        """The folder that holds `evals/`: nearly always the skill's own."""
        return _home_of(self.evals_path)

    @property
    def runs_folder(self) -> Path:
        # Suites kept as `evals/<skill>/evals.json` share a home, and often their case ids.
        own = self.evals_path.parent.name if _is_one_of_many(self.evals_path) else ""
        return self.home / RUNS_FOLDER / own

    @cached_property
    def boundary(self) -> Path:
        """The folder that fixtures must stay inside: the repository, or without one `home`."""
        home = self.home.resolve()
        return repository_root(home) or home

    @cached_property
    def folders(self) -> tuple[Path, ...]:
        """The suite's own: `home`, the skill's and that of `evals.json`, each once."""
        skill = [self.skill_path.parent] if self.skill_path else []
        return tuple(dict.fromkeys([self.home, *skill, self.evals_path.parent]))


def skill_file_in(folder: Path, files: Files) -> Path | None:
    found = [path for path in (folder / "SKILL.md", folder / "skill.md") if files.exists(path)]
    if len(found) > 1:  # On a disk that ignores case they are one file, which has one name.
        names = listing(folder)
        found = [path for path in found if path.name in names] or found
    return found[0] if found else None


def evals_for(skill_folder: Path, files: Files) -> Path | None:
    own = (skill_folder / "evals" / "evals.json", skill_folder / "evals.json")
    return next(filter(files.exists, own), None) or _suite_above(skill_folder, files)


def _suite_above(skill_folder: Path, files: Files) -> Path | None:
    for home in skill_folder.parents[:3]:
        for path in (home / "evals" / skill_folder.name, home / "evals"):
            if files.exists(path := path / "evals.json"):
                name = _stated_name(path, r'"skill(?:_name)?"\s*:\s*"([^"]+)"', files)
                skill = layout_of(path, name, files).skill_path
                if skill and skill.parent == skill_folder:
                    return path
    return None


def _stated_name(path: Path, pattern: str, files: Files) -> str | None:
    """The name that a pattern finds in a file, which is cheaper than parsing it."""
    found = re.search(pattern, load(path, files).text)
    return found[1] if found else None


def layout_of(evals_path: Path, skill_name: str | None, files: Files) -> Layout:
    home, name = _home_of(evals_path), skill_name or evals_path.parent.name
    if own := skill_file_in(home, files):
        return Layout(evals_path, own)
    skill = _nested_skill(home, name)
    if skill and _is_one_of_many(evals_path):
        # If this suite's skill is missing, do not pair it with another that is there.
        stated = _stated_name(skill, r"(?m)^name:\s*[\"']?([^\s\"']+)", files)
        if {name, evals_path.parent.name}.isdisjoint({skill.parent.name, stated}):
            skill = None
    return Layout(evals_path, skill)


def _is_one_of_many(evals_path: Path) -> bool:
    return evals_path.parent.name != "evals" and evals_path.parent.parent.name == "evals"


def _home_of(evals_path: Path) -> Path:
    # Some repositories keep one suite a skill, as `evals/<skill>/evals.json`.
    evals = next((folder for folder in evals_path.parents[:2] if folder.name == "evals"), None)
    return evals.parent if evals else evals_path.parent


def _nested_skill(home: Path, name: str) -> Path | None:
    """With `evals/` at a repository's root, the skill is in a folder below."""
    try:
        found = {
            path.resolve(): path
            for pattern in reversed(_NESTED_SKILLS)
            for path in sorted(home.glob(f"{pattern}/SKILL.md"))
            if path.relative_to(home).parts[0] not in ("evals", RUNS_FOLDER, "node_modules")
        }
    except (OSError, RuntimeError):
        return None
    named = [path for path in found.values() if path.parent.name == name]
    choices = named or list(found.values())
    return min(choices, key=lambda path: len(path.parts)) if named or len(choices) == 1 else None
