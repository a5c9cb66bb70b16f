"""Removes what a trial made in the engine: as it ends, or after its run was killed."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any

from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.docker.engine import OWNER_LABEL, connect, engine_errors, remove
from skilldesk_grading.sandbox.protocol import SandboxError

if TYPE_CHECKING:
    from docker import APIClient

PROJECT_LABEL = "skilldesk.project"
# The highest goes first: Podman keeps a container while a later one shares its network.
RANK_LABEL = "skilldesk.rank"
# It imports nothing until it is needed. A second's wait lets the engine finish the last request.
_REAPER = f"""
import sys, time
sys.stdin.read(); time.sleep(1); sys.path[:] = sys.argv[2:]
from {__name__} import remove_project
remove_project(sys.argv[1])
"""


def sweep(api: "APIClient") -> None:
    """Remove the containers, networks and volumes of this machine's runs that were killed."""
    _remove_all(api, OWNER_LABEL, owner.is_dead)


def remove_project(project: str) -> None:
    with suppress(SandboxError), closing(connect()) as api:
        _remove_all(api, PROJECT_LABEL, project.__eq__)


@contextmanager
def removed_afterwards(project: str) -> Iterator[None]:
    """A sidecar has no first process of ours to notice a `kill -9`, so another process waits."""
    reaper = subprocess.Popen(
        [sys.executable, "-I", "-c", _REAPER, project, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    with reaper:
        try:
            yield
        finally:
            remove_project(project)
            reaper.kill()


def _remove_all(api: "APIClient", label: str, is_due: Callable[[str], bool]) -> None:
    """Whatever fails is left for the next sweep."""
    only = {"label": label}
    kinds: tuple[tuple[Callable[[], Any], str, Callable[[str], None]], ...] = (
        (lambda: api.containers(all=True, filters=only), "Id", lambda one: remove(api, one)),
        (lambda: api.networks(filters=only), "Id", api.remove_network),
        (lambda: api.volumes(filters=only)["Volumes"] or (), "Name", api.remove_volume),
    )
    for listing, key, delete in kinds:
        with suppress(SandboxError), engine_errors("list what is left"):
            found = [(item.get("Labels") or {}, item[key]) for item in listing()]
            found.sort(key=lambda each: each[0].get(RANK_LABEL, ""), reverse=True)
            for labels, name in found:
                if is_due(labels.get(label, "")):
                    with suppress(SandboxError), engine_errors("remove what is left"):
                        delete(name)
