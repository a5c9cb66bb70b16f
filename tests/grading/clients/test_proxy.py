"""The proxy over real HTTP, and sessions whose client misbehaves."""

import asyncio
import json
import os
import socket

import httpx2
import pytest

from skilldesk_grading.core.errors import FatalError, OverBudget, TrialError, Unavailable
from skilldesk_grading.core.model import ModelChoice
from skilldesk_grading.models import exchange
from skilldesk_grading.models.budget import Budget
from skilldesk_grading.models.client import Models
from skilldesk_grading.models.proxy import Proxy
from skilldesk_grading.sandbox.ports import serving
from skilldesk_schemas.results.run import Usage
from tests.support.behaviours import in_order
from tests.support.model_server import (
    KEYS,
    ModelServer,
    Reply,
    cut_stream,
    http_error,
    say,
    stream_error,
)
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

BODY = {
    "model": "claude-sonnet-5-5",
    "max_tokens": 9,
    "stream": True,
    "messages": [{"role": "user", "content": "Hi"}],
    "tools": [{"name": "Bash"}],
}


class Behind:
    """Asks through a proxy. `ask` gives the response, or the error that would end the trial."""

    def __init__(self, server, budget):
        model = ModelChoice("", base_url=server.url, client="claude-code")
        self.models, self.used, self.waits, self.errors = Models(budget), [], [], asyncio.Queue()
        heard = self.used.append, self.waits.append, self.errors.put_nowait
        self.proxy = Proxy(model, self.models.upstream(model), lambda _: None, *heard)

    async def ask(self, path="/v1/messages", key=None, method="POST", body=BODY):
        listener = socket.create_server(("127.0.0.1", 0))
        url, headers = (
            self.proxy.url(listener.getsockname()[1]),
            {"x-api-key": key or self.proxy.key},
        )
        async with serving(listener, self.proxy.serve), httpx2.AsyncClient(timeout=60) as http:
            asking = asyncio.create_task(
                http.request(method, url + path, json=body, headers=headers)
            )
            failing = asyncio.create_task(self.errors.get())
            await asyncio.wait([asking, failing], return_when="FIRST_COMPLETED")
            await asyncio.sleep(0)
            done, other = (failing, asking) if failing.done() else (asking, failing)
            other.cancel()
        return done.exception() or done.result()


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["anthropic"])
    monkeypatch.setattr(exchange, "FIRST_WAIT_S", 0.001)


async def test_only_model_routes_with_the_placeholder_are_forwarded():
    with ModelServer(lambda _: say("Hello")) as server:
        behind = Behind(server, Budget())
        for path in ("/v1/files", "/v1/messages/batches", "/v1/messages?x=1", "/v1/oauth/token"):
            assert (await behind.ask(path)).status_code == 404
        assert (await behind.ask(method="DELETE")).status_code == 404
        assert (await behind.ask(key="another")).status_code == 401
        assert (await behind.ask(body=[])).status_code == 400
        assert server.requests == []
        assert "message_stop" in (await behind.ask("/v1/messages?beta=true")).text
    [request] = server.requests
    assert request.headers.get_all("x-api-key") == [KEYS["anthropic"]]
    assert behind.proxy.key not in str(request.headers)


@pytest.mark.parametrize("stream", [True, False])
async def test_usage_is_exact_and_the_cap_holds(stream):
    reply = Reply(say("Hello").blocks, usage={"cache_read_input_tokens": 7})
    with ModelServer(lambda _: reply) as server:
        behind = Behind(server, Budget(max_tokens=300))
        answers = [await behind.ask(body=BODY | {"stream": stream}) for _ in range(3)]
    assert isinstance(answers[2], OverBudget) and len(server.requests) == 2
    assert behind.used == [Usage(100, 20, 7, 0, pytest.approx(0.0004, rel=0.01))] * 2


async def test_a_model_without_a_price_ends_a_run_with_a_cap_on_cost():
    with ModelServer(lambda _: say("Hello")) as server:
        behind = Behind(server, Budget(max_cost=1))
        await behind.ask(body=BODY | {"model": "home-made"})
        assert isinstance(await behind.ask(), OverBudget)


