"""A real client as one arm, and the built-in agent as the other."""

import json

from tests.grading.test_versus import SONNET, asked, reader
from tests.support.model_server import KEYS, ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, make_skill


def test_a_client_of_another_provider_gets_its_own_server_and_model(run, tmp_path, install_client):
    install_client("codex")
    skill = make_skill(tmp_path, case("Names the fruit"))
    with ModelServer(reader) as ours:
        flags = f"--base-url={ours.url}", "--attach=inline", "--versus=agent=codex"
        ran = run(skill, *flags, "--condition=src", "--condition=src-exec", model=reader)
    assert ran.code == 0, ran.out + ran.err
    assert asked(ours.requests) == [("anthropic", SONNET, False), ("anthropic", SONNET, True)]
    assert KEYS["openai"] not in str([dict(r.headers) for r in ours.requests])
    [(provider, model, _)] = asked(ran.requests)
    _, arm = ran.json("run.json")["arms"]
    assert (provider, arm["model"]) == ("openai", model) and arm["agent_version"]
    assert "differ in provider and model too" in ran.out
    assert "No -exec trials: the `codex` agent" in ran.out


def test_a_clients_default_model_is_shared_and_its_own_tools_tilt_nothing(
    run, tmp_path, install_client
):
    install_client("claude-code")
    delegates = {"kind": "behavior", "method": "tool-call-required", "value": "Agent"}
    skill = make_skill(tmp_path, case(SAYS_QUINCE, delegates | {"mustPass": False}))
    flags = "--agent=claude-code", "--versus=agent=anthropic", "--json"
    ran = run(skill, *flags, model=lambda _: say("quince"))
    assert ran.statuses("eval-a/with_skill") == ["passed", "failed"]
    assert ran.statuses("eval-a/agent-anthropic") == ["passed", "ungraded"]
    ours, theirs = json.loads(ran.out)["skills"][0]["arms"]
    assert ours["model"] == theirs["model"] == asked(ran.requests)[0][1]
    assert (ran.code, theirs["delta"]["value"]) == (0, 0)
    assert ours["rate"]["value"] == theirs["rate"]["value"] == 1
