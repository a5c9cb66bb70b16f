"""`--judge-agent`: each real client as the judge, in bubblewrap, behind the proxy."""

import json

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import DEFAULT_MODEL
from skilldesk_grading.core.request import RunRequest
from skilldesk_schemas.results.traits import CLIENT_NAMES
from tests.support.behaviours import in_order, scripted, verdicts
from tests.support.model_server import call, http_error, say
from tests.support.runs import case, make_skill

REPLY = "A quince, for me@example.com; see @notes and $HOME."
CLAIM = "Names a fruit"


def judge(request):
    """Passes the claim only if it is shown it, and the reply as the agent wrote it."""
    assert request.is_judge
    text = json.dumps(request.sent)
    return verdicts({"passed": REPLY in text and f"1. {CLAIM}" in text, "quote": "A quince"})


@pytest.mark.parametrize("client", CLIENT_NAMES)
def test_each_client_judges(client, install_client, run, tmp_path):
    install_client(client)
    flags = "--judge-agent", client, *(["--judge-model=gemini-2.5-pro"] * (client == "gemini"))
    model = scripted(say(REPLY), judge=judge)
    ran = run(make_skill(tmp_path, case(CLAIM)), *flags, model=model)
    assert (ran.code, len(ran.requests)) == (0, 2), ran.out + ran.err
    asked, grading = ran.requests[1], ran.json("eval-a/grading.json")
    tools = {tool["name"] for tool in asked.body.get("tools") or ()}
    # Codex keeps its JavaScript tool on offer, without the program that would run it.
    assert not tools or (client == "codex" and not tools & {"exec_command", "spawn_agent"})
    assert "Names a fruit. Use when" not in json.dumps(asked.sent)
    stored = grading["judge_model"]
    assert (stored["client"], stored["id"]) == (client, asked.body["model"])
    assert stored["client_version"][0].isdigit() and "240 tokens" in ran.out


def test_retries_regrading_and_the_budget(install_client, run, skilldesk, tmp_path):
    install_client("claude-code")
    skill, by_client = make_skill(tmp_path, case(CLAIM)), "--judge-agent=claude-code"
    late = scripted(say(REPLY), judge=in_order(say("It looks fine."), verdicts(True)))
    ran = run(skill, by_client, "--judge-model=claude-haiku-4-5", model=late)
    assert (ran.code, len(ran.requests)) == (0, 3), ran.out + ran.err

    ran = skilldesk("regrade", skill, "--fresh", model=judge)
    assert (ran.code, ran.requests) == (2, []) and "add --judge-agent claude-code" in ran.err
    ran = skilldesk("regrade", skill, "--fresh", by_client, model=lambda _: verdicts(False))
    assert (ran.code, [r.body["model"] for r in ran.requests]) == (1, ["claude-haiku-4-5"])
    ran = skilldesk("regrade", skill, "--fresh", by_client, model=lambda _: http_error(401))
    assert (ran.code, len(ran.requests)) == (3, 1) and "credentials were refused" in ran.out

    ran = run(skill, by_client, "--max-tokens=200", model=scripted(say(REPLY), judge=judge))
    assert (ran.code, len(ran.requests), ran.statuses()) == (3, 1, ["ungraded"])


def test_a_judge_that_uses_a_tool_gives_no_verdict(install_client, run, tmp_path):
    install_client("codex")
    patch = call("apply_patch", input="*** Begin Patch\n*** Add File: a\n+x\n*** End Patch")
    model = scripted(say(REPLY), judge=in_order(patch, verdicts(True)))
    flags = "--judge-agent=codex", "--judge-model=gpt-5.5"
    ran = run(make_skill(tmp_path, case(CLAIM)), *flags, model=model)
    assert ran.statuses() == ["ungraded"] and "while it judged" in ran.verdicts()[0]["evidence"]


@pytest.mark.parametrize(
    ("sandbox", "said"), [("files", "needs a shell"), ("none", "`claude` is not on PATH")]
)
def test_a_judge_that_cannot_run_is_refused_first(run, tmp_path, sandbox, said):
    flags = "--judge-agent=claude-code", "--sandbox", sandbox
    ran = run(make_skill(tmp_path, case(CLAIM)), *flags, model=scripted(say(REPLY)))
    assert (ran.code, ran.folder, ran.requests) == (3, None, []) and said in ran.err


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"agent": "claude-code"}, (None, "anthropic", DEFAULT_MODEL, False)),
        (
            {"agent": "claude-code", "login": True},
            ("claude-code", "anthropic", DEFAULT_MODEL, True),
        ),
        ({"agent": "codex", "login": True, "model": "m"}, ("codex", "openai", "m", True)),
        (
            {"agent": "codex", "login": True, "judge_provider": "anthropic"},
            (None, "anthropic", DEFAULT_MODEL, False),
        ),
        (
            {"agent": "codex", "login": True, "model": "m", "judge_agent": "pi"},
            ("pi", "openai", "m", False),
        ),
        ({"agent": "gemini", "model": "m"}, ("gemini", "gemini", "m", False)),
        ({"model": "m", "judge_agent": "codex"}, ("codex", "openai", "", False)),
    ],
)
def test_the_default_judge(given, expected):
    chosen = RunRequest("run", given=given).options().judge
    assert (chosen.client, chosen.provider, chosen.name, chosen.login) == expected


def test_a_client_keeps_to_its_providers():
    given = {"judge_agent": "codex", "judge_provider": "anthropic"}
    with pytest.raises(InvalidInput, match="leave out --judge-provider"):
        RunRequest("run", given=given).options()
