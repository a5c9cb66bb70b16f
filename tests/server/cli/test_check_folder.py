"""Which files `check` takes with a skill, and which it leaves alone."""

import json
import os
from pathlib import Path

import pytest

from tests.support.cli import run as run
from tests.support.cli import skill, write

DEAD = "See [the guide](gone/guide.md).\n"
BAD_CODE = "def (\n"
BROKEN_SKILL = "\ufeff" + skill("other")


def faulty(run, *words):
    """The file of each finding."""
    _, out, _ = run("--format", "json", *words)
    return sorted(finding["path"] for finding in json.loads(out)["findings"])


def suite(*files):
    return json.dumps({"evals": [{"id": 1, "prompt": "Go", "assertions": ["A"], "files": files}]})


@pytest.mark.parametrize(
    ("body", "page", "is_checked"),
    [
        ("[a](references/r.md#top)", "references/r.md", True),
        ("Read `${CLAUDE_SKILL_DIR}/references/r.md`.", "references/r.md", True),
        ("Read .claude/skills/pdf/references/r.md.", "references/r.md", True),
        ("Read `r.md`.", "references/r.md", True),
        ("Look in `references/`.", "references/deep/r.md", True),
        ("Read `references/<topic>.md`.", "references/r.md", True),
        ("[all](references)", "references/r.md", True),
        ("[a](my%20notés.md)", "my notés.md", True),
        ("Nothing.", "references/r.md", False),
        ("Update the project's README.md.", "README.md", False),
        ("See https://example.com/references/r.md", "references/r.md", False),
        ("[a](assets/r.md)", "assets/r.md", False),
        ("[a](references/report-template.md)", "references/report-template.md", False),
        ("[a](node_modules/x/r.md)", "node_modules/x/r.md", False),
        ("[a](ignored/r.md)", "ignored/r.md", False),
        ("[a](inner/r.md)", "inner/r.md", False),
    ],
)
def test_a_page_is_checked_if_the_skill_leads_to_it(run, body, page, is_checked):
    write("pdf/SKILL.md", skill(body=f"{body}\n"))
    write("pdf/inner/SKILL.md", skill("inner"))
    write(".gitignore", "ignored/\n")
    write(f"pdf/{page}", DEAD)
    assert (f"pdf/{page}" in faulty(run)) == is_checked


