"""Finds the tasks that the user named. A broken one is kept, so that it stays in the mean."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.names import (
    BENCHFLOW_SCRIPTS,
    TASK_FILES,
    TASK_MD,
    TASK_TOML,
    task_file_in,
)
from skilldesk_server.commands.request import options_at
from skilldesk_server.commands.targets import errors_in, located
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.engine import check_file


class TaskGroup(NamedTuple):
    root: Path  # One task's task.toml, or the folder that was named.
    tasks: list[Path]

    def id_of(self, task: Path) -> str:
        alone = self.root == task
        return task.parent.name if alone else task.parent.relative_to(self.root).as_posix()


def task_groups(paths: Sequence[Path], files: Files) -> list[TaskGroup]:
    """Tasks named side by side, as by `tasks/*`, are one suite, like the folder that holds them."""
    alone, groups = [], []
    for path in dict.fromkeys(map(absolute, paths)):
        if own := _task_at(path, files):
            alone.append(own)
        elif path.is_dir() and (below := _tasks_under(path, files)):
            groups.append(TaskGroup(path, below))
    parents = {task.parent.parent for task in alone}
    if len(alone) > 1 and len(parents) == 1:
        return [*groups, TaskGroup(parents.pop(), list(dict.fromkeys(alone)))]
    return [*groups, *(TaskGroup(task, [task]) for task in alone)]


def _task_at(path: Path, files: Files) -> Path | None:
    """A file that is named counts, whatever lies beside it."""
    if path.name in TASK_FILES and not path.is_dir():
        return path if kind_of(path) == "task" and files.exists(path) else None
    return task_file_in(path, files)


def _tasks_under(folder: Path, files: Files) -> list[Path]:
    homes = {path.parent for path in discover([folder]) if kind_of(path) == "task"}
    found = [path for home in homes if (path := task_file_in(home, files))]
    found += (
        lost
        for parent in {home.parent for home in homes}
        for other in parent.iterdir()
        if not task_file_in(other, files) and (lost := _lost_file(other, files))
    )
    homes = {path.parent for path in found}
    # One inside another task is that task's data.
    return sorted(path for path in found if homes.isdisjoint(path.parents[1:]))


def _lost_file(folder: Path, files: Files) -> Path | None:
    """What a task's folder lacks, or has in no usable form. That must not raise the mean."""

    def has(*names: str) -> bool:
        return all(files.exists(folder / name) for name in names)

    if has("instruction.md", "tests/test.sh"):
        return folder / TASK_TOML
    is_lost = has(TASK_MD, "tests/test.sh") or any(map(has, BENCHFLOW_SCRIPTS))
    return folder / TASK_MD if is_lost else None


def chosen(group: TaskGroup, options: Options) -> TaskGroup:
    wanted = set(options.cases)
    return group._replace(tasks=[t for t in group.tasks if not wanted or group.id_of(t) in wanted])


def mistakes(group: TaskGroup, files: Files) -> dict[Path, InvalidInput]:
    """What keeps each task.toml from loading. Its other files are checked when it is planned."""
    found = {}
    for path in filter(files.exists, group.tasks):
        checked = check_file(path, files)
        errors = [f for f in errors_in(checked) if not f.rule.startswith("layout-")]
        if errors:
            found[path] = located(checked, errors)[0]
    return found


def plan_one(request: RunRequest, files: Files, agent: str) -> Plan:
    """The one task that `audit`, `materialize` or `grade` was given, as one trial."""
    path = _task_at(absolute(request.paths[0]), files)
    if path is None:
        raise InvalidInput(
            f"{request.paths[0]} is not a task; name one folder that holds a task.toml or a task.md"
        )
    options = options_at(path, request.adding(agent=agent), files)
    return plan_tasks(path, [path], options, files, mistakes(TaskGroup(path, [path]), files))
