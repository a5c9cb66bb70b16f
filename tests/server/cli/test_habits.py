"""Advice that holds for many files is said once, and `own-keys` settles it."""

import json
from pathlib import Path

import pytest

from tests.support.cli import run as run
from tests.support.cli import skill, write


def with_key(name, line):
    write(f"{name}/SKILL.md", skill(name).replace("\n---", f"\n{line}\n---", 1))


def findings(run, *words):
    return json.loads(run("--format", "json", *words)[1])["findings"]


@pytest.mark.parametrize("skills", [3, 70])  # The larger is checked in several processes.
def test_a_key_of_the_repository_is_reported_once_in_every_format(run, skills):
    for number in range(skills):
        with_key(f"s{number:02}", "owner: docs")
    for format in ("text", "json", "sarif", "github"):
        code, out, _ = run("--format", format, "--strict")
        assert code == 0 and out.count("`owner` is not a known key") == 1
        assert f"The same holds in {skills - 1} other files." in out and "`own-keys`" in out
    [only] = findings(run)
    assert Path(only["path"]).parent.name == "s00" and len(only["also_in"]) == skills - 1


def test_typos_and_refusals_are_neither_folded_nor_settled_with_it(run):
    for name in ("one", "two"):
        with_key(name, "owner: docs\nallowed_tools: Read")
    assert [each["severity"] for each in findings(run)] == ["info", "warning", "warning"]
    write("skilldesk.toml", 'own-keys = ["owner"]\n')
    assert [each["severity"] for each in findings(run)] == ["warning", "warning"]
    assert [each["severity"] for each in findings(run, "--target", "spec")] == ["error"] * 4


def test_other_advice_names_its_own_setting(run):
    for name in ("one", "two"):
        write(f"{name}/task.toml", 'version = "1.0"\n')
    [old] = [each for each in findings(run) if each["rule"] == "deprecated-key"]
    assert '1 other file. To hide it, set `deprecated-key = "off"`' in old["message"]
    assert "Fixed 2 files" in run("--fix")[1]
