"""Assertions that check less than they seem to."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from skilldesk_schemas.formats.assertions import Assertion, Check, FileCheck, Matches, Ungradable
from skilldesk_schemas.formats.bundle import Bundle, fixture_bundle
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fixtures import FixtureError, destination, workspace_path
from skilldesk_schemas.formats.layout import layout_of
from skilldesk_schemas.syntax.decode import load
from skilldesk_schemas.syntax.nodes import replace
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.case_cache import case_by_case
from skilldesk_server.lint.rules.evals.unlisted import is_scripted


@rule("duplicate-check", Severity.WARNING)
@case_by_case
def duplicate_check(file: LintFile[Suite], case: Case) -> Iterator[Hit]:
    """A list has the same assertion twice. Often one is a copy that was meant to be changed."""
    graded = [each for each in case.assertions if not isinstance(each.check, Ungradable)]
    keys = {each.node.span: (each.key, each.soft) for each in graded}
    if len(set(keys.values())) == len(keys):
        return
    # List by list: some authors repeat `assertions` as `expectations`, for another runner.
    for entry in case.node.entries:
        seen = set()
        for before, item in pairwise(entry.node.items):
            seen.add(keys.get(before.span))
            if item.span in keys and keys[item.span] in seen:
                end = before.span.end
                fix = replace("Remove this assertion", end, item.span.end, "", safe=False)
                yield Hit(item.span, "This repeats an assertion above; change it or remove it", fix)


@rule("vacuous-check", Severity.WARNING)
def vacuous_check(file: LintFile[Suite]) -> Iterator[Hit]:
    """The input files already pass every assertion of a case, so an agent that does nothing passes.

    `file-exists` on a file that the case supplies shows only that the agent did not delete it. Add
    an assertion about what should change. Beside other assertions, such a `file-exists` is a note.
    """
    layout = cache(lambda: layout_of(file.path, file.document.skill_name, file.files))
    for case in () if file.is_broken else file.document.cases:
        with suppress(FixtureError, OSError):  # `missing-fixture` reports it.
            on_files = _on_inputs(case) if case.fixtures else []
            if not on_files or is_scripted(case):
                continue
            workspace = fixture_bundle(case, layout(), file.files)
            met = [each for each in on_files if _is_met(each.check, workspace, file)]
            if len(met) == len(case.assertions):
                message = "The input files already pass every assertion, so doing nothing passes"
                yield Hit(case.anchor, f"{message}; assert what should change")
                continue
            for each in met:
                if isinstance(each.check, FileCheck) and each.check.method == "file-exists":
                    message = f"The case supplies `{each.check.path}`, so this fails only if the"
                    message += " agent deletes it; assert what the file should hold"
                    yield Hit(each.node.span, message, severity=Severity.INFO)


def _on_inputs(case: Case) -> list[Assertion]:
    """The assertions about a place where an input lands. Only these are worth reading the disk."""
    places = {destination(fixture) for fixture in case.fixtures}
    starts = tuple("" if place == "." else f"{place}/" for place in places)
    paths = ((each, _path_of(each.check)) for each in case.assertions)
    return [each for each, path in paths if path and f"{path}/".startswith(starts)]


def _path_of(check: Check) -> str | None:
    """The one file that the check expects."""
    if not isinstance(check, FileCheck | Matches) or check.is_glob or check.negate:
        return None
    return workspace_path(check.path) if check.path else None


def _is_met(check: Check, workspace: Bundle, file: LintFile[Suite]) -> bool:
    source = workspace.get(_path_of(check) or "")
    if source is None or (isinstance(source, Path) and source.is_dir()):
        return False
    if isinstance(check, FileCheck) and check.method != "json-valid":
        return check.method == "file-exists"
    text = load(source, file.files).text if isinstance(source, Path) else source.decode()
    if isinstance(check, Matches):
        # Only plain text: a pattern may take for ever, and JavaScript reads it in its own way.
        is_plain = re.fullmatch(r"(?:[^\\^$.*+?()\[\]{}|]|\\[^\w])+", check.pattern)
        return bool(is_plain) and re.sub(r"\\(.)", r"\1", check.pattern) in text
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return True
    return False
