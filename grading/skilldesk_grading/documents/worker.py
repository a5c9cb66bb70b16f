"""The child process: a document's bytes on stdin, and what it holds as JSON on stdout.

With no argument it makes previews of many: each follows a line with its size and kind.
"""

import io
import json
import sys
import zipfile
from contextlib import suppress
from importlib import import_module
from typing import cast

import msgspec

from skilldesk_grading.core.text import one_line
from skilldesk_grading.documents.document import (
    MAX_TEXT_CHARS,
    Damaged,
    Document,
    Kind,
    Unreadable,
)

_MEMORY_BYTES = 1024 * 1024 * 1024
_CPU_S = 30  # It also ends a runaway parser whose runner has been killed.
_UNPACKED_BYTES = 200 * 1024 * 1024
_MEMBERS = 10_000
_MODULES: dict[Kind, str] = {
    "Word file": "word",
    "workbook": "sheets",
    "slide deck": "slides",
    "PDF": "pdf",
    "picture": "pictures",
}
_ZIPPED = ("Word file", "workbook", "slide deck")
_OLE = b"\xd0\xcf\x11\xe0"


def read(kind: Kind, content: bytes, *, preview: bool = False) -> Document:
    document = Document(kind, preview=preview)
    try:
        if not content:
            raise Damaged("it is empty")
        if kind in _ZIPPED:
            _check_archive(content)
        import_module(f"{__package__}.{_MODULES[kind]}").read(content, document)
    except Damaged as reason:
        text = "" if b"\0" in content[:8192] else content.decode(errors="replace")
        document = Document(kind, text, damage=f"It is not a valid {kind}: {reason}")
    except Unreadable as reason:
        document = Document(kind, left_out=f"It was not read: {reason}")
    except MemoryError:
        limit = f"{_MEMORY_BYTES >> 20} MB of memory, the limit"
        document = Document(kind, left_out=f"It was not read: it needs over {limit}")
    except Exception as error:  # The fault may be the library's, so the file is not blamed.
        said = one_line(f"{type(error).__name__}: {error}", 200)
        document = Document(kind, left_out=f"It could not be read, and may be damaged ({said})")
    if len(document.text) > MAX_TEXT_CHARS:
        document.text = document.text[:MAX_TEXT_CHARS]
        document.left_out = f"Only its first {MAX_TEXT_CHARS:,} characters were read"
    return document


def _check_archive(content: bytes) -> None:
    """The stated sizes can be trusted, since `zipfile` reads no further."""
    if content.startswith(_OLE):
        raise Unreadable("it has a password, or is in an older Office format")
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except zipfile.BadZipFile:
        raise Damaged("it is not a whole zip archive, as such a file must be") from None
    if len(members) > _MEMBERS or sum(member.file_size for member in members) > _UNPACKED_BYTES:
        limits = f"{_UNPACKED_BYTES >> 20} MB or {_MEMBERS:,} parts"
        raise Unreadable(f"it unpacks to over {limits}, the limit")


def _limit() -> None:
    if sys.platform == "win32":
        return
    import resource

    for limit, value in (
        (resource.RLIMIT_AS, _MEMORY_BYTES),
        (resource.RLIMIT_CPU, _CPU_S),
        (resource.RLIMIT_CORE, 0),
    ):
        with suppress(ValueError, OSError):  # It is lower already, or macOS does not take it.
            resource.setrlimit(limit, (value, value))


def _answer(document: Document) -> None:
    # msgspec's own encoder would refuse half of a surrogate pair.
    print(json.dumps(msgspec.to_builtins(document)), flush=True)


def main() -> None:
    _limit()
    given = sys.stdin.buffer
    if sys.argv[1:]:
        _answer(read(cast(Kind, sys.argv[1]), given.read()))
        return
    for line in given:
        size, kind = line.decode().strip().split(" ", 1)
        _answer(read(cast(Kind, kind), given.read(int(size)), preview=True))


if __name__ == "__main__":
    main()
