import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.evals import read_evals
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.fixing import fix_text
from skilldesk_server.lsp.assist.hover import hover
from tests.server.lsp.assist.cursor import at, labels
from tests.support.runs import case, make_skill

CHECKER = {"type": "command", "run": "python3 evals/check.py"}
LISTED = CHECKER | {"files": ["evals/check.py"]}


@pytest.fixture
def suite(tmp_path):
    def write(*cases):
        files = {"evals/check.py": "", "scripts/tool.py": ""}
        return make_skill(tmp_path, *cases, files=files) / "evals/evals.json"

    return write


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (case(LISTED), []),
        (case(LISTED, files=["evals"]), []),
        (case({"type": "command", "run": "python3 made.py"}), []),
        (case({"type": "command", "run": "python3 scripts/tool.py"}, files=["scripts"]), []),
        (case(CHECKER), [("warning", "will not be there")]),
        (case(CHECKER | {"files": ["evals/gone.py"]}), [("error", "does not exist")]),
        (case(LISTED, files=["evals/check.py"]), [("warning", "give the agent")]),
        (case(CHECKER, files=["evals/check.py"]), [("warning", "could read or change")]),
    ],
)
def test_a_checkers_files(suite, written, expected):
    findings = check_file(suite(written), Files()).findings
    assert [(f.rule, f.severity) for f in findings] == [("checker-files", s) for s, _ in expected]
    assert all(words in f.message for f, (_, words) in zip(findings, expected, strict=True))


@pytest.mark.parametrize(
    ("written", "fixed"),
    [
        (CHECKER, LISTED),
        ({"type": "command_succeeds", "command": CHECKER["run"]}, LISTED),
        (
            {"type": "command_succeeds", "command": "sh scripts/made.sh"},
            {"type": "command", "run": "sh scripts/made.sh"},
        ),
    ],
)
def test_a_fix_lists_the_script_that_exists(suite, written, fixed):
    text = fix_text(suite(case(written)), Files(), Config(), unsafe=True)
    assert json.loads(text)["evals"][0]["assertions"] == [fixed]


@pytest.mark.parametrize("more", [{}, {"assertions": []}, {"assertions": ["Is kind"]}])
def test_keys_of_a_case_are_moved_into_its_assertions(suite, more):
    path = suite({"must_contain": ["a"], "prompt": "Go", **more, "must_not_contain": "b"})
    [before] = read_evals(path.read_text()).cases
    [after] = read_evals(fix_text(path, Files(), Config(), unsafe=True)).cases
    assert {entry.key for entry in after.node.entries} == {"prompt", "assertions"}
    assert {a.check for a in after.assertions} == {a.check for a in before.assertions}


def test_a_home_made_pattern_is_analysed(suite):
    findings = check_file(suite(case({"type": "regex", "value": "yes|"})), Files()).findings
    assert {finding.rule for finding in findings} == {"home-made-check", "vacuous-regex"}


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ('"must_not_‸contain": ["a.b"]', '"pattern": "a\\\\.b"'),
        ('"assertions": [{"type": "con‸tains", "value": "a"}]', "letter case is ignored"),
        ('"assertions": [{"type": "con‸tains", "value": "a", "in": 1}]', "what `in` means"),
        ('"assertions": [{"type": "file-exists", "gl‸ob": "a"}]', "`**` spans folders"),
        ('"expected_‸output": "A"', "judged against it"),
    ],
)
def test_hover_says_how_a_check_is_read(suite, marked, words):
    assert words in hover(*at(suite(), f'[{{"prompt": "Go", {marked}}}]')).markdown


@pytest.mark.parametrize(
    ("marked", "offered"),
    [
        ("‸", {"command", "all-of"}),
        ('{"type": "file-exists", ‸}', {"path", "glob", "negate"}),
        ('{"type": "command", ‸}', {"run", "files", "exitCode"}),
        ('{"type": "command", "files": ["evals/‸"]}', {"evals/check.py"}),
        ('{"type": "regex-match", "target": {‸}}', {"file", "glob"}),
        ('{"type": "any-of", "assertions": [‸]}', {"file-exists", "regex-match"}),
    ],
)
def test_completion(suite, marked, offered):
    assert offered <= set(labels(suite(), f'[{{"prompt": "Go", "assertions": [{marked}]}}]'))
