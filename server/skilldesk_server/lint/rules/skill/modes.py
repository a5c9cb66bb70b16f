"""The rule for a script that the text runs by its path, and that cannot be run so."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from shlex import quote

from skilldesk_schemas.files import HAS_MODES, is_executable, repository_root
from skilldesk_schemas.formats.bundle import plugin_root
from skilldesk_schemas.formats.skill import Skill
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
    r"\b(?:which|that|it) (?:calls|runs|invokes|executes|wraps|uses) \Z", re.IGNORECASE
)
_SHELL_FENCE = lazy(r"[ \t]*(?:```|~~~) ?(?:bash|sh|shell|zsh|console|!)\s")


@rule("script-mode", Severity.WARNING)
def script_mode(file: LintFile[Skill]) -> Iterator[Hit]:
    """The text runs a script by its path, but the file is not executable.

    Users get "Permission denied", and so does a run, which keeps the mode. Use `chmod +x`, or
    name the interpreter, as in `bash scripts/make.sh`, which also survives a zip archive. Windows
    has no such mode, so nothing is reported there.
    """
    told = set()
    for found in _COMMAND.finditer(file.text, file.document.body_start) if HAS_MODES else ():
        path = _script(file, found)
        if path is None or path in told or not _is_inert(path) or not _is_run(file, found):
            continue
        told.add(path)
        if "chmod " not in file.text:
            name = found["path"]
            yield Hit(
                Span(*found.span("path")),
                f"`{name}` is not executable, so running it fails; use `chmod +x {quote(name)}`, "
                "or put its interpreter before it",
            )


def _script(file: LintFile[Skill], found: re.Match[str]) -> Path | None:
    folder: Path | None = file.path.parent
    if folder and "PLUGIN" in (found["root"] or ""):
        folder = plugin_root(folder, repository_root(folder.resolve()) or folder, file.files)
    return locate(folder, found["path"]) if folder else None


def _is_inert(path: Path) -> bool:
    """Without `#!`, a model would name an interpreter anyway."""
    if not os.path.isfile(path) or is_executable(path):
        return False
    try:
        with path.open("rb") as script:
            return script.read(2) == b"#!"
    except OSError:
        return False


def _is_run(file: LintFile[Skill], found: re.Match[str]) -> bool:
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
    if found["next"] or found["root"] == "./":
        return True
    # "Run it" may only point back to a full command.
    in_full = rf"\b(?:python3?|bash|sh|node|uv run) \S*{re.escape(found['path'])}"
    return bool(_TOLD_TO_RUN.search(lead)) and not re.search(in_full, text)
