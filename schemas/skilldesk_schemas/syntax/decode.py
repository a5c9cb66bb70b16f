"""Loads a file as UTF-8 text, or says why it cannot be loaded."""

import codecs
import errno
import stat
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.limits import MAX_FILE_BYTES
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_schemas.syntax.nodes import Problem, Span

_REASONS = {
    errno.ENOENT: "it does not exist, or is a link to nothing. Check the path",
    errno.ELOOP: "its symbolic links form a loop. Point the link at a real file",
    errno.EACCES: "permission is denied. Make it readable",
}


class FileText(NamedTuple):
    text: str
    bom: bool = False
    problem: Problem | None = None


def load(path: Path, files: Files) -> FileText:
    """The unsaved buffer if there is one, else the disk. A failure is a `problem`."""
    buffer = files.buffers.get(path) if files.buffers else None  # A `Path` is slow to hash.
    if buffer is not None:
        return _from_buffer(buffer, path)
    try:
        data = _read(path, MAX_FILE_BYTES + 1)
    except OSError as error:
        reason = _REASONS.get(error.errno or 0) or error.strerror or str(error)
        return _refused("unreadable", f"Cannot read this file: {reason}.")
    except ValueError:
        return _refused("unreadable", "Cannot read this file: its name is not a valid path.")
    return _too_large() if len(data) > MAX_FILE_BYTES else _decode(data)


def load_anyhow(path: Path) -> tuple[str, bool]:
    """A file that is not UTF-8, with U+FFFD for each bad byte, and whether it is UTF-16."""
    data = _read(path, MAX_FILE_BYTES)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", "replace"), is_utf16


def with_bom(text: str, bom: bool) -> str:
    """The text as it is saved: after a byte order mark, if the file has one."""
    return f"\ufeff{text}" if bom else text


def _from_buffer(buffer: str, path: Path) -> FileText:
    if len(buffer.encode("utf-8", "surrogatepass")) > MAX_FILE_BYTES:
        return _too_large()
    try:  # Editors keep the mark out of the buffer, and write it back on saving.
        bom = _read(path, len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    except (OSError, ValueError):
        bom = False
    return FileText(buffer.removeprefix("\ufeff"), bom or buffer.startswith("\ufeff"))


def _read(path: Path, limit: int) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe, socket or device"
        raise OSError(f"it is {kind}. Put a text file in its place")
    with path.open("rb") as file:
        return file.read(min(limit, status.st_size + 1))


def _decode(data: bytes) -> FileText:
    body = data.removeprefix(codecs.BOM_UTF8)
    try:
        return FileText(body.decode(), bom=len(body) < len(data))
    except UnicodeDecodeError as error:
        before = body[: error.start].decode()
        line, column = LineIndex(before).position(len(before))
        return _refused(
            "encoding",
            f"This file is not UTF-8: byte 0x{body[error.start]:02X} at line {line + 1}, column "
            f"{column + 1} is from another encoding, such as UTF-16 or Windows-1252. "
            "Save it as UTF-8.",
        )


def _too_large() -> FileText:
    limit = f"{MAX_FILE_BYTES // 2**20} MB"
    return _refused("limit", f"This file is over the limit of {limit}. Split it into smaller ones.")


def _refused(rule: str, message: str) -> FileText:
    return FileText("", problem=Problem(rule, Span(0, 0), message))
