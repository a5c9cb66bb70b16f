"""Writes a report's file."""

import os
from pathlib import Path

from skilldesk_grading.core.errors import Unavailable


def save(path: Path, text: str, *, replace_link: bool) -> None:
    """`replace_link` is for a name in a run folder, where a link must not lead the write away."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not replace_link:
            path.write_bytes(text.encode())
            return
        draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        try:
            draft.write_bytes(text.encode())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Unavailable(
            f"cannot write {path} ({error.strerror or error}); name another file with --out"
        ) from None
