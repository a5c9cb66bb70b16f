"""Builds or pulls a task's image, once for all the trials that wait for it."""

import asyncio
import hashlib
import io
import json
import re
import tarfile
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.sandbox import File, SandboxSpec, TaskImage
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import leave_on_cancel
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.build_context import DOCKERFILE, IGNORE_FILE, text_of, visible
from skilldesk_grading.sandbox.docker import transfer
from skilldesk_grading.sandbox.docker.engine import (
    DEFAULT_IMAGE,
    connect,
    engine_errors,
    find_image,
    pull,
)
from skilldesk_grading.sandbox.protocol import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "skilldesk.task"
_REPOSITORY = "localhost/skilldesk-task"
_LOG_CHARACTERS = 3000
_LOG_LINES = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_STEP = re.compile(r"^(?:\[\d+/\d+\] )?step \d+/\d+ ?: ", re.IGNORECASE | re.MULTILINE)
_COMMAND = re.compile(r"""(?<=STEP ")RUN .*(?=": while)|(?<=command ').*(?=' returned)""")
_NEEDS_NETWORK = re.compile(
    r"resolv|resolution|network|connect|unreachable|getaddrinfo|EAI_AGAIN|dial tcp|fetch|download"
    r"|unable to locate|\b(apt|apt-get|apk|dnf|yum|pip3?|uvx?|npm|npx|conda|cargo|curl|wget|git)\b",
    re.IGNORECASE,
)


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
        task_image = replace(task_image, image=spec.image or DEFAULT_IMAGE)
    source = task_image.image or (task_image.context, spec.network)
    key = (asyncio.get_running_loop(), source, task_image.build_timeout_s)
    if (shared := _pending.get(key)) is None:
        work = (
            _pull_in_time(task_image.image, task_image)
            if task_image.image
            else _build_in_time(task_image, spec.network)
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


async def _pull_in_time(name: str, task_image: TaskImage) -> str:
    cancelled = Event()

    def find_or_pull() -> str:
        with closing(connect()) as api:
            return find_image(api, name) or pull(api, name, lambda _: None, cancelled)

    try:
        async with asyncio.timeout(task_image.build_timeout_s):
            return await leave_on_cancel(find_or_pull, cancelled)
    except TimeoutError:
        raise SandboxError(f"Could not pull `{name}`: {_too_slow(task_image)}") from None


async def _build_in_time(task_image: TaskImage, network: bool) -> str:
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


class Build:
    def __init__(self, task_image: TaskImage, network: bool) -> None:
        self.cancelled = Event()
        self._task_image, self._network = task_image, network
        self._recipe = dockerfile.Recipe()
        self._log = ""
        self._response: Any = None

    def run(self) -> str:
        """Build the image, or find it, and return its id. This blocks."""
        self._recipe = dockerfile.read(self._task_image.context)
        if self._recipe.downloads and not self._network:  # The engine would fetch it regardless.
            raise self.failure(
                f"`ADD` on line {self._recipe.downloads[0]} downloads a file, "
                "which needs --allow-network"
            )
        archive = _archive(self._task_image.context)
        content = hashlib.sha256(archive).hexdigest()
        with closing(connect()) as api, engine_errors("build the task's image"):
            if image := find_image(api, f"{_REPOSITORY}:{self._tag(api, content)}"):
                return image
            image = self._build(api, archive)
            # Worked out again, as the build may have pulled the base.
            api.tag(image, _REPOSITORY, self._tag(api, content))
            return image

    def hang_up(self) -> None:
        """Close the build's connection, which is the only way to make an engine stop building."""
        from docker.types.daemon import CancellableStream

        if self._response is not None:
            with suppress(Exception):  # It may be closed already, and each transport has its types.
                CancellableStream(iter(()), self._response).close()

    def failure(self, reason: str) -> SandboxError:
        """The error for a failed build. Cause and remedy come first: a terminal shows the start."""
        # Earlier steps succeeded, so what they said is beside the point.
        *earlier, step = _STEP.split(_COLOUR.sub("", self._log))
        lines = [line for line in step.splitlines() if line.strip()][bool(earlier) :]
        reason = _COMMAND.sub(lambda found: one_line(found[0], 60), reason.strip().rstrip("."))
        message = f"Could not build the task's Dockerfile: {reason}."
        in_run = self._recipe.commands and (not earlier or step.upper().startswith("RUN"))
        if not self._network and in_run and _NEEDS_NETWORK.search(step):
            message += " `RUN` lines have no network without --allow-network."
        if self._recipe.heredocs:
            message += " The engine's API may not build here-documents; COPY a file instead."
        if lines:
            message += f" Its last words: {one_line(lines[-1], 120)}"
        if len(lines) > 1:
            message += "\n".join(["\nThe end of that step's log:", *lines[-_LOG_LINES:]])
        return SandboxError(message, () if self._network else ("network",))

    def _tag(self, api: "APIClient", content: str) -> str:
        bases = [find_image(api, name) for name in self._recipe.images]
        return hashlib.sha256(repr((content, bases, self._network)).encode()).hexdigest()[:32]

    def _build(self, api: "APIClient", archive: bytes) -> str:
        mode = None if self._network else "none"
        if mode and "podman" in str(api.version().get("Components")).lower():
            # Podman accepts `none` but leaves the network on. These options turn it off.
            mode = "NetworkDisabled"
            api.params = {"nsoptions": json.dumps([{"Name": "network", "Path": "none"}])}
        api.hooks["response"].append(self._hold)
        events = api.build(
            fileobj=io.BytesIO(archive),
            custom_context=True,
            decode=True,
            rm=True,
            forcerm=True,
            labels={LABEL: "1"},
            network_mode=mode,
            use_config_proxy=False,  # The user's proxy addresses may hold passwords.
        )
        api.params, api.hooks["response"] = {}, []
        image = None
        for event in events:
            if reason := event.get("error") or event.get("errorDetail", {}).get("message"):
                raise self.failure(reason)
            self._log = (self._log + event.get("stream", ""))[-_LOG_CHARACTERS:]
            image = event.get("aux", {}).get("ID", image)
        if image is None:
            raise self.failure("the engine hung up")
        return str(image)

    def _hold(self, response: Any, **_: Any) -> None:
        self._response = response
        if self.cancelled.is_set():
            self.hang_up()


def _archive(context: tuple[File, ...]) -> bytes:
    """The context as a reproducible tar. The Dockerfile and `.dockerignore` are always in it."""
    tree = visible(context) | {(f.path,): f for f in context if f.path in (DOCKERFILE, IGNORE_FILE)}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", encoding="utf-8") as tar:
        for parts, file in tree.items():
            if parts:
                # Not 0, since a zip archive cannot hold a date before 1980.
                header = transfer.header(parts, file, mtime=1_000_000_000)
                tar.addfile(header, io.BytesIO(file.content or b""))
    return packed.getvalue()
