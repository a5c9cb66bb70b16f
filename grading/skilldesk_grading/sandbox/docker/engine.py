"""The connection to Docker or Podman: its errors, its images, and a process's streams."""

import os
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.sandbox.advice import engines
from skilldesk_grading.sandbox.protocol import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

OWNER_LABEL = "skilldesk.owner"
TIMEOUT_S = 60
_REMOVAL_S = 10
_ANY_VERSION = "1.41"  # For a request whose address holds none.
_LOCAL = "http+docker://localhost"  # The SDK's URL for any Unix socket.
_MAC_SOCKETS = (  # In the home folder.
    ".docker/run/docker.sock",
    ".orbstack/run/docker.sock",
    ".colima/default/docker.sock",
    ".config/colima/default/docker.sock",
    ".local/share/containers/podman/machine/podman.sock",
)

DEFAULT_IMAGE = "python:3.13-bookworm"
_REPORT_INTERVAL_S = 2

STDOUT, STDERR = 1, 2
_HEADER = struct.Struct(">BxxxL")
_CHUNK = 256 * 1024


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except SandboxError:
        raise
    except Exception as error:  # Each transport (socket, TLS, SSH, named pipe) has its own types.
        raise SandboxError(f"Could not {doing}: {_reason(error)}") from error


class SlowEngine(Unavailable):
    """An engine is there, so another sandbox is no stand-in for it."""


def _timed_out(error: BaseException | None) -> bool:
    while error and not isinstance(error, TimeoutError):
        error = error.__cause__ or error.__context__
    return error is not None


def _reason(error: BaseException) -> str:
    """The engine's own words, or the fault beneath the HTTP library's wrappers."""
    if _timed_out(error):
        return f"the engine is slow, and did not answer in {TIMEOUT_S} s"
    while not (said := getattr(error, "explanation", None) or getattr(error, "strerror", None)):
        if (cause := error.__cause__ or error.__context__) is None:
            return str(error) or type(error).__name__
        error = cause
    return str(said).strip()


def connect() -> "APIClient":
    import docker

    address = os.environ.get("DOCKER_HOST")
    with engine_errors("reach a container engine" + (f" at {address}" if address else "")):
        with closing(docker.from_env(timeout=TIMEOUT_S, version=_ANY_VERSION).api) as api:
            try:
                version = ping(api).get("API-Version")
            except OSError as error:
                is_chosen = address or os.environ.get("DOCKER_CONTEXT") or api.base_url != _LOCAL
                if is_chosen or _timed_out(error) or not (other := _running_on_a_mac()):
                    raise
                return other
        return docker.from_env(timeout=TIMEOUT_S, version=version).api


def _running_on_a_mac() -> "APIClient | None":
    """Podman sets no Docker context, and the current one may be of an engine that was quit."""
    import docker

    if sys.platform != "darwin":
        return None
    podman = Path(tempfile.gettempdir(), "podman/podman-machine-default-api.sock")
    for path in (*(Path.home() / name for name in _MAC_SOCKETS), podman):
        client = partial(docker.APIClient, f"unix://{path}", timeout=TIMEOUT_S)
        with suppress(OSError), closing(client(version=_ANY_VERSION)) as api:
            return client(version=ping(api).get("API-Version"))
    return None


def ping(api: "APIClient") -> Mapping[str, str]:
    """What the engine says of itself at once. For /version, Podman searches its host's packages."""
    return api.get(f"{api.base_url}/_ping", timeout=TIMEOUT_S).headers


def probe() -> str:
    """Check that an engine works, or raise `Unavailable`. Returns a warning for the user, or ""."""
    try:
        with closing(connect()) as api, engine_errors("ask the engine its kind"):
            info = api.info()
    except SandboxError as error:
        if _timed_out(error):
            raise SlowEngine(
                f"{error}. Try again when it is less busy, or restart it.",
                ("sandbox",),
                brief="the container engine is too slow to answer; try again, or restart it",
            ) from None
        raise Unavailable(
            f"Start {engines()}, or set DOCKER_HOST to the socket of one that runs. ({error}.)",
            ("sandbox",),
            brief=f"no container engine answers; start {engines()}, or choose another sandbox",
        ) from None
    if info.get("OSType") != "linux":
        raise Unavailable(
            "The container engine does not run Linux; switch it to Linux containers", ("sandbox",)
        )
    if not info.get("MemoryLimit"):
        return "The container engine cannot limit memory. Without root, it needs cgroup v2."
    return ""


def remove(api: "APIClient", container: str) -> None:
    """Return once it is gone, also if the engine was already removing it."""
    from docker.errors import APIError, NotFound

    deadline = time.monotonic() + _REMOVAL_S
    with engine_errors("remove a container"), suppress(NotFound):
        while True:
            try:
                return api.remove_container(container, force=True, v=True)
            except APIError as error:
                if isinstance(error, NotFound) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)


