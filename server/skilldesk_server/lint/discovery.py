"""Finds the files that skilldesk checks, and says which kind each is."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from skilldesk_schemas.files import (
    RUNS_FOLDER,
    SHARED_TRIGGER_FILE,
    TRIGGER_FILES,
    WEB_TASK_NAMES,
    Files,
)
from skilldesk_schemas.formats.tasks.names import TASK_MD, is_task_md
from skilldesk_schemas.gitignore import Ignores
from skilldesk_server.lint.config import CONFIG_FILE
from skilldesk_server.lint.strays import is_stray

_ByName = Literal["skill", "evals", "task", "triggers", "config", "skillshift", "web"]
_ByPlace = Literal["page", "script", "openai", "plugin", "hooks", "stray"]
FileKind = Literal[_ByName, _ByPlace]
BUNDLED: tuple[FileKind, ...] = ("page", "script", "openai")  # The skill loads whatever they hold.

_KINDS: dict[str, FileKind] = {
    "SKILL.md": "skill",
    "skill.md": "skill",
    "evals.json": "evals",
    "task.toml": "task",
    CONFIG_FILE: "config",
    **dict.fromkeys(TRIGGER_FILES, "triggers"),
}
# Many tools use these names, so the content decides.
_SHARED: dict[str, FileKind] = {"results.json": "skillshift", SHARED_TRIGGER_FILE: "triggers"}
SKIPPED = frozenset({".git", "node_modules", RUNS_FOLDER})
ENVIRONMENT_MARKS = frozenset({"pyvenv.cfg", "conda-meta"})
MANIFEST_FOLDERS = (".claude-plugin", ".codex-plugin")
_PLUGIN_NAMES = ("plugin.json", "hooks.json", ".mcp.json")


def kind_of(path: Path) -> FileKind | None:
    """The kind of file that this name suggests. See `is_foreign` for a check of the content."""
    if path.name == TASK_MD:  # Decided here, since one that is no task may be a skill's page.
        return "task" if is_task_md(path, Files()) else None
    if path.name in WEB_TASK_NAMES:
        from skilldesk_schemas.formats.web_sites import site_of

        return "web" if site_of(path) else None
    return _KINDS.get(path.name) or _SHARED.get(path.name)


def plugin_kind(path: Path, files: Files) -> FileKind | None:
    """The kind of a plugin's own file, by its absolute path. Other tools use these names too."""
    if path.name == "plugin.json":
        return "plugin" if path.parent.name in MANIFEST_FOLDERS else None
    if path.name == ".mcp.json":
        return "hooks" if manifests_in(path.parent, files) else None
    if path.name == "hooks.json" and path.parent.name == "hooks":
        return "hooks" if manifests_in(path.parent.parent, files) else None
    return None


def manifests_in(folder: Path, files: Files) -> list[Path]:
    names = (f"{name}/plugin.json" for name in MANIFEST_FOLDERS)
    return [folder / name for name in names if files.exists(f"{folder}/{name}")]


def skill_in(folder: Path, files: Files) -> Path | None:
    """The folder's SKILL.md, if `discover` would take it for one."""
    names = (name for name in ("SKILL.md", "skill.md") if _is_ours(folder, name))
    return next((folder / name for name in names if files.exists(f"{folder}/{name}")), None)


def is_foreign(path: Path, files: Files) -> bool:
    """Whether the content shows this to be another tool's file, with a name that we know."""
    if path.name in WEB_TASK_NAMES:
        from skilldesk_schemas.formats.web_sites import is_web_task_file

        return not is_web_task_file(path, files)
    if path.name not in _SHARED:
        return False
    if path.name == SHARED_TRIGGER_FILE:
        from skilldesk_schemas.formats.triggers import is_trigger_file

        return not is_trigger_file(Path(os.path.abspath(path)), files)
    from skilldesk_schemas.formats.skillshift import is_submission

    return not is_submission(path, files)


