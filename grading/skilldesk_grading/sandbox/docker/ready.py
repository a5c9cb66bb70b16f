"""Prepares a run for containers: removes stale ones, then pulls, pins and tests the image."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.core.threads import finish_in_thread, leave_on_cancel
from skilldesk_grading.sandbox.docker import engine
from skilldesk_grading.sandbox.docker.images import DEFAULT_IMAGE, find_image, pull
from skilldesk_grading.sandbox.docker.sandbox import open_container
from skilldesk_grading.sandbox.protocol import SandboxError

if TYPE_CHECKING:
    from docker import APIClient


async def make_ready(spec: SandboxSpec, report: Callable[[str], None]) -> SandboxSpec:
    """The spec with the image's id, so that a tag that moves cannot change a run half way."""
    name = spec.image or DEFAULT_IMAGE
    try:
        with closing(await finish_in_thread(engine.connect)) as api:
            await finish_in_thread(lambda: engine.sweep(api))
            if spec.task_image:  # Each trial gets its task's image, and reports its own failure.
                return spec
            if (image := await finish_in_thread(lambda: find_image(api, name))) is None:
                report(f"Pulling {name}")
                image = await _pull(api, name, report)
    except SandboxError as error:
        raise Unavailable(
            f"{error}. Check the engine, its network and `--image`.", ("image",)
        ) from None
    spec = replace(spec, image=image)
    try:
        await _try(spec)
    except SandboxError as error:
        raise Unavailable(
            f"Cannot use the image `{name}`. {error}. "
            "Give `--image` one that has bash, coreutils, find, grep and tar.",
            ("image",),
        ) from None
    return spec


async def _pull(api: "APIClient", name: str, report: Callable[[str], None]) -> str:
    loop, cancelled = asyncio.get_running_loop(), Event()

    def relay(line: str) -> None:
        loop.call_soon_threadsafe(report, line)

    return await leave_on_cancel(lambda: pull(api, name, relay, cancelled), cancelled)


async def _try(spec: SandboxSpec) -> None:
    async with open_container(spec) as box:
        await box.put([File("probe", b"probe")])
        item = (await box.snapshot(box.workspace)).items.get("probe")
        if item is None or item.content != b"probe":
            raise SandboxError("A file did not come back from it")
