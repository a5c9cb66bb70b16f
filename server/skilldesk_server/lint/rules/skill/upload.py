"""What an upload demands of the skill's folder as a whole."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from skilldesk_schemas.files import RUNS_FOLDER
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.gitignore import Ignores
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.safety import quotable

_MB = 2**20  # The documents do not say which megabyte, and the larger makes no false error.
_MAX_COUNTED = 5_000
_UNPACKED = (".git", ".DS_Store", ".venv", "__pycache__", "node_modules", RUNS_FOLDER)


class _Packed(NamedTuple):
    path: str  # From the skill's folder.
    size: int
    is_link: bool


@rule("skill-upload", Severity.ERROR)
def skill_upload(file: LintFile[Skill]) -> Iterator[Hit]:
    """The skill's folder cannot be uploaded as it is.

    For the target `claude-api`, a second `SKILL.md` or more than 30 MB is an error. What claude.ai
    is reported to refuse is a warning: over 200 files, a zip file, a symbolic link, a plugin's
    manifest, or a file name beyond ASCII. For `codex`, the limits of an upload to OpenAI's API are
    `info`: one `SKILL.md`, 500 files, and 25 MB a file. `evals/` and what Git ignores do not count.
    """
    if file.target not in ("claude-api", "codex"):
        return
    folder, first_line = file.path.parent, line_at(file.text, 0)
    packed = list(islice(_packed(folder, "", Ignores.above(folder)), _MAX_COUNTED))
    faults = _for_anthropic(packed) if file.target == "claude-api" else _for_openai(packed)
    for severity, message in faults:
        yield Hit(first_line, message, severity=severity)


def _for_anthropic(packed: list[_Packed]) -> Iterator[tuple[Severity, str]]:
    if others := [each for each in packed if each.path.endswith("/SKILL.md")]:
        yield Severity.ERROR, f"An upload takes only one `SKILL.md`; rename {_named(others)}"
    if (size := sum(each.size for each in packed)) > 30 * _MB:
        largest = _named([max(packed, key=lambda each: each.size)])
        message = f"The folder holds {size / _MB:,.1f} MB, and an upload takes 30"
        yield Severity.ERROR, f"{message}; its largest file is {largest}"
    if len(packed) > 200:
        yield Severity.WARNING, f"claude.ai refuses over 200 files; {_excess(packed, 200)}"
    refused = {
        "a symbolic link; put a copy in place of": [each for each in packed if each.is_link],
        "a zip file; unpack": [each for each in packed if each.path.lower().endswith(".zip")],
        "a file name beyond ASCII; rename": [each for each in packed if not each.path.isascii()],
        "a plugin's manifest; upload it as a plugin, or leave out": [
            each for each in packed if each.path == ".claude-plugin/plugin.json"
        ],
    }
    for what, found in refused.items():
        if found:
            yield Severity.WARNING, f"claude.ai refuses a skill with {what} {_named(found)}"


def _for_openai(packed: list[_Packed]) -> Iterator[tuple[Severity, str]]:
    takes = "An upload to OpenAI's API takes"
    if others := [each for each in packed if each.path.lower().endswith("/skill.md")]:
        yield Severity.INFO, f"{takes} only one `SKILL.md`; rename {_named(others)}"
    if large := [each for each in packed if each.size > 25 * _MB]:
        yield Severity.INFO, f"{takes} no file over 25 MB; shrink {_named(large)}"
    if len(packed) > 500:
        yield Severity.INFO, f"{takes} 500 files; {_excess(packed, 500)}"


def _named(found: list[_Packed]) -> str:
    more = f" and {len(found) - 1:,} more" if found[1:] else ""
    return f"`{quotable(found[0].path, tail=True)}`{more}"


def _excess(packed: list[_Packed], limit: int) -> str:
    return f"merge or remove at least {len(packed) - limit:,} of this skill's"


def _packed(folder: Path, prefix: str, ignores: Ignores) -> Iterator[_Packed]:
    """The files that an author would pack. Like skill-creator's packager, it leaves out `evals`."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        if any(entry.name == ".gitignore" for entry in entries):
            ignores = ignores.entering(folder)
        for entry in entries:
            path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.name in _UNPACKED or path == "evals" or ignores.match(entry.path, is_folder):
                continue
            if is_folder:
                yield from _packed(Path(entry.path), f"{path}/", ignores)
            else:
                yield _Packed(path, entry.stat(follow_symlinks=False).st_size, entry.is_symlink())
    except OSError:  # `check` itself reports a folder that it cannot list.
        return
