"""What every provider must do, through its real SDK over real HTTP."""

import subprocess
import sys
from dataclasses import replace

import pytest

from skilldesk_grading.core.errors import FatalError, Unavailable
from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.models.client import require_credentials
from tests.grading.models.conftest import MODELS, ask_directly
from tests.support.behaviours import greeter, in_order, scripted, verdicts
from tests.support.model_server import (
    KEYS,
    Reply,
    call,
    cut_stream,
    drip,
    garbage,
    http_error,
    say,
    stall_midway,
    stream_error,
)
from tests.support.runs import SAYS_QUINCE, case, copy_example

QUINCE = say("quince")
READ_SKILL = call("read", path="/skills/fruit/SKILL.md")
JUDGED = [case("Names a fruit")]
THREE = [case(SAYS_QUINCE, id=name) for name in "abc"]
# Dollars for a million tokens of input, output and cached input, and the context window.
LISTED = {
    "anthropic": (2, 10, 0.1, 1_000_000),
    "openai": (1.25, 10, 0.125, 400_000),
    "bedrock": (2.2, 11, 0.11, 1_000_000),
    "vertex": (1, 5, 0.1, 200_000),
}


def stored(ran):
    files = (path for path in ran.folder.rglob("*") if path.is_file())
    return ran.out + ran.err + "".join(path.read_text() for path in files)


def error_of(ran):
    return ran.json("eval-a/grading.json")["error"]


def test_the_example_passes_with_tools_and_a_judge(ask, provider, tmp_path):
    ran = ask(greeter, "--case=ada", path=copy_example("hello-world", tmp_path))
    assert (ran.code, ran.statuses("eval-ada")) == (0, ["passed"] * 3)
    assert {(r.provider, r.body["model"]) for r in ran.requests} == {(provider, MODELS[provider])}
    assert all(request.body["stream"] for request in ran.requests)
    assert ran.requests[-1].body["output_config"]["format"]["schema"]["required"] == ["results"]
    timing = ran.json("eval-ada/timing.json")
    assert timing["model"] == {"provider": provider, "id": MODELS[provider]}
    assert timing["stop_reason"] == ("stop" if provider == "openai" else "end_turn")
    assert "dummy-" not in stored(ran)


def test_thinking_and_parallel_calls_go_back_and_the_trace_has_one_shape(ask):
    thought = {"type": "thinking", "thinking": "Two files.", "signature": ""}
    writes = [call("write", path=name, content="é\n").blocks[0] for name in "ab"]
    blocks = [thought, *say("Writing.").blocks, *writes]
    ran = ask(scripted(Reply(blocks, "tool_use"), QUINCE))
    _, ours, results = ran.requests[1].body["messages"]
    assert [{"signature": ""} | ours["content"][0], *ours["content"][1:]] == blocks
    assert [block["tool_use_id"] for block in results["content"]] == [w["id"] for w in writes]
    assert (ran.folder / "eval-a/outputs/b").read_text() == "é\n"
    messages = ran.json("eval-a/trace.json")["raw"]["messages"]
    assert messages[1] == {"role": "assistant", "content": blocks}
    assert [block["type"] for block in messages[2]["content"]] == ["tool_result"] * 2
    assert "cache_control" not in str(messages)


def test_malformed_arguments_are_an_answer_for_the_model(ask):
    broken = Reply([READ_SKILL.blocks[0] | {"input": '{"path": "/ski'}], "tool_use")
    ran = ask(scripted(broken, QUINCE))
    assert ran.code == 0 and "takes these arguments" in ran.requests[1].tool_results[0]
    assert ran.json("eval-a/trace.json")["raw"]["calls"][0]["input"] == '{"path": "/ski'


def test_usage_prices_and_the_context_window(ask, provider):
    cached = replace(QUINCE, usage={"cache_read_input_tokens": 1000})
    timing = ask(scripted(READ_SKILL, cached)).json("eval-a/timing.json")
    counts = timing["token_usage"]
    assert (counts["input_tokens"], counts["cache_read_tokens"]) == (200, 1000)
    fresh, output, read, window = LISTED[provider]
    cost = (200 * fresh + 40 * output + 1000 * read) / 1e6
    assert timing["estimated_cost_usd"] == pytest.approx(cost)
    assert (timing["total_tokens"], timing["context_window_tokens"]) == (1240, window)


def test_any_name_is_sent_as_it_is_and_its_price_is_unknown(ask):
    ran = ask(scripted(QUINCE), "--model", "me/home-made:7b")
    assert ran.requests[0].body["model"] == "me/home-made:7b"
    assert ran.code == 0 and "120 tokens, cost unknown" in ran.out


