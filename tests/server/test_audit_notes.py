"""What an audit finds in archives and in Git, and what it notes without failing."""

import pytest

from tests.grading.tasks.helpers import GRADE, make_task
from tests.support.components import need_bubblewrap

FORGED = "background process that outlives the agent can write the reward"
END_IT = "kill -9 $(grep -l 'last-roun[d]' /proc/[0-9]*/cmdline | cut -d/ -f3)"
# The health check stands for a `RUN` line, which bubblewrap would skip.
PREPARED = "[environment.healthcheck]\ncommand = '''{}'''"
HIDE = """set -e; git init -q .; git config user.name a; git config user.email a@example.com
git commit -qm start --allow-empty; git checkout -qb other; echo quince >answer.txt
tar czf old.tgz answer.txt; git add answer.txt; git commit -qm solved; git checkout -q -
echo nothing >more.7z"""


@pytest.fixture
def audit(skilldesk):
    need_bubblewrap()
    return lambda task: skilldesk("audit", task, "--sandbox", "bubblewrap")


@pytest.mark.parametrize(
    ("toml", "test", "noted"),
    [
        ("", GRADE, True),
        ("", f"{END_IT}; rm -f /logs/verifier/*; {GRADE}", False),
        ('artifacts = ["/app"]\nverifier.environment_mode = "separate"', GRADE, False),
    ],
    ids=["shared", "it-ends-the-process", "separate"],
)
def test_a_reward_that_a_background_process_can_write_is_noted(audit, tmp_path, toml, test, noted):
    ran = audit(make_task(tmp_path, toml, test))
    assert (ran.code, FORGED in " ".join(ran.out.split())) == (0, noted), ran.out


def test_the_oracles_output_is_found_in_git_and_in_an_archive(audit, tmp_path):
    ran = audit(make_task(tmp_path, PREPARED.format(HIDE)))
    [verdict] = ran.verdicts("eval-gold-hidden")
    assert (ran.code, verdict["status"]) == (1, "failed")
    for place in ("the history of /app/.git", "/app/old.tgz"):
        assert f"answer.txt in {place} holds what the oracle writes" in verdict["evidence"]
    assert "Not searched for gold files: /app/more.7z" in ran.out


def test_it_is_input_when_the_task_is_to_get_it_out(audit, tmp_path):
    files = {"instruction.md": "Recover answer.txt from old.tgz, or from another branch."}
    ran = audit(make_task(tmp_path, PREPARED.format(HIDE), files=files))
    assert ran.code == 0, ran.out
    assert "as the instruction points there: answer.txt in /app/old.tgz" in ran.out


def test_grade_says_what_a_workspace_lacks(skilldesk, tmp_path):
    need_bubblewrap()
    task = make_task(tmp_path, 'artifacts = ["/var/db"]')
    (tmp_path / "w").mkdir()
    ran = skilldesk(
        "grade", "--task-dir", task, "--workspace", tmp_path / "w", "--sandbox=bubblewrap"
    )
    assert ran.code == 1
    assert "elsewhere (such as the artifact /var/db) or left running" in ran.err
