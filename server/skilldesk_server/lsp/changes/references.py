"""Finds every file that refers to what is moved or renamed, and the edits that keep it right."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from skilldesk_schemas.files import TRIGGER_NAMES, listing, repository_root
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.layout import skill_file_in
from skilldesk_schemas.formats.triggers import is_trigger_file, read_triggers
from skilldesk_schemas.gitignore import Ignores
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Edit
from skilldesk_server.lint.discovery import MANIFEST_FOLDERS, SKIPPED
from skilldesk_server.lsp.changes.move import Move
from skilldesk_server.lsp.changes.moved_cases import SuiteEdits
from skilldesk_server.lsp.changes.moved_pages import MARKDOWN, page_edits

FileEdits = dict[Path, tuple[str, list[Edit]]]  # Each file's text, and the edits to it.

_LEVELS = 3  # Above a skill's folder, from which `layout_of` can find it.


def edits_for(move: Move, roots: list[Path]) -> FileEdits:
    homes = {path: move.skill_around(path) or path for path in move.places}
    names = [old for name in move.names for old in name.old]

    def text_of(path: Path) -> str:
        """Empty if the move cannot matter to it, or if it is not text."""
        source = load(path, move.files)
        plain = unquote(source.text).replace("\\(", "(").replace("\\)", ")")
        # From outside, a path into a skill spells its folder. A suite's need not.
        is_page = path.suffix != ".json"
        clues = [
            (home if is_page and not path.is_relative_to(home) else moved).name
            for moved, home in homes.items()
        ]
        clues += (*names, *(json.dumps(clue)[1:-1] for clue in clues))
        matters = move.after(path) != path or any(clue in plain for clue in clues)
        return source.text if matters and not source.problem else ""

    found: FileEdits = {}
    for path in _files_near(move, roots):
        if path.suffix.lower() in MARKDOWN or _is_manifest(path):
            text = text_of(path)
            found[path] = text, page_edits(path, text, move) if text else []
        elif path.name == "evals.json" or is_trigger_file(path, move.files):
            folder, source = path.parent / "replay", load(path, move.files)
            is_evals = path.name == "evals.json"
            replays = [folder / n for n in listing(folder) if is_evals and n.endswith(".json")]
            is_renamed = any(path.is_relative_to(name.folder) for name in move.names)
            if source.problem or not (replays or is_renamed or text_of(path)):
                continue
            suite = SuiteEdits(path, (read_evals if is_evals else read_triggers)(source.text), move)
            found[path] = source.text, suite.in_suite(source.text)
            for replay in replays:
                text = text_of(replay)
                found[replay] = text, suite.in_replay(text)
    return {path: each for path, each in found.items() if each[1]}


def _is_manifest(path: Path) -> bool:
    return (
        path.parts[-2:] in (("agents", "openai.yaml"), ("hooks", "hooks.json"))
        or path.name == ".mcp.json"
        or (path.parent.name in MANIFEST_FOLDERS and path.suffix == ".json")
    )


def _files_near(move: Move, roots: list[Path]) -> Iterator[Path]:
    """Each once, though links may lead to it twice, and by the path that the editor would use."""
    seen: set[str] = set()
    for top in dict.fromkeys(_tops(move, roots)):
        stack = [(top, Ignores.above(top))]
        while stack:
            folder, ignores = stack.pop()
            names, real = listing(folder), os.path.realpath(folder)
            if real in seen or "pyvenv.cfg" in names or _is_test_data(folder, names, top):
                continue
            seen.add(real)
            ignores = ignores.entering(folder)
            for path in (folder / name for name in names if name not in SKIPPED):
                if os.path.islink(path):
                    continue
                if not os.path.isdir(path):
                    yield path
                elif not ignores.match(str(path), is_folder=True):
                    stack.append((path, ignores))


def _is_test_data(folder: Path, names: list[str], top: Path) -> bool:
    """Fixtures and stored runs stay as they are. `evals/<skill>/` holds a suite, and is neither."""
    if folder.name.endswith("-workspace") and "SKILL.md" not in names:  # skill-creator's runs.
        return any(name.startswith("iteration-") for name in names)
    above = (each for each in folder.parents if each.name == "evals" and each.is_relative_to(top))
    if all(os.path.exists(each / "SKILL.md") for each in above):  # A skill may have that name.
        return False
    is_suite = any(name in ("evals.json", *TRIGGER_NAMES) for name in names)
    return folder.parent.name != "evals" or "SKILL.md" in names or not is_suite


def _tops(move: Move, roots: list[Path]) -> Iterator[Path]:
    """The folders to search, nearest first: Git may ignore a skill, or a link may lead to it."""
    for path in (*move.places, *(name.folder for name in move.names)):
        if skill := move.skill_around(path):
            yield skill
            beside = (skill.parent / name for name in listing(skill.parent))
            yield from (f for f in beside if not f.is_symlink() and skill_file_in(f, move.files))
            yield from (home / "evals" for home in skill.parents[:_LEVELS])
        repository = repository_root(path)
        inside = [root for root in roots if path.is_relative_to(root)]
        # What lies outside the workspace is not the editor's to change.
        yield from inside or filter(None, [repository])
