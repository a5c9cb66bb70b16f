"""The messages behind VS Code's agent picker. Not a public interface."""

from typing import Any

from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_grading.core.clients import CLIENTS, on_path
from skilldesk_grading.core.threads import in_background
from skilldesk_schemas.results.traits import traits_of
from skilldesk_server.lsp.documents import path_of
from skilldesk_server.lsp.features.run import start_job
from skilldesk_server.lsp.jobs.commands import COMMANDS
from skilldesk_server.lsp.jobs.jobs import EditorRun, suite_of
from skilldesk_server.lsp.server import Server


def register(server: Server) -> None:
    @server.feature("skilldesk/clients")
    async def clients(_: Any) -> list[dict[str, object]]:
        return await in_background(_clients)  # A folder on PATH may be on a slow disk.

    @server.feature("skilldesk/retry")
    async def retry(params: Any) -> None:
        """Takes the `retry` of a refusal, which may hold several cases as no command can."""
        uri, name, cases = (getattr(params, key, None) for key in ("uri", "command", "cases"))
        path = path_of(uri) if isinstance(uri, str) else None
        if path is None or str(name) not in COMMANDS or not isinstance(cases, list):
            raise JsonRpcInvalidParams("`skilldesk/retry` takes the `retry` of a refusal")
        suite = suite_of(path, server.documents.files()) or path
        section, part = (str(getattr(params, key, "")) for key in ("section", "part"))
        job = EditorRun(suite, tuple(map(str, cases)), COMMANDS[str(name)], section, part)
        await start_job(server, job, path)


def _clients() -> list[dict[str, object]]:
    return [
        {
            "agent": agent,
            "title": client.title,
            "path": on_path(client.program),
            "provider": traits_of(agent).provider,
            "signsIn": traits_of(agent).signs_in,
        }
        for agent, client in CLIENTS.items()
    ]
