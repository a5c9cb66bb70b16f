import shlex
import subprocess

import pytest

from skilldesk_server.cli.main import main
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.model_server import call, say


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("words", [["skill"], [], ["task"], ["--task"]])
@pytest.mark.parametrize("name", ["demo", "123", "no"])
def test_what_it_writes_has_no_finding(words, name, tmp_path, capsys):
    assert main(["init", *words, name]) == 0
    assert (tmp_path / name / ("task.toml" if "task" in "".join(words) else "SKILL.md")).exists()
    capsys.readouterr()
    assert main(["check", "--strict", "--format", "json", name]) == 0
    assert '"findings": []' in capsys.readouterr().out


def test_it_never_overwrites(tmp_path, capsys):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/instruction.md").write_text("mine")
    (tmp_path / "demo/.gitignore").write_text("mine")
    assert main(["init", "task", "demo"]) == 2
    assert "instruction.md already exists" in capsys.readouterr().err
    assert not (tmp_path / "demo/task.toml").exists()
    assert main(["init", "demo"]) == 0
    assert "lists evals-runs/" in capsys.readouterr().out
    for name in ("instruction.md", ".gitignore"):
        assert (tmp_path / "demo" / name).read_text() == "mine"


def test_a_failure_leaves_no_file(tmp_path, capsys):
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/evals").write_text("")
    assert main(["init", "demo"]) == 2
    assert "cannot create" in capsys.readouterr().err
    assert not (tmp_path / "demo/SKILL.md").exists()


@pytest.mark.parametrize(("path", "remedy"), [("My_Skill", "`my-skill`"), ("task", "task my-task")])
def test_bad_usage(path, remedy, tmp_path, capsys):
    assert main(["init", path]) == 2
    assert remedy in capsys.readouterr().err
    assert not (tmp_path / path).exists()


@pytest.mark.parametrize(("agent", "reward"), [("/task/solution/solve.sh", "1"), ("true", "0")])
def test_the_task_is_sound_offline(agent, reward, tmp_path):
    need_bubblewrap()
    main(["init", "task", "demo"])
    system = [
        word
        for path in ("/usr", "/bin", "/lib", "/lib64")
        for word in ("--ro-bind-try", path, path)
    ]
    mounts = ["--ro-bind", "demo", "/task", "--bind", "demo/environment/data", "/app"]
    script = f"cd /app; {agent}; /task/tests/test.sh >&2; cat /logs/verifier/reward.txt"
    command = ["bwrap", "--unshare-all", *system, *mounts, "/bin/sh", "-c", script]
    done = subprocess.run(command, env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True)
    assert done.stdout.strip() == reward, done.stderr


@pytest.mark.parametrize(("text", "code"), [("- [ ] A\n- [ ] B\nOpen items: 2", 0), ("- A", 1)])
def test_the_skill_runs(run, text, code, tmp_path):
    main(["init", "demo"])
    model = scripted(call("write", path="checklist.md", content=text), say("Done."))
    assert run(tmp_path / "demo", model=model).code == code
    assert (tmp_path / "demo/.gitignore").read_text() == "evals-runs/\n"


@pytest.mark.parametrize("kind", ["skill", "task"])
def test_the_commands_that_it_suggests_work(skilldesk, kind, tmp_path):
    need_bubblewrap()
    said = skilldesk("init", kind, "my notes/demo").out
    commands = [shlex.split(line, comments=True) for line in said.splitlines()]
    keyless = [words[1:] for words in commands if words[:1] == ["skilldesk"]][:2]
    assert [skilldesk(*words).code for words in keyless] == [0, 0]


def test_the_first_run_needs_no_key_and_no_shell(skilldesk):
    skilldesk("init", "demo")
    ran = skilldesk("run", "demo", "--offline", "--sandbox=files")
    assert ran.statuses("eval-two-actions") == ["passed", "passed"]
    assert ran.json("eval-two-actions/grading.json")["skill_loaded"] is True


def test_the_trigger_file_has_queries_of_both_kinds(skilldesk):
    skilldesk("init", "demo")
    ran = skilldesk("triggers", "demo", "--sandbox=files", "--trials=1", model=lambda _: say("No."))
    summary = ran.json("triggers.json")["summary"]
    assert (summary["passed"], summary["failed"]) == (3, 3)


def test_a_tilde_that_no_shell_expanded_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert main(["init", "~/.claude/skills/notes"]) == 0
    assert (tmp_path / "home/.claude/skills/notes/SKILL.md").exists()
    assert not (tmp_path / "~").exists()
