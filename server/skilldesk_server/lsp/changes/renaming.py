"""Renames a skill: its `name`, its folder, and all that refers to either."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import Files, listing
from skilldesk_schemas.formats.aliases import entries_for
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import evals_for, layout_of, skill_file_in
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.formats.triggers import Triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Edit, Node, Span
from skilldesk_schemas.syntax.yaml_text import scalar
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lsp.changes.move import Move, NewName, disjoint
from skilldesk_server.lsp.changes.references import FileEdits, edits_for


class RenameError(Exception):
    """The rename is refused. The message is for the author."""


@dataclass(frozen=True, slots=True)
class Renaming:
    edits: FileEdits
    places: dict[Path, Path]  # The folders that the editor is to move, and where.
    advice: str  # What is left for the author to do.


def name_at(checked: Checked, offset: int) -> tuple[Span, str] | None:
    """The name, without its quotes, if the cursor is on `name` or `skill_name` or on the value."""
    document = checked.document
    if isinstance(document, Skill) and document.frontmatter:
        entries = [entry] if (entry := document.frontmatter.entry("name")) else []
    elif isinstance(document, Suite | Triggers) and document.root:
        entries = entries_for(document.root, "skill_name")
    else:
        return None
    for _, key, node in entries:
        if key.start <= offset <= node.span.end and node.kind not in ("missing", "array", "object"):
            span = _written(checked.text, node)
            if span.start < span.end:
                return span, checked.text[slice(*span)]
    return None


def skill_of(checked: Checked, files: Files) -> Path:
    if not isinstance(checked.document, Suite | Triggers):
        return checked.path
    skill = layout_of(checked.path, checked.document.skill_name, files).skill_path
    if skill is None:
        raise RenameError("No SKILL.md belongs to this file, so there is no skill to rename")
    return skill


def is_movable(folder: Path, roots: list[Path]) -> bool:
    """Whether the folder may be renamed: it is neither a repository's root nor a workspace's."""
    return not _is_repository(folder) and not any(r.is_relative_to(folder) for r in roots)


def _is_repository(folder: Path) -> bool:
    """There any `name` fits, since a clone's folder can be called anything."""
    return os.path.lexists(folder / ".git")


def is_free(new: Path, old: Path) -> bool:
    """Whether `old` can be renamed to `new`, which may be itself on a case-insensitive disk."""
    if not os.path.lexists(new):
        return True
    is_respelt = new.name.casefold() == old.name.casefold()
    return is_respelt and new.name not in os.listdir(new.parent)


def rename(
    origin: Checked, new: str, files: Files, config: Config, roots: list[Path], can_move: bool
) -> Renaming:
    path = skill_of(origin, files)
    folder, text = path.parent, load(path, files).text
    if (node := _name_in(text)) is None:
        raise RenameError(f"{path} has no readable `name`; mend that first")
    _refuse_invalid(new, config)
    if is_movable_here := is_movable(folder, roots):
        _refuse_taken(new, folder, files)
    places = {}
    advice = ""
    if folder.name != new and not _is_repository(folder):
        if is_movable_here and can_move:
            places = {each: each.with_name(new) for each in _namesakes(folder, new, files)}
        else:
            why = "cannot rename folders" if is_movable_here else "has the skill's folder open"
            advice = (
                f"A skill's folder must have its name, and this editor {why}; "
                f"rename the folder `{folder.name}` to `{new}` yourself"
            )
    return Renaming(_edits(places, {path: (text, node, new)}, files, roots), places, advice)


def _namesakes(folder: Path, new: str, files: Files) -> list[Path]:
    """The skill's folder, and an `evals/<skill>/` above it, which is found by that name."""
    suite = evals_for(folder, files)
    kept = suite.parent if suite and not suite.is_relative_to(folder) else None
    if kept and kept.name == folder.name and is_free(kept.with_name(new), kept):
        return [folder, kept]
    return [folder]


def move(places: dict[Path, Path], files: Files, config: Config, roots: list[Path]) -> FileEdits:
    """The edits to make before these are moved. A skill's `name` follows its folder's."""
    named = {}
    for old, new in places.items():
        if old.name != new.name and (path := skill_file_in(old, files)):
            text = load(path, files).text
            with suppress(RenameError):  # Lint will say that the two differ.
                _refuse_invalid(new.name, config)
                if (node := _name_in(text)) and node.scalar in (old.name, new.name):
                    named[path] = text, node, new.name
    return _edits(places, named, files, roots)


def _edits(
    places: dict[Path, Path],
    named: dict[Path, tuple[str, Node, str]],
    files: Files,
    roots: list[Path],
) -> FileEdits:
    """`named` has each SKILL.md that gets a new name, with its text and its `name`."""
    names = []
    for path, (text, node, new) in named.items():
        folder = path.parent
        old = frozenset({text[slice(*_written(text, node))], folder.name})
        stays = folder not in places and _is_repository(folder)
        names.append(NewName(folder, old, new, folder.name if stays else new))
    edits = edits_for(Move(places, files, tuple(names)), roots)
    for path, (text, node, new) in named.items():
        span = _written(text, node)
        written = f'"{new}"' if text[span.start] in "\"'" else scalar(new)
        own = Edit(span, written if span == node.span else new)
        edits[path] = text, disjoint([own, *edits.get(path, (text, []))[1]])
    return edits


def _name_in(text: str) -> Node | None:
    frontmatter = read_skill(text).frontmatter
    node = frontmatter.get("name") if frontmatter else None
    is_readable = node and node.kind not in ("missing", "array", "object")
    return node if node and is_readable and text[slice(*node.span)] else None


def _json(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)


def _written(text: str, node: Node) -> Span:
    value = node.scalar.strip() if node.kind == "string" else ""
    start = text.rfind(value, *node.span) if value else -1
    return node.span if start < 0 else Span(start, start + len(value))


def _refuse_invalid(name: str, config: Config) -> None:
    """Raise if lint rejects the name. It is tried at a repository's root, where any name fits."""
    if not name or name != name.strip():
        raise RenameError("A skill's name cannot be empty, or begin or end with a space")
    head = f"---\nname: {_json(name)}"
    path = Path(os.path.abspath(os.devnull), "SKILL.md")
    files = Files({path: f"{head}\ndescription: x\n---\nx\n", path.with_name(".git"): ""})
    for finding in check_file(path, files, Config(targets=config.targets)).findings:
        # Even where a client would load it, since the name becomes a folder's too.
        is_refused = finding.severity is Severity.ERROR or finding.rule == "name-format"
        if is_refused and finding.span.start < len(head):
            raise RenameError(finding.message)


def _refuse_taken(name: str, folder: Path, files: Files) -> None:
    if name != folder.name and not is_free(folder.with_name(name), folder):
        raise RenameError(f"`{name}` already exists in {folder.parent}; choose another name")
    for other in _folders_in(folder.parent):
        path = skill_file_in(other, files) if other != folder else None
        text = load(path, files).text if path else ""
        if name in text and normalize("NFKC", read_skill(text).name or "") == name:
            raise RenameError(f"{path} already has the name `{name}`; choose another")


def _folders_in(folder: Path) -> list[Path]:
    return [folder / name for name in listing(folder) if os.path.isdir(folder / name)]
