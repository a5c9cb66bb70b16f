"""Why a file on this disk would be missing from a fresh clone. Git is never started to find out."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import RUNS_FOLDER, listing, repository_root
from skilldesk_schemas.gitignore import Repository
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import harmless
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.rule import LintFile

_MAX_ENTRIES = 2_000  # Rules run on each keystroke.
# What tools leave behind, and what is meant to stay on one machine.
_LOCAL = lazy(
    rf"node_modules|__pycache__|\.?venv|\.\w+_cache|\.DS_Store|Thumbs\.db|{RUNS_FOLDER}"
    r"|\.idea|\.vscode|\.coverage|.*\.(?:pyc|swp|egg-info)|.*~"
)
# Within a sample project, these are made by building it.
_BUILT = frozenset({"build", "dist", "target", "bin", "obj", "out", "coverage", ".next", ".gradle"})


class Clone:
    """What someone gets who clones the repository that holds `file`."""

    def __init__(self, file: LintFile[object], root: Path) -> None:
        self._file, self.root, self._repository = file, root, Repository(root)

    @classmethod
    def of(cls, file: LintFile[object]) -> "Clone | None":
        root = repository_root(file.path.parent.resolve())
        return cls(file, root) if root else None

    def lack(self, path: Path) -> str | None:
        """What the clone lacks of this file or folder, with the remedy."""
        # The usual case. Git lists nothing behind a link, so there is none to resolve.
        if self._repository.lists(path) and os.path.isfile(path) and not os.path.islink(path):
            return None
        real = Path(os.path.realpath(path))
        places = (path.parent.resolve() / path.name, real) if os.path.islink(path) else (real,)
        for place in places:
            if not str(place).startswith(os.path.join(self.root, "")):
                continue
            tracked = self._repository.tracked(place)
            if tracked is None or (tracked and os.path.isfile(place) and place == real):
                continue
            if not any(map(_LOCAL.fullmatch, place.relative_to(self.root).parts)):
                reasons = (self._reason(each, tracked) for each in _entries(place))
                if reason := next(filter(None, islice(reasons, _MAX_ENTRIES)), None):
                    return reason if self._is_shared else None
        return None

    def _reason(self, path: Path, tracked: set[str]) -> str | None:
        name = normalize("NFC", path.relative_to(self.root).as_posix())
        if path.is_symlink() and os.path.isabs(os.readlink(path)):
            return f"{self._named(path)} links to an absolute path; make the link relative"
        if name in tracked:
            is_nested = os.path.exists(path / ".git") and not path.is_symlink()
            return self._nested(path) if is_nested else None
        if tracked and path.is_dir() and any(each.startswith(f"{name}/") for each in tracked):
            return None
        if (nested := repository_root(path)) and nested != self.root:
            return self._nested(nested)
        if self._repository.ignores(path):
            return f"Git ignores {self._named(path)}; add it with `git add -f`"
        if path.is_dir() and not path.is_symlink():
            if listing(path):
                return None
            return f"{self._named(path)} is empty, and Git keeps no empty folder; add a `.gitkeep`"
        if self._is_added and self._is_spelt_as_on_disk(path):
            return f"{self._named(path)} was never added to Git; use `git add`"
        return None

    def _nested(self, folder: Path) -> str | None:
        modules = load(self.root / ".gitmodules", self._file.files).text
        if f"= {folder.relative_to(self.root).as_posix()}" in modules:
            return None
        return f"{self._named(folder)} is a repository of its own; move its `.git` away, and add it"

    def _named(self, path: Path) -> str:
        start = self._file.home.resolve()
        start = start.parent if start.name == "evals" else start
        return f"`{harmless(Path(os.path.relpath(path, start)).as_posix())}`"

    def _is_spelt_as_on_disk(self, path: Path) -> bool:
        """If not, a disk that ignores letter case found it, which has its own finding."""
        inside = (each for each in (path, *path.parents) if self.root in each.parents)
        return all(each.name in listing(each.parent) for each in inside)

    @cached_property
    def _is_shared(self) -> bool:
        """If Git ignores the checked file too, no clone will miss what it names."""
        return not self._repository.ignores(self._file.path.parent.resolve() / self._file.path.name)

    @cached_property
    def _is_added(self) -> bool:
        """Whether Git has the very text that names the file. Until then, both are just new."""
        texts = {self._file.text, self._file.text.replace("\r\n", "\n")}
        own = self._repository.tracked(self._file.path.parent.resolve() / self._file.path.name)
        added = (self._repository.has_added(text.encode(errors="replace")) for text in texts)
        return bool(own) and any(added)


def _entries(path: Path) -> Iterator[Path]:
    """The path, and what lies under it. Neither a link nor another repository is entered."""
    queue = [path]
    for each in queue:
        yield each
        if each.is_dir() and not each.is_symlink() and not os.path.exists(each / ".git"):
            names = (name for name in listing(each) if not _LOCAL.fullmatch(name))
            queue += (
                each / name for name in names if name not in _BUILT or not listing(each / name)
            )
