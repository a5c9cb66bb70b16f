"""Gives a plan's trials the folders that the user named: `--workspace` and `--mount`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Note, Plan
from skilldesk_grading.core.sandbox import MAX_OUTPUT_BYTES, Mount
from skilldesk_grading.kinds.project.copy import copy_project
from skilldesk_grading.kinds.project.withheld import Subject
from skilldesk_grading.sandbox.mounts import mount_of
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.checkers import hidden_sources
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.layout import Layout
from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.decode import load


def with_folders(plan: Plan, suite: Suite, layout: Layout, files: Files) -> Plan:
    options, trials, reason = plan.options, plan.trials, plan.shell_reason
    notes, caveats = list(plan.notes), plan.caveats
    if mounts := mounts_for(options, suite.cases, layout, files):
        trials = tuple(replace(t, sandbox=replace(t.sandbox, mounts=mounts)) for t in trials)
        reason = reason or "--mount lends programs"
        notes += [
            Note(f"--mount {mount.folder} has no `bin`, so it adds nothing to PATH.", ("mounts",))
            for mount in mounts
            if not mount.programs
        ]
    if options.workspace:
        project, note = copy_project(
            options.workspace, _subject(options, suite.cases, layout, files)
        )
        trials = tuple(replace(trial, project=project) for trial in trials)
        if project.has_git or project.links:
            reason = reason or "--workspace has Git state or links"
        if project.room.size > MAX_OUTPUT_BYTES * 3 // 4:
            reason = reason or "--workspace is too large to hold in memory"
        notes, caveats = [Note(note), *notes], (*caveats, note)
    return replace(plan, trials=trials, notes=tuple(notes), caveats=caveats, shell_reason=reason)


def mounts_for(
    options: Options, cases: Sequence[Case], layout: Layout, files: Files
) -> tuple[Mount, ...]:
    """For any sandbox that serves this suite, a checker's too."""
    if not options.mounts:
        return ()
    subject = _subject(options, cases, layout, files)

    def is_the_skill(path: Path) -> bool:
        return path.is_file() and subject.is_described_by(str(path), path.read_bytes())

    try:
        secret = subject.folder, *subject.places
        return tuple(mount_of(path, secret, is_the_skill) for path in dict.fromkeys(options.mounts))
    except OSError as error:
        message = f"--mount: cannot read {error.filename} ({error.strerror}); mend that first"
        raise InvalidInput(message, ("mounts",)) from None


def _subject(options: Options, cases: Sequence[Case], layout: Layout, files: Files) -> Subject:
    skill, evals = layout.skill_path or layout.home / "SKILL.md", layout.evals_path
    names = skill.parent.name, (read_skill(load(skill, files).text).name or "").strip()
    own = evals if evals.parent == layout.home else evals.parent
    checkers = {path for case in cases for path in hidden_sources(case, layout, files)}
    places = own, layout.runs_folder, options.output_dir, *checkers
    texts = (path.read_bytes() for path in (skill, evals) if path.is_file())
    return Subject(
        skill.parent, frozenset(filter(None, names)), tuple(filter(None, places)), tuple(texts)
    )
