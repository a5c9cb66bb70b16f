"""The editor's open buffers, each checked off the event loop whenever it changes."""

import asyncio
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import TypeVar

from pygls import uris

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.discovery import BUNDLED, skill_in
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.folder import is_bundled, place_of
from skilldesk_server.lint.inputs import Inputs, inputs_above
from skilldesk_server.lsp.events import Coalesced, Signal
from skilldesk_server.lsp.workspace.dependencies import Dependencies, dependencies_of
from skilldesk_server.results.runnable import RunnableFile, runnable_in

T = TypeVar("T")


@dataclass(frozen=True, slots=True, eq=False)
class TextSnapshot:
    """One version of one of our files, parsed and checked. Features work from this."""

    uri: str
    version: int
    path: Path | None  # None unless the URI names a local file.
    checked: Checked
    lines: LineIndex
    config: Config
    needs: Dependencies
    starts_with_bom: bool  # The editor's text does; `checked.text` and `lines` never do.
    runnable: RunnableFile | None  # What in it can run.

    @property
    def suite(self) -> Suite | None:
        document = self.checked.document
        return document if isinstance(document, Suite) else None

    def past_blanks(self, offset: int) -> int:
        """A cursor often rests in the indentation before what it means."""
        while self.checked.text[offset : offset + 1] in (" ", "\t"):
            offset += 1
        return offset


@dataclass(slots=True)
class _Buffer:
    path: Path | None
    version: int
    text: str
    checking: Coalesced | None = None  # None for a file that can never be ours.
    is_ours: bool = False  # This changes as the skill around a page or a script comes and goes.
    snapshot: TextSnapshot | None = None


def path_of(uri: str) -> Path | None:
    path = uris.to_fs_path(uri)
    return Path(os.path.abspath(path)) if path and "\0" not in path else None


class Documents:
    def __init__(self) -> None:
        self.targets: tuple[str, ...] = ()  # The user's setting, which wins over skilldesk.toml.
        self.inputs: dict[Path, Inputs] = {}  # What each suite stages, which is left alone.
        self.folders: set[Path] = set()  # Those that have held one of our files on the disk.
        self.edited: Signal[[str]] = Signal()  # Any buffer opened, changed or closed.
        self.checked: Signal[[TextSnapshot]] = Signal()
        self.closed: Signal[[str]] = Signal()  # One of our files closed, or is ours no more.
        self._buffers: dict[str, _Buffer] = {}
        self._thread = ThreadPoolExecutor(1)  # Just one: rules need not be thread-safe.

    def files(self) -> Files:
        return Files({b.path: b.text for b in self._buffers.values() if b.path})

    def identify(self, path: Path) -> tuple[str, int | None]:
        """The URI as the editor spells it, and the version if the file is open."""
        found = ((uri, b.version) for uri, b in self._buffers.items() if b.path == path)
        return next(found, (path.as_uri(), None))

    async def on_check_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    def open(self, uri: str, version: int, text: str) -> None:
        buffer = self._buffers[uri] = _Buffer(path_of(uri), version, text)
        buffer.is_ours = place_of(buffer.path or _stand_in(uri), self.files()) is not None
        if buffer.path and buffer.is_ours and os.path.isdir(buffer.path.parent):
            self.folders.add(buffer.path.parent)
        if buffer.path or buffer.is_ours:
            buffer.checking = Coalesced(partial(self._check, uri, buffer))
        self.change(uri, version, text)

    def change(self, uri: str, version: int, text: str) -> None:
        if buffer := self._buffers.get(uri):
            buffer.version, buffer.text = version, text
            if buffer.checking:
                buffer.checking.request()
            self.edited.emit(uri)

    def close(self, uri: str) -> None:
        if buffer := self._buffers.pop(uri, None):
            if buffer.is_ours:
                self.closed.emit(uri)
            self.edited.emit(uri)

    def check_all(self) -> None:
        for buffer in self._buffers.values():
            if buffer.checking:
                buffer.checking.request()

    def check_again(self, paths: set[Path]) -> None:
        for buffer in self._buffers.values():
            if buffer.checking and buffer.path in paths:
                buffer.checking.request()

    async def settled(self) -> None:
        for buffer in list(self._buffers.values()):
            if buffer.checking:
                await buffer.checking.settled()

    def current(self, uri: str) -> TextSnapshot | None:
        """The snapshot of the text as it is now, or None while that is still being checked."""
        buffer = self._buffers.get(uri)
        if buffer and buffer.snapshot and buffer.snapshot.version == buffer.version:
            return buffer.snapshot
        return None

    async def snapshot(self, uri: str) -> TextSnapshot | None:
        """Wait for the check of the latest text. None if the file is not open, or not ours."""
        buffer = self._buffers.get(uri)
        if buffer and buffer.checking:
            await buffer.checking.settled()
        return self.current(uri)

    async def _check(self, uri: str, buffer: _Buffer) -> None:
        if self._buffers.get(uri) is not buffer:
            return
        text = buffer.text
        had_folder = buffer.path is not None and buffer.path.parent in self.folders
        version, inputs = buffer.version, tuple(self.inputs.values())
        work = partial(_analyse, uri, replace(buffer), self.files(), self.targets, inputs)
        # An editor may keep a buffer long after its folder was renamed.
        is_gone = had_folder and buffer.path and not os.path.isdir(buffer.path.parent)
        snapshot = None if is_gone else await self.on_check_thread(work)
        if self._buffers.get(uri) is buffer and (version, text) == (buffer.version, buffer.text):
            was_ours, buffer.is_ours = buffer.is_ours, snapshot is not None
            buffer.snapshot = snapshot
            if snapshot:
                self.checked.emit(snapshot)
            elif was_ours:
                self.closed.emit(uri)