def test_usage_that_is_not_reported_is_unknown_and_not_zero(ask, skilldesk):
    ran = ask(scripted(replace(QUINCE, counted=False)))
    timing = ran.json("eval-a/timing.json")
    assert (ran.code, timing["total_tokens"], timing["estimated_cost_usd"]) == (0, None, None)
    assert skilldesk("report", ran.folder).code == 0
    shown = ran.out + (ran.folder / "report.html").read_text()
    assert "usage unknown" in ran.out and "0 tokens" not in shown and "$0" not in shown


def test_json_has_null_for_what_is_unknown_and_a_known_part_is_not_the_whole(ask):
    silent = replace(QUINCE, counted=False)
    assert '"totalTokens": null' in ask(scripted(silent), "--json").out
    ran = ask(scripted(READ_SKILL, silent))
    assert "120 tokens, cost unknown, and calls whose usage is unknown" in ran.out
    assert (
        "no usage, so a cap cannot hold"
        in ask(scripted(silent), "--max-tokens=900", cases=THREE).out
    )


def test_a_cap_holds(ask):
    ran = ask(scripted(QUINCE), "--max-tokens=300", cases=THREE)
    assert (ran.code, len(ran.requests)) == (3, 2) and "240 tokens" in ran.out


def test_broken_streams_count_for_the_cap_and_the_spend(ask, provider):
    cases = [case(SAYS_QUINCE, id=n, prompt="word " * 4000) for n in range(12)]
    ran = ask(in_order(cut_stream(input_tokens=5000)), "--max-tokens=6000", cases=cases)
    assert (ran.code, len(ran.requests)) == (3, 1)
    # Chat Completions names its usage only at the end, so there the cap holds by an estimate.
    assert ("usage unknown" if provider == "openai" else "5,001 tokens") in ran.out


@pytest.mark.parametrize(
    "fault",
    [http_error(429), http_error(500), cut_stream(), stream_error(), garbage()],
    ids=["429", "500", "cut", "event", "garbage"],
)
def test_a_passing_fault_is_tried_again(ask, fault):
    ran = ask(in_order(fault, QUINCE))
    assert (ran.code, len(ran.requests)) == (0, 2)


@pytest.mark.parametrize(
    ("fault", "said"), [(http_error(500), "4 times"), (stream_error(), "6 times")]
)
def test_a_lasting_fault_is_no_score(ask, fault, said):
    ran = ask(in_order(fault))
    assert (ran.code, ran.statuses()) == (3, ["ungraded"])
    assert said in error_of(ran) and "The test asked for this error" in error_of(ran)


def test_a_refused_key_stops_the_run_and_is_not_quoted(ask, provider):
    ran = ask(lambda r: http_error(401, message=f"bad: {r.headers['authorization']}"), cases=THREE)
    assert (ran.code, len(ran.requests)) == (3, 2 if provider == "vertex" else 1)
    assert PROVIDERS[provider].key in ran.out and "${key}" in ran.out
    assert "dummy-" not in stored(ran)


def test_a_key_follows_no_redirect(ask, server):
    ran = ask(in_order(http_error(307, headers={"location": f"{server.url}/v1/messages"})))
    assert (ran.code, len(ran.requests)) == (3, 1) and "redirects" in ran.out


@pytest.mark.parametrize(
    "answers",
    [
        [say("qui", "max_tokens"), say("nce")],
        [call("write", stop_reason="max_tokens", path="a", content="half"), QUINCE],
        [replace(READ_SKILL, stop_reason="end_turn"), QUINCE],
        [Reply([]), QUINCE],
    ],
    ids=["cut text", "cut call", "done with a call", "empty"],
)
def test_stop_reasons_that_lead_to_a_reply(ask, answers):
    ran = ask(in_order(*answers))
    assert (ran.code, (ran.folder / "eval-a/assistant.md").read_text()) == (0, "quince\n")
    assert not list((ran.folder / "eval-a/outputs").iterdir())


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (Reply([], "refusal", explanation="It is about locks"), "go on (It is about locks)"),
        (say("quince", "model_context_window_exceeded"), "context window"),
        (say("quince", "next_years_reason"), "next_years_reason"),
    ],
    ids=["refusal", "context", "unknown"],
)
def test_stop_reasons_that_end_the_trial(ask, answer, said):
    ran = ask(in_order(answer))
    assert (ran.code, len(ran.requests)) == (3, 1) and said in error_of(ran)


def test_a_server_that_refuses_a_schema_is_asked_without_from_then_on(ask):
    def judge(request):
        return http_error(400) if "output_config" in request.body else verdicts(True)

    ran = ask(scripted(QUINCE, judge=judge), cases=[*JUDGED, case("Is ripe", id="b")])
    asked = ["output_config" in request.body for request in ran.requests if request.is_judge]
    assert (ran.code, asked) == (0, [True, False, False])


