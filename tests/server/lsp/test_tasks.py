"""Tasks in the editor, with real runs in bubblewrap."""

import asyncio
import subprocess
import sys

import pytest

from tests.server.lsp.test_explorer import Explorer, states
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, call, http_error, say, stall
from tests.support.runs import write_files

TOML = 'schema_version = "1.4"\n\n[verifier]  # Offline.\ntimeout_sec = 60\n'
SKILL = "---\nname: fruit\ndescription: Names a fruit. Use when asked.\n---\nIt is quince.\n"
TESTS = "def test_written():\n    pass\n\n\ndef test_quince():\n    pass\n"
VERIFIER = """#!/bin/sh
written=failed quince=failed reward=0
[ -f answer.txt ] && written=passed
grep -qs quince answer.txt && quince=passed reward=1
echo $reward > /logs/verifier/reward.txt
cat > /logs/verifier/ctrf.json <<END
{"results": {"tests": [
  {"name": "test_written", "status": "$written", "filePath": "/tests/test_outputs.py", "line": 1},
  {"name": "test_quince", "status": "$quince", "message": "not a quince",
   "filePath": "/tests/test_outputs.py", "line": 5}
]}}
END
"""
BUBBLEWRAP = {"sandbox": "bubblewrap"}


def make_task(folder, fruit="quince"):
    need_bubblewrap()
    files = {
        "task.toml": TOML,
        "instruction.md": "Write the fruit to answer.txt.\n",
        "environment/Dockerfile": "FROM debian:12\nWORKDIR /app\n",
        "environment/skills/fruit/SKILL.md": SKILL,
        "solution/solve.sh": f"#!/bin/sh\necho {fruit} > answer.txt\n",
        "tests/test.sh": VERIFIER,
        "tests/test_outputs.py": TESTS,
    }
    write_files(folder, files)
    return folder / "task.toml"


@pytest.fixture
def task(tmp_path):
    return make_task(tmp_path / "my tásks #1" / "fruit")


def reader(request):
    """Knows the fruit only from the skill."""
    if request.skill_locations and request.turn == 0:
        return call("read", path=request.skill_locations[0])
    if any(result.startswith("Wrote") for result in request.tool_results):
        return say("Done.")
    fruit = "quince" if "quince" in "".join(request.tool_results) else "pear"
    return call("write", path="answer.txt", content=fruit)


def settings(model):
    return BUBBLEWRAP | {"baseUrl": model.url, "model": "stand-in", "baseline": "main"}


async def click(buffer, name):
    return await buffer.editor.click(await buffer.lens(f"skilldesk.{name}"))


async def results(buffer):
    return await buffer.diagnostics("skilldesk-eval")


async def says(buffer, text):
    async def said():
        return any(text in summary for summary in await buffer.summaries())

    await until(said)


async def test_a_run_that_an_outage_stopped_is_resumed(task):
    faults = [http_error(402)]
    with ModelServer(lambda request: faults.pop() if faults else reader(request)) as model:
        async with start_editor(section=settings(model)) as editor:
            buffer = editor.open(task)
            stopped = await click(buffer, "run")
            resumed = await click(buffer, "resume")
            assert (stopped["exitCode"], resumed["exitCode"]) == (3, 0), resumed
            assert resumed["runs"] == stopped["runs"]
            assert not await buffer.lens("skilldesk.resume")


async def test_a_variable_reaches_a_task_once_the_user_allows_it(task, monkeypatch):
    monkeypatch.setenv("FRUIT", "quince")
    make_task(task.parent, fruit="$FRUIT")
    task.write_text(TOML + '[solution.env]\nFRUIT = "${FRUIT}"\n')
    async with start_editor(section=BUBBLEWRAP) as editor:
        assert "FRUIT" in (await click(editor.open(task), "oracle"))["message"]
    async with start_editor(section=BUBBLEWRAP | {"allowEnv": ["FRUIT"]}) as editor:
        assert (await click(editor.open(task), "oracle"))["exitCode"] == 0


async def test_the_oracle_earns_a_reward_that_goes_stale_with_the_task(task):
    async with start_editor(section=BUBBLEWRAP | {"agent": "replay"}) as editor:
        buffer = editor.open(task)
        titles = [lens.command.title for lens in await buffer.lenses()]
        assert titles == ["Run", "Compare", "Run oracle", "More…"]
        titles = [action.title for action in await buffer.actions(3)]
        assert titles[0] == "Add a second context (`tgt`)"
        assert titles[1:] == [
            "Run task",
            "Compare task",
            "Robustness of task",
            "Run oracle",
            "Audit",
        ]

        ended = await click(buffer, "oracle")
        assert ended["exitCode"] == 0, ended
        assert await buffer.summaries() == ["reward 1 · by oracle"]
        [hint] = await buffer.hints()
        assert hint.label == "✓ reward 1 · 2/2 tests passed"
        assert (hint.position.line, hint.position.character) == (2, 0)
        assert await results(buffer) == []
        assert (await click(buffer, "report"))["uri"].endswith(".html")

        buffer.replace("= 60", "= 61")
        await says(buffer, "stale: task changed")
        buffer.replace("= 61", "= 60")
        assert "stale" not in (await buffer.hints())[0].label
        for name, what in {
            "tests/test.sh": "task",
            "environment/skills/fruit/SKILL.md": "skill",
        }.items():
            other = editor.open(task.parent / name)
            other.type(other.text + "# More.\n")
            await says(buffer, f"stale: {what} changed")
            other.close()


