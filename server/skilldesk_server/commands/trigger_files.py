"""Finds the trigger queries that the user named, and refuses mistakes before anything is spent."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.values import absolute
from skilldesk_schemas.files import TRIGGER_NAMES, Files
from skilldesk_schemas.formats.layout import Layout, layout_of, skill_file_in
from skilldesk_schemas.formats.triggers import Query, Triggers, read_triggers
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.commands.changed import Change
from skilldesk_server.commands.skipped import Skipped
from skilldesk_server.commands.targets import draft_command, mistake_at, short_path
from skilldesk_server.lint.discovery import discover, is_foreign, kind_of

_SAMPLE = '[{"query": "...", "should_trigger": true}]'


class TriggerFile(NamedTuple):
    queries: tuple[Query, ...]
    layout: Layout


def find_trigger_files(
    paths: Sequence[Path],
    cases: Sequence[str],
    files: Files,
    change: Change | None,
    skipped: Skipped,
) -> list[TriggerFile]:
    """Those that hold a chosen query. A stray file, which has no skill, comes without queries."""
    found, known = [], list[str]()
    for path in dict.fromkeys(
        each for written in paths for each in trigger_files_under(written, files)
    ):
        source = load(path, files)
        triggers, lines = read_triggers(source.text), LineIndex(source.text)
        layout = layout_of(path, triggers.skill_name, files)
        known += (query.id for query in triggers.queries)
        if change and not change.touches_triggers(layout):
            continue
        if source.problem:
            message = f"{short_path(path)}: {source.problem.message}"
            mistakes = [InvalidInput(message, place=Place(path))]
        else:
            mistakes = [mistake_at(path, lines, *each) for each in _mistakes(triggers, cases)]
        # What belongs to no skill may be another tool's, so its content is no mistake.
        if layout.skill_path is None and path not in map(absolute, paths):
            found.append(TriggerFile((), layout))
        elif mistakes:
            skipped.add(path, mistakes)
        elif not cases or any(query.id in cases for query in triggers.queries):
            found.append(TriggerFile(triggers.queries, layout))
    if not set(cases) <= set(known):
        skipped.refuse()
    for name in cases:
        if name not in known:
            choices = ", ".join(get_close_matches(name, set(known), 8, 0))
            raise InvalidInput(
                f"--case `{name}` matches no query; try: {choices}",
                brief=f"there is no query `{name}`",
            )
    return found


def trigger_files_under(written: Path, files: Files) -> list[Path]:
    path = absolute(written)
    if not files.exists(path):
        raise InvalidInput(f"{written} does not exist; name a skill's folder or a trigger file")
    if kind_of(path) == "skill":
        path = path.parent
    if not path.is_dir():
        if not _may_hold_queries(path, files):
            raise InvalidInput(f'{written} has no queries; add `"trigger_evals": {_SAMPLE}`')
        return [path]
    below = list(discover([path]))
    # What lies deeper inside a suite's folder is its fixtures.
    suites = {p.parent for p in below if p.parent.name == "evals"}
    ours = [
        p for p in below if kind_of(p) in ("triggers", "evals") and suites.isdisjoint(p.parents[2:])
    ]
    found = [p for p in (*ours, *_kept_above(path, files)) if _may_hold_queries(p, files)]
    if not found:
        raise InvalidInput(
            f"{written} has no trigger queries; write {_SAMPLE} in evals/triggers.json "
            "beside a SKILL.md, name the file that holds them, "
            f"or try {draft_command(written, files)}"
        )
    return found


def _may_hold_queries(path: Path, files: Files) -> bool:
    if kind_of(path) != "evals":
        return True
    root = read_triggers(load(path, files).text).root
    listed = root.get("trigger_evals") if root else None
    return bool(listed and listed.items)


def _kept_above(folder: Path, files: Files) -> Iterator[Path]:
    """A skill's files in an `evals/` nearer the repository's root."""
    skill = skill_file_in(folder, files)
    for home in folder.parents[:3] if skill else ():
        for place in (home / "evals" / folder.name, home / "evals"):
            for path in filter(files.exists, (place / n for n in (*TRIGGER_NAMES, "evals.json"))):
                name = read_triggers(load(path, files).text).skill_name
                if layout_of(path, name, files).skill_path == skill and not is_foreign(path, files):
                    yield path


def _mistakes(triggers: Triggers, cases: Sequence[str]) -> Iterator[tuple[int, str]]:
    """A half-written query does not stop its finished neighbour from being chosen."""
    if broken := [problem for problem in triggers.problems if problem.rule != "duplicate-key"]:
        yield broken[0].span.start, broken[0].message
        return
    if not triggers.queries:
        yield 0, f"There is no query here; write `{_SAMPLE}`"
    seen = set()
    for query in triggers.queries:
        if cases and query.id not in cases:
            continue
        if not query.text.strip():
            yield query.node.span.start, "This query needs its text in `query`"
        elif query.should_trigger is None:
            yield query.node.span.start, "This query needs `should_trigger`, as true or false"
        elif query.id in seen:
            yield query.node.span.start, f"An earlier query has the id `{query.id}`; give another"
        seen.add(query.id)
