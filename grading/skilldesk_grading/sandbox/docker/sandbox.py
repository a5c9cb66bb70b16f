"""The `Sandbox` protocol implemented with a container, and preparing its image for a run."""

import asyncio
import re
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, closing
from dataclasses import replace
from functools import partial
from shlex import quote
from threading import Event
from typing import TYPE_CHECKING

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.sandbox import NO_ROOM, SKILLS, File, Room, SandboxSpec, Snapshot
from skilldesk_grading.core.threads import finish_in_thread, leave_on_cancel
from skilldesk_grading.sandbox.docker import relay, transfer
from skilldesk_grading.sandbox.docker.container import Container
from skilldesk_grading.sandbox.docker.engine import DEFAULT_IMAGE, connect, find_image, pull
from skilldesk_grading.sandbox.docker.job_shell import Exec
from skilldesk_grading.sandbox.docker.leftovers import sweep
from skilldesk_grading.sandbox.docker.services import open_project
from skilldesk_grading.sandbox.docker.spawning import spawning_in
from skilldesk_grading.sandbox.docker.task_image import image_for
from skilldesk_grading.sandbox.full_disk import LITTLE_SPACE, says_disk_full
from skilldesk_grading.sandbox.ports import serving
from skilldesk_grading.sandbox.programs import find_program
from skilldesk_grading.sandbox.protocol import (
    HeadAndTail,
    Limit,
    SandboxError,
    Serve,
    Spawn,
    parts_of,
)
from skilldesk_grading.sandbox.scripted import BashJob, BashSandbox

if TYPE_CHECKING:
    from docker import APIClient

_TRANSFER_TIMEOUT_S = 300
_COPIES = "/.skilldesk-programs"

_DF_TIMEOUT_S = 30


class DockerSandbox(BashSandbox):
    skills_folder = SKILLS

    def __init__(self, container: Container) -> None:
        self._container = container
        self._programs: dict[str, list[str]] = {}
        self.workspace = container.image.workdir
        self.entrypoint = container.image.entrypoint

    @property
    def killed_by(self) -> Limit | None:
        return self._container.killed_by

    async def put(self, files: Iterable[File]) -> None:
        script, archive = await finish_in_thread(
            lambda: transfer.staging(files, self.workspace, self._container.links)
        )
        await self._transfer("stage files", script, archive, 1)

    async def program(self, name: str) -> list[str]:
        """The image's own, or else a copy of this machine's, which may not run there."""
        if name not in self._programs:
            own = await self.run(f"type -P {quote(name)}", timeout_s=_TRANSFER_TIMEOUT_S)
            found = own.exit_code == 0
            self._programs[name] = [own.stdout.strip()] if found else await self._copy_of(name)
        return self._programs[name]

    async def _copy_of(self, name: str) -> list[str]:
        if sys.platform != "linux" or not shutil.which(name):
            raise Unavailable(f"the image has no `{name}`")
        program = find_program(name)
        await finish_in_thread(lambda: self._container.copy_in(program.own_files, _COPIES))
        return [f"{_COPIES}{word}" for word in program.command]

    @asynccontextmanager
    async def listen(self, serve: Serve) -> AsyncIterator[int]:
        stream, port = await finish_in_thread(self._container.start_relay)
        listener, stop = socket.create_server(("127.0.0.1", 0)), Event()
        carry = partial(relay.carry, stream, listener.getsockname()[1], stop)
        async with serving(listener, serve):
            carrying = asyncio.create_task(finish_in_thread(carry, stop))
            try:
                yield port
            finally:  # If the engine has gone, the command that is under way reports it.
                stop.set()
                await asyncio.gather(carrying, return_exceptions=True)

    def spawning(self, command: str, env: Mapping[str, str]) -> AbstractAsyncContextManager[Spawn]:
        return spawning_in(self._container, self.user, command, env)

    async def end_processes(self) -> None:
        await finish_in_thread(self._container.end_processes)

    async def snapshot(self, folder: str, more: Room = NO_ROOM) -> Snapshot:
        top = transfer.resolve(parts_of(folder, self.workspace), self._container.links)
        doing = f"capture {folder}"
        listing, complaints = await self._transfer(
            doing, transfer.listing_script(top, more), b"", transfer.max_listing_bytes(more)
        )
        entries, whole = transfer.parse_listing(listing, more)
        archive = b""
        if paths := transfer.paths_to_pack(entries, more):
            archive, _ = await self._transfer(
                doing, transfer.packing_script(top), paths, transfer.max_archive_bytes(more)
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
        image = self._container.image
        script = f'{image.set_home}\nprintf %s {quote(job.command)} >"$job.command"\n{job.script}'
        user = self.user or image.user
        err = job.err.add if job.err else None
        work = Exec(script, job.stdin, job.out.add, err, job.timeout_s, user, job.stop)
        result = await self._run(work)
        if says_disk_full(job) and await self._has_little_space(user):
            raise SandboxError("A command met a full disk; make room for the container engine")
        return result

    async def _has_little_space(self, user: str | None) -> bool:
        table = bytearray()
        script = f"df -Pk {quote(self.workspace)} /tmp"
        await self._run(Exec(script, b"", table.extend, None, _DF_TIMEOUT_S, user))
        return any(int(kb) * 1024 < LITTLE_SPACE for kb in re.findall(rb"(\d+) +\d+% ", table))

    async def _run(self, job: Exec) -> int | Limit:
        cancelled = Event()
        try:
            return await finish_in_thread(lambda: self._container.run(job, cancelled), cancelled)
        finally:
            # The job may have ended first, leaving its background.
            if cancelled.is_set() and not job.stop:
                await self.end_processes()


@asynccontextmanager
async def open_container(spec: SandboxSpec) -> AsyncIterator[DockerSandbox]:
    if spec.task_image:
        spec = replace(spec, image=await image_for(spec, spec.task_image))
    async with open_project(spec) as project:
        container, cleanup = Container(spec, project.create_main if project else None), ExitStack()
        cleanup.callback(container.close)
        if project:  # First, as a sidecar may hold on to this container's network.
            cleanup.callback(project.close)
        try:
            await finish_in_thread(container.start)
            sandbox = DockerSandbox(container)
            sandbox.compose = project
            yield sandbox
            if project:  # A reward that was given beside a dead service says nothing.
                await project.check()
        finally:
            await finish_in_thread(cleanup.close)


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
            f"{error}. Check the engine, its network and --image.",
            ("image",),
            brief="the sandbox's image could not be fetched; check the engine, its network and "
            "the image's name",
        ) from None
    spec = replace(spec, image=image)
    try:
        await _try(replace(spec, mounts=()))
    except SandboxError as error:
        raise Unavailable(
            f"Cannot use the image `{name}`. {error}. "
            "Give --image one that has bash, coreutils, find, grep and tar.",
            ("image",),
            brief=f"cannot use the image `{name}`, which needs bash, coreutils, find, grep and tar",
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
