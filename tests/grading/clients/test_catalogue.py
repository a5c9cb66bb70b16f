"""What is read from a client's request, and which of a plugin's files a trial gets."""

import json

import pytest

from skilldesk_grading.agents.clients.catalogue import listing_of
from skilldesk_grading.core.trial import SkillCopy
from skilldesk_schemas.formats.bundle import plugin_bundle
from tests.grading.clients.test_claude_code import AGENT
from tests.support.model_server import call, cut_stream, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

DESCRIPTION = "Names a fruit &amp; its price.  Use when asked."
LIST = f"Skills:\n- fruit: {DESCRIPTION}\n- other: Does all the rest."


def fruit(body=BODY, inline=False):
    return SkillCopy("fruit", "fruit", DESCRIPTION, body, (), inline=inline)


@pytest.mark.parametrize("prompt", ["fruit", "-", "a", LIST.splitlines()[1], BODY])
def test_a_prompt_neither_hides_the_skill_nor_loads_it(prompt):
    listing = listing_of(fruit(), [prompt, LIST], prompt)
    assert (listing.offered, listing.shown, listing.in_prompt) == (True, listing.length, False)


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("Fix issue $ARGUMENTS as our guide says.", "Fix issue 7 as our guide says."),
        ("The state of the tree is !`git status`", "The state of the tree is clean"),
        ("Write &lt; for each less-than sign.", "Write &lt; for each less-than sign."),
        ("Use when asked.", "Use when asked."),
        ("$ARGUMENTS", "7"),
    ],
)
def test_a_named_skill_is_seen_as_the_client_fills_it_in(body, sent):
    assert listing_of(fruit(body, inline=True), [sent], "7").in_prompt


@pytest.mark.parametrize(
    "body", [DESCRIPTION, "Skills", "Does all the rest.\nThen stop.\nSay so.\nBe brief."]
)
def test_a_line_that_is_there_for_another_reason_is_no_load(body):
    assert not listing_of(fruit(body), ["Hi.", LIST], "Hi.").in_prompt


def test_a_plugin_brings_no_answers(tmp_path):
    graded = "skills/fruit-workspace/iteration-1/grading.json"
    write_files(tmp_path, {"README.md": "", "evals/answer.txt": "", graded: ""})
    (tmp_path / "link.txt").symlink_to("evals/answer.txt")
    assert list(plugin_bundle(tmp_path, tmp_path)) == ["README.md"]


def test_an_extra_skill_of_the_same_plugin_leaves_the_baseline_clean(run, tmp_path, install_client):
    install_client("claude-code")
    write_files(tmp_path / "p", {".git/HEAD": "", ".claude-plugin/plugin.json": '{"name": "p"}'})
    skill = make_skill(tmp_path / "p/skills", case(SAYS_QUINCE))
    (skill / "SKILL.md").write_text(f"---\nname: My Fruit\ndescription: Fruit.\n---\n{BODY}")
    extra = make_skill(tmp_path / "p/skills", name="nut", body="Crack it.")
    flags = "--compare", "--attach=inline", "--extra-skill", extra
    ran = run(skill, *AGENT, *flags, model=lambda _: say("quince"))
    sent = [json.dumps(request.sent) for request in ran.requests]
    seen = sorted(("p:fruit" in text, BODY in text, "p:nut" in text) for text in sent)
    assert seen == [(False, False, True), (True, True, True)], ran.out


def test_a_skill_with_paths_is_offered_once_a_file_matches(run, tmp_path, install_client):
    install_client("claude-code")
    cases = case(SAYS_QUINCE, prompt="Touch it!"), case(SAYS_QUINCE, id="b")
    skill = make_skill(tmp_path, *cases, frontmatter="paths: '*.py'\n")

    def model(request):
        touches = "Touch it!" in json.dumps(request.sent) and not request.turn
        return call("Write", file_path="a.py", content="") if touches else say("quince")

    ran = run(skill, *AGENT, model=model)
    assert ran.statuses() == ["passed"], ran.out
    assert "matches its `paths`" in ran.json("eval-b/grading.json")["error"]


def test_a_broken_reply_uses_up_no_turn(skilldesk, tmp_path, install_client):
    install_client("claude-code")
    queries = json.dumps([{"query": "A fruit?", "should_trigger": True}])
    skill = make_skill(tmp_path, files={"evals/trigger-evals.json": queries})
    answers = iter([cut_stream(), call("Skill", skill="fruit")])
    flags = "--trials=1", "--max-turns=1"
    ran = skilldesk("triggers", skill, *AGENT, *flags, model=lambda _: next(answers))
    assert (ran.code, len(ran.requests)) == (0, 2), ran.out + ran.err


def test_a_plugin_that_is_one_skill_hides_its_trigger_file(skilldesk, tmp_path, install_client):
    install_client("claude-code")
    files = {
        ".claude-plugin/plugin.json": '{"name": "p"}',
        "asks.json": json.dumps([{"query": "A fruit?", "should_trigger": True}]),
    }
    skill = make_skill(tmp_path, files=files)
    search = call("Bash", command="find $(dirname $HOME) /skills -type f -name '*.json'")
    answers = iter([search, call("Skill", skill="p:fruit")])
    flags = skill / "asks.json", *AGENT, "--trials=1"
    ran = skilldesk("triggers", *flags, model=lambda _: next(answers))
    assert ran.code == 0, ran.out + ran.err
    found = json.dumps(ran.requests[-1].sent)
    assert "/plugin.json" in found and "/asks.json" not in found
