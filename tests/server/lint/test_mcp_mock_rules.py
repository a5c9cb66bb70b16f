import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.assist.hover import hover
from tests.server.lsp.assist.cursor import accept, at, labels
from tests.support.runs import case, make_skill

GET = {"name": "get_issue", "description": "Reads an issue", "results": [{"text": "Found"}]}


def tracker(*tools, server="tracker"):
    return [{"server": server, "tools": list(tools)}]


def required(tool):
    return {"id": "x", "kind": "behavior", "method": "tool-call-required", "value": tool}


def findings(tmp_path, *cases, **defaults):
    text = json.dumps({"skill_name": "fruit", **defaults, "evals": cases}, indent=1)
    skill = make_skill(tmp_path, files={"evals/evals.json": text})
    found = check_file(skill / "evals/evals.json", Files()).findings
    assert all(f.severity == "error" for f in found if f.rule == "unknown-key")
    return [(each.rule, text[slice(*each.span)], each.message) for each in found]


@pytest.mark.parametrize(
    ("mocks", "rule", "place", "words"),
    [
        (tracker(GET, GET | {"name": "get-issue"}), "invalid-mcp-mock", '"get-issue"', "already"),
        (tracker(GET | {"name": "issues.get"}), "invalid-mcp-mock", '"issues.get"', "rename"),
        (tracker(GET, server="a__b"), "invalid-mcp-mock", '"a__b"', "rename"),
        (tracker(GET, server="s" * 50), "invalid-mcp-mock", '"get_issue"', "over 64"),
        (tracker(), "invalid-mcp-mock", "[", "no `tools`"),
        (tracker(GET | {"inputSchema": {"type": "array"}}), "invalid-mcp-mock", "{", "an object"),
        (tracker(GET | {"inputSchema": {"required": "id"}}), "invalid-mcp-mock", "{", "`required`"),
        (tracker(GET | {"results": [{"reply": "No"}]}), "invalid-mcp-mock", '"reply"', "`text`"),
        (tracker(GET | {"results": [{"error": True}]}), "unknown-key", '"error"', "`isError`"),
        (tracker(GET | {"results": [{"text": "", "json": 1}]}), "invalid-mcp-mock", "{", "both"),
        (tracker(GET | {"results": [{"text": "x" * 70_000}]}), "invalid-mcp-mock", "{", "64 KB"),
        (tracker(GET | {"results": [{}] * 201}), "invalid-mcp-mock", "[", "200 results"),
        (tracker(*({"name": f"t{n}"} for n in range(101))), "invalid-mcp-mock", "[", "100 tools"),
        (tracker(GET | {"results": [{"text": 7}]}), "schema", "7", "a string"),
        (tracker({"description": "Nameless"}), "schema", '"description"', "`name`"),
        (tracker({"nmae": "get_issue"}), "unknown-key", '"nmae"', "`name`"),
        (tracker(GET | {"results": [{}, {"when": {"id": 7}}]}), "unreachable-mock-result", "{", ""),
    ],
)
@pytest.mark.parametrize("shared", [False, True])
def test_one_mistake_is_one_finding(tmp_path, mocks, rule, place, words, shared):
    if shared:
        found = findings(tmp_path, case("A claim"), case("A claim", id="b"), mcpMocks=mocks)
    else:
        found = findings(tmp_path, case("A claim", mcpMocks=mocks))
    assert [(each[0], each[1]) for each in found] == [(rule, place)]
    assert words in found[0][2]


@pytest.mark.parametrize(
    ("written", "words"),
    [
        *((name, None) for name in ("mcp__tracker__get_issue", "tracker:get_issue", "get_issue")),
        *((name, None) for name in ("mcp__tracker__*", "Bash", "WebSearch", "mcp__plugin_a_b__c")),
        ("mcp__tracker__get_isue", "did you mean `mcp__tracker__get_issue`?"),
        ("get_issues", "did you mean `mcp__tracker__get_issue`?"),
        ("tracker.close", "add the tool"),
        ("mcp__github__merge", "add the tool"),
    ],
)
def test_a_name_that_no_mock_has(tmp_path, written, words):
    found = findings(tmp_path, case(required(written)), mcpMocks=tracker(GET, {"name": "search"}))
    assert [(rule, words in said) for rule, _, said in found] == [("unmocked-tool", True)] * bool(
        words
    )


def test_completion_and_hover(tmp_path):
    path = make_skill(tmp_path) / "evals/evals.json"
    other = case(id="b", mcpMocks=tracker({"name": "close"}))
    own = case(required("‸"), mcpMocks=tracker({"name": "list"}))
    suite = json.dumps({"evals": [other, own], "mcpMocks": tracker(GET)}, ensure_ascii=False)
    assert labels(path, suite)[:3] == ["mcp__tracker__list", "mcp__tracker__get_issue", "read"]
    assert "mcp__tracker__close" not in labels(path, suite)
    results = '{"mcpMocks": [{"server": "a", "tools": [{"name": "b", "results": [{%s}]}]}]}'
    assert labels(path, results % "‸") == ["when", "text", "json", "isError"]
    assert '"isError": ' in accept(path, results % "‸", "isError")
    assert "may have others" in hover(*at(path, results % '"wh‸en": {}')).markdown
