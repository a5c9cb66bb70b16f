"""Finds the suites that the user named, and refuses mistakes before anything is spent."""

import shlex
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import InvalidInput, Place
from skilldesk_grading.core.options import Options
from skilldesk_grading.core.values import absolute
from skilldesk_grading.kinds.evals import selected_cases
from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.layout import Layout, evals_for, layout_of, skill_file_in
from skilldesk_schemas.formats.tasks.names import task_file_in
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.commands.changed import Change
from skilldesk_server.commands.skipped import Skipped
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lint.engine import Checked, check_file
from skilldesk_server.lint.finding import Finding, Severity

# Other errors in a SKILL.md, such as a name that is too long, leave no doubt about what to run.
_UNREADABLE = ("syntax", "frontmatter", "encoding", "limit", "unreadable")
# Only advice for a file of another runner's, but this one cannot start.
_UNRUNNABLE = ("missing-prompt", "missing-skill")


class SuiteTarget(NamedTuple):
    suite: Suite
    layout: Layout
    checked: Checked


def find_targets(
    paths: Sequence[Path],
    options: Options,
    files: Files,
    task_ids: Sequence[str] = (),
    change: Change | None = None,
    skipped: Skipped | None = None,
) -> list[SuiteTarget]:
    """A suite with a mistake goes to `skipped`. Without that, it is refused."""
    found = dict.fromkeys(evals for path in paths for evals in _evals_under(path, files))
    if not (found or task_ids):
        if kind_of(paths[0]) == "task" or task_file_in(paths[0].absolute(), files):
            raise InvalidInput(
                f"{paths[0]} is a task, and this is for a skill's evals; name a skill"
            )
        raise InvalidInput(
            f"{paths[0]} has no evals and no task; add evals/evals.json beside a SKILL.md, "
            f"or let {draft_command(paths[0], files)} propose cases"
        )
    checks = [check_file(path, files) for path in found]
    if skills := options.skills:
        _require_matches("--skill", skills, [_folder_name(c, files) for c in checks])
        checks = [c for c in checks if _folder_name(c, files) in skills]
    targets, mistakes, ids = [], skipped or Skipped(), [*task_ids]
    for checked in checks:
        suite = checked.document if isinstance(checked.document, Suite) else None
        layout = layout_of(checked.path, suite.skill_name if suite else None, files)
        cases = suite.cases if suite else ()
        ids += (case.id for case in cases)
        if change and not change.touches_suite(layout, cases):
            continue
        mistakes.add(checked.path, located(checked, _blocking(checked, options)))
        if suite:
            targets.append(SuiteTarget(suite, layout, checked))
    chosen = [t for t in targets if selected_cases(t.suite, options)]
    for _, layout, _ in chosen:
        if layout.skill_path:
            skill = check_file(layout.skill_path, files)
            mistakes.add(layout.evals_path, located(skill, unreadable_in(skill)))
    if skipped is None or not set(options.cases) <= set(ids):
        mistakes.refuse()
    _require_matches("--case", options.cases, ids)
    return [target for target in chosen if target.layout.evals_path not in mistakes]


def _evals_under(written: Path, files: Files) -> Iterator[Path]:
    path = absolute(written)
    if not files.exists(path):
        raise InvalidInput(f"{written} does not exist; name a skill's folder or its evals.json")
    if kind_of(path) == "evals":
        yield path
        return
    if kind_of(path) == "task" or task_file_in(path, files):
        return  # The evals of a task's skills are not the task's.
    own = evals_for(path.parent if kind_of(path) == "skill" else path, files)
    # Suites inside a suite's folder are its fixtures.
    below = [found for found in discover([path]) if kind_of(found) == "evals"]
    suites = {found.parent for found in below if found.parent.name == "evals"}
    below = [found for found in below if suites.isdisjoint(found.parents[2:])]
    below = [f for f in below if not _in_task(f, path)]
    yield from filter(None, [own, *below])


def _in_task(path: Path, top: Path) -> bool:
    return any(task_file_in(up, Files()) for up in path.parents if up.is_relative_to(top))


def _folder_name(checked: Checked, files: Files) -> str:
    name = checked.document.skill_name if isinstance(checked.document, Suite) else None
    layout = layout_of(checked.path, name, files)
    return (layout.skill_path.parent if layout.skill_path else layout.home).name


def errors_in(checked: Checked) -> list[Finding]:
    return [finding for finding in checked.findings if finding.severity == Severity.ERROR]


def unreadable_in(skill: Checked) -> list[Finding]:
    return [finding for finding in errors_in(skill) if finding.rule in _UNREADABLE]


def _blocking(checked: Checked, options: Options) -> list[Finding]:
    """A half-written case does not stop its finished neighbour from running."""
    suite = checked.document
    stops = [f for f in checked.findings if f.severity == Severity.ERROR or f.rule in _UNRUNNABLE]
    if not (options.cases and isinstance(suite, Suite)):
        return stops
    others = [case.node.span for case in suite.cases if case.id not in options.cases]
    return [
        finding
        for finding in stops
        if finding.rule in _UNREADABLE or not any(span.contains(finding.span) for span in others)
    ]


def located(checked: Checked, findings: list[Finding]) -> list[InvalidInput]:
    lines = LineIndex(checked.text)
    return [mistake_at(checked.path, lines, each.span.start, each.message) for each in findings]


def mistake_at(path: Path, lines: LineIndex, offset: int, message: str) -> InvalidInput:
    line, column = (number + 1 for number in lines.position(offset))
    return InvalidInput(
        f"{short_path(path)}:{line}:{column}: {message}",
        brief=f"{path.name}, line {line}: {message}",
        place=Place(path, line, column),
    )


def draft_command(target: Path, files: Files) -> str:
    """To quote in a message. It takes a skill, which `target` need not be."""
    is_skill = kind_of(target) == "skill" or skill_file_in(target.absolute(), files)
    skill = shlex.quote(short_path(target.absolute())) if is_skill else "SKILL"
    return f"`skilldesk draft {skill}`"


def short_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _require_matches(flag: str, wanted: Sequence[str], known: list[str]) -> None:
    for name in wanted:
        if name not in known:
            choices = get_close_matches(name, known, 8, 0) or ["(there are none)"]
            raise InvalidInput(
                f"{flag} `{name}` matches nothing; try: {', '.join(choices)}",
                brief=f"there is no {flag.removeprefix('--')} `{name}`",
            )
