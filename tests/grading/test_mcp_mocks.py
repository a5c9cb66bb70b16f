"""`mcpMocks` in our own loop and for custom agents, and their server with MCP's own client."""

import asyncio
import json

import httpx2
import pytest
from mcp import Client

from skilldesk_grading.agents.clients.tool_server import ToolServer
from skilldesk_grading.tools.toolbox import FAULT
from skilldesk_schemas.formats.mcp_mocks import fits, read_mcp_mocks, tools_meant
from skilldesk_schemas.syntax.json_reader import read_json
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import case, make_skill

GET, CLOSE = "mcp__tracker__get_issue", "mcp__tracker__close"
SCHEMA = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
RESULTS = [
    {"when": {"id": 7}, "text": "Totals are off"},
    {"when": {"id": 8}, "json": {"title": "Café"}},
    {"when": {"id": 9}, "text": "Forbidden", "isError": True},
]
TOOLS = [
    {"name": "get_issue", "description": "Reads one", "inputSchema": SCHEMA, "results": RESULTS},
    {"name": "close"},
]
MOCKS = [{"server": "tracker", "tools": TOOLS}]
SAYS_TOTALS = {"type": "regex-match", "pattern": "Totals are off"}


def called(tool, method="required", **fields):
    return {"id": "x", "kind": "behavior", "method": f"tool-call-{method}", "value": tool, **fields}


def looks_it_up(request):
    """Tries again after a fault, and knows the answer only from the tool."""
    if GET not in [tool["name"] for tool in request.body["tools"]]:
        return say("I have no such tool.")
    done = request.tool_results and request.tool_results[-1] != FAULT
    return say(request.tool_results[-1]) if done else call(GET, id=7)


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_calls_are_answered_and_asserted(run, tmp_path, provider):
    work = [call(GET, id=id) for id in (7, "8", 9, 10)]
    work += [call(GET), call(GET, id=7, path="a", note='say "hi"'), call(CLOSE), say("Done")]
    expected = [
        (called(GET, match='"id": 7'), "passed"),
        (called("tracker:get_issue", match='"id":7,"path"'), "passed"),
        (called("get_issue", match='^say "hi"$', matchKind="regex"), "passed"),
        (called(GET, match='"id": 11'), "failed"),
        (called(GET, "forbidden", match='"id": 11'), "passed"),
        (called("mcp__tracker__*", "forbidden"), "failed"),
        (called("mcp__tracker__delete", "forbidden"), "ungraded"),
    ]
    skill = make_skill(tmp_path, case(*(row[0] for row in expected), mcpMocks=MOCKS))
    flags = "--sandbox", "files", "--provider", provider, "--model", "m"
    ran = run(skill, *flags, model=scripted(*work))
    assert ran.statuses() == [status for _, status in expected]
    calls = ran.json("eval-a/trace.json")["raw"]["calls"]
    assert [(each["output"], each["is_error"]) for each in calls] == [
        ("Totals are off", False),
        ('{"title": "Café"}', False),
        ("Forbidden", True),
        ('No result for {"id": 10}.', True),
        ("These arguments are required: id.", True),
        ("Totals are off", False),
        ("OK", False),
    ]
    first = json.dumps(ran.requests[0].sent)
    assert "Reads one" in first and json.dumps(SCHEMA) in first and "Totals" not in first
    assert ran.json("eval-a/tool-summary.json")["mcp_tool_calls_by_name"] == {CLOSE: 1, GET: 6}
    assert ran.json("eval-a/context-manifest.json")["mcp_servers"] == ["tracker"]


def test_both_arms_faults_replay_and_regrade(run, skilldesk, tmp_path):
    def write(mocks):
        suite = {"mcpMocks": mocks, "evals": [case(SAYS_TOTALS, called("get_issue"))]}
        return make_skill(tmp_path, files={"evals/evals.json": json.dumps(suite)})

    skill, files = write(MOCKS), ("--sandbox", "files")
    ran = run(skill, *files, "--compare", model=looks_it_up)
    for arm in ("with_skill", "without_skill"):
        assert ran.statuses(f"eval-a/{arm}") == ["passed", "passed"]
    assert skilldesk("regrade", skill).code == 0
    ran = run(skill, *files, "--condition", "src-exec", model=looks_it_up)
    assert (ran.code, ran.requests[-1].tool_results) == (0, [FAULT, "Totals are off"])

    write([{"server": "tracker", "tools": [{"name": "get_issue", "results": [{"text": "New"}]}]}])
    refused = skilldesk("regrade", skill)
    assert "mocks have changed" in refused.out + refused.err
    assert run(skill, *files, "--offline").outputs() == ["New"]


