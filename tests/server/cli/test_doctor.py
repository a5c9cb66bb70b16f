import os
import re
import sys

from skilldesk_grading.agents.clients.presets import PRESETS
from tests.support.components import need_bubblewrap, need_program
from tests.support.runs import KEY, ROOT


def states(ran):
    rows = [line.split() for line in ran.out.partition("\n\n")[0].splitlines()]
    return {row[1]: row[0] for row in rows}


def test_everything_works_and_the_key_stays_put(skilldesk, engine):
    need_bubblewrap()
    ran = skilldesk("doctor", "--image", engine, model=lambda request: None)
    names = ["bubblewrap", "docker", "files", "none", "git", "credentials", "anthropic", "openai"]
    clouds = dict.fromkeys(["bedrock", "vertex"], "untried")
    absent = dict.fromkeys(PRESETS, "missing")
    assert states(ran) == dict.fromkeys([*names, "gemini-key"], "ok") | clouds | absent
    assert (ran.code, ran.requests) == (0, [])
    assert KEY not in ran.out + ran.err


def test_an_image_is_not_pulled(skilldesk, engine):
    ran = skilldesk("doctor", "--image", "localhost/absent:1")
    assert states(ran)["docker"] == "untried"
    assert "docker pull localhost/absent:1" in ran.out


def test_a_bare_machine_gets_remedies(skilldesk, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    ran = skilldesk("doctor")
    assert [name for name, state in states(ran).items() if state == "ok"] == ["files"]
    for remedy in (
        "Start Docker",
        "needs git",
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "npm install -g @openai/codex",
        "uses the `files` sandbox",
        "skilldesk run my-skill --agent claude-code --login",
    ):
        assert remedy in ran.out


def test_each_provider_has_a_row_and_one_is_enough(skilldesk, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setitem(sys.modules, "google.auth", None)
    ran = skilldesk("doctor")
    assert list(states(ran).items())[-6:] == [
        ("credentials", "ok"),
        ("anthropic", "missing"),
        ("openai", "ok"),
        ("bedrock", "missing"),
        ("vertex", "missing"),
        ("gemini-key", "ok"),
    ]
    assert "AWS_REGION" in ran.out and "'.[vertex]'" in ran.out and KEY not in ran.out


def row(ran, name):
    return next(line for line in ran.out.splitlines() if line.split()[1:2] == [name])


def put_program(folder, name, script):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / name).chmod(0o755)


def test_each_client_says_its_pinned_version(skilldesk, install_client, empty_home):
    for agent in PRESETS:
        install_client(agent)
    ran = skilldesk("doctor")
    for agent, preset in PRESETS.items():
        pinned = re.search(rf"{preset.package}@([\d.]+)", (ROOT / ".ci/run").read_text())[1]
        assert re.match(rf"ok +{agent} +{preset.title} {pinned},", row(ran, agent))
    assert list(empty_home.iterdir()) == []


def test_a_client_that_does_not_start_says_why(skilldesk, monkeypatch, tmp_path, empty_home):
    need_bubblewrap()
    (empty_home / "login").write_text("1.2.3")
    put_program(tmp_path / "bin", "claude", f"cat ~/login || cat {empty_home}/login")
    put_program(tmp_path / "relative", "codex", "echo 1.2.3")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"relative:{tmp_path / 'bin'}:{os.environ['PATH']}")
    ran = skilldesk("doctor")
    assert re.match(r"missing .* is there, but cannot run.*No such file", row(ran, "claude-code"))
    assert "is not on PATH" in row(ran, "codex")
    assert not states(skilldesk("doctor", "--no-clients")).keys() & set(PRESETS)


def test_no_client_starts_outside_a_sandbox(skilldesk, monkeypatch, tmp_path):
    put_program(tmp_path / "bin", "claude", f"echo 1.2.3 >{tmp_path}/started")
    for name in ("bash", "cat"):
        (tmp_path / "bin" / name).symlink_to(need_program(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    found = states(skilldesk("doctor"))
    assert (found["none"], found["claude-code"]) == ("ok", "untried")
    assert not (tmp_path / "started").exists()
