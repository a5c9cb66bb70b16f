"""A move of files and folders that has yet to happen, and how a path to one is then written."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import skill_file_in
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_schemas.syntax.nodes import Edit, Span

_CALLS = re.compile(r"(?:^|[`\"']|\b(?:use|using|run|invoke|type|try|with) )\Z", re.IGNORECASE)
_REQUESTS = re.compile(r"\b(?:GET|POST|PUT|PATCH|DELETE) `?\Z")


class NewName(NamedTuple):
    folder: Path  # The skill's, before any move.
    old: frozenset[str]  # Its `name`, and its folder's.
    new: str
    new_folder: str  # Runs know a skill by its folder, which at a repository's root keeps its name.

    def mentions(self, text: str, signs: str) -> list[Edit]:
        """Edits for `/name`, `$name` and "the `name` skill", in the order of the text.

        A name of one word may as well be a route or a variable, so it needs one of the `signs`.
        """
        names = "|".join(map(re.escape, self.old))
        pattern = (
            rf"(?<![^\s`\"'(*])(?P<sign>[/$]?)(?:[\w-]+:)?(?P<name>{names})(?![\w/-]|\.\w)"
            r"(?P<called_skill>(?P<marks>[`*]*) skill\b)?"
        )
        edits = []
        for found in re.finditer(pattern, text):
            sign, is_rare = found["sign"], "-" in found["name"]
            line = text[line_at(text, found.start()).start : found.start()]
            if found["called_skill"]:
                is_meant = bool(is_rare or sign or found["marks"])
            elif is_rare:
                is_meant = bool(sign) and not _REQUESTS.search(line)
            else:
                is_meant = bool(sign and sign in signs and (sign == "$" or _CALLS.search(line)))
            if is_meant:
                edits.append(Edit(Span(*found.span("name")), self.new))
        return edits


@dataclass(frozen=True, slots=True)
class Move:
    places: Mapping[Path, Path]  # From, and to.
    files: Files
    names: tuple[NewName, ...] = ()

    def after(self, path: Path) -> Path:
        old = next((each for each in (path, *path.parents) if each in self.places), None)
        return self.places[old] / path.relative_to(old) if old else path

    def skill_around(self, path: Path) -> Path | None:
        """The folder of the skill that holds the path, or is at it."""
        return next((p for p in (path, *path.parents) if skill_file_in(p, self.files)), None)

    def skill_after(self, path: Path) -> Path | None:
        """Where the folder of the skill that holds the path will be. It may be another skill's."""
        for folder in self.after(path).parents:
            before = (
                old / folder.relative_to(new)
                for old, new in self.places.items()
                if folder.is_relative_to(new)
            )
            if skill_file_in(next(before, folder), self.files):
                return folder
        return None


def joined(start: Path, written: str) -> Path:
    return Path(os.path.normpath(start / written.replace("\\", "/")))


def respelt(written: str, start: Path, target: Path) -> str:
    """The path from `start` to `target`, in the style of `written`."""
    if joined(start, written) == target:
        return written
    path = Path(os.path.relpath(target, start)).as_posix()
    if written.startswith(("./", ".\\")) and path.split("/")[0] not in (".", ".."):
        path = f"./{path}"
    path += "/" * written.endswith(("/", "\\"))
    return path.replace("/", "\\") if "\\" in written and "/" not in written else path


def disjoint(edits: Iterable[Edit]) -> list[Edit]:
    """In the order of the text. Of two that overlap, the one given first is kept."""
    kept: list[Edit] = []
    for edit in edits:
        at = bisect_left(kept, edit)
        around = (span for span, _ in kept[max(at - 1, 0) : at + 1])
        if not any(edit.span.start < end and start < edit.span.end for start, end in around):
            kept.insert(at, edit)
    return kept
