"""How servers of Chat Completions differ from one another."""

import pytest

from skilldesk_grading.core.model import PROVIDERS, ModelChoice
from skilldesk_grading.models.prices import priced
from skilldesk_schemas.results.run import Usage
from tests.grading.models.conftest import MODELS, ask_directly
from tests.support.behaviours import in_order, scripted
from tests.support.model_server import Events, http_error, say
from tests.support.model_wire import chunk
from tests.support.runs import SAYS_QUINCE, case

QUINCE = say("quince")
TWO = [case(SAYS_QUINCE, id=name) for name in "ab"]
A, B = '{"path": "a", "content": "1"}', '{"path": "b", "content": "2"}'


@pytest.fixture
def provider():
    return "openai"


def piece(arguments, name="write", **place):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return chunk(tool_calls=[place | {"function": function}])


DIALECTS = {
    "no ids": [piece(A, index=0), piece(B, index=1)],
    "no indexes": [piece(A[:9], id="x"), piece(A[9:], None), piece(B, id="y")],
    "neither": [piece(A), piece(""), piece(B, None)],
    "one index": [piece(A, index=0, id="x"), piece(B, index=0, id="y")],
    "one index, no ids": [piece(A, index=0), piece(B, index=0)],
    "one id": [piece(A, index=0, id="x"), piece(B, index=1, id="x")],
    "interleaved": [
        piece(A[:9], index=0, id="x"),
        piece(B, index=1, id="y"),
        piece(A[9:], None, index=0),
    ],
    "name repeated": [
        *(piece(part, index=0, id="x") for part in (A[:9], A[9:], "")),
        piece(B, index=1, id="y"),
    ],
    "objects": [piece({"path": p, "content": c}, id=p) for p, c in ("a1", "b2")],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_two_calls_however_they_are_streamed(ask, dialect):
    ran = ask(scripted(Events([*DIALECTS[dialect], chunk("stop")]), QUINCE))
    written = {path.name: path.read_text() for path in (ran.folder / "eval-a/outputs").iterdir()}
    assert (ran.code, written) == (0, {"a": "1", "b": "2"})
    ids = [call["id"] for call in ran.requests[1].sent["messages"][2]["tool_calls"]]
    assert len(ids) == len(set(ids) - {""}) == 2


SIGNED = {"type": "reasoning.text", "index": 0}


@pytest.mark.parametrize(
    ("chunks", "echoed"),
    [
        ([chunk(reasoning="A "), chunk(reasoning="pear?")], {"reasoning": "A pear?"}),
        ([chunk(content="<think>A pear?</th"), chunk(content="ink>\n")], {"content": ""}),
        (
            [
                chunk(reasoning="A ", reasoning_details=[SIGNED | {"text": "A "}]),
                chunk(reasoning="pear?", reasoning_details=[SIGNED | {"text": "pear?"}]),
                chunk(reasoning_details=[SIGNED | {"signature": "s"}]),
            ],
            {"reasoning_details": [SIGNED | {"text": "A pear?", "signature": "s"}]},
        ),
    ],
    ids=["field", "inline", "signed"],
)
def test_reasoning_is_traced_and_sent_back_but_is_not_the_reply(ask, chunks, echoed):
    ran = ask(scripted(Events([*chunks, piece(A), chunk("tool_calls")]), QUINCE))
    assert echoed.items() <= ran.requests[1].sent["messages"][2].items()
    thinking, use = ran.json("eval-a/trace.json")["raw"]["messages"][1]["content"]
    assert (thinking["thinking"], use["type"]) == ("A pear?", "tool_use")


@pytest.mark.parametrize("field", ["stream_options", "max_completion_tokens"])
def test_a_field_that_is_refused_is_left_out_from_then_on(ask, field):
    refusal = http_error(400, message=f"Unrecognized request argument supplied: {field}")
    ran = ask(
        lambda r: refusal if field in r.sent else QUINCE, "--max-output-tokens=900", cases=TWO
    )
    assert (ran.code, [request.body["max_tokens"] for request in ran.requests]) == (0, [900] * 3)
    assert ("usage unknown" in ran.out) == (field == "stream_options")


async def test_off_also_reaches_a_chat_template_unless_that_is_refused(server):
    server.behaviour = in_order(http_error(400, message="Unknown: chat_template_kwargs"), QUINCE)
    assert (await ask_directly(ModelChoice("x", "openai", "off"))).text == "quince"
    sent = [request.sent.get("chat_template_kwargs") for request in server.requests]
    assert sent == [{"enable_thinking": False}, None]


def test_a_limit_that_is_ignored_is_sent_by_its_older_name(ask):
    first, second = ask(scripted(QUINCE), "--max-output-tokens=5", cases=TWO).requests
    assert (first.sent["max_completion_tokens"], second.sent["max_tokens"]) == (5, 5)
    assert "max_tokens" not in first.sent


def test_no_limit_is_sent_until_the_servers_own_cuts_a_reply(ask):
    ran = ask(in_order(say("qui", "max_tokens"), say("nce")))
    assert [request.body["max_tokens"] for request in ran.requests] == [None, 32_000]


@pytest.mark.parametrize(
    ("events", "requests", "said"),
    [
        ([{"error": {"code": 429, "message": "Slow down"}}], 6, "Slow down"),
        ([{"error": {"code": 400, "message": "Too long"}}], 1, "Too long"),
        ([{"error": {"code": 402, "message": "No credits"}}], 1, "quota"),
        ([{"error": "The runner died"}], 4, "The runner died"),
        ([chunk("error", content="qui")], 4, "cut or garbled"),
        ([chunk(content="qui"), "[DONE]"], 4, "cut or garbled"),
        ([chunk("content_filter")], 1, "refused"),
        ([chunk("stop", refusal="Not this")], 1, "refused to go on (Not this)"),
    ],
)
def test_what_goes_wrong_inside_a_stream(ask, events, requests, said):
    ran = ask(in_order(Events(events)))
    assert (ran.code, len(ran.requests)) == (3, requests)
    assert said in ran.json("eval-a/grading.json")["error"]


def test_a_cost_that_the_server_names_is_taken(ask):
    usage = {"usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.5}, "choices": None}
    ran = ask(in_order(Events([chunk("stop", content="quince"), usage])), "--model=home-made")
    assert ran.json("eval-a/timing.json")["estimated_cost_usd"] == 0.5


def test_a_known_host_has_its_own_prices():
    model, million = "anthropic/claude-haiku-4.5", Usage(output_tokens=1_000_000)
    routed = ModelChoice(model, "openai", base_url="https://openrouter.ai/api/v1")
    assert priced(million, routed).cost_usd == 5
    assert priced(million, ModelChoice(model, "openai")).cost_usd is None


@pytest.mark.parametrize("name", PROVIDERS)
def test_every_provider_has_prices(name):
    model = ModelChoice((MODELS | {"gemini": "gemini-2.5-pro"})[name], name)
    assert priced(Usage(1000, 1000), model).cost_usd > 0


def test_a_base_url_without_v1_says_so(ask, server):
    ran = ask(scripted(QUINCE), "--base-url", server.url)
    assert ran.code == 3 and "ends in /v1" in " ".join(ran.out.split())
