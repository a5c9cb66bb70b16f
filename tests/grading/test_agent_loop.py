import json

import pytest

from skilldesk_grading.tools.builtin import TOOLS, Tool
from tests.support.behaviours import in_order, scripted
from tests.support.model_server import (
    Reply,
    call,
    cut_stream,
    garbage,
    http_error,
    say,
    stall,
    stream_error,
)
from tests.support.runs import BODY, KEY, SAYS_QUINCE, case, make_skill

READ_SKILL = call("read", path="/skills/fruit/SKILL.md")


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, case(SAYS_QUINCE))


def test_a_row_is_all_that_a_new_tool_needs(run, skill, monkeypatch):
    async def clock(_):
        return "noon"

    monkeypatch.setitem(TOOLS, "clock", Tool(clock, "Tell the time.", {}))
    ran = run(skill, "--sandbox=files", model=scripted(call("clock"), say("quince")))
    assert (ran.code, ran.requests[-1].tool_results) == (0, ["noon"])


def test_the_four_tools_share_one_workspace(run, skill):
    ran = run(
        skill,
        model=scripted(
            call("write", path="notes/a.txt", content="one two"),
            call("edit", path="notes/a.txt", old_text="two", new_text="three"),
            call("bash", command="tr a-z A-Z < notes/a.txt > b.txt; pwd"),
            call("read", path="/workspace/b.txt"),
            say("quince"),
        ),
    )
    assert ran.code == 0
    assert ran.requests[-1].tool_results[2:] == ["/workspace\n", "ONE THREE"]
    assert (ran.folder / "eval-a/outputs/b.txt").read_text() == "ONE THREE"
    assert ran.json("eval-a/trace.json")["workspace"]["changes"] == {
        "b.txt": "created",
        "notes/a.txt": "created",
    }


@pytest.mark.parametrize(
    ("mistake", "answer"),
    [
        (call("grep", pattern="x"), "no tool `grep`"),
        (call("write", path="a"), "path, content"),
        (call("read", path=7), "each a string"),
        (call("read", path="a\0b"), "NUL"),
        (call("read", path="absent.txt"), "absent.txt"),
        (call("edit", path="/skills/fruit/SKILL.md", old_text="---", new_text=""), "2 times"),
        (call("bash", command="echo oops >&2; exit 4"), "oops\n\n[Exit code 4]"),
    ],
)
def test_a_bad_call_is_an_answer_for_the_model(run, skill, mistake, answer):
    ran = run(skill, model=scripted(mistake, say("quince")))
    assert ran.code == 0
    assert answer in ran.requests[-1].tool_results[0]
    assert ran.json("eval-a/tool-summary.json")["tool_error_count"] == 1


def test_a_long_result_keeps_its_head_and_tail(run, skill):
    ran = run(skill, model=scripted(call("bash", command="seq 500000"), say("quince")))
    result = ran.requests[-1].tool_results[0]
    assert result.startswith("1\n2\n") and result.endswith("500000\n")
    assert len(result.encode()) <= 64 * 1024


def test_the_prompt_and_the_newest_message_are_cached(run, skill):
    first, second = run(skill, model=scripted(READ_SKILL, say("quince"))).requests
    assert first.body["model"] == "claude-sonnet-5-5"
    for request in (first, second):
        assert "cache_control" in request.body["system"][-1]
        assert "cache_control" in request.body["messages"][-1]["content"][-1]
        assert json.dumps(request.body).count("cache_control") == 2


def test_the_arms_differ_in_nothing_but_the_skill(run, skill):
    ran = run(skill, "--compare", "--concurrency=1", model=scripted(say("quince")))
    ours, theirs = ran.requests
    assert ours.skill_locations == ["/skills/fruit/SKILL.md"]
    assert BODY not in ours.system
    assert ours.system.startswith(theirs.system) and "skill" not in theirs.system.lower()
    assert ours.body | {"system": ""} == theirs.body | {"system": ""}


@pytest.mark.parametrize(
    ("flags", "frontmatter"), [(["--attach=inline"], ""), ([], "disable-model-invocation: true\n")]
)
def test_inline_puts_the_body_in_the_prompt(run, tmp_path, flags, frontmatter):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), frontmatter=frontmatter)
    ran = run(skill, *flags, model=scripted(say("quince")))
    assert BODY in ran.requests[0].system and not ran.requests[0].skill_locations
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True


@pytest.mark.parametrize(
    ("step", "loaded"),
    [
        (READ_SKILL, True),
        (call("read", path="../skills/fruit/SKILL.md"), True),
        (call("bash", command="cat /skills/*/SKILL.md"), True),
        (call("bash", command="ls -l /skills/fruit/SKILL.md"), False),
        (call("read", path="/skills/other/SKILL.md"), False),
    ],
)
def test_loading_the_skill_is_recorded_apart_from_the_score(run, skill, step, loaded):
    ran = run(skill, model=scripted(step, say("quince")))
    assert (ran.code, ran.json("eval-a/grading.json")["skill_loaded"]) == (0, loaded)
    assert f"loaded in {int(loaded)} of 1 trial" in ran.out


