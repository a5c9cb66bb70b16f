"""Finds the workspace's files, and checks them again as what they depend on changes."""

import asyncio
import logging
import os
import time
from collections.abc import Iterable
from functools import cache, partial
from itertools import islice
from pathlib import Path

from skilldesk_grading.core.threads import in_background
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import Layout
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.folder import bundled_files
from skilldesk_server.lint.inputs import Inputs
from skilldesk_server.lsp.documents import Documents, TextSnapshot, is_left_alone, path_of
from skilldesk_server.lsp.events import Coalesced, Signal
from skilldesk_server.lsp.workspace.dependencies import (
    Dependencies,
    Dependents,
    dependencies_of,
    state_of,
)

_STEP_SECONDS = 0.01  # A step shares the thread of the open files' checks.
_STEP_FILES = 32
_QUIET_SECONDS = 0.15  # Other files wait for this pause in the typing.

_log = logging.getLogger(__name__)


class Problems:
    """Checks the workspace's files in the background. It stores no text and no findings."""

    def __init__(self, documents: Documents) -> None:
        self.checked: Signal[[Path, Checked | None]] = Signal()  # None: nothing to show any more.
        self._documents = documents
        self._roots: list[Path] = []
        self._known: set[Path] = set()
        self._bundled: dict[Path, set[Path]] = {}  # Of `_known`, the other files of each SKILL.md.
        self._to_survey: set[Path] = set()  # Skills in whose folders something has changed.
        self._dependents = Dependents()
        self._queue: dict[Path, None] = {}
        self._edited: set[Path] = set()
        self._arrived: set[Path] = set()  # Changed paths that may hold new files.
        self._must_walk = False
        self._last_edit = 0.0
        self._checking = Coalesced(self._check)
        self._finding = Coalesced(self._find)
        documents.edited.connect(self._on_edited)
        documents.checked.connect(self._on_checked)

    def set_roots(self, roots: list[Path]) -> None:
        self._roots = roots
        self._walk_again()

    async def known(self) -> set[Path]:
        await self._finding.settled()
        return set(self._known)

    def check_all(self) -> None:
        self._enqueue(sorted(self._known))

    def closed(self, path: Path) -> bool:
        """Whether the file is the workspace's, and so will be checked as it is on disk."""
        if path in self._known:
            self._enqueue([path])
        else:
            self._record(path, None)
        return path in self._known

    def changed_on_disk(self, paths: list[Path]) -> None:
        # A file that is being checked for the first time has no dependencies yet.
        starts = tuple(os.path.join(path, "") for path in paths)
        ours = (*self._known, *self._documents.files().buffers)
        below = {path for path in ours if f"{path}{os.sep}".startswith(starts)}
        self._check_again(self._dependents.on_any(paths) | below)
        above = {folder for path in paths for folder in path.parents}
        self._survey({skill for skill in self._bundled if skill.parent in above})
        inside = {path for path in paths if self._is_inside(path)} - self._known
        self._must_walk |= any(path.name == ".gitignore" for path in inside)
        self._arrived |= inside
        self._finding.request()

    async def poll(self, workspace_is_watched: bool) -> None:
        needs = self._dependents.needs
        if workspace_is_watched:
            buffers = self._documents.files().buffers
            # A watcher can miss a renamed folder, and an open file would then keep its findings.
            if gone := [p for p in buffers if p in self._known and not os.path.isdir(p.parent)]:
                self.changed_on_disk([path.parent for path in gone])
                self._walk_again()
            needs = {p: needs[p] for p in buffers if p in needs and not self._is_inside(p)}
        elif self._roots:
            self._walk_again()
            await self._finding.settled()
        if needs:
            self._check_again(await in_background(partial(_stale, dict(needs))))

    def _is_inside(self, path: Path) -> bool:
        return any(path.is_relative_to(root) for root in self._roots)

    def _on_edited(self, uri: str) -> None:
        self._last_edit = time.monotonic()
        if path := path_of(uri):
            self._edited.add(path)
            if path not in self._documents.files().buffers:
                self.closed(path)
            self._checking.request()

    def _on_checked(self, snapshot: TextSnapshot) -> None:
        if snapshot.path and snapshot.suite and snapshot.path not in self._dependents.needs:
            # Until now, what it stages was read from the disk by each file that asked.
            home = Layout(snapshot.path, None).home
            self._check_again(self._dependents.on_any([home]) - {snapshot.path})
        if snapshot.path:
            self._record(snapshot.path, snapshot.needs)

    def _record(self, path: Path, needs: Dependencies | None) -> None:
        self._check_again(self._dependents.record(path, needs))
        staged, new = self._documents.inputs, needs.inputs if needs else None
        old = staged.pop(path, None)
        if new:
            staged[path] = new
        if changed := set(old.sources if old else ()) ^ set(new.sources if new else ()):
            self._check_again(self._dependents.on_any(changed) - {path})

    def _check_again(self, paths: set[Path]) -> None:
        self._documents.check_again(paths)
        self._enqueue(paths & self._known)
        self._survey(paths)

    def _survey(self, paths: set[Path]) -> None:
        if skills := paths & self._bundled.keys():
            self._to_survey |= skills
            self._finding.request()

    def _enqueue(self, paths: Iterable[Path]) -> None:
        self._queue.update(dict.fromkeys(paths))
        self._checking.request()

    def _walk_again(self) -> None:
        self._must_walk = True
        self._finding.request()

    async def _find(self) -> None:
        arrived, self._arrived = self._arrived, set()
        must_walk, self._must_walk = self._must_walk, False
        # Only a walk from the root knows what is ignored, but few changes bring a file of ours.
        if must_walk or (arrived and not await _found(arrived) <= self._known):
            found = await _found(self._roots)
            self._bundled = {p: self._bundled.get(p, set()) for p in found if kind_of(p) == "skill"}
            self._to_survey |= self._bundled.keys()
            self._update(self._known, found.union(*self._bundled.values()))
        skills, self._to_survey = self._to_survey & self._bundled.keys(), set()
        if skills:
            surveyed = await in_background(partial(_bundled, skills, self._documents.files()))
            old = set().union(*(self._bundled[skill] for skill in surveyed))
            self._bundled.update(surveyed)
            new = set().union(*surveyed.values())
            if lost := old - new:  # Another skill of the plugin may still lead to one.
                new.update(*(lost & pages for pages in self._bundled.values()))
            self._update(old, new)

    def _update(self, old: set[Path], found: set[Path]) -> None:
        gone, new = old - found, found - self._known
        for path in gone:
            self._forget(path)
        self._known |= new
        self._documents.folders.update(path.parent for path in new)
        self._documents.check_again(gone | {path for path in new if not kind_of(path)})
        # Suites come first, since they say which files are test input.
        self._enqueue(sorted(new, key=lambda path: (kind_of(path) != "evals", path)))

    def _forget(self, path: Path) -> None:
        self._known.discard(path)
        self._queue.pop(path, None)
        if path not in self._documents.files().buffers:
            self._record(path, None)
            self.checked.emit(path, None)

    async def _check(self) -> None:
        documents = self._documents
        while self._queue or self._edited:
            await documents.settled()
            if (wait := self._last_edit + _QUIET_SECONDS - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            elif self._edited:
                path = self._edited.pop()
                self._check_again(self._dependents.on_file(path) - {path})
                self._survey({path})
            else:
                await self._step()

    async def _step(self) -> None:
        documents, files = self._documents, self._documents.files()
        paths = list(islice(self._queue, _STEP_FILES))
        for path in paths:
            del self._queue[path]  # Now, so that a change during the step queues it again.
        paths = [path for path in paths if path not in files.buffers]
        done = await documents.on_check_thread(
            partial(_check_some, paths, files, documents.targets, tuple(documents.inputs.values()))
        )
        self._queue.update(dict.fromkeys(p for p in paths[len(done) :] if p in self._known))
        opened = documents.files().buffers
        for path, (checked, needs) in zip(paths, done, strict=False):
            if needs is None:
                self._forget(path)
            elif path in self._known and path not in opened:
                self._record(path, needs)
                self.checked.emit(path, checked)


async def _found(paths: Iterable[Path]) -> set[Path]:
    return await in_background(lambda: set(discover(paths, plugins=True)))


def _bundled(skills: set[Path], files: Files) -> dict[Path, set[Path]]:
    return {skill: {path for path, _ in bundled_files(skill, files)} for skill in skills}


def _stale(needs: dict[Path, Dependencies]) -> set[Path]:
    state = cache(state_of)
    return {path for path, each in needs.items() if each.are_stale(state)}


def _check_some(
    paths: list[Path], files: Files, targets: tuple[str, ...], inputs: Iterable[Inputs]
) -> list[tuple[Checked | None, Dependencies | None]]:
    """Check as many of the files as fit in one time slice, and at least one."""
    deadline = time.monotonic() + _STEP_SECONDS
    done = []
    for path in paths:
        try:
            done.append(_check_one(path, files, targets, inputs))
        except Exception:  # One file must not end the scan.
            _log.exception("Could not check %s", path)
            done.append((None, None))
        if time.monotonic() > deadline:
            break
    return done


def _check_one(
    path: Path, files: Files, targets: tuple[str, ...], inputs: Iterable[Inputs]
) -> tuple[Checked | None, Dependencies | None]:
    if not os.path.lexists(path):
        return None, None
    config = config_for(path, files, targets)
    if config.excludes(path):
        return None, dependencies_of(Checked(path, "", (), None), files)
    checked = check_file(path, files, config)
    is_shown = checked.findings and not is_left_alone(checked, files, config, inputs)
    return checked if is_shown else checked._replace(findings=()), dependencies_of(checked, files)
