"""Starts a request's command, which completes it with a repository's settings or a stored run."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.events import Ended, Listener
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_schemas.files import Files
from skilldesk_schemas.results.staged import COMMANDS, command_of
from skilldesk_schemas.results.stored import UnreadableRun, read_plan
from skilldesk_server.lint.config_loader import config_for


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    """Raise one of `REFUSALS` before any work, or run until done or cancelled."""
    command = import_module(f"{__package__}.{request.command}")
    ended: Ended = await command.start(request, files, listener, cancel)
    return ended


def repository_settings(path: Path, files: Files) -> dict[str, Any]:
    """What the skilldesk.toml nearest to `path` says about runs, by each flag's name."""
    config = config_for(path, files)
    if config.error:
        place = Place(config.path) if config.path else None
        raise InvalidInput(f"{config.path}: {config.error}", place=place)
    return {"model": config.model, "judge-model": config.judge_model, **config.limits}


def options_at(path: Path, request: RunRequest, files: Files) -> Options:
    return request.options(repository_settings(path, files))


def with_targets(request: RunRequest, wanted: str) -> RunRequest:
    """`--resume` may stand before the skill, or with a run that knows its own skill."""
    resume, paths = request.given.get("resume"), request.paths
    if isinstance(resume, str) and not paths:
        paths, resume = (str(absolute(resume)),), True
    if resume is True and len(paths) == 1 and Path(paths[0], "run.json").exists():
        resume = paths[0]
        try:
            source = read_plan(absolute(resume)).source
        except UnreadableRun as error:
            raise InvalidInput(str(error)) from None
        paths = (str(source),) if source else ()
    if isinstance(resume, str):
        _require_own(resume, request.command)
    if not paths:
        raise InvalidInput(f"name {wanted}")
    return replace(request.adding(resume=resume) if resume else request, paths=paths)


def _require_own(folder: str, command: str) -> None:
    with suppress(UnreadableRun):  # Planning says what is wrong with it.
        run = read_plan(absolute(folder))
        if command_of(run) != command and (run.is_staged or command in COMMANDS.values()):
            raise InvalidInput(f"`skilldesk {command_of(run)}` began run {run.id}; use that")
