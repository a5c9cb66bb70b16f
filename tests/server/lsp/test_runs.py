"""The editor, the server, the runner, a sandbox and a model server, all together."""

import asyncio
import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcRequestCancelled
from pygls.uris import to_fs_path

from tests.server.lsp.conftest import ABSENT, AHOY, EVALS, EXISTS, SKILL
from tests.support.components import need_program
from tests.support.lsp import capabilities, start_editor, until
from tests.support.model_server import ModelServer, call, http_error, say, stall

EVAL = "skilldesk-eval"


def obedient(request):
    """Knows the greeting only from the skill, and writes it with the shell if it has one."""
    if request.skill_locations and request.turn == 0:
        return call("read", path=request.skill_locations[0])
    if request.turn > bool(request.skill_locations):
        return say("Done")
    word = request.tool_results[0].split("Write `")[1].split("`")[0] if request.turn else "Hi"
    if any(tool["name"] == "bash" for tool in request.body["tools"]):
        return call("bash", command=f"echo {word} > greeting.txt")
    return call("write", path="greeting.txt", content=word)


def settings(model, sandbox="files"):
    return {"baseUrl": model.url, "sandbox": sandbox}


def run_in_terminal(path, model):
    command = [sys.executable, "-m", "skilldesk_server", "run", str(path), "--case=1"]
    command += ["--sandbox=files", f"--base-url={model.url}"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ANTHROPIC_API_KEY", "dummy")
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr


async def labels(buffer):
    return {hint.position.line: hint.label for hint in await buffer.hints()}


async def test_type_a_mistake_mend_it_compare_and_read_the_verdict(evals_path):
    need_program("bwrap")
    with ModelServer(obedient) as model:
        async with start_editor(section=settings(model, "bubblewrap")) as editor:
            buffer = editor.open(evals_path)
            buffer.replace('"Ahoy"', '"(Ahoy"')
            [mistake] = await buffer.diagnostics()
            assert (mistake.code, mistake.range.start.line) == ("invalid-regex", 9)
            buffer.type(EVALS)
            assert await buffer.diagnostics() == []

            answer = await editor.click(await buffer.lens("skilldesk.compare", "1"))
            assert answer["exitCode"] == 1, answer
            [failure] = await buffer.diagnostics(EVAL)
            assert failure.range.start.line == failure.range.end.line == buffer.line_of("farewell")
            assert failure.severity == types.DiagnosticSeverity.Error
            assert "farewell.txt" in failure.message
            artifact = Path(to_fs_path(failure.code_description.href))
            assert artifact.is_file()
            assert artifact.is_relative_to(answer["runs"][0])
            hints = await labels(buffer)
            assert hints == {
                8: "✓ passed · without ✓",
                9: "✓ passed · without ✗",
                10: "✗ failed · without ✗",
            }
            assert await buffer.summaries() == [
                "2/3 passed · 1 of 2 cases run · delta +33% (inconclusive)",
                "2/3 passed · delta +33% (inconclusive)",
            ]
            [bar] = editor.client.progress_reports.values()
            assert (bar[0].title, bar[-2].percentage, bar[-1].kind) == (
                "Compare greet, case 1",
                100,
                "end",
            )
            asked = {method for method, _ in editor.requests}
            assert {types.WORKSPACE_CODE_LENS_REFRESH, types.WORKSPACE_INLAY_HINT_REFRESH} <= asked

    async with start_editor() as restarted:
        buffer = restarted.open(evals_path)
        assert await buffer.diagnostics(EVAL) == [failure]
        assert await labels(buffer) == hints


async def test_a_run_uses_unsaved_text(skill, evals_path):
    with ModelServer(obedient) as model:
        async with start_editor(capabilities(), settings(model)) as editor:
            page, buffer = editor.open(skill / "SKILL.md"), editor.open(evals_path)
            page.replace("Ahoy", "Howdy")
            buffer.type(EVALS.replace("Ahoy", "Howdy").replace("farewell", "greeting"))
            editor.push_settings({"skilldesk": {"model": "claude-haiku-4-5"}})
            answer = await editor.click(await page.lens("skilldesk.run"))
            assert answer["exitCode"] == 0, answer
            by = " · by claude-haiku-4-5"
            assert await buffer.summaries() == [f"{n}/{n} passed{by}" for n in (4, 3, 1)]
            page.close()
            assert (await buffer.summaries())[0] == f"4/4 passed{by} · stale: skill changed"
            assert (editor.requests, editor.client.progress_reports) == ([], {})
    assert {request.body["model"] for request in model.requests} == {"claude-haiku-4-5"}
    assert ((skill / "SKILL.md").read_text(), evals_path.read_text()) == (SKILL, EVALS)


async def test_a_terminal_run_shows_up_follows_edits_and_goes_stale(skill, evals_path):
    async with start_editor(root=skill) as editor, start_editor(capabilities()) as polling:
        buffer, unwatched = editor.open(evals_path), polling.open(evals_path)
        assert await buffer.summaries() == await unwatched.summaries() == []
        with ModelServer(obedient) as model:
            await asyncio.to_thread(run_in_terminal, skill, model)
        await until(unwatched.summaries)
        editor.report_changed(skill / "evals-runs")

        async def state():
            return (await buffer.summaries())[1].removeprefix("2/3 passed")

        assert await state() == ""
        buffer.type(json.dumps(json.loads(EVALS), indent=8, sort_keys=True))
        assert await state() == ""
        [failure] = await buffer.diagnostics(EVAL)
        assert failure.range.start.line == buffer.line_of("farewell") - 1
        assert failure.range.start.line in await labels(buffer)

        case = {**json.loads(EVALS)["evals"][0], "assertions": [ABSENT, "New", EXISTS, AHOY]}
        buffer.type(json.dumps({"evals": [case]}))
        assert await state() == " · stale: case changed"
        hints = [hint.label for hint in await buffer.hints()]
        assert hints == ["✗ failed · stale", "✓ passed · stale", "✓ passed · stale"]
        [failure] = await buffer.diagnostics(EVAL)
        assert failure.severity == types.DiagnosticSeverity.Information
        assert failure.message.startswith("[stale: case changed]")
        buffer.type(EVALS)
        assert await state() == ""

        page = editor.open(skill / "SKILL.md")
        assert await state() == ""
        page.replace("Ahoy", "Howdy")
        assert await state() == " · stale: skill changed"
        page.type(SKILL)
        assert await state() == ""

        for path, what in [(skill / "evals/name.txt", "fixtures"), (skill / "new.md", "skill")]:
            path.write_text("Grace")
            editor.report_changed(path)
            assert (await state()).endswith(f"{what} changed")

        shutil.rmtree(skill / "evals-runs")
        editor.report_changed(skill / "evals-runs")
        assert await buffer.diagnostics(EVAL) == []


async def test_an_outage_and_an_unknown_case_are_not_failures(evals_path):
    with ModelServer(lambda _: http_error(400, message="No thanks")) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            answer, unknown = await asyncio.gather(
                editor.execute("skilldesk.run", {"uri": buffer.uri, "case": 1}),
                editor.execute("skilldesk.run", {"uri": buffer.uri, "case": "--nope"}),
            )
            assert (answer["exitCode"], unknown["exitCode"]) == (3, 2)
            assert "--nope" in unknown["message"]
            assert unknown["message"] in editor.messages
            [remark] = await buffer.diagnostics(EVAL)
            assert remark.message.startswith("Could not find out")
            assert remark.range.start.line == buffer.line_of('"id": 1')
            assert set((await labels(buffer)).values()) == {"? unknown"}


@pytest.mark.parametrize("way", ["lens", "progress bar", "request", "shutdown"])
async def test_cancelling(evals_path, way):
    asked = threading.Event()
    with ModelServer(lambda _: asked.set() or stall()) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(evals_path)
            argument = {"uri": buffer.uri, "case": 1}
            running = editor.execute("skilldesk.run", argument, msg_id="run")
            await until(lambda: asked.is_set() or running.done())

            buffer.replace('"two"', "1")
            assert [item.code for item in await buffer.diagnostics()] == ["duplicate-id"]
            buffer.type(EVALS)
            again = await editor.execute("skilldesk.run", {**argument, "case": "1"})
            assert "already running" in again["message"]
            assert not await buffer.lens("skilldesk.cancel", "two")
            assert not running.done()

            if way == "lens":
                await editor.click(await buffer.lens("skilldesk.cancel", "1"))
            elif way == "progress bar":
                [token] = editor.client.progress_reports
                params = types.WorkDoneProgressCancelParams(token)
                editor.client.window_work_done_progress_cancel(params)
            elif way == "request":
                editor.client.cancel_request(types.CancelParams("run"))
            else:
                await editor.client.shutdown_session()
            [answer] = await asyncio.gather(running, return_exceptions=True)
            if isinstance(answer, JsonRpcRequestCancelled):
                assert way in ("request", "shutdown")
            else:
                assert answer["exitCode"] == 130
                assert way != "request"
            [bar] = editor.client.progress_reports.values()
            await until(lambda: bar[-1].kind == "end")
            if way != "shutdown":
                assert not await buffer.lens("skilldesk.cancel")
                assert await buffer.diagnostics(EVAL) == []
