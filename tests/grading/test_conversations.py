"""`turns` and `user` with the built-in agent. Each stand-in answers from what it is sent."""

import json
import shutil
import time

import pytest

from skilldesk_grading.agents.user import NO_ANSWER
from skilldesk_grading.engine.conversation import MAX_ANSWERS
from tests.support.behaviours import claims_in, scripted, shown, verdicts
from tests.support.model_rules import blocks_of
from tests.support.model_server import Reply, call, http_error, say
from tests.support.runs import case, make_skill, write_files

FILES = "--sandbox", "files"
FACTS = "You want the fruit `quince`."
QUESTION = "Which fruit?"


def has(path, method="file-exists"):
    return {"type": method, "path": path}


def matches(pattern, file=None):
    return {"type": "regex-match", "pattern": pattern} | (
        {"target": {"file": file}} if file else {}
    )


def is_user(request):
    return request.system.startswith("You play a person")


def user(request):
    if request.prompt.rpartition('by="the agent">')[2].count("?"):
        return say(request.system.split("`")[1])
    return say(NO_ANSWER)


def judge(request):
    """A claim holds if the record has its text."""
    record = request.prompt.rpartition("Claims:")[0]
    return verdicts(*(claim in record for claim in claims_in(request)))


def grocer(request, user=user):
    """Asks if it may, and writes down each answer that follows its own question."""
    if request.is_judge or is_user(request):
        return judge(request) if request.is_judge else user(request)
    messages = request.body["messages"]
    last = blocks_of(messages[-1]["content"])[-1]
    if last["type"] == "tool_result":
        return say("Noted.")
    if len(messages) == 1:
        return say("I chose a pear." if "cannot answer" in request.system else QUESTION)
    assert QUESTION in json.dumps(messages[1])
    return call("write", f"So it is {last['text']}.", path="order.txt", content=last["text"])


def scripted_case():
    first = {"prompt": "Order.", "assertions": [has("order.txt", "file-absent"), "quince"]}
    second = {"prompt": "quince", "assertions": [matches("^quince$", "order.txt"), "quince"]}
    third = {"prompt": "medlar", "assertions": [matches("it is medlar"), matches("quince")]}
    last = [matches("^medlar$", "order.txt"), matches("Which fruit"), QUESTION]
    return {"id": "a", "turns": [first, second, third], "assertions": last}


STATUSES = ["passed", "failed", "passed", "passed", "passed", "failed", *["passed"] * 3]


def rewrite(skill, *cases):
    write_files(skill, {"evals/evals.json": json.dumps({"evals": cases})})


def test_each_turn_is_graded_on_its_own_state(run, tmp_path):
    ran = run(make_skill(tmp_path, scripted_case()), model=grocer)
    assert (ran.code, ran.statuses()) == (1, STATUSES), ran.out
    assert [verdict.get("turn") for verdict in ran.verdicts()] == [1, 1, 2, 2, 3, 3, *[None] * 3]
    assert "After turn 1: quince" in ran.out
    judged = [each for each in ran.requests if each.is_judge]
    assert shown(judged[1], "turn 2: the agent's tool calls").startswith("write: order.txt")
    assert ["medlar" in each.prompt for each in judged] == [False, False, True]


def test_a_server_lives_on_between_turns(run, tmp_path):
    start = call("bash", command="sleep 60 >/dev/null 2>&1 & echo $! >pid")
    probe = call("bash", command="kill -0 $(cat pid) && touch alive")
    skill = make_skill(tmp_path, case(has("alive"), turns=["Go on."]))
    assert run(skill, model=scripted(start, say("Up."), probe, say("Done."))).code == 0


def test_regrade_rebuilds_each_turn(run, skilldesk, tmp_path):
    written = scripted_case()
    skill = make_skill(tmp_path, written)
    run(skill, *FILES, model=grocer)
    ran = skilldesk("regrade", skill, model=grocer)
    assert (ran.statuses(), ran.requests) == (STATUSES, [])  # One claim, with two verdicts.
    assert skilldesk("regrade", skill, "--fresh", model=grocer).statuses() == STATUSES

    written["turns"][1]["assertions"] = [matches("medlar", "order.txt"), has("order.txt")]
    rewrite(skill, written)
    assert skilldesk("regrade", skill, "--no-judge").statuses()[2:4] == ["failed", "passed"]

    shutil.rmtree(ran.folder / "eval-a/turn-2")
    written["turns"][1]["assertions"] = [matches("medlar|quince", "order.txt")]
    rewrite(skill, written)
    assert skilldesk("regrade", skill, "--no-judge").statuses()[2] == "ungraded"

    rewrite(skill, written | {"turns": written["turns"][:2]})
    ran = skilldesk("regrade", skill, "--no-judge")
    assert "`turns` or `user` have changed" in ran.out + ran.err


