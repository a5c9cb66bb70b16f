"""Each real client goes on with its own session, so that its model sees the earlier turns."""

import json
import re

import pytest

from skilldesk_schemas.results.traits import CLIENT_NAMES
from tests.support.model_server import call, say
from tests.support.runs import make_skill

SHELL = {
    "claude-code": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
}
MODELS = {"codex": ["--model=gpt-5.5"], "gemini": ["--model=gemini-3.8-flash"]}
FACTS = "You want a quince."


def shopkeeper(client):
    """Notes the order only if it is sent its own question, its earlier call and the answer."""
    tool, key = SHELL.get(client, ("bash", "command"))
    extra = {"description": "Note it"} if client == "copilot" else {}

    def model(request):
        sent = json.dumps(request.sent)
        if FACTS in sent:
            return say("NO_ANSWER_NEEDED" if "It is noted" in sent else "The golden one.")
        if "opened-1" not in sent:
            return call(tool, "Let me look.", **{key: "echo opened-$((1)) | tee log"}, **extra)
        if "Which fruit, then?" not in sent or "The golden one." not in sent:
            return say("Which fruit, then?")
        if "noted-2" not in sent:
            return call(tool, **{key: "echo noted-$((2)) | tee order"}, **extra)
        return say("It is noted.")

    return model


def check(ran, requests):
    assert (ran.code, len(ran.requests)) == (0, requests), ran.out + ran.err
    trace, timing = ran.json("eval-a/trace.json"), ran.json("eval-a/timing.json")
    turns = [(t["prompt"], t["said"], t["calls"]) for t in trace["conversation"]["turns"]]
    assert turns == [
        ("Take my order.", ["Let me look.", "Which fruit, then?"], 1),
        ("The golden one.", ["It is noted."], 2),
    ]
    assert [c["tool"] for c in trace["raw"]["calls"]] == ["bash", "bash"]
    assert (timing["turns"], timing["total_tokens"]) == (4, 480)


def has(path, method="file-exists"):
    return {"type": method, "path": path}


FIRST = {"prompt": "Take my order.", "assertions": [has("log"), has("order", "file-absent")]}


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_a_scripted_turn(client, install_client, run, tmp_path):
    install_client(client)
    written = {"id": "a", "turns": [FIRST, "The golden one."], "assertions": [has("order")]}
    flags = "--agent", client, *MODELS.get(client, ())
    ran = run(make_skill(tmp_path, written), *flags, model=shopkeeper(client))
    check(ran, 4)
    assert "The user reads your reply" in json.dumps(ran.requests[-1].sent)
    forbids = re.search(
        "Do not (stop to )?ask (the user )?questions", json.dumps(ran.requests[0].sent)
    )
    assert bool(forbids) == ("tells its model not to ask" in " ".join(ran.out.split()))


def test_a_client_plays_the_user_in_docker(install_client, run, tmp_path, engine):
    install_client("claude-code")
    written = {"id": "a", "turns": [FIRST], "user": FACTS, "assertions": [has("order")]}
    skill = make_skill(tmp_path, written)
    flags = "--agent=claude-code", "--judge-agent=claude-code", "--sandbox", "docker"
    ran = run(skill, *flags, "--image", engine, model=shopkeeper("claude-code"))
    check(ran, 6)
    assert ran.json("eval-a/grading.json")["user_usage"]["token_usage"]["total_tokens"] == 240
    assert ran.json("eval-a/trace.json")["conversation"]["userModel"]["client"] == "claude-code"
