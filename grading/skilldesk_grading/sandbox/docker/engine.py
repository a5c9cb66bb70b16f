"""Connects to Docker or Podman, and turns their failures into `SandboxError`."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.protocol import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

OWNER_LABEL = "skilldesk.owner"
TIMEOUT_S = 60
_PROBE_TIMEOUT_S = 10


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except SandboxError:
        raise
    except Exception as error:  # Each transport (socket, TLS, SSH, named pipe) has its own types.
        raise SandboxError(f"Could not {doing}: {_reason(error)}") from error


def _reason(error: BaseException) -> str:
    """The engine's own words, or the fault beneath the HTTP library's wrappers."""
    while not (said := getattr(error, "explanation", None) or getattr(error, "strerror", None)):
        if (cause := error.__cause__ or error.__context__) is None:
            return str(error) or type(error).__name__
        error = cause
    return str(said).strip()


def connect(timeout_s: int = TIMEOUT_S) -> "APIClient":
    import docker

    address = os.environ.get("DOCKER_HOST")
    with engine_errors("reach a container engine" + (f" at {address}" if address else "")):
        return docker.from_env(timeout=timeout_s).api


def probe() -> str:
    """Check that an engine works, or raise `Unavailable`. Returns a warning for the user, or ""."""
    try:
        with closing(connect(_PROBE_TIMEOUT_S)) as api, engine_errors("ask the engine its kind"):
            info = api.info()
    except SandboxError as error:
        raise Unavailable(
            f"{error}. Start Docker or Podman, or set DOCKER_HOST to a socket that you may use."
        ) from None
    if info.get("OSType") != "linux":
        raise Unavailable("The container engine does not run Linux. Switch it to Linux containers.")
    if not info.get("MemoryLimit"):
        return "The container engine cannot limit memory. Without root, it needs cgroup v2."
    return ""


def remove(api: "APIClient", container: str) -> None:
    """Return once it is gone, also if the engine was already removing it."""
    from docker.errors import APIError, NotFound

    deadline = time.monotonic() + _PROBE_TIMEOUT_S
    with engine_errors("remove a container"), suppress(NotFound):
        while True:
            try:
                return api.remove_container(container, force=True, v=True)
            except APIError as error:
                if isinstance(error, NotFound) or time.monotonic() > deadline:
                    raise
            time.sleep(0.1)


def sweep(api: "APIClient") -> None:
    """Remove the containers of this machine's runs that were killed."""
    with suppress(SandboxError), engine_errors("list containers"):  # The next run tries again.
        for container in api.containers(all=True, filters={"label": OWNER_LABEL}):
            if owner.is_dead(container["Labels"][OWNER_LABEL]):
                with suppress(SandboxError):
                    remove(api, container["Id"])
