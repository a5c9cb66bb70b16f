"""`--login`: what is refused before any client starts, and the way into login_in_namespace.py."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.request import RunRequest
from skilldesk_grading.engine.launch import require_key
from skilldesk_grading.engine.reuse import Inputs
from skilldesk_grading.kinds.expand import blank_trial
from skilldesk_schemas.results.run import TrialKey
from tests.support.components import missing, need_program
from tests.support.runs import ROOT, SAYS_QUINCE, case, make_skill, write_files

LOGIN = "--agent", "claude-code", "--login"
# Both clients' sandboxes show this folder, so only skilldesk's own list can hide what is in it.
SHOWN = "/usr/local/src"


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_with_the_real_client(client, install_client):
    """With nothing but loopback, so that no decoy login can reach a vendor, and not as root."""
    install_client(client)
    unshare = need_program("unshare")
    alone = [unshare, "--net", "--pid", "--kill-child", "--mount-proc"]
    alone += ["--map-root-user"] * bool(os.getuid())
    script = f'"$0" link set lo up && mount -t tmpfs tmpfs {SHOWN} && "$@"; exit $?'
    alone += ["sh", "-c", script, need_program("ip")]
    alone += [unshare, "--map-user=1000", "--map-group=1000"]
    if (probe := subprocess.run([*alone, "true"], capture_output=True, text=True)).returncode:
        missing(f"there are no namespaces: {probe.stderr.strip()}")
    inner = [sys.executable, "-m", "pytest", Path(__file__).with_name("login_in_namespace.py")]
    inner += ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", f"{SHOWN}/tests"]
    inner += ["-k", client]
    done = subprocess.run([*alone, *inner], cwd=ROOT, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def refused(skilldesk, tmp_path, monkeypatch):
    """The `claude` on PATH would leave a mark if it were started."""
    write_files(tmp_path, {"bin/claude": f"#!/bin/sh\ntouch {tmp_path}/started\n"})
    (tmp_path / "bin/claude").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def command(*words):
        ran = skilldesk(*words)
        assert ran.folder is None and not (tmp_path / "started").exists()
        return ran

    return command


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--login"], "--login needs --agent claude-code or codex"),
        (["--login", "--agent=gemini"], "--login needs --agent claude-code or codex"),
        ([*LOGIN, "--executor=ray"], "leave out --executor ray"),
        ([*LOGIN, "--sandbox=docker"], "leave out --sandbox docker"),
        ([*LOGIN, "--sandbox=none"], "leave out --sandbox none"),
        ([*LOGIN, "--max-cost=1"], "use --max-tokens"),
    ],
)
def test_flags_that_do_not_go_with_it(refused, tmp_path, flags, said):
    ran = refused("run", make_skill(tmp_path, case(SAYS_QUINCE)), *flags)
    assert (ran.code, said in ran.err) == (2, True), ran.err


def fixture(**fields):
    return {"setup": {"kind": "fixture", "fixture": {"source": "evals/p", **fields}}}


@pytest.mark.parametrize(
    ("fields", "body", "said"),
    [
        (fixture(setup="touch x"), "Go.", "case `a` has `setup`"),
        (fixture(env={"BASH_ENV": "x"}), "Go.", "case `a` has `setup`"),
        ({"sandboxMocks": [{"command": "gh"}]}, "Go.", "case `a` has `setup`, mocks"),
        ({}, "Today is !`date`.", "injects a command (!`date`)"),
        ({}, "```!\ndate\n```", "injects a command"),
        ({}, "Run ${CLAUDE_PLUGIN_ROOT}/go.sh.", "loads no plugin"),
    ],
)
def test_what_would_run_outside_a_sandbox(refused, tmp_path, fields, body, said):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, **fields), body=body, files={"evals/p/a": ""})
    ran = refused("run", skill, *LOGIN)
    assert (ran.code, said in ran.err) == (2, True), ran.err


def test_a_task(refused, tmp_path):
    files = {"task.toml": "", "instruction.md": "Go.", "tests/test.sh": "", "environment/a": ""}
    write_files(tmp_path / "task", files)
    ran = refused("run", tmp_path / "task", *LOGIN)
    assert (ran.code, "a task needs paths of its own" in ran.err) == (2, True), ran.err


def test_root(refused, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    ran = refused("run", make_skill(tmp_path, case(SAYS_QUINCE)), *LOGIN)
    assert (ran.code, "run it as an ordinary user" in ran.err) == (3, True), ran.err


def test_a_temporary_folder_inside_a_project(refused, tmp_path, monkeypatch):
    write_files(tmp_path, {"project/.claude/skills/a/SKILL.md": "", "project/tmp/a": ""})
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "project/tmp"))
    ran = refused("run", make_skill(tmp_path, case(SAYS_QUINCE)), *LOGIN)
    assert (ran.code, "point TMPDIR at another folder" in ran.err) == (3, True), ran.err


def test_a_baseline_made_with_a_key_is_not_one_for_a_login():
    digests = set()
    for login in (False, True):
        options = RunRequest("run", given={"agent": "codex", "login": login}).options()
        digests.add(Inputs().digest(blank_trial(TrialKey("a"), "fruit", options, ROOT)))
    assert len(digests) == 2


def test_it_is_offered_for_a_missing_key_and_never_taken(refused, tmp_path, empty_home):
    write_files(empty_home, {".claude/.credentials.json": "{}"})
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    ran = refused("run", skill, "--agent=claude-code")
    assert (ran.code, "--agent claude-code --login" in ran.err) == (3, True), ran.err
    options = RunRequest("run", given={"agent": "codex"}).options()
    with pytest.raises(Unavailable) as refusal:
        require_key(options.agent_model, options, ("offline", "add --offline"))
    assert "login" in refusal.value.remedy
