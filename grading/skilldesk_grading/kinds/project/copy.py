"""Makes the copy of a project, and says how it differs from the project."""

import hashlib
import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.project import Project
from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.text import counted, listed
from skilldesk_grading.kinds.project.git import Objects, Original, Scratch, original_at
from skilldesk_grading.kinds.project.repository import SUBMODULE, Repository, read_index
from skilldesk_grading.kinds.project.tree import paths_in, read_tree, require_room
from skilldesk_grading.kinds.project.withheld import (
    Subject,
    by_content,
    by_name,
    former_places,
    is_skill_file,
    is_under,
    quoting,
)
from skilldesk_schemas.files import repository_root
from skilldesk_schemas.formats.fingerprint import value_digest


class Copy(NamedTuple):
    project: Project
    note: str


def copy_project(written: Path, subject: Subject) -> Copy:
    if not written.is_dir():
        raise InvalidInput(
            f"--workspace {written} is no folder; name a project's folder", ("workspace",)
        )
    folder = written.resolve()
    try:
        original = original_at(folder) if (folder / ".git").exists() else None
        with tempfile.TemporaryDirectory(prefix="skilldesk-project-") as temporary:
            scratch = Scratch(Path(temporary), folder, original)
            with scratch.objects() as objects:
                return _copy(folder, subject, original, scratch, objects)
    except OSError as error:
        message = f"--workspace: cannot copy {error.filename or folder} ({error.strerror})"
        raise InvalidInput(f"{message}; mend that, or have Git ignore it", ("workspace",)) from None


def _copy(
    folder: Path, subject: Subject, original: Original | None, scratch: Scratch, objects: Objects
) -> Copy:
    repository = Repository(original, scratch, objects) if original else None
    paths, index = paths_in(folder), read_index(scratch)
    # Before the limits apply, since stored runs can be far larger than the project.
    withheld = subject.inside(folder) | set(by_name(paths, subject))
    files, links = read_tree(folder, [path for path in paths if not is_under(path, withheld)])
    _require_more_than_the_skill(folder, subject, files)

    versions = repository.history.versions() if repository else defaultdict(set)
    unstored = {}
    for entry in index:
        if entry.mode != SUBMODULE:
            versions[entry.path].add(entry.blob)
    for path, content, *_ in files:
        if content:
            unstored[blob := objects.name_of("blob", content)] = content
            versions[path].add(blob)
    withheld |= set(by_name([*versions, *(entry.path for entry in index)], subject))
    withheld |= by_content(
        versions,
        repository.renamed_skills() if repository else (),
        subject,
        lambda blob: unstored.get(blob) or objects.read(blob)[1],
        {objects.name_of("blob", text) for text in subject.texts if text},
    )
    withheld |= former_places(versions, withheld, set(paths), objects.name_of("blob", b""))
    withheld |= {path for path, to in links.items() if is_under(_end(path, to), withheld)}

    files = [file for file in files if not is_under(file.path, withheld)]
    kept = tuple(link for link in links.items() if not is_under(link[0], withheld))
    git = repository.without(withheld, index) if repository else None
    state = [(f.path, f.executable, hashlib.sha256(f.content or b"").hexdigest()) for f in files]
    whole = (*files, *(git.files if git else ()))
    require_room(folder, ((len(file.content or b""), file.path) for file in whole))
    project = Project(value_digest([state, kept, git and git.state]), whole, kept, bool(git))
    submodules = [e.path for e in index if e.mode == SUBMODULE and not is_under(e.path, withheld)]
    left_out = _outermost(withheld, {*paths, *versions})
    note = list(_note(folder, project, len(files), left_out, submodules))
    if quotes := quoting(files, subject):
        note.append(
            f"Most of the skill's text is also in {listed(quotes)}, where a baseline can read it."
        )
    return Copy(project, " ".join(note))


def _require_more_than_the_skill(folder: Path, subject: Subject, files: list[File]) -> None:
    at_top = (file for file in files if "/" not in file.path and is_skill_file(file.path))
    if any(subject.is_described_by(file.path, file.content or b"") for file in at_top) or (
        folder in (place.resolve() for place in (subject.folder, *subject.places))
    ):
        raise InvalidInput(
            f"--workspace {folder} is the skill under test or its evals, which the agent may not "
            "find there; name the project that the skill works on",
            ("workspace",),
        )


def _end(link: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link), target)).lstrip("/") or "."


def _outermost(withheld: Set[str], paths: Set[str]) -> list[str]:
    """Of those that something was ever under."""
    used = {str(up) for path in paths if is_under(path, withheld) for up in Path(path).parents}
    inner = {path for path in withheld if is_under(posixpath.dirname(path), withheld)}
    return sorted((withheld & (used | paths)) - inner)


def _note(
    folder: Path, project: Project, count: int, left_out: list[str], submodules: list[str]
) -> Iterator[str]:
    state = "with its Git state" if project.has_git else "with no Git state"
    yield f"Each case starts in a copy of {folder} ({counted(count, 'file')}), {state}."
    if not project.has_git and (top := repository_root(folder)):
        yield f"For that, name {top}."
    if left_out:
        where = ", of its history too" if project.has_git else ""
        yield f"The skill and evals are left out{where}: {listed(left_out)}."
    if submodules:
        yield f"A submodule comes with its files and no history: {listed(submodules)}."
