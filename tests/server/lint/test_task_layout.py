import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file

WRITE = "echo 1 > /logs/verifier/reward.txt\n"
BRANCH = f"if [ $? -eq 0 ]; then\n{WRITE}fi\n"
SOUND = {"instruction.md": "Do it.", "environment/Dockerfile": "", "tests/test.sh": WRITE}
STEP = 'steps = [{name = "one"}]'
OWN_IMAGE = 'verifier.environment.docker_image = "x"'


def findings(folder, changes, settings=""):
    files = SOUND | {"task.toml": f"agent.timeout_sec = 1\n{settings}"} | changes
    for name, text in files.items():
        if text is not None:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())
    found = check_file(folder / "task.toml", Files()).findings
    found = [each for each in found if each.rule != "cannot-run"]
    return [f"{each.rule} {each.severity}: {each.message}" for each in found]


def expect(found, part):
    assert [part in each for each in found] == ([True] if part else []), found


@pytest.mark.parametrize(
    ("changes", "settings", "part"),
    [
        ({}, "", ""),
        ({"instruction.md": None}, "", "layout-instruction error"),
        ({"instruction.md": None, "instructions.md": "x"}, "", "`instructions.md`"),
        ({"instruction.md": "\n"}, "", "layout-instruction warning"),
        ({"instruction.md": "# Canary release\nGo."}, "", "drops the first line"),
        ({"instruction.md": "# canary GUID 0123abcd\nGo."}, "", ""),
        ({"environment/Dockerfile": None}, "", "layout-environment error"),
        ({"environment/Dockerfile": None}, 'environment.docker_image = "x"', ""),
        ({"environment/Dockerfile": None}, 'environment.image = "x"', "unknown-key"),
        ({"environment/Dockerfile": None, "environment/compose.yml": ""}, "", "Rename"),
        ({"environment/docker-compose.yml": ""}, "", "warning: Harbor does not read"),
        ({"environment/compose.yml": "", "environment/docker-compose.yaml": ""}, "", ""),
        ({"environment/Dockerfile": None, "task.json": "{}", "tests/test.sh": "pytest"}, "", ""),
        ({"tests/test.sh": None}, "", "layout-tests error"),
        ({"tests/test.sh": None}, OWN_IMAGE, ""),
        ({"tests/test.sh": None}, 'verifier.environment_mode = "separate"', "layout-tests"),
        ({}, 'environment.os = "Windows"', "`tests/test.bat` is missing"),
        ({"tests/.harborignore": "*.sh"}, "", "hides"),
        ({".harborignore": "*.sh"}, "", ""),
        ({}, STEP, "layout-steps error"),
        ({"steps/one/x": ""}, STEP, "`steps/one/instruction.md` is missing"),
        ({"steps/one/instruction.md": "x", "instruction.md": None}, STEP, ""),
        ({"steps/one/instruction.md": "x"}, "", "never runs"),
        ({"tests/test.sh": f"#!/bin/bash\r\n{WRITE}"}, "", "CRLF"),
        ({"solution/solve.sh": "\ufeff#!/bin/bash\n"}, "", "byte order mark"),
        ({"tests/test.sh": "python /tests/a.py", "tests/a.py": "open(d / 'reward.json')"}, "", ""),
    ],
)
def test_sibling_files(tmp_path, changes, settings, part):
    expect(findings(tmp_path, changes, settings), part)


@pytest.mark.parametrize(
    ("script", "part"),
    [
        (f"mkdir -p /logs/verifier\npytest /tests\n# {WRITE}", "never writes"),
        ("pytest --ctrf /logs/verifier/ctrf.json", "never writes"),
        ("echo {} > /logs/verifier/rewards.json", "`rewards.json`"),
        ("echo 1 > /logs/reward.txt", "`/logs/reward.txt`"),
        ('echo 1 > "$LOGS/reward.txt"', ""),
        ("uvx rewardkit /tests", ""),
        ("python /opt/grader/main.py", ""),
        (f"pytest\n{BRANCH}", ""),
        (f"set -e\npytest\n{BRANCH}", "line 2"),
        (f"#!/bin/bash -e\ncd /app && pytest \\\n -q\n\n# It's done.\n{BRANCH}", "line 2"),
        (f"set -euo pipefail\npytest | tee log; code=$?\n{WRITE}", "line 2"),
        (f"set -e\npython - <<'PY'\nit's\nPY\n{BRANCH}", "line 2"),
        (f"set -e\npytest | tee log\n{BRANCH}", ""),
        (f"set -e\nset +e\npytest\n{BRANCH}", ""),
        (f"set -e\nls\npytest || code=$?\n{WRITE}", ""),
        (f"set -e\nif pytest; then\na=1\nelse\ncode=$?\nfi\n{WRITE}", ""),
        (f"set -e\necho 0 > /logs/verifier/reward.txt\npytest\n{BRANCH}", ""),
        (f"set -e\ntrap finish EXIT\npytest\n{BRANCH}", ""),
        (f"(\nset -e\nmake\n)\npytest\n{BRANCH}", ""),
        (f"build() {{\nset -e\nmake\n}}\n(build)\npytest\n{BRANCH}", ""),
        (f"set -e\nbuild() {{\nmake\n}}\npytest\n{BRANCH}", "line 5"),
        (f"set -e\nls\nbash -c 'pytest; echo $? > rc'\n{WRITE}", ""),
        (f"set -e\nls\ncode=$(pytest; echo $?)\n{WRITE}", ""),
        (f"set -e\n( set +e; pytest; echo $? > rc )\n{WRITE}", ""),
        (f"set -e\nif [ -f a ]; then set +e; fi\npytest\n{BRANCH}", ""),
        (f"set -e\n{{\npytest\ncode=$?\n}} || true\n{WRITE}", ""),
        ("echo 1 > /tmp/reward.txt\ncp /tmp/reward.* /logs/verifier/", ""),
        ("python -m bench.grader", ""),
        (f"cat > a <<END\nset -e\nEND\npytest\n{BRANCH}", ""),
    ],
)
def test_reward(tmp_path, script, part):
    expect(findings(tmp_path, {"tests/test.sh": script}), part)


@pytest.mark.parametrize("helper", ["go.py", "go.R", "go.php", "Go.java"])
def test_a_program_in_any_language_may_write_the_reward(tmp_path, helper):
    files = {"tests/test.sh": f"/tests/{helper}", f"tests/{helper}": 'save(1, "reward.txt")'}
    expect(findings(tmp_path, files), "")


@pytest.mark.parametrize(
    ("target", "part"), [("../..", "out of the task"), (".", "holds it"), ("../instruction.md", "")]
)
def test_links(tmp_path, target, part):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/link").symlink_to(target)
    expect(findings(tmp_path, {}), part)


@pytest.mark.parametrize(
    ("dockerfile", "settings", "part"),
    [
        (None, 'environment.storage_mb = "much"', "schema info"),
        (None, 'agent.allowed_hosts = ["example.com"]', "conflicting-keys info"),
        (None, 'environment.cpus = "many"', "schema error"),
        (None, "environment.storage_mb = ", "syntax error"),
        ("", 'environment.storage_mb = "much"', "schema error"),
        ("", "own_key = 1", "unknown-key warning"),
    ],
)
def test_a_skilleval_task_errs_only_in_what_a_run_reads(tmp_path, dockerfile, settings, part):
    changes = {"task.json": "{}", "environment/Dockerfile": dockerfile}
    expect(findings(tmp_path, changes, settings), part)
