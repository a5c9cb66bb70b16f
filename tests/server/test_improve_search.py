"""`skilldesk improve` with no candidates, against stand-ins whose score depends on the text."""

import json
import os
import re
import signal
import sys
from dataclasses import replace
from traceback import extract_stack

import pytest

from tests.support.model_server import call, http_error, say, stall
from tests.support.runs import case, make_skill

READ = call("read", path="/skills/fruit/SKILL.md")
RULES = {"quince": "Be exact.", "ripe": "Say what state it is in."}
ANSWER = "The ripe quince from the old orchard wins."


def is_writer(request):
    return "You improve Agent Skills" in request.system


def learner(request):
    """Adds the rule for the first failed assertion that it is shown."""
    body = re.search(r"<body>\n(.*?)\n</body>", request.prompt, re.S)[1]
    word = re.search(r"^Failed: .*(quince|ripe)", request.prompt, re.M)[1]
    return say(f"Here it is:\n\n```markdown\n{body}\n\n{RULES[word]}\n```\nI added a rule.")


def worker(request):
    if request.turn == 0:
        return READ
    return say(" ".join(["pear", *(w for w in RULES if RULES[w] in str(request.tool_results))]))


def model(writer=learner, agent=worker):
    return lambda request: (writer if is_writer(request) else agent)(request)


def asked(ran):
    return [request.prompt for request in ran.requests if is_writer(request)]


def trials(ran):
    return sum(not is_writer(request) and request.turn == 0 for request in ran.requests)


def fruit(parent, cases=3, **more):
    checks = [{"type": "regex-match", "pattern": word} for word in RULES]
    own = (
        case(*checks, id=f"c{n}", prompt=f"Pick from basket c{n}.", expected_output=ANSWER)
        for n in range(cases)
    )
    return make_skill(parent, *own, body="# Fruit\n\nAnswer.", **more)


@pytest.fixture
def improve(skilldesk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(*words, model, most=24):
        budget = () if "--resume" in words else ("--max-trials", most)
        ran = skilldesk("improve", *words, *budget, "--json", "--sandbox", "files", model=model)
        return ran, json.loads(ran.out)  # So nothing else was printed.

    return command


def test_a_body_is_mended_step_by_step_and_held_out_cases_stay_unseen(improve, tmp_path):
    skill = fruit(tmp_path, 8, frontmatter="license: MIT\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    ran, found = improve(skill, model=model(), most=32)
    assert (ran.code, found["recommended"], found["trials"]) == (0, True, trials(ran))
    assert all(f"+{rule}" in found["diff"] for rule in RULES.values()) and trials(ran) <= 32
    first, second = asked(ran)
    assert all(
        part in first for part in ("Prompt: Pick", "Call 1: read", "Reply: pear", "Evidence")
    )
    held = found["confirmation"]["cases"]
    assert len(held) == 4 and not any(f"basket {id}" in first + second for id in held)
    outside = (p for p in tmp_path.rglob("*") if p.is_file() and "evals-runs" not in p.parts)
    assert {path: path.read_bytes() for path in outside} == before


def test_a_description_is_mended_from_the_queries_that_went_wrong(improve, tmp_path):
    queries = {
        "should_trigger": ["plums for a tart, which sort is best?", "plums or not?"],
        "should_not_trigger": ["bolts for a shelf", "nails for a fence"],
    }
    skill = fruit(tmp_path, files={"evals/eval_queries.json": json.dumps(queries)})

    def chooser(request):
        [description] = re.findall(r"<description>(.*?)</description>", request.system)
        return READ if request.prompt.split()[0] in description else say("Done.")

    def writer(request):
        wrong = re.findall(r"Query: (.*)\nThe skill should be loaded", request.prompt)
        assert sorted(wrong) == sorted(queries["should_trigger"]) and "bolts" not in request.prompt
        topic = "plums" if "quotes query" in request.prompt else max(wrong, key=len)
        return say(f"Names a fruit. Use for: {topic}")

    ran, found = improve(skill, "--part", "description", model=model(writer, chooser), most=48)
    assert (ran.code, found["recommended"], len(asked(ran))) == (0, True, 2)
    assert '+description: "Names a fruit. Use for: plums"' in found["diff"]


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (say("I cannot do that."), "holds no body"),
        (say("# Fruit\n\nBe exact. And", "max_tokens"), "cut off"),
        (say(f"# Fruit\n\nReply: {ANSWER}"), "quotes the expected output"),
    ],
)
def test_an_unusable_rewrite_is_asked_for_again_and_costs_no_trial(
    improve, tmp_path, reply, reason
):
    ran, found = improve(fruit(tmp_path), model=model(lambda _: reply))
    assert (ran.code, found["recommended"], trials(ran)) == (3, False, 3)
    assert len(asked(ran)) == 6 and reason in asked(ran)[1] and reason in ran.out