def discover(
    paths: Iterable[Path],
    on_error: Callable[[OSError], None] = lambda error: None,
    minds_link: Callable[[Path], bool] = lambda link: False,
    plugins: bool = False,
) -> Iterator[Path]:
    """Each file to check at or under `paths`, once. `.gitignore` never hides one of `paths`.

    `on_error` is called for each folder that cannot be listed. A link to a file counts as that
    file, unless `minds_link` says that being a link is a matter to check. With `plugins`, their
    manifests and hooks are found too, and so are skills in files of another name.
    """
    walk = _Walk(on_error, minds_link, plugins)
    for path in paths:
        if os.path.isdir(path):
            yield from walk.tree(path, Ignores.above(path))
            continue
        is_known = kind_of(path) or walk.is_of_plugin(path.parent, path.name)
        is_known = is_known or walk.is_stray(path.parent, path.name)
        if is_known and not is_foreign(path, Files()) and walk.is_new(path):
            yield path
    # Links come last, so that a skill is reported where it really lives.
    while walk.links:
        yield from walk.tree(*walk.links.pop(0))


class _Walk:
    def __init__(
        self, on_error: Callable[[OSError], None], minds_link: Callable[[Path], bool], plugins: bool
    ) -> None:
        self.links: list[tuple[Path, Ignores]] = []
        self._on_error, self._minds_link = on_error, minds_link
        self._seen: set[str] = set()
        self._plugin_names = _PLUGIN_NAMES if plugins else ()

    def is_of_plugin(self, folder: Path, name: str) -> bool:
        if name not in self._plugin_names:
            return False
        return plugin_kind(Path(os.path.abspath(folder), name), Files()) is not None

    def _wants(self, folder: Path, name: str) -> bool:
        return (
            _is_ours(folder, name) or self.is_of_plugin(folder, name) or self.is_stray(folder, name)
        )

    def is_stray(self, folder: Path, name: str) -> bool:
        return bool(self._plugin_names) and is_stray(folder, name, Files())

    def is_new(self, path: Path) -> bool:
        if os.path.islink(path) and self._minds_link(path):
            return self._is_unseen(os.path.join(os.path.realpath(path.parent), path.name))
        return self._is_unseen(os.path.realpath(path))

    def _is_unseen(self, real: str) -> bool:
        new = real not in self._seen
        self._seen.add(real)
        return new

    def tree(self, top: Path, ignores: Ignores) -> Iterator[Path]:
        if not os.path.isdir(top):  # A linked file.
            if self.is_new(top):
                yield top
            return
        # No link is followed here, so only the top needs resolving.
        stack = [(top, os.path.realpath(top), ignores)]
        while stack:
            folder, real, ignores = stack.pop()
            entries = self._entries(folder) if self._is_unseen(real) else {}
            if folder != top and not ENVIRONMENT_MARKS.isdisjoint(entries):
                continue
            if ".gitignore" in entries or ".git" in entries:
                ignores = ignores.entering(folder)
            below = []
            for name, entry in entries.items():
                is_dir = is_folder(entry)
                wanted = name not in SKIPPED if is_dir else self._wants(folder, name)
                if not wanted or ignores.match(entry.path, is_dir):
                    continue
                path = folder / name
                if entry.is_symlink():
                    if not is_dir or _is_link_to_skills(path):
                        self.links.append((path, ignores))
                elif is_dir:
                    below.append((path, os.path.join(real, name), ignores))
                elif self._is_unseen(os.path.join(real, name)):
                    yield path
            stack += reversed(below)

    def _entries(self, folder: Path) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(folder) as entries:
                return {entry.name: entry for entry in sorted(entries, key=lambda e: e.name)}
        except OSError as error:
            self._on_error(error)
            return {}


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A link that points at itself.
        return False


def _is_ours(folder: Path, name: str) -> bool:
    if name == "skill.md":  # Elsewhere this is as likely a page of documentation.
        return os.path.basename(os.path.dirname(os.path.abspath(folder))) == "skills"
    if name == TASK_MD:
        return is_task_md(folder / name, Files())
    is_shared = name in _SHARED or name in WEB_TASK_NAMES
    return name in _KINDS or (is_shared and not is_foreign(folder / name, Files()))


def _is_link_to_skills(link: Path) -> bool:
    """Whether to follow a link to a folder. Others are skipped: one may lead to the whole disk."""
    if Path(os.path.abspath(link.parent)).resolve().is_relative_to(link.resolve()):
        return False
    if is_task_md(link / TASK_MD, Files()):
        return True
    return "skills" in (link.name, link.absolute().parent.name) or any(
        os.path.exists(link / name) for name in _KINDS
    )
