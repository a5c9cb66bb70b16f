"""Finds the tasks that the user named. A broken one is kept, so that it stays in the mean."""

import os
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
    for path in dict.fromkeys(Path(os.path.abspath(path)) for path in paths):
        own = path if kind_of(path) == "task" else path / "task.toml"
        if files.exists(own):
            alone.append(own)
        elif path.is_dir() and (below := _tasks_under(path)):
            groups.append(TaskGroup(path, below))
    parents = {task.parent.parent for task in alone}
    if len(alone) > 1 and len(parents) == 1:
        return [*groups, TaskGroup(parents.pop(), list(dict.fromkeys(alone)))]
    return [*groups, *(TaskGroup(task, [task]) for task in alone)]


def _tasks_under(folder: Path) -> list[Path]:
    found = [path for path in discover([folder]) if kind_of(path) == "task"]
    found += (
        instruction.with_name("task.toml")  # Lost, which must not raise the mean.
        for parent in {path.parents[1] for path in found}
        for instruction in parent.glob("*/instruction.md")
        if (instruction.parent / "tests/test.sh").exists()
        and not instruction.with_name("task.toml").exists()
    )
    homes = {path.parent for path in found}
    # One inside another task is that task's data.
    return sorted(path for path in found if homes.isdisjoint(path.parents[1:]))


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
    path = absolute(request.paths[0])
    path = path if path.name == "task.toml" else path / "task.toml"
    if not files.exists(path):
        raise InvalidInput(
            f"{request.paths[0]} is not a task; name one folder that holds a task.toml"
        )
    options = options_at(path, request.adding(agent=agent), files)
    return plan_tasks(path, [path], options, files, mistakes(TaskGroup(path, [path]), files))
