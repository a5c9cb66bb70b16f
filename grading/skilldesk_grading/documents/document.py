"""What is made of a document, and which files are documents."""

import posixpath
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from skilldesk_grading.core.messages import Image

# A "file" is one of any other kind.
Kind = Literal["Word file", "workbook", "slide deck", "PDF", "picture", "file"]

MAX_PICTURES = 8  # Of one document.
MAX_TEXT_CHARS = 500_000
PREVIEW_PICTURES = 2
PREVIEW_ROWS = 30
PREVIEW_COLUMNS = 20
NOT_CALCULATED = "not calculated"

_SUFFIXES: dict[Kind, str] = {
    "Word file": ".docx .docm .dotx",
    "workbook": ".xlsx .xlsm .xltx",
    "slide deck": ".pptx .pptm .potx",
    "PDF": ".pdf",
    "picture": ".png .jpg .jpeg .gif .webp .bmp .tif .tiff",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SIGNATURES: dict[bytes, Kind] = {
    b"%PDF-": "PDF",
    b"\x89PNG\r\n": "picture",
    b"\xff\xd8\xff": "picture",
}


class Picture(NamedTuple):
    place: str  # Such as "page 2". Empty when the file is the picture.
    image: Image
    essential: bool = False  # The text says nothing of what it holds, as with a scanned page.


class Table(NamedTuple):
    """The top left corner of a sheet."""

    title: str
    rows: list[list[str]]
    left_out: str = ""


@dataclass(slots=True)
class Document:
    kind: Kind
    text: str = ""
    pictures: list[Picture] = field(default_factory=list)
    left_out: str = ""  # Content that is in neither, such as the pages past a limit.
    unseen_looks: str = ""  # What they do not show of its appearance.
    uncalculated: bool = False  # It has formulas without their values.
    damage: str = ""  # Why no program would open it. `text` is then any plain text that it is.
    preview: bool = False  # It is read for a person's glance: small pictures, and only its start.
    tables: list[Table] = field(default_factory=list)  # A workbook's preview, in place of `text`.


class Damaged(Exception):
    """No program would open the file. The message says why."""


class Unreadable(Exception):
    """The file may be sound, but we cannot read it. The message says why."""


def corner_note(rows: int, columns: int) -> str:
    """What a `Table` leaves out of a sheet of this size."""
    sides = (PREVIEW_ROWS, rows, "rows"), (PREVIEW_COLUMNS, columns, "columns")
    cut = [f"{shown} of {total:,} {noun}" for shown, total, noun in sides if total > shown]
    return f"Only the first {' and '.join(cut)} are shown" if cut else ""


def kind_of(path: str, content: bytes) -> Kind | None:
    signed = (kind for start, kind in _SIGNATURES.items() if content.startswith(start))
    return _KINDS.get(posixpath.splitext(path)[1].lower()) or next(signed, None)
