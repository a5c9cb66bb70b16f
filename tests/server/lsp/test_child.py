"""A runner that misbehaves. The real one is driven in test_runs.py."""

import asyncio
import os
import sys

import pytest

from skilldesk_server.lsp.jobs.child import Ending, run_child


def script(source):
    return [sys.executable, "-u", "-c", f"import json, os, sys, time\n{source}"]


async def test_noise_among_the_events_is_passed_over():
    command = script(
        "print('hello'); print('[1]'); print(json.dumps({'event': 'new'}))\n"
        "message = json.loads(input())['argv'][0]\n"
        "print(json.dumps({'event': 'refused', 'exit_code': 2, 'message': message}))"
    )
    assert await run_child(["é"], {}, lambda _: None, asyncio.Event(), command) == Ending(2, "é")


async def test_a_crash_is_no_verdict_and_gives_the_end_of_stderr(tmp_path):
    command = script("sys.exit('x' * 500_000 + ' out of cheese')")
    unread = {tmp_path: "y" * 500_000}
    ending = await run_child([], unread, lambda _: None, asyncio.Event(), command)
    assert ending.exit_code == 3
    assert ending.message.endswith("out of cheese")
    assert len(ending.message) < 1000


async def test_a_child_that_ignores_a_cancel_is_killed():
    command = script("print(json.dumps({'event': 'up', 'pid': os.getpid()})); time.sleep(60)")
    cancelled, pids = asyncio.Event(), []

    def on_event(event):
        pids.append(event["pid"])
        cancelled.set()

    assert (await run_child([], {}, on_event, cancelled, command, 0.05)).exit_code == 130
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)
