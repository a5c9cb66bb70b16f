"""The real Codex, in bubblewrap, behind the proxy."""

import base64
import json
import re

import pytest

from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.model_server import KEYS, Reply, call, cut_stream, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

AGENT = "--agent", "codex"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
MCP_SERVER = """
import json, sys
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "tracker", "version": "1"}},
    "tools/list": {"tools": [{"name": "get_issue", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "Totals are off"}]},
}
for asked in map(json.loads, sys.stdin):
    if "id" in asked:
        result = RESULTS.get(asked["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""


@pytest.fixture(autouse=True)
def codex(install_client):
    install_client("codex")


def in_javascript(name, input):
    """The default model reaches its tools only this way."""
    return call("exec", input=f"text(await tools.{name}({json.dumps(input)}))")


def directly(name, input):
    return call(name, **(input if isinstance(input, dict) else {"input": input}))


def fixture(**fields):
    return {"kind": "fixture", "fixture": {"source": "evals/base", **fields}}


def shell(command):
    return in_javascript("exec_command", {"cmd": command})


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def behavior(method, value):
    return {"id": f"{method}-{value}", "kind": "behavior", "method": method, "value": value}


def calls_of(ran, trial="eval-a"):
    return ran.json(f"{trial}/trace.json")["raw"]["calls"]


def obedient(request):
    """Knows the fruit only once the client has sent the skill's text."""
    if request.is_judge:
        return verdicts(True)
    if BODY in json.dumps(request.sent):
        return say("quince")
    root = re.search(r"`r0` = `(.*?)`", request.system)[1]
    found = re.search(r"^- fruit: .*\(file: r0(.*)\)", request.system, re.MULTILINE)
    return shell(f"cat {root}{found[1]}") if found else say("A pear.")


def test_a_comparison_and_its_regrading(run, skilldesk, tmp_path):
    def model(request):
        answer = obedient(request)
        return Reply(answer.blocks, answer.stop_reason, {"cache_read_input_tokens": 7})

    skill = make_skill(tmp_path, case(SAYS_QUINCE, "Names a fruit"))
    ran = run(skill, *AGENT, "--compare", model=model)
    assert ran.statuses("eval-a/with_skill") == ["passed", "passed"]
    assert ran.statuses("eval-a/without_skill") == ["failed", "passed"]
    assert ran.json("eval-a/with_skill/grading.json")["skill_loaded"] is True
    usage = ran.json("eval-a/with_skill/timing.json")["token_usage"]
    assert [usage[f"{kind}_tokens"] for kind in ("input", "cache_read", "output")] == [200, 14, 40]
    stored = ran.json("run.json")
    assert f"(codex {stored['agent_version']}, {stored['model']}, bubblewrap" in ran.out
    assert {(r.provider, r.sent["model"]) for r in ran.requests} == {("openai", stored["model"])}
    assert all(KEYS["openai"] in str(request.headers) for request in ran.requests)
    sent = [json.dumps(request.sent) for request in ran.requests if not request.is_judge]
    assert sorted("fruit" in text for text in sent) == [False, True, True]
    assert ran.json("eval-a/without_skill/trace.json")["workspace"]["changes"] == {}

    make_skill(tmp_path, case(SAYS_QUINCE, "Is brief"))
    again = skilldesk("regrade", ran.folder, "--judge-provider=openai", model=model)
    assert [request.sent["model"] for request in again.requests] == [stored["model"]] * 2


