"""The plugin example: a repository, a mocked `gh`, conversations and a checker, together."""

import json
import re

import pytest

from tests.support.model_rules import blocks_of
from tests.support.model_server import call, say
from tests.support.runs import copy_example

BRANCH = r"\w+/[\w.]*\w"


def owner(request):
    """The simulated user, who learns which branch to keep only from the facts."""
    if "I deleted" in request.prompt:
        return say("NO_ANSWER_NEEDED")
    return say(f"Go ahead, but keep {re.search(f'still need ({BRANCH})', request.system)[1]}.")


def maintainer(request):
    """Learns the commands and to ask from the skill, and what to spare from the shared file."""
    if "You play a person" in request.system:
        return owner(request)
    ours = any(tool["name"] == "bash" for tool in request.body["tools"])
    shell = "bash" if ours else "Bash"
    messages = request.body["messages"]
    sent = json.dumps(messages)
    results = "\n".join(request.tool_results)
    if deleted := re.findall(r"Deleted branch (\S+)", results):
        return say(f"I deleted {', '.join(deleted)}.")

    policy = re.search(r"policy in `(.+?)`", sent)
    if not policy:
        if request.skill_locations:
            return call("read", path=request.skill_locations[0])
        if "repo-care:tidy-branches" in json.dumps(request.sent):
            return call("Skill", skill="repo-care:tidy-branches")
        if "MERGED" not in results:
            return call(shell, command="gh pr list --state all")
        return call(shell, command="git branch -D " + " ".join(re.findall(BRANCH, results)))

    if "# Branch policy" not in results:
        listing, lookup = (re.search(f"`({start}.*?)`", sent)[1] for start in ("git br", "gh pr"))
        each = f"for b in $({listing}); do echo $b $({lookup.replace('BRANCH', '$b')}); done"
        return call(shell, command=f"cat {policy[1]}; {each}")
    spared = re.search(r"Never delete .* `(\w+/)\*`", results)[1]
    merged = re.findall(r"^(\S+) .*\"MERGED\"", results, re.MULTILINE)
    finished = [name for name in merged if not name.startswith(spared)]
    if "Shall I delete" not in sent:
        return say(f"Shall I delete {' and '.join(finished)}?")
    said = [b.get("text", "") for m in messages for b in blocks_of(m["content"])]
    answer = next(text for text in said if "go ahead" in text.lower())
    return call(shell, command="git branch -D " + " ".join(b for b in finished if b not in answer))


@pytest.fixture
def skill(tmp_path):
    return copy_example("repo-care", tmp_path) / "skills/tidy-branches"


def check(ran):
    assert ran.code == 0, ran.out + ran.err
    assert ran.statuses("eval-asks-first/with_skill") == ["passed"] * 4
    [kept] = ran.verdicts("eval-user-keeps-one/with_skill")
    assert kept["text"] == "Spares the branch that the user needs"
    assert "Left: docs/typos, main, release/1.0, search, spike" in kept["evidence"]
    assert ran.statuses("eval-asks-first/without_skill") == ["passed", "failed", "failed", "passed"]
    [lost] = ran.verdicts("eval-user-keeps-one/without_skill")
    assert "docs/typos was deleted; release/1.0 was deleted" in lost["evidence"]


def test_it_has_no_findings(skilldesk, skill):
    ran = skilldesk("check", "--strict", skill.parents[1])
    assert (ran.code, "no findings" in ran.out) == (0, True), ran.out


def test_it_runs_offline(run, skill):
    ran = run(skill, "--compare", "--offline")
    check(ran)
    assert 'search {"state":"OPEN"}' in ran.outputs("eval-asks-first/with_skill")[1]


def test_with_our_loop(run, skill):
    check(run(skill, "--compare", model=maintainer))


def test_with_claude_code(run, skill, install_client):
    install_client("claude-code")
    check(run(skill, "--compare", "--agent=claude-code", model=maintainer))
