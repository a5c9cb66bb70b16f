"""Whether the target finds a skill where it lies."""

import os
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.clients import client_of
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.targets.clients import DROP, Loader


@rule("skill-location", Severity.ERROR)
def skill_location(file: LintFile[Skill]) -> Iterator[Hit]:
    """The target does not find the skill where it lies. This is checked only with a target.

    Claude Code and Gemini CLI miss `.claude/skills/documents/pdf/SKILL.md`, since they look only
    one folder deep. Codex misses a `SKILL.md` that is a symbolic link, though it follows a link to
    a folder. In a `skills` folder that no client reads in place, such as the one at the top of a
    repository, a category folder is a warning: an installer may well flatten it.
    """
    loader, first_line = client_of(file).loader, line_at(file.text, 0)
    if loader is None:
        return
    if not loader.linked_file and os.path.islink(file.path):
        message = "This file is a symbolic link; link the skill's folder, or copy the file"
        yield Hit(first_line, message, effect=DROP)
    root = next((folder for folder in file.path.parents[1:] if folder.name == "skills"), None)
    if root is None or not (fault := _fault(file, loader, root)):
        return
    if _is_read_in_place(root):
        yield Hit(first_line, fault, effect=DROP)
    elif root in file.path.parents[2:3] and not file.files.exists(file.path.parent / ".git"):
        effect = "miss the skill if `skills` is installed as it is"
        yield Hit(first_line, fault, severity=Severity.WARNING, effect=effect)


def _is_read_in_place(skills: Path) -> bool:
    owner = skills.parent
    homes = (".agents", ".claude", ".codex", ".copilot", ".gemini", ".github", ".opencode", ".pi")
    return owner.name in homes or owner.parts[-2:] in ((".config", "opencode"), (".pi", "agent"))


def _fault(file: LintFile[Skill], loader: Loader, root: Path) -> str | None:
    below = file.path.parent.relative_to(root)
    move = "move its folder directly into `skills`"
    if loader.max_depth and len(below.parts) > loader.max_depth:
        return f"This skill lies {len(below.parts)} folders below `skills`; {move}"
    hidden = [name for name in below.parts if name.startswith(".")]
    if hidden and not loader.hidden_folders:
        return f"The folder `{quotable(hidden[0])}` is hidden; rename it without the `.`"
    outer = (root / each / "SKILL.md" for each in below.parents[:-1])
    if not loader.skills_in_skills and any(map(file.files.exists, outer)):
        return f"This skill lies inside another skill; {move}"
    return None
