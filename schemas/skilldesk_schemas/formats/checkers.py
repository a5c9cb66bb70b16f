"""The files that a case's `command` assertions bring, which the agent must not see."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from skilldesk_schemas.files import SCRIPT_SUFFIXES, Files
from skilldesk_schemas.formats.assertions import Command
from skilldesk_schemas.formats.case_checks import paths_in
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fixtures import Copied, FixtureError, locate
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.syntax.nodes import Span


def commands_of(case: Case) -> list[Command]:
    checks = (assertion.check for assertion in case.assertions)
    return list(dict.fromkeys(check for check in checks if isinstance(check, Command)))


def as_fixture(written: str) -> Copied:
    """A checker's file is found and placed as one of a case's `files` is."""
    return Copied(written, Span(0, 0), "files")


def listed_files(case: Case) -> Iterator[Copied]:
    """What its `command` assertions have under `files`, each with its place in the text."""
    for assertion in case.assertions:
        if isinstance(assertion.check, Command) and (listed := assertion.node.get("files")):
            names = (item for item in listed.items if item.kind == "string")
            yield from (Copied(name.scalar, name.span, "files") for name in names)


def brought_files(command: Command, layout: Layout, files: Files) -> list[str]:
    """Its `files`, less a guessed one that does not exist."""
    if not command.files_guessed:
        return list(command.files)
    found = []
    for written in command.files:
        with suppress(FixtureError):
            locate(as_fixture(written), layout, files)
            found.append(written)
    return found


def unlisted_files(command: Command, brought: Collection[str], layout: Layout) -> list[str]:
    """The author's scripts and eval files that the command names, and does not bring."""
    homes = (layout.home, layout.evals_path.parent, (layout.skill_path or layout.evals_path).parent)

    def is_authors(path: str) -> bool:
        signs = path.startswith("evals/"), path.endswith(SCRIPT_SUFFIXES)
        return all(signs) or (any(signs) and any(os.path.isfile(home / path) for home in homes))

    return [path for path in paths_in(command.run) if path not in brought and is_authors(path)]


def hidden_sources(case: Case, layout: Layout, files: Files) -> set[Path]:
    """The real paths of the checkers' files and folders, of those that exist."""
    found = set()
    for written in (name for command in commands_of(case) for name in command.files):
        with suppress(FixtureError):
            found.add(locate(as_fixture(written), layout, files).resolve())
    return found
