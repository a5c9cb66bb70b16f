"""The rule for a script that the text runs by its path, and that cannot be run so."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shlex import quote
from typing import Literal

from skilldesk_schemas.files import HAS_MODES, is_executable, repository_root
from skilldesk_schemas.formats.bundle import plugin_root
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import locate

# A path where a command's name would stand.
_COMMAND = lazy(
    r"(?:^[ \t]*+(?:\$ )?|`|&& |[;|] |\$\()\"?"
    r"(?P<root>\$\{(?:CLAUDE_SKILL_DIR|CLAUDE_PLUGIN_ROOT)\}\"?/|\{baseDir\}/|\./)?"
    r"(?P<path>(?(root)|(?=[\w.-]++/))[\w./-]++)\"?(?P<next> [^\s#`]|(?=[\s`)]|\Z))",
    re.MULTILINE,
)
_TOLD_TO_RUN = lazy(r"(?:\b(?:run|execute|call|invoke)(?: the)?(?: script)?:? |!)\Z", re.IGNORECASE)
# What another program does, with an interpreter that the text need not name.
_DESCRIBED = lazy(
    r"\b(?:which|that|it) (?:calls|runs|invokes|executes|wraps|uses) \Z|ed by \Z", re.IGNORECASE
)
_SHELL_FENCE = lazy(r"[ \t]*(?:```|~~~) ?(?:bash|sh|shell|zsh|console|!)\s")
_PROGRAMS = {".py": "python3", ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_START_BYTES = 8


@rule("script-mode", Severity.WARNING)
def script_mode(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text runs a script by its path, but the file is not executable, or has no `#!` line.

    Users get "Permission denied", and so does a run, which keeps the mode. Use `chmod +x`, or
    name the interpreter, as in `bash scripts/make.sh`, which also survives a zip archive. Without
    `#!`, a Python script is handed to the shell. Windows has no such mode, so nothing is reported
    there.
    """
    text, told = file.text, set()
    for found in _commands(file) if HAS_MODES else ():
        path = _script(file, found)
        if path is None or path in told or not (lack := _lack(path, file)):
            continue
        # Without `#!`, a model that is only told to run a file would name an interpreter.
        if not _is_run(file, found, only_in_full=lack == "#!"):
            continue
        told.add(path)
        name, span, program = found["path"], Span(*found.span("path")), _PROGRAMS.get(path.suffix)
        if lack == "#!":
            message = f"`{name}` has no `#!` line, so running it fails; add `#!/usr/bin/env "
            message += f"{program}`" + " and use `chmod +x`" * (not is_executable(path))
        elif "chmod " in text or (file.kind == "page" and "chmod " in _skill_text(file)):
            continue
        else:
            message = f"`{name}` is not executable, so running it fails; "
            message += f"use `chmod +x {quote(name)}`"
        yield Hit(span, f"{message}, or put its interpreter before it")


def _commands(file: LintFile[Skill]) -> Iterator[re.Match[str]]:
    """Only lines with a `/` are searched, which is several times quicker."""
    text, end = file.text, file.document.body_start
    while (at := text.find("/", end)) >= 0:
        end = text.find("\n", at) + 1 or len(text)
        for found in _COMMAND.finditer(text, text.rfind("\n", 0, at) + 1, end):
            if found["root"] or os.path.isfile(os.path.join(file.home, found["path"])):
                yield found


def _skill_text(file: LintFile[Skill]) -> str:
    return load(file.home / "SKILL.md", file.files).text


def _script(file: LintFile[Skill], found: re.Match[str]) -> Path | None:
    folder: Path | None = file.home
    if folder and "PLUGIN" in (found["root"] or ""):
        folder = plugin_root(folder, repository_root(folder.resolve()) or folder, file.files)
    return locate(folder, found["path"]) if folder else None


def _lack(path: Path, file: LintFile[Skill]) -> Literal["#!", "mode"] | None:
    if not os.path.isfile(path):
        return None
    try:
        with path.open("rb") as script:
            start = script.read(_START_BYTES)
    except OSError:
        return None
    if path in file.files.buffers:
        start = file.files.read_bytes(path)[:_START_BYTES]
    if b"#!" in start or b"!#" in start or b"#/" in start:  # `shebang` reports a faulty one.
        return None if is_executable(path) else "mode"
    # A shell runs an executable script of its own language anyway.
    is_fine = not start or (path.suffix == ".sh" and is_executable(path))
    return "#!" if path.suffix in _PROGRAMS and not is_fine else None


def _is_run(file: LintFile[Skill], found: re.Match[str], only_in_full: bool) -> bool:
    """Or else it is only named, as in a list of the skill's files."""
    text, at, markdown = file.text, found.start("path"), file.document.markdown
    if block := next((span for span in markdown.code_blocks if span.start <= at < span.end), None):
        is_shell = _SHELL_FENCE.match(text, block.start) or found["root"] == "./"
        return bool(is_shell) and not text[: found.start()].endswith(("\\\n", "\\\r\n"))
    if not any(span.start <= at < span.end for span in markdown.code_spans):
        return False
    lead = text[max(0, found.start() - 30) : found.start()]
    if _DESCRIBED.search(lead):
        return False
    if found["root"] == "./" and (found["next"] or not only_in_full):
        return True
    is_told = found["next"] or _TOLD_TO_RUN.search(lead)
    # It may only point back to a full command.
    in_full = rf"\b(?:python3?|bash|sh|node|uv run) \S*{re.escape(found['path'])}"
    return bool(found["next"] == " -" if only_in_full else is_told) and not re.search(in_full, text)
