"""What cases inherit from their suite, and what a run says of the keys that it does not read."""

import json

import pytest

from skilldesk_schemas.formats.evals import read_evals
from skilldesk_schemas.formats.fingerprint import case_digest
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

REPOSITORY = {"kind": "fixture", "fixture": {"initGit": True}}


def inline(path, content):
    return {"path": path, "content": content}


@pytest.fixture
def attempt(run, tmp_path):
    def with_suite(suite, command="true", *flags, files=None):
        skill = make_skill(tmp_path, files=files)
        write_files(skill, {"evals/evals.json": json.dumps(suite)})
        return run(skill, *flags, model=scripted(call("bash", command=command), say("quince")))

    return with_suite


def test_a_cases_own_keys_join_the_suites(attempt):
    own = {
        "setup": {"kind": "empty"},
        "files": [inline("a", "mine ")],
        "sandboxMocks": [{"command": "gh", "args": ["pr"], "stdout": "my-pr "}],
    }
    suite = {
        "setup": REPOSITORY,
        "files": [inline("a", "shared "), "b"],
        "sandboxMocks": [{"command": "gh", "stdout": "gh "}],
        "evals": [
            case(SAYS_QUINCE, files=[], tgt={"files": [inline("a", "other ")]}),
            case(SAYS_QUINCE, id="b", **own),
        ],
    }
    both = "--condition", "src", "--condition", "tgt"
    ran = attempt(suite, "cat a b; gh pr; gh api; ls -A", *both, files={"evals/b": "b "})
    assert ran.outputs("eval-a") == ["shared b gh gh .git\na\nb\n"]
    assert ran.outputs("condition-tgt/eval-a") == ["other b gh gh .git\na\nb\n"]
    assert ran.outputs("eval-b") == ["mine b my-pr gh a\nb\n"]


def test_a_cases_mcp_tool_replaces_only_that_tool():
    def server(name, *tools, text):
        return {"server": name, "tools": [{"name": n, "description": text} for n in tools]}

    shared = [server("tracker", "get", "put", text="suite"), server("wiki", "get", text="suite")]
    suite = {"mcpMocks": shared, "evals": [case(mcpMocks=[server("tracker", "get", text="own")])]}
    [read] = read_evals(json.dumps(suite)).cases
    servers = read.effective.plain()["mcpMocks"]
    tools = [(s["server"], t["name"], t["description"]) for s in servers for t in s["tools"]]
    assert tools == [
        ("tracker", "get", "own"),
        ("tracker", "put", "suite"),
        ("wiki", "get", "suite"),
    ]


def test_an_edit_to_a_default_changes_only_the_cases_that_inherit_it():
    def digests(setup):
        suite = {"setup": setup, "evals": [case(), case(id="b", setup=REPOSITORY)]}
        return list(map(case_digest, read_evals(json.dumps(suite)).cases))

    before, after = digests(REPOSITORY), digests({"kind": "empty"})
    assert (before[0] == after[0], before[1] == after[1]) == (False, True)
    assert case_digest(read_evals(json.dumps([case(setup=REPOSITORY)])).cases[0]) == before[0]


def test_a_lone_case_does_not_inherit_from_itself():
    assert len(read_evals(json.dumps(case(files=["a"]))).cases[0].fixtures) == 1


def test_the_first_mock_whose_arguments_begin_the_call_answers(attempt):
    answers = {"list": ["pr", "list"], "odd": ["!", "a b", "*"], "empty": [""], "pr": ["pr"]}
    mocks = [{"command": "gh", "args": args, "stdout": f"{n} "} for n, args in answers.items()]
    calls = "gh pr list -L5; gh pr lister; gh 'pr'; gh '!' 'a b' '*'; gh ''; gh; gh 'pr list'"
    ran = attempt([case(SAYS_QUINCE, sandboxMocks=mocks)], calls)
    unanswered = "gh: no mock answers: \ngh: no mock answers: pr list\n"
    assert ran.outputs() == [f"list pr pr odd empty {unanswered}\n[Exit code 1]"]


def test_a_run_repeats_what_it_will_not_honour_in_the_chosen_cases(attempt):
    suite = {
        "setup": "npm install",
        "evals": [
            case(SAYS_QUINCE, id="b", context="A shop.", max_turns=3),
            case(SAYS_QUINCE, context="A bank.", files=["README.md"]),
        ],
    }
    files = {"README.md": "the skill's", "evals/README.md": "the suite's"}
    ran = attempt(suite, "cat README.md", "--case", "a", "--json", files=files)
    assert (ran.code, ran.outputs()) == (0, ["the skill's"])
    for said in ("`setup` must be an object", "`context` is not sent", "and `evals/README.md`"):
        assert said in ran.out
    assert "max_turns" not in ran.out
