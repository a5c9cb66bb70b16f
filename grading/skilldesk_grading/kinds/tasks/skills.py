"""A task's skills, and its environment with and without them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.sandbox import File, TaskImage
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.kinds.staging import Stager
from skilldesk_grading.kinds.tasks.folder import TaskFolder
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.build_context import visible
from skilldesk_schemas.formats.bundle import Bundle


def stage_skills(
    paths: Sequence[Path], folder: TaskFolder, stager: Stager, attach: str
) -> tuple[SkillCopy, ...]:
    skills: dict[str, SkillCopy] = {}
    for path in paths:
        copy = stager.skill(path, folder.boundary, attach).copy
        if copy.folder in skills:
            raise InvalidInput(f"two skills have a folder named `{copy.folder}`; rename one")
        files = (f for f in copy.files if not folder.is_private((path.parent / f.path).resolve()))
        skills[copy.folder] = replace(copy, files=tuple(files))
    return tuple(skills.values())


def without_skills(bundle: Bundle, paths: Sequence[Path], folder: TaskFolder) -> Bundle:
    """The environment less its skills, links to them and copies of them."""
    texts = {folder.files.read_bytes(path) for path in paths}
    copies = [
        source.parent
        for source in bundle.values()
        if isinstance(source, Path)
        and source.name.lower() == "skill.md"
        and source.parent != folder.environment
        and source.is_file()
        and folder.files.read_bytes(source) in texts
    ]
    places = [place.resolve() for place in (folder.environment / "skills", *copies)]
    return {
        name: source
        for name, source in bundle.items()
        if not name.startswith("skills/")
        and not (isinstance(source, Path) and any(map(source.resolve().is_relative_to, places)))
    }


def skill_texts(skills: Iterable[SkillCopy]) -> tuple[tuple[str, bytes], ...]:
    return tuple(
        (skill.folder, file.content)
        for skill in skills
        for file in skill.files
        if file.path.lower() == "skill.md" and file.content
    )


def with_stand_ins(
    kept: tuple[File, ...], whole: tuple[File, ...], build: TaskImage | None = None
) -> tuple[File, ...]:
    """Add an empty folder or file for whatever a `COPY` or a mount names and would now miss.

    `build` has the Dockerfile's name, target and arguments, if a compose file sets them.
    """
    build = replace(build or TaskImage(), context=whole)
    present, before = visible(kept, build.dockerfile), visible(whole, build.dockerfile)
    recipe = dockerfile.recipe_of(build)
    named = [*recipe.sources, *([source] for _, source in recipe.mounted)]
    missed = (found for found in named if present.keys().isdisjoint(found))
    # A source may also be a variable of the base image.
    wanted = {("skills",), *(source for found in missed for source in found)}
    gone = (before[parts] for parts in sorted(wanted & before.keys() - present.keys()))
    return (*kept, *(File(file.path, None if file.content is None else b"") for file in gone))
