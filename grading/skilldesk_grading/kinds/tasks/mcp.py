"""From `[[environment.mcp_servers]]` to a trial's servers. `InvalidInput` says what is wrong."""

import ipaddress
import os
from contextlib import suppress
from urllib.parse import urlsplit

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.mcp import Header, TaskServer
from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.tasks.consent import Variables, has_network
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_schemas.formats.task_settings import McpServerSettings, TaskSettings
from skilldesk_schemas.formats.task_values import header_pieces
from skilldesk_schemas.results.traits import traits_of


def task_servers(
    settings: TaskSettings, folder: TaskFolder, options: Options, variables: Variables
) -> tuple[TaskServer, ...]:
    traits = traits_of(options.agent)
    if (traits.runs_solution or traits.does_nothing) and not options.versus:
        return ()  # They call no tool, so they need neither a server's secrets nor its network.
    servers = tuple(_server(each, variables) for each in settings.mcp_servers)
    for server in servers:
        host = server.address[0]
        if server.url and not (_is_inside(host, folder) or has_network(settings, options)):
            remedy = "remove `no-network`" if options.network else "turn on --allow-network"
            raise InvalidInput(
                f"the MCP server `{server.name}` is at `{host}`, outside the sandbox; {remedy}, "
                "or run it in the task's environment",
                () if options.network else ("network",),
            )
    return servers


def _server(written: McpServerSettings, variables: Variables) -> TaskServer:
    name, transport, command, url, headers = written
    if transport == "stdio":
        if "\0" in "".join(command):
            raise InvalidInput(f"the command of the MCP server `{name}` holds a NUL; remove it")
        return TaskServer(name, transport, command)
    filled = tuple(_header(name, *header, variables) for header in headers)
    server = TaskServer(name, transport, url=url, headers=filled)
    with suppress(ValueError):
        if urlsplit(url).scheme in ("http", "https") and server.address[0] and url.isprintable():
            return server
    raise InvalidInput(
        f"the `url` of the MCP server `{name}` is no HTTP address; "
        "write one like `http://localhost:8000/mcp`"
    )


def _header(server: str, name: str, value: str, variables: Variables) -> Header:
    filled = variables.fill(tuple((name, piece) for piece in header_pieces(value)))
    pieces = tuple(piece for _, piece in filled)
    for piece in pieces:
        text = piece if isinstance(piece, str) else os.environ[piece.name]
        if not (text.isascii() and text.isprintable()):
            source = "its value" if isinstance(piece, str) else piece.name
            raise InvalidInput(
                f"the header `{name}` of the MCP server `{server}` cannot be sent; "
                f"make {source} one line of ASCII"
            )
    return name, pieces


def _is_inside(host: str, folder: TaskFolder) -> bool:
    """Only for the early refusal: without a network, the sandbox reaches nothing else anyway."""
    with suppress(ValueError):
        if (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified:
            return True
    return host == "localhost" or any(
        "." not in host or host.encode() in path.read_bytes().lower()
        for path in folder.environment.glob("docker-compose.y*ml")
    )
