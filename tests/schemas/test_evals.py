import json

import pytest

from skilldesk_schemas.formats.assertions import Claim, Ungradable
from skilldesk_schemas.formats.evals import read_evals


def read_case(**fields):
    (case,) = read_evals(json.dumps([{"prompt": "Go", **fields}])).cases
    return case


def test_every_list_of_claims_is_read():
    case = read_case(
        assertions=["A"],
        expectations=[{"id": "1.1", "text": "B"}],
        expected_behavior="C",
        execution={"assertions": [{"name": "d", "check": "Says D"}]},
    )
    assert [a.check for a in case.assertions] == [*map(Claim, ["A", "B", "C", "Says D"])]


@pytest.mark.parametrize(
    "fields",
    [
        {"assertions": [{"description": "Writes it", "check": "file_exists"}]},
        {"assertions": [{"text": "Apologises", "expected": False}]},
        {"assertions": [{"type": "output_contains", "description": "Says 3"}]},
        {"expectations": {"must_do": ["3"]}},
        {"expected_behavior": {"says": 3}},
        {"expected_checks": ["total"]},
        {"criteria": {"pass": "Gives a total", "fail": "Gives none"}},
        {"expected_output": {"contains": "3", "format": "csv"}},
        {"mustNot": ["3"]},
        {"fail_criteria": ["Gives no total"]},
        {"should_mention": ["the risks of a rushed deploy"]},
        {"execution": {"rubric": "Be brief"}},
    ],
)
def test_a_home_made_check_is_kept_ungraded(fields):
    (assertion,) = read_case(**fields).assertions
    assert isinstance(assertion.check, Ungradable)


@pytest.mark.parametrize(
    "check",
    [
        {"type": "contains", "value": "a", "min_count": 2},
        {"type": "contains", "value": "a", "section": "Summary"},
        {"type": "contains", "value": "a", "pattern": "b"},
        {"type": "contains", "value": "a", "target": "stderr"},
        {"type": "contains", "value": "a", "negate": "yes"},
        {"type": "contains", "value": "a", "negate": True, "expect": "present"},
        {"type": "contains", "value": "a", "files": ["a.md", "b.md"]},
        {"type": "contains", "value": [["a", "b"]]},
        {"type": "contains", "text": "Mentions the total"},
        {"type": "contains", "pattern": "total()"},
        {"type": "content_contains", "value": "a.*b"},
        {"type": "code_contains", "value": "a"},
        {"type": "not_contains_all", "value": ["a", "b"]},
        {"type": "file_contains", "value": "a"},
        {"type": "file_exists", "path": "{workspace}/a.txt"},
        {"type": "file_exists", "path": "src", "pattern": "*.py"},
        {"type": "file_not_exists", "path": "a.txt", "pattern": "a"},
        {"type": "regex", "pattern": "a++"},
        {"type": "regex", "pattern": "/a/i"},
        {"type": "regex", "pattern": r"\bcafé\b"},
        {"type": "exact_match", "value": "a"},
        {"type": "bash", "command": "git status"},
        {"type": "command_succeeds", "command": "true", "cwd": "app"},
        {"type": "command_succeeds", "command": "cat {output}"},
        {"type": "tool_use", "pattern": "a"},
        {"type": "negative", "text": "Apologises to the user"},
        {"type": "file-exists", "path": "a", "glob": "b"},
        {"type": "file-exists", "path": "a", "min_size": 5},
        {"type": "json-valid", "path": "a", "schema": {"type": "array"}},
        {"type": "regex-match", "pattern": "a", "count": 2},
        {"type": "regex-match", "pattern": "a", "target": {"file": "a"}, "path": "b"},
        {"kind": "output", "method": "regex", "pattern": "a", "path": "b"},
        {"kind": "behavior", "method": "skill-read-required", "match": "a"},
        {"text": "Is short", "max_words": 50},
    ],
    ids=json.dumps,
)
def test_a_doubtful_check_is_not_guessed_at_and_no_operand_is_dropped(check):
    (assertion,) = read_case(assertions=[check]).assertions
    assert isinstance(assertion.check, Ungradable)


@pytest.mark.parametrize(
    "fields",
    [
        {"eval_criteria": {"sums": "A total"}},
        {"ground_truth": "A total"},
        {"expected_output": ["A total"], "assertions": []},
        {"execution": {"expectedOutput": "A total"}},
        {"success_criteria": ["A total"], "expected_output": "A note"},
    ],
)
def test_a_case_without_assertions_is_judged_on_what_it_expects(fields):
    (assertion,) = read_case(**fields).assertions
    assert isinstance(assertion.check, Claim)
    assert assertion.text == "A total"


def test_a_second_list_of_cases_is_read_too():
    text = '{"evals": [{"prompt": "A"}], "test_cases": [{"input": "B"}], "tests": [{"cmd": "c"}]}'
    assert [case.prompt for case in read_evals(text).cases] == ["A", "B"]


def test_an_inline_file_may_go_by_its_name():
    (fixture,) = read_case(files=[{"name": "a.csv", "content": "1"}]).fixtures
    assert (fixture.path, fixture.content) == ("a.csv", "1")
