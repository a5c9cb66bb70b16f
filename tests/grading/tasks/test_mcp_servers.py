"""A task's `[[environment.mcp_servers]]`, with real servers in the sandbox."""

import asyncio
import json
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import pytest
import uvicorn
from mcp.server.mcpserver import MCPServer

from skilldesk_grading.agents.registry import AGENTS, AgentSpec
from skilldesk_grading.sandbox.spawning import dialling
from skilldesk_grading.tools import served
from tests.grading.tasks.helpers import GRADING, make_task
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.model_server import call, say

TASK = Path(__file__).parents[2] / "conformance/tasks/mcp-server"
FILES = {
    name: (TASK / name).read_text() for name in ("environment/server.py", "environment/Dockerfile")
}
STDIO = (TASK / "task.toml").read_text()
HTTP = """
[[environment.mcp_servers]]
name = "web"
transport = "http"
url = "http://localhost:8123/mcp"
headers = {Authorization = "Bearer ${MCP_TOKEN}"}
"""
STARTS_LATE = """
[environment.healthcheck]
command = "(sleep 0.5; python3 /srv/server.py http 8123) >/dev/null 2>&1 &"
"""
COUNT, TOKEN = "mcp__my_counter__count", "s3cret-of-the-host"
ALLOW = "--allow-env=MCP_TOKEN"


@pytest.fixture
def local(run, monkeypatch):
    need_bubblewrap()
    monkeypatch.setenv("MCP_TOKEN", TOKEN)
    return lambda path, *flags, **more: run(path, *flags, "--sandbox", "bubblewrap", **more)


def calls_of(ran):
    calls = ran.json("eval-t/trace.json")["raw"]["calls"]
    return [(each["tool"], each["output"], each["is_error"]) for each in calls]


def error_of(ran):
    grading = ran.json(GRADING)
    assert (ran.code, grading.get("reward")) == (3, None), ran.out
    return grading["error"]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_calls_reach_servers_in_the_sandbox(run, request, monkeypatch, tmp_path, sandbox):
    request.getfixturevalue("engine") if sandbox == "docker" else need_bubblewrap()
    monkeypatch.setenv("MCP_TOKEN", TOKEN)
    task = make_task(tmp_path, STDIO + HTTP + STARTS_LATE, files=FILES)
    expected = [
        (COUNT, "count 1", False),
        ("bash", "", False),
        (COUNT, "count 2", False),
        ("mcp__my_counter__refuse", "No.", True),
        ("mcp__web__take_picture", "[image]", False),
        ("mcp__web__echo_header", "Bearer ${MCP_TOKEN}", False),
    ]
    work = [call(tool) for tool, _, _ in expected]
    work[1] = call("bash", command="printenv MCP_TOKEN; true")
    ran = run(task, ALLOW, "--sandbox", sandbox, model=scripted(*work, say("Done")))
    assert (ran.code, ran.json(GRADING)["reward"]) == (0, 1), ran.out
    assert calls_of(ran) == expected
    sent = json.dumps(ran.requests[-1].sent)
    assert "Count twice." in sent and "image/png" in sent and TOKEN in sent
    stored = [path.read_bytes() for path in ran.folder.rglob("*") if path.is_file()]
    assert not any(TOKEN.encode() in content for content in stored)
    assert ran.json("eval-t/context-manifest.json")["mcp_servers"] == ["my counter", "web"]
    if sandbox == "bubblewrap":
        again = run(task, ALLOW, "--sandbox", sandbox, "--agent=replay")
        assert (again.json(GRADING)["reward"], calls_of(again)) == (1, expected)


