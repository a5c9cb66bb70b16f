import json
import re
from pathlib import Path

import pytest
import yaml

from skilldesk_schemas.files import CODE_SUFFIXES, TRIGGER_FILES
from skilldesk_server.cli.main import main
from skilldesk_server.lint.catalogue import catalogue
from tests.support.cli import run as run
from tests.support.cli import skill, write

ROOT = Path(__file__).parents[3]


def test_sarif_gives_a_uri_and_utf16_columns(run):
    write("a b/skilldesk.toml", 'exclude = ["😀", 7]')
    code, out, _ = run("--format", "sarif", str(Path.cwd()))
    (log,) = json.loads(out)["runs"]
    (result,) = log["results"]
    assert (code, result["level"], log["columnKind"]) == (1, "error", "utf16CodeUnits")
    assert log["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b/skilldesk.toml"},
        "region": {"startLine": 1, "startColumn": 18, "endLine": 1, "endColumn": 19},
    }


def test_github_annotations_are_escaped(run, monkeypatch):
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    write("a,b:\n%/skilldesk.toml", '"5%" = 1')
    first, summary = run("--format", "github")[1].splitlines()
    assert summary == "Checked 1 file: 1 warning."
    assert first.startswith(
        "::warning file=a%2Cb%3A%0A%25/skilldesk.toml,line=1,endLine=1,col=1,endColumn=4,"
        "title=skilldesk (unknown-key)::`5%25` is not"
    )


def test_the_target_flag_reaches_the_rules(run):
    write("pdf/SKILL.md", skill(more="user-invocable: false\n"))
    assert (run("--strict")[0], run("--strict", "--target", "spec")[0]) == (0, 1)


@pytest.mark.parametrize(
    "name", ["evals.json", ".mcp.json", "skilldesk.toml", "triggers.json", *TRIGGER_FILES]
)
def test_the_hook_takes_our_files_only(name):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert re.search(hook["files"], f"a/{name}") and not re.search(hook["files"], f"a/x{name}")


def test_the_hook_takes_every_kind_of_script():
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [end for end in CODE_SUFFIXES if not re.search(hook["files"], f"pdf/tool{end}")] == []


def test_explain(capsys):
    assert main(["explain"]) == 0
    assert set(catalogue()) <= set(capsys.readouterr().out.split())
    assert main(["explain", "unknown-key"]) == 0
    out = capsys.readouterr().out
    assert "in skilldesk.toml" in out and "task.toml" in out
    assert main(["explain", "name-mismach"]) == 2
    assert "Did you mean `name-mismatch`?" in capsys.readouterr().err
