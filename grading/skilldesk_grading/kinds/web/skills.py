"""The skills that web tasks test. The language server imports this."""

from collections.abc import Sequence
from dataclasses import replace

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.text import listed
from skilldesk_grading.kinds.extras import extra_skills
from skilldesk_grading.kinds.staging import StagedSkill, Stager
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.fingerprint import value_digest
from skilldesk_schemas.formats.web_sites import TaskFile


def digest_of(skills: Sequence[StagedSkill]) -> str:
    return value_digest([each.digest for each in skills]) if skills else ""


def current_digests(file: TaskFile, files: Files) -> list[str]:
    """Of the skills beside the tasks: together, and each alone, as --skill would run it."""
    skills = skills_for(file, Options(), files)
    return [digest_of(each) for each in (skills, *([one] for one in skills)) if each]


def skills_for(file: TaskFile, options: Options, files: Files) -> list[StagedSkill]:
    """Those that --extra-skill names, or else those beside the tasks. All are under test."""
    if options.skills_mode == "without":
        return []
    shelves = (file.path.parent / "skills", file.folder / "skills")
    paths = options.extra_skills or [each for each in shelves if any(each.glob("*/SKILL.md"))][:1]
    skills = extra_skills(paths, file.path, Stager(files), alone=True).values()
    if unknown := set(options.skills).difference(each.copy.folder for each in skills):
        raise InvalidInput(f"--skill {listed(sorted(unknown))} is not among the tasks' skills")
    inline = options.attach == "inline"
    return [
        each._replace(copy=replace(each.copy, inline=inline))
        for each in skills
        if not options.skills or each.copy.folder in options.skills
    ]
