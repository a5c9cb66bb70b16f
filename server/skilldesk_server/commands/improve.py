"""`skilldesk improve`, without its output."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.events import Ended, Listener, Started
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.plan import Plan
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.core.values import absolute
from skilldesk_grading.engine.launch import launch
from skilldesk_grading.engine.resume import run_to_resume
from skilldesk_grading.engine.store import keep_record
from skilldesk_grading.engine.variants import target_of
from skilldesk_grading.kinds.improvement.guards import Guards
from skilldesk_grading.kinds.improvement.plan import CANDIDATES, Goal, plan_improvement
from skilldesk_grading.kinds.improvement.quoting import (
    Answer,
    answers_of_cases,
    answers_of_queries,
)
from skilldesk_grading.kinds.variants import cases_plan, queries_plan, runs_folder, skill_text
from skilldesk_grading.reports.saving import save
from skilldesk_grading.summary.improvement import APPLIED, DIFF_FILE, ImprovementSummary
from skilldesk_grading.summary.kinds import summarize
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.layout import Layout, evals_for, layout_of, skill_file_in
from skilldesk_schemas.formats.triggers import Query
from skilldesk_schemas.results.run import Run
from skilldesk_schemas.results.staged import read_record
from skilldesk_schemas.results.stored import UnreadableRun, read_run
from skilldesk_schemas.syntax.decode import load, with_bom
from skilldesk_server.commands import triggers
from skilldesk_server.commands.request import options_at, with_targets
from skilldesk_server.commands.skipped import Skipped
from skilldesk_server.commands.targets import draft_command, errors_in, find_targets, short_path
from skilldesk_server.commands.trigger_files import find_trigger_files
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.discovery import kind_of
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.rewriting import FixedFile, as_patch, write

_HELD_OUT = ("test", "val", "hold", "held")  # How a query's `split`, or its file's name, begins.


async def start(
    request: RunRequest, files: Files, listener: Listener, cancel: asyncio.Event
) -> Ended:
    request = with_targets(request, "a skill, as in `skilldesk improve skills/pdf`")
    if len(request.targets) > 1:
        raise InvalidInput(
            "name one skill; give each variant of it with --candidate", ("candidates",)
        )
    target, layout = request.targets[0], _layout(request.targets[0], files)
    assert layout.skill_path
    options = options_at(layout.evals_path, request, files)
    try:
        earlier = _earlier(options, layout)
        if earlier and earlier.found_out and _asks_for(earlier, options):
            # It needs no model, and what has changed since cannot spoil its result.
            listener(Started((earlier.run,)))
            return _hand_over(Ended((earlier.run,), 0), layout.skill_path, options)
        options, candidates = _candidates(options, earlier.run if earlier else None, files)
        part = earlier.part if earlier else options.part
        plan, goal = (_body if part == "body" else _description)(target, options, files)
        plan = plan_improvement(plan, goal, candidates)
        return _hand_over(
            await launch([plan], options, listener, cancel), layout.skill_path, options
        )
    except UnreadableRun as error:
        raise InvalidInput(str(error)) from None


def _layout(written: Path, files: Files) -> Layout:
    path = absolute(written)
    if not files.exists(path):
        raise InvalidInput(f"{written} does not exist; name a skill's folder")
    folder = path.parent if kind_of(path) == "skill" else path
    if skill := skill_file_in(folder, files):
        source = evals_for(folder, files) or folder / "evals/evals.json"
        return layout_of(source, folder.name, files)._replace(skill_path=skill)
    if path.is_dir() or not (layout := layout_of(path, None, files)).skill_path:
        raise InvalidInput(f"{written} is not a skill; name the folder that holds its SKILL.md")
    return layout


def _earlier(options: Options, layout: Layout) -> ImprovementSummary | None:
    if not options.resume:
        return None
    run = read_run(run_to_resume(options, runs_folder("improvement", layout, options)).folder)
    if not isinstance(summary := summarize(run), ImprovementSummary):
        raise InvalidInput(f"run {run.id} was not made by `skilldesk improve`; name one that was")
    return summary


def _asks_for(earlier: ImprovementSummary, options: Options) -> bool:
    """Flags that contradict the run are refused by planning, as for any other."""
    return (
        not options.dry_run
        and ("part" not in options.given or options.part == earlier.part)
        and list(map(str, options.candidates)) in ([], earlier.run.options.get("candidates"))
    )


def _candidates(options: Options, run: Run | None, files: Files) -> tuple[Options, dict[str, str]]:
    """Each text by its name. A run that goes on has its own copies."""
    if run and not options.candidates and isinstance(kept := read_record(run, CANDIDATES), dict):
        paths = tuple(map(Path, run.options.get("candidates", ())))
        return replace(options, candidates=paths), {name: str(kept[name]) for name in kept}
    texts = {}
    paths = tuple(skill_file_in(path, files) or path for path in map(absolute, options.candidates))
    for path in paths:
        if (source := load(path, files)).problem:
            message = f"--candidate {short_path(path)}: {source.problem.message}"
            raise InvalidInput(message, ("candidates",), place=Place(path))
        texts[_name(path, paths)] = source.text
    return options, texts


def _name(path: Path, paths: Sequence[Path]) -> str:
    """The shortest end of its path that tells it apart, since reports are shared."""
    others = [other.parts for other in paths if other != path]
    size = 2 if kind_of(path) == "skill" else 1
    while any(other[-size:] == path.parts[-size:] for other in others):
        size += 1
    return Path(*path.parts[-size:]).as_posix()


def _body(target: Path, options: Options, files: Files) -> tuple[Plan, Goal]:
    found = find_targets([target], options, files)
    if not found:
        raise InvalidInput(
            f"{target} has no case; write some, or try {draft_command(target, files)}"
        )
    suite, layout, _ = found[0]  # The skill's own comes before those of skills inside it.
    plan = cases_plan("improvement", suite, layout, options, files)
    return plan, _goal(plan, layout, files, answers_of_cases(suite.cases))


def _description(target: Path, options: Options, files: Files) -> tuple[Plan, Goal]:
    triggers.require_chooser(options)
    skipped, skill = Skipped(), _layout(target, files).skill_path
    # A resumed run knows only the first of its files.
    place = skill.parent if skill and options.resume and kind_of(target) != "skill" else target
    found = find_trigger_files([place], (), files, None, skipped)
    skipped.refuse()
    if not (found := [each for each in found if each.layout.skill_path == skill]):
        draft = draft_command(target, files)
        raise InvalidInput(f"{target} has no trigger queries of its own; try {draft}")
    queries: list[Query] = []
    held_out = set()
    for own, layout in found:
        stem = layout.evals_path.stem
        for query in own:
            queries.append(query._replace(id=f"{stem}-{query.id}") if found[1:] else query)
            if (query.node.string("split") or stem).lower().startswith(_HELD_OUT):
                held_out.add(queries[-1].id)
    if unknown := set(options.cases) - {query.id for query in queries}:
        raise InvalidInput(f"--case `{min(unknown)}` matches no query; try: {queries[0].id}")
    layout = found[0].layout
    plan = queries_plan("improvement", queries, layout, triggers.with_defaults(options), files)
    unwanted = frozenset(query.id for query in queries if not query.should_trigger)
    goal = _goal(plan, layout, files, answers_of_queries(queries))
    return plan, replace(goal, unwanted=unwanted, held_out=frozenset(held_out))


def _goal(plan: Plan, layout: Layout, files: Files, answers: tuple[Answer, ...]) -> Goal:
    path, original = layout.skill_path, skill_text(plan)
    assert path
    pages = (file for file in target_of(plan.trials[0]).files if file.path.endswith(".md"))
    known = "\n".join((page.content or b"").decode(errors="replace") for page in pages)
    guards = Guards(original, plan.options.part, partial(errors_with, path, files), answers, known)
    bom = load(path, files).bom
    return Goal(guards, lambda text: as_patch(_change(path, original, text, bom), shared=True))


def errors_with(path: Path, files: Files, text: str) -> list[str]:
    """What `check` would call errors if the file held this text."""
    files = Files({**files.buffers, path: text})
    return [each.message for each in errors_in(check_file(path, files, config_for(path, files)))]


def _change(path: Path, old: str, new: str, bom: bool) -> FixedFile:
    return FixedFile(path, path, with_bom(old, bom), with_bom(new, bom))


def _hand_over(ended: Ended, path: Path, options: Options) -> Ended:
    """Leaves the diff of a confirmed gain in the run's folder, and applies it if asked."""
    summary = summarize(ended.runs[0]) if ended.runs else None
    if not isinstance(summary, ImprovementSummary) or (improved := summary.improved) is None:
        return ended
    diff = summary.run.folder / DIFF_FILE
    save(diff, summary.diff, replace_link=True)
    if not options.apply:
        return ended
    now = load(path, Files())
    why = None if now.text in (summary.original, improved) else "it has changed since it was tested"
    if now.problem:
        why = "it can no longer be read"
    try:
        if not why:
            write(_change(path, now.text, improved, now.bom))
    except OSError as error:
        why = error.strerror or str(error)
    keep_record(summary.run, APPLIED, not why)
    if not why:
        return ended
    stopped = f"{short_path(path)} was not written, as {why}; the diff is in {short_path(diff)}"
    return replace(ended, code=InvalidInput.exit_code, stopped=stopped)
