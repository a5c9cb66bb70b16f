"""The real Claude Code with a plugin, in a task, in docker, and installed in other ways."""

import json
import os

from skilldesk_grading.sandbox.programs import find_program
from tests.grading.clients.test_claude_code import AGENT, obedient
from tests.grading.tasks.helpers import make_task
from tests.support.clients import BIN
from tests.support.model_server import KEYS, call, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

HOOK = {"type": "command", "command": "echo ${CLAUDE_PLUGIN_ROOT} >hooked.txt"}
PLUGIN = {
    ".git/HEAD": "",
    ".claude-plugin/plugin.json": '{"name": "orchard"}',
    "hooks/hooks.json": json.dumps({"hooks": {"SessionStart": [{"hooks": [HOOK]}]}}),
    "agents/picker.md": "---\nname: picker\ndescription: Picks fruit.\n---\nYou pick ripe fruit.\n",
    "evals/answers.txt": "quince",
}


def did(method, value=None):
    return {"id": "x", "kind": "behavior", "method": method, **({"value": value} if value else {})}


def test_a_plugins_skill_comes_with_its_hooks_and_subagents(run, tmp_path, install_client):
    install_client("claude-code")
    write_files(tmp_path / "orchard", PLUGIN)
    checks = (
        SAYS_QUINCE,
        did("skill-read-required"),
        did("tool-call-required", "Task"),
        did("tool-call-required", "Bash"),
    )
    skill = make_skill(tmp_path / "orchard/skills", case(*checks))

    def model(request):
        sent = json.dumps(request.sent)
        if "You pick ripe fruit." in request.system:
            return (
                say("Picked.")
                if request.turn
                else call("Bash", command="find $(cat hooked.txt) -type f")
            )
        if "orchard" not in sent:
            return say("A pear.")
        if BODY not in sent:
            return call("Skill", skill="orchard:fruit")
        if request.turn == 1:
            return call(
                "Agent",
                description="Pick",
                prompt="Pick.",
                subagent_type="orchard:picker",
                run_in_background=False,
            )
        return say("quince")

    ran = run(skill, *AGENT, "--compare", model=model)
    assert ran.statuses("eval-a/with_skill") == ["passed"] * 4, ran.out
    [listing] = [out for out in ran.outputs("eval-a/with_skill") if "plugin.json" in out]
    assert "skills/fruit/SKILL.md" in listing and "evals" not in listing
    assert not (ran.folder / "eval-a/without_skill/outputs/hooked.txt").exists()
    assert "the baseline does not load that plugin" in ran.out


def test_a_task_in_docker_with_the_client_copied_in(run, tmp_path, install_client, engine):
    install_client("claude-code")
    text = f"---\nname: fruit\ndescription: Names a fruit. Use when asked.\n---\n{BODY}\n"
    grade = "grep -qs quince fruit.txt && echo 1 >/logs/verifier/reward.txt"
    files = {"environment/skills/fruit/SKILL.md": text}
    task = make_task(tmp_path, '[agent]\nuser = "nobody"\n', grade, files=files)
    ran = run(task, *AGENT, "--sandbox", "docker", model=obedient)
    grading = ran.json("eval-t/grading.json")
    assert (grading["reward"], grading["skill_loaded"]) == (1, True), ran.out
    assert KEYS["anthropic"] not in (ran.folder / "eval-t/trace.json").read_text()


def test_an_image_that_cannot_have_the_client_is_refused(run, tmp_path, engine):
    flags = "--sandbox", "docker", "--image", engine
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), *AGENT, *flags, model=obedient)
    assert (ran.code, ran.folder) == (3, None)
    assert "RUN npm install -g @anthropic-ai/claude-code" in ran.err


def test_a_client_that_is_not_installed_is_refused(run, tmp_path):
    ran = run(make_skill(tmp_path, case(SAYS_QUINCE)), *AGENT, model=obedient)
    assert (ran.code, ran.folder) == (3, None) and "`claude` is not on PATH" in ran.err


def test_a_package_managers_launcher_is_followed(tmp_path, monkeypatch, install_client):
    install_client("claude-code")  # For Node.
    real = (BIN / "codex").resolve()
    script = f'#!/bin/sh\nexec node  "$basedir/{os.path.relpath(real, tmp_path)}" "$@"\n'
    write_files(tmp_path, {"codex": script})
    (tmp_path / "codex").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert find_program("codex").command == (str((BIN / "node").resolve()), str(real))
    assert not any(map((BIN / "gemini").resolve().is_relative_to, find_program("codex").files))