def is_left_alone(checked: Checked, files: Files, config: Config, known: Iterable[Inputs]) -> bool:
    """Whether it, or the skill that bundles it, is excluded or is a suite's test input."""
    paths = [checked.path]
    if checked.place and checked.place.kind in BUNDLED:
        paths += filter(None, [skill_in(checked.place.home, files)])
    if any(map(config.excludes, paths)):
        return True
    suites = {inputs.suite: inputs for inputs in known}
    staged = chain(suites.values(), inputs_above(paths, files, {*suites, checked.path}))
    return any(inputs.hold(path) for inputs in staged for path in paths)


def _analyse(
    uri: str, buffer: _Buffer, files: Files, targets: tuple[str, ...], inputs: Iterable[Inputs]
) -> TextSnapshot | None:
    path = buffer.path or _stand_in(uri)
    if (place := place_of(path, files)) is None:
        return None
    config = config_for(path, files, targets)
    checked = check_file(path, Files({**files.buffers, path: buffer.text}), config, place)
    if buffer.path is None:
        checked = _of_text_alone(checked)
    elif checked.findings and (
        is_left_alone(checked, files, config, inputs)
        or (place.kind in BUNDLED and not is_bundled(path, place, files))
    ):
        checked = checked._replace(findings=())
    lines, needs = LineIndex(checked.text), dependencies_of(checked, files)
    if place.kind in BUNDLED:  # Any other page may be the one that leads here.
        needs = needs.including(place.home, place.home / "SKILL.md")
    has_bom = buffer.text.startswith("\ufeff")
    runnable = runnable_in(checked.document, path)
    return TextSnapshot(
        uri, buffer.version, buffer.path, checked, lines, config, needs, has_bom, runnable
    )


def _stand_in(uri: str) -> Path:
    """A path of the same file name, in a folder that cannot exist."""
    return Path(os.path.abspath(os.devnull)) / PurePosixPath(uris.urlparse(uri)[2]).name


def _of_text_alone(checked: Checked) -> Checked:
    """With no folder to look in, a finding about a neighbouring file would be false."""
    if checked.document is None:
        return checked
    rules = {"schema", *(problem.rule for problem in checked.document.problems)}
    return checked._replace(findings=tuple(f for f in checked.findings if f.rule in rules))
