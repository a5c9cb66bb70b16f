import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.assertions import Ungradable
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_server.lint.discovery import discover
from skilldesk_server.lint.engine import check_file


@pytest.fixture(scope="module")
def results(corpus):
    return [check_file(path, Files()) for path in discover([corpus])]


def test_real_files_crash_nothing(results):
    assert len(results) > 600
    for checked in results:
        for finding in checked.findings:
            assert finding.rule != "internal-error", (checked.path, finding.message)
            assert 0 <= finding.span.start <= finding.span.end <= len(checked.text)


@pytest.mark.parametrize("name", ["task.toml", "evals.json"])
def test_real_files_fit_their_schema(results, name):
    named = [checked for checked in results if checked.path.name == name]
    assert len(named) >= 74
    assert not [
        (checked.path, finding.message)
        for checked in named
        for finding in checked.findings
        if finding.severity == "error"
        and (name == "task.toml" or finding.rule == "schema")
        and not finding.rule.startswith("layout-")  # The tasks come without their other files.
    ]


def test_nearly_every_real_suite_is_wholly_gradable(results):
    """Of those that have their prompts and their fixtures."""
    suites = [
        checked.document
        for checked in results
        if checked.path.name == "evals.json"
        and checked.document.cases
        and all(case.prompt for case in checked.document.cases)
        and not any(finding.rule == "missing-fixture" for finding in checked.findings)
    ]
    gradable = [suite for suite in suites if all(map(is_gradable, suite.cases))]
    assert len(suites) > 150
    assert len(gradable) >= 0.95 * len(suites)


def is_gradable(case):
    return case.assertions and not any(isinstance(a.check, Ungradable) for a in case.assertions)


def test_the_fix_for_a_real_home_made_check_keeps_its_meaning(results):
    def checks(text):
        return [[each.check for each in case.assertions] for case in read_evals(text).cases]

    fixed = 0
    for checked in results:
        text, fixes = checked.text, [f.fix for f in checked.findings if f.rule == "home-made-check"]
        edits = [edit for fix in filter(None, fixes) for edit in fix.edits]
        for span, new in sorted(edits, reverse=True):
            text = text[: span.start] + new + text[span.end :]
        if edits and "command_succeeds" not in checked.text:  # That fix looks at the disk.
            assert checks(text) == checks(checked.text), checked.path
            fixed += len(edits)
    assert fixed > 150
