"""Input files and checkers that a run finds here, and would not find in a fresh clone."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from skilldesk_schemas.formats.assertions import Command
from skilldesk_schemas.formats.checkers import as_fixture
from skilldesk_schemas.formats.evals import Suite
from skilldesk_schemas.formats.fixtures import Copied, FixtureError, bases, locate
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_schemas.syntax.nodes import replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.clones import Clone


@rule("local-file", Severity.WARNING)
def local_file(file: LintFile[Suite]) -> Iterator[Hit]:
    """An input file or a checker is found only on this disk, so the case breaks in a fresh clone.

    Git ignores it, it is an empty folder or a repository of its own, or an absolute path or link
    leads to it. A file that was never added is reported once you have added the `evals.json` that
    names it. What `git add -f` added is not reported.
    """
    if file.is_broken or not (named := [*file.document.copied, *_checkers(file.document)]):
        return
    layout, clone = layout_of(file.path, file.document.skill_name, file.files), Clone.of(file)
    seen, told = set(), set()
    for fixture in named:
        if (fixture.source, fixture.form) in seen:
            continue
        seen.add((fixture.source, fixture.form))
        try:
            path = locate(fixture, layout, file.files)
        except FixtureError:
            continue  # `missing-fixture` or `checker-files` reports it.
        if hit := _unportable(fixture, path, layout):
            yield hit
        elif clone and (lack := clone.lack(path)) and lack not in told:
            told.add(lack)
            yield Hit(fixture.span, f"A fresh clone will not have this: {lack}")


def _checkers(suite: Suite) -> Iterator[Copied]:
    for assertion in (each for case in suite.cases for each in case.assertions):
        if isinstance(assertion.check, Command):
            listed = assertion.node.get("files")
            spans = {item.scalar: item.span for item in listed.items} if listed else {}
            for written in assertion.check.files:
                yield as_fixture(written)._replace(span=spans.get(written, assertion.node.span))


def _unportable(fixture: Copied, path: Path, layout: Layout) -> Hit | None:
    """A path that starts outside the repository, or leaves it and comes back by its name."""
    written = os.path.normpath(fixture.source.replace("\\", "/"))
    if not (os.path.isabs(written) or written.startswith("..")):
        return None
    climb = [part for part in Path(written).parts if part == ".."]
    starts = (base for base in bases(fixture, layout) if os.path.exists(base / written))
    tops = (base.joinpath(*climb).resolve() for base in starts)
    if climb and any(top.is_relative_to(layout.boundary) for top in tops):
        return None
    meant = Path(os.path.relpath(path.resolve(), layout.home.resolve())).as_posix()
    # Unsafe: the copy lands at the path as written.
    text = json.dumps(meant, ensure_ascii=False)
    fix = replace(f"Change to `{meant}`", *fixture.span, text, safe=False)
    message = f"This path depends on where the folder is on this disk; write `{meant}`"
    return Hit(fixture.span, message, fix)
