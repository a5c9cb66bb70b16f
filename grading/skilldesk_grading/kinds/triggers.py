"""From trigger queries to trials: an empty workspace, the skill and its rivals."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.step import Assertions, Step
from skilldesk_grading.core.text import counted, one_line
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_grading.engine.resume import resumed_options
from skilldesk_grading.kinds.expand import blank_trial, expand
from skilldesk_grading.kinds.extras import extra_skills
from skilldesk_grading.kinds.staging import Stager, without_in_plugin
from skilldesk_grading.summary import triggers
from skilldesk_schemas.files import Files, repository_root
from skilldesk_schemas.formats.assertions import Assertion, Loads
from skilldesk_schemas.formats.layout import Layout, skill_file_in
from skilldesk_schemas.formats.skill import Skill, read_skill
from skilldesk_schemas.formats.triggers import Query
from skilldesk_schemas.results.run import TrialKey
from skilldesk_schemas.syntax.decode import load


class NeverOffered(InvalidInput):
    """The skill is closed to models, so no query could trigger it."""


def plan_triggers(
    queries: Sequence[Query],
    layout: Layout,
    options: Options,
    stager: Stager,
    place: Path | None = None,
) -> Plan:
    """`place` is for its runs, if they are not to lie with those of the trigger file."""
    source, path = layout.evals_path, layout.skill_path
    if path is None:
        raise InvalidInput(f"{source} has no skill: move it into the skill's evals/ folder")
    skill, folder = _offered(path, stager.files), path.parent
    own = triggers.runs_folder(source, layout).relative_to(layout.runs_folder)
    place = place or options.runs_folder(folder.name, layout.runs_folder) / own
    options = resumed_options(options, place)
    staged = stager.skill(path, layout.boundary, "catalogue")
    target = staged.copy
    # A trigger file may have any name and lie anywhere in the skill, and it holds the answers.
    target = replace(target, files=tuple(f for f in target.files if folder / f.path != source))
    target = without_in_plugin(
        target, target.plugin, Path(os.path.relpath(source, folder)).as_posix()
    )
    named = extra_skills(options.extra_skills, folder, stager, alone=True)
    extras = [extra.copy for extra in named.values()]
    siblings, notes = _siblings(folder, named.keys(), [target, *extras], stager)
    rivals = (*extras, *siblings)
    if rivals:
        names = one_line(", ".join(rival.name for rival in rivals), 200)
        notes.insert(
            0, f"`{target.name}` is offered beside {counted(len(rivals), 'rival')}: {names}"
        )
    once = [
        replace(
            blank_trial(TrialKey(query.id), target.name, options, layout.boundary),
            skills=(target, *rivals),
            steps=(Step(query.text, options.timeout_s, _grader(query, folder.name)),),
            fingerprint=triggers.fingerprint(query, skill),
            until_read=folder.name,
        )
        for query in queries
        if not options.cases or query.id in options.cases
    ]
    if not once:
        raise InvalidInput(f"{source} has none of that run's queries; start anew, without --resume")
    plan = Plan(target.name, source, place, options, tuple(once), tuple(map(Note, notes)))
    plan = replace(plan, description=target.description, skill_digest=staged.digest)
    return expand(replace(plan, kind="triggers"), (), layout)


def _grader(query: Query, folder: str) -> Assertions:
    check = Loads(folder, bool(query.should_trigger))
    return Assertions((Assertion(query.node, check, triggers.verdict_text(query)),))


def _offered(path: Path, files: Files) -> Skill:
    """The skill, if a client would list it for a model."""
    source = load(path, files)
    if source.problem:
        raise InvalidInput(f"{path}: {source.problem.message}")
    skill = read_skill(source.text)
    if skill.frontmatter is None:
        raise InvalidInput(f"{path}: its frontmatter cannot be read; `skilldesk check` says why")
    if not skill.model_invocable:
        raise NeverOffered(
            f"{path} sets `disable-model-invocation`, so no model is offered the skill and no "
            "query can trigger it; remove the field, or test the skill with `skilldesk run`"
        )
    return skill


def _siblings(
    folder: Path, named: Collection[Path], taken: Sequence[SkillCopy], stager: Stager
) -> tuple[list[SkillCopy], list[str]]:
    """The skills in the folders beside this one, and a note for each that is left out."""
    real = folder.resolve()
    repository = repository_root(real)
    if repository == real:  # What lies beside a repository is not part of it.
        return [], []
    boundary = repository or folder.parent.resolve()
    try:
        beside = sorted(folder.parent.iterdir())
    except OSError as error:
        return [], [f"No other skill competes: cannot list {folder.parent} ({error.strerror})"]
    found: list[SkillCopy] = []
    notes = []
    for other in beside:
        path = None if other.name.startswith(".") else skill_file_in(other, stager.files)
        if path is None or other.resolve() in (real, *named):
            continue
        try:
            found.append(_rival(path, boundary, [*taken, *found], stager))
        except NeverOffered:
            continue  # No client would offer it either.
        except InvalidInput as error:
            notes.append(f"`{other.name}` is left out of the competing skills: {error}")
    return found, notes


def _rival(path: Path, boundary: Path, taken: Sequence[SkillCopy], stager: Stager) -> SkillCopy:
    if not path.resolve().is_relative_to(boundary):
        raise InvalidInput(f"it is a link out of {boundary}; offer it with --extra-skill")
    _offered(path, stager.files)
    copy = stager.skill(path, boundary, "catalogue").copy
    if any(copy.name == other.name or copy.folder == other.folder for other in taken):
        raise InvalidInput(f"another skill is called `{copy.name}` too")
    return replace(copy, role="extra")
