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

from skilldesk_grading.core.sandbox import SandboxSpec, TaskImage
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import leave_on_cancel
from skilldesk_grading.sandbox.build_context import dockerfile_of, ignore_file, text_of, visible
from skilldesk_grading.sandbox.docker import transfer
from skilldesk_grading.sandbox.docker.build_log import BuildLog
from skilldesk_grading.sandbox.docker.classic import (
    Builder,
    BuildInput,
    NeedsBuildKit,
    is_modern,
    rewritten,
)
from skilldesk_grading.sandbox.docker.engine import (
    DEFAULT_IMAGE,
    config_of,
    connect,
    engine_errors,
    find_image,
    is_podman,
    ping,
    pull,
)
from skilldesk_grading.sandbox.dockerfile import Recipe, recipe_of
from skilldesk_grading.sandbox.protocol import SandboxError, parts_of
from skilldesk_schemas.formats.tasks.dockerfile import refusals
from skilldesk_schemas.formats.tasks.obstacles import Obstacle
from skilldesk_schemas.syntax.dockerfile import directives

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "skilldesk.task"
_REPOSITORY = "localhost/skilldesk-task"
_LOG_LINES = 20
_COMMAND = re.compile(
    r"""(?<=STEP ")(RUN|COPY|ADD) .*?(?=": )|(?<=command ').*(?=' returned)"""
    r"""|(?<=process ").*(?=" did not)""",
    re.DOTALL,
)
_NEEDS_NETWORK = re.compile(
    r"resolv|resolution|network|connect|unreachable|getaddrinfo|EAI_AGAIN|dial tcp|fetch|download"
    r"|unable to locate|\b(apt|apt-get|apk|dnf|yum|pip3?|uvx?|npm|npx|conda|cargo|curl|wget|git)\b",
    re.IGNORECASE,
)
_NO_SESSION = "no active sessions"  # BuildKit wanted a registry login from a Docker client.


class BuildFailed(SandboxError):
    """An instruction failed, and not the engine or the clock."""


@dataclass(slots=True)
class _PendingImage:
    task: asyncio.Task[str]
    waiting: int = 0


_pending: dict[object, _PendingImage] = {}


def has_own_image(task_image: TaskImage) -> bool:
    return bool(task_image.image) or text_of(task_image.context, task_image.dockerfile) is not None


def refusal(task_image: TaskImage, network: bool) -> str | None:
    """Why this engine cannot build it. The engine is asked only if its kind matters. It blocks."""
    if task_image.image:
        return None
    if reason := _refused_everywhere(task_image):
        return reason
    if not is_modern(task_image, recipe := recipe_of(task_image)):
        return None
    with suppress(NeedsBuildKit):
        rewritten(task_image, recipe, "classic", network)
        return None
    with closing(connect()) as api, engine_errors("ask the engine for its builder"):
        builder = _builder(api)
    try:
        if builder != "buildkit":
            rewritten(task_image, recipe, builder, network)
    except NeedsBuildKit as error:
        return str(error)
    return None


def _refused_everywhere(task_image: TaskImage) -> str | None:
    for each in refusals(dockerfile_of(task_image), task_image.target, dict(task_image.build_args)):
        return Obstacle(each.need, each.remedy, file=task_image.dockerfile, line=each.line).reason
    return None


def _builder(api: "APIClient") -> Builder:
    """Newer Podmans read here-documents too, but the rewrite is known to agree with BuildKit."""
    if is_podman(api):
        return "podman"
    return "buildkit" if ping(api).get("Builder-Version") == "2" else "classic"