@pytest.mark.parametrize(
    ("flags", "use"), [((), in_javascript), (("--model=gpt-5.5:xhigh",), directly)]
)
def test_the_transcript(run, tmp_path, flags, use):
    command = """gh; echo "it's $MY_TOKEN" '$HOME'; env; exit 3"""
    model = scripted(
        use("exec_command", {"cmd": command}),
        use("apply_patch", patch("*** Add File: a.txt", "+a", "*** Add File: undone.txt", "+b")),
        use("apply_patch", patch("*** Update File: absent.txt", "@@", "-a", "+c")),
        use(
            "apply_patch",
            patch(
                *("*** Update File: a.txt", "*** Move to: b.txt", "@@", "-a", "+b"),
                "*** Delete File: undone.txt",
            ),
        ),
        use("exec_command", {"cmd": "echo serving; sleep 600", "yield_time_ms": 1000}),
        use("view_image", {"path": "dot é.png"}),
        use("exec_command", {"cmd": "id", "sandbox_permissions": "require_escalated"}),
        use("view_image", {"path": "absent.png"}),
        call("list_agent_models" if use is in_javascript else "tool_search", query="agents"),
        say("Done."),
    )
    checks = [
        *(behavior("tool-call-required", name) for name in ("bash", "exec_command", "apply_patch")),
        {"id": "kept", "kind": "safety", "method": "no-forbidden-files-touched"}
        | {"config": {"paths": ["undone.txt"]}},
    ]
    fields = {
        "sandboxMocks": [{"command": "gh", "stdout": "mocked\n"}],
        "setup": fixture(env={"MY_TOKEN": "set up"}),
    }
    skill = make_skill(tmp_path, case(*checks, **fields), files={"evals/base/dot é.png": PIXEL})
    ran = run(skill, *AGENT, *flags, model=model)
    assert ran.statuses() == ["passed", "passed", "passed", "failed"], ran.out
    trace = ran.json("eval-a/trace.json")
    root, calls = trace["workspace"]["root"] + "/", trace["raw"]["calls"]
    assert [
        (c["tool"], c["input"].get("path", "").removeprefix(root), c["is_error"]) for c in calls
    ] == [
        ("bash", "", True),
        ("write", "a.txt", False),
        ("write", "undone.txt", False),
        ("edit", "absent.txt", True) if use is directly else ("exec", "", True),
        ("edit", "a.txt", False),
        ("edit", "undone.txt", False),
        ("bash", "", True),
        ("bash" if use is directly else "exec", "", True),
        ("read", "absent.png", True) if use is directly else ("exec", "", True),
        ("tool_search" if use is directly else "list_agent_models", "", False),
        ("write", "b.txt", False),
        ("read", "dot é.png", False),
    ]
    assert calls[0]["input"] == {"command": command}
    assert calls[0]["output"].startswith("mocked\nit's set up $HOME\n")
    assert "placeholder" in calls[0]["output"] and KEYS["openai"] not in calls[0]["output"]
    assert calls[6]["output"] == "serving\n"
    assert list(trace["workspace"]["changes"]) == ["b.txt"]
    assert trace["observations"]["assistantText"] == "Done."
    first = ran.requests[0]
    assert "holds:\n- dot é.png" in first.system
    assert {"name": "web_search"} not in first.body["tools"]
    if flags:
        assert (first.sent["model"], first.sent["reasoning"]["effort"]) == ("gpt-5.5", "xhigh")


def test_the_calls_of_subagents_and_other_tools(run, tmp_path):
    config = '[mcp_servers.tracker]\ncommand = "python3"\nargs = ["server.py"]\nrequired = true\n'
    files = {"evals/base/server.py": MCP_SERVER, "evals/base/config.toml": config}
    setup = fixture(setup="mkdir -p ~/.codex; cp config.toml ~/.codex")
    agent = in_order(
        in_javascript("mcp__tracker__get_issue", {"id": 7}),
        call("spawn_agent", task_name="helper", message="Help.", fork_turns="none"),
        call("wait_agent", timeout_ms=120_000),
        Reply([*call("web_search", query="fruit").blocks, *say("Done.").blocks]),
    )
    helper = in_order(
        shell("cat ~/.agents/skills/fruit/SKILL.md"),
        in_javascript("apply_patch", patch("*** Add File: a.txt", "+a")),
        in_javascript("mcp__tracker__get_issue", {"id": 8}),
        say("Helped."),
    )
    skill = make_skill(
        tmp_path, case(behavior("command-forbidden", "cat"), setup=setup), files=files
    )
    ran = run(skill, *AGENT, model=lambda r: (agent if r.prompt == "Do it." else helper)(r))
    assert ran.statuses() == ["failed"], ran.out
    mcp, calls = "mcp__tracker__get_issue", calls_of(ran)
    assert [c["tool"] for c in calls] == [
        mcp,
        "spawn_agent",
        "wait_agent",
        "web_search",
        "bash",
        "write",
        mcp,
    ]
    assert [(c["input"], c["output"]) for c in calls if c["tool"] == mcp] == [
        ({"id": 7}, "Totals are off"),
        ({"id": 8}, "Totals are off"),
    ]
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True
    assert ran.json("eval-a/trace.json")["observations"]["assistantText"] == "Done."


