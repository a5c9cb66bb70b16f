"""Finds the missing files that a finding is about, and their starting text, for a quick fix."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, bases
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.formats.skill import Skill, references
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding

# Not the files of `init`: those belong to one sample task, and would grade or build that one.
_TASK_STARTERS = {
    "instruction.md": "Say here what the agent must do.\n",
    "Dockerfile": "FROM ubuntu:24.04\nWORKDIR /app\n",
    "test.sh": """\
#!/bin/bash
mkdir -p /logs/verifier

# Put the real check in place of `false`.
if false; then
  echo 1 > /logs/verifier/reward.txt
else
  echo 0 > /logs/verifier/reward.txt
fi
""",
}
_NOT_ONE_FILE = re.compile(r"[*?\0]|[/\\]\Z|\A\Z")


def missing_files(
    checked: Checked, finding: Finding, files: Files, roots: list[Path]
) -> Iterator[tuple[Path, str]]:
    document, home = checked.document, checked.path.parent
    wanted: list[tuple[Path, str]] = []
    if isinstance(document, Suite) and finding.rule == "missing-fixture":
        layout = layout_of(checked.path, document.skill_name, files)
        home, roots = layout.home, []  # A run takes nothing from the rest of the workspace.
        for fixture in (each for case in document.cases for each in case.all_fixtures):
            if isinstance(fixture, Copied) and fixture.span == finding.span:
                wanted += _fixture(fixture, bases(fixture, layout), files)
    elif isinstance(document, Skill) and finding.rule in ("dead-link", "dead-path"):
        wanted = [
            (home / each.path, "")
            for each in references(document)
            if (each.span.contains(finding.span) or finding.span.contains(each.span))
            and not _NOT_ONE_FILE.search(each.path)
        ]
    else:
        paths = (path for path in finding.missing if path.name in _TASK_STARTERS)
        wanted = [(path, _TASK_STARTERS[path.name]) for path in paths]
    for written, text in wanted:
        path = Path(os.path.normpath(written))
        if can_create(path, home, files, roots):
            yield path, text


def _fixture(fixture: Copied, starts: list[Path], files: Files) -> list[tuple[Path, str]]:
    if fixture.form in ("fixture", "flatten") or _NOT_ONE_FILE.search(fixture.source):
        return []
    paths = [start / fixture.source.replace("\\", "/") for start in starts]
    if any(map(files.exists, paths)):  # The finding is about something else.
        return []
    return [(next((path for path in paths if os.path.isdir(path.parent)), paths[0]), "")]


def can_create(path: Path, home: Path, files: Files, roots: list[Path]) -> bool:
    """Whether `path` is free and inside the repository, or else the workspace folder or `home`."""
    if files.exists(path) or os.path.lexists(path):
        return False
    if not os.path.isdir(next(folder for folder in path.parents if os.path.lexists(folder))):
        return False
    real, real_home = Path(os.path.realpath(path)), Path(os.path.realpath(home))
    around = [root for root in roots if home.is_relative_to(root)]
    boundary = repository_root(real_home) or Path(os.path.realpath(max(around, default=home)))
    is_inside = real.is_relative_to(boundary) or real.is_relative_to(real_home)
    return is_inside and ".git" not in map(str.lower, real.parts)
