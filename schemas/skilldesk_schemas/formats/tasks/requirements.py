"""What only some runs of a task can give it, so that `check` and the lens name it beforehand."""

import ipaddress
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.tasks.compose import COMPOSE_FILE
from skilldesk_schemas.formats.tasks.settings import McpServerSettings, read_settings
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node, Span, find, shown


class Requirement(NamedTuple):
    need: str  # It completes "needs", in few words.
    reason: str  # As a run gives it, when it lacks that.
    span: Span = Span(0, 0)
    remedy: tuple[str, ...] = ()  # The options that would meet it.


def requirements(folder: Path, root: Node | None, files: Files) -> Iterator[Requirement]:
    root = root or Node("object", Span(0, 0))
    settings = read_settings(root)
    if files.exists(folder / COMPOSE_FILE):
        from skilldesk_schemas.formats.tasks.compose_written import WrittenCompose

        for name in WrittenCompose(folder, files, dict(settings.env)).sidecars()[:1]:
            yield Requirement("the docker sandbox", sidecar_reason(name))
    is_offline = any("no-network" in step.networks for step in settings.steps)
    written = find(root, "environment", "mcp_servers")
    urls = {each.string("name"): each.get("url") for each in (written.items if written else ())}
    for server in settings.mcp_servers:
        # A missing `url` is an error of its own.
        if (url := urls.get(server.name)) and (found := of_mcp(server, folder, files, is_offline)):
            yield found._replace(span=url.span)


def sidecar_reason(name: str) -> str:
    return (
        f"the task needs the service `{shown(name)}` beside `main`, which only a container engine "
        "runs; start Docker or Podman, and set --sandbox to docker"
    )


def of_mcp(
    server: McpServerSettings, folder: Path, files: Files, is_offline: bool
) -> Requirement | None:
    """What keeps the server from an agent without a network. `is_offline` is the task's wish."""
    if server.transport == "stdio":
        return None
    about = f"the MCP server `{shown(server.name)}`"
    if not (host := http_host(server.url)):
        remedy = "write one like `http://localhost:8000/mcp`"
        reason = f"the `url` of {about} is no HTTP address; {remedy}"
        return Requirement(f"an HTTP address for {about}", reason)
    if _is_inside(host, folder, files):
        return None
    remedy = "remove `no-network` and turn on" if is_offline else "turn on"
    reason = (
        f"{about} is at `{host}`, outside the sandbox; {remedy} --allow-network, "
        "or run it in the task's environment"
    )
    return Requirement(f"a network for {about}", reason, remedy=() if is_offline else ("network",))


def http_host(url: str) -> str | None:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and url.isprintable() and parts.port != 0:
            return parts.hostname
    return None


def _is_inside(host: str, folder: Path, files: Files) -> bool:
    """Only for the early refusal: without a network, the sandbox reaches nothing else anyway."""
    with suppress(ValueError):
        if (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified:
            return True
    if host == "localhost" or not files.exists(compose := folder / COMPOSE_FILE):
        return host == "localhost"
    return "." not in host or host in load(compose, files).text.lower()
