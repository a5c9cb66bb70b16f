"""Writes every file that has new drafts, or none."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Place, Unavailable
from skilldesk_schemas.files import Files
from skilldesk_schemas.syntax.decode import load, with_bom
from skilldesk_server.commands.drafting.subject import Saved, require_saved
from skilldesk_server.commands.targets import short_path
from skilldesk_server.lint.rewriting import FixedFile, write


def write_all(saved: Mapping[Path, Saved], texts: Mapping[Path, str], files: Files) -> None:
    """Raises one of `REFUSALS`, with every file as it was."""
    changed = [path for path, text in texts.items() if text != saved[path].text]
    for path in changed:
        require_saved(path, files)
        now = load(path, Files())
        if Saved(now.text, now.bom, os.path.lexists(path)) != saved[path]:
            message = f"{short_path(path)} changed while the model was writing"
            raise InvalidInput(message, place=Place(path))
    with ExitStack() as undo:
        for path in changed:
            try:
                _write(path, saved[path], texts[path], undo)
            except OSError as error:
                reason = error.strerror or error
                raise Unavailable(f"cannot write {short_path(path)}: {reason}") from None
        undo.pop_all()


def _write(path: Path, saved: Saved, text: str, undo: ExitStack) -> None:
    if not saved.exists:
        if not path.parent.exists():
            path.parent.mkdir()
            undo.callback(_if_possible, path.parent.rmdir)
        path.touch(exist_ok=False)
        undo.callback(_if_possible, path.unlink)
    old, new = with_bom(saved.text, saved.bom), with_bom(text, saved.bom)
    write(FixedFile(path, path, old, new))
    undo.callback(_if_possible, partial(write, FixedFile(path, path, new, old)))


def _if_possible(step: Callable[[], object]) -> None:
    with suppress(OSError):  # The first failure is the one to report.
        step()
