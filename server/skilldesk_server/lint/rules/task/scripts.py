"""Mistakes in a task's shell scripts that cost a trial its reward."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

from skilldesk_schemas.files import CODE_SUFFIXES
from skilldesk_schemas.formats.tasks.task import Task
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import shown
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.script.start import has_crlf
from skilldesk_server.lint.rules.task.layout import (
    TOP,
    Stage,
    named,
    own_folder,
    script_of,
    stages,
    walk,
)
from skilldesk_server.lint.skilleval import is_skilleval

_REWARD_FILE = re.compile(r"\breward\.(?:txt|json)\b")
_NEAR_MISS = re.compile(r"\brewards\.(?:txt|json)\b")
_WRITTEN_TO = re.compile(r""">[ \t]*["']?(/[\w/.-]*/reward\.(?:txt|json))\b""")
# Signs that a program we cannot read is told to write the reward, or is there to do so.
_DELEGATED = re.compile(
    r"reward_?kit|\$\{?\w{0,40}reward_(?:file|path)|/logs/verifier/?(?![\w/])"
    r"|(?:(?<![\w/.}])/(?!tests/|logs/)| -m )[\w/.-]{0,200}(?:grad|verif|scor|eval|judg|reward)",
    re.IGNORECASE,
)
_COPIED = re.compile(r"\b(?:cp|mv|rsync) .{0,200}reward.{0,200} [\"']?/logs/verifier")
_WRITES = re.compile(r"(?:>|\btee\b)[^;\n]{0,200}reward", re.IGNORECASE)
_MKDIR = re.compile(r"\bmkdir [^;&|\n]*")
_MAX_HELPERS = 50
_MAX_SCRIPT_CHARS = 200_000  # A longer one holds data, and is too slow to follow while typing.


@rule("layout-script", Severity.WARNING)
def layout_script(file: LintFile[Task]) -> Iterator[Hit]:
    """`test.sh`, `solve.sh` or a step's `setup.sh` has CRLF line ends, or a byte order mark.

    In the container, `#!/bin/bash` followed by a carriage return names no program. Save the script
    with LF, and add `*.sh text eol=lf` to `.gitattributes`.
    """
    paths = {own_folder(file, "solution") / "solve.sh": TOP}
    for stage in stages(file):
        own = [stage.folder / "solution/solve.sh", stage.folder / "workdir/setup.sh"]
        for path in (*stage.scripts, *own):
            paths.setdefault(path, stage.span)
    for path, span in paths.items():
        if path.suffix != ".sh" or not file.files.exists(path):
            continue
        source, name = load(path, file.files), named(file, path)
        if has_crlf(source.text):
            yield Hit(span, f"{name} has CRLF line ends, which break a shell. Save it with LF")
        elif source.bom:
            yield Hit(span, f"A byte order mark hides the `#!` of {name}. Save it without BOM")


@rule("layout-reward", Severity.WARNING)
def layout_reward(file: LintFile[Task]) -> Iterator[Hit]:
    """`tests/test.sh` may end without writing `/logs/verifier/reward.txt` or `reward.json`.

    Harbor ignores the exit status, and counts a missing reward as an error, not as 0. The usual
    causes: no script writes it; it is named `rewards.json`; or `set -e` ends the script at the
    failing test, before `$?` is read. Write `if pytest; then ... else ... fi` instead.

    A SkillEval task, known by its `task.json`, may report by exit status and is not checked.
    """
    seen = set()
    for stage in [] if is_skilleval(file) else stages(file):
        path = script_of(file, stage)
        if path is None or path.suffix != ".sh" or path in seen:
            continue
        seen.add(path)
        source = load(path, file.files)
        if source.problem or len(source.text) > _MAX_SCRIPT_CHARS:
            continue
        code, early_exit = _analyse(source.text)
        if problem := early_exit or _unwritten(file, stage, path, code):
            yield Hit(stage.span, f"{named(file, path)} {problem}")


@lru_cache(maxsize=8)  # Each keystroke in task.toml asks about the same script.
def _analyse(text: str) -> tuple[str, str | None]:
    """The script without comments, and a message if `set -e` ends it before the reward."""
    # Imported here because it loads a grammar, and a task may have no script to read.
    from skilldesk_schemas.syntax.shell import ShellScript

    script = ShellScript(text)
    code, stop = script.code(), script.early_exit()
    # An earlier write may have left a reward of 0.
    if stop is None or not _WRITES.search(code) or _WRITES.search(stop.code_so_far):
        return code, None
    # A trap may write the reward, unless it only removes files.
    traps = (command.arguments for command in script.commands() if command.name == "trap")
    if any(not " ".join(trap).lstrip().startswith("rm ") for trap in traps):
        return code, None
    return code, (
        f"has `set -e`, so a failure on line {stop.line} ends it before `$?` is read and "
        "the reward is written. Put `set +e` before that line"
    )


def _unwritten(file: LintFile[Task], stage: Stage, path: Path, code: str) -> str | None:
    code = _MKDIR.sub("", code)
    targets = _WRITTEN_TO.findall(code)
    mentions = len(_REWARD_FILE.findall(code))
    if mentions > len(targets) or any(each.startswith("/logs/verifier/") for each in targets):
        return None
    helpers = _helpers(file, stage, path)
    if _REWARD_FILE.search(helpers) or (targets and _COPIED.search(code)):
        return None
    remedy = "Write `/logs/verifier/reward.txt` or `reward.json`"
    if wrong := [*targets, *_NEAR_MISS.findall(f"{code}\n{helpers}")]:
        return f"leaves its reward in `{shown(wrong[0])}`, which Harbor never reads. {remedy}"
    if stage.has_own_image or _DELEGATED.search(code) or "/logs/verifier" in helpers:
        return None
    return f"never writes a reward, and Harbor ignores its exit status. {remedy}"


def _helpers(file: LintFile[Task], stage: Stage, script: Path) -> str:
    """The other programs that are copied to `/tests`, any of which may write the reward."""
    entries = (entry for each in stage.scripts for entry in walk(each.parent))
    paths = (Path(entry.path) for entry in entries if not entry.is_dir(follow_symlinks=False))
    code = (p for p in paths if p.suffix.lower() in ("", *CODE_SUFFIXES) and p.name != script.name)
    return "\n".join(load(path, file.files).text for path in islice(code, _MAX_HELPERS))