async def test_compare_shows_both_arms_and_the_delta(task):
    with ModelServer(reader) as model:
        async with start_editor(section=settings(model)) as editor:
            buffer = editor.open(task)
            ended = await click(buffer, "compare")
            assert ended["exitCode"] == 0, ended
            [summary] = await buffer.summaries()
            assert summary.startswith("reward 1 · without skills: reward 0 · delta +1 (")
            assert summary.endswith("inconclusive) · by stand-in")
            assert await results(buffer) == []


async def test_an_outage_is_no_reward_of_zero_and_a_run_can_be_cancelled(task):
    with ModelServer(lambda r: stall() if "slowly" in r.prompt else http_error(400)) as model:
        async with start_editor(section=settings(model), root=task.parent) as editor:
            buffer = editor.open(task)
            assert (await click(buffer, "compare"))["exitCode"] == 3
            [summary], [hint] = await buffer.summaries(), await buffer.hints()
            assert summary.startswith("could not find out") and "delta unknown" in summary
            assert hint.label.startswith("? unknown")
            assert "reward 0" not in summary + hint.label + hint.tooltip
            assert {item.code for item in await results(buffer)} == {"trial-error"}
            assert states(await Explorer(editor, task).cases()) == ["errored"]

            editor.open(task.with_name("instruction.md"), "Do it slowly.")
            running = editor.click(await buffer.lens("skilldesk.run"))
            await until(lambda: any("slowly" in request.prompt for request in model.requests))
            await click(buffer, "cancel")
            assert (await running)["exitCode"] == 130


async def test_an_agent_that_times_out_is_graded_and_says_so(task):
    task.write_text(TOML + "[agent]\ntimeout_sec = 0.5\n")
    write_files(task.parent, {"solution/solve.sh": "#!/bin/sh\nsleep 60\n"})
    async with start_editor(section=BUBBLEWRAP) as editor:
        buffer = editor.open(task)
        await click(buffer, "oracle")
        assert await buffer.summaries() == ["reward 0, timed out · by oracle"]


async def test_a_suite_run_in_a_terminal_lists_failed_tests_with_their_lines(task):
    suite = task.parent.parent
    wrong = make_task(suite / "hard" / "fruit", "pear")
    async with start_editor(root=wrong.parent) as editor:  # No watcher sees the suite's runs.
        buffer = editor.open(wrong)
        assert await buffer.summaries() == []
        command = [sys.executable, "-m", "skilldesk_server", "run", str(suite), "--agent=oracle"]
        done = await asyncio.to_thread(subprocess.run, [*command, "--sandbox=bubblewrap"])
        assert done.returncode == 1
        await says(buffer, "reward 0 · by oracle")
        reward, failed = await results(buffer)
        assert reward.message == "Below full marks, by oracle: reward 0; 1 of 2 tests failed"
        assert failed.message == "test_quince failed: not a quince"
        place, tests = (
            failed.related_information[0].location,
            wrong.parent / "tests/test_outputs.py",
        )
        assert (place.uri, place.range.start.line) == (tests.as_uri(), 4)

        namesake = editor.open(task)
        await says(namesake, "reward 1 · by oracle")
        assert await namesake.summaries() == ["reward 1 · by oracle"]


async def test_a_task_that_is_not_open_runs_from_the_test_explorer(tmp_path):
    task = make_task(tmp_path / "fruit", "pear")
    async with start_editor(section=BUBBLEWRAP | {"agent": "oracle"}, root=tmp_path) as editor:
        explorer = Explorer(editor, task)
        assert await explorer.ask("suites") == [
            {"label": "fruit", "uri": task.as_uri(), "hasArms": True, "ran": False}
        ]
        [item] = await explorer.cases()
        assert (await explorer.run(item.selector)).error is None
        [item] = await explorer.cases()
        assert states([item, *item.children]) == ["failed", "passed", "failed"]
        failed = item.children[1]
        assert failed.uri.endswith("/tests/test_outputs.py") and failed.range.start.line == 4
        assert failed.result.message == "test_quince failed: not a quince"
        assert (await explorer.ask("artifacts", selector=item.selector)).trace
        assert "task" in {line.selector for line in explorer.heard["runOutput"]}


async def test_an_audit_has_a_diagnostic_for_each_failed_check(task):
    async with start_editor(section=BUBBLEWRAP) as editor:
        buffer = editor.open(task)
        ended = await click(buffer, "audit")
        assert ended["exitCode"] == 0, ended
        assert ended["message"] == "Audit of fruit: 4/4 passed."
        assert await buffer.summaries() == ["audit passed"]
        assert not await buffer.hints()

        verifier = editor.open(task.parent / "tests/test.sh")
        verifier.replace("reward=0", "reward=1")
        await says(buffer, "audit passed · stale: task changed")
        assert (await click(buffer, "audit"))["exitCode"] == 1
        assert await buffer.summaries() == ["audit failed: nop"]
        [failed] = await results(buffer)
        assert failed.message.startswith("Audit check `nop` failed")
