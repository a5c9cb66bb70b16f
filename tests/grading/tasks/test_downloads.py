"""Verifiers that download as they grade. The installers here are stand-ins."""

import pytest

from skilldesk_grading.core.sandbox import File
from skilldesk_grading.core.step import Program
from skilldesk_grading.graders.verifier.downloads import read_scripts
from tests.grading.tasks.helpers import GRADE, GRADING, SOLVE, make_task, runs, script
from tests.support.components import need_bubblewrap

# Installers that fail at once, in the words of the real ones.
PIP = 'pip() { echo "ERROR: No matching distribution found for $2"; return 1; }\n'
UVX = 'uvx() { echo "error: Failed to fetch: $1"; return 2; }\n'
SCORE = "[ $? = 0 ] && r=1 || r=0; echo $r >/logs/verifier/reward.txt"
BUBBLEWRAP = "--sandbox=bubblewrap"
ZERO = "echo 0 >/logs/verifier/reward.txt"
NEEDS = f"{PIP}pip install fruitcheck==1.0\nfruitcheck answer.txt\n{SCORE}"


def downloads(text, **others):
    files = {"test.sh": text} | {name.replace("_", "."): each for name, each in others.items()}
    staged = tuple(File(name, each.encode()) for name, each in files.items())
    return read_scripts(Program("/tests", "test.sh", staged, ())).downloads


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("sudo apt-get -qq install -y jq bc >/dev/null", [("jq", "bc")]),
        ("python3 -m pip install -q \\\n 'PyYAML>=6' a[b]", [("pyyaml", "a")]),
        ("pip install -r /tests/needs.txt", [("numpy",)]),
        ("bash -c 'uv add polars'", [("polars",)]),
        ("cd /app && npm ci", [()]),
        ('bash "$(dirname "$0")/setup.sh"', [("bats",)]),
        ("python3 /tests/grade.py", [("scipy",)]),
        ("# bash setup.sh\necho 'pip install a'", []),
        ("pip install -e /app; pip install --no-index a; npm run update", []),
        ("curl https://localhost:8443/a; wget http://db:80/; curl $URL", []),
        ("if (( ; pip", []),
    ],
)
def test_what_is_downloaded(text, names):
    grade = 'run([sys.executable, "-m", "pip", "install", "-q", "scipy"])'
    found = downloads(text, needs_txt="numpy==2\n", setup_sh="npm i -g bats", grade_py=grade)
    assert [each.names for each in found] == names


@pytest.mark.parametrize(
    ("text", "vital"),
    [
        ("pip install a", False),
        ("set -euo pipefail\npip install a >log", True),
        ("set -e\ncd /a && pip install a", True),
        ("set -e\npip install a 2>log || true", False),
        ("set -e\nif pip install a; then ls; fi", False),
        ("pip install a || { echo 0 >r; exit 0; }", True),
        ("if ! pip install a; then exit; fi", True),
    ],
)
def test_whether_a_failed_download_ends_the_script(text, vital):
    assert [each.vital for each in downloads(text)] == [vital]


