"""The skills that `--extra-skill` offers in every arm."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.kinds.staging import StagedSkill, Stager
from skilldesk_schemas.files import Files, listing, repository_root
from skilldesk_schemas.formats.layout import skill_file_in

MAX_EXTRA_SKILLS = 500
_SHELVES = (".", "skills", ".claude/skills", ".agents/skills")  # Within a folder of skills.
_REMEDY = ("extra_skills",)


def extra_skills(
    paths: Sequence[Path], tested: Path, stager: Stager, *, alone: bool = False
) -> dict[Path, StagedSkill]:
    """By real folder. `tested` is the tested skill's. `alone` leaves out what they link to."""
    extras: dict[Path, StagedSkill] = {}
    for written in dict.fromkeys(paths):
        named = skill_file_in(written, stager.files) if written.is_dir() else written
        found = [named] if named else _skills_in(written, stager.files)
        if not found or found[0].name.lower() != "skill.md":
            raise InvalidInput(
                f"--extra-skill {written} is no skill; name a folder with a SKILL.md, or a folder "
                "of such folders",
                _REMEDY,
            )
        for path in found:
            folder, real = path.parent, path.parent.resolve()
            # A folder of skills may well hold the one under test, or an installed copy of it.
            if real in extras or (
                not named and (real == tested.resolve() or folder.name == tested.name)
            ):
                continue
            if folder.name in (tested.name, *(extra.copy.folder for extra in extras.values())):
                raise InvalidInput(
                    f"--extra-skill {written}: the run has a `{folder.name}` already", _REMEDY
                )
            if len(extras) == MAX_EXTRA_SKILLS:
                raise InvalidInput(
                    f"--extra-skill gives over {MAX_EXTRA_SKILLS} skills, the limit", _REMEDY
                )
            boundary = repository_root(real) or real
            staged = stager.skill(path, boundary, "auto", None if alone else tested)
            if not staged.copy.inline:
                extras[real] = staged._replace(copy=replace(staged.copy, role="extra"))
            elif named:
                raise InvalidInput(
                    f"--extra-skill {written} is never offered to a model; leave it out", _REMEDY
                )
    return extras


def _skills_in(folder: Path, files: Files) -> list[Path]:
    """Those of the first shelf that has any. A link out of the folder's repository is not taken."""
    boundary = repository_root(folder.resolve())
    for shelf in (folder / name for name in _SHELVES):
        inner = (skill_file_in(shelf / n, files) for n in listing(shelf) if not n.startswith("."))
        found = [p for p in inner if p and (not boundary or p.resolve().is_relative_to(boundary))]
        if found:
            return found
    return []
