"""The image of a task's environment, built or pulled once for all the trials that wait for it."""

import asyncio
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from threading import Event

from skilldesk_grading.core.sandbox import SandboxSpec, TaskImage
from skilldesk_grading.core.threads import leave_on_cancel
from skilldesk_grading.sandbox.context import DOCKERFILE, text_of
from skilldesk_grading.sandbox.docker import engine, images
from skilldesk_grading.sandbox.docker.build import Build
from skilldesk_grading.sandbox.protocol import SandboxError


@dataclass(slots=True)
class _Shared:
    task: asyncio.Task[str]
    waiting: int = 0


_under_way: dict[object, _Shared] = {}


def has_own_image(world: TaskImage) -> bool:
    return bool(world.image) or text_of(world.context, DOCKERFILE) is not None


async def image_for(spec: SandboxSpec, world: TaskImage) -> str:
    """Its id. The work is given up when the last trial that waits for it is cancelled."""
    if not has_own_image(world):
        world = replace(world, image=spec.image or images.DEFAULT_IMAGE)
    source = world.image or (world.context, spec.network)
    key = (asyncio.get_running_loop(), source, world.build_timeout_s)
    if (shared := _under_way.get(key)) is None:
        work = _pull(world.image, world) if world.image else _build(world, spec.network)
        shared = _under_way[key] = _Shared(asyncio.create_task(work))
    shared.waiting += 1
    try:
        return await asyncio.shield(shared.task)
    finally:
        shared.waiting -= 1
        if not shared.waiting:
            del _under_way[key]
            shared.task.cancel()
            with suppress(SandboxError, asyncio.CancelledError):
                await shared.task


async def _pull(name: str, world: TaskImage) -> str:
    cancelled = Event()

    def pull() -> str:
        with closing(engine.connect()) as api:
            return images.find_image(api, name) or images.pull(api, name, lambda _: None, cancelled)

    try:
        async with asyncio.timeout(world.build_timeout_s):
            return await leave_on_cancel(pull, cancelled)
    except TimeoutError:
        raise SandboxError(f"Could not pull `{name}`: {_too_slow(world)}") from None


async def _build(world: TaskImage, network: bool) -> str:
    build = Build(world, network)
    try:
        async with asyncio.timeout(world.build_timeout_s):
            return await leave_on_cancel(build.run, build.cancelled)
    except TimeoutError:
        raise build.failure(_too_slow(world)) from None
    finally:
        build.hang_up()


def _too_slow(world: TaskImage) -> str:
    return f"it took more than {world.build_timeout_s:g} s (`build_timeout_sec`)"
