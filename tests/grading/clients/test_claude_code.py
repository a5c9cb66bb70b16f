"""The real Claude Code, in bubblewrap, behind the proxy."""

import json
import re

import pytest

from tests.support.behaviours import verdicts
from tests.support.model_server import KEYS, call, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

AGENT = "--agent", "claude-code"


@pytest.fixture(autouse=True)
def claude(install_client):
    install_client("claude-code")


def obedient(request):
    """Knows the fruit only once the client has sent the skill's text."""
    if request.is_judge:
        return verdicts(True)
    sent = json.dumps(request.sent)
    if BODY not in sent:
        return call("Skill", skill="fruit") if "- fruit: Names a fruit." in sent else say("A pear.")
    if "Wrote it" not in sent:
        return call("Bash", command="echo quince >fruit.txt; env; echo Wrote it")
    return say("quince")


def test_a_comparison(run, tmp_path):
    checks = SAYS_QUINCE, {"type": "file-exists", "path": "fruit.txt"}, "Names a fruit"
    ran = run(make_skill(tmp_path, case(*checks)), *AGENT, "--compare", model=obedient)
    assert ran.statuses("eval-a/with_skill") == ["passed"] * 3
    assert ran.statuses("eval-a/without_skill") == ["failed", "failed", "passed"]
    stored = ran.json("run.json")
    assert re.fullmatch(r"[\d.]+", stored["agent_version"])
    assert f"(claude-code {stored['agent_version']}, {stored['model']}, bubblewrap" in ran.out
    assert stored["model"] == ran.requests[0].sent["model"]
    assert ran.json("eval-a/with_skill/grading.json")["skill_loaded"] is True
    assert ran.json("eval-a/with_skill/timing.json")["total_tokens"] == 3 * 120
    [_, shell] = ran.json("eval-a/with_skill/trace.json")["raw"]["calls"]
    assert (shell["tool"], shell["native"]) == ("bash", "Bash")
    assert "placeholder" in shell["output"] and KEYS["anthropic"] not in shell["output"]
    assert all(KEYS["anthropic"] in str(request.headers) for request in ran.requests)


def test_a_refused_key_stops_the_run(run, tmp_path):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=n) for n in range(3)))
    ran = run(skill, *AGENT, "--concurrency=1", model=lambda _: http_error(401))
    assert (ran.code, len(ran.requests)) == (3, 1)
    assert re.search(r"Stopped: Claude Code [\d.]+: the credentials were refused", ran.out)


@pytest.mark.parametrize(
    ("prompt", "frontmatter"), [("/fruit now", ""), ("Go.", "disable-model-invocation: true\n")]
)
def test_a_skill_named_in_the_prompt_counts_as_loaded(run, tmp_path, prompt, frontmatter):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, prompt=prompt), frontmatter=frontmatter)
    ran = run(skill, *AGENT, model=obedient)
    assert (ran.code, ran.json("eval-a/grading.json")["skill_loaded"]) == (0, True), ran.out
    assert [c["tool"] for c in ran.json("eval-a/trace.json")["raw"]["calls"]] == ["bash"]


def test_triggers_end_at_the_load(skilldesk, tmp_path):
    queries = [
        {"query": "A fruit?", "should_trigger": True},
        {"query": "Hi.", "should_trigger": False},
    ]
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": json.dumps(queries)})

    def model(request):
        return obedient(request) if "A fruit?" in json.dumps(request.sent) else say("Hello.")

    ran = skilldesk("triggers", skill, *AGENT, "--trials=1", model=model)
    assert (ran.code, len(ran.requests)) == (0, 2), ran.out + ran.err