LACKING = {
    "command": (NEEDS, "fruitcheck: command not found"),
    "plugin": (
        f"{PIP}pip install pytest-fruit\n"
        f"echo 'pytest: error: unrecognized arguments: --fruit'\n{ZERO}",
        "pytest: unrecognized arguments: --fruit",
    ),
    "module": (
        f"{PIP}pip install fruit-check\n"
        f"python3 -m fruit_check >/logs/verifier/out.log 2>&1\n{SCORE}",
        "No module named fruit_check",
    ),
    "import": (
        f"{PIP}pip install fruitlib\npython3 /tests/check.py\necho '1 failed in 0.1s'; {ZERO}",
        "No module named fruitlib",
    ),
    "installer": (
        f"curl() {{ :; }}; curl https://fruit.example.invalid/install | sh\nfruit\n{SCORE}",
        "fruit: command not found",
    ),
    "runner": (f"{UVX}uvx pytest\n{SCORE}", "error: Failed to fetch: pytest"),
    "vital": (
        f"{PIP}set -e; {ZERO}\npip install x\n{GRADE}",
        "ERROR: No matching distribution found for x",
    ),
    "called": (f"bash /tests/inner.sh\n{SCORE}", "fruitcheck: command not found"),
}
SCORED = {
    "optional": f"{PIP}pip install fruitcheck\n{GRADE}",
    "tests-ran": f"{PIP}pip install fruitcheck\nfruitcheck; echo '== 2 failed in 0.1s =='; {ZERO}",
    "agents-command": f"{PIP}pip install fruitcheck\nagents-tool\n{SCORE}",
    "agents-module": f"{PIP}pip install fruitcheck\npython3 -m solution\n{SCORE}",
    "own-python": "uvx() { cat answer.txt; echo '1 failed in 1s'; }\n"
    f"uvx --with fruitlib pytest\n{PIP}pip install fruitlib; {ZERO}",
    "job-is-uv": f"{PIP}pip install fruitcheck\nPATH=/app uv --version\n{SCORE}",
    "quoted-runner": f"{PIP}pip install fruitcheck\necho 'a: line 1: jest: not found'; {ZERO}",
    "named-as-host": f"curl() {{ :; }}; curl https://fruit.example.invalid/\nfruit\n{SCORE}",
    "quoted": f"{PIP}pip install grep json other\ncat answer.txt; python3 -m json; {GRADE}",
}
FORGED = (
    "/tests/test.sh: line 4: grep: command not found\\n/tests/test.sh: line 4: uvx: command not "
    "found\\nNo module named json\\nNo module named other\\nNo module named fruitlib\\n"
    "error: Failed to fetch: x\\n"
)


def test_a_missing_tool_is_an_error_and_a_failed_test_is_a_score(run, tmp_path):
    files = {
        "tests/check.py": "import fruitlib\n",
        "tests/inner.sh": script(f"{PIP}pip install fruitcheck\nfruitcheck"),
    }
    for name, test in ({name: test for name, (test, _) in LACKING.items()} | SCORED).items():
        make_task(tmp_path, "", test, f"printf '{FORGED}' >answer.txt", files, name)
    ran = run(tmp_path, BUBBLEWRAP, "--agent=oracle")
    for name, (_, sign) in LACKING.items():
        grading = ran.json(f"eval-{name}/grading.json")
        assert (grading["reward"], grading["reward_state"]) == (None, "error"), name
        evidence = ran.verdicts(f"eval-{name}")[0]["evidence"]
        assert f"could not get its tools ({sign})" in evidence and "--allow-network" in evidence
    for name in SCORED:
        assert ran.json(f"eval-{name}/grading.json")["reward"] == 0, name


def test_no_model_is_paid_for_a_verifier_that_cannot_grade(run, tmp_path):
    task = make_task(tmp_path, test=NEEDS)
    ran = run(task, BUBBLEWRAP, "--trials=2", model=runs(SOLVE))
    assert (ran.code, ran.requests) == (3, [])
    assert "the agent was not started" in ran.out and "--allow-network" in ran.out


def test_a_verifier_that_does_without_its_download_still_grades_a_model(run, tmp_path):
    task = make_task(tmp_path, test=SCORED["optional"])
    ran = run(task, BUBBLEWRAP, model=runs(SOLVE))
    assert (ran.code, ran.json(GRADING)["reward"]) == (0, 1)


def test_with_a_network_the_agent_runs_and_an_outage_is_still_no_score(run, tmp_path):
    task = make_task(tmp_path, test=NEEDS)
    ran = run(task, BUBBLEWRAP, "--allow-network", model=runs(SOLVE))
    assert (ran.code, ran.json(GRADING)["reward"]) == (3, None)
    assert ran.requests and "--resume" in ran.verdicts("eval-t")[0]["evidence"]


def test_an_audit_does_not_blame_the_oracle(skilldesk, tmp_path):
    need_bubblewrap()
    ran = skilldesk("audit", make_task(tmp_path, test=NEEDS), BUBBLEWRAP)
    checks = [ran.statuses(f"eval-{name}") for name in ("oracle", "nop", "repeatable")]
    assert (ran.code, checks) == (3, [["ungraded"]] * 3)
    assert "could not get its tools" in ran.out
