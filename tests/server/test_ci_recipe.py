"""The workflow in docs/ci.md: its shell steps as written, on two pull requests."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.grading.test_comparisons import THREE, commit, reader
from tests.support.model_server import ModelServer
from tests.support.runs import KEY, ROOT, make_skill


@pytest.fixture
def pull_request(tmp_path):
    """Runs the steps on a change to `fruit`, in a repository that also holds `veg`."""
    [text] = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)
    steps = [step["run"] for step in yaml.safe_load(text)["jobs"]["skills"]["steps"][2:]]
    repository, summary = tmp_path / "repository", tmp_path / "summary.md"
    make_skill(repository / "skills", THREE[0])
    make_skill(repository / "skills", *THREE, name="veg")
    commit(repository)
    subprocess.run(
        ["git", "update-ref", "refs/remotes/origin/main", "@"], cwd=repository, check=True
    )

    def run(**change):
        make_skill(repository / "skills", THREE[0], **change)
        (repository / "README.md").write_text("Skills.")
        commit(repository)
        with ModelServer(reader) as server:
            env = os.environ | {
                "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
                "ANTHROPIC_API_KEY": KEY,
                "ANTHROPIC_BASE_URL": server.url,
                "GITHUB_BASE_REF": "main",
                "GITHUB_STEP_SUMMARY": str(summary),
                "RUNNER_TEMP": str(tmp_path),
            }
            codes = [subprocess.call(["bash", "-ec", s], cwd=repository, env=env) for s in steps]
        return codes, sum(not request.turn for request in server.requests), summary.read_text()

    return run


def test_the_recipe_fails_a_worse_skill_and_sums_it_up(pull_request):
    codes, trials, summary = pull_request(body="Say pear.")
    assert (codes, trials) == ([0, 1, 0], 10)
    assert summary.startswith("## Failed `--fail-if-worse`: `fruit`")
    assert "| `a` | 5/5 at origin/main | 0/5 |" in summary and "veg" not in summary


def test_the_recipe_spends_nothing_when_no_skill_changed(pull_request):
    assert pull_request() == ([0, 0, 0], 0, "No skill with evals changed.\n")
