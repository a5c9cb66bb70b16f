"""A trial of Claude Code, against the bare client making the same three tool calls.

Ours is the time from one trial's first request to the next one's: a fresh sandbox and home, the
proxy, grading and storing. The bare client has a fresh home, and only loopback too.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.common import SKILLDESK, Row, environment
from tests.support.clients import BIN
from tests.support.model_server import ModelServer, call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

_TRIALS = 12
_TOOL_CALLS = 3
_ROOT = Path(__file__).parents[1]


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    if not (BIN / "claude").exists():
        print(f"{BIN} has no claude, so its row is left out; .ci/run installs it", file=sys.stderr)
        return
    alone = 'ip link set lo up && exec "$0" -m benchmarks.client'
    argv = ["unshare", "--map-root-user", "--net", "sh", "-c", alone, sys.executable]
    ours, bare = json.loads(subprocess.check_output(argv, cwd=_ROOT))
    work = "A Claude Code trial with three tool calls, against the bare client"
    yield Row(work, ours, bare, "ms", ours / bare, 1.5)


def _between_starts(commands: list[list[Any]], folder: Path) -> float:
    starts = []

    def answer(request: Any) -> Any:
        if request.turn == 0:
            starts.append(time.perf_counter())
        if request.turn < _TOOL_CALLS:
            return call("Bash", command="echo quince | tee fruit.txt")
        return say(request.tool_results[-1])  # So the run passes only if the command ran.

    with ModelServer(answer) as server:
        for command in commands:
            home = Path(tempfile.mkdtemp(dir=folder))
            env = environment(home) | server.variables | {"IS_SANDBOX": "1"}
            env |= {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_AUTOUPDATER": "1"}
            env["PATH"] = f"{BIN}{os.pathsep}{env['PATH']}"
            subprocess.run(
                command, env=env, cwd=home, input=b"Do it.", capture_output=True, check=True
            )
    return 1000 * median(later - earlier for earlier, later in pairwise(starts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        skill = make_skill(Path(name), case(SAYS_QUINCE))
        flags = (
            "--agent=claude-code",
            "--sandbox=bubblewrap",
            "--concurrency=1",
            f"--trials={_TRIALS}",
        )
        bare = [BIN / "claude", "-p", "--output-format=stream-json", "--verbose"]
        runs = (
            [[SKILLDESK, "run", skill, *flags]],
            [[*bare, "--dangerously-skip-permissions"]] * _TRIALS,
        )
        print(json.dumps([_between_starts(commands, Path(name)) for commands in runs]))