@pytest.mark.parametrize(
    ("body", "page", "is_checked"),
    [
        ("[a](../../references/r.md)", "references/r.md", True),
        ("Read `${CLAUDE_PLUGIN_ROOT}/references/r.md`.", "references/r.md", True),
        ("[a](../../references/index.md)", "references/r.md", True),
        ("Nothing.", "references/r.md", False),
        ("[a](../../README.md)", "README.md", False),
        ("[a](../../agents/r.md)", "agents/r.md", False),
        ("[a](../../templates/r.md)", "templates/r.md", False),
        ("[a](../../../r.md)", "../r.md", False),
    ],
)
def test_a_page_that_a_plugins_skills_share_is_checked_once(run, body, page, is_checked):
    write("kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    for name in ("pdf", "docx"):
        write(f"kit/skills/{name}/SKILL.md", skill(name, body=f"{body}\n"))
    write("kit/references/index.md", "[r](r.md)\n")
    write(page := f"kit/{page}", DEAD)
    assert faulty(run) == faulty(run, "--ignore-unknown", page, "kit/skills") == [page] * is_checked


def test_each_way_to_name_a_skills_files(run):
    write("pdf/SKILL.md", skill(body="[a](references/a.md)\n"))
    write("pdf/references/a.md", "[b](b.md)\n")
    page, script = "pdf/references/b.md", "pdf/scripts/x.py"
    write(page, f"[a](a.md)\n\n{DEAD}")
    for path in (script, "pdf/templates/x.py", "tools/x.py"):
        write(path, BAD_CODE)
    write("pdf/notes.md", DEAD)
    for paths in (["."], ["pdf/SKILL.md"], [page, "pdf", f"./{script}"], [page, script]):
        assert faulty(run, *paths) == [page, script]
    assert faulty(run, "pdf/references") == [page]
    assert faulty(run, "pdf/notes.md") == ["pdf/notes.md"]
    assert run("--strict", "pdf/templates/x.py")[0] == 0
    assert run("tools/x.py")[0] == 2
    assert run("--strict", "--ignore-unknown", "tools/x.py", "pdf/notes.md")[0] == 0
    assert faulty(run, "--ignore-unknown", "tools/x.py", page) == [page]
    write("skilldesk.toml", 'exclude = ["scripts/"]\n')
    assert faulty(run) == [page] and "Excluded 1 file" in run()[1]


def test_fixes_comments_and_sarif(run):
    write("pdf/SKILL.md", skill(body="[a](a.md)\n"))
    hidden = f"<!-- skilldesk: ignore[dead-link] -->\r\n{DEAD}"
    page = write("pdf/a.md", f"\ufeff[it](X.py)\r\n\r\n{hidden}")
    write("pdf/x.py", f"# skilldesk: ignore-file[script-syntax]\n{BAD_CODE}")
    (result,) = json.loads(run("--format", "sarif")[1])["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "pdf/a.md"
    assert run("--fix", "--strict")[0] == 0
    assert page.read_bytes().decode() == f"\ufeff[it](x.py)\r\n\r\n{hidden}"


def test_a_shared_script_is_reported_once_and_odd_files_are_quiet(run):
    for name in ("a", "b"):
        write(f"{name}/SKILL.md", skill(name))
    write("b/scripts/x.py", BAD_CODE)
    os.symlink("../b/scripts", "a/scripts")
    os.symlink("..", "b/scripts/up")
    os.symlink("loop.py", "b/scripts/loop.py")
    os.mkfifo("b/scripts/pipe")
    write("b/scripts/latin.py", b"# coding: latin-1\nx = '\xe9'\n")
    write("b/scripts/installer.sh", b"#!/bin/sh\nexit\n\0(\0")
    write("b/scripts/huge.py", "(" * 6_000_000)
    assert faulty(run) == ["b/scripts/x.py"]


def test_one_skill_of_a_plugin_shows_only_a_manifest_that_stops_it(run):
    write("kit/skills/pdf/SKILL.md", skill())
    write("kit/hooks/hooks.json", "{")
    write("app/hooks/hooks.json", "{")
    write("kit/.claude-plugin/plugin.json", '{"name": "kit"}')
    assert (set(faulty(run)), faulty(run, "kit/skills/pdf")) == ({"kit/hooks/hooks.json"}, [])
    write("kit/.claude-plugin/plugin.json", '{"name": "kit",}')
    assert faulty(run, "kit/skills/pdf") == ["kit/.claude-plugin/plugin.json"]


@pytest.mark.parametrize(
    ("listed", "path", "is_input"),
    [
        ("evals/files/x/SKILL.md", "skills/pdf/evals/files/x/SKILL.md", True),
        ("evals/repo", "skills/pdf/evals/repo/.claude/skills/x/SKILL.md", True),
        ("evals/repo", "skills/pdf/evals/repo/task.toml", True),
        ("evals/repo", "skills/pdf/evals/repo/skilldesk.toml", True),
        ("evals/repo", "skills/pdf/evals/repo/.claude-plugin/plugin.json", True),
        ("broken/SKILL.md", "skills/pdf/broken/SKILL.md", True),
        ("demo/bad.py", "skills/pdf/demo/bad.py", True),
        ("../../fixtures", "fixtures/skills/x/SKILL.md", True),
        ("SKILL.md", "skills/pdf/SKILL.md", False),
        ("scripts/x.py", "skills/pdf/scripts/x.py", False),
        ("../x/SKILL.md", "skills/x/SKILL.md", False),
        ("../tests", "skills/tests/SKILL.md", False),
        ("../x", "skills/x/evals/evals.json", False),
        ("../..", "tools/x/SKILL.md", False),
    ],
)
def test_test_input_is_left_alone(run, listed, path, is_input):
    Path(".git").mkdir()
    write("skills/pdf/SKILL.md", skill())
    write("skills/pdf/evals/evals.json", suite(listed))
    write(path, BROKEN_SKILL)
    assert (path in faulty(run)) != is_input
    assert path in faulty(run, path)
    if is_input:
        assert run("--fix", "--unsafe-fixes")[::2] == (0, "")
        assert Path(path).read_text() == BROKEN_SKILL
        if path.startswith("skills/pdf"):
            assert faulty(run, "--ignore-unknown", path) == []


@pytest.mark.parametrize(
    ("path", "is_specimen"),
    [
        ("tests/fixtures/bad/skills/x/SKILL.md", True),
        ("lint/testdata/kit/.claude-plugin/plugin.json", True),
        ("templates/SKILL.md", True),
        ("templates/skeleton/skills/x/SKILL.md", True),
        ("skills/pdf/assets/starter/SKILL.md", True),
        ("skills/pdf-workspace/iteration-1/outputs/SKILL.md", True),
        ("google-workspace/mail/SKILL.md", False),
        ("skills/pdf/evals/baseline/x/SKILL.md", True),
        ("examples/x/SKILL.md", False),
        ("template-x/SKILL.md", False),
        ("skills/fixtures/SKILL.md", False),
        ("skills/templates/SKILL.md", False),
        ("templates/python/.claude/skills/x/SKILL.md", False),
    ],
)
def test_fixtures_and_templates_are_checked_only_when_named(run, path, is_specimen):
    write("skills/pdf/SKILL.md", skill())
    write(path, BROKEN_SKILL)
    assert (path in faulty(run)) != is_specimen
    assert path in faulty(run, path)
    assert path in faulty(run, str(Path(path).parent))


def test_a_skill_named_templates_is_checked_and_a_template_is_counted(run):
    write("railway/templates/SKILL.md", "---\nname: templates\n---\nDeploy.\n")
    write("template/SKILL.md", BROKEN_SKILL)
    assert "railway/templates/SKILL.md" in faulty(run)
    assert "Skipped 1 file of test input or templates." in run()[1]


def test_a_documentation_site_holds_no_misnamed_skill(run):
    write("skills/pdf/SKILL.md", skill())
    for top in ("docs/skills", "skills"):
        write(f"{top}/tax/tax.md", "---\ndescription: Tax skills.\n---\n")
    assert faulty(run) == ["skills/tax/tax.md"]
