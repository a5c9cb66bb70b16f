"""Gives a trial another text of SKILL.md, and changes nothing else."""

import codecs
import posixpath
from dataclasses import replace

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.trial import SkillCopy, Trial
from skilldesk_schemas.formats.claude_code import argument_names, listed_description, when_to_use
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.results.traits import traits_of

_LEAST_COPY = 100  # In bytes. A shorter body may stand in another file by chance.


def target_of(trial: Trial) -> SkillCopy:
    return next(skill for skill in trial.skills if skill.role == "target")


def text_of(skill: SkillCopy) -> str:
    """Without a BOM, and with its own line ends."""
    content = next(file.content for file in skill.files if file.path == "SKILL.md")
    return (content or b"").decode("utf-8-sig", "replace")


def rewritten(skill: SkillCopy, text: str) -> SkillCopy:
    """Its name and the way it is attached stay, since a variant keeps those keys."""
    read = read_skill(text)
    return replace(
        skill,
        description=listed_description(read),
        body=read.body,
        when_to_use=when_to_use(read),
        argument_names=argument_names(read),
        files=_with_text(skill.files, "SKILL.md", text),
    )


def with_target(trial: Trial, variant: SkillCopy) -> Trial:
    """`variant` is from `rewritten`. Each copy of the skill's text that it is given changes too."""
    own, text = target_of(trial), text_of(variant)
    arguments = own.arguments
    if arguments is None and "$ARGUMENTS" in variant.body and not traits_of(trial.agent).client:
        arguments = trial.prompt.strip() if own.inline else ""

    old, new = (each.encode(errors="replace") for each in (text_of(own), text))
    old_body, new_body = (each.body.strip().encode(errors="replace") for each in (own, variant))

    def copies(files: tuple[File, ...]) -> tuple[File, ...]:
        """Such as an AGENTS.md, a link or a backup, from which the agent could read the old one."""
        return tuple(copy(file, file.content) if file.content else file for file in files)

    def copy(file: File, content: bytes) -> File:
        if content.removeprefix(codecs.BOM_UTF8) == old:
            return file._replace(content=new)
        is_copy = len(old_body) >= _LEAST_COPY and old_body in content and content != new
        return file._replace(content=content.replace(old_body, new_body)) if is_copy else file

    def varied(skill: SkillCopy) -> SkillCopy:
        if skill is own:
            skill = replace(variant, inline=own.inline, arguments=arguments)
            skill = replace(skill, files=copies(skill.files))
        if not (own.plugin and skill.plugin and skill.plugin.name == own.plugin.name):
            return skill
        path = posixpath.normpath(f"{own.plugin.skill_path}/SKILL.md")
        files = _with_text(copies(skill.plugin.files), path, text)
        return replace(skill, plugin=replace(skill.plugin, files=files))

    shared = tuple(each._replace(files=copies(each.files)) for each in trial.shared)
    return replace(trial, skills=tuple(map(varied, trial.skills)), shared=shared)


def _with_text(files: tuple[File, ...], path: str, text: str) -> tuple[File, ...]:
    content = text.encode(errors="replace")
    return tuple(
        f._replace(content=content) if f.path.lower() == path.lower() else f for f in files
    )
