"""A service's running container, whose image may have no shell. Every call blocks."""

import io
import posixpath
import tarfile
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from threading import Event
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, MAX_OUTPUT_FILES, File, Item, Snapshot
from skilldesk_grading.core.service import Health
from skilldesk_grading.core.text import last_words
from skilldesk_grading.sandbox.docker import transfer
from skilldesk_grading.sandbox.docker.engine import Stream, config_of, engine_errors
from skilldesk_grading.sandbox.protocol import (
    Completed,
    HeadAndTail,
    SandboxError,
    decoded_name,
    parts_of,
)

if TYPE_CHECKING:
    from docker import APIClient

_POLL_S = 0.2
_LOG_LINES = 20
_OUTPUT_BYTES = 4096


class ServiceContainer:
    def __init__(self, api: "APIClient", name: str, container: str) -> None:
        self._api, self.name, self.id = api, name, container
        self.health = Health()
        self.restarts = False
        self.user = self.workdir = ""  # For its health check, if not the container's own.
        self._started = time.monotonic()
        self._healthy = False

    def check(self) -> None:
        """Raise if it has failed. One that did its job and ended has not."""
        state = self._state()
        if state["ExitCode"] and (not state["Running"] or state.get("Restarting")):
            raise self._ended(state)

    def wait_for_end(self, timeout_s: float, cancelled: Event) -> None:
        deadline = time.monotonic() + timeout_s
        while (state := self._state())["Running"]:
            if time.monotonic() > deadline:
                raise self._failure(f"had not ended after {timeout_s:g} s (`build_timeout_sec`)")
            _pause(_POLL_S, cancelled)
        if state["ExitCode"]:
            raise self._ended(state)

    def wait_until_healthy(self, cancelled: Event) -> None:
        """It gets as long as Docker would give it, but is asked more often.

        The engine is not relied on: Podman runs no health check without systemd.
        """
        health, failures = self.health, 0
        while health.argv and not self._healthy:
            state, done = self._state(), None
            if state["Running"]:
                with suppress(SandboxError):  # It may have just ended, which the next round sees.
                    done = self.run(health.argv, health.limit_s, self.user, cancelled)
            elif not self.restarts:
                raise self._ended(state)
            self._healthy = done is not None and done.exit_code == 0
            failures += 1
            late = time.monotonic() - self._started > health.patience_s
            if not self._healthy and late and failures >= health.tries:
                said = f"{done.ending}{last_words(done.stdout)}" if done else "could not start"
                raise self._failure(f"never became healthy: its health check {said}")
            if not self._healthy:
                _pause(_POLL_S, cancelled)

    def run(self, argv: Sequence[str], timeout_s: float, user: str, cancelled: Event) -> Completed:
        """The engine cannot end a command, so one that is late lives until the trial ends."""
        output, deadline = HeadAndTail(_OUTPUT_BYTES), time.monotonic() + timeout_s
        with engine_errors(f"run a command in the service `{self.name}`"):
            job = self._api.exec_create(
                self.id, list(argv), user=user, workdir=self.workdir or None
            )
            with closing(Stream(self._api.exec_start(job["Id"], socket=True))) as stream:
                is_open = True
                while time.monotonic() < deadline:
                    _pause(0, cancelled)
                    if is_open:
                        with suppress(TimeoutError):
                            frame = stream.receive(_POLL_S)
                            is_open = frame is not None
                            output.add(frame[1] if frame else b"")
                    elif (state := self._api.exec_inspect(job["Id"]))["Running"]:
                        _pause(_POLL_S, cancelled)
                    else:
                        return Completed(state["ExitCode"], output.text(), "", output.truncated)
        return Completed(None, output.text(), "", output.truncated, "time")

    def fetch(self, path: str) -> Snapshot:
        """Through the engine, so that it works with any image, and after the service has ended."""
        from docker.errors import NotFound

        items: dict[str, Item] = {}
        whole, doing = True, f"copy {path} from the service `{self.name}`"
        with tempfile.TemporaryFile() as packed, engine_errors(doing), suppress(NotFound):
            chunks, _ = self._api.get_archive(self.id, posixpath.join("/", path))
            with closing(chunks):
                for chunk in chunks:
                    if not (whole := packed.tell() + len(chunk) <= MAX_OUTPUT_BYTES):
                        break
                    packed.write(chunk)
            packed.seek(0)
            # What came before the limit is kept.
            with suppress(tarfile.ReadError), tarfile.open(fileobj=packed, mode="r:") as tar:
                for member in tar:
                    if len(items) > MAX_OUTPUT_FILES:
                        return Snapshot(items, complete=False)
                    same = items.get(_below_top(member.linkname)) if member.islnk() else None
                    items[_below_top(member.name)] = same or _item(tar, member)
        return Snapshot(items, whole)

    def _state(self) -> dict[str, Any]:
        with engine_errors(f"look at the service `{self.name}`"):
            return dict(self._api.inspect_container(self.id)["State"])

    def _ended(self, state: dict[str, Any]) -> SandboxError:
        if state.get("OOMKilled"):
            return self._failure("passed its memory limit; raise its `mem_limit`")
        return self._failure(f"exited with {state['ExitCode']}")

    def _failure(self, what: str) -> SandboxError:
        lines: list[str] = []
        with suppress(SandboxError), engine_errors("read a log"):  # `main` keeps none.
            log = self._api.logs(self.id, tail=_LOG_LINES)
            lines = log.decode(errors="replace").strip().splitlines()
        message = f"The service `{self.name}` {what}."
        if lines:
            message += f" Its last output: {lines[-1][:_OUTPUT_BYTES]}"
        if len(lines) > 1:
            message += "\n".join(["\nThe end of its log:", *(x[:_OUTPUT_BYTES] for x in lines)])
        return SandboxError(message)


def health_in(api: "APIClient", image: str, container: str, own: Health) -> Health:
    """The compose file's check, with the image's `HEALTHCHECK` for what it leaves open."""
    given = api.inspect_container(container)["Config"].get("Healthcheck") or {}
    if given.get("Test", ["NONE"]) == ["NONE"]:  # Podman shows an image's only on a container.
        given = config_of(api, image).get("Healthcheck") or {}
    interval_s, timeout_s, start_s = (
        given.get(key, 0) / 1e9 for key in ("Interval", "Timeout", "StartPeriod")
    )
    return Health(
        own.test or tuple(given.get("Test") or ()),
        own.interval_s or interval_s,
        own.timeout_s or timeout_s,
        own.start_period_s or start_s,
        own.retries or given.get("Retries", 0),
    )


def put_files(api: "APIClient", container: str, folder: str, files: Iterable[File]) -> None:
    """Only before it starts, when nothing in it can have planted a link."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", encoding="utf-8") as tar:
        for file in files:
            header = transfer.header(parts_of(file.path, "/"), file, int(time.time()))
            tar.addfile(header, io.BytesIO(file.content or b""))
    api.put_archive(container, folder, packed.getvalue())


def _below_top(name: str) -> str:
    return decoded_name("/".join(parts_of(name, "/")[1:]).encode(errors="surrogateescape"))


def _item(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Item:
    if member.issym():
        return Item("link", target=decoded_name(member.linkname.encode(errors="surrogateescape")))
    if member.isreg() and (file := tar.extractfile(member)):
        content = file.read()
        return Item("file", content, len(content), mtime=int(member.mtime)).with_mode(member.mode)
    return Item("folder" if member.isdir() else "special")


def _pause(seconds: float, cancelled: Event) -> None:
    if cancelled.wait(seconds):
        raise SandboxError("Cancelled")  # It only ends the thread, whose caller is cancelled.
