"""What a release wrote must open in every later one. Never edit the samples."""

import shutil
from pathlib import Path

from skilldesk_schemas.files import Files
from skilldesk_schemas.results.stored import read_run
from skilldesk_server.lint.config_loader import config_for
from tests.support.runs import copy_example

V1 = Path(__file__).with_name("v1")


def test_a_comparison_opens_reports_and_replays(skilldesk, tmp_path):
    skill = copy_example("hello-world", tmp_path)
    folder = shutil.copytree(V1 / "compare", skill / "evals-runs/2026-12-25T10-23-43-371Z")
    case = read_run(folder).case("ada")
    assert [v.status for v in case.main[0].verdicts] == ["passed", "passed", "skipped"]
    assert [v.status for v in case.arms["without_skill"][0].verdicts] == [
        "passed",
        "failed",
        "skipped",
    ]
    assert "+50%" in skilldesk("report", folder, "--format=markdown").out
    flags = "--case=ada", "--no-judge", "--sandbox=files", f"--replay-from={folder}"
    assert skilldesk("run", skill, *flags).code == 0


def test_a_task_run_opens():
    [trial] = read_run(V1 / "task").results.values()
    assert (trial.reward.value, trial.reward.source, trial.error) == (0.5, "reward.txt", None)


def test_settings_open(tmp_path):
    config = config_for(shutil.copy(V1 / "settings.toml", tmp_path / "skilldesk.toml"), Files())
    assert (config.error, config.targets) == (None, ("claude-code",))
    assert config.limits == {"max-turns": 20}
    assert config.rules == {"name-mismatch": "warning", "unknown-key": None}
