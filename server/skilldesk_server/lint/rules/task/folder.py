"""Which files of a task's folder Harbor uses, given its settings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skilldesk_schemas.formats.task import Task
from skilldesk_schemas.formats.task_values import step_name_problem
from skilldesk_schemas.syntax.nodes import Node, Span
from skilldesk_server.lint.rule import LintFile
from skilldesk_server.lint.rules.task.tables import tables

TOP = Span(0, 0)  # Where a finding goes when no key of task.toml is at fault.
BUILD_FILES = ("Dockerfile", "docker-compose.yaml")
_MAX_ENTRIES = 2_000  # Tests may come with large data sets, and rules run on each keystroke.


@dataclass(frozen=True, slots=True)
class Stage:
    """One round of instruction and grading: a step, or the whole of a task that has none."""

    folder: Path
    span: Span
    scripts: tuple[Path, ...]  # Where its test script may be, the preferred place first.
    has_own_image: bool  # A separate verifier whose image holds the tests.


def stages(file: LintFile[Task]) -> list[Stage]:
    root, folder = file.root, file.path.parent
    if root is None:
        return []
    steps = root.get("steps")
    if not steps or (steps.kind == "array" and not steps.items):
        return [_stage(file, TOP, [(root, folder)])]
    found = []
    for step in tables(root, "steps"):
        name = step.node.get("name")
        if name and name.kind == "string" and not step_name_problem(name.scalar):
            levels = [(step.node, folder / "steps" / name.scalar), (root, folder)]
            found.append(_stage(file, name.span, levels))
    return found


def _stage(file: LintFile[Task], span: Span, levels: list[tuple[Node, Path]]) -> Stage:
    """`levels` holds settings with their folder: the step's, if any, and then the task's."""
    system, has_own_image = setting(file.root, "environment", "os"), False
    modes = (_verifier_mode(table) for table, _ in levels)
    if next(filter(None, modes), None) == "separate":
        systems = (setting(table, "verifier", "environment", "os") for table, _ in levels)
        system = next(filter(None, systems), system)
        has_own_image = any(
            setting(table, "verifier", "environment", "docker_image")
            or any(file.files.exists(folder / "tests" / name) for name in BUILD_FILES)
            for table, folder in levels
        )
    script = "test.bat" if (system or "").lower() == "windows" else "test.sh"
    scripts = tuple(folder / "tests" / script for _, folder in levels)
    return Stage(levels[0][1], span, scripts, has_own_image)


def _verifier_mode(table: Node) -> str | None:
    verifier = table.get("verifier")
    implied = "separate" if verifier and verifier.entry("environment") else None
    return setting(table, "verifier", "environment_mode") or implied


def setting(table: Node | None, *keys: str) -> str | None:
    for key in keys[:-1]:
        table = table.get(key) if table else None
    return table.string(keys[-1]) if table else None


def script_of(file: LintFile[Task], stage: Stage) -> Path | None:
    present = (path for path in stage.scripts if file.files.exists(path))
    return next((path for path in present if not os.path.isdir(path)), None)


def named(file: LintFile[Task], path: Path) -> str:
    """The path from the task's folder, in backticks for a message."""
    return f"`{path.relative_to(file.path.parent).as_posix()}`"


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except (OSError, ValueError):
        return []


def walk(folder: Path) -> Iterator[os.DirEntry[str]]:
    """What lies under `folder`, the shallowest first. Links are not followed."""
    queue = entries_of(folder)
    for count, entry in enumerate(queue):
        if count == _MAX_ENTRIES:
            return
        yield entry
        if len(queue) < _MAX_ENTRIES and entry.is_dir(follow_symlinks=False):
            queue += entries_of(Path(entry.path))
