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


def test_triggers_say_what_the_model_was_shown(skilldesk, tmp_path):
    queries = json.dumps([{"query": "Hi.", "should_trigger": False}])
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": queries})
    (skill / "SKILL.md").write_text(
        f"---\nname: fruit\ndescription: {'Fruit. ' * 300}\n---\n{BODY}"
    )
    ran = skilldesk("triggers", skill, *AGENT, "--trials=1", model=lambda _: say("Hello."))
    cut = r"only the first 1,5\d\d of the 2,099 characters"
    assert ran.code == 0 and re.search(cut, ran.out)
    assert re.search(cut, skilldesk("report", ran.folder, "--format=markdown").out)


def test_a_capped_run_resumes_and_regrades(run, skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    capped = run(skill, *AGENT, "--max-tokens=300", model=obedient)
    assert (capped.code, len(capped.requests), capped.statuses()) == (3, 2, ["ungraded"])
    assert "add --agent claude-code" in run(skill, "--resume", model=obedient).err
    assert run(skill, *AGENT, "--resume", model=obedient).code == 0
    called = {"id": "x", "kind": "behavior", "method": "tool-call-required", "value": "Bash"}
    make_skill(tmp_path, case(called, called | {"id": "y", "value": "Skill"}, "Names a fruit"))
    assert skilldesk("regrade", skill, model=obedient).statuses() == ["passed"] * 3


def test_a_refusal_a_lasting_rate_limit_and_a_bad_request_are_errors(run, tmp_path):
    answers = {"refuse": say("No.", "refusal"), "busy": http_error(429), "bad": http_error(400)}
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=id, prompt=f"Be {id}!") for id in answers))
    ran = run(
        skill, *AGENT, model=lambda r: answers[re.search(r"Be (\w+)!", json.dumps(r.sent))[1]]
    )
    errors = [ran.json(f"eval-{id}/grading.json")["error"] for id in answers]
    assert ran.code == 3 and all(re.match(r"Claude Code [\d.]+: ", str(e)) for e in errors), errors
