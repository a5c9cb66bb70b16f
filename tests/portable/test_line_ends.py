"""Clones made as Git for Windows makes them, with `core.autocrlf=true`."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support.components import need_program
from tests.support.runs import ROOT, copy_example

SHELL = pytest.mark.skipif(os.name != "posix", reason="the sandbox `none` needs bash")


def clones(source):
    """The folder as it is, and a converting clone of it."""
    git = need_program("git"), "-c", "user.name=A", "-c", "user.email=a@example.com"
    clone = source.with_name("clone")
    for words in (
        ("init", "-q"),
        ("-c", "core.autocrlf=false", "add", "-A"),
        ("commit", "-qm", "Start"),
        ("clone", "-q", "-c", "core.autocrlf=true", ".", clone),
    ):
        subprocess.run([*git, *words], cwd=source, check=True)
    return source, clone


def contents(top):
    paths = (path for path in top.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(top): path.read_bytes() for path in paths}


def test_our_own_attributes_keep_every_byte(tmp_path):
    copy_example("tasks", tmp_path / "source")
    shutil.copy(ROOT / ".gitattributes", tmp_path / "source")
    source, clone = clones(tmp_path / "source")
    assert contents(clone) == contents(source) != {}


def test_findings_are_the_same_but_for_scripts(skilldesk, tmp_path, monkeypatch):
    for name in ("hello-world", "bank-reconcile", "repo-care", "tasks"):
        copy_example(name, tmp_path / "source")
    with (tmp_path / "source/hello-world/SKILL.md").open("ab") as file:
        file.write(b"\nSee [the notes](notes.md).\n")
    found = []
    for folder in clones(tmp_path / "source"):
        monkeypatch.chdir(folder)
        found.append(json.loads(skilldesk("check", "--format", "json").out)["findings"])
    plain, converted = found
    assert [each["rule"] for each in plain] == ["dead-link"]
    assert [each for each in converted if "CRLF" not in each["message"]] == plain
    assert {each["rule"] for each in converted if each not in plain} == {
        "script-line-ends",
        "layout-script",
    }


@pytest.mark.parametrize(
    ("example", "flags"),
    [
        ("hello-world", ["--sandbox=files"]),
        pytest.param("bank-reconcile", ["--sandbox=none", "--case=month-end"], marks=SHELL),
        pytest.param("repo-care", ["--sandbox=none"], marks=SHELL),
    ],
)
def test_verdicts_are_the_same_and_a_converted_script_is_named(skilldesk, tmp_path, example, flags):
    copy_example(example, tmp_path / "source")
    plain, converted = (
        skilldesk("run", folder / example, "--offline", *flags)
        for folder in clones(tmp_path / "source")
    )
    trials = [path.name for path in plain.folder.glob("eval-*")]
    assert (plain.code, converted.code, bool(trials)) == (0, 0, True)
    assert list(map(converted.statuses, trials)) == list(map(plain.statuses, trials))
    assert "CRLF" not in plain.out + plain.err
    note = "CRLF line ends may keep the agent from running `scripts/reconcile.py`"
    assert (note in converted.out + converted.err) == (example == "bank-reconcile")
