"""The skill that drafts are for, and the two files that take them."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.values import absolute
from skilldesk_schemas.files import SHARED_TRIGGER_FILE, TRIGGER_FILES, Files
from skilldesk_schemas.formats.evals import Suite, read_evals
from skilldesk_schemas.formats.layout import Layout, evals_for, layout_of, skill_file_in
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.formats.triggers import Query, read_triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.json_reader import read_json
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.commands.targets import located, mistake_at, short_path, unreadable_in
from skilldesk_server.commands.trigger_files import trigger_files_under
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import check_file

_HELD_OUT = "validation_queries.json"  # What tests a description must not be written from it.


class Saved(NamedTuple):
    """A file as it was when the model was asked."""

    text: str = ""
    bom: bool = False
    exists: bool = False


class Subject(NamedTuple):
    skill: Skill
    name: str
    skill_path: Path
    layout: Layout
    suite: Suite
    queries: tuple[Query, ...]  # Of all its trigger files.
    triggers_path: Path | None  # It may be the suite's. None if no agent is offered the skill.
    saved: dict[Path, Saved]


def find_subject(written: Path, files: Files) -> Subject:
    """Raises `InvalidInput` where drafts could not be added, so before anything is spent."""
    skill_path, evals_path = _paths(written, files)
    checked = check_file(skill_path, files)
    for mistake in located(checked, unreadable_in(checked)):
        raise mistake
    if not isinstance(skill := checked.document, Skill):
        raise InvalidInput(f"{short_path(skill_path)} is not a skill; name a skill's folder")
    layout = Layout(evals_path, skill_path)
    saved = {evals_path: _saved(evals_path, layout, files)}
    suite = read_evals(saved[evals_path].text)
    own = dict(_trigger_files(skill_path, files))
    triggers_path = _place_for_queries(own, layout, files) if skill.model_invocable else None
    if triggers_path:
        saved[triggers_path] = _saved(triggers_path, layout, files)
    # Evals that are kept above their skill find it by its folder's name.
    is_above = layout.home != skill_path.parent
    name = skill_path.parent.name if is_above or not skill.name else skill.name
    queries = tuple(query for each in own.values() for query in each)
    return Subject(skill, name, skill_path, layout, suite, queries, triggers_path, saved)


def _paths(written: Path, files: Files) -> tuple[Path, Path]:
    path = absolute(written)
    if not files.exists(path):
        raise InvalidInput(f"{written} does not exist; name a skill's folder or its SKILL.md")
    if (kind := kind_of(path)) in ("evals", "triggers"):
        skill = layout_of(path, read_triggers(load(path, files).text).skill_name, files).skill_path
    else:
        skill = path if kind == "skill" else skill_file_in(path, files)
    if skill is None:
        raise InvalidInput(f"{written} has no SKILL.md; name the folder of one skill")
    evals = path if kind == "evals" else evals_for(skill.parent, files)
    return skill, evals or skill.parent / "evals" / "evals.json"


def _trigger_files(skill: Path, files: Files) -> Iterator[tuple[Path, tuple[Query, ...]]]:
    try:
        found = trigger_files_under(skill.parent, files)
    except InvalidInput:
        return
    for path in found:
        triggers = read_triggers(load(path, files).text)
        if layout_of(path, triggers.skill_name, files).skill_path == skill:
            yield path, triggers.queries


def _place_for_queries(own: dict[Path, tuple[Query, ...]], layout: Layout, files: Files) -> Path:
    for path, queries in own.items():
        is_foreign = queries and all(query.should_trigger is None for query in queries)
        if path.name != _HELD_OUT and not is_foreign:
            return path
    folder = layout.evals_path.parent
    folder = folder / "evals" if folder == layout.home else folder
    names = (SHARED_TRIGGER_FILE, *TRIGGER_FILES)
    return next((p for name in names if not files.exists(p := folder / name)), folder / names[0])


def _saved(path: Path, layout: Layout, files: Files) -> Saved:
    if not Path(os.path.realpath(path)).is_relative_to(layout.boundary):
        raise InvalidInput(
            f"{short_path(path)} leads outside {short_path(layout.boundary)} through a link, "
            "and drafts are not written there; put the file itself in its place"
        )
    require_saved(path, files)
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if nearest != path and not nearest.is_dir():
        raise InvalidInput(f"{short_path(nearest)} is not a folder; move it away")
    # A file is replaced by a new one beside it, so its folder must be writable too.
    for each in (path, Path(os.path.realpath(path)).parent) if nearest == path else (nearest,):
        if each.exists() and not os.access(each, os.W_OK):
            raise InvalidInput(f"{short_path(each)} is read-only; make it writable")
    if nearest != path:
        return Saved()
    source = load(path, Files())
    if source.problem:
        raise InvalidInput(f"{short_path(path)}: {source.problem.message}", place=Place(path))
    root, problems = read_json(source.text)
    for problem in problems if source.text.strip() else ():
        # Comments, trailing commas and the like leave no doubt about where a list ends.
        if problem.rule != "duplicate-key" and not (problem.fix and problem.fix.mergeable):
            raise mistake_at(path, LineIndex(source.text), problem.span.start, problem.message)
    listed = root and root.get("evals")
    if root and (root.kind not in ("array", "object") or (listed and listed.kind != "array")):
        message = "There is no list here to add drafts to; write `[]`"
        raise mistake_at(path, LineIndex(source.text), (listed or root).span.start, message)
    return Saved(source.text, source.bom, exists=True)


def require_saved(path: Path, files: Files) -> None:
    """The editor would not load the file again, and its next save would drop the drafts."""
    if load(path, files).text.splitlines() != load(path, Files()).text.splitlines():
        raise InvalidInput(f"{path.name} has unsaved changes; save it first", place=Place(path))
