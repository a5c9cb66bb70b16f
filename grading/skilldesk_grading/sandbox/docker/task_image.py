"""Builds or pulls a task's image, once for all the trials that wait for it."""

import asyncio
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from threading import Event

from skilldesk_grading.core.sandbox import SandboxSpec, TaskImage
from skilldesk_grading.core.threads import leave_on_cancel
from skilldesk_grading.sandbox.docker import engine, images
from skilldesk_grading.sandbox.docker.build import Build
from skilldesk_grading.sandbox.dockerfile.context import DOCKERFILE, text_of
from skilldesk_grading.sandbox.protocol import SandboxError


@dataclass(slots=True)
class _PendingImage:
    task: asyncio.Task[str]
    waiting: int = 0


_pending: dict[object, _PendingImage] = {}


def has_own_image(task_image: TaskImage) -> bool:
    return bool(task_image.image) or text_of(task_image.context, DOCKERFILE) is not None


async def image_for(spec: SandboxSpec, task_image: TaskImage) -> str:
    """The image's id. The build or pull is cancelled with the last trial that waits for it."""
    if not has_own_image(task_image):
        task_image = replace(task_image, image=spec.image or images.DEFAULT_IMAGE)
    source = task_image.image or (task_image.context, spec.network)
    key = (asyncio.get_running_loop(), source, task_image.build_timeout_s)
    if (shared := _pending.get(key)) is None:
        work = (
            _pull(task_image.image, task_image)
            if task_image.image
            else _build(task_image, spec.network)
        )
        shared = _pending[key] = _PendingImage(asyncio.create_task(work))
    shared.waiting += 1
    try:
        return await asyncio.shield(shared.task)
    finally:
        shared.waiting -= 1
        if not shared.waiting:
            del _pending[key]
            shared.task.cancel()
            with suppress(SandboxError, asyncio.CancelledError):
                await shared.task


async def _pull(name: str, task_image: TaskImage) -> str:
    cancelled = Event()

    def pull() -> str:
        with closing(engine.connect()) as api:
            return images.find_image(api, name) or images.pull(api, name, lambda _: None, cancelled)

    try:
        async with asyncio.timeout(task_image.build_timeout_s):
            return await leave_on_cancel(pull, cancelled)
    except TimeoutError:
        raise SandboxError(f"Could not pull `{name}`: {_too_slow(task_image)}") from None


async def _build(task_image: TaskImage, network: bool) -> str:
    build = Build(task_image, network)
    try:
        async with asyncio.timeout(task_image.build_timeout_s):
            return await leave_on_cancel(build.run, build.cancelled)
    except TimeoutError:
        raise build.failure(_too_slow(task_image)) from None
    finally:
        build.hang_up()


def _too_slow(task_image: TaskImage) -> str:
    return f"it took more than {task_image.build_timeout_s:g} s (`build_timeout_sec`)"
