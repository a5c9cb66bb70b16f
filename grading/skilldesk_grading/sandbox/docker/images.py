"""Finds, pulls and inspects container images."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from threading import Event
from typing import TYPE_CHECKING, Any

from skilldesk_grading.sandbox.docker import engine

if TYPE_CHECKING:
    from docker import APIClient

DEFAULT_IMAGE = "python:3.13-bookworm"
_REPORT_INTERVAL_S = 2


def find_image(api: "APIClient", name: str) -> str | None:
    """The image's id, or None if the engine does not have it."""
    from docker.errors import NotFound

    with engine.engine_errors(f"look for the image `{name}`"), suppress(NotFound):
        return str(api.inspect_image(name)["Id"])  # type: ignore[no-untyped-call]
    return None


def config_of(api: "APIClient", image: str) -> dict[str, Any]:
    return api.inspect_image(image).get("Config") or {}  # type: ignore[no-untyped-call]


def pull(api: "APIClient", name: str, report: Callable[[str], None], cancelled: Event) -> str:
    with engine.engine_errors(f"pull `{name}`"):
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