async def image_for(spec: SandboxSpec, task_image: TaskImage) -> str:
    """The image's id. The build or pull is cancelled with the last trial that waits for it."""
    if not has_own_image(task_image):
        task_image = replace(task_image, image=spec.image or DEFAULT_IMAGE)
    source = task_image.image or (
        *(task_image.context, task_image.dockerfile, task_image.build_args, task_image.target),
        spec.network,
    )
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
        self._log = BuildLog(())
        self._recipe = Recipe()
        self._response: Any = None

    def run(self) -> str:
        """Build the image, or find it, and return its id. This blocks."""
        task_image = self._task_image
        if reason := _refused_everywhere(task_image):
            raise self.failure(reason)
        with closing(connect()) as api, engine_errors("build the task's image"):
            platform = _platform(api, task_image)
            self._recipe = recipe_of(task_image, platform=platform)
            if self._recipe.downloads and not self._network:  # The engine would fetch it anyway.
                raise self.failure(
                    f"`ADD` on line {self._recipe.downloads[0]} downloads a file, "
                    "which needs --allow-network"
                )
            # Their variables and users decide what the Dockerfile means.
            ids = {name: self._fetch(api, name, on) for name, on in self._recipe.images.items()}
            bases = {name: config_of(api, image) for name, image in ids.items()}
            recipe = self._recipe = recipe_of(task_image, {"scratch": {}} | bases, platform)
            builder, modern = _builder(api), is_modern(task_image, recipe)
            if modern and builder == "buildkit":
                if frontend := directives(dockerfile_of(task_image)).get("syntax"):
                    self._fetch(api, frontend, "")
                try:
                    return self._image(api, _as_written(task_image, recipe), builder, ids)
                except BuildFailed as error:
                    if _NO_SESSION not in str(error):
                        raise
            builder = "classic" if builder == "buildkit" else builder
            if not modern:
                return self._image(api, _as_written(task_image, recipe), builder, ids)
            if recipe.faults:
                raise self.failure(recipe.faults[0], BuildFailed)
            try:
                source = rewritten(task_image, recipe, builder, self._network)
            except NeedsBuildKit as error:
                raise self.failure(str(error)) from None
            return self._image(api, source, builder, ids)

    def hang_up(self) -> None:
        """Close the build's connection, which is the only way to make an engine stop building.

        Podman 4.3 still lets the current `RUN` line run on.
        """
        from docker.types.daemon import CancellableStream

        if self._response is not None:
            with suppress(Exception):  # It may be closed already, and each transport has its types.
                CancellableStream(iter(()), self._response).close()

    def failure(self, reason: str, kind: type[SandboxError] = SandboxError) -> SandboxError:
        """The error for a failed build. Cause and remedy come first: a terminal shows the start."""
        step, lines = self._log.step, self._log.lines()
        said = " ".join([step.name, step.rest]) if step else None
        reason = reason.strip().rstrip(".")
        reason = _COMMAND.sub(lambda found: one_line(said or found[0], 60), reason)
        where = f"line {step.line}: " if step else ""
        message = f"Could not build the task's Dockerfile: {where}{reason}."
        if step:
            text = "\n".join([step.rest, *(each.raw for each in step.heredocs), *lines])
            in_run = step.name == "RUN"
        else:
            text, in_run = "\n".join(lines), bool(self._recipe.commands)
        if not self._network and in_run and _NEEDS_NETWORK.search(text):
            message += " `RUN` lines have no network without --allow-network."
        if step and any("\r\n" in each.raw for each in step.heredocs):
            message += " Its here-document keeps the file's CRLF line endings; save it with LF."
        if lines:
            message += f" Its last words: {one_line(lines[-1], 120)}"
        if len(lines) > 1:
            message += "\n".join(["\nThe end of that step's log:", *lines[-_LOG_LINES:]])
        return kind(message, () if self._network else ("network",))

    def _fetch(self, api: "APIClient", name: str, platform: str) -> str:
        if image := find_image(api, name):
            return image
        api.params = {"platform": platform} if platform else {}
        try:
            return pull(api, name, lambda _: None, self.cancelled)
        except SandboxError as error:
            raise self.failure(f"{str(error)[:1].lower()}{str(error)[1:]}") from None
        finally:
            api.params = {}

    def _image(
        self, api: "APIClient", source: BuildInput, builder: Builder, bases: dict[str, str]
    ) -> str:
        archive = _archive(source)
        inputs = hashlib.sha256(archive).hexdigest(), bases, self._network
        settings = source.dockerfile, source.target, self._task_image.build_args
        tag = hashlib.sha256(repr((inputs, settings)).encode()).hexdigest()[:32]
        if not (image := find_image(api, f"{_REPOSITORY}:{tag}")):
            image = self._build(api, archive, source, builder)
            api.tag(image, _REPOSITORY, tag)
        return image

    def _build(self, api: "APIClient", archive: bytes, source: BuildInput, builder: Builder) -> str:
        mode = None if self._network else "none"
        if mode and builder == "podman":
            # Podman accepts `none` but leaves the network on. These options turn it off.
            mode = "NetworkDisabled"
            api.params = {"nsoptions": json.dumps([{"Name": "network", "Path": "none"}])}
        if builder == "buildkit":
            api.params = {"version": "2"}
        self._log = BuildLog(source.lines)
        api.hooks["response"].append(self._hold)
        events = api.build(
            fileobj=io.BytesIO(archive),
            custom_context=True,
            dockerfile=source.dockerfile,
            buildargs=dict(self._task_image.build_args),
            target=source.target,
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
                raise self.failure(reason, BuildFailed)
            self._log.add(event)
            if isinstance(aux := event.get("aux"), dict):
                image = aux.get("ID", image)
        if image is None:
            raise self.failure("the engine hung up")
        return str(image)

    def _hold(self, response: Any, **_: Any) -> None:
        self._response = response
        if self.cancelled.is_set():
            self.hang_up()


def _platform(api: "APIClient", task_image: TaskImage) -> dict[str, str]:
    """The arguments that BuildKit defines by itself. Podman is slow to tell, and few use them."""
    if not re.search("(BUILD|TARGET)(PLATFORM|OS|ARCH|VARIANT)", dockerfile_of(task_image)):
        return {}
    arch = api.version().get("Arch", "")
    values = {"PLATFORM": f"linux/{arch}", "OS": "linux", "ARCH": arch, "VARIANT": ""}
    return {side + name: value for side in ("BUILD", "TARGET") for name, value in values.items()}


def _as_written(task_image: TaskImage, recipe: Recipe) -> BuildInput:
    """The Dockerfile and `.dockerignore` are always sent."""
    context, name = task_image.context, task_image.dockerfile
    always = name, ignore_file(context, name)
    tree = visible(context, name) | {parts_of(f.path, "/"): f for f in context if f.path in always}
    lines = [(step.instruction.written, step.instruction) for step in recipe.steps]
    return BuildInput(tree, {}, name, task_image.target, lines)


def _archive(source: BuildInput) -> bytes:
    """A reproducible tar."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", encoding="utf-8") as tar:
        for parts, file in source.files.items():
            if parts:
                # Not 0, since a zip archive cannot hold a date before 1980.
                header = transfer.header(parts, file, mtime=1_000_000_000)
                header.mode = source.modes.get(parts, header.mode)
                tar.addfile(header, io.BytesIO(file.content or b""))
    return packed.getvalue()
