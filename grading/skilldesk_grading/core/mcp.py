"""One of a task's MCP servers, as plain data."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from skilldesk_grading.core.step import HostVariable

Header = tuple[str, tuple[str | HostVariable, ...]]  # Its name, and the pieces of its value.


@dataclass(frozen=True, slots=True)
class TaskServer:
    name: str
    transport: str  # stdio, sse or streamable-http.
    command: tuple[str, ...] = ()  # With its arguments. Only a stdio server has one.
    url: str = ""
    headers: tuple[Header, ...] = ()

    @property
    def address(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)

    def header_values(self) -> dict[str, str]:
        return {
            name: "".join(p if isinstance(p, str) else os.environ[p.name] for p in pieces).strip()
            for name, pieces in self.headers
        }
