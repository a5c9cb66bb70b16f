"""Harbor and skilldesk run the same tasks on one engine, and must give the same rewards.

Each folder of `tasks/` shows one feature, and its `expected-reward` is the oracle's reward. A file
`not-in-harbor` says why Harbor cannot run that task on Podman.
"""

import json
import shutil
from pathlib import Path

from tests.support.harbor import run_harbor

TASKS = sorted(path.parent for path in Path(__file__).parent.glob("tasks/*/expected-reward"))


def copied(tasks, folder):
    for task in tasks:
        shutil.copytree(task, folder / task.name)
    return {task.name: float((task / "expected-reward").read_text()) for task in tasks}


def test_harbor_gives_the_expected_rewards(engine_service, networks, tmp_path, empty_home):
    shared = [task for task in TASKS if not (task / "not-in-harbor").exists()]
    expected = copied(shared, tmp_path / "tasks")
    results = run_harbor(tmp_path / "tasks", empty_home, engine_service.address)
    given = {
        name: result["exception_info"] or result["verifier_result"]["rewards"]["reward"]
        for name, result in results.items()
    }
    assert len(given) > 1 and given == expected


def test_skilldesk_gives_the_same(networks, skilldesk, tmp_path):
    expected = copied(TASKS, tmp_path / "tasks")
    ran = skilldesk("run", tmp_path / "tasks", "--agent", "oracle", "--sandbox", "docker", "--json")
    trials = {c["caseId"]: c["trials"][0] for c in json.loads(ran.out)["skills"][0]["cases"]}
    assert {name: each["error"] or each["reward"] for name, each in trials.items()} == expected
