"""Which tool calls were uses of a skill, for the agents that have no recorder."""

import posixpath
import re
from collections.abc import Iterable

from skilldesk_grading.core.text import one_line
from skilldesk_grading.core.transcript import SkillCall
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_schemas.results.trace import Call
from skilldesk_schemas.syntax.shell import ShellCommand, ShellScript

# A path may be part of a word, as in `--file=PATH` or `python -c "open('PATH')"`.
_PATH = re.compile(r"""[^\s'"<>=,;&|()`]+""")
# These name a file without running or reading it.
_ONLY_LOOK = {"ls", "find", "tree", "stat", "test", "echo", "cd", "chmod", "du"}


def skill_calls_in(
    calls: Iterable[Call], trial: Trial, skills_folder: str, workspace: str
) -> list[SkillCall]:
    """One for each skill whose SKILL.md a call loaded, or whose file it ran or read."""
    parent = "/skills" if trial.skills_may_move else skills_folder
    start = "" if trial.skills_may_move else r"(?<![\w.-])"

    def root(skill: SkillCopy) -> re.Pattern[str]:
        places = "|".join(map(re.escape, {skill.folder, skill.place or skill.folder}))
        return re.compile(rf"{start}{re.escape(parent)}/(?:{places})(?![\w.-])")

    roots = {skill.folder: root(skill) for skill in trial.skills}
    return [
        SkillCall(skill.name, call.is_error, one_line(call.output, 200) if call.is_error else None)
        for call in calls
        for skill in trial.skills
        if skill.folder in call.skills_read or _uses(call, skill, roots[skill.folder], workspace)
    ]


def _uses(call: Call, skill: SkillCopy, root: re.Pattern[str], workspace: str) -> bool:
    if call.tool == "read":
        return _is_inside(posixpath.normpath(posixpath.join(workspace, call.summary)), skill, root)
    if not (call.is_command and root.search(call.summary)):
        return False
    # After a `cd` or through a variable, a word holds only the end of the path.
    names = {posixpath.basename(file.path) for file in skill.files if file.content is not None}
    return any(
        _is_inside(path, skill, root) or (posixpath.basename(path) in names and path[0] != "/")
        for command in ShellScript(call.summary).commands()
        for path in _paths(command)
    )


def _paths(command: ShellCommand) -> list[str]:
    """The words that may name a file which the command runs or reads."""
    if command.name in _ONLY_LOOK:
        return []
    code = "" if command.name in ("cat", "tee") else command.stdin  # Those two only copy it.
    return _PATH.findall(
        " ".join((command.program, *command.arguments, *command.other_words, code))
    )


def _is_inside(path: str, skill: SkillCopy, root: re.Pattern[str]) -> bool:
    """A missing file counts: a skill that names one is a skill that fails."""
    found = root.search(path)
    if not (found and (rest := path[found.end() :].strip("/"))):
        return False
    return not any(file.path.startswith(f"{rest}/") for file in skill.files)
