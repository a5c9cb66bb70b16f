"""What a task's Dockerfile copies from its folder. It is read with the same code as in a run."""

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import dropwhile
from pathlib import Path

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_schemas.gitignore import Ignores, Repository
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import find, shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.task.layout import TOP, is_mistyped, missing


@rule("layout-copy", Severity.ERROR)
def layout_copy(file: LintFile[Task]) -> Iterator[Hit]:
    """`COPY` or `ADD` in `environment/Dockerfile` names a path that `environment/` does not hold.

    The image cannot be built. It is a warning if Git ignores the path, since a script of yours may
    make it. A path that `.dockerignore` leaves out fails too. Sources with a wildcard or a variable
    are not checked.
    """
    folder = file.path.with_name("environment")
    if not file.root or file.is_broken or not file.files.exists(folder / "Dockerfile"):
        return
    image = find(file.root, "environment", "docker_image")
    if (image and image.scalar) or is_mistyped(file, "docker_image"):
        return
    if re.search(r"\b(?:build|context):", load(folder / "docker-compose.yaml", file.files).text):
        return  # It may build from another folder.
    entry = file.root.entry("environment")
    left_out = _left_out(folder, file.files)
    for line, name, source in _sources(load(folder / "Dockerfile", file.files).text):
        path = folder / posixpath.normpath(f"/{source}").lstrip("/")  # As Docker confines it.
        span, fails = (
            entry.key_span if entry else TOP,
            f"`{name}` on line {line} of the Dockerfile fails",
        )
        if file.files.exists(path) or os.path.islink(path):
            if path != folder and left_out.match(str(path), is_folder=False):
                remedy = "Remove that pattern, or correct the line"
                yield Hit(span, f"{fails}: `.dockerignore` leaves out `{shown(source)}`. {remedy}")
            continue
        remedy = "Create it, or correct that line"
        if source.startswith(("..", "/")) or file.files.exists(file.path.parent / source):
            remedy = "A build sees only what is in `environment/`, so move it there"
        yield Hit(
            span,
            f"{fails}: {missing(file, path, remedy)}",
            severity=Severity.WARNING if _is_generated(path) else None,
        )


def _left_out(folder: Path, files: Files) -> Ignores:
    """The patterns of `.dockerignore` that mean the same to Git, and that no later `!` undoes."""
    text = load(folder / ".dockerignore", files).text
    if not text or files.exists(folder / "Dockerfile.dockerignore"):
        return Ignores()
    lines = map(str.strip, re.split(r"(?m)^\s*!.*", text)[-1].splitlines())
    plain = (line for line in lines if not re.search(r"^#|[\[\\]", line))
    # Unlike Git's, each starts at the top.
    paths = (posixpath.normpath(f"/{line.lstrip('/')}") for line in plain)
    return Ignores.of(folder, (path for path in paths if path != "/"))


def _sources(text: str) -> list[tuple[int, str, str]]:
    """Each plain source with its line and instruction, in the stages that a build needs."""
    # Imported here because a task may have no Dockerfile.
    from skilldesk_schemas.syntax.dockerfile import REMOTE, instructions, needed, words

    found = []
    for step in dropwhile(lambda step: step.name != "FROM", needed(instructions(text))):
        is_local = step.name in ("COPY", "ADD") and "from" not in step.flags and not step.heredocs
        if is_local and "{{" not in step.rest and "{%" not in step.rest:
            # A variable or an escape may stand for anything, as a wildcard does.
            sources = words(re.sub(r"\$\{.*?\}|\$|\\", "*", step.rest), {})[:-1]
            plain = (each for each in sources if not re.search(r"[*?\[{<\0]", each))
            found += [(step.line, step.name, each) for each in plain if not REMOTE.match(each)]
    return sorted(found)


def _is_generated(path: Path) -> bool:
    if not (root := repository_root(path.parent)):
        return False
    repository = Repository(root)
    # What does not exist may be a folder, which a pattern such as `data/` matches.
    return repository.ignores(path) or repository.ignores(path / "_")
