"""Previews of the files that an agent left, within one budget for the whole page.

A page is drawn in two steps. The macro `output` of templates/previews.html draws an `Output`: its
name, its link and an empty slot. `with_previews` then fills the slots of the finished page, when it
is known which files matter most and which are the same.
"""

import os
import re
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from skilldesk_grading.core.text import clip
from skilldesk_grading.reports.plain import printable
from skilldesk_schemas.results.arc import leads_inside
from skilldesk_schemas.results.run import TrialResult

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
            return Output(path, change, note="not stored in the run")
        size = file.stat().st_size
    except OSError:
        return Output(path, change, note="cannot be read")
    wrong = trial.error or any(v.status in ("failed", "ungraded") for v in trial.verdicts)
    rank = 2 * (not wrong) + (not cited)
    return Output(path, change, _href(file, run), size, "" if size else "empty", rank)


def with_previews(page: str, run: Path, saved_in: Path | None = None) -> str:
    """The page with its slots filled, and its links leading from the folder that will hold it."""

    def preview(slot: re.Match[str]) -> str:
        with (run / os.fsdecode(unquote_to_bytes(slot[2]))).open("rb") as file:
            text = file.read(6000).decode(errors="replace")
        return f'<pre tabindex="0">\n{escape(printable(clip(text, 6000)))}</pre>'

    if saved_in and saved_in != run:
        page = page.replace(_LINK, f"{_LINK}{_href(run, saved_in)}/")
    return _SLOT.sub(preview, page)


def _href(path: Path, start: Path) -> str:
    return quote(os.fsencode(Path(os.path.relpath(path, start)).as_posix()))
