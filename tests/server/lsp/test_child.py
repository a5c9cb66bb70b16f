"""Runner processes that misbehave, and their reuse. The real one is driven in test_runs.py."""

import asyncio
import os
import sys

import pytest

from skilldesk_grading.core.request import RunRequest
from skilldesk_server.lsp.jobs import child
from skilldesk_server.lsp.jobs.child import Cancellation, Ending, Runners

# Ends each run with its pid, and holds a run of "slow" until stdin ends.
SERVING = """
for line in sys.stdin:
    command = json.loads(line).get('run', {}).get('command')
    if command == 'slow':
        print(json.dumps({'event': 'progress', 'case': 'a', 'pid': os.getpid()}))
    elif command:
        print(json.dumps({'event': 'finished', 'exit_code': 0, 'message': str(os.getpid())}))
"""


def runners(source, **limits):
    return Runners([sys.executable, "-u", "-c", f"import json, os, sys, time\n{source}"], **limits)


async def run(pool, command="run", buffers=None, on_event=lambda _: None, cancelled=None):
    return await pool.run(RunRequest(command), buffers or {}, on_event, cancelled or Cancellation())


def is_alive(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def test_noise_among_the_events_is_passed_over():
    pool = runners(
        "print('hello'); print('[1]'); print(json.dumps({'event': 'new'}))\n"
        "message = json.loads(input())['run']['command']\n"
        "print(json.dumps({'event': 'refused', 'exit_code': 2, 'message': message}))"
    )
    assert await run(pool, "é") == Ending(2, "é")
    await pool.close()


async def test_a_crash_is_no_verdict_and_gives_the_end_of_stderr(tmp_path):
    pool = runners("sys.exit('x' * 500_000 + ' out of cheese')")
    ending = await run(pool, buffers={tmp_path: "y" * 500_000})
    assert ending.exit_code == 3
    assert ending.detail.endswith("out of cheese") and "cheese" not in ending.message
    assert len(ending.detail) < 1000


async def test_a_child_that_ignores_a_cancel_is_killed():
    event = "{'event': 'up', 'done': 4, 'total': 9, 'pid': os.getpid()}"
    source = f"print(json.dumps({event})); time.sleep(60)"
    cancelled, pids = Cancellation(), []

    def on_event(event):
        pids.append(event["pid"])
        cancelled.set()

    ending = await run(runners(source, grace_s=0.05), on_event=on_event, cancelled=cancelled)
    assert (ending.exit_code, is_alive(pids[0])) == (130, False)
    assert ending.message == "Cancelled after 4 of 9 trials."


async def test_a_runner_serves_the_next_run_and_ends_on_close():
    pool = runners(SERVING)
    first, second = (await run(pool)).message, (await run(pool)).message
    assert first == second and is_alive(first)
    await pool.close()
    assert not is_alive(first)


@pytest.mark.parametrize("how", ["idle", "killed"])
async def test_a_runner_that_has_ended_meanwhile_is_replaced(how):
    pool = runners(SERVING, idle_s=0.01 if how == "idle" else 60)
    first = (await run(pool)).message
    if how == "killed":
        os.kill(int(first), 9)
    await until(lambda: not is_alive(first))
    await asyncio.sleep(0.1)  # For the loop to hear of it.
    second = await run(pool)
    assert second.exit_code == 0 and second.message != first
    await pool.close()


async def test_a_long_run_makes_a_spare_ready_for_a_second_click(monkeypatch):
    monkeypatch.setattr(child, "_SPARE_AFTER_S", 0)
    pool, cancelled, events = runners(SERVING), Cancellation(), []
    slow = asyncio.create_task(run(pool, "slow", None, events.append, cancelled))
    await until(lambda: pool._idle)
    [spare] = pool._idle
    assert int((await run(pool)).message) == spare._process.pid != events[0]["pid"]
    cancelled.set()
    assert (await slow).exit_code == 130
    await pool.close()
    assert not is_alive(events[0]["pid"]) and not is_alive(spare._process.pid)