def find_image(api: "APIClient", name: str) -> str | None:
    """The image's id, or None if the engine does not have it."""
    from docker.errors import NotFound

    with engine_errors(f"look for the image `{name}`"), suppress(NotFound):
        return str(api.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
    return None


def is_podman(api: "APIClient") -> bool:
    return "Libpod-API-Version" in ping(api)


def config_of(api: "APIClient", image: str) -> dict[str, Any]:
    return api.inspect_image(image).get("Config") or {}  # type: ignore[no-untyped-call]


def pull(api: "APIClient", name: str, report: Callable[[str], None], cancelled: Event) -> str:
    with engine_errors(f"pull `{name}`"):
        for line in _progress(api.pull(name, stream=True, decode=True), cancelled):
            report(f"Pulling {name}: {line}")
        if image := find_image(api, name):
            return image
        raise LookupError("the engine does not have it afterwards")


def _progress(events: Iterable[dict[str, Any]], cancelled: Event) -> Iterator[str]:
    fetched: dict[str, int] = {}
    due = 0.0
    for event in events:
        if cancelled.is_set():
            return
        if failure := event.get("error") or event.get("errorDetail", {}).get("message"):
            raise ConnectionError(failure)  # After the first byte, the status is always 200.
        if event.get("status") in ("Pulling fs layer", "Downloading"):
            fetched[event.get("id", "")] = (event.get("progressDetail") or {}).get("current", 0)
        if fetched and time.monotonic() >= due:
            due = time.monotonic() + _REPORT_INTERVAL_S
            step = "unpacking" if event.get("status") == "Extracting" else "fetching"
            yield f"{step}, {sum(fetched.values()) / 1e6:.0f} MB so far"


class Stream:
    """Docker's multiplexed stdin, stdout and stderr of one process.

    The process must wait for input before it writes, because the SDK may drop bytes that arrive
    with the HTTP headers.
    """

    def __init__(self, attached: Any) -> None:
        self._attached = attached
        # The SDK gives a file for plain sockets, and something like a socket for the rest.
        self._socket = getattr(attached, "_sock", attached)
        self._buffer = bytearray()
        self._reading: Future[bytes] | None = None

    def send(self, data: bytes) -> None:
        self._socket.settimeout(TIMEOUT_S)
        for start in range(0, len(data), _CHUNK):
            self._socket.sendall(data[start : start + _CHUNK])

    def receive(self, timeout_s: float) -> tuple[int, bytes] | None:
        """A channel and its next bytes, or None at the end. A `TimeoutError` loses nothing."""
        while True:
            if len(self._buffer) >= _HEADER.size:
                channel, size = _HEADER.unpack_from(self._buffer)
                if len(self._buffer) >= (end := _HEADER.size + size):
                    data = bytes(self._buffer[_HEADER.size : end])
                    del self._buffer[:end]
                    return channel, data
            try:
                more = self._read(timeout_s)
            except ConnectionResetError:
                return None
            if not more:
                return None
            self._buffer += more

    def _read(self, timeout_s: float) -> bytes:
        if isinstance(self._socket, socket.socket):  # With TLS, two threads may not share it.
            self._socket.settimeout(timeout_s)
            return self._socket.recv(_CHUNK)
        # A named pipe's `recv` ignores timeouts, and its `recv_into` can lose bytes at one.
        if self._reading is None:
            self._reading = Future()
            Thread(target=self._read_into, args=[self._reading], daemon=True).start()
        data, self._reading = self._reading.result(timeout_s), None
        return data

    def _read_into(self, reading: Future[bytes]) -> None:
        while not reading.done():
            try:
                reading.set_result(self._socket.recv(_CHUNK))
            except TimeoutError:  # An SSH channel keeps the timeout that `send` gave it.
                continue
            except Exception:  # A pipe reports its end as an error of Windows' own.
                reading.set_result(b"")

    def close(self) -> None:
        # The response and the socket refer to each other, so neither would be freed in time.
        for part in (getattr(self._attached, "_response", None), self._socket):
            with suppress(OSError, ValueError):
                if part is not None:
                    part.close()


class UpToMark:
    """Passes output on until a mark, and keeps the line that follows it."""

    def __init__(self, mark: bytes, add: Callable[[bytes], None]) -> None:
        self._mark, self._add = mark, add
        self._held = b""
        self.line: bytes | None = None

    def feed(self, data: bytes) -> None:
        if self.line is not None:
            return
        data = self._held + data
        start = data.find(self._mark)
        if start < 0:  # The mark may be split over two reads.
            start = max(len(data) - len(self._mark), data.rfind(b"\n") + 1)
        elif b"\n" in data[start:]:
            self.line = data[start + len(self._mark) :].partition(b"\n")[0]
        self._add(data[:start])
        self._held = data[start:]

    def flush(self) -> None:
        if not self._held.startswith(self._mark):
            self._add(self._held)
        self._held = b""
