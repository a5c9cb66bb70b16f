"""Previews of the files that an agent left, within one budget for the whole page.

A page is drawn in two steps. The macro `output` of templates/previews.html draws an `Output`: its
name, its link and an empty slot. `with_previews` then fills the slots of the finished page, when it
is known which files matter most and which are the same.
"""

import os
import re
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_to_bytes

from skilldesk_grading.reports.plain import printable
from skilldesk_grading.reports.previewer import Previewer
from skilldesk_grading.reports.templating import new_environment
from skilldesk_schemas.files import leads_inside
from skilldesk_schemas.results.run import TrialResult
from skilldesk_schemas.results.trace import SCREENSHOTS

MAX_PREVIEW_BYTES = 3_000_000
MAX_FRAMES = 40  # A browser loads them all at once, folded or not.
# The work is bounded by size, so that a busy machine draws the same page as an idle one.
MAX_READ_BYTES = 200_000_000
MAX_SECONDS = 120  # For documents that hang their reader, one after another.
_MAX_REFUSED = 10  # A smaller one may still fit, but each has to be read to find out.
_REPEATED_CHARS = 1_000  # Up to here, a copy serves the reader better than a link to the first.
_NO_ROOM = "No preview: the report's room for previews is used up"
_NO_TIME = f"No preview: the report's {MAX_SECONDS} s for making previews are used up"
_NO_FRAME = f"Only its source is shown: a report draws {MAX_FRAMES} pages"
_PAGES = ".html", ".htm", ".xhtml", ".xht", ".shtml", ".svg", ".svgz"
# An agent's text cannot pass for either of these, since its `<` is escaped.
_SLOT = re.compile(r"<!--preview (\d) (\S+)-->")
_LINK = '<a class="stored" href="'


class Output(NamedTuple):
    path: str  # In the workspace.
    change: str
    href: str = ""  # From the run's folder. Empty if there is no file to link to.
    size: int = 0
    note: str = ""  # Why it has no preview.
    rank: int = 0  # The budget goes to the lowest first.

    @property
    def is_page(self) -> bool:
        """Whether a browser that opens the file itself would run its scripts."""
        return self.path.lower().endswith(_PAGES)


class _Chosen(NamedTuple):
    body: str
    pictures: Sequence[tuple[str, str]] = ()


def output_of(
    run: Path, trial: TrialResult, path: str, change: str, *, cited: bool = False
) -> Output:
    """`cited` says that a verdict rests on the file."""
    if change == "deleted":
        return Output(path, change)
    outputs = trial.folder / "outputs"
    file = outputs / path
    try:
        if not (leads_inside(run, outputs) and leads_inside(outputs, file) and file.is_file()):
            return Output(path, change, note="not stored: a link, too large, or since removed")
        size = file.stat().st_size
    except OSError:
        return Output(path, change, note="cannot be read")
    rank = _rank(trial, cited)
    return Output(
        path, change, href(Path(os.path.relpath(file, run))), size, "" if size else "empty", rank
    )


def screenshot_of(run: Path, trial: TrialResult, call: int, *, is_last: bool) -> Output | None:
    """The page after a call. The last one is what was graded, so it gets its room first."""
    file = trial.folder / SCREENSHOTS / f"{call}.png"
    if not (os.path.isfile(file) and leads_inside(run, file)):
        return None
    address = href(Path(os.path.relpath(file, run)))
    return Output(file.name, "created", address, rank=_rank(trial, is_last))


def _rank(trial: TrialResult, cited: bool) -> int:
    wrong = trial.error or any(v.status in ("failed", "ungraded") for v in trial.verdicts)
    return 2 * (not wrong) + (not cited)


def with_previews(page: str, run: Path, saved_in: Path | None = None) -> str:
    """The page with its slots filled, and its links leading from the folder that will hold it."""
    if saved_in and (way := _way(saved_in, run)):
        page = page.replace(_LINK, f"{_LINK}{way}/")
    pieces = _SLOT.split(page)  # Text, and then a rank, a link and text for each slot.
    slots = sorted(range(1, len(pieces), 3), key=pieces.__getitem__)
    with closing(Previewer(run)) as previewer:
        budget = _Budget(previewer)
        chosen = {at: budget.spend(at, run, _path(pieces[at + 1])) for at in slots}
    for at, preview in chosen.items():
        pieces[at : at + 2] = budget.draw(at, preview), ""
    return "".join(pieces)


class _Budget:
    """Gives room to previews in the order in which they ask, and to the same bytes only once."""

    def __init__(self, previewer: Previewer) -> None:
        self._previewer, self._deadline = previewer, time.monotonic() + MAX_SECONDS
        self._bytes, self._frames, self._refused = MAX_PREVIEW_BYTES, MAX_FRAMES, 0
        self._pictures: dict[str, tuple[str, list[int]]] = {}  # Each one's class, and its slots.
        self._first: dict[str, tuple[int, str]] = {}  # The slot and the file of each long body.

    def spend(self, slot: int, run: Path, name: str) -> _Chosen:
        if self._refused >= _MAX_REFUSED or self._previewer.bytes_read >= MAX_READ_BYTES:
            return _Chosen(_macros().note(_NO_ROOM))
        if time.monotonic() > self._deadline:
            return _Chosen(_macros().note(_NO_TIME))
        preview = self._previewer.preview(run / name)
        body, is_framed = _macros().body(preview), bool(preview.page)
        if is_framed and not self._frames and body not in self._first:
            body = _macros().body(replace(preview, page="", notes=[_NO_FRAME]))
            is_framed = False
        if body in self._first:
            body, is_framed = _macros().same(*self._first[body]), False
        new = {address for _, address in preview.pictures if address not in self._pictures}
        cost = len(body.encode()) + sum(map(len, new))
        if cost > self._bytes:
            self._refused += 1
            return _Chosen(_macros().note(_NO_ROOM))
        self._bytes -= cost
        self._frames -= is_framed
        if len(body) > _REPEATED_CHARS and body not in self._first:
            self._first[body] = slot, name
        for _, address in preview.pictures:
            style = f"picture-{len(self._pictures)}"
            self._pictures.setdefault(address, (style, []))[1].append(slot)
        return _Chosen(body, preview.pictures)

    def draw(self, slot: int, chosen: _Chosen) -> str:
        pictures = [(*picture, self._pictures[picture[1]]) for picture in chosen.pictures]
        return printable(_macros().filled(slot, pictures, chosen.body))


@cache
def _macros() -> Any:
    return new_environment().get_template("preview.html").module


def _way(start: Path, run: Path) -> str:
    try:
        way = Path(os.path.relpath(run.resolve(), start.resolve()))
    except ValueError:  # They are on two drives.
        return run.resolve().as_uri()
    return href(way) if way.parts else ""


def href(path: Path) -> str:
    return quote(os.fsencode(path.as_posix()))


def _path(address: str) -> str:
    return os.fsdecode(unquote_to_bytes(address))
