"""The file that a request is about, and the paths beside it that could complete a typed one."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args

from skilldesk_schemas.files import RUNS_FOLDER, Files, listing
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.formats.plugin import manifest_schema
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.formats.tasks.md_schema import written_schema
from skilldesk_schemas.formats.tasks.task import TaskDocument
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.validation.schemas import Schema, load_schema
from skilldesk_server.lint.discovery import FileKind
from skilldesk_server.lint.engine import Document
from skilldesk_server.lint.folder import place_of
from skilldesk_server.lint.rule import rules_for

_NOISE = frozenset({".git", "__pycache__", "node_modules", RUNS_FOLDER})
_MOST_A_FOLDER = 500


@dataclass(frozen=True, slots=True)
class Source:
    kind: FileKind
    text: str
    document: Document
    path: Path | None  # None when there is no folder to look in.
    files: Files
    targets: tuple[str, ...] = ()

    @property
    def root(self) -> Node | None:
        root = self.document.root
        return root.written if isinstance(root, TaskDocument) else root

    @property
    def home(self) -> Path | None:
        """The folder of the skill or the plugin that owns the file."""
        place = place_of(self.path, self.files) if self.path else None
        return place.home if place else None

    @property
    def schema(self) -> Schema:
        if isinstance(self.document.root, TaskDocument):
            return written_schema()
        if self.kind == "config":
            return _config_schema()
        if self.kind == "plugin":
            return load_schema(manifest_schema(self.path))
        if self.kind == "hooks" and self.path and self.path.name == "hooks.json":
            hooks = load_schema("frontmatter")["properties"]["hooks"]
            hooks = hooks | {"description": "What to run on each event, while the plugin is on."}
            return {"type": "object", "properties": {"hooks": hooks}}
        if self.kind in ("hooks", "page", "script"):
            return {}
        return load_schema("frontmatter" if self.kind == "skill" else self.kind)

    @property
    def layout(self) -> Layout | None:
        if self.path is None or not isinstance(self.document, Suite | Triggers):
            return None
        return layout_of(self.path, self.document.skill_name, self.files)

    def skill_under_test(self) -> tuple[Path, Skill] | None:
        path = layout.skill_path if (layout := self.layout) else None
        return (path, read_skill(load(path, self.files).text)) if path else None

    def is_for(self, *clients: str) -> bool:
        """Whether any target is one of these clients, or there is no target."""
        return not self.targets or any(target in clients for target in self.targets)


@cache
def _config_schema() -> Schema:
    """With each rule's id as a key of `[rules]`: the rules live in code, not in the schema."""
    schema = load_schema("config")
    table = schema["properties"]["rules"]
    ids = sorted({rule.id for kind in get_args(FileKind) for rule in rules_for(kind)})
    rules = table | {"propertyNames": {"examples": ids}}
    return schema | {"properties": schema["properties"] | {"rules": rules}}


def continuations(
    typed: str, bases: Iterable[Path], files: Files, within: Path | None = None
) -> dict[str, Path]:
    """Each name in the folder typed so far, with `/` after a folder's, and where it leads."""
    folder, slash, stem = typed.rpartition("/")
    found: dict[str, Path] = {}
    for base in () if typed.startswith("/") else bases:
        parent = Path(os.path.normpath(base / (folder + slash)))
        names = {*listing(parent), *(path.name for path in files.buffers if path.parent == parent)}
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
