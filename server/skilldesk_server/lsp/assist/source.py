"""The file for which completion, hover, links or an outline is requested."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import get_args

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node
from skilldesk_schemas.validation.schemas import Schema, load_schema
from skilldesk_server.lint.discovery import FileKind
from skilldesk_server.lint.engine import Document
from skilldesk_server.lint.rule import rules_for


@dataclass(frozen=True, slots=True)
class Source:
    kind: FileKind
    text: str
    document: Document
    path: Path | None  # None when there is no folder to look in.
    files: Files
    target: str | None = None

    @property
    def root(self) -> Node | None:
        return self.document.root

    @property
    def schema(self) -> Schema:
        if self.kind == "config":
            return _config_schema()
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
        """Whether the target is one of these clients, or there is no target."""
        return self.target is None or self.target in clients


@cache
def _config_schema() -> Schema:
    """With each rule's id as a key of `[rules]`: the rules live in code, not in the schema."""
    schema = load_schema("config")
    table = schema["properties"]["rules"]
    ids = sorted({rule.id for kind in get_args(FileKind) for rule in rules_for(kind)})
    rules = table | {"propertyNames": {"examples": ids}}
    return schema | {"properties": schema["properties"] | {"rules": rules}}
