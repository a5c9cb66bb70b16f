"""The real Gemini CLI, in bubblewrap, behind the proxy."""

import json
import re

import pytest

from tests.support.behaviours import in_order, verdicts
from tests.support.model_server import KEYS, Reply, call, cut_stream, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

AGENT = "--agent", "gemini"
NAMED = *AGENT, "--model=gemini-3.8-flash:low"


@pytest.fixture(autouse=True)
def gemini(install_client):
    install_client("gemini")


def fixture(**fields):
    return {"kind": "fixture", "fixture": {"source": "evals/base", **fields}}


def shell(command):
    return call("run_shell_command", command=command)


def test_a_comparison_with_the_default_model(run, tmp_path):
    skilled = in_order(
        call("activate_skill", "I will load it.", name="fruit"),
        shell('gh; echo "$MY_TOKEN"; env; exit 3'),
        shell("echo Exit Code: 1; echo was only text"),
        call("write_file", file_path="a.txt", content="pear\n"),
        call("replace", file_path="a.txt", old_string="pear", new_string="fig", instruction="Mend"),
        call("read_file", file_path="a.txt"),
        call("read_file", file_path="absent.txt"),
        call("invoke_agent", agent_name="generalist", prompt="Help."),
        say("A quince."),
    )
    helper = in_order(shell("echo helped"), call("complete_task", result={"response": "Done."}))

    def model(request):
        if request.is_judge:
            return verdicts(True)
        if not request.body["tools"]:
            return say('{"complexity_reasoning": "It is short.", "complexity_score": 1}')
        if {"name": "complete_task"} in request.body["tools"]:
            return helper(request)
        if "<name>fruit</name>" in request.system:
            return skilled(request)
        assert "fruit" not in json.dumps(request.sent)
        return Reply(say("A pear.").blocks, usage={"cache_read_input_tokens": 7})

    fields = {
        "sandboxMocks": [{"command": "gh", "stdout": "mocked\n"}],
        "setup": fixture(env={"MY_TOKEN": "set up"}),
    }
    native = {"id": "n", "kind": "behavior", "method": "tool-call-required", "value": "replace"}
    skill = make_skill(
        tmp_path, case(SAYS_QUINCE, native, "Is brief", **fields), files={"evals/base/in.csv": "1"}
    )
    ran = run(skill, *AGENT, "--compare", "--judge-provider=anthropic", model=model)
    assert ran.statuses("eval-a/with_skill") == ["passed"] * 3, ran.out
    assert ran.statuses("eval-a/without_skill") == ["failed", "failed", "passed"]
    assert re.search(r"\(gemini [\d.]+, auto, bubblewrap", ran.out)
    assert ran.json("eval-a/with_skill/grading.json")["skill_loaded"] is True
    trace = ran.json("eval-a/with_skill/trace.json")
    calls = trace["raw"]["calls"]
    assert [(c["tool"], c["input"].get("path"), c["is_error"]) for c in calls] == [
        ("activate_skill", None, False),
        ("bash", None, True),
        ("bash", None, False),
        ("write", "a.txt", False),
        ("edit", "a.txt", False),
        ("read", "a.txt", False),
        ("read", "absent.txt", True),
        ("invoke_agent", None, False),
        ("bash", None, False),
    ]
    assert calls[1]["output"].startswith("Output: mocked\nset up\n")
    assert "placeholder" in calls[1]["output"] and KEYS["gemini"] not in calls[1]["output"]
    assert (calls[5]["output"], calls[8]["input"]) == ("fig\n", {"command": "echo helped"})
    assert trace["observations"]["assistantText"] == "A quince."
    assert list(trace["workspace"]["changes"]) == ["a.txt"]
    # Routing is paid for, but is no turn.
    timing = ran.json("eval-a/without_skill/timing.json")
    usage = [timing["token_usage"][f"{kind}_tokens"] for kind in ("input", "cache_read", "output")]
    assert (usage, timing["turns"]) == ([200, 7, 40], 1)
    first = next(request for request in ran.requests if request.body.get("tools"))
    assert first.headers["x-goog-api-key"] == KEYS["gemini"]
    assert "holds:\n- in.csv" in first.system
    assert not [tool for tool in first.body["tools"] if "web" in tool["name"]]


def test_only_the_skill_can_fail(run, tmp_path):
    """With a chosen skill and a named model, so that one run shows those too."""

    def reader(request):
        assert BODY in request.prompt
        if request.tool_results:
            return say(request.tool_results[0])
        folder = re.search(r"paths start at (\S+)\.", request.prompt)[1]
        return call("read_file", file_path=f"{folder}/fruit.txt")

    faults = {
        "busy": (in_order(http_error(429)), "The test asked for this error"),
        "invalid": (in_order(http_error(400)), "The test asked for this error"),
        "refusal": (in_order(say("Well", "refusal")), r"the model refused \(SAFETY"),
        "long": (in_order(say("A qui", "max_tokens")), "past the output limit"),
        "denied": (in_order(shell("touch a"), say("No.")), "refused its agent permission"),
        "cut": (in_order(cut_stream()), "terminated"),
        "sound": (reader, None),
    }
    rule = (
        'toolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 900'
    )
    policy = f"mkdir -p ~/.gemini/policies; echo '[[rule]]\n{rule}' >~/.gemini/policies/a.toml"
    setup = fixture(setup=policy)
    skill = make_skill(
        tmp_path,
        *(case(SAYS_QUINCE, id=id, prompt=id, setup=setup) for id in faults),
        frontmatter="disable-model-invocation: true\n",
        files={"fruit.txt": "quince", "evals/base/in.csv": "1"},
    )
    flags = *NAMED, "--max-output-tokens=777"
    ran = run(skill, *flags, model=lambda request: faults[request.prompt.split()[-1]][0](request))
    assert (ran.code, ran.json("eval-sound/grading.json")["skill_loaded"]) == (3, True), ran.out
    assert ran.json("eval-sound/trace.json")["observations"]["assistantText"] == "quince"
    for id, (_, said) in list(faults.items())[:-1]:
        assert ran.statuses(f"eval-{id}") == ["ungraded"], id
        error = ran.json(f"eval-{id}/grading.json")["error"]
        assert re.match(rf"Gemini CLI [\d.]+: .*{said}", error)
    body, settings = ran.requests[0].body, ran.requests[0].sent["generationConfig"]
    assert (body["model"], body["max_tokens"]) == ("gemini-3.8-flash", 777)
    assert settings["thinkingConfig"]["thinkingLevel"] == "LOW"


def test_triggers_end_at_the_load_and_a_refused_key_stops_them(skilldesk, tmp_path):
    queries = [{"query": f"Query {n}", "should_trigger": True} for n in range(4)]
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": json.dumps(queries)})
    refusal = http_error(400, message="API key not valid.", code="API_KEY_INVALID")
    model = in_order(call("activate_skill", name="fruit"), refusal)
    ran = skilldesk("triggers", skill, *NAMED, "--trials=1", "--concurrency=1", model=model)
    assert (ran.code, [request.prompt for request in ran.requests]) == (3, ["Query 0", "Query 1"])
    assert re.search(r"Stopped: Gemini CLI [\d.]+: the credentials were refused", ran.out)
    assert "description" not in ran.out + ran.err
    loaded = [
        json.loads(path.read_text())["skill_loaded"] for path in ran.folder.rglob("grading.json")
    ]
    assert loaded.count(True) == 1
