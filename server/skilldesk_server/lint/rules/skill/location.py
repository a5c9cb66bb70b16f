"""Whether a client finds a skill where it lies."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.formats.skill import Skill
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import line_at
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.skill.safety import quotable
from skilldesk_server.lint.targets.clients import CLIENTS, DROP, Loader
from skilldesk_server.lint.targets.locations import HOMES, Location, home_at, location_of

_MISS = "not find the skill"


@rule("skill-location", Severity.ERROR)
def skill_location(file: LintFile[Skill]) -> Iterator[Hit]:
    """A client does not find the skill where it lies.

    Claude Code and Gemini CLI miss `.claude/skills/documents/pdf/SKILL.md`, since they look only
    one folder deep. Codex misses a `SKILL.md` that is a symbolic link, though it follows a link to
    a folder. With no target, this is a warning about the client whose folder or plugin holds the
    skill. So is a skill in another client's folder, in a misnamed one such as `.claude/skill`, or
    in a category folder. An installer may flatten that, so with no target it is only `info`, unless
    the plugin's manifest lists other skills.
    """
    location, first_line = location_of(file.path), line_at(file.text, 0)
    if misplaced := _misplaced(file):
        yield Hit(first_line, misplaced, severity=Severity.WARNING)
    elif file.target:
        yield from _for_target(file, file.target, location)
    elif location and not _is_set_aside(file, location) and (owner := location.owner):
        for hit in _for_target(file, owner, location):
            message = f"{hit.message}. {CLIENTS[owner].title} will {_MISS}"
            is_sure = location.home or _lists_skills(file, location.skills.parent)
            yield Hit(first_line, message, severity=Severity.WARNING if is_sure else Severity.INFO)


def _for_target(file: LintFile[Skill], target: str, location: Location | None) -> Iterator[Hit]:
    loader, first_line = CLIENTS[target].loader, line_at(file.text, 0)
    if loader and not loader.linked_file and os.path.islink(file.path):
        message = "This file is a symbolic link; link the skill's folder, or copy the file"
        yield Hit(first_line, message, effect=DROP)
    if location is None:
        return
    fault = _fault(file, loader, location) if loader else None
    if fault and _is_reached_otherwise(file, target, location):
        return
    if fault and location.home:
        yield Hit(first_line, fault, effect=DROP)
    elif fault and _is_in_category(file, location):
        effect = "miss the skill if `skills` is installed as it is"
        if target == "claude-code" and location.is_plugins:
            fault, effect = f"{fault}, or list it under `skills` in the plugin's manifest", _MISS
        yield Hit(first_line, fault, severity=Severity.WARNING, effect=effect)
    elif location.home and target not in HOMES[location.home]:
        if _is_set_aside(file, location) or _is_reached_otherwise(file, target, location):
            return
        if own := next((home for home, readers in HOMES.items() if target in readers), None):
            message = f"`{location.home}/skills` is for other clients; "
            message += f"link the skill's folder into `{own}/skills`"
            yield Hit(first_line, message, severity=Severity.WARNING, effect=_MISS)


def _fault(file: LintFile[Skill], loader: Loader, location: Location) -> str | None:
    folders = location.below[:-1]
    move = "move its folder directly into `skills`"
    if not folders and not loader.bare_file:
        return "This file lies directly in `skills`; give it a folder with the skill's name"
    if loader.max_depth and len(folders) > loader.max_depth:
        return f"This skill lies {len(folders)} folders below `skills`; {move}"
    hidden = [name for name in folders if name.startswith(".")]
    if hidden and not loader.hidden_folders:
        return f"The folder `{quotable(hidden[0])}` is hidden; rename it without the `.`"
    if not loader.skills_in_skills and _is_in_a_skill(file, location):
        return f"This skill lies inside another skill; {move}"
    return None


def _misplaced(file: LintFile[Skill]) -> str | None:
    """What to say of a folder that is nearly one that clients read."""
    if len(file.path.parents) < 3:
        return None
    folder, above = file.path.parents[1:3]
    if (folder.name, above.name) == ("skills", ".claude-plugin"):
        wrong, right = ".claude-plugin/skills", "skills` at the plugin's root"
    elif folder.name == ".claude" and file.path.parent.name not in ("skills", "commands", "agents"):
        wrong, right = ".claude", ".claude/skills`"
    elif folder.name == "skills" or folder.name.lower() not in ("skill", "skills"):
        return None
    elif (home := home_at(above)) and (folder.name, HOMES[home]) != ("skill", ("opencode",)):
        wrong, right = f"{home}/{folder.name}", f"{home}/skills`"
    elif file.files.exists(above / ".claude-plugin/plugin.json"):
        wrong, right = folder.name, "skills` at the plugin's root"
    else:
        return None
    if _is_listed(file, above) or os.path.islink(above / "skills"):
        return None
    return f"No client looks for this skill in `{wrong}`; move its folder into `{right}"


def _is_in_category(file: LintFile[Skill], location: Location) -> bool:
    is_grouped = len(location.below) == 3 and not _is_set_aside(file, location)
    return is_grouped and not file.files.exists(file.path.parent / ".git")


def _is_in_a_skill(file: LintFile[Skill], location: Location) -> bool:
    outer = file.path.parents[1 : len(location.below) - 1]
    return any(file.files.exists(folder / "SKILL.md") for folder in outer)


def _is_set_aside(file: LintFile[Skill], location: Location) -> bool:
    """Whether the author seems to mean it: as an archive, a sample or a part of another skill."""
    aside = r"(?i)[._].*|.*-workspace|archived?|deprecated|disabled|drafts?|templates?|examples?"
    groups = location.below[:-2]
    return any(re.fullmatch(aside, name) for name in groups) or _is_in_a_skill(file, location)


def _is_reached_otherwise(file: LintFile[Skill], target: str, location: Location) -> bool:
    """Whether a manifest lists the skill, or the target's own folder has a link or a copy."""
    if target == "claude-code" and _is_listed(file, location.skills.parent):
        return True
    if location.home is None:
        return False
    project = location.skills.parents[location.home.count("/") + 1]
    homes = (home for home, readers in HOMES.items() if target in readers)
    twins = (project / home / "skills" / file.path.parent.name / "SKILL.md" for home in homes)
    return any(twin != file.path and file.files.exists(twin) for twin in twins)


def _lists_skills(file: LintFile[Skill], top: Path) -> bool:
    manifest = top / ".claude-plugin/plugin.json"
    text = load(manifest, file.files).text if file.files.exists(manifest) else ""
    return bool(re.search(r'"\./skills/[^"]', text))


def _is_listed(file: LintFile[Skill], top: Path) -> bool:
    """Whether a plugin's manifest or a marketplace names the skill's folder, or the one above."""
    for root in (top, *top.parents[:3]):
        for name in ("plugin.json", "marketplace.json"):
            if not file.files.exists(manifest := root / ".claude-plugin" / name):
                continue
            for path in re.findall(r'"(\./[^"]*)"', load(manifest, file.files).text):
                # A marketplace's paths start at the plugin that it describes.
                if not {root / path, top / path}.isdisjoint(file.path.parents[:2]):
                    return True
    return False
