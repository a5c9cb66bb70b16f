"""Case-sensitive path lookups, so that findings are the same on macOS, Windows and Linux."""

import os
import posixpath
import time
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import Files
from skilldesk_server.lint.suggest import closest

_SETTLED_NS = 2 * 10**9
_MAX_CHOICES = 500


def names_in(folder: Path | str) -> frozenset[str]:
    try:
        changed = os.stat(folder).st_mtime_ns
        # The disk's clock is coarse: a folder changed just now may change again unseen.
        if time.time_ns() - changed < _SETTLED_NS:
            return _listing.__wrapped__(str(folder), changed)
        return _listing(str(folder), changed)
    except (OSError, ValueError):
        return frozenset()


@lru_cache(maxsize=256)
def _listing(folder: str, changed: int) -> frozenset[str]:
    return frozenset(normalize("NFC", name) for name in os.listdir(folder))


def locate(folder: Path, path: str) -> Path:
    return Path(os.path.normpath(os.path.join(folder, path)))


def is_present(folder: Path, path: str, files: Files) -> bool:
    if files.buffers and locate(folder, path) in files.buffers:
        return True
    at = str(folder)  # Strings are several times faster than `Path`.
    written = os.path.join(at, path)
    # A client that follows a linked skill folder takes `..` from where it really is.
    if not os.path.exists(os.path.normpath(written)):
        return os.path.exists(written)
    for part in posixpath.normpath(normalize("NFC", path)).split("/"):
        if part not in (".", "..") and part not in names_in(at):
            return False
        at = os.path.normpath(os.path.join(at, part))
    return True


def likely_path(folder: Path, path: str) -> str | None:
    """The existing path that `path` is a typo for, or the same file in a folder nearby."""
    parts, at = [], folder
    for part in path.replace("\\", "/").split("/"):
        found = part if part in ("", ".", "..") else _likely_name(part, names_in(at))
        if found is None:
            return _moved(folder, posixpath.basename(path))
        parts.append(found)
        at = locate(at, found)
    return "/".join(parts)


def _likely_name(name: str, names: frozenset[str]) -> str | None:
    if name in names:
        return name
    if len(names) > _MAX_CHOICES:
        return None
    same = [each for each in sorted(names) if each.casefold() == name.casefold()]
    return same[0] if same else closest(name, sorted(names), cutoff=0.85)


def _moved(folder: Path, name: str) -> str | None:
    tops = names_in(folder)
    if name in ("SKILL.md", "README.md") or len(tops) > _MAX_CHOICES:
        return None
    places = [f"{top}/{name}" for top in tops if name in names_in(os.path.join(folder, top))]
    places += [name] if name in tops else []
    return places[0] if len(places) == 1 else None
