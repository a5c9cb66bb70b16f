"""Chooses the files that a trial gets: the skill's own, and the case's input files."""

import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from skilldesk_schemas.files import RUNS_FOLDER, Files, as_on_disk, is_env_file, is_labels_file
from skilldesk_schemas.formats.assertions import Command
from skilldesk_schemas.formats.checkers import (
    as_fixture,
    brought_files,
    commands_of,
    hidden_sources,
)
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fixtures import (
    Fixture,
    FixtureError,
    Inline,
    destination,
    locate,
    outside_message,
)
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.triggers import is_trigger_file
from skilldesk_schemas.formats.web_sites import is_web_task_file
from skilldesk_schemas.gitignore import Repository
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.json_reader import read_json

MAX_FILES = 10_000
PLUGIN_MANIFEST = ".claude-plugin/plugin.json"
RUN_ID = re.compile(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d-\d{3}Z")

# A file or an empty folder on disk, or the bytes of an inline file; keyed by relative path.
Bundle = dict[str, Path | bytes]

_NOT_SHIPPED = frozenset({"node_modules", "__pycache__", ".DS_Store", ".git"})


class Withheld:
    """What a skill may not bring from the rest of its repository or plugin."""

    def __init__(self, root: Path, start: Path) -> None:
        """Both are resolved. The names of the folders around `start` say nothing about a file."""
        self._root, self._start, self._repository = root, start, Repository(root)
        where = "repository" if (root / ".git").exists() else "skill or its plugin"
        self.outside = f"it lies outside the {where}"

    def reason(self, path: Path) -> str | None:
        real = path.resolve()
        if not real.is_relative_to(self._root):
            return self.outside
        # A link may have such a name, or lead to one.
        for each in dict.fromkeys((real, path.parent.resolve() / path.name)):
            if not each.is_relative_to(self._root):
                continue
            for part in (each, *each.parents):
                if self._start.is_relative_to(part):
                    break
                if is_env_file(part.name):
                    return "it may hold secrets"
                if part.name in _NOT_SHIPPED:
                    return "it is not shipped with a skill"
                if _is_of_evals(part):
                    return "it belongs to evals"
            if self._repository.ignores(each):
                return "Git ignores it"
        return None


def _is_of_evals(path: Path) -> bool:
    return (
        path.name.lower() in ("evals", "evals.json")
        or _holds_answers(path)
        # skill-creator keeps its graded runs, and a copy of the skill, beside the skill.
        or (path.name.endswith("-workspace") and any(path.glob("iteration-*")))
    )


def skill_bundle(folder: Path, boundary: Path, files: Files) -> Bundle:
    """The skill's files without its evals. Dot-folders are left out, as they may hold skills."""
    bundle, _ = _own_files(folder, boundary)
    unsaved = folder / "SKILL.md"
    return {"SKILL.md": unsaved, **bundle} if unsaved in files.buffers else bundle


def ignored_files(folder: Path, boundary: Path) -> list[str]:
    """What the skill's bundle lacks only because Git ignores it."""
    return _own_files(folder, boundary)[1]


def _own_files(folder: Path, boundary: Path) -> tuple[Bundle, list[str]]:
    home = folder.resolve()
    # A disk that ignores case finds the suite in `Evals` too, so that is withheld as well.
    evals = [as_on_disk(Path(name), home).resolve() for name in ("evals", "evals.json")]
    beyond = cache(lambda: Withheld(boundary, home))
    repository, ignored = _shipping(home, boundary), []

    def withheld(path: Path, real: Path) -> bool:
        is_beyond = not real.is_relative_to(home) and real.is_relative_to(boundary)
        if (
            _is_not_shipped(path, real)
            or (real.name.lower() == "evals" and (real / "evals.json").exists())  # A nested one.
            or any(real.is_relative_to(place) for place in evals)
            or (is_beyond and path != folder / "SKILL.md" and beyond().reason(real) is not None)
        ):
            return True
        if repository and real.is_relative_to(home) and repository.ignores(real):
            ignored.append(path.relative_to(folder).as_posix())
            return True
        return False

    return dict(walk(folder, "", boundary, withheld)), ignored


def _shipping(home: Path, boundary: Path) -> Repository | None:
    """The repository through which the skill reaches its users. None if Git ignores all of it."""
    if not ((boundary / ".git").exists() and home.is_relative_to(boundary)):
        return None
    repository = Repository(boundary)
    return None if repository.ignores(home / "SKILL.md") else repository


def plugin_root(skill_folder: Path, boundary: Path, files: Files) -> Path | None:
    """The Claude Code plugin that would load this skill. It need not be in a repository."""
    in_repository = (boundary / ".git").exists()
    for root in (skill_folder, *skill_folder.parents):
        if in_repository and not root.resolve().is_relative_to(boundary):
            break
        if files.exists(root / PLUGIN_MANIFEST):
            listed = plugin_manifest(root, files).get("skills") or []
            names = ["skills", *(listed if isinstance(listed, list) else [listed])]
            places = {Path(os.path.normpath(root / str(name))) for name in names}
            loaded = skill_folder == root or places & {skill_folder, skill_folder.parent}
            return root if loaded else None
    return None


def plugin_manifest(root: Path, files: Files) -> dict[str, Any]:
    """Empty if it is damaged, which the client is left to find."""
    node = read_json(load(root / PLUGIN_MANIFEST, files).text).root
    return dict(node.plain()) if node and node.kind == "object" else {}


def plugin_bundle(root: Path, boundary: Path) -> Bundle:
    """The plugin's files, without anyone's evals or what Git ignores."""
    real_root = root.resolve()
    boundary = real_root if boundary.is_relative_to(real_root) else boundary
    rules = Withheld(boundary, real_root)

    def withheld(path: Path, _real: Path) -> bool:
        is_manifest = path == root / Path(PLUGIN_MANIFEST).parent
        return not is_manifest and (is_private_folder(path) or rules.reason(path) is not None)

    return dict(walk(root, "", boundary, withheld))


def is_private_folder(path: Path) -> bool:
    return path.is_dir() and (path.name.startswith(".") or (path / "pyvenv.cfg").exists())


def _is_not_shipped(path: Path, real: Path) -> bool:
    is_secret = path.is_file() and any(is_env_file(each.name) for each in (path, real))
    return path.name in _NOT_SHIPPED or is_secret or _holds_answers(real) or is_private_folder(path)


def fixture_bundle(case: Case, layout: Layout, files: Files) -> Bundle:
    """The workspace as the agent finds it. Raise `FixtureError` when it cannot be made."""
    return _bundle_of(case.fixtures, hidden_sources(case, layout, files), layout, files)


def checker_bundle(command: Command, layout: Layout, files: Files) -> Bundle:
    """What a `command` assertion lays over the outputs. May raise `FixtureError`."""
    return _bundle_of(map(as_fixture, brought_files(command, layout, files)), (), layout, files)


def checkers_bundle(case: Case, layout: Layout, files: Files) -> Bundle:
    """The files of all a case's checkers, for a digest."""
    bundles = (checker_bundle(command, layout, files) for command in commands_of(case))
    return {path: source for bundle in bundles for path, source in bundle.items()}


def _bundle_of(
    fixtures: Iterable[Fixture], hidden: Collection[Path], layout: Layout, files: Files
) -> Bundle:
    bundle: Bundle = {}

    def withheld(_path: Path, real: Path) -> bool:
        """A copied folder must not hand the checks to the agent, nor the skill to the baseline."""
        ours = (path for path in (layout.evals_path, layout.skill_path) if path)
        # A disk may ignore letter case.
        alike = (p for p in ours if real.name.lower() == p.name.lower() and p.exists())
        return real in hidden or _holds_answers(real) or any(map(real.samefile, alike))

    for fixture in fixtures:
        to = destination(fixture)
        if isinstance(fixture, Inline):
            bundle[to] = fixture.content.encode("utf-8", "replace")
            continue
        source = locate(fixture, layout, files)
        if source.is_dir():
            bundle.update(walk(source, to, layout.boundary, withheld))
            continue
        if is_labels_file(source.resolve().name):
            raise FixtureError("outside", f"`{fixture.source}` holds the answers; leave it out")
        into_folder = to == "." or any(path.startswith(f"{to}/") for path in bundle)
        bundle[join_path(to, source.name) if into_folder else to] = source
    return bundle


def _holds_answers(real: Path) -> bool:
    return (
        real.name in (RUNS_FOLDER, ".git")
        or is_labels_file(real.name)
        or is_trigger_file(real, Files())
        or is_web_task_file(real, Files())
        or f"{real.parent.name}/{real.name}".lower() in ("evals/evals.json", "evals/replay")
        or RUN_ID.fullmatch(real.name) is not None  # A run written with --output-dir.
    )


def join_path(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def walk(
    root: Path, to: str, boundary: Path, withheld: Callable[[Path, Path], bool]
) -> Iterator[tuple[str, Path]]:
    count = 0
    stack: list[tuple[Path, str, tuple[Path, ...]]] = [(root, to, (root.resolve(),))]
    while stack:
        folder, name, trail = stack.pop()
        children = sorted(folder.iterdir())
        if not children and name not in ("", "."):
            yield name, folder
        for path in children:
            if not (path.is_file() or path.is_dir()):
                continue  # A dangling link, a loop or a pipe has nothing to copy.
            real = path.resolve() if path.is_symlink() else trail[-1] / path.name
            if withheld(path, real) or real in trail:
                continue
            if not real.is_relative_to(boundary):
                raise FixtureError("outside", outside_message(str(path), boundary))
            count += 1
            if count > MAX_FILES:
                raise FixtureError(
                    "outside", f"`{root}` holds over {MAX_FILES:,} files, the limit; move some out"
                )
            if path.is_dir():
                stack.append((path, join_path(name, path.name), (*trail, real)))
            else:
                yield join_path(name, path.name), path
