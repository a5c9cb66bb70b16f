import json
import subprocess
import sys

import pytest

from skilldesk_grading.core.sandbox import File, Item, Snapshot
from skilldesk_grading.core.step import Program
from skilldesk_grading.graders.verifier import test_results
from skilldesk_grading.graders.verifier.rewards import NoReward, combined, reward_in_files
from skilldesk_schemas.results.run import VerifierTest

SOURCE = """import pytest
def test_good():
    pass
class TestMore:
    def test_bad(self):
        assert 1 == 2, "not equal"
@pytest.mark.skip(reason="later")
def test_later():
    pass
"""
FILE = "tests/test_out.py"
VERIFIER = Program(
    "/tests", "test.sh", (File("test_out.py", SOURCE.encode()),), (), (("test_out.py", FILE),)
)


def logs(files):
    return Snapshot({name: Item("file", text.encode(), len(text)) for name, text in files.items()})


@pytest.mark.parametrize(
    ("files", "value"),
    [
        ({"reward.txt": " 0.5\n"}, 0.5),
        ({"reward.txt": "-3"}, -3),
        ({"reward.txt": "0", "reward.json": '{"reward": true, "speed": 9}'}, 1),
        ({"reward.json": '{"a": 1, "b": 0.5}'}, 0.75),
        ({"reward.json": "{}"}, 0),
    ],
)
def test_rewards(files, value):
    assert reward_in_files(logs(files)).value == value


@pytest.mark.parametrize(
    "files",
    [{"reward.txt": text} for text in ("", "nan", "1 1", "pass")]
    + [
        {"reward.txt": "1", "reward.json": text}
        for text in ("", "1", "[1]", '{"a": "1"}', '{"a": null}', '{"a": {}}', '{"a": NaN}')
    ],
)
def test_what_is_no_reward(files):
    with pytest.raises(NoReward, match=list(files)[-1]):
        reward_in_files(logs(files))


def test_counts_are_no_reward():
    with pytest.raises(NoReward, match="no key `reward`, and `total` is 5"):
        reward_in_files(logs({"reward.json": '{"passed": 0, "total": 5}'}))


def test_steps_with_different_keys_keep_full_marks():
    steps = [reward_in_files(logs({"reward.json": f'{{"{key}": 1}}'})) for key in ("reward", "a")]
    reward = combined(steps, final_step_counts=False)
    assert (reward.value, reward.values) == (1, {"reward": 0.5, "a": 0.5})


def test_junit_as_pytest_writes_it(tmp_path):
    (tmp_path / "test_out.py").write_text(SOURCE)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--junitxml=r.xml"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    found = test_results.tests_in(logs({"r.xml": (tmp_path / "r.xml").read_text()}), VERIFIER)
    assert found == (
        VerifierTest("test_good", "passed", "", FILE, 2),
        VerifierTest("test_bad", "failed", "AssertionError: not equal\nassert 1 == 2", FILE, 6),
        VerifierTest("test_later", "skipped", "later", FILE, 7),
    )


def test_ctrf_beside_damaged_reports():
    name = "../tests/test_out.py::TestMore::test_bad"
    tests = [
        {"name": name, "status": "failed", "message": "no"},
        {"name": "b", "status": "passed", "filePath": "/tests/test_out.py", "line": 3},
        {"name": "c", "status": "pending", "filePath": "/etc/passwd", "line": 1},
    ]
    files = {"ctrf.json": json.dumps({"results": {"tests": tests}}), "a.json": "[", "b.json": "1"}
    assert test_results.tests_in(logs(files), VERIFIER) == (
        VerifierTest(name, "failed", "no", FILE, 5),
        VerifierTest("b", "passed", "", FILE, 3),
        VerifierTest("c", "skipped"),
    )
    assert test_results.tests_in(logs({"a.xml": "<a"}), VERIFIER) == ()
