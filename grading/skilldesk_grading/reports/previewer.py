"""What to show of one stored file: its pictures, tables, page or text."""

import base64
import codecs
import csv
import hashlib
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from skilldesk_grading.core.text import clip
from skilldesk_grading.documents.document import (
    PREVIEW_COLUMNS,
    PREVIEW_ROWS,
    Document,
    Table,
    corner_note,
    kind_of,
)
from skilldesk_grading.documents.reader import MAX_BYTES, PreviewReader
from skilldesk_grading.reports.framing import framed
from skilldesk_schemas.files import leads_inside

MAX_DOCUMENTS = 100  # Distinct ones, pictures among them. Each is slow to read.
MAX_TEXT_BYTES = 6_000
MAX_MARKUP_BYTES = 300_000  # Of a page or an SVG, which cannot be cut.
_LABELLED = re.compile(r"\[([^\]]*)\](?: (.*))?")


class Line(NamedTuple):
    label: str  # Such as a paragraph's style, or a slide's number.
    text: str


@dataclass(frozen=True, slots=True)
class Preview:
    pictures: Sequence[tuple[str, str]] = ()  # Each caption and `data:` address.
    blocks: Sequence[Line | Table] = ()
    page: str = ""
    text: str = ""  # Folded as the source, if there is anything else.
    notes: Sequence[str] = ()


class Previewer:
    """Reads each distinct document once. It must be closed."""

    def __init__(self, run: Path) -> None:
        self._run, self._reader = run, PreviewReader()
        self._documents: dict[tuple[str, bytes], Preview] = {}
        self.bytes_read = 0

    def close(self) -> None:
        self._reader.close()

    def preview(self, file: Path) -> Preview:
        try:
            if file.stat().st_size > MAX_BYTES:
                return Preview(notes=[f"No preview: it is larger than {MAX_BYTES >> 20} MB"])
            content = file.read_bytes()
        except OSError as error:
            return Preview(notes=[f"No preview: it cannot be read ({error.strerror})"])
        self.bytes_read += len(content)
        if kind := kind_of(file.name, content):
            key = kind, hashlib.sha256(content).digest()
            if key not in self._documents:
                if len(self._documents) >= MAX_DOCUMENTS:
                    limit = f"{MAX_DOCUMENTS} pictures and documents"
                    return Preview(notes=[f"No preview: a report reads {limit}"])
                self._documents[key] = _document(self._reader.read(kind, content))
            return self._documents[key]
        text = _decoded(content)
        if "\0" in text[:8192]:
            return Preview(notes=["No preview: it is not text, a picture or a known document"])
        source = Preview(text=clip(text, MAX_TEXT_BYTES))
        match file.suffix.lower():
            case ".csv" | ".tsv":
                return _delimited(text, source)
            case ".svg":
                return _svg(content, source)
            case ".html" | ".htm" | ".xhtml":
                return self._page(file.parent, text, source)
        return source

    def _page(self, folder: Path, text: str, source: Preview) -> Preview:
        page, notes = framed(text, lambda address: self._beside(folder, address))
        if len(page.encode()) > MAX_MARKUP_BYTES:
            return _too_large(source)
        return replace(source, page=page, notes=notes)

    def _beside(self, folder: Path, address: str) -> str | None:
        """A stylesheet's text or a picture's `data:` address, if the run holds the file."""
        if re.match(r"[/\\]|\w+:", name := unquote(re.split("[?#]", address)[0])):
            return None  # On Windows, even to look for `//host/file` is a request.
        file = folder / name
        suffix = file.suffix.lower()
        with suppress(OSError):
            if not (leads_inside(self._run, file) and file.is_file()):
                return None
            if suffix == ".css" and file.stat().st_size <= MAX_MARKUP_BYTES:
                return _decoded(file.read_bytes())
            if suffix == ".svg" or kind_of(file.name, b"") == "picture":
                return next((data for _, data in self.preview(file).pictures), None)
        return None


def _decoded(content: bytes) -> str:
    """Spreadsheets on Windows save text as UTF-16, or in the system's code page."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace")
    text = content.decode("utf-8-sig", "replace")
    is_legacy = "\ufffd" in text and content.decode(errors="ignore").isascii()
    return content.decode("cp1252", "replace") if is_legacy else text


def _too_large(source: Preview) -> Preview:
    limit = f"{MAX_MARKUP_BYTES // 1000} KB"
    return replace(source, notes=[f"Only its source is shown: it is larger than {limit}"])


def _address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _svg(content: bytes, source: Preview) -> Preview:
    if len(content) > MAX_MARKUP_BYTES:
        return _too_large(source)
    try:
        root = ElementTree.fromstring(content).tag
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return replace(source, notes=[f"It is not a valid SVG: {error}"])
    if root != "{http://www.w3.org/2000/svg}svg":
        return replace(source, notes=["It is not a valid SVG: it lacks <svg> or its xmlns"])
    return replace(source, pictures=[("", _address("image/svg+xml", content))])


def _delimited(text: str, source: Preview) -> Preview:
    hint = re.match(r"sep=([,;\t|])\r?\n", text)  # Excel's way to name the delimiter.
    text = text[hint.end() :] if hint else text

    def records(delimiter: str) -> Iterator[list[str]]:
        return filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))

    def fit(delimiter: str) -> tuple[int, int]:
        """The most rows of one width. `csv.Sniffer` takes decimal commas for delimiters."""
        widths = Counter(len(row) for row in islice(records(delimiter), PREVIEW_ROWS))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    try:
        rest = records(hint[1] if hint else max("\t;,|", key=fit))
        rows = list(islice(rest, PREVIEW_ROWS))
        total = len(rows) + sum(1 for _ in rest)
    except csv.Error as error:
        return replace(source, notes=[f"It cannot be read as a table: {error}"])
    width = max(map(len, rows), default=0)
    corner = [(row + [""] * width)[: min(width, PREVIEW_COLUMNS)] for row in rows]
    table = Table("", corner, corner_note(total, width))
    return Preview(blocks=[table], text=clip(source.text, MAX_TEXT_BYTES // 4))


def _document(document: Document) -> Preview:
    notes = [note for note in (document.damage, document.left_out) if note]
    text = clip(document.text, MAX_TEXT_BYTES)
    pictures = [
        (place or text.strip("[]."), _address(image.media_type, image.data))
        for place, image, _ in document.pictures
    ]
    if document.damage or document.kind == "PDF":
        return Preview(pictures, text=text, notes=notes)
    if document.kind == "picture" or not text:
        return Preview(pictures, document.tables, notes=notes)
    notes.append("Its layout is not drawn. This is what the judge reads, where ** marks bold")
    return Preview(pictures, list(_blocks(text)), notes=notes)


def _blocks(text: str) -> Iterator[Line | Table]:
    lines = (line for line in text.split("\n") if line.strip() and line != "[Table]")
    for is_row, group in groupby(lines, key=lambda line: line[:2] + line[-2:] == "|  |"):
        if is_row:
            yield Table("", [line[2:-2].split(" | ") for line in group])
            continue
        for line in group:
            found = _LABELLED.fullmatch(line)
            yield Line(found[1], found[2] or "") if found else Line("", line)
