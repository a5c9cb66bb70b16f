"""Repeats, baselines, regrading, resuming and reports, from the editor and with real runs."""

import itertools
import json
import subprocess
from pathlib import Path

from pygls.uris import to_fs_path

from tests.server.lsp.conftest import SKILL
from tests.server.lsp.test_runs import EVAL, labels, obedient, settings
from tests.support.lsp import capabilities, start_editor
from tests.support.model_server import ModelServer, call, say


async def test_regrade_every_run_on_show_without_the_agent_then_report(evals_path):
    with ModelServer(obedient) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            assert not await buffer.lens("skilldesk.regrade")
            assert not await buffer.lens("skilldesk.report")
            refused = await editor.execute("skilldesk.regrade", {"uri": buffer.uri})
            assert (refused["exitCode"], "run it first" in refused["message"]) == (2, True)
            assert await editor.execute("skilldesk.report", {"uri": buffer.uri}) is None

            first = await editor.click(await buffer.lens("skilldesk.run", "1"))
            assert await buffer.action(4, "Regrade case 1")
            assert not await buffer.lens("skilldesk.regrade", "two")
            second = await editor.click(await buffer.lens("skilldesk.run", "two"))
            asked = len(model.requests)

            buffer.replace("farewell.txt", "greeting.txt")
            answer = await editor.click(await buffer.lens("skilldesk.regrade"))
            assert answer["exitCode"] == 0, answer
            assert sorted(answer["runs"]) == first["runs"] + second["runs"]
            assert await buffer.summaries() == ["4/4 passed", "3/3 passed", "1/1 passed"]
            assert await buffer.diagnostics(EVAL) == []
            assert len(model.requests) == asked

            answer = await editor.click(await buffer.lens("skilldesk.report"))
            [shown] = editor.client.shown_documents
            assert (shown.uri, shown.external) == (answer["uri"], True)
            report = Path(to_fs_path(shown.uri))
            assert report.parent == Path(second["runs"][0])
            assert "greeting.txt" in report.read_text()

    async with start_editor(capabilities()) as plain:
        await plain.execute("skilldesk.report", {"uri": evals_path.as_uri(), "case": 1})
        assert plain.messages == [f"Open the report in a browser: {first['runs'][0]}/report.html"]


async def test_trials_show_flakiness_loading_and_a_reused_baseline(evals_path):
    starts = itertools.count()

    def moody(request):
        if request.skill_locations and request.turn == 0 and next(starts) % 3 == 0:
            return call("write", path="greeting.txt", content="Hi")
        if request.tool_results and request.tool_results[0].startswith("Wrote"):
            return say("Done")
        return obedient(request)

    with ModelServer(moody) as model:
        async with start_editor(options=settings(model) | {"trials": 3}) as editor:
            buffer = editor.open(evals_path)
            await editor.click(await buffer.lens("skilldesk.compare", "1"))
            assert list((await labels(buffer)).values()) == [
                "✓ 3/3 · without ✓ 3/3",
                "✗ 2/3 flaky · without ✗ 0/3",
                "✗ 0/3 · without ✗ 0/3",
            ]
            score, delta, loading = (await buffer.summaries())[1].split(" · ")
            assert (score, loading) == ("5/9 passed", "skill loaded in 2 of 3 trials")
            assert delta == "delta +22% (inconclusive)"

            await editor.click(await buffer.lens("skilldesk.compare", "1"))
            assert "baseline reused" in (await buffer.summaries())[1]
            assert "(reused from " in (await buffer.hints())[0].tooltip


