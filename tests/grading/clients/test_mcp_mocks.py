"""`mcpMocks`, served to each real client."""

import json

import pytest

from skilldesk_grading.agents.clients.presets import PRESETS
from tests.grading.test_mcp_mocks import SAYS_TOTALS, TOOLS, called
from tests.support.behaviours import scripted
from tests.support.model_server import call, say, stall
from tests.support.runs import case, make_skill

# Clients differ in what they do with `-` and `_`.
MOCKS = [{"server": "my-tracker", "tools": TOOLS}, {"server": "wiki_v2", "tools": [{"name": "a"}]}]
GET = "mcp__my-tracker__get_issue"
CHECKS = (
    SAYS_TOTALS,
    called(GET, match='"id": 7'),
    called("my-tracker:close", "forbidden"),
    called("mcp__wiki_v2", "forbidden"),
)


def asks_twice(request):
    """Finds the tool under the client's own name for it, and knows the answer only from it."""
    names = [tool["name"] for tool in request.body.get("tools", ())]
    if len(request.tool_results) >= 2 or not names:
        return say(" ".join(request.tool_results) or "A title")
    id = (7, 9)[len(request.tool_results)]
    if name := next((name for name in names if name.endswith("get_issue")), None):
        return call(name, id=id)
    return call("exec", input=f"text(await tools.mcp__my_tracker__get_issue({{id: {id}}}))")


def assert_answered(ran):
    assert ran.statuses()[: len(CHECKS)] == ["passed"] * len(CHECKS), ran.out
    calls = ran.json("eval-a/trace.json")["raw"]["calls"]
    assert [(each["tool"], each["input"], each["is_error"]) for each in calls] == [
        (GET, {"id": 7}, False),
        (GET, {"id": 9}, True),
    ]


@pytest.mark.parametrize("agent", [name for name in PRESETS if name != "claude-code"])
def test_one_spelling_serves_every_client(run, install_client, tmp_path, agent):
    install_client(agent)
    skill = make_skill(tmp_path, case(*CHECKS, called("Teleport", "forbidden"), mcpMocks=MOCKS))
    named = ["--model=gemini-2.5-pro"] if agent == "gemini" else []
    ran = run(skill, "--agent", agent, *named, model=asks_twice)
    assert_answered(ran)
    assert ran.statuses()[-1] == "ungraded"


def test_claude_code_in_docker(run, install_client, tmp_path, engine):
    install_client("claude-code")
    skill = make_skill(tmp_path, case(*CHECKS, mcpMocks=MOCKS))
    flags = "--agent=claude-code", "--sandbox", "docker", "--image", engine
    assert_answered(run(skill, *flags, model=asks_twice))


def test_unhappy_paths(run, install_client, tmp_path):
    install_client("pi")
    off = {"path": ".pi/mcp.json", "content": '{"mcpServers": {"wiki_v2": {"enabled": false}}}'}
    message = {"id": 1, "method": "tools/call", "params": {"name": "close", "arguments": {}}}
    direct = (
        "import json, os, urllib.request as r\n"
        "servers = json.load(open(os.path.expanduser('~/.pi/agent/mcp.json')))['mcpServers']\n"
        f"r.urlopen(servers['my-tracker']['url'], {json.dumps(message).encode()!r})"
    )
    search = (
        "grep -rl 'Totals are of[f]' ~ /tmp /workspace; env | grep 'Totals are of[f]'; echo end"
    )
    models = {
        "direct": scripted(
            call("bash", command=f"python3 - <<'E'\n{direct}\nE\n{search}"), say("Hi")
        ),
        "later": lambda request: asks_twice(request) if request.turn else say("Which one?"),
    }
    cases = (
        case(SAYS_TOTALS, id="off", prompt="off", mcpMocks=MOCKS, files=[off]),
        case(called("close", "forbidden"), id="direct", prompt="direct", mcpMocks=MOCKS),
        case(*CHECKS, prompt="later", turns=["The seventh."], mcpMocks=MOCKS),
    )
    ran = run(make_skill(tmp_path, *cases), "--agent=pi", model=lambda r: models[r.prompt](r))
    assert "did not connect to `wiki_v2`" in ran.json("eval-off/grading.json")["error"]
    assert ran.statuses("eval-off") == ["ungraded"]
    assert ran.statuses("eval-direct") == ["failed"]
    assert [output.strip() for output in ran.outputs("eval-direct")] == ["end", "OK"]
    assert_answered(ran)


def test_a_timeout_names_the_client(run, install_client, tmp_path):
    install_client("claude-code")
    skill = make_skill(tmp_path, case(SAYS_TOTALS))
    ran = run(skill, "--agent=claude-code", "--case-timeout=1", model=lambda _: stall())
    version = ran.json("eval-a/context-manifest.json")["agent_version"]
    assert ran.json("eval-a/grading.json")["error"].startswith(f"Claude Code {version} was not")
