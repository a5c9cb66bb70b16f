import shutil

import pytest

from skilldesk_schemas.formats.tasks.settings import read_settings
from skilldesk_schemas.formats.tasks.task import read_task
from tests.grading.tasks.helpers import GRADE, GRADING, make_task, script
from tests.support.components import need_bubblewrap
from tests.support.runs import ROOT

SEPARATE = 'artifacts = ["/app/answer.txt"]\nverifier.environment_mode = "separate"\n'
IMAGE = "FROM localhost/base:1\nWORKDIR /app\n"


@pytest.fixture
def oracle(run):
    need_bubblewrap()
    return lambda path: run(path, "--agent", "oracle", "--sandbox", "bubblewrap")


def test_the_artifacts_are_handed_over_as_in_harbor(oracle, tmp_path):
    task = shutil.copytree(ROOT / "tests/conformance/tasks/separate-verifier", tmp_path / "t")
    with (task / "solution/solve.sh").open("a") as solve:  # None of these may arrive.
        solve.write("ln -s /tests/test.sh ../../tests out/; mkfifo out/pipe\n")
    ran = oracle(task)
    assert ran.json(GRADING)["reward"] == 1, ran.out
    assert "it stops copying /app/out at the link" in ran.json(GRADING)["reward_remarks"]
    assert (ran.folder / "eval-t/artifacts/elsewhere.sh").read_text() == "echo quince\n"


def test_each_step_has_its_own_kind_of_verifier(oracle, tmp_path):
    steps = '{name = "a"}, {name = "b"}, {name = "c", verifier.environment_mode = "shared"}'
    toml = f"{SEPARATE}steps = [{steps}]"
    files = {f"steps/{name}/instruction.md": "Go on." for name in "abc"} | {
        "environment/Dockerfile": f"{IMAGE}COPY input /app/",
        "environment/input": "",
        "steps/a/tests/test.sh": script(f"[ -e input -a ! -e other ] && {{ {GRADE}; }}"),
        "steps/b/tests/Dockerfile": f"{IMAGE}COPY run.sh /tests/test.sh",
        "steps/b/tests/run.sh": script(f"[ ! -e input -a ! -e other ] && {{ {GRADE}; }}"),
        "steps/c/tests/test.sh": script(f"[ -e other ] && {{ {GRADE}; }}"),
    }
    solve = "[ -e /tests/test.sh ] || echo quince >answer.txt; touch other"
    ran = oracle(make_task(tmp_path, toml, "false", solve, files))
    assert ran.json(GRADING)["reward"] == 1, ran.out


@pytest.mark.parametrize(
    ("solve", "files", "words"),
    [
        ("true", {"tests/Dockerfile": IMAGE}, "has no /tests/test.sh; add `COPY . /tests`"),
        ("true", {"tests/Dockerfile": f"{IMAGE}COPY gone /"}, "the separate verifier: "),
        ("truncate -s 201M /logs/artifacts/big", {}, "cannot be handed to the verifier whole"),
    ],
)
def test_a_verifier_that_cannot_get_the_work_gives_no_score(oracle, tmp_path, solve, files, words):
    ran = oracle(make_task(tmp_path, SEPARATE, solve=solve, files=files))
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)
    assert words in ran.json(GRADING)["error"]


def test_its_network_is_its_own_and_needs_consent(skilldesk, tmp_path):
    toml = 'environment.network_mode = "no-network"\nverifier.environment.network_mode = "public"'
    [step] = read_settings(read_task(toml).root).steps
    assert (step.networks, step.separate.network) == (("no-network", "no-network"), "public")
    ran = skilldesk("run", make_task(tmp_path, toml), "--agent", "oracle")
    assert ran.code == 2 and "--allow-network" in ran.err


def test_a_verifiers_image_without_a_workdir_starts_at_the_root(oracle, tmp_path):
    bare = "FROM localhost/base:1\n"
    files = {"tests/Dockerfile": f"{bare}COPY . /tests", "environment/Dockerfile": bare}
    ran = oracle(make_task(tmp_path, SEPARATE, f"[ $PWD = / ] && cd app && {GRADE}", files=files))
    assert ran.json(GRADING)["reward"] == 1, ran.out
    assert "for want of a `WORKDIR`" in ran.out + ran.err


def test_artifacts_keep_their_times_and_outlast_a_step(oracle, tmp_path):
    toml = """
        artifacts = ["/app/old", {source = "/app/out", exclude = ["cache/"]}]
        verifier.environment_mode = "separate"
        steps = [{name = "a"}, {name = "b"}]
    """
    paths = "old out/cache/old /logs/artifacts/old"
    files = {f"steps/{name}/instruction.md": "Go on." for name in "ab"} | {
        "steps/a/solution/solve.sh": script(f"mkdir -p out/cache; touch -d @1000 {paths}")
    }
    test = f"stat -c %Y {paths} | grep -cx 1000 >/logs/verifier/reward.txt"
    assert oracle(make_task(tmp_path, toml, test, files=files)).json(GRADING)["reward"] == 3
