"""Case-sensitive path lookups, so that findings are the same on macOS, Windows and Linux."""

import os
import posixpath
import time
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import RUNS_FOLDER, Files
from skilldesk_server.lint.suggest import fold

_SETTLED_NS = 2 * 10**9
_MAX_CHOICES = 500
_MAX_OFFERS = 5
_MAX_NAME = 200
_MAX_DEPTH = 20
_IN_ANY_FOLDER = ("skill.md", "readme.md", "index.md")
_NOT_SEARCHED = frozenset({"evals", "node_modules", "venv", "__pycache__", RUNS_FOLDER})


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
    is_saved = _is_on_disk(str(folder), path)  # Strings are several times faster than `Path`.
    return is_saved or (bool(files.buffers) and locate(folder, path) in files.buffers)


def _is_on_disk(at: str, path: str) -> bool:
    written = os.path.join(at, path)
    # A client that follows a linked skill folder takes `..` from where it really is.
    if not os.path.exists(os.path.normpath(written)):
        return os.path.exists(written)
    for part in posixpath.normpath(normalize("NFC", path)).split("/"):
        if part in (".", ".."):
            at = os.path.normpath(os.path.join(at, part))
        elif part in names_in(at):
            at = os.path.join(at, part)
        else:
            return False
    return True


def likely_paths(folder: Path, path: str, home: Path) -> list[str]:
    """What a dead `path` from `folder` may have meant, the likeliest first.

    That is a path with nearly this spelling, or a file of this name elsewhere in the skill.
    """
    path = path.replace("\\", "/")
    spelt = [""]
    for part in path.split("/"):
        spelt = [
            f"{start}{name}/"
            for start in spelt
            for name in _likely_names(part, names_in(locate(folder, start)))
        ][:_MAX_OFFERS]
    spelt = [each[:-1] for each in spelt]
    if same := [each for each in spelt if each.casefold() == path.casefold()]:
        return same
    places = [locate(folder, each) for each in spelt]
    moved = [path_to(each, folder) for each in _moved(folder, path, home) if each not in places]
    # A file of the very name is likelier than one of a similar name.
    likely = sorted(spelt + moved, key=lambda each: not f"/{path}".endswith(_last(each)))
    return likely[:_MAX_OFFERS]


def neighbour(folder: Path, path: str, home: Path) -> str | None:
    """The way to what a dead `../` path names, if that is one level off or in a skill nearby."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    if not path.startswith("../") or len(parts) < 2 or locate(folder, path).is_relative_to(home):
        return None
    # Skills are often published side by side, without the folders that grouped them.
    beside = names_in(home.parent)
    places = [
        home.parent.joinpath(*parts[at:])
        for at, name in enumerate(parts[:_MAX_DEPTH])
        if name in beside and "SKILL.md" in names_in(home.parent / name)
    ]
    places += [locate(folder, path.removeprefix("../")), locate(folder, f"../{path}")]
    return next((path_to(each, folder) for each in places if os.path.exists(each)), None)


def path_to(target: Path, folder: Path) -> str:
    return os.path.relpath(target, folder).replace(os.sep, "/")


def _last(path: str) -> str:
    return "/" + posixpath.basename(path)


def _likely_names(name: str, names: frozenset[str]) -> list[str]:
    if name in names or name in ("", ".", ".."):
        return [name]
    if len(names) > _MAX_CHOICES or len(name) > _MAX_NAME:
        return []
    for spelling in (str.casefold, fold):
        meant = (spelling(name), spelling(f"{name}.md"))
        if same := sorted(each for each in names if spelling(each) in meant):
            return same
    from difflib import SequenceMatcher, get_close_matches  # Only a mistake needs it.

    folded = {fold(each): each for each in sorted(names)}
    near = sorted(get_close_matches(fold(name), folded, _MAX_OFFERS, 0.8))
    scores = {folded[each]: SequenceMatcher(None, each, fold(name)).ratio() for each in near}
    # One must be close. Beside it, one that is nearly as close may be the right one.
    is_typo = any(score >= 0.85 for score in scores.values())
    return sorted(scores, key=lambda each: -scores[each]) if is_typo else []


def _moved(folder: Path, path: str, home: Path) -> list[Path]:
    """The skill's files whose paths share the longest end with this one."""
    parts = [part for part in path.split("/") if part not in ("", ".", "..")]
    if not parts:
        return []
    least = 2 if parts[-1].casefold() in _IN_ANY_FOLDER else 1
    if not locate(folder, path).is_relative_to(home) or len(parts) == 1:
        least = len(parts)  # It may name another skill's file, so only the `../` may be wrong.
    found = list(_namesakes(home, parts[-1]))
    for length in range(min(len(parts), _MAX_DEPTH), least - 1, -1):
        if ends := [each for each in found if list(each.parts[-length:]) == parts[-length:]]:
            return ends
    return []


def _namesakes(home: Path, name: str) -> Iterator[Path]:
    folders = [str(home)]
    for folder in islice(folders, _MAX_CHOICES):
        names = names_in(folder)
        if len(names) > _MAX_CHOICES or ("SKILL.md" in names and folder != folders[0]):
            continue
        if name in names:
            yield Path(folder, name)
        below = (each for each in sorted(names - _NOT_SEARCHED) if "." not in each)
        folders += (os.path.join(folder, each) for each in below)
