"""Which paths of a project hold, or ever held, the skill under test or anyone's evals."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from skilldesk_grading.core.sandbox import File
from skilldesk_schemas.files import RUNS_FOLDER, SHARED_TRIGGER_FILE, TRIGGER_FILES, is_labels_file
from skilldesk_schemas.formats.bundle import RUN_ID

_NAME = re.compile(rb"(?m)^name:[ \t]*[\"']?([^\r\n\"']+)")
# The last is where skill-creator keeps its graded runs, with a copy of the skill.
_RESULTS = re.compile(
    rf"(?s)(?:.*?/)?(?:{RUNS_FOLDER}|{RUN_ID.pattern}|[^/]+-workspace(?=/iteration-))(?=/|$)"
)
# A long line that reads the same in JSON and in HTML.
_TELLING = re.compile(rb"[^\r\n\t\"'\\<>&]{40,}")
_SAMPLED, _ENOUGH = 20, 3
_SUITE = re.compile(r"(?s)((?:.*/)?evals)/(?:[^/]+/)?evals\.json")


class Subject(NamedTuple):
    """The skill under test, by all that it can be known by in another folder."""

    folder: Path
    names: frozenset[str]
    places: tuple[Path, ...]  # Its suite, its checkers and its runs.
    texts: tuple[bytes, ...]  # Of its SKILL.md and its evals.json.

    def is_described_by(self, path: str, text: bytes) -> bool:
        """Whether a SKILL.md is a version of it."""
        stated = _NAME.search(text)
        name = stated[1].decode(errors="replace").strip() if stated else None
        return not self.names.isdisjoint((name, PurePosixPath(path).parent.name))

    def inside(self, top: Path) -> set[str]:
        real = (place.resolve() for place in (self.folder, *self.places))
        return {p.relative_to(top).as_posix() for p in real if top in p.parents}


def is_skill_file(path: str) -> bool:
    return posixpath.basename(path).lower() == "skill.md"


def is_under(path: str, withheld: Set[str]) -> bool:
    while path and path not in withheld:
        path = path.rpartition("/")[0]
    return bool(path)


def by_name(paths: Iterable[str], subject: Subject) -> Iterator[str]:
    """What can be told without reading a file."""
    archives = {f"{name}.{end}" for name in subject.names for end in ("skill", "zip", "tar.gz")}
    for path in paths:
        folder, name = posixpath.split(path)
        if found := _RESULTS.match(path):
            yield found[0]
        elif found := _SUITE.fullmatch(path):
            yield found[1]
        elif (
            name in ("evals.json", *TRIGGER_FILES)
            or is_labels_file(name)
            or name in archives
            or (name == SHARED_TRIGGER_FILE and "evals" in folder.split("/")[-2:])
        ):
            yield path
        elif is_skill_file(path):
            yield posixpath.join(folder, "evals")
        elif name in subject.names and posixpath.basename(folder) == "skills":
            yield path  # A link, by which a client finds the skill.


def by_content(
    versions: Mapping[str, Set[str]],
    renames: Iterable[tuple[str, str]],
    subject: Subject,
    read: Callable[[str], bytes],
    own_blobs: Set[str],
) -> set[str]:
    """The skill wherever it was installed, moved or renamed, and exact copies of its texts."""
    named = {
        (path, blob)
        for path in filter(is_skill_file, versions)
        for blob in versions[path]
        if (text := read(blob)) and subject.is_described_by(path, text)
    }
    files, moves = {path for path, _ in named}, [set(pair) for pair in renames]
    while more := {path for pair in moves if pair & files for path in pair} - files:
        files |= more
    blobs = own_blobs | {blob for _, blob in named}
    copies = {path for path, held in versions.items() if not blobs.isdisjoint(held)}
    return {posixpath.dirname(path) or path for path in files} | copies


def quoting(files: Iterable[File], subject: Subject) -> list[str]:
    """Files that repeat most of the skill's text, such as a generated catalogue."""
    lines = list(dict.fromkeys(_TELLING.findall(subject.texts[0]))) if subject.texts else []
    sample = [line.strip() for line in lines[:: len(lines) // _SAMPLED + 1]]
    needed = max(_ENOUGH, len(sample) / 2)
    return [f.path for f in files if sum(line in (f.content or b"") for line in sample) >= needed]


def former_places(
    versions: Mapping[str, Set[str]], withheld: Set[str], present: Set[str], empty: str
) -> set[str]:
    """Where withheld files lay before a move. A text that the project still has is its own."""
    ours = {path for path in versions if is_under(path, withheld)}
    shared = {blob for path in present - ours for blob in versions.get(path, ())}
    blobs = {blob for path in ours for blob in versions[path]} - shared - {empty}
    return {path for path in versions if not blobs.isdisjoint(versions[path])} - ours
