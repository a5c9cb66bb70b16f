"""Reads what a case's `command` assertions bring, and keeps it from the agent."""

import codecs
import os
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.step import Checker
from skilldesk_grading.kinds.staging import StagedSkill, Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import Command
from skilldesk_schemas.formats.bundle import checker_bundle, checkers_bundle
from skilldesk_schemas.formats.checkers import (
    as_fixture,
    brought_files,
    commands_of,
    unlisted_files,
)
from skilldesk_schemas.formats.evals import Case
from skilldesk_schemas.formats.fingerprint import bundle_digest
from skilldesk_schemas.formats.fixtures import destination
from skilldesk_schemas.formats.layout import Layout


def checkers_of(case: Case, layout: Layout, stager: Stager) -> tuple[Checker, ...]:
    """Raises `FixtureError` or `OSError` if a file cannot be read."""
    return tuple(_checker(command, layout, stager) for command in commands_of(case))


def checkers_digest(case: Case, layout: Layout, files: Files) -> str:
    """Empty if they bring no file."""
    bundle = checkers_bundle(case, layout, files)
    return bundle_digest(bundle, files) if bundle else ""


def _checker(command: Command, layout: Layout, stager: Stager) -> Checker:
    files = tuple(map(_runnable, stager.stage(checker_bundle(command, layout, stager.files))))
    brought = brought_files(command, layout, stager.files)
    places = tuple(destination(as_fixture(written)) for written in brought)
    unlisted = unlisted_files(command, [file.path for file in files], layout)
    return Checker(command, files, places, tuple(unlisted))


def _runnable(file: File) -> File:
    """A script that was saved on Windows would fail in bash, and the agent be blamed."""
    text = (file.content or b"").removeprefix(codecs.BOM_UTF8)
    if text.startswith(b"#!") or (text and file.path.endswith((".sh", ".bash"))):
        return File(file.path, text.replace(b"\r\n", b"\n"), True)
    return file


def without_checkers(staged: StagedSkill, folder: Path, hidden: Collection[Path]) -> StagedSkill:
    """Less the checkers' files, unless the skill names them: then its users have them too.

    `folder` is that of the skill under test.
    """
    skill = staged.copy
    if not hidden:
        return staged
    real = folder.resolve()

    def is_hidden(path: Path) -> bool:
        return any(path.is_relative_to(source) for source in hidden)

    own = [
        file for file in skill.files if file.path == "SKILL.md" or not is_hidden(real / file.path)
    ]
    text = b"\n".join(file.content or b"" for file in own)

    def shown(files: tuple[File, ...], root: Path) -> tuple[File, ...]:
        def is_used(path: Path) -> bool:
            sources = (source for source in hidden if path.is_relative_to(source))
            names = (path.name, *(f"{source.name}/" for source in sources))
            return path.name == "SKILL.md" or any(os.fsencode(name) in text for name in names)

        return tuple(f for f in files if not is_hidden(root / f.path) or is_used(root / f.path))

    if (shared := staged.shared) and staged.root:
        # Their paths begin with one name, which stands for that root.
        inner = {f._replace(path=f.path.partition("/")[2]): f for f in shared.files}
        kept = tuple(inner[file] for file in shown(tuple(inner), staged.root))
        staged = staged._replace(shared=shared._replace(files=kept))
    if skill.role != "target":
        return staged
    plugin = skill.plugin
    if plugin:
        root = (real, *real.parents)[len(PurePosixPath(plugin.skill_path).parts)]
        plugin = replace(plugin, files=shown(plugin.files, root))
    return staged._replace(copy=replace(skill, files=shown(skill.files, real), plugin=plugin))
