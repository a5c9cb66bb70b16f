"""Fixtures, the input files of a case: reading them, finding their source and their destination."""

import os
import posixpath
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.tasks.names import TASK_FILES
from skilldesk_schemas.syntax.nodes import Node, Span


class Copied(NamedTuple):
    """A file or folder to copy into the workspace. `form` says which key declared it."""

    source: str
    span: Span
    form: Literal["files", "seeded", "flatten", "fixture"]
    to: str | None = None
    to_span: Span | None = None


class Inline(NamedTuple):
    """A file whose content is written in evals.json."""

    path: str
    span: Span
    content: str


Fixture = Copied | Inline


class FixtureError(Exception):
    def __init__(self, kind: Literal["missing", "outside"], message: str) -> None:
        super().__init__(message)
        self.kind = kind


def read_fixtures(case: Node) -> tuple[Fixture, ...]:
    setup, listed = case.get("setup"), case.get("files")
    found = _from_setup(setup) if setup else []
    for item in listed.items if listed else ():
        path = item if item.kind == "string" else node_for(item, "path", "string")
        if path is None:
            continue
        content = item.string("content")
        if content is None:
            found.append(Copied(path.scalar, path.span, "files"))
        else:
            found.append(Inline(path.scalar, path.span, content))
    return tuple(found)


def _from_setup(setup: Node) -> list[Fixture]:
    kind, fixture, sources = setup.string("kind"), setup.get("fixture"), setup.get("sources")
    if kind == "fixture" and fixture and (source := fixture.get("source")):
        return [Copied(source.scalar, source.span, "fixture")] if source.kind == "string" else []
    if kind != "seeded" or sources is None:
        return []
    flatten = setup.string("mountMode") == "flatten-contents"
    return [
        Copied(
            source.scalar,
            source.span,
            "flatten" if flatten else "seeded",
            item.string("to"),
            to.span if (to := item.get("to")) else None,
        )
        for item in sources.items
        if (source := item.get("from")) and source.kind == "string"
    ]


def bases(fixture: Copied, layout: Layout) -> list[Path]:
    """The folders that the source may start from, likeliest first. Dialects disagree on it."""
    first = [layout.evals_path.parent] if fixture.form in ("seeded", "flatten") else []
    return list(dict.fromkeys([*first, *layout.folders, layout.boundary]))


def locate(fixture: Copied, layout: Layout, files: Files) -> Path:
    """The file or folder to copy. Raise `FixtureError` when a run could not copy it."""
    written = fixture.source.replace("\\", "/")
    joined = (os.path.normpath(os.path.join(base, written)) for base in bases(fixture, layout))
    present = filter(files.exists, joined)
    if not written or (first := next(present, None)) is None:
        raise FixtureError(
            "missing",
            f"`{fixture.source}` does not exist in the skill's folder or in `evals/`; "
            "create it or correct the path",
        )
    boundary = layout.boundary
    inside = next((Path(p) for p in chain([first], present) if _is_within(p, boundary)), None)
    if inside is None:
        raise FixtureError("outside", outside_message(fixture.source, boundary))
    if fixture.form == "fixture" and not inside.is_dir():
        raise FixtureError("missing", f"`{fixture.source}` is a file; `source` names a folder")
    return inside


def _is_within(path: str, boundary: Path) -> bool:
    real, start = (os.path.join(each, "") for each in (os.path.realpath(path), boundary))
    return os.path.normcase(real).startswith(os.path.normcase(start))


def rivals(fixture: Copied, layout: Layout, files: Files) -> list[Path]:
    """What `locate` takes and what it passes over, if two of the suite's own folders have it."""
    written = posixpath.normpath(fixture.source.replace("\\", "/"))
    if written == "." or "\0" in written:
        return []
    # The repository's root is a last resort, which no one means when a nearer file exists.
    own = (base for base in bases(fixture, layout) if base in layout.folders)
    paths = [*filter(files.exists, (os.path.normpath(os.path.join(b, written)) for b in own))]
    present: dict[str, Path] = {}
    for path in paths if paths[1:] else ():
        present.setdefault(os.path.realpath(path), Path(path))
    return list(present.values())[:2] if len(present) > 1 else []


def outside_message(name: str, boundary: Path) -> str:
    is_task = any((boundary / each).exists() for each in TASK_FILES)
    own = "task's folder" if is_task else "skill's folder"
    where = "repository" if (boundary / ".git").exists() else own
    return f"`{name}` lies outside the {where}, and a run takes no files from there; copy it in"


def workspace_path(written: str) -> str | None:
    """A path as a key of the workspace ("." for its root), or None if it leaves it."""
    path = posixpath.normpath(written)
    return None if path.startswith("/") or path.split("/")[0] == ".." or "\0" in path else path


def destination(fixture: Fixture) -> str:
    """Where the fixture lands. Raise `FixtureError` if that is outside the workspace."""
    if isinstance(fixture, Inline):
        written = fixture.path
    elif fixture.to is not None or fixture.form in ("flatten", "fixture"):
        written = fixture.to or "."
    else:
        # The source may climb within the repository; the copy keeps the part that does not.
        source = posixpath.normpath(fixture.source.replace("\\", "/"))
        parts = source.split("/")
        written = parts[-1] if os.path.isabs(source) else "/".join(p for p in parts if p != "..")
    path = workspace_path(written)
    if path is None:
        raise FixtureError("outside", f"`{written}` leaves the workspace; use a relative path")
    return path