async def test_a_busy_server_is_waited_for_and_a_cut_reply_is_counted():
    answers = http_error(429), say("Hello"), cut_stream(input_tokens=5000)
    with ModelServer(in_order(*answers)) as server:
        behind = Behind(server, Budget())
        assert (await behind.ask()).status_code == 200 and behind.waits
        assert isinstance(await behind.ask(), httpx2.RemoteProtocolError)
    assert [usage.input_tokens for usage in behind.used] == [100, 5000]


@pytest.mark.parametrize("failure", [cut_stream(), stream_error()])
async def test_replies_that_keep_breaking_are_an_outage(failure):
    with ModelServer(lambda _: failure) as server:
        behind = Behind(server, Budget())
        *earlier, last = [await behind.ask() for _ in range(4)]
    assert not any(isinstance(answer, TrialError) for answer in earlier)
    assert "broke off 4 times" in str(last) and len(behind.waits) >= 4


async def test_a_refusal_never_shows_the_key():
    quoting = f"Bad request from {KEYS['anthropic']}"
    with ModelServer(
        in_order(http_error(400, message=quoting), http_error(401, message=quoting))
    ) as server:
        behind = Behind(server, Budget())
        passed_on, fatal = await behind.ask(), await behind.ask()
    assert passed_on.status_code == 400 and isinstance(fatal, FatalError)
    assert "Bad request" in passed_on.text and KEYS["anthropic"] not in passed_on.text + str(fatal)


def test_a_subscriptions_token_is_never_passed_on(run, tmp_path, monkeypatch, stand_in):
    stand_in("")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-oat01-decoy")
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--agent=claude-code")
    assert (ran.code, ran.folder) == (3, None) and "subscription" in ran.err


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A `claude` that asks once, prints the given events, and exits with 0."""

    def install(events):
        body = json.dumps(BODY | {"system": "- fruit: Names a fruit."})
        script = f"""#!/bin/bash
[[ $1 == --version ]] && echo 9.9.9 && exit
body='{body}'; exec 3<>/dev/tcp/127.0.0.1/${{ANTHROPIC_BASE_URL##*:}}
printf 'POST /v1/messages HTTP/1.1\\r\\nhost: a\\r\\nx-api-key: %s\\r\\n' $ANTHROPIC_API_KEY >&3
printf 'content-length: %s\\r\\n\\r\\n%s' ${{#body}} "$body" >&3; cat <&3 >/dev/null
echo '{events}'
"""
        write_files(tmp_path, {"bin/claude": script})
        (tmp_path / "bin/claude").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    return install


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ('{"type": "assistant", "content": []}', "cannot read its events"),
        ('{"type": "result", "is_er', "cannot read its events"),
        ('{"type": "finished"}', "before its events said that it was done"),
        (
            '{"type": "result", "is_error": false, "permission_denials": [{"tool_name": "Write"}]}',
            "refused permission to use Write",
        ),
        (
            '{"type": "result", "subtype": "success", "is_error": true, "result": "API Error"}',
            "API Error",
        ),
    ],
)
def test_a_stream_that_shows_no_finished_work_is_an_error(run, tmp_path, stand_in, events, said):
    stand_in(events)
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    ran = run(skill, "--agent=claude-code", model=lambda _: say("Hello"))
    error = ran.json("eval-a/grading.json")["error"]
    assert (ran.code, ran.statuses()) == (3, ["ungraded"])
    assert error.startswith("Claude Code 9.9.9: ") and said in error


async def test_a_key_that_a_stream_quotes_is_hidden(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "a-key-as-long-as-real-ones-are")
    with ModelServer(lambda _: stream_error(f"refused {key}")) as server:
        behind = Behind(server, Budget())
        assert "refused ${key}" in (await behind.ask()).text
    assert behind.proxy.ended_broken


@pytest.mark.parametrize("url", ["http://127.0.0.1:port", "http://[::1"])
def test_a_malformed_base_url_is_refused(url, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    with pytest.raises(Unavailable, match="ANTHROPIC_BASE_URL"):
        Models(Budget()).upstream(ModelChoice("", client="claude-code"))
