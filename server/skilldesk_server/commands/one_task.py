"""What `audit`, `materialize` and `grade` share: one task, planned as one trial."""

import argparse
import asyncio
from collections.abc import Coroutine
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.engine.scheduler import unless_cancelled
from skilldesk_grading.kinds.tasks.plan import plan_tasks
from skilldesk_schemas.files import Files
from skilldesk_server.commands import flags
from skilldesk_server.commands.start import cancel_on_signals
from skilldesk_server.commands.task_targets import TaskGroup, mistakes
from skilldesk_server.lint.config_loader import config_for

_T = TypeVar("_T")


def add_folder_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--task-dir", required=True, type=Path, metavar="T", help="the folder with task.toml")
    add("--workspace", required=True, type=Path, metavar="W", help="where the agent works")


def plan_one(written: Path, args: argparse.Namespace, files: Files, agent: str) -> Plan:
    path = flags.absolute(str(written))
    path = path if path.name == "task.toml" else path / "task.toml"
    if not files.exists(path):
        raise InvalidInput(f"{written} is not a task; name one folder that holds a task.toml")
    options = replace(flags.options_from(args, config_for(path, files)), agent=agent)
    return plan_tasks(path, [path], options, files, mistakes(TaskGroup(path, [path]), files))


async def until_cancelled(work: Coroutine[Any, Any, _T], cancel: asyncio.Event) -> _T | None:
    """A signal lets the sandbox close."""
    cancel_on_signals(cancel)
    return await unless_cancelled(work, cancel)
