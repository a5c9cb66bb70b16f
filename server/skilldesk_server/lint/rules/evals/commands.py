"""The files of `command` assertions. They are resolved with the same code as in a run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skilldesk_schemas.formats.assertions import Assertion, Command
from skilldesk_schemas.formats.bundle import checker_bundle, fixture_bundle
from skilldesk_schemas.formats.checkers import as_fixture, unlisted_files
from skilldesk_schemas.formats.evals import Case, Suite
from skilldesk_schemas.formats.fixtures import Copied, FixtureError, locate
from skilldesk_schemas.formats.layout import Layout, layout_of
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import Hit, LintFile, rule
from skilldesk_server.lint.rules.evals.unlisted import adding_to_files


@rule("checker-files", Severity.WARNING)
def checker_files(file: LintFile[Suite]) -> Iterator[Hit]:
    """A `command` assertion would not get its script, or the agent would get it too.

    The command runs on a copy of the workspace, so `"run": "python3 evals/check.py"` needs
    `"files": ["evals/check.py"]`. List the script there and not in the case's `files`, where the
    agent could read the answer from it. A listed file that does not exist is an error.
    """
    found = [
        (case, assertion, assertion.check)
        for case in file.document.cases
        for assertion in case.assertions
        if isinstance(assertion.check, Command)
    ]
    if not found or file.is_broken:
        return
    layout = layout_of(file.path, file.document.skill_name, file.files)
    for case, assertion, command in found:
        hits = list(_listed(case, assertion, command, layout, file))
        yield from hits or _unlisted(case, assertion, command, layout, file)


def _listed(
    case: Case, assertion: Assertion, command: Command, layout: Layout, file: LintFile[Suite]
) -> Iterator[Hit]:
    listed = assertion.node.get("files")
    given = _given(case, layout, file) if listed else set()
    for index, written in enumerate(() if command.files_guessed else command.files):
        span = listed.items[index].span if listed else assertion.node.span
        try:
            checker_bundle(Command(command.run, (written,)), layout, file.files)
            if locate(as_fixture(written), layout, file.files).resolve() in given:
                message = f"The case's `files` give the agent `{written}` too, so it can read it"
                yield Hit(span, f"{message}; list a checker only in its assertion")
        except FixtureError as error:
            yield Hit(span, str(error), severity=Severity.ERROR)
        except OSError as error:
            yield Hit(span, f"`{written}` cannot be read: {error.strerror}", None, Severity.ERROR)


def _given(case: Case, layout: Layout, file: LintFile[Suite]) -> set[Path]:
    """What the case names for the agent. A checker within a folder of those is held back."""
    found = set()
    for fixture in case.fixtures:
        if isinstance(fixture, Copied):
            with suppress(FixtureError):
                found.add(locate(fixture, layout, file.files).resolve())
    return found


def _unlisted(
    case: Case, assertion: Assertion, command: Command, layout: Layout, file: LintFile[Suite]
) -> Iterator[Hit]:
    if not unlisted_files(command, (), layout):
        return
    try:
        brought = checker_bundle(command, layout, file.files)
        workspace = fixture_bundle(case, layout, file.files)
    except (FixtureError, OSError):
        return  # `missing-fixture` reports it.
    run = assertion.node.get("run") or assertion.node.get("command") or assertion.node
    for path in unlisted_files(command, brought, layout):
        if path in (case.prompt or ""):
            continue
        if path in workspace and re.fullmatch(r"evals/[^/]+\.(py|sh|[cm]?js)", path):
            message = f"The agent is given `{path}`, and could read or change this checker"
            yield Hit(run.span, f"{message}; move it to the assertion's `files`")
        elif path not in workspace:
            message = f"`{path}` will not be there when the command runs; add it to `files` here"
            fix = None if assertion.standard else adding_to_files(path, assertion.node)
            yield Hit(run.span, message, fix)