def test_rewrites_that_do_nothing_are_not_confirmed(improve, tmp_path):
    def idler(request):
        return say(f"# Fruit\n\nAnswer{'!' * len(re.findall('<tried>', request.prompt))}!")

    ran, found = improve(fruit(tmp_path), model=model(idler))
    assert (ran.code, found["recommended"], found["confirmation"]) == (0, False, None)
    assert "tried 3 rewrites, and none did better" in found["message"]


def test_a_skill_that_fails_nothing_is_not_rewritten(improve, tmp_path):
    ran, found = improve(fruit(tmp_path), model=lambda r: say("ripe quince") if r.turn else READ)
    assert (ran.code, asked(ran)) == (0, []) and "failed no trial" in found["message"]


def test_a_failure_is_looked_for_beyond_the_first_batch(improve, tmp_path):
    def agent(request):
        return worker(request) if "c2" in request.prompt or not request.turn else say("ripe quince")

    ran, _ = improve(fruit(tmp_path, 6), model=model(lambda _: http_error(401), agent))
    assert "basket c2" in asked(ran)[0] and trials(ran) == 6


def test_an_outage_is_no_score_and_no_lesson(improve, tmp_path):
    def agent(request):
        is_lost = "c0" in request.prompt or RULES["quince"] in str(request.tool_results)
        return http_error(500) if is_lost else worker(request)

    ran, found = improve(fruit(tmp_path), model=model(agent=agent))
    assert (ran.code, found["recommended"]) == (3, False)
    assert asked(ran) and "basket c0" not in str(asked(ran))


@pytest.mark.parametrize(("lost", "code"), [("c0", 0), ("c[0-4]", 3)])
def test_a_skill_is_not_called_flawless_from_the_few_trials_that_ran(improve, tmp_path, lost, code):
    def agent(request):
        if re.search(f"basket {lost}", request.prompt):
            return http_error(400)
        return say("ripe quince") if request.turn else READ

    ran, found = improve(fruit(tmp_path, 6), model=agent, most=48)
    assert (ran.code, "could not finish" in found["message"]) == (code, bool(code))


def test_the_writer_is_announced_and_its_calls_count_against_a_cap(improve, tmp_path):
    def wordy(request):
        return replace(learner(request), usage={"output_tokens": 50_000})

    ran, found = improve(fruit(tmp_path), "--max-tokens", 40_000, model=model(wordy))
    assert (ran.code, len(asked(ran)), trials(ran)) == (3, 1, 3) and "--max-tokens" in ran.out
    assert "asked for up to 8 rewrites" in str(found["notes"])


@pytest.mark.parametrize("stop", ["outage", "cancel"])
def test_a_resumed_search_pays_for_nothing_twice(improve, tmp_path, stop):
    skill = fruit(tmp_path)

    def stops_at_the_second(request):
        if RULES["quince"] not in request.prompt:
            return learner(request)
        if stop == "outage":
            return http_error(401)
        os.kill(os.getpid(), signal.SIGINT)
        return stall()

    first, _ = improve(skill, model=model(stops_at_the_second))
    assert first.code == (3 if stop == "outage" else 130)
    assert not any("gepa" in str(stack) for stack in stacks())
    ran, found = improve(skill, "--resume", model=model())
    assert (ran.code, found["recommended"], len(asked(ran))) == (0, True, 1)
    assert trials(first) + trials(ran) == found["trials"]


def stacks():
    return [[each.filename for each in extract_stack(f)] for f in sys._current_frames().values()]
