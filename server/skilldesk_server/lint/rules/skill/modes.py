"""The rule for a script that the text runs by its path, and that cannot be run so."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from shlex import quote
from typing import Literal

from skilldesk_schemas.files import HAS_MODES, is_executable, repository_root
from skilldesk_schemas.formats.bundle import plugin_root
from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import Span, span_at
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.disk import locate, names_in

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
_INTERPRETER = r"\b(?:python3?|bash|sh|node|uv run)[\"']?"
# Of this script, of a path that may stand for it, or of no named file.
_CHMOD = r"chmod (?:.{{0,300}}?(?:{}|[*${{<])|-R |\S+`)"
_START_BYTES = 8
_FENCE_REACH = 10_000  # Further than this from a fence, the parser is asked.


@rule("script-mode", Severity.WARNING)
def script_mode(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text runs a script by its path, but the file is not executable, or has no `#!` line.

    Users get "Permission denied", and so does a run, which keeps the mode. Use `chmod +x`, or
    name the interpreter, as in `bash scripts/make.sh`, which also survives a zip archive. Without
    `#!`, a Python script is handed to the shell. Windows has no such mode, so nothing is reported
    there. It is only `info` where a sentence or a table shows the call, but does not say to run it.
    """
    mentions: dict[Path, list[re.Match[str]]] = {}
    for found in _commands(file) if HAS_MODES else ():
        if path := _script(file, found):
            mentions.setdefault(path, []).append(found)
    read = cache(lambda: _instructions(file))
    for path, each in mentions.items():
        lack = _lack(path, file)
        if not lack or (lack == "mode" and re.search(_CHMOD.format(re.escape(path.name)), read())):
            continue
        # Without `#!`, a model that is only told to run a file would name an interpreter.
        if not (run := _first_run(file, each, read(), only_in_full=lack == "#!")):
            continue
        name, span, program = run["path"], Span(*run.span("path")), _PROGRAMS.get(path.suffix)
        if lack == "#!":
            message = f"`{name}` has no `#!` line, so running it fails; add `#!/usr/bin/env "
            message += f"{program}`" + " and use `chmod +x`" * (not is_executable(path))
        else:
            message = f"`{name}` is not executable, so running it fails; "
            message += f"use `chmod +x {quote(name)}`"
        is_ordered = any(_is_ordered(file, found) for found in each)
        message += ", or put its interpreter before it"
        yield Hit(span, message, severity=None if is_ordered else Severity.INFO)


def _is_ordered(file: LintFile[Skill], found: re.Match[str]) -> bool:
    at = found.start("path")
    if found["root"] or _TOLD_TO_RUN.search(file.text[max(0, found.start() - 30) : found.start()]):
        return True
    return span_at(file.document.markdown.around(at).code_blocks, at) is not None


def _commands(file: LintFile[Skill]) -> Iterator[re.Match[str]]:
    """Only lines with a path into the skill are searched, which is several times quicker."""
    text, end = file.text, file.document.body_start
    starts = (".", "}", '}"', *names_in(file.home))
    while (at := text.find("/", end)) >= 0:
        if not text.endswith(starts, 0, at):
            end = at + 1
            continue
        end = text.find("\n", at) + 1 or len(text)
        for found in _COMMAND.finditer(text, text.rfind("\n", 0, at) + 1, end):
            if found["root"] or os.path.isfile(os.path.join(file.home, found["path"])):
                yield found


def _instructions(file: LintFile[Skill]) -> str:
    """What the model has read: this text, and for a page SKILL.md too."""
    if file.kind != "page":
        return file.text
    return f"{load(file.home / 'SKILL.md', file.files).text}\n{file.text}"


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


def _first_run(
    file: LintFile[Skill], mentions: list[re.Match[str]], read: str, only_in_full: bool
) -> re.Match[str] | None:
    """The others only name it, as in a list of the skill's files."""
    text, markdown = file.text, file.document.markdown
    has_full = cache(lambda path: re.search(rf"{_INTERPRETER} \S*{re.escape(path)}", read))
    has_tildes = "~~~" in text
    for found in mentions:
        at, is_here = found.start("path"), found["root"] == "./"
        lead = text[max(0, found.start() - 30) : found.start()]
        if is_here and (found["next"] or not only_in_full):
            is_told = True
        else:
            is_asked = found["next"] or _TOLD_TO_RUN.search(lead)
            # It may only point back to a full command.
            is_told = bool(found["next"] == " -" if only_in_full else is_asked)
            is_told = is_told and not has_full(found["path"])
        is_told = is_told and not _DESCRIBED.search(lead)
        if not (is_told or is_here or has_tildes or _may_be_in_fence(text, at)):
            continue  # Most are settled without parsing the Markdown.
        if block := span_at(markdown.around(at).code_blocks, at):
            is_shell = is_here or _SHELL_FENCE.match(text, block.start)
            if is_shell and not lead.endswith(("\\\n", "\\\r\n")):
                return found
        elif is_told and span_at(markdown.around(at).code_spans, at):
            return found
    return None


def _may_be_in_fence(text: str, at: int) -> bool:
    """A bare fence at the margin ends any shell block that backticks opened."""
    start = max(at - _FENCE_REACH, 0)
    closed = text.rfind("\n```\n", start, at)
    return (closed < 0 and start > 0) or _SHELL_FENCE.search(text, closed + 1, at) is not None