def test_a_command_gets_its_turns_modes_links_and_files(run, skilldesk, tmp_path):
    make = "mkdir d e; echo a >d/f; chmod 600 d/f; ln -s d/f l; echo b >same"
    change = "rmdir e; rm l; chmod 755 d/f; touch new"
    test = "[[ $(stat -c %a d/f) == 600 && -L l && -d e && ! -e new && $(cat l same) == a?b ]]"
    check, quiet = {"type": "command", "run": test}, matches("Made") | {"negate": True}
    turns = [{"prompt": "Make.", "assertions": [check]}, {"prompt": "Go.", "assertions": [quiet]}]
    skill = make_skill(tmp_path, {"id": "a", "turns": turns, "assertions": [check, quiet]})
    replies = call("bash", command=make), say("Made."), call("bash", command=change), say("Done.")
    expected = ["passed", "passed", "failed", "failed"]
    assert run(skill, model=scripted(*replies)).statuses() == expected

    check["run"] += " # Changed, so that no earlier verdict can stand in."
    rewrite(skill, {"id": "a", "turns": turns, "assertions": [check, quiet]})
    ran = skilldesk("regrade", skill, "--sandbox", "bubblewrap")
    assert ran.statuses() == expected, ran.out + ran.err


def test_a_model_plays_the_user(run, skilldesk, tmp_path):
    checks = matches("^quince$", "order.txt"), "Noted"
    skill = make_skill(tmp_path, case(*checks, user=FACTS, expected_output="A secret."))
    ran = run(skill, *FILES, "--compare", "--judge-model=claude-haiku-4-5", model=grocer)
    assert (ran.code, ran.statuses("eval-a/without_skill")) == (0, ["passed"] * 2), ran.out
    played = [each for each in ran.requests if is_user(each)]
    assert [each.body["model"] for each in played] == ["claude-haiku-4-5"] * 4
    for hidden in ("secret", "order.txt", "Names a fruit"):
        assert hidden not in json.dumps([each.sent for each in played])
    assert all(FACTS not in json.dumps(each.sent) for each in ran.requests if not is_user(each))
    assert "1,440 tokens" in ran.out and "the simulated user: 480 tokens" in ran.out
    assert ran.json("eval-a/with_skill/timing.json")["total_tokens"] == 360

    text = (ran.folder / "eval-a/with_skill/conversation.md").read_text()
    assert "## Turn 2: user, played by a model\n\n    quince\n" in text
    skilldesk("report", ran.folder, "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    for part in (
        QUESTION,
        "Turn 2: user, played by a model",
        "So it is quince.",
        "user&#39;s share",
    ):
        assert part in page

    replayed = run(skill, *FILES, "--offline", "--condition=src", "--condition=src-exec")
    assert replayed.statuses() == ["passed", "skipped"], replayed.out + replayed.err
    assert (replayed.folder / "eval-a/conversation.md").read_text() == text
    rewrite(skill, case(*checks, user="You want a `fig`."))
    assert "nothing to replay" in run(skill, *FILES, "--offline").err


def test_the_script_comes_before_the_model(run, tmp_path):
    def model(request):
        return user(request) if is_user(request) else say(["A?", "B?", "Done."][request.turn])

    skill = make_skill(tmp_path, case(matches("Done"), turns=["fig"], user=FACTS))
    ran = run(skill, *FILES, "--no-judge", model=model)
    told = ran.json("eval-a/trace.json")["conversation"]
    said = [(turn["prompt"], turn["simulated"]) for turn in told["turns"]]
    assert said == [("Do it.", False), ("fig", False), ("quince", True)]
    assert (ran.code, told["endedBy"]) == (0, "user")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (http_error(500), "api_error"),
        (Reply([]), "gave an empty answer"),
        (say(f"Yes. {NO_ANSWER}"), "left its part"),
        (Reply([{"type": "text", "text": "qui"}], "max_tokens"), "stopped early"),
    ],
)
def test_a_broken_user_is_an_error_and_can_be_resumed(answer, reason, run, tmp_path):
    skill = make_skill(tmp_path, case(has("order.txt"), user=FACTS))
    ran = run(skill, *FILES, model=lambda request: grocer(request, lambda _: answer))
    assert (ran.code, ran.statuses()) == (3, ["ungraded"])
    error = ran.json("eval-a/grading.json")["error"]
    assert "plays the user" in error and reason in error
    assert QUESTION in (ran.folder / "eval-a/conversation.md").read_text()
    assert run(skill, *FILES, "--resume", model=grocer).code == 0


