"""The real agent clients, started from lenses."""

import json
import os
import re

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.support.behaviours import verdicts
from tests.support.lsp import start_editor, until
from tests.support.model_server import KEYS, ModelServer, call, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill

QUERIES = json.dumps([{"query": "A fruit?", "should_trigger": True}])


def obedient(request):
    """Knows the fruit only once Claude Code or Codex has sent the skill's text."""
    sent = json.dumps(request.sent)
    if request.is_judge:
        return verdicts(True)
    if BODY in sent:
        return say("quince")
    if "- fruit:" not in sent:
        return say("A pear.")
    if request.provider == "anthropic":
        return call("Skill", skill="fruit")
    return call("exec_command", cmd="cat ~/.agents/skills/fruit/SKILL.md")


@pytest.mark.parametrize(
    ("agent", "root", "model_name"), [("claude-code", "", ""), ("codex", "/v1", "gpt-5.5")]
)
async def test_each_lens(tmp_path, install_client, monkeypatch, agent, root, model_name):
    install_client(agent)
    monkeypatch.setenv("OPENAI_API_KEY", KEYS["openai"])
    files = {"evals/trigger-evals.json": QUERIES}
    skill = make_skill(tmp_path, case(SAYS_QUINCE, "Is a fruit"), files=files)
    refusing = True
    with ModelServer(lambda request: http_error(401) if refusing else obedient(request)) as model:
        settings = {"agent": agent, "baseUrl": model.url + root, "model": model_name, "trials": 1}
        async with start_editor(section=settings) as editor:

            async def click(buffer, command, exit_code=0):
                answer = await editor.click(await until(lambda: buffer.lens(command)))
                assert answer["exitCode"] == exit_code, answer
                return await buffer.summaries()

            evals = editor.open(skill / "evals/evals.json")
            await click(evals, "skilldesk.compare", 3)
            refusing = False
            lenses = await click(evals, "skilldesk.resume")
            [record] = (json.loads(path.read_text()) for path in skill.rglob("run.json"))
            credit = f"by {agent} {record['agent_version']}, {record['model']}"
            assert re.fullmatch(r"[\d.]+", record["agent_version"])
            assert len(lenses) == 2
            assert all(re.fullmatch(rf"2/2 passed · delta \+50% .* · {credit}", x) for x in lenses)

            asked = len(model.requests)
            evals.replace("Is a fruit", "Is ripe")
            assert (await click(evals, "skilldesk.regrade"))[0].endswith(credit)
            assert {request.is_judge for request in model.requests[asked:]} == {True}

            queries = editor.open(skill / "evals/trigger-evals.json")
            assert (await click(queries, "skilldesk.triggers"))[0].endswith(credit)
            assert credit in (await queries.hints())[0].tooltip

    assert {request.provider == "anthropic" for request in model.requests} == {not root}


async def test_finding_clients_starts_none_and_skips_relative_folders(tmp_path, monkeypatch):
    for program in (tmp_path / "bin/codex", tmp_path / "relative/claude"):
        program.parent.mkdir()
        program.write_text(f"#!/bin/sh\ntouch {tmp_path}/started\n")
        program.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"relative:{tmp_path / 'bin'}:{os.environ['PATH']}")
    async with start_editor(root=tmp_path, section={"agent": "codex"}) as editor:
        await editor.open(make_skill(tmp_path, case(SAYS_QUINCE)) / "SKILL.md").lenses()
        clients = await editor.client.protocol.send_request_async("skilldesk/clients", {})
    assert {c["agent"]: c["path"] for c in clients if c["path"]} == {
        "codex": str(tmp_path / "bin/codex")
    }
    assert [c["agent"] for c in clients if c["signsIn"]] == ["claude-code", "codex"]
    assert not (tmp_path / "started").exists()


async def test_a_retry_runs_only_the_cases_that_it_names(tmp_path):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, id=name) for name in "abc"))
    retry = {"command": "skilldesk.run", "uri": (skill / "SKILL.md").as_uri(), "cases": ["a", "c"]}
    with ModelServer(lambda _: say("quince")) as model:
        async with start_editor(section={"baseUrl": model.url, "sandbox": "files"}) as editor:
            send = editor.client.protocol.send_request_async
            for bad in ({}, retry | {"command": "other"}, retry | {"cases": "a"}):
                with pytest.raises(JsonRpcInvalidParams):
                    await send("skilldesk/retry", bad)
            await send("skilldesk/retry", retry)
    assert sorted(path.name for path in skill.glob("evals-runs/*/eval-*")) == ["eval-a", "eval-c"]
