"""One task's oracle in `skilldesk run` and in `harbor run`, on one Podman, with its image built."""

import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from benchmarks.common import SKILLDESK, Row, environment
from tests.support.engine import running_service
from tests.support.harbor import run_harbor

_TASK = Path(__file__).parents[1] / "tests/conformance/tasks/settings"
_TURNS = 5


def measure(corpus: Path, peers: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, running_service() as service:
        home = Path(folder)
        task = Path(shutil.copytree(_TASK, home / _TASK.name))
        turns = [
            [_seconds(run, task, service.address) for run in (_skilldesk, _harbor)]
            for _ in range(1 + _TURNS)
        ]
    ours, theirs = map(median, zip(*turns[1:], strict=True))  # The first turn builds the images.
    work = "A warm oracle trial in a container, against `harbor run`"
    yield Row(work, ours, theirs, "s", ours / theirs, 0.5)


def _seconds(run: Callable[[Path, str], float], task: Path, address: str) -> float:
    began = time.perf_counter()
    if (reward := run(task, address)) != float((task / "expected-reward").read_text()):
        raise RuntimeError(f"{run.__name__} gave the wrong reward, {reward}")
    return time.perf_counter() - began


def _skilldesk(task: Path, address: str) -> float:
    argv = [str(SKILLDESK), "run", str(task), "--agent", "oracle", "--sandbox", "docker", "--json"]
    env = environment(task.parent) | {"DOCKER_HOST": address}
    done = subprocess.run(argv, env=env, stdout=subprocess.PIPE, check=False)
    return float(json.loads(done.stdout)["skills"][0]["cases"][0]["trials"][0]["reward"])


def _harbor(task: Path, address: str) -> float:
    [result] = run_harbor(task, task.parent, address).values()
    return float(result["verifier_result"]["rewards"]["reward"])
