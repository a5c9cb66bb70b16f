"""The `Sandbox` protocol implemented with a container, and preparing its image for a run."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, closing
from dataclasses import replace
from shlex import quote
from threading import Event
from typing import TYPE_CHECKING

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.sandbox import SKILLS, File, SandboxSpec, Snapshot
from skilldesk_grading.core.threads import finish_in_thread, leave_on_cancel
from skilldesk_grading.sandbox.docker import transfer
from skilldesk_grading.sandbox.docker.container import Container, Exec
from skilldesk_grading.sandbox.docker.engine import DEFAULT_IMAGE, connect, find_image, pull, sweep
from skilldesk_grading.sandbox.docker.task_image import image_for
from skilldesk_grading.sandbox.protocol import HeadAndTail, Limit, SandboxError, Serve, parts_of
from skilldesk_grading.sandbox.scripted import BashJob, BashSandbox

if TYPE_CHECKING:
    from docker import APIClient

_TRANSFER_TIMEOUT_S = 300


class DockerSandbox(BashSandbox):
    skills_folder = SKILLS

    def __init__(self, container: Container) -> None:
        self._container = container
        self.workspace = container.image.workdir

    async def put(self, files: Iterable[File]) -> None:
        script, archive = await finish_in_thread(
            lambda: transfer.staging(files, self.workspace, self._container.links)
        )
        await self._transfer("stage files", script, archive, 1)

    async def program(self, name: str) -> list[str]:
        raise Unavailable(f"`{name}` cannot run in docker; use --sandbox bubblewrap", ("sandbox",))

    def listen(self, serve: Serve) -> AbstractAsyncContextManager[int]:
        raise SandboxError("The `docker` sandbox has no ports")

    async def end_processes(self) -> None:
        await finish_in_thread(self._container.end_processes)

    async def snapshot(self, folder: str) -> Snapshot:
        top = transfer.resolve(parts_of(folder, self.workspace), self._container.links)
        doing = f"capture {folder}"
        listing, complaints = await self._transfer(
            doing, transfer.listing_script(top), b"", transfer.MAX_LISTING_BYTES
        )
        entries, whole = transfer.parse_listing(listing)
        archive = b""
        if paths := transfer.paths_to_pack(entries):
            archive, _ = await self._transfer(
                doing, transfer.packing_script(top), paths, transfer.MAX_ARCHIVE_BYTES
            )
        complete = whole and not complaints  # Such as a folder that cannot be read.
        return await finish_in_thread(lambda: transfer.snapshot_of(entries, archive, complete))

    async def _transfer(
        self, doing: str, script: str, stdin: bytes, max_bytes: int
    ) -> tuple[bytes, str]:
        out, err = bytearray(), HeadAndTail(500)

        def keep(data: bytes) -> None:
            out.extend(data[: max_bytes - len(out)])

        result = await self._run(Exec(script, stdin, keep, err.add, _TRANSFER_TIMEOUT_S))
        if isinstance(result, str):
            raise SandboxError(f"Could not {doing}: stopped by the {result} limit")
        if result:
            raise SandboxError(f"Could not {doing}: {err.text().strip() or f'status {result}'}")
        return bytes(out), err.text()

    async def _job(self, job: BashJob) -> int | Limit:
        script = f'printf %s {quote(job.command)} >"$job.command"\n{job.script}'
        image = self._container.image
        if image.home_follows_user:  # Podman would give every user the first process's home.
            script = f"unset HOME; export HOME=~\n{script}"
        user = self.user or image.user
        err = job.err.add if job.err else None
        return await self._run(Exec(script, job.stdin, job.out.add, err, job.timeout_s, user))

    async def _run(self, job: Exec) -> int | Limit:
        cancelled = Event()
        try:
            return await finish_in_thread(lambda: self._container.run(job, cancelled), cancelled)
        finally:
            if cancelled.is_set():  # The job may have ended first, leaving its background.
                await self.end_processes()


@asynccontextmanager
async def open_container(spec: SandboxSpec) -> AsyncIterator[DockerSandbox]:
    if spec.task_image:
        spec = replace(spec, image=await image_for(spec, spec.task_image))
    container = Container(spec)
    try:
        await finish_in_thread(container.start)
        yield DockerSandbox(container)
    finally:
        await finish_in_thread(container.close)


async def make_docker_ready(spec: SandboxSpec, report: Callable[[str], None]) -> SandboxSpec:
    """The spec with the image's id, so that a tag that moves cannot change a run half way."""
    name = spec.image or DEFAULT_IMAGE
    try:
        with closing(await finish_in_thread(connect)) as api:
            await finish_in_thread(lambda: sweep(api))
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
