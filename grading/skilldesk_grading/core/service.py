"""What a compose file says of one container, beyond its image, as plain data."""

import os
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skilldesk_schemas.syntax.nodes import Pairs

_DEFAULT_S = 30
_MARKED = re.compile("\0([^\0]+)\0")


def marked(name: str) -> str:
    """Stands within a text for a host variable's value, so that no secret travels with a trial."""
    return f"\0{name}\0"


def unmarked(text: str) -> str:
    return _MARKED.sub(lambda found: os.environ[found[1]], text)


class Health(NamedTuple):
    """As in Docker's API, an empty or zero field takes the image's value, and then the default."""

    test: tuple[str, ...] = ()  # It starts with `CMD`, `CMD-SHELL` or `NONE`.
    interval_s: float = 0
    timeout_s: float = 0
    start_period_s: float = 0
    retries: int = 0

    @property
    def argv(self) -> tuple[str, ...]:
        kind, *words = self.test or ("NONE",)
        shell = ("/bin/sh", "-c", " ".join(words))
        return {"CMD": tuple(words), "CMD-SHELL": shell}.get(kind, ())

    @property
    def limit_s(self) -> float:
        return self.timeout_s or _DEFAULT_S

    @property
    def tries(self) -> int:
        return self.retries or 3

    @property
    def patience_s(self) -> float:
        """From its start until Docker would call a container unhealthy."""
        return min(self.start_period_s + self.tries * (self.interval_s or _DEFAULT_S), 1800)


class Dependency(NamedTuple):
    service: str
    condition: Literal["service_started", "service_healthy", "service_completed_successfully"]


class Attachment(NamedTuple):
    """A service's place on a network."""

    network: str
    aliases: tuple[str, ...]
    internal: bool  # It has no way out, even in a trial that has the network.


class VolumeMount(NamedTuple):
    volume: str
    target: str
    read_only: bool = False
    takes_image_files: bool = True  # An empty volume starts with what the image has there.


@dataclass(frozen=True, slots=True)
class Service:
    name: str
    env: Pairs = ()
    user: str | None = None
    workdir: str | None = None
    health: Health = Health()  # noqa: RUF009
    depends_on: tuple[Dependency, ...] = ()
    networks: tuple[Attachment, ...] = ()
    network_of: str | None = None  # The service whose network stack it shares.
    offline: bool = False
    mounts: tuple[VolumeMount, ...] = ()
    tmpfs: Pairs = ()  # Each path, and its mount options.
    hostname: str | None = None
    extra_hosts: Pairs = ()
    shm_bytes: int | None = None
    ulimits: tuple[tuple[str, int, int], ...] = ()  # Each name, and its soft and hard limit.
    groups: tuple[str, ...] = ()
    dropped_capabilities: tuple[str, ...] = ()
    no_new_privileges: bool = False
    # The rest is for a sidecar. `main` has the trial's limits, and our own first process.
    memory_mb: int = 0
    processes: int | None = None
    restart: str = "no"
    read_only: bool = False
    init: bool = False
    tty: bool = False
    stdin_open: bool = False