async def test_compare_with_a_git_ref(skill, evals_path):
    (skill / "SKILL.md").write_text(SKILL.replace("Ahoy", "Hullo"))
    git = ["git", "-C", skill, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in ("init -q", "add .", "commit -qm old", "tag v1"):
        subprocess.run([*git, *words.split()], check=True)
    (skill / "SKILL.md").write_text(SKILL)
    with ModelServer(obedient) as model:
        async with start_editor(options=settings(model) | {"baseline": "v1"}) as editor:
            buffer = editor.open(evals_path)
            await editor.click(await buffer.lens("skilldesk.compare", "1"))
            hints = await labels(buffer)
            assert (hints[8], hints[9]) == (
                "✓ passed · at v1 ✓",
                "✓ passed · at v1 ✗",
            )
            assert "delta +33% vs v1 (" in (await buffer.summaries())[1]
            await editor.click(await buffer.lens("skilldesk.run", "1"))
            assert (await buffer.summaries())[1] == "2/3 passed"


async def test_a_run_that_the_cap_stopped_is_resumed(evals_path):
    with ModelServer(obedient) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            editor.push_settings({"skilldesk": {"maxCost": 0.000001, "trials": 2}})
            stopped = await editor.click(await buffer.lens("skilldesk.run"))
            assert stopped["exitCode"] == 3, stopped
            assert "skilldesk.maxCost" in editor.messages[-1]

            editor.push_settings({"skilldesk": {}})
            resumed = await editor.click(await buffer.lens("skilldesk.resume"))
            assert (resumed["exitCode"], resumed["runs"]) == (1, stopped["runs"]), resumed
            assert (await buffer.summaries())[0] == "6/8 passed · skill loaded in 4 of 4 trials"
            assert not await buffer.lens("skilldesk.resume")
            again = await editor.execute("skilldesk.resume", {"uri": buffer.uri})
            assert again["exitCode"] == 2


QUERIES = [
    {"query": "Greet Ada", "should_trigger": True},
    {"query": "Say hello", "should_trigger": True},
    {"query": "Add two numbers", "should_trigger": False},
]


def literal(request):
    wanted = request.prompt.startswith("Greet")
    return call("read", path=request.skill_locations[0]) if wanted else say("No need")


async def test_trigger_queries(skill):
    path = skill / "evals" / "trigger-evals.json"
    path.write_text("[\n" + ",\n".join(map(json.dumps, QUERIES)) + "\n]\n")
    with ModelServer(literal) as model:
        options = settings(model) | {"trials": 2, "judgeModel": "unused", "baseline": "unused"}
        async with start_editor(options=options) as editor:
            buffer = editor.open(path)
            assert not await buffer.lens("skilldesk.run")
            assert await buffer.action(2, "Test query 2")
            answer = await editor.click(await buffer.lens("skilldesk.triggers", "1"))
            assert answer["exitCode"] == 0, answer
            assert await labels(buffer) == {1: "✓ triggered 2/2"}

            editor.push_settings({"skilldesk": {"maxCost": 0.000001}})
            await editor.click(await buffer.lens("skilldesk.triggers"))
            editor.push_settings({"skilldesk": {}})
            resumed = await editor.click(await buffer.lens("skilldesk.resume"))
            assert resumed["exitCode"] == 1, resumed
            hints = ["✓ triggered 2/2", "✗ triggered 0/2", "✓ triggered 0/2"]
            assert list((await labels(buffer)).values()) == hints
            fresh = ["2/3 passed · precision 100% · recall 50%"]
            assert await buffer.summaries() == fresh
            [miss] = await buffer.diagnostics(EVAL)
            assert miss.range.start.line == buffer.line_of("Say hello")
            assert miss.message == "This should load the skill, and did in 0 of 2 trials"
            assert (await editor.click(await buffer.lens("skilldesk.report")))["uri"]

            page = editor.open(skill / "SKILL.md")
            page.replace("Writes a greeting", "Writes a hello")
            assert (await buffer.summaries())[0] == f"{fresh[0]} · stale: skill changed"
            page.type(SKILL)
            buffer.type(json.dumps(QUERIES[::-1]))
            assert [hint.label for hint in await buffer.hints()] == hints[::-1]
            buffer.replace("Say hello", "Say hallo")
            assert (await buffer.hints())[1].label == "✗ triggered 0/2 · stale"
            assert (await buffer.summaries())[0] == f"{fresh[0]} · stale: query changed"
