"""From `[[environment.mcp_servers]]` to a trial's servers. `InvalidInput` says what is wrong."""

import os

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.mcp import Header, TaskServer
from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.tasks.consent import Variables, has_network
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_schemas.formats.tasks.requirements import http_host, of_mcp
from skilldesk_schemas.formats.tasks.settings import McpServerSettings, TaskSettings
from skilldesk_schemas.formats.tasks.values import header_pieces
from skilldesk_schemas.results.traits import traits_of


def task_servers(
    settings: TaskSettings, folder: TaskFolder, options: Options, variables: Variables
) -> tuple[TaskServer, ...]:
    traits = traits_of(options.agent)
    if (traits.runs_solution or traits.does_nothing) and not options.versus:
        return ()  # They call no tool, so they need neither a server's secrets nor its network.
    is_offline = any("no-network" in step.networks for step in settings.steps)
    for server in settings.mcp_servers:
        lacking = of_mcp(server, folder.path, folder.files, is_offline)
        if lacking and not (http_host(server.url) and has_network(settings, options)):
            raise InvalidInput(lacking.reason, lacking.remedy)
    return tuple(_server(each, variables) for each in settings.mcp_servers)


def _server(written: McpServerSettings, variables: Variables) -> TaskServer:
    name, transport, command, url, headers = written
    if transport == "stdio":
        if "\0" in "".join(command):
            raise InvalidInput(f"the command of the MCP server `{name}` holds a NUL; remove it")
        return TaskServer(name, transport, command)
    filled = tuple(_header(name, *header, variables) for header in headers)
    return TaskServer(name, transport, url=url, headers=filled)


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
