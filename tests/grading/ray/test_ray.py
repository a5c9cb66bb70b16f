"""Ray opens ports that run code, so it starts only where there is nothing but loopback."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from skilldesk_grading.core.errors import OverBudget
from skilldesk_grading.models.budget import Budget
from skilldesk_schemas.results.run import Usage
from tests.support.components import missing, need_bubblewrap, need_program
from tests.support.runs import ROOT, SAYS_QUINCE, case, make_skill


def test_on_a_cluster(tmp_path):
    need_bubblewrap()
    if not find_spec("ray"):
        missing("Ray is not installed")
    alone = [need_program("unshare"), "--net", "--pid", "--kill-child", "--mount-proc"]
    alone += ["--map-root-user"] * bool(os.getuid())
    # The shell stays as the namespace's first process, which must reap orphans.
    alone += ["sh", "-c", '"$0" link set lo up && "$@"; exit $?', need_program("ip")]
    if (probe := subprocess.run([*alone, "true"], capture_output=True, text=True)).returncode:
        missing(f"there are no network namespaces: {probe.stderr.strip()}")
    inner = [sys.executable, "-m", "pytest", Path(__file__).with_name("in_namespace.py")]
    inner += ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    done = subprocess.run([*alone, *inner], cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--executor", "ray"], 3, "needs the `ray` extra"),
        (["--ray-address", "127.0.0.1:1"], 2, "add --executor ray"),
        (["--executor", "ray", "--ray-address", "auto"], 2, "is not HOST:PORT"),
    ],
)
def test_refusals_without_ray(run, tmp_path, monkeypatch, flags, code, said):
    monkeypatch.setitem(sys.modules, "ray", None)
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), "--sandbox", "files", *flags)
    assert (ran.code, ran.folder) == (code, None)
    assert said in " ".join(ran.err.split())


async def test_a_lost_call_counts_against_the_cap():
    budget = Budget(max_tokens=250)
    budget.charge(Usage(100))
    async with budget.call(Usage):
        budget.lose_call(Usage())
    with pytest.raises(OverBudget):
        async with budget.call(Usage):
            pass
