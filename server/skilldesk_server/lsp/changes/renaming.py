"""Renames a skill: its `name`, its folder, and the suites that refer to it."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from skilldesk_schemas.files import TRIGGER_FILES, Files, listing, repository_root
from skilldesk_schemas.formats.aliases import entries_for
from skilldesk_schemas.formats.evals import Suite, read_evals
from skilldesk_schemas.formats.fixtures import FixtureError, locate
from skilldesk_schemas.formats.layout import Layout, layout_of, skill_file_in
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.formats.triggers import Triggers, read_triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Edit, Node, Span
from skilldesk_schemas.syntax.yaml_text import scalar
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.finding import Severity

_SUITE_FILES = ("evals.json", *TRIGGER_FILES)
_LEVELS = 4  # The skill's folder, and those above it from which `layout_of` can find it.


class RenameError(Exception):
    """The rename is refused. The message is for the author."""


@dataclass(frozen=True, slots=True)
class Renaming:
    edits: dict[Path, tuple[str, list[Edit]]]  # Each file's text, and the edits to it.
    folder: Path | None  # To be given the new name.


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
    return not os.path.lexists(folder / ".git") and not any(r.is_relative_to(folder) for r in roots)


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
    frontmatter = read_skill(text).frontmatter
    node = frontmatter.get("name") if frontmatter else None
    if node is None or node.kind in ("missing", "array", "object") or not text[slice(*node.span)]:
        raise RenameError(f"{path} has no readable `name`; mend that first")
    _refuse_invalid(new, config)
    is_movable_here = is_movable(folder, roots)
    if is_movable_here:
        _refuse_taken(new, folder, files)
    moves = is_movable_here and folder.name != new
    span = _written(text, node)
    written = f'"{new}"' if text[span.start] in "\"'" else scalar(new)
    edits = {path: (text, [Edit(span, written if span == node.span else new)])}
    old_names = {text[slice(*span)], folder.name}
    for suite_path in _suites_near(folder, files):
        source = load(suite_path, files).text
        suite = read_evals(source) if suite_path.name == "evals.json" else read_triggers(source)
        layout = layout_of(suite_path, suite.skill_name, files)
        if suite.root is None or layout.skill_path != path:
            continue
        # Further away, a file that names another skill may well be about that one.
        is_own = suite_path == origin.path or suite_path.parent in (folder, folder / "evals")
        if not is_own and suite.skill_name not in old_names:
            continue
        names = [entry.node for entry in entries_for(suite.root, "skill_name")]
        found = [Edit(n.span, _json(new)) for n in names if n.kind == "string" and n.scalar != new]
        if moves and can_move and isinstance(suite, Suite):
            found += _fixture_edits(suite, layout, folder, new, files)
        if found:
            edits[suite_path] = source, found
    return Renaming(edits, folder if moves else None)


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


def _suites_near(folder: Path, files: Files) -> Iterator[Path]:
    root, seen = repository_root(folder), set()
    for home in (folder, *folder.parents)[:_LEVELS]:
        for place in (home, home / "evals", *_folders_in(home / "evals")):
            for path in (place / name for name in _SUITE_FILES):
                # Through a link, the same file would be edited twice.
                if files.exists(path) and (real := os.path.realpath(path)) not in seen:
                    seen.add(real)
                    yield path
        if home == root:
            return


def _fixture_edits(
    suite: Suite, layout: Layout, folder: Path, new: str, files: Files
) -> Iterator[Edit]:
    """Edits for the fixture paths that contain the name of the skill's folder."""
    for fixture in suite.copied:
        if folder.name not in fixture.source:
            continue
        try:
            inside = locate(fixture, layout, files).relative_to(folder)
        except (FixtureError, ValueError):
            continue
        parts = fixture.source.rstrip("/").split("/")
        at = len(parts) - len(inside.parts) - 1
        if at >= 0 and parts[at:] == [folder.name, *inside.parts]:
            yield Edit(fixture.span, _json("/".join([*parts[:at], new, *inside.parts])))
