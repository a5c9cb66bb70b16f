import os
import shutil
import subprocess
import sys

from benchmarks.common import environment
from skilldesk_grading.agents.clients.presets import PRESETS
from tests.support.search_path import CLIENT_PROGRAMS


def test_every_presets_program_is_hidden():
    assert {preset.program for preset in PRESETS.values()} <= set(CLIENT_PROGRAMS)


def test_tests_and_benchmarks_find_a_clients_neighbours_but_no_client(
    tmp_path, monkeypatch, pytestconfig
):
    names = (*CLIENT_PROGRAMS, "neighbour")
    for name in names:
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    path = environment(tmp_path)["PATH"]
    assert [name for name in names if shutil.which(name, path=path)] == ["neighbour"]

    script = f"import shutil, tests.conftest; print(*filter(shutil.which, {names}))"
    found = subprocess.check_output([sys.executable, "-c", script], cwd=pytestconfig.rootpath)
    assert found.split() == [b"neighbour"]