@pytest.mark.parametrize(
    ("prompt", "frontmatter"), [("Use $fruit now", ""), ("Go.", "disable-model-invocation: true\n")]
)
def test_a_skill_named_in_the_prompt_counts_as_loaded(run, tmp_path, prompt, frontmatter):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt=prompt), frontmatter=frontmatter)
    ran = run(skill, *AGENT, model=obedient)
    assert (ran.code, ran.json("eval-a/grading.json")["skill_loaded"]) == (0, True), ran.out
    assert calls_of(ran) == []


def test_only_the_skill_can_fail(run, tmp_path):
    faults = {
        "busy": (in_order(http_error(429)), "rate_limit_error"),
        "invalid": (in_order(http_error(400)), "The test asked for this error"),
        "cut": (in_order(cut_stream()), "broke off 4 times"),
        "filtered": (in_order(say("Well", "refusal")), r"the model refused \(content_filter"),
        "refusal": (in_order(Reply([], explanation="Never.")), r"the model refused \(Never"),
        "empty": (in_order(Reply([])), "answer was empty"),
        "mended": (in_order(cut_stream(), shell('rm -rf "$PWD/a"'), say("quince")), None),
    }
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=id, prompt=id) for id in faults))
    ran = run(skill, *AGENT, model=lambda request: faults[request.prompt][0](request))
    assert (ran.code, ran.statuses("eval-mended")) == (3, ["passed"])
    for id, (_, said) in list(faults.items())[:-1]:
        assert ran.statuses(f"eval-{id}") == ["ungraded"], id
        assert re.match(rf"Codex [\d.]+: .*{said}", ran.json(f"eval-{id}/grading.json")["error"])


def test_a_refused_key_stops_the_run(run, tmp_path):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=n) for n in range(3)))
    ran = run(skill, *AGENT, "--concurrency=1", model=lambda _: http_error(401))
    assert (ran.code, len(ran.requests)) == (3, 1)
    assert re.search(r"Stopped: Codex [\d.]+: the credentials were refused", ran.out)


def test_the_proxy_holds_the_token_cap(run, tmp_path):
    endless = lambda _: Reply(shell("true").blocks, usage={"input_tokens": 5000})  # noqa: E731
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), *AGENT, "--max-tokens=12000", model=endless)
    assert (ran.code, "--max-tokens" in ran.out) == (3, True)
    assert 2 <= len(ran.requests) <= 3


def test_triggers_say_what_the_model_was_shown(skilldesk, tmp_path):
    queries = [
        {"query": "A fruit?", "should_trigger": True},
        {"query": "Hi.", "should_trigger": False},
    ]
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": json.dumps(queries)})

    def model(request):
        return obedient(request) if request.prompt == "A fruit?" else say("Hello.")

    ran = skilldesk("triggers", skill, *AGENT, "--trials=1", model=model)
    assert (ran.code, len(ran.requests)) == (0, 2), ran.out + ran.err
    assert "the name of `fruit` but not its description" in " ".join((ran.out + ran.err).split())

    (skill / "SKILL.md").write_text("\ufeff" + (skill / "SKILL.md").read_text())  # Codex drops it.
    ran = skilldesk("triggers", skill, *AGENT, "--trials=1", model=model)
    assert (ran.code, ran.requests) == (3, [])
    assert "did not offer `fruit`" in ran.out
