"""Reads a task's task.toml, and the files that it or Harbor singles out.

`[metadata.tgt]` names another instruction and other files, for the `tgt` conditions.
`.harborignore` holds Git's patterns for the files that Harbor leaves out.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fixtures import workspace_path
from skilldesk_schemas.formats.tasks.names import BENCHFLOW_FOLDERS, TASK_MD, TASK_TOML
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Node, Problem, Span, find
from skilldesk_schemas.syntax.toml_reader import read_toml

# Folders that cannot hold `tgt` files: the agent always sees `environment`, and never the rest.
_TAKEN = ("environment", "tests", "solution", "reference", "steps", "evals")

IGNORE_FILE = ".harborignore"


class TaskDocument(Node):
    """The settings of a task.md under task.toml's keys, with what else that file holds."""

    __slots__ = ("front_matter", "preamble", "prompt", "sections", "written")

    written: Node  # The front matter under its own keys.
    front_matter: Span | None
    prompt: str
    preamble: str  # The text above the first of the sections.
    sections: dict[str, Span]  # The headings that BenchFlow reserves, such as `prompt`.


@dataclass(frozen=True, slots=True)
class Task:
    root: Node | None
    problems: tuple[Problem, ...]


def read_task(text: str, file_name: str = TASK_TOML) -> Task:
    if file_name == TASK_MD:
        from skilldesk_schemas.formats.tasks.md import read_task_md

        return read_task_md(text)
    parsed = read_toml(text)
    return Task(parsed.root, parsed.problems)


def scripts_folder(name: str, folder: Path, root: Node | None, files: Files) -> str:
    """What the task calls Harbor's `tests` or `solution`. A task.md may keep Harbor's name."""
    if not isinstance(root, TaskDocument):
        return name
    own = BENCHFLOW_FOLDERS[name]
    return name if files.exists(folder / name) and not files.exists(folder / own) else own


class Tgt(NamedTuple):
    """The strings of task.toml, each a path from the task's folder."""

    instruction: Node | None
    files: Node | None


def read_tgt(root: Node | None) -> Tgt | None:
    table = find(root, "metadata", "tgt")
    if table is None:
        return None
    tgt = Tgt(*(table.get(key) if table.string(key) is not None else None for key in Tgt._fields))
    return tgt if any(tgt) else None


def tgt_mistakes(root: Node | None, folder: Path, files: Files) -> Iterator[tuple[Node, str]]:
    if root is None or (tgt := read_tgt(root)) is None:
        return
    steps = root.get("steps")
    if tgt.instruction and steps and steps.items:
        yield tgt.instruction, "Each step has its own instruction; give `tgt` only `files`"
    elif tgt.instruction and (why := _mistake(tgt.instruction.scalar, False, folder, files)):
        yield tgt.instruction, why
    if tgt.files and (why := _mistake(tgt.files.scalar, True, folder, files)):
        yield tgt.files, why


def _mistake(written: str, is_folder: bool, folder: Path, files: Files) -> str | None:
    if workspace_path(written) in (None, "."):
        return f"`{written}` is not inside the task; write a path from its folder, under `tgt/`"
    path = folder / written
    if not files.exists(path):
        return f"`{written}` does not exist in the task's folder; create it or correct the path"
    real, home = Path(os.path.realpath(path)), Path(os.path.realpath(folder))
    if home not in real.parents:
        return f"`{written}` links out of the task; copy it in"
    if (top := real.relative_to(home).parts[0]) in _TAKEN:
        return f"`{written}` lies in `{top}/`, which has another use; move it under `tgt/`"
    if os.path.isdir(path) != is_folder:
        return f"`{written}` must be a {'folder' if is_folder else 'file'}"
    if is_folder and files.exists(path / "skills"):
        return f"`{written}` holds `skills/`, but both contexts test the same skills; remove it"
    return None


def is_ignored(path: Path, top: Path, files: Files) -> bool:
    """The nearest ignore file with a match decides, and none above `top` counts."""
    for folder in path.parents[: len(path.relative_to(top).parts)]:
        if files.exists(folder / IGNORE_FILE):
            from pathspec import GitIgnoreSpec

            patterns = load(folder / IGNORE_FILE, files).text.splitlines()
            relative = path.relative_to(folder).as_posix() + ("/" if os.path.isdir(path) else "")
            with suppress(ValueError, re.error):
                verdict = GitIgnoreSpec.from_lines(patterns).check_file(relative).include
                if verdict is not None:
                    return verdict
    return False
