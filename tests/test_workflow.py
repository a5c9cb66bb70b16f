"""The workflow for macOS and Windows, which cannot run here."""

import shlex
import subprocess
import sys

import yaml

from tests.support.runs import ROOT


def test_its_command_finds_tests_in_every_listed_place():
    workflow = yaml.safe_load((ROOT / ".github/workflows/portable.yml").read_bytes())
    _, *words = shlex.split(workflow["jobs"]["test"]["steps"][-1]["run"])
    argv = [sys.executable, *words, "-n0", "--collect-only", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    listed = (ROOT / words[-1].removeprefix("@")).read_text().splitlines()
    assert listed
    assert [place for place in listed if f"\n{place}" not in f"\n{done.stdout}"] == []
