"""What a file's findings depend on, so that a change rechecks only what it can affect."""

import os
import stat
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.checkers import as_fixture, commands_of
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, bases
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.formats.plugin import plugin_roots, rooted_paths
from skilldesk_schemas.formats.skill import Skill, linked, written_paths
from skilldesk_schemas.formats.skillshift import RECEIPT_FILE, Submission
from skilldesk_schemas.formats.tasks.names import BENCHFLOW_SCRIPTS
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.syntax.markdown import Link
from skilldesk_server.lint.config import CONFIG_FILE
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.inputs import Inputs, inputs_of

_MAX_SAME_NAME = 16  # With more skills of one name than this, a change rechecks none of them.
_TASK_FILES = (
    "instruction.md",
    "environment/Dockerfile",
    "environment/docker-compose.yaml",
    "tests/test.sh",
    "solution/solve.sh",
    *BENCHFLOW_SCRIPTS,
)


@dataclass(frozen=True, slots=True)
class Dependencies:
    """The paths that one file's findings depend on, and their state when it was checked."""

    # Shared strings, which take a fraction of the memory of paths. A folder covers all it holds.
    paths: tuple[str, ...]
    stamp: int  # A hash of those paths' sizes and times at the check.
    name: str | None  # For a skill, its skills folder and its name, to find duplicates.
    inputs: Inputs | None  # For a suite.

    def including(self, *more: Path) -> "Dependencies":
        paths = (*self.paths, *(each for each in map(str, more) if each not in self.paths))
        return replace(self, paths=paths, stamp=hash(tuple(map(state_of, paths))))

    def are_stale(self, state: Callable[[str], object]) -> bool:
        return self.stamp != hash(tuple(map(state, self.paths)))


def dependencies_of(checked: Checked, files: Files) -> Dependencies:
    path, document = checked.path, checked.document
    configs = (os.path.join(folder, CONFIG_FILE) for folder in path.parents)
    named = (str(path), *configs, *map(str, _named_by(checked, files)))
    paths = tuple({sys.intern(os.path.normpath(each)) for each in named})
    name = None
    if isinstance(document, Skill) and document.name:
        shelf = next((f for f in path.parents[1:3] if f.name == "skills"), path.parent.parent)
        name = f"{shelf}/{document.name}"
    inputs = inputs_of(path, document, files) if isinstance(document, Suite) else None
    return Dependencies(paths, hash(tuple(map(state_of, paths))), name, inputs)


def state_of(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return stat.S_ISDIR(status.st_mode) or (status.st_mtime_ns, status.st_size, status.st_mode)


def _named_by(checked: Checked, files: Files) -> Iterator[Path | str]:
    path, document = checked.path, checked.document
    kind, home = checked.place or (None, path.parent)
    if kind in ("skill", "page") and "CLAUDE_PLUGIN_" in checked.text:
        for root in plugin_roots(home, files):
            yield from (root / each.path for each in rooted_paths(checked.text))
    if kind == "page" and isinstance(document, Skill):
        # Not its whole folder, or a keystroke in one page would check all the others again.
        named = _maybe_named(document)
        yield from (os.path.join(start, each) for start in {home, path.parent} for each in named)
    elif kind in ("script", "openai", "plugin", "hooks"):
        yield home / "SKILL.md" if kind == "script" else home
    elif isinstance(document, Skill):
        yield path.parent
        yield from map(partial(os.path.join, path.parent), _maybe_named(document))
    elif isinstance(document, Suite | Triggers):
        layout = layout_of(path, document.skill_name, files)
        yield from (layout.home, layout.skill_path or layout.home / "SKILL.md")
        copied = _copied(document) if isinstance(document, Suite) else []
        starts = {form: bases(each, layout) for form, each in {c.form: c for c in copied}.items()}
        for fixture in {(each.source, each.form): each for each in copied}.values():
            yield from (base / fixture.source.replace("\\", "/") for base in starts[fixture.form])
    elif isinstance(document, Submission):
        yield path.with_name(RECEIPT_FILE)
    elif kind_of(path) == "task":
        yield path.parent
        # The folder covers these, but polling looks only at what is named.
        yield from (path.parent / name for name in _TASK_FILES)


def _copied(suite: Suite) -> list[Copied]:
    commands = (command for case in suite.cases for command in commands_of(case))
    return [*suite.copied, *(as_fixture(name) for command in commands for name in command.files)]


def _maybe_named(skill: Skill) -> set[str]:
    """The paths that a skill may refer to. It may list too many, which is cheaper than parsing."""
    links: list[Link] = []

    def note(link: Link) -> bool:
        links.append(link)
        return False

    if skill.markdown.may_link(note):
        links += skill.markdown.links
    return {each.path for each in (*map(linked, links), *written_paths(skill)) if each}


class Dependents:
    """An index from a path or a skill's name to the files whose findings depend on it."""

    def __init__(self) -> None:
        self.needs: dict[Path, Dependencies] = {}
        self._by_path: defaultdict[str, set[Path]] = defaultdict(set)
        self._by_name: defaultdict[str, set[Path]] = defaultdict(set)

    def record(self, path: Path, needs: Dependencies | None) -> set[Path]:
        """Store or, with None, forget a file's dependencies. Returns the skills to check again."""
        old = self.needs.pop(path, None)
        if old:
            for index, key in self._places(old):
                index[key].discard(path)
                if not index[key]:
                    del index[key]
        if needs:
            self.needs[path] = needs
            for index, key in self._places(needs):
                index[key].add(path)
        names = {old.name if old else None} ^ {needs.name if needs else None}
        groups = (self._by_name.get(name, ()) for name in names if name)
        namesakes = {other for group in groups if len(group) <= _MAX_SAME_NAME for other in group}
        return namesakes - {path}

    def on_file(self, changed: Path) -> set[Path]:
        above = map(str, (changed, *changed.parents))
        return {path for key in above for path in self._by_path.get(key, ())}

    def on_any(self, changed: Iterable[Path]) -> set[Path]:
        """The files that depend on these paths or on anything under them, if they are folders."""
        keys, found = sorted(self._by_path), set()
        for path in changed:
            found |= self.on_file(path)
            prefix = os.path.join(path, "")
            for key in keys[bisect_left(keys, prefix) : bisect_left(keys, prefix + "\U0010ffff")]:
                found |= self._by_path[key]
        return found

    def _places(self, needs: Dependencies) -> Iterator[tuple[dict[str, set[Path]], str]]:
        yield from ((self._by_path, key) for key in needs.paths)
        if needs.name:
            yield self._by_name, needs.name
