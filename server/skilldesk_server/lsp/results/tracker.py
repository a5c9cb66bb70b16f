"""Keeps the results of open files up to date, off the event loop and behind the checks."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lsp.documents import Documents, TextSnapshot
from skilldesk_server.lsp.events import Coalesced, Signal
from skilldesk_server.results.runnable import RunnableFile
from skilldesk_server.results.staged import SkillResults, SkillStore
from skilldesk_server.results.store import Store, Stored
from skilldesk_server.results.view import FileResults, results_of


class _Tracked:
    def __init__(
        self, path: Path, runnable: RunnableFile, update: Callable[["_Tracked"], Awaitable[None]]
    ) -> None:
        self.path, self.runnable = path, runnable
        self.store, self.stored = Store(path, runnable.kind), Stored()
        self.disk_changed, self.runs_changed = True, False
        self.updating = Coalesced(partial(update, self))
        self.known: tuple[RunnableFile, FileResults] | None = None


class _TrackedSkill:
    """An open SKILL.md, or its evals or trigger file."""

    def __init__(self, path: Path, update: Callable[["_TrackedSkill"], Awaitable[None]]) -> None:
        self.path, self.store, self.known = path, SkillStore(path), SkillResults()
        self.disk_changed = True
        self.updating = Coalesced(partial(update, self))


class Results:
    def __init__(self, documents: Documents) -> None:
        self.changed: Signal[[str]] = Signal()  # The URI of the suite.
        self.skill_changed: Signal[[]] = Signal()  # These results have no diagnostics or tests.
        self._documents = documents
        self._suites: dict[str, _Tracked] = {}
        self._skills: dict[str, _TrackedSkill] = {}
        self._thread = ThreadPoolExecutor(1)
        documents.checked.connect(self._on_checked)
        documents.edited.connect(self._on_edited)
        documents.closed.connect(lambda uri: self._suites.pop(uri, None))
        documents.closed.connect(lambda uri: self._skills.pop(uri, None))

    def runs_folders(self) -> dict[Path, tuple[Path, ...]]:
        """By the path of each open file that shows results."""
        found = {tracked.path: tracked.store.runs_folders for tracked in self._suites.values()}
        for each in self._skills.values():
            found[each.path] = (*found.get(each.path, ()), *each.store.runs_folders)
        return found

    def of_skill(self, snapshot: TextSnapshot) -> SkillResults:
        """The cached ablations and improvements of the skill that the file belongs to."""
        tracked = self._skills.get(snapshot.uri)
        return tracked.known if tracked else SkillResults()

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
        for each in self._skills.values():
            if each.path == suite:
                each.disk_changed = True
                each.updating.request()

    async def settled(self) -> None:
        for tracked in list(self._suites.values()):
            await tracked.updating.settled()
        for each in list(self._skills.values()):
            await each.updating.settled()

    def _on_checked(self, snapshot: TextSnapshot) -> None:
        uri, path, runnable = snapshot.uri, snapshot.path, snapshot.runnable
        if path and runnable:
            tracked = self._suites.get(uri) or _Tracked(path, runnable, partial(self._update, uri))
            self._suites[uri], tracked.runnable = tracked, runnable
            tracked.updating.request()
        if path and uri not in self._skills and kind_of(path) in ("skill", "evals", "triggers"):
            self._skills[uri] = _TrackedSkill(path, partial(self._update_skill, uri))
        self._update_skills()

    def _update_skills(self) -> None:
        """With nothing stored, a keystroke costs nothing."""
        for each in self._skills.values():
            if each.disk_changed or not each.store.is_empty:
                each.updating.request()

    def _on_edited(self, edited: str) -> None:
        if edited not in self._skills:  # Those wait for their check, so as not to delay it.
            self._update_skills()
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

    async def _update_skill(self, uri: str, tracked: _TrackedSkill) -> None:
        loop, store, files = asyncio.get_running_loop(), tracked.store, self._documents.files()
        if tracked.disk_changed:
            tracked.disk_changed = False
            await loop.run_in_executor(self._thread, store.look_again, files)
        suite = next(
            (t.runnable for t in self._suites.values() if t.path == store.stored.suite), None
        )
        known = await loop.run_in_executor(self._thread, store.read, files, suite)
        if known != tracked.known and self._skills.get(uri) is tracked:
            tracked.known = known
            self.skill_changed.emit()
