"""Rules for the paths in a case. They resolve each path with the same code as a run."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

from skilldesk_schemas.files import ignores_case, listing
from skilldesk_schemas.formats.assertions import FileCheck, Matches, written_out
from skilldesk_schemas.formats.bundle import fixture_bundle
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fixtures import (
    Copied,
    Fixture,
    FixtureError,
    bases,
    destination,
    locate,
    rivals,
    workspace_path,
)
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.syntax.nodes import Edit, Fix, Span
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.case_cache import case_by_case
from skilldesk_server.lint.suggest import closest

_Lister = Callable[[Path], list[str]]


@rule("missing-fixture", Severity.ERROR)
def missing_fixture(file: LintFile[Suite]) -> Iterator[Hit]:
    """A file named in `files` or `setup` cannot be copied into the workspace.

    It does not exist, or lies outside the repository. A path starts from the skill's folder, from
    `evals/` or from the repository's root. There are no globs. A path that is found only because
    this disk ignores letter case is a warning, since it fails on Linux.
    """
    if not (copied := file.document.copied):
        return
    layout = layout_of(file.path, file.document.skill_name, file.files)
    verdicts: dict[tuple[str, str], Hit | None] = {}  # Cases often share their inputs.
    names = cache(listing)
    for fixture in copied if file.document.cases else ():
        if fixture.source and _is_typed(fixture.span, file):  # `schema` reports an empty source.
            if (key := (fixture.source, fixture.form)) not in verdicts:
                bare = fixture._replace(span=Span(0, 0), to=".", to_span=None)
                alone = file.document.cases[0]._replace(fixtures=(bare,))
                verdicts[key] = _fault(alone, bare, layout, file, names)
            if report := verdicts[key]:
                yield _moved(report, fixture.span)


@rule("ambiguous-fixture", Severity.WARNING)
def ambiguous_fixture(file: LintFile[Suite]) -> Iterator[Hit]:
    """A path in `files` or `setup` exists both in the skill's folder and in `evals/`.

    Runners disagree on which of the two they copy. Rename the one that the case is to get.
    """
    if not (copied := file.document.copied):
        return
    layout = layout_of(file.path, file.document.skill_name, file.files)
    found: dict[tuple[str, str], list[Path]] = {}
    for fixture in copied:
        if (key := (fixture.source, fixture.form)) not in found:
            found[key] = rivals(fixture, layout, file.files)
        if found[key]:
            taken, other = (Path(os.path.relpath(p, layout.home)).as_posix() for p in found[key])
            message = f"Both `{taken}` and `{other}` exist, and a run copies `{taken}`"
            yield Hit(fixture.span, f"{message}; rename one, as other runners may take the other")


def _is_typed(span: Span, file: LintFile[Suite]) -> bool:
    """Whether the value is complete, with no syntax error inside it."""
    return not any(span.contains(problem.span) for problem in file.problems)


def _moved(report: Hit, span: Span) -> Hit:
    fix = report.fix and report.fix._replace(edits=(Edit(span, report.fix.edits[0].text),))
    return report._replace(span=span, fix=fix)


def _fault(
    case: Case, fixture: Copied, layout: Layout, file: LintFile[Suite], names: _Lister
) -> Hit | None:
    source, span = fixture.source, fixture.span
    written = source.replace("\\", "/")
    try:
        path = locate(fixture, layout, file.files)
        fixture_bundle(case, layout, file.files)
    except OSError as error:
        return Hit(span, f"`{source}` cannot be read: {error.strerror}")
    except FixtureError as error:
        meant = _meant(fixture, layout, names) if error.kind == "missing" else None
        if meant and meant != written:
            how = " (letter case counts)" if meant.lower() == written.lower() else ""
            return Hit(span, f"`{source}` does not exist{how}; did you mean `{meant}`?", _to(meant))
        if error.kind == "missing" and "*" in source:
            return Hit(span, f"`{source}` does not exist; name the folder, as there are no globs")
        return Hit(span, str(error))
    if any(map(ignores_case, (path, path.parent))):
        meant = _meant(fixture, layout, names)
        if meant and meant != written and meant.lower() == written.lower():
            message = f"On disk this is `{meant}`, and on Linux letter case counts"
            return Hit(span, message, _to(meant), Severity.WARNING)
    return None


def _to(path: str) -> Fix:
    # Unsafe: the prompt may name the file too, and the copy lands at the path as written.
    edit = Edit(Span(0, 0), json.dumps(path, ensure_ascii=False))
    return Fix(f"Change to `{path}`", (edit,), safe=False)


def _meant(fixture: Copied, layout: Layout, names: _Lister) -> str | None:
    """The existing path with the likest name at each step, or that name in `evals/files/`."""
    parts = fixture.source.replace("\\", "/").split("/")
    if not parts[0] or "*" in fixture.source:
        return None
    for folder in bases(fixture, layout):
        found = []
        for part in parts:
            exact = part in ("", ".", "..") or part in names(folder)
            name = part if exact else closest(part, names(folder))
            if name is None:
                break
            found.append(name)
            folder /= name
        else:
            return "/".join(found)
    for folder in (layout.evals_path.parent / name for name in ("files", "fixtures")):
        if parts[-1] in names(folder):
            return (folder / parts[-1]).relative_to(layout.home).as_posix()
    return None


@rule("workspace-path", Severity.WARNING)
def workspace_paths(file: LintFile[Suite]) -> Iterator[Hit]:
    """A path leaves the workspace, or is a glob, so it never names a file there.

    Write `out/report.md`, not `/tmp/report.md`, `../report.md` or `out/*.md`. As a fixture's
    destination such a path is an error; in an assertion it decides the verdict in advance.
    """
    if defaults := file.document.defaults:
        yield from _destinations(file, defaults.fixtures)
    yield from _paths_in_cases(file)


def _destinations(file: LintFile[Suite], fixtures: Iterable[Fixture]) -> Iterator[Hit]:
    for fixture in fixtures:
        try:
            destination(fixture)
        except FixtureError as error:
            span = (fixture.to_span if isinstance(fixture, Copied) else None) or fixture.span
            if _is_typed(span, file):
                yield Hit(span, str(error), severity=Severity.ERROR)


@case_by_case
def _paths_in_cases(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    yield from _destinations(file, case.all_fixtures)
    for assertion in written_out(case.assertions):
        check, node = assertion.check, assertion.node
        if isinstance(check, FileCheck | Matches) and check.path:
            target = node.get("target") if node.string("type") == "regex-match" else None
            entry = (target or node).entry(
                "glob" if check.is_glob else "file" if target else "path"
            )
            if not (entry and _is_typed(entry.node.span, file)):
                continue
            if why := _unreachable(check.path):
                yield Hit(entry.node.span, why)
            elif "*" in check.path and not check.is_glob:
                fix = Fix("Rename to `glob`", (Edit(entry.key_span, '"glob"'),), safe=False)
                message = f"`{check.path}` is taken literally; for a pattern, write `glob`"
                yield Hit(entry.node.span, message, fix)


def _unreachable(path: str) -> str | None:
    if workspace_path(path) is None or path.startswith("~/") or path[1:3] in (":\\", ":/"):
        return f"`{path}` leaves the workspace; write it from the workspace's root"
    if "\\" in path:
        return "A backslash does not separate folders in the workspace; write `/`"
    return None
