"""A suite's defaults, its command mocks, and the keys that a run does not read."""

import pytest

from tests.server.lint.test_evals_rules import HEAD, marked
from tests.support.lint import check

CASES = '"evals": [{"prompt": "a", "assertions": ["a"]}, {"prompt": "b", "assertions": ["b"]}]}'
IGNORED = "ignored-key warning"


@pytest.mark.parametrize(
    ("line", "fault", "finding"),
    [
        ('"files": ["gone.csv"],', '"gone.csv"', "missing-fixture error"),
        ('"files": [{"path": "../a", "content": ""}],', '"../a"', "workspace-path error"),
        ('"setup": {"kind": "fixture", "fixture": {"source": "x"}},', '"x"', "missing-fixture"),
        ('"sandboxMocks": [{"command": "gh", "args": "pr"}],', '"pr"', "schema warning"),
        ('"sandboxMocks": [{"command": "gh pr"}],', '"gh pr"', "unreachable-mock warning"),
        ('"sandboxMock": [{"command": "gh"}],', '"sandboxMock"', "unknown-key warning"),
        ('"context": "A shop.",', '"context"', IGNORED),
        ('"assertions": ["Is polite"],', '"assertions"', "ignored-key info: inherit only"),
    ],
)
def test_a_fault_at_the_top_is_reported_once_on_its_own_line(line, fault, finding):
    marker = f"{' ' * line.index(fault)}{'^' * len(fault)} {finding}"
    check(HEAD + "\n".join(["{", line, marker, CASES]))


@pytest.mark.parametrize(
    ("line", "fault", "finding"),
    [
        ('"context": {"cwd": "shop"}', '"context"', f"{IGNORED}: not sent"),
        ('"turns": [{"prompt": "b", "files": ["a"]}]', '"files"', "ignored-key info: in a turn"),
        ('"tgt": {"prompt": "b", "turns": ["c"]}', '"turns"', "ignored-key info: in `tgt`"),
        ('"sandboxMocks": [{"command": "gh", "match": "pr"}]', '"match"', "ignored-key info"),
        (
            '"setup": {"kind": "fixture", "fixture": {"initGit": true, "commits": [{}]}}',
            '"commits"',
            "ignored-key info: fixture's `git`",
        ),
        ('"timeout_seconds": 60', '"timeout_seconds"', "ignored-key info: --case-timeout"),
        ('"setup": {"kind": "empty", "fixture": {}}', '"fixture"', "ignored-key info"),
        ('"setup": {"kind": "fixture", "fixture": {"git": {"commits": []}}}', '"git"', IGNORED),
        (
            '"sandboxMocks": [{"command": "g\\u0068"}, {"command": "gh", "args": ["pr"]}]',
            '"gh"',
            "unreachable-mock warning: earlier mock",
        ),
    ],
)
def test_what_a_case_asks_for_in_vain(line, fault, finding):
    check(marked(line, fault, finding))


def test_arguments_in_a_mocks_name_are_moved():
    line = '"sandboxMocks": [{"command": "gh pr list"}]'
    marks = marked(line, '"gh pr list"', "unreachable-mock warning")
    check(marks, fixed_contains='"args": ["pr", "list"]')


def test_an_empty_repository_needs_no_source():
    check(HEAD + '{"setup": {"kind": "fixture", "fixture": {"initGit": true}}, ' + CASES)


def test_a_file_in_both_folders_is_named_twice():
    finding = "ambiguous-fixture warning: Both `README.md` and `evals/README.md` exist"
    one = marked('"files": ["README.md", "evals/README.md"]', '"README.md"', finding)
    check(one + "\n#- s/README.md\nOne.\n#- s/evals/README.md\nTwo.\n")
