"""Runs a task's test.sh in a sandbox, and reads its reward."""

from dataclasses import replace
from shlex import join, quote
from typing import NamedTuple

from skilldesk_grading.core.sandbox import File, Item, Snapshot
from skilldesk_grading.core.step import Env, Verifier
from skilldesk_grading.core.text import one_line
from skilldesk_grading.graders.verifier.benchflow_rewards import reward_within
from skilldesk_grading.graders.verifier.missing_tools import missing_tool
from skilldesk_grading.graders.verifier.rewards import NoReward, reward_in_files, reward_in_output
from skilldesk_grading.graders.verifier.test_results import tests_in
from skilldesk_grading.sandbox.protocol import Completed, Sandbox
from skilldesk_grading.sandbox.task_folders import (
    ROOT,
    VERIFIER_LOGS,
    acting_as,
    empty,
    install,
    open_logs,
    variables_of,
)
from skilldesk_schemas.results.run import Reward

_LOG = "test-stdout.txt"
_PROBE_TIMEOUT_S = 60
_LIMITS = {
    "time": "raise `verifier.timeout_sec`",
    "memory": "raise `memory_mb`",
    "processes": "start fewer at once",
}


class Verified(NamedTuple):
    reward: Reward
    error: str | None  # Why the reward has no value.
    logs: Snapshot  # /logs/verifier, with the output as test-stdout.txt.
    output: str
    lacks_tools: bool = False  # That is the error.


async def verify(sandbox: Sandbox, verifier: Verifier, env: Env) -> Verified:
    """Discard what the agent left for the verifier, and run that. Services stay up."""
    if verifier.environment and verifier.environment.has_tests:
        command = quote(f"{verifier.program.folder}/{verifier.program.entry}")
    else:
        command = await install(sandbox, verifier.program)
    await open_logs(sandbox, VERIFIER_LOGS)
    with acting_as(sandbox, verifier.user):
        done = await sandbox.run(
            command,
            timeout_s=verifier.timeout_s,
            env=variables_of(verifier.program, env, sandbox),
            # A late warning must not hide the last line.
            keep_stderr_apart=verifier.program.skilleval,
        )
    logs, output = await sandbox.snapshot(VERIFIER_LOGS), done.stdout + done.stderr
    error = None
    try:
        reward = await _reward(sandbox, done, logs, verifier, env)
    except NoReward as reason:
        reward, error = Reward(None, "timed-out" if done.limit == "time" else "error"), str(reason)
    missing = None
    if not done.limit and (reward.value or 0) < 1:
        with acting_as(sandbox, verifier.user):
            variables = variables_of(verifier.program, env, sandbox)
            missing = await missing_tool(sandbox, verifier.program, variables, output, logs)
    if missing:
        reward, error = Reward(None, "error"), f"the verifier could not get its tools ({missing})"
    content = output.encode(errors="replace")
    logs = replace(logs, items={_LOG: Item("file", content, len(content)), **logs.items})
    reward = replace(reward, tests=() if missing else tests_in(logs, verifier.program))
    return Verified(reward, error, logs, output, bool(missing))


async def remove_tests(sandbox: Sandbox, verifier: Verifier) -> None:
    """File by file, since a process that test.sh left may still have the folder open."""
    folders = list(filter(None, (verifier.program.folder, verifier.program.copy)))
    with acting_as(sandbox, ROOT):
        await sandbox.run(join(["rm", "-rf", *folders]), timeout_s=_PROBE_TIMEOUT_S)
    await empty(sandbox, *folders)


async def _reward(
    sandbox: Sandbox, done: Completed, logs: Snapshot, verifier: Verifier, env: Env
) -> Reward:
    if done.limit:
        after = f" of {verifier.timeout_s:g} s" if done.limit == "time" else ""
        raise NoReward(f"test.sh passed the {done.limit} limit{after}; {_LIMITS[done.limit]}")
    bounds = verifier.reward_range
    if reward := reward_within(logs, *bounds) if bounds else reward_in_files(logs):
        return reward
    if done.exit_code != 0 and not (verifier.program.skilleval and done.stdout.strip()):
        await _check_start(sandbox, done, verifier, env)
    if verifier.program.skilleval:
        return reward_in_output(done)
    raise NoReward(
        f"test.sh exited with {done.exit_code} and left no reward; "
        f"have it write {VERIFIER_LOGS}/reward.txt or reward.json"
    )


async def _check_start(sandbox: Sandbox, done: Completed, verifier: Verifier, env: Env) -> None:
    """A status cannot tell a failed test from a script that never ran; its first line alone can."""
    program = verifier.program
    text = next((f.content or b"" for f in program.files if f.path == program.entry), b"")
    first = text.partition(b"\n")[0]
    if first.endswith(b"\r"):
        raise NoReward("test.sh cannot run with CRLF line endings; save it with LF")
    if not first.startswith(b"#!"):
        return
    probe = f"{program.folder}/.first-line"
    await sandbox.put([File(probe, first + b"\n", True)])
    with acting_as(sandbox, verifier.user):
        variables = variables_of(program, env, sandbox)
        alone = await sandbox.run(probe, timeout_s=_PROBE_TIMEOUT_S, env=variables)
    if alone.exit_code == done.exit_code:
        shebang = one_line(first.decode(errors="replace"), 80)
        raise NoReward(
            f"test.sh cannot start by the shebang `{shebang}`; "
            "name a program that the sandbox has, as in `#!/bin/bash`"
        )
