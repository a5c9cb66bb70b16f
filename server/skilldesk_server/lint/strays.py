"""Finds Markdown that is meant as a skill, but is not called `SKILL.md`."""

import os
from pathlib import Path

from skilldesk_schemas.files import Files, listing
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.patterns import lazy
from skilldesk_server.lint.targets.locations import location_of

_SUFFIXES = (".md", ".markdown", ".txt")
_NEAR_NAME = lazy(r"(?i)\.?skills?(\.md)?\.(md|markdown|txt)")
_FOR_PEOPLE = lazy(r"(?i)(readme|index|agents|claude|gemini|contributing|changelog|license)\b|[_.]")
_DESCRIBED = lazy(r"\s*---\s*\n(?:(?!---).*\n)*?description:")


def is_stray(folder: Path, name: str, files: Files) -> bool:
    """Whether it is like `.claude/skills/pdf.md`, `skills/pdf/SKILLS.md` or `skills/pdf/pdf.md`."""
    if not name.lower().endswith(_SUFFIXES) or name == "SKILL.md":
        return False
    above, own = os.path.split(os.path.abspath(folder))
    is_flat = own == "skills" and name.lower().endswith(".md") and not _FOR_PEOPLE.match(name)
    is_misnamed = os.path.basename(above) == "skills" and (
        name == f"{own}.md" or _NEAR_NAME.fullmatch(name)
    )
    if name == "skill.md" or not (is_flat or is_misnamed):  # That one is checked as a skill.
        return False
    path, beside = Path(above, own, name), listing(folder)
    location = location_of(path)
    if location is None or "SKILL.md" in beside or "skill.md" in beside:
        return False
    if is_flat and not location.owner:  # As likely a part of some site's documentation.
        return False
    if not location.owner and location.skills.parent.name == "docs":
        return False
    if name.lower() == "skill.md" or _DESCRIBED.match(load(path, files).text):
        return True
    # Without frontmatter it may be a page that the skills beside it share.
    return bool(location.home) and not any(os.path.isdir(folder / each) for each in beside)
