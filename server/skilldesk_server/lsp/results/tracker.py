"""Keeps the results of open files up to date, off the event loop and behind the checks."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skilldesk_server.lsp.documents import Documents, TextSnapshot
from skilldesk_server.lsp.events import Coalesced, Signal
from skilldesk_server.lsp.results.runnable import RunnableFile
from skilldesk_server.lsp.results.store import Store, Stored
from skilldesk_server.lsp.results.view import FileResults, results_of


class _Tracked:
    def __init__(
        self, path: Path, runnable: RunnableFile, update: Callable[["_Tracked"], Awaitable[None]]
    ) -> None:
        self.path, self.runnable = path, runnable
        self.store, self.stored = Store(path, runnable.kind), Stored()
        self.disk_changed, self.runs_changed = True, False
        self.updating = Coalesced(partial(update, self))
        self.known: tuple[RunnableFile, FileResults] | None = None


class Results:
    def __init__(self, documents: Documents) -> None:
        self.changed: Signal[[str]] = Signal()  # The URI of the suite.
        self._documents = documents
        self._suites: dict[str, _Tracked] = {}
        self._thread = ThreadPoolExecutor(1)
        documents.checked.connect(self._on_checked)
        documents.edited.connect(self._on_edited)
        documents.closed.connect(lambda uri: self._suites.pop(uri, None))

    def runs_folders(self) -> dict[Path, tuple[Path, ...]]:
        """By the path of each open file that runs."""
        return {tracked.path: tracked.store.runs_folders for tracked in self._suites.values()}

    def known(self, snapshot: TextSnapshot) -> FileResults:
        """The cached results. `changed` is emitted if the disk turns out to differ."""
        tracked, runnable = self._suites.get(snapshot.uri), snapshot.runnable
        if tracked is None or runnable is None:
            return FileResults()
        if tracked.known is None or tracked.known[0] is not runnable:
            tracked.known = runnable, results_of(runnable, tracked.stored)
        return tracked.known[1]

    def look_again(self, suite: Path, *, runs_changed: bool = False) -> None:
        for tracked in self._suites.values():
            if tracked.path == suite:
                tracked.disk_changed = True
                tracked.runs_changed |= runs_changed
                tracked.updating.request()

    async def settled(self) -> None:
        for tracked in list(self._suites.values()):
            await tracked.updating.settled()

    def _on_checked(self, snapshot: TextSnapshot) -> None:
        uri, path, runnable = snapshot.uri, snapshot.path, snapshot.runnable
        if path and runnable:
            tracked = self._suites.get(uri) or _Tracked(path, runnable, partial(self._update, uri))
            self._suites[uri], tracked.runnable = tracked, runnable
            tracked.updating.request()

    def _on_edited(self, edited: str) -> None:
        for uri, tracked in self._suites.items():
            if uri != edited and any(tracked.stored.latest):
                tracked.updating.request()

    async def _update(self, uri: str, tracked: _Tracked) -> None:
        loop = asyncio.get_running_loop()
        if tracked.disk_changed:
            look = partial(tracked.store.look_again, runs_changed=tracked.runs_changed)
            tracked.disk_changed = tracked.runs_changed = False
            await loop.run_in_executor(self._thread, look)
        read = partial(tracked.store.read, tracked.runnable, self._documents.files())
        stored = await loop.run_in_executor(self._thread, read)
        if stored != tracked.stored and self._suites.get(uri) is tracked:
            tracked.stored, tracked.known = stored, None
            self.changed.emit(uri)