@pytest.mark.parametrize(
    "answers",
    [
        [say("quince", "stop_sequence")],
        [say("qui", "pause_turn"), say("nce")],
        [say("qui", "max_tokens"), say("nce")],
        [call("write", stop_reason="max_tokens", path="a", content="half"), say("quince")],
        [
            call("write", stop_reason="schema_enforcement_failed", path="a", content=""),
            say("quince"),
        ],
        [call("bash", "Let me look.", "max_tokens", command="touch a"), say("quince")],
        [Reply([]), say("", "tool_use"), say("quince")],
        [call("bash", "quince", command="true"), Reply([])],
    ],
)
def test_stop_reasons_that_lead_to_a_reply(run, skill, answers):
    ran = run(skill, model=in_order(*answers))
    assert ran.code == 0
    assert (ran.folder / "eval-a/assistant.md").read_text() == "quince\n"
    assert not list((ran.folder / "eval-a/outputs").iterdir())


@pytest.mark.parametrize(
    ("answer", "flags", "reason"),
    [
        (say("quince", "refusal"), [], "refused"),
        (say("quince", "model_context_window_exceeded"), [], "context window"),
        (say("quince", "max_tokens"), [], "output limit"),
        (say("quince", "schema_enforcement_failed"), [], "malformed"),
        (say("quince", "next_years_reason"), [], "next_years_reason"),
        (Reply([]), [], "content missing"),
        (READ_SKILL, ["--max-turns=3"], "3 turns"),
        (stall(), ["--case-timeout=0.3"], "0.3 s"),
        (http_error(500), [], "tried 4 times"),
        (http_error(529), [], "tried 6 times"),
        (http_error(400, message="prompt is too long"), [], "prompt is too long"),
        (cut_stream(), [], "cut or garbled"),
        (garbage(), [], "cut or garbled"),
    ],
)
def test_what_could_not_finish_is_never_a_score(run, skill, answer, flags, reason):
    ran = run(skill, *flags, model=in_order(answer))
    grading = ran.json("eval-a/grading.json")
    assert ran.code == 3
    assert reason in grading["error"] and reason in ran.out
    assert (ran.statuses(), grading["summary"]["pass_rate"]) == (["ungraded"], None)


def test_a_silent_model_is_no_failure_in_the_success_rate(run, skill):
    ran = run(skill, "--case-timeout=0.3", model=in_order(stall()))
    assert ran.json("eval-a/timing.json")["stop_reason"] == "no_answer"
    assert (ran.folder / "per_task.jsonl").read_text() == ""


@pytest.mark.parametrize(
    "fault", [http_error(429), http_error(529), cut_stream(), stream_error(), garbage()]
)
def test_a_passing_fault_is_tried_again(run, skill, fault):
    assert run(skill, model=in_order(fault, say("quince"))).code == 0


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (http_error(401, message=f"bad key {KEY}"), "check ANTHROPIC_API_KEY"),
        (http_error(400, message="Your credit balance is too low"), "quota"),
        (http_error(404), "check the model"),
    ],
)
def test_a_fault_that_every_trial_would_meet_stops_the_run(run, tmp_path, fault, remedy):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=name) for name in "abc"))
    ran = run(skill, "--concurrency=1", model=in_order(say("quince"), fault))
    assert (ran.code, len(ran.requests), ran.statuses()) == (3, 2, ["passed"])
    assert remedy in ran.out and "1 not run" in ran.out
    stored = "".join(path.read_text() for path in ran.folder.rglob("*.json"))
    assert KEY not in ran.out + stored


def test_tokens_and_cost_add_up_and_an_unknown_price_stays_unknown(run, skill):
    cached = Reply(say("quince").blocks, usage={"cache_read_input_tokens": 1000})
    timing = run(skill, model=scripted(READ_SKILL, cached)).json("eval-a/timing.json")
    assert timing["total_tokens"] == 1240
    assert timing["estimated_cost_usd"] == pytest.approx((200 * 2 + 40 * 10 + 1000 * 0.1) / 1e6)
    ran = run(skill, "--model=home-made", model=scripted(cached))
    assert ran.json("eval-a/timing.json")["estimated_cost_usd"] is None
    assert "cost unknown" in ran.out


def test_a_quota_for_the_minute_is_waited_out(run, skill):
    limited = http_error(429, message="Quota exceeded", headers={"retry-after": "0.01"})
    assert run(skill, model=in_order(limited, say("quince"))).code == 0


def test_the_skills_folder_variable_is_filled_in(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body="See ${CLAUDE_SKILL_DIR}/a.md.")
    ran = run(skill, model=scripted(READ_SKILL, say("quince")))
    assert "See /skills/fruit/a.md." in ran.outputs()[0]
    assert ran.json("eval-a/grading.json")["skill_loaded"] is True
