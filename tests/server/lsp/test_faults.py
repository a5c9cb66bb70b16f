"""Processes killed and files lost in the middle of a run, and artifacts that cannot be read."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from skilldesk_schemas.results import stored
from skilldesk_server.results.runnable import EVALS as SUITE
from skilldesk_server.results.store import Store
from tests.server.lsp.conftest import EVALS
from tests.server.lsp.test_runs import EVAL, obedient, settings
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, call, say


def read(pid, name):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


def descendants(pid):
    threads = (path.name for path in Path(f"/proc/{pid}/task").glob("*"))
    children = [int(n) for thread in threads for n in read(pid, f"task/{thread}/children").split()]
    return [each for child in children for each in (child, *descendants(child))]


@pytest.mark.parametrize("victim", ["editor", "server", "runner"])
async def test_a_kill_keeps_finished_trials_and_leaves_nothing_running(skill, evals_path, victim):
    need_bubblewrap()

    def behaviour(request):
        return call("bash", command="sleep 100") if "us" in request.prompt else say("Done")

    with ModelServer(behaviour) as model:
        async with start_editor(options=settings(model, "bubblewrap")) as editor:
            server = editor.client._server
            buffer = editor.open(evals_path)
            running = editor.execute("skilldesk.run", {"uri": buffer.uri})
            await until(lambda: buffer.diagnostics(EVAL))
            await until(lambda: "sleep\n" in [read(n, "comm") for n in descendants(server.pid)])
            started = descendants(server.pid)
            if victim == "runner":
                os.kill(started[0], signal.SIGKILL)
                answer = await running
                assert (answer["exitCode"], "unexpectedly" in answer["message"]) == (3, True)
                assert await buffer.lens("skilldesk.resume")
            else:
                if victim == "server":
                    server.kill()
                else:  # All that a server sees of its editor's death.
                    for pipe in range(3):
                        server._transport.get_pipe_transport(pipe).close()
                await until(lambda: server.returncode is not None)
                running.cancel()
                await asyncio.gather(running, return_exceptions=True)
            await until(lambda: not any(read(pid, "cmdline") for pid in started))
    [(case, (_, result))] = stored.latest_results(skill / "evals-runs", ["1", "two"]).items()
    assert (case, len(result.main[0].verdicts)) == ("1", 3)


async def test_files_deleted_or_renamed_during_a_run(skill, evals_path):
    asked, go_on = threading.Event(), threading.Event()

    def behaviour(request):
        asked.set()
        go_on.wait(60)
        return obedient(request)

    async def run_while(change):
        asked.clear()
        go_on.clear()
        running = editor.execute("skilldesk.run", {"uri": buffer.uri, "case": "two"})
        await until(lambda: asked.is_set() or running.done())
        change()
        editor.report_changed(skill)
        go_on.set()
        return await running

    def lose_inputs():
        evals_path.unlink()
        (skill / "SKILL.md").rename(skill / "old.md")

    with ModelServer(behaviour) as model:
        async with start_editor(options=settings(model), root=skill.parent) as editor:
            buffer = editor.open(evals_path)
            assert (await run_while(lose_inputs))["exitCode"] == 0
            assert [hint.label for hint in await buffer.hints()] == ["✓ passed · stale"]

            (skill / "old.md").rename(skill / "SKILL.md")
            evals_path.write_text(EVALS)
            answer = await run_while(lambda: skill.rename(skill.with_name("moved")))
            assert answer["exitCode"] == 3, answer
            assert "unexpectedly" not in answer["message"]
            assert not skill.exists()


@pytest.fixture
def past_run(run, evals_path):
    return run(evals_path, "--sandbox", "files", "--case", "two", model=obedient).folder


def copy_of(folder, year):
    return shutil.copytree(folder, folder.with_name(f"{year}{folder.name[4:]}"))


async def test_damaged_and_newer_artifacts_are_never_a_score(past_run, evals_path):
    plan = json.loads((past_run / "run.json").read_text())
    plans = ["{", "[]", json.dumps(plan | {"format_version": 99}), json.dumps(plan | {"trials": 1})]
    for year, text in enumerate(plans, 3000):
        (copy_of(past_run, year) / "run.json").write_text(text)
    async with start_editor() as editor:
        buffer = editor.open(evals_path)
        assert [hint.label for hint in await buffer.hints()] == ["✓ passed"]
        [unread] = await buffer.diagnostics(EVAL)
        assert unread.code == "unreadable-run" and "3003" in unread.message
        newest = copy_of(past_run, 3004)
        for name, changes in [
            ("timing.json", {"duration_ms": 1e999}),
            ("grading.json", {"assertion_results": [{"status": "great"}]}),
            ("grading.json", {"fingerprint": {"case": [], "fixtures": [], "skill": []}}),
        ]:
            [path] = newest.rglob(name)
            sound = path.read_text()
            path.write_text(json.dumps(json.loads(sound) | changes))
            editor.report_changed(path)
            assert [hint.label for hint in await buffer.hints()] == ["✓ passed · older"]
            [remark] = await buffer.diagnostics(EVAL)
            assert "is damaged" in remark.message
            path.write_text(sound)


def test_opening_reads_recent_plans_and_only_the_newest_results(past_run, evals_path, monkeypatch):
    for year in range(1000, 1030):
        copy_of(past_run, year)
    reads, load = [], stored.load_json
    monkeypatch.setattr(stored, "RECENT_RUNS", 10)
    monkeypatch.setattr(stored, "load_json", lambda path: reads.append(path) or load(path))
    Store(evals_path, SUITE).look_again(runs_changed=True)
    assert 0 < sum(path.name == "run.json" for path in reads) <= 10
    assert {p.is_relative_to(past_run) for p in reads if p.name != "run.json"} == {True}