@contextmanager
def hosted(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def test_a_server_of_the_sdk_over_each_http_transport(local, tmp_path):
    """With the network on, bubblewrap has this machine's loopback."""
    adder = MCPServer("adder", log_level="CRITICAL")

    @adder.tool()
    def add(a: int, b: int) -> int:
        return a + b

    work = call("mcp__old__add", a=1, b=2), call("mcp__new__add", a=3, b=4), call("mcp__new__add")
    with hosted(adder.sse_app()) as sse, hosted(adder.streamable_http_app()) as http:
        toml = f"""environment.mcp_servers = [
            {{name = "old", url = "{sse}/sse"}},
            {{name = "new", transport = "streamable-http", url = "{http}/mcp"}},
        ]"""
        ran = local(make_task(tmp_path, toml), "--allow-network", model=scripted(*work, say("Hi")))
    assert ran.json(GRADING)["reward"] == 0, ran.out
    old, new, wrong = calls_of(ran)
    assert (old[1:], new[1:], wrong[2]) == (("3", False), ("7", False), True)


@pytest.mark.parametrize(
    ("toml", "work", "said"),
    [
        (STDIO, call("mcp__my_counter__die"), "ended (its output ends: out of cheese)"),
        (STDIO, call("mcp__my_counter__hang"), "did not answer a call of `hang` within 0.2 s"),
        (STDIO.replace("python3", "absent"), say("Hi"), "absent: not found"),
        (HTTP + STARTS_LATE, call("mcp__web__die"), "`web` closed the connection"),
    ],
)
def test_a_server_that_fails_is_an_error(local, monkeypatch, tmp_path, toml, work, said):
    if "hang" in said:
        monkeypatch.setattr(served, "CALL_TIMEOUT_S", 0.2)
    ran = local(make_task(tmp_path, toml, files=FILES), ALLOW, model=scripted(work, say("Done")))
    assert said in error_of(ran)


def test_the_time_limit_gives_a_score_unless_a_server_used_it_up(local, monkeypatch, tmp_path):
    monkeypatch.setattr(served, "_LONG_WAIT_S", 0)
    task, flag = make_task(tmp_path, STDIO, files=FILES), "--case-timeout=1"

    async def hangs(attempt):
        await attempt.tools.call("mcp__my_counter__hang", {})

    async def dawdles(attempt):
        await asyncio.Event().wait()

    monkeypatch.setitem(AGENTS, "anthropic", AgentSpec(hangs))
    assert "had not answered a call of `hang`" in error_of(local(task, flag, model=scripted()))
    monkeypatch.setitem(AGENTS, "anthropic", AgentSpec(dawdles))
    assert local(task, flag, model=scripted()).json(GRADING)["reward"] == 0


def test_a_server_that_dies_between_calls_is_an_error(local, tmp_path):
    toml = HTTP + STARTS_LATE.replace("(sleep 0.5; ", "(exec ").replace('&"', '& echo $! >pid"')
    end = "p=$(<pid); kill -9 $p; while grep -qs 'State:.[^Z]' /proc/$p/status; do :; done"
    model = scripted(call("bash", command=end), say("Done"))
    ran = local(make_task(tmp_path, toml, files=FILES), ALLOW, model=model)
    assert "`web` closed the connection" in error_of(ran)
    assert [tool for tool, _, _ in calls_of(ran)] == ["bash"]


def test_a_refused_header_is_an_error_before_the_model_is_asked(local, monkeypatch, tmp_path):
    monkeypatch.setenv("MCP_TOKEN", "wrong")
    ran = local(make_task(tmp_path, HTTP + STARTS_LATE, files=FILES), ALLOW, model=scripted())
    assert "HTTP status 401" in error_of(ran) and not ran.requests


def test_the_hosts_loopback_is_not_the_sandboxs(local, monkeypatch, tmp_path):
    monkeypatch.setattr(served, "START_TIMEOUT_S", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        toml = HTTP.replace("8123", str(ours.getsockname()[1]))
        ran = local(make_task(tmp_path, toml), ALLOW, model=scripted())
        assert "`web` did not answer within 0.5 s" in error_of(ran)
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


@pytest.mark.parametrize(
    ("toml", "flags", "said"),
    [
        (HTTP, (), "add MCP_TOKEN to --allow-env"),
        (HTTP.replace("localhost", "mcp.invalid"), (ALLOW,), "turn on --allow-network"),
        (HTTP.replace("8123", "port"), (ALLOW,), "is no HTTP address"),
        (STDIO, ("--agent=cmd:true",), "has `mcp_servers`, whose tools"),
    ],
)
def test_what_is_refused_before_the_run(local, tmp_path, toml, flags, said):
    ran = local(make_task(tmp_path, toml), *flags, model=scripted())
    assert ran.code == 2 and said in " ".join(ran.err.split())


def test_the_oracle_needs_no_server(local, tmp_path):
    task = make_task(tmp_path, HTTP.replace("localhost", "mcp.invalid"))
    assert local(task, "--agent=oracle").json(GRADING)["reward"] == 1


def test_an_audit_needs_no_server(skilldesk, tmp_path):
    need_bubblewrap()
    task = make_task(tmp_path, HTTP.replace("localhost", "mcp.invalid"))
    assert skilldesk("audit", task, "--sandbox=bubblewrap").code == 0


def calling(*tools):
    """A model that finds each tool under the client's own name for it."""

    def behaviour(request):
        names, done = [t["name"] for t in request.body.get("tools", ())], len(request.tool_results)
        if done >= len(tools) or not names:
            return say("Done")
        if name := next((name for name in names if name.endswith(tools[done])), None):
            return call(name)
        return call("exec", input=f"text(await tools.mcp__my_counter__{tools[done]}({{}}))")

    return behaviour


# The other clients take longer to start. They are served as they are with mocks, and tested there.
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_client_gets_the_tools(local, install_client, tmp_path, agent):
    install_client(agent)
    model = calling("count", "count", "take_picture")
    ran = local(make_task(tmp_path, STDIO, files=FILES), "--agent", agent, model=model)
    assert ran.json(GRADING)["reward"] == 1, ran.out
    names = [(tool, failed) for tool, _, failed in calls_of(ran)]
    assert names == [(COUNT, False), (COUNT, False), ("mcp__my_counter__take_picture", False)]
    assert "iVBORw0KGgo" in json.dumps(ran.requests[-1].sent)


def test_an_image_that_copilot_would_drop_is_an_error(local, install_client, tmp_path):
    install_client("copilot")
    task = make_task(tmp_path, STDIO, files=FILES)
    ran = local(task, "--agent=copilot", model=calling("count", "count", "take_picture"))
    assert "take_picture` returned an image, which this client keeps" in error_of(ran)


def test_a_server_that_dies_under_a_client_is_an_error(local, install_client, tmp_path):
    install_client("claude-code")
    task = make_task(tmp_path, STDIO, files=FILES)
    ran = local(task, "--agent=claude-code", model=calling("count", "count", "die"))
    assert "`my counter` ended (its output ends: out of cheese)" in error_of(ran)


def test_a_server_that_closes_at_once_ends_the_connection():
    """An answer without a length ends only there. The trap holds bash up, as a busy machine may."""
    slow = "trap '[[ $BASH_COMMAND == receiving=* ]] && while kill -0 $!; do :; done' DEBUG\n"
    ours, theirs = socket.socketpair()
    with socket.create_server(("127.0.0.1", 0)) as server, theirs:
        script = slow + dialling(*server.getsockname())
        bash = subprocess.Popen(["bash", "-c", script], stdin=theirs, stdout=theirs)
        with server.accept()[0] as connection:
            connection.sendall(b"answer")
    with bash, ours, ours.makefile("rb") as received:
        ours.settimeout(20)
        assert received.read() == b"answer"
