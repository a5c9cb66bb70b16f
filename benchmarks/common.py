"""What the benchmarks share: a row of the table, and a clean way to start the product."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tests.support.search_path import without_clients

SKILLDESK = Path(sys.executable).with_name("skilldesk")


@dataclass(frozen=True, slots=True)
class Row:
    work: str
    ours: float
    reference: float | None  # None where nothing compares.
    unit: str
    ratio: float | None
    target: float | None  # The most that `ratio` may be or, with no ratio, `ours`.


def environment(home: Path) -> dict[str, str]:
    """With no credentials or agent clients, and with bytecode cached as in an installed copy."""
    providers = "ANTHROPIC_ OPENAI_ AWS_ BOTO_ GOOGLE_ GCLOUD_ GCE_ CLOUDSDK_ CLOUD_ML_ GEMINI_"
    dropped = (*providers.split(), "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"HOME": str(home), "PATH": without_clients(os.environ["PATH"])}


class Cost(NamedTuple):
    ms: float
    cpu_ms: float
    mb: float


# A child's peak memory starts at its parent's, so a tiny process is the parent, and not ours.
_LAUNCHER = """
import os, sys, time
silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
began = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=silent)
_, status, used = os.wait4(child, 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cost_of(command: Sequence[Path | str], home: Path, *, worst_exit: int = 0) -> Cost:
    env = environment(home) | {"ANTHROPIC_API_KEY": "dummy"}
    argv = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    done = subprocess.run(argv, env=env, cwd=home, capture_output=True, text=True)
    if not (done.stdout and 0 <= done.returncode <= worst_exit):
        raise RuntimeError(f"{command} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    seconds, cpu_seconds, peak = map(float, done.stdout.split())
    return Cost(seconds * 1000, cpu_seconds * 1000, peak / 1024 ** (1 + (sys.platform == "darwin")))
