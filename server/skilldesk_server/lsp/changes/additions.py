"""What a code action can add: a case, a `tgt` copy of a case or task, a file, or a setting."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.aliases import node_for
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, bases
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.formats.skill import Skill, references
from skilldesk_schemas.syntax.json_edits import append, dumps
from skilldesk_schemas.syntax.lines import line_at, newline_of
from skilldesk_schemas.syntax.nodes import Edit, Span, find
from skilldesk_schemas.syntax.toml_reader import read_toml
from skilldesk_server.lint.engine import Checked
from skilldesk_server.lint.finding import Finding
from skilldesk_server.scaffold import case_value, in_dialect, unused_id

# Opening comments that are about the whole file: a directive, or those that a blank line ends.
_PREAMBLE = re.compile(r"(?:#:.*\n)*(?:(?:#.*\n)*[ \t]*\r?\n)*")

TGT_INSTRUCTION = "tgt/instruction.md"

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


def add_case(suite: Suite, text: str) -> Edit | None:
    """A case in the dialect and layout of the rest. None without a list, or on a syntax error."""
    root = suite.root
    if root is None or any(problem.rule != "duplicate-key" for problem in suite.problems):
        return None
    listed = root if root.kind == "array" else node_for(root, "evals", "array")
    if listed is None:
        return None
    value = in_dialect(case_value(unused_id(suite.cases)), suite.cases)
    return append(text, listed, value)


def add_case_context(suite: Suite, text: str, offset: int) -> Edit | None:
    """The edit for the case at `offset`. None if it has a `tgt`, or the file has a syntax error."""
    line = line_at(text, offset)
    near = [c for c in suite.cases if c.node.span.start <= line.end and offset <= c.node.span.end]
    near += [c for c in suite.cases if line.start < c.node.span.end <= offset]
    if not near or any(problem.rule != "duplicate-key" for problem in suite.problems):
        return None
    case = near[0]
    if not case.prompt or case.node.entry("tgt"):
        return None
    last = case.node.entries[-1]
    lead = text[line_at(text, last.key_span.start).start : last.key_span.start]
    separator = " " if lead.strip() else newline_of(text) + lead
    value = dumps({"prompt": case.prompt})
    end = last.node.span.end
    return Edit(Span(end, end), f',{separator}"tgt": {value}')


def add_task_context(text: str) -> Edit | None:
    """The edit, or None if the task has a `tgt` or its `metadata` cannot take another table."""
    lines = ["", "[metadata.tgt]", f'instruction = "{TGT_INSTRUCTION}"', ""]
    added = newline_of(text).join(lines if text.endswith("\n") else ["", *lines])
    try:
        if "tgt" in tomllib.loads(text).get("metadata", ()):
            return None
        is_table = isinstance(tomllib.loads(text + added)["metadata"], dict)
    except (ValueError, TypeError, RecursionError):
        return None
    return Edit(Span(len(text), len(text)), added) if is_table else None


def add_own_key(settings: str, key: str) -> Edit:
    """The edit that lists `key` under `own-keys`, in the text of a valid `skilldesk.toml`."""
    written, newline = json.dumps(key, ensure_ascii=False), newline_of(settings)
    listed = find(read_toml(settings).root, "own-keys")
    if listed is None:
        at = match.end() if (match := _PREAMBLE.match(settings)) else 0
        return Edit(Span(at, at), f"own-keys = [{written}]{newline}")
    # At the front, where no comma or comment of another item is in the way.
    at = listed.items[0].span.start if listed.items else listed.span.start + 1
    lead = settings[line_at(settings, at).start : at]
    separator = ", " if lead.strip() else f",{newline}{lead}"
    return Edit(Span(at, at), written + (separator if listed.items else ""))


def missing_files(
    checked: Checked, finding: Finding, files: Files, roots: list[Path]
) -> Iterator[tuple[Path, str]]:
    """The files that a finding says are missing, each with a text to start from."""
    document, home = checked.document, checked.path.parent
    wanted: list[tuple[Path, str]] = []
    if isinstance(document, Suite) and finding.rule == "missing-fixture":
        layout = layout_of(checked.path, document.skill_name, files)
        home, roots = layout.home, []  # A run takes nothing from the rest of the workspace.
        for fixture in document.copied:
            if fixture.span == finding.span:
                wanted += _fixture(fixture, bases(fixture, layout), files)
    elif isinstance(document, Skill) and finding.rule in ("dead-link", "dead-path"):
        folder, home = home, checked.place.home if checked.place else home
        wanted = [
            ((folder if each.is_link and not each.is_rooted else home) / each.path, "")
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
