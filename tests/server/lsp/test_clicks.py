"""One click after another. A runner serves many, and must carry nothing from one to the next."""

import os
import signal
from pathlib import Path

import pytest

from tests.server.lsp.conftest import SKILL
from tests.server.lsp.test_faults import descendants, read
from tests.server.lsp.test_runs import obedient, settings
from tests.server.lsp.test_tasks import BUBBLEWRAP, make_task
from tests.support.behaviours import verdicts
from tests.support.lsp import capabilities, start_editor, until
from tests.support.model_server import ModelServer, say, stall
from tests.support.runs import case, make_skill


def runners(editor):
    below = descendants(editor.client._server.pid)
    return [pid for pid in below if "skilldesk_server.runner" in read(pid, "cmdline")]


async def test_a_runner_sees_what_changed_since_its_last_run(skill, evals_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    skill_path = skill / "SKILL.md"

    async def click(path=evals_path):
        answer = await editor.execute("skilldesk.run", {"uri": path.as_uri(), "case": "two"})
        assert answer["exitCode"] == 0, answer
        [greeting] = Path(answer["runs"][0]).rglob("greeting.txt")
        return greeting.read_text()

    with ModelServer(obedient) as model, ModelServer(obedient) as other:
        can = capabilities()  # So settings are pushed, and apply before the next click.
        async with start_editor(can, options=settings(model), root=skill.parent) as editor:
            assert await click() == "Ahoy"
            first = runners(editor)[0]

            skill_path.write_text(SKILL.replace("Ahoy", "Hola"))
            assert await click() == "Hola"
            buffer = editor.open(skill_path)
            buffer.replace("Hola", "Ciao")
            assert await click() == "Ciao"
            buffer.close()
            assert await click() == "Hola"

            (skill / "skilldesk.toml").write_text('model = "ours"\n')
            await click()
            assert model.requests[-1].body["model"] == "ours"

            moved = skill.parent / "elsewhere" / "greet"
            moved.parent.mkdir()
            skill.rename(moved)
            chat = {"provider": "openai", "baseUrl": f"{other.url}/v1"}
            editor.push_settings({"skilldesk": settings(other) | chat})
            assert await click(moved / "evals" / "evals.json") == "Hola"
            assert {request.provider for request in other.requests} == {"openai"}
            assert first in runners(editor)


async def test_a_runner_outlives_the_folder_that_the_server_started_in(
    evals_path, tmp_path, monkeypatch
):
    (start := tmp_path / "start").mkdir()
    monkeypatch.chdir(start)
    chosen = {"uri": evals_path.as_uri(), "case": "two"}
    with ModelServer(obedient) as model:
        async with start_editor(options=settings(model), root=evals_path.parents[1]) as editor:
            assert (await editor.execute("skilldesk.run", chosen))["exitCode"] == 0
            start.rmdir()
            answer = await editor.execute("skilldesk.run", chosen)
    assert answer["exitCode"] == 0, answer


@pytest.mark.parametrize("ending", ["exit", "kill"])
async def test_clicks_during_a_run_and_after_a_cancel_leave_no_runner(evals_path, ending):
    def behaviour(request):
        return stall() if request.prompt == "Greet me" else obedient(request)

    def click(case):
        return editor.execute("skilldesk.run", {"uri": evals_path.as_uri(), "case": case})

    with ModelServer(behaviour) as model:
        async with start_editor(options=settings(model)) as editor:
            assert (await click("two"))["exitCode"] == 0
            slow = click("1")
            await until(lambda: model.requests[-1].prompt == "Greet me")
            assert "already running" in (await click("1"))["message"]
            assert (await click("two"))["exitCode"] == 0
            await editor.execute("skilldesk.cancel")
            assert (await slow)["exitCode"] == 130
            assert (await click("two"))["exitCode"] == 0
            idle = runners(editor)
            assert 1 <= len(idle) <= 2
            if ending == "kill":
                os.kill(editor.client._server.pid, signal.SIGKILL)
                await until(lambda: editor.client._server.returncode is not None)
    await until(lambda: not any(read(pid, "cmdline") for pid in idle))


async def test_a_cancelled_audit_stops_its_sandbox_and_gives_no_verdict(tmp_path):
    task = make_task(tmp_path / "fruit")
    (task.parent / "solution" / "solve.sh").write_text("#!/bin/sh\nsleep 100\n")

    def sleepers():
        below = descendants(editor.client._server.pid)
        return [pid for pid in below if read(pid, "comm") == "sleep\n"]

    async with start_editor(options=BUBBLEWRAP) as editor:
        running = editor.execute("skilldesk.audit", {"uri": task.as_uri()})
        [sleeper] = await until(sleepers)
        await editor.execute("skilldesk.cancel")
        answer = await running
        assert (answer["exitCode"], "resume" in answer["message"].lower()) == (130, False)
        await until(lambda: not read(sleeper, "cmdline"))
    assert not list(tmp_path.rglob("grading.json"))


async def test_a_cancelled_regrade_keeps_the_stored_verdicts(tmp_path):
    evals = make_skill(tmp_path, case("Is ripe")) / "evals" / "evals.json"

    def behaviour(request):
        if not request.is_judge:
            return say("quince")
        return stall() if "Is sweet" in request.prompt else verdicts(False)

    with ModelServer(behaviour) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals)
            await editor.execute("skilldesk.run", {"uri": buffer.uri})
            [grading] = tmp_path.rglob("grading.json")
            before = grading.read_text()
            buffer.replace("Is ripe", "Is sweet")
            running = editor.execute("skilldesk.regrade", {"uri": buffer.uri})
            await until(lambda: "Is sweet" in model.requests[-1].prompt)
            await editor.execute("skilldesk.cancel")
            assert (await running)["exitCode"] == 130
    assert grading.read_text() == before
