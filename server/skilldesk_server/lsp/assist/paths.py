"""Lists the files and folders that could complete a half-typed path."""

import os
from collections.abc import Iterable
from pathlib import Path

from skilldesk_schemas.files import RUNS_FOLDER, Files

_NOISE = frozenset({".git", "__pycache__", "node_modules", RUNS_FOLDER})
_MOST_A_FOLDER = 500


def continuations(
    typed: str, bases: Iterable[Path], files: Files, within: Path | None = None
) -> dict[str, Path]:
    """Each name in the folder typed so far, with `/` after a folder's, and where it leads."""
    folder, slash, stem = typed.rpartition("/")
    found: dict[str, Path] = {}
    for base in () if typed.startswith("/") else bases:
        parent = Path(os.path.normpath(base / (folder + slash)))
        try:
            names = set(os.listdir(parent))
        except (OSError, ValueError):
            names = set()
        names |= {path.name for path in files.buffers if path.parent == parent}
        shown = [
            name
            for name in names - _NOISE
            if name.isprintable() and (stem.startswith(".") or not name.startswith("."))
        ]
        # What has been typed comes first, so that the cut never hides it.
        shown.sort(key=lambda name: (not name.lower().startswith(stem.lower()), name))
        for name in shown[:_MOST_A_FOLDER]:
            path = parent / name
            if within is None or Path(os.path.realpath(path)).is_relative_to(within):
                found.setdefault(f"{name}/" if os.path.isdir(path) else name, path)
    return found