@pytest.mark.parametrize(("reply", "code"), [("And then?", 3), ("You are welcome.", 0)])
def test_the_user_is_bounded(reply, code, run, tmp_path):
    skill = make_skill(tmp_path, case(matches("."), user=FACTS))
    ran = run(skill, *FILES, model=lambda request: say("Thanks." if is_user(request) else reply))
    told = ran.json("eval-a/trace.json")["conversation"]
    assert (ran.code, told["endedBy"], len(told["turns"])) == (
        code,
        "answer_limit",
        MAX_ANSWERS + 1,
    )


def test_limits_hold_for_the_whole_conversation(run, tmp_path):
    skill = make_skill(tmp_path, case(has("order.txt"), user=FACTS))
    ran = run(skill, *FILES, "--max-tokens=300", model=grocer)
    assert (ran.code, list(map(is_user, ran.requests))) == (3, [False, True])
    ran = run(skill, *FILES, "--max-turns=2", model=grocer)
    assert (ran.code, ran.json("eval-a/timing.json")["stop_reason"]) == (3, "turn_limit")


def test_the_users_time_is_not_the_agents(run, tmp_path):
    def slow(request):
        time.sleep(1)
        return user(request)

    skill, began = make_skill(tmp_path, case(has("order.txt"), user=FACTS)), time.monotonic()
    ran = run(skill, *FILES, model=lambda request: grocer(request, slow))
    worked_s = ran.json("eval-a/timing.json")["duration_ms"] / 1000
    assert ran.code == 0 and worked_s + 2 <= time.monotonic() - began


def test_words_beside_a_tool_call_count(run, skilldesk, tmp_path):
    checks = matches("1250 kg"), matches(r"^Done\.$"), "1250 kg", matches("1300")
    skill, expected = make_skill(tmp_path, case(*checks)), [*["passed"] * 3, "failed"]
    model = scripted(
        call("write", "It is 1250 kg.", path="a", content=""), say("Done."), judge=judge
    )
    ran = run(skill, *FILES, model=model)
    assert ran.statuses() == expected and "cannot answer" in ran.requests[0].system
    assert skilldesk("regrade", skill, "--fresh", model=judge).statuses() == expected
    assert run(skill, *FILES, "--agent=replay", model=judge).statuses() == expected


def test_a_replay_file_answers_each_turn(run, tmp_path):
    def play(*turns):
        script = {"a": {"calls": [], "reply": QUESTION, "turns": turns}}
        write_files(skill, {"evals/replay/with_skill.json": json.dumps(script)})
        return run(skill, *FILES, "--offline")

    second = {"prompt": "Wait.", "assertions": [has("a", "file-absent"), matches("^Ready")]}
    skill = make_skill(tmp_path, case(has("a"), turns=[second], user=FACTS))
    ready = {"calls": [], "reply": "Ready?"}
    done = {"calls": [{"tool": "write", "input": {"path": "a", "content": ""}}], "reply": "Done."}
    assert "answers 0 further turns, and evals.json has 1" in play().err
    assert "give a `prompt`" in play(ready, done).err
    assert play(ready, done | {"prompt": "Yes."}).statuses() == ["passed"] * 3


def test_a_second_context_replaces_the_first_turns_message(run, tmp_path):
    skill = make_skill(tmp_path, scripted_case() | {"tgt": {"prompt": "Buy."}})
    ran = run(skill, *FILES, "--condition=tgt", model=grocer)
    assert (ran.requests[0].prompt, ran.statuses("condition-tgt/eval-a")) == ("Buy.", STATUSES)


@pytest.mark.parametrize(
    ("flags", "fields", "reason"),
    [
        (["--agent=cmd:true"], {"turns": ["Yes."]}, "`cmd` takes only one message"),
        (["--agent=json:loads"], {"user": FACTS}, "`json` takes only one message"),
        (["--agent=codex", "--login"], {"user": FACTS}, "--login keeps no session"),
        ([], {"turns": ["Yes.", " "]}, "Turn 3 says nothing"),
        ([], {"user": {"name": "Ada"}}, "`user` must be a string"),
    ],
)
def test_refusals_come_before_any_spending(flags, fields, reason, skilldesk, tmp_path):
    ran = skilldesk("run", make_skill(tmp_path, case("x", **fields)), *flags, model=grocer)
    assert (ran.code, ran.folder, ran.requests) == (2, None, []) and reason in ran.out + ran.err


def test_export_leaves_a_conversation_out(skilldesk, tmp_path):
    skill = make_skill(tmp_path, case(has("a"), turns=["Yes."]), case(has("a"), id="b"))
    ran = skilldesk("export", "harbor", skill, "--out", tmp_path / "tasks")
    assert [path.name for path in (tmp_path / "tasks").iterdir()] == ["fruit-b"]
    assert "gets one instruction" in ran.out + ran.err