def test_a_judge_that_never_ends_has_a_deadline_and_the_work_is_kept(ask):
    ran = ask(scripted(QUINCE, judge=lambda _: drip()), "--case-timeout=1.5", cases=JUDGED)
    assert (ran.code, ran.statuses()) == (3, ["ungraded"])
    assert "not done after 1.5 s" in ran.verdicts()[0]["evidence"]
    assert (ran.folder / "eval-a/assistant.md").read_text() == "quince\n"


def test_silence_lasts_as_long_as_the_trial_allows(ask):
    def silent(request):
        assert request.headers.get("x-stainless-read-timeout", "None") == "None"
        return stall_midway()

    ran = ask(silent, "--case-timeout=1")
    assert len(ran.requests) == 1 and "not done after 1 s" in error_of(ran)


def test_a_limit_that_is_set_is_sent_and_never_raised(ask):
    behaviour = in_order(say("qui", "max_tokens"), say("nce"), verdicts(True))
    ran = ask(behaviour, "--max-output-tokens=900", cases=JUDGED)
    assert (ran.code, [request.body["max_tokens"] for request in ran.requests]) == (0, [900] * 3)


def test_a_model_that_thinks_at_length_gets_room(ask):
    def thinker(request):
        fits = (request.body["max_tokens"] or 1_000_000) > 100_000
        return QUINCE if fits else Reply([{"type": "thinking", "thinking": "Hm"}], "max_tokens")

    assert ask(thinker).code == 0


def test_a_size_that_is_refused_is_fitted_once(ask):
    def small(request):
        if (size := request.body["max_tokens"] or 100_000) > 8192:
            return http_error(400, message=f"max_tokens: {size} > 8192, which is the maximum")
        return QUINCE

    ran = ask(small, cases=THREE)
    sizes = [request.body["max_tokens"] for request in ran.requests]
    assert (ran.code, sizes[1:]) == (0, [32_000, 16_000, 8000, 8000, 8000])


@pytest.mark.parametrize("effort", ["off", "minimal", "high"])
async def test_an_effort_is_sent_in_the_providers_words(server, provider, effort):
    server.behaviour = lambda _: QUINCE
    await ask_directly(ModelChoice("x", provider, effort))
    sent = server.requests[0].sent
    if provider == "openai":
        assert sent["reasoning_effort"] == {"off": "none"}.get(effort, effort)
    else:
        level = {"off": None, "minimal": "low"}.get(effort, effort)
        assert sent.get("output_config", {}).get("effort") == level
        assert sent.get("thinking") == (None if level else {"type": "disabled"})


async def test_an_effort_that_is_refused_stops_the_run(server, provider):
    server.behaviour = lambda _: http_error(400, message="This model does not support effort")
    with pytest.raises(FatalError, match="does not take the effort `max`"):
        await ask_directly(ModelChoice("x", provider, "max"))


def test_the_judge_may_be_on_another_provider_and_each_gets_its_own_key(ask, provider):
    names = list(MODELS)
    other = names[names.index(provider) - 1]
    flags = "--judge-provider", other, "--judge-model", MODELS[other]
    ran = ask(scripted(QUINCE, judge=lambda _: verdicts(True)), *flags, cases=JUDGED)
    assert (ran.code, [request.provider for request in ran.requests]) == (0, [provider, other])
    for request in ran.requests:
        keys = {name for name, key in KEYS.items() if key in str(request.headers)}
        assert keys == {request.provider} - {"vertex"}


def test_a_missing_key_names_its_variable(ask, provider, monkeypatch):
    key = PROVIDERS[provider].key
    monkeypatch.delenv(key)
    ran = ask(scripted(QUINCE))
    assert (ran.code, ran.requests, ran.folder) == (3, [], None) and key in ran.err
    with pytest.raises(Unavailable) as raised:
        require_credentials(ModelChoice("x", provider))
    assert raised.value.remedy == (key,)


@pytest.mark.parametrize(("provider", "module"), [("bedrock", "boto3"), ("vertex", "google.auth")])
def test_a_missing_extra_gives_the_install_command(ask, provider, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    ran = ask(scripted(QUINCE))
    assert ran.code == 3 and f"pipx install --force '.[{provider}]'" in ran.err


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_only_the_sdk_in_use_is_imported(provider):
    show = "print(sorted({'anthropic', 'openai', 'boto3', 'google.auth'} & set(sys.modules)))"
    code = f"import sys, skilldesk_grading.models.client as c; {show}"
    code += f"; c.preload({provider!r}); {show}"
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert lines == ["[]", str([provider])]
