"""Shares the sites among web trials: one version at a time, and alone for one that changes it."""

import asyncio
import os
import shlex
import signal
import sys
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.events import Report
from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.threads import cancel_on_signals, unless_cancelled
from skilldesk_grading.core.web import WebSession

_TIMEOUT_S = 1800  # GitLab takes many minutes to start anew.


@dataclass(slots=True)
class _Site:
    version: str | None = None  # None where it is not known.
    users: int = 0
    is_changed: bool = False  # Or is being changed.
    left_v1: bool = False


class Sites:
    def __init__(self, command: str | None) -> None:
        self._command = command
        self._sites: dict[str, _Site] = {}
        self._queue = asyncio.Lock()  # First come, first served, so that no trial starves.
        self._freed = asyncio.Event()

    def mark_changed(self, sessions: Iterable[WebSession | None]) -> None:
        """A run that was killed may not have reset the sites that these sessions change."""
        for web in sessions:
            if web and web.changes_site:
                self._sites[web.site] = _Site(is_changed=True)

    @asynccontextmanager
    async def using(self, web: WebSession | None, report: Report) -> AsyncIterator[None]:
        """Raise `Unavailable` if the user's command fails, as no later trial could be trusted."""
        if web is None:
            yield
            return
        sites = {each.name: self._sites.setdefault(each.name, _Site()) for each in web.sites}
        async with self._queue:
            for name, site in sites.items():
                while site.users and (
                    web.changes_site or site.is_changed or site.version != web.version
                ):
                    self._freed.clear()
                    await self._freed.wait()
                await self._prepare(name, site, web.version, report)
            for site in sites.values():
                site.users += 1
                site.is_changed = web.changes_site
        try:
            yield
        finally:
            for site in sites.values():
                site.users -= 1
            self._freed.set()

    async def restore(self, report: Report) -> None:
        """Leave each site reset, and at v1, which a run without the command takes it to be."""
        if not (self._command and self._sites):
            return

        async def restore_all() -> bool:
            for name, site in self._sites.items():
                await self._prepare(name, site, "v1" if site.left_v1 else None, report)
            return True

        cancel_on_signals(again := asyncio.Event())  # A cancelled run still tidies up.
        if not await unless_cancelled(restore_all(), again):
            raise Unavailable("the sites were not put back; reset them, and switch them to v1")

    async def _prepare(self, name: str, site: _Site, version: str | None, report: Report) -> None:
        if site.is_changed:
            site.version = None  # A reset may bring back either.
            await self._run(name, "reset", report)
            site.is_changed = False
        if version and site.version != version:
            site.version, site.left_v1 = None, site.left_v1 or version != "v1"
            await self._run(name, version, report)
            site.version, site.left_v1 = version, version != "v1"

    async def _run(self, name: str, action: str, report: Report) -> None:
        if not self._command:
            return
        report(f"resetting {name}" if action == "reset" else f"switching {name} to {action}")
        if fault := await _fault_of([*command_words(self._command), name, action]):
            raise Unavailable(
                f"--site-command failed at `{name} {action}` ({fault}); mend it, then go on "
                "with --resume",
                ("site_command",),
            )


def command_words(command: str) -> list[str]:
    """May raise `ValueError`. No shell reads it."""
    return [command] if os.path.isfile(command) else shlex.split(command, posix=os.name == "posix")


async def _fault_of(words: Sequence[str]) -> str | None:
    # A file and no pipe, which a server that the command starts would keep open.
    with TemporaryFile() as log:
        try:
            process = await asyncio.create_subprocess_exec(
                *words,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot start `{words[0]}`: {error.strerror}"
        try:
            code = await asyncio.wait_for(process.wait(), _TIMEOUT_S)
        except TimeoutError:
            return f"not done after {_TIMEOUT_S} s"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    if sys.platform == "win32":
                        process.kill()
                    else:
                        os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - 300))
        said = one_line(log.read().decode(errors="replace"), 300)
    return f"exit status {code}: {said}".removesuffix(": ") if code else None
