"""Builds a task's Dockerfile, unless the engine already has an image of the same inputs."""

import hashlib
import io
import json
import re
import tarfile
from contextlib import closing, suppress
from threading import Event
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.core.text import one_line
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.docker import engine, transfer
from skilldesk_grading.sandbox.docker.images import find_image
from skilldesk_grading.sandbox.dockerfile.context import DOCKERFILE, IGNORE_FILE, visible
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
                "which needs `--allow-network`"
            )
        archive = _archive(self._task_image.context)
        content = hashlib.sha256(archive).hexdigest()
        with closing(engine.connect()) as api, engine.engine_errors("build the task's image"):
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
            message += " `RUN` lines have no network without `--allow-network`."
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
