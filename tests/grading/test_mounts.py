"""`--mount`: real virtual environments and a real Node, lent to real sandboxes."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from skilldesk_grading.sandbox import mounts
from tests.support.behaviours import scripted
from tests.support.clients import BIN
from tests.support.components import missing
from tests.support.model_server import call, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

# Outside the system's folders, as one from pyenv, uv or conda is.
PYTHON = BIN.parents[1] / "py312/bin/python"


def make_venv(folder, python):
    if not Path(python).exists():
        missing(f"{python} is not installed")
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = folder.glob("lib/python*/site-packages")
    write_files(packages, {"scales.py": "print('1250 kg')"})
    write_files(folder, {"bin/weigh": f"#!{folder}/bin/python\nimport ssl, scales\n"})
    (folder / "bin/weigh").chmod(0o755)
    return packages


@pytest.fixture
def skill(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    return make_skill(tmp_path / "repo", case(SAYS_QUINCE, sandboxMocks=[{"command": "gh"}]))


@pytest.fixture
def look(run, skill):
    def with_mount(folder, *commands, flags=()):
        model = scripted(*(call("bash", command=command) for command in commands), say("quince"))
        return run(skill, "--mount", folder, *flags, model=model)

    return with_mount


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_a_virtual_environment_is_lent_without_any_evals(look, skill, tmp_path, sandbox, request):
    flags, python = ("--sandbox", sandbox), tmp_path / "pythons/3.12/bin/python"
    (tmp_path / "pythons").mkdir()
    (tmp_path / "pythons/3.12").symlink_to(PYTHON.parents[1])
    if sandbox == "docker":  # To copy a whole interpreter in takes too long for a test.
        flags, python = (*flags, "--image", request.getfixturevalue("engine")), "/usr/bin/python3"
    packages = make_venv(venv := tmp_path / "repo/.venv", python)
    shutil.copytree(skill, packages / "tool/fruit")
    make_skill(packages / "tool", case("quince"), name="other", body="Be brief.")
    write_files(venv, {".env": "quince", ".env.production": "quince", ".envrc": "quince"})
    writes = f"chmod u+w {packages}; touch {packages}/x; echo >>{venv}/bin/weigh"
    assert list(PYTHON.parents[1].glob("lib/python3.12/site-packages/*"))
    unused = f"ls {PYTHON.parents[1]}/lib/python3.12/site-packages 2>/dev/null"
    secrets = f"{unused}; grep -rhi 'quince\\|brief' {tmp_path}/repo; ls -A {tmp_path}/repo"
    ran = look(venv, "weigh; gh", f"({writes}) 2>&1 | wc -l", secrets, flags=flags)
    assert (ran.code, ran.outputs()) == (0, ["1250 kg\n", "3\n", "Be brief.\n.venv\n"])


def test_tools_too_large_to_copy_into_each_container_are_refused(look, tmp_path, engine):
    (tmp_path / "tools").mkdir()
    with (tmp_path / "tools/sparse").open("wb") as file:
        file.truncate(mounts.MAX_COPIED_BYTES + 1)
    ran = look(tmp_path / "tools", flags=["--sandbox", "docker", "--image", engine])
    assert (ran.code, ran.requests, "over 1 GB, the limit" in ran.err) == (3, [], True)


def test_a_node_install_and_a_projects_packages(look, tmp_path):
    if not (BIN / "node").exists():
        missing("Node is not installed")
    packages = tmp_path / "repo/node_modules"
    write_files(packages, {"weigh/cli.js": "#!/usr/bin/env node\nconsole.log(1250)", ".bin/x": ""})
    (packages / "weigh/cli.js").chmod(0o755)
    (packages / ".bin/weigh").symlink_to("../weigh/cli.js")
    ran = look(packages, "weigh", flags=["--mount", (BIN / "node").resolve().parents[1]])
    assert ran.outputs() == ["1250\n"]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_clients_shell_has_the_tools_and_project(run, skill, tmp_path, install_client, agent):
    install_client(agent)
    make_venv(tmp_path / "venv", "/usr/bin/python3")
    write_files(tmp_path / "shop", {"app.py": "the app"})
    command = "weigh && gh && cat app.py"
    script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    step = call("exec", input=script) if agent == "codex" else call("Bash", command=command)
    flags = "--agent", agent, "--mount", tmp_path / "venv", "--workspace", tmp_path / "shop"
    ran = run(skill, *flags, model=scripted(step, say("quince")))
    assert (ran.code, "1250 kg\nthe app" in ran.outputs()[0]) == (0, True), ran.outputs()


def test_tools_that_cannot_start_stop_the_run_before_any_call(look, tmp_path):
    write_files(tmp_path, {"elsewhere/node": "#!/bin/sh\n"})
    (tmp_path / "tools/bin").mkdir(parents=True)
    (tmp_path / "tools/bin/node").symlink_to(tmp_path / "elsewhere/node")
    ran = look(tmp_path / "tools")
    assert (ran.code, ran.requests, "its node exited with 127" in ran.err) == (3, [], True)


@pytest.mark.parametrize(
    ("folder", "said"),
    [
        ("absent", "is no folder"),
        ("repo", "would show the agent"),
        ("repo/fruit", "would show the agent"),
        ("repo/fruit/scripts", "is part of"),
        ("copy", "is a copy of the skill"),
        ("venv", "has lost its interpreter"),
        ("a:b", "PATH cannot hold"),
        ("large", "over 2 files, the limit"),
        ("/usr", "has a folder of its own"),
    ],
)
def test_an_unfit_folder_is_refused(look, tmp_path, monkeypatch, folder, said):
    monkeypatch.setattr(mounts, "MAX_ENTRIES", 2)
    names = "repo/fruit/scripts/a venv/pyvenv.cfg a:b/a large/a large/b large/c"
    write_files(tmp_path, dict.fromkeys(names.split(), ""))
    write_files(tmp_path, {"copy/SKILL.md": f"---\nname: fruit\n---\n{BODY}"})
    ran = look(tmp_path / folder)
    assert (ran.code, ran.requests, said in ran.err) == (2, [], True), ran.err


def test_a_checker_has_the_tools_in_a_run_and_in_a_regrade(run, skilldesk, tmp_path):
    make_venv(tmp_path / "venv", "/usr/bin/python3")
    skill = make_skill(tmp_path, case({"type": "command", "run": "weigh | grep 1250"}))
    ran = run(skill, "--mount", tmp_path / "venv", model=scripted(say("quince")))
    assert ran.statuses() == ["passed"]
    make_skill(tmp_path, case({"type": "command", "run": "weigh && python -c 'import scales'"}))
    assert skilldesk("regrade", skill).statuses() == ["ungraded"]
    assert skilldesk("regrade", skill, "--mount", tmp_path / "venv").statuses() == ["passed"]