def test_a_custom_agent(run, tmp_path, monkeypatch):
    (tmp_path / "asker.py").write_text(
        "class Agent:\n"
        "    def reset(self, task, recorder):\n"
        "        self.tool = task.tools[0]\n"
        "    def act(self, obs):\n"
        "        if obs.step == 0:\n"
        "            return f'call_tool({self.tool.name!r}, \"[\")'\n"
        "        if 'JSON object' in obs.last_action_error:\n"
        "            arguments = '{\"%s\": 7}' % self.tool.input_schema['required'][0]\n"
        "            return f'call_tool({self.tool.name!r}, {arguments!r})'\n"
        "        return f'send_msg_to_user({obs.last_action_output!r})'\n"
    )
    monkeypatch.chdir(tmp_path)
    skill = make_skill(tmp_path, case(SAYS_TOTALS, called(GET, match="7"), mcpMocks=MOCKS))
    assert run(skill, "--sandbox", "files", "--agent", "asker:Agent").statuses() == ["passed"] * 2


def test_what_cannot_have_the_tools_is_refused(run, skilldesk, tmp_path):
    exists = {"type": "file-exists", "path": "a"}
    skill = make_skill(tmp_path, case(exists, mcpMocks=MOCKS))
    ran = run(skill, "--agent", "cmd:true", "--dry-run")
    assert ran.code == 2 and "cannot give to the `cmd` agent" in ran.err
    ran = skilldesk("export", "harbor", skill, "--out", tmp_path / "tasks")
    assert "cannot carry its `mcpMocks`" in ran.out + ran.err
    assert not list(tmp_path.rglob("task.toml"))
    make_skill(tmp_path, case(exists, mcpMocks=[{"server": "a", "tools": [{"name": "b.c"}]}]))
    ran = run(skill, "--sandbox", "files", model=looks_it_up)
    assert (ran.code, ran.requests) == (2, []) and "Clients would rename `b.c`" in ran.err


@pytest.mark.parametrize(
    ("wanted", "given", "expected"),
    [
        ({"a": {"b": 1}}, {"a": {"b": 1.0, "c": 2}, "d": 3}, True),
        ({"a": [{"b": True}]}, {"a": [{"b": "true", "c": 2}]}, True),
        ({"a": [1]}, {"a": [1, 2]}, False),
        ({"a": True}, {"a": 1}, False),
        ({"a": None}, {}, False),
        ({"a": "x"}, {"a": "X"}, False),
        ({"a": "[]"}, {"a": []}, False),
    ],
)
def test_when(wanted, given, expected):
    assert fits(wanted, given) == expected


def test_the_names_of_a_tool():
    read = "mcp__my-files__read"
    tools = ["read", GET, CLOSE, read]
    for sign in ("__", "_", "-", ":", ".", "/"):
        assert tools_meant(f"Tracker{sign}get_issue", tools) == {GET}
    assert tools_meant("mcp_my_files_read", tools) == {read}
    assert tools_meant("mcp__tracker", tools) == {GET, CLOSE}
    assert tools_meant("read", tools) == tools_meant("issue", tools) == set()


@pytest.fixture
async def served():
    mocks = ToolServer(read_mcp_mocks(read_json(json.dumps({"mcpMocks": MOCKS})).root).tools)
    async with await asyncio.start_server(mocks.serve, "127.0.0.1", 0) as server:
        yield mocks.addresses(server.sockets[0].getsockname()[1])[0].url


async def test_the_official_client(served):
    async with Client(served) as client:
        tools = (await client.list_tools()).tools
        assert [(tool.name, tool.input_schema["type"]) for tool in tools] == [
            ("get_issue", "object"),
            ("close", "object"),
        ]
        answers = [await client.call_tool("get_issue", {"id": id}) for id in (7, 9)]
        said = [(answer.content[0].text, answer.is_error) for answer in answers]
        assert said == [("Totals are off", False), ("Forbidden", True)]
        assert (await client.call_tool("close")).content[0].text == "OK"


async def test_bad_requests(served):
    async with httpx2.AsyncClient(trust_env=False) as http:

        async def code_for(content):
            return (await http.post(served, content=content)).json()["error"]["code"]

        assert await code_for("{") == -32700
        assert await code_for("[]") == -32600
        assert await code_for('{"id": 1, "method": "resources/list"}') == -32601
        assert await code_for('{"id": 1, "method": "tools/call", "params": {"name": []}}') == -32602
        assert (await http.get(served)).status_code == 405
        without_secret = httpx2.URL(served).copy_with(path="/tracker")
        assert (await http.post(without_secret, content="{}")).status_code == 404
