"""`triggers.json` is a name that other tools use too, so its content decides."""

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import skill_bundle
from skilldesk_server.cli.main import main
from skilldesk_server.lint.discovery import discover
from skilldesk_server.lint.engine import check_file
from tests.support.runs import write_files

SKILL = "---\nname: greet\ndescription: Greets. Use when asked.\n---\nGreet.\n"
OURS = '[{"query": "Greet Ada", "should_trigger": true}]'
THEIRS = '{"triggers": [{"name": "nightly", "query": "SELECT 1"}]}'


@pytest.mark.parametrize(
    ("place", "text", "is_ours", "has_findings"),
    [
        ("evals", OURS, True, False),
        (".", OURS, True, False),
        ("evals", '{"should_trigger": ["Hi"], "should_not_trigger": ["Bye"]}', True, False),
        ("evals", OURS[:-9], True, True),
        ("evals", '[{"query": "Greet', True, True),
        ("evals", '[{"query": "Greet Ada", "should_triger": true}]', True, True),
        ("evals", '[{"query": "Hi", "note": "Short", "should_trigger": "yes"}]', True, True),
        ("evals", '[{"query": "Hi", "note": "Short", "should_trigger": }]', True, True),
        ("evals", THEIRS, False, False),
        ("evals", THEIRS[:-4], False, False),
        ("evals", '["on-push"]', False, False),
        ("evals", '{"results": [{"query": "Hi", "should_trigger": true}]}', False, False),
        ("assets", '[{"query": "SELECT 1"}]', False, False),
    ],
)
def test_the_content_decides(tmp_path, place, text, is_ours, has_findings):
    folder, name = tmp_path / "greet", f"{place}/triggers.json"
    write_files(folder, {"SKILL.md": SKILL, name: text})
    assert (folder / name in discover([folder])) == is_ours
    findings = check_file(folder / name, Files()).findings
    assert any(each.severity in ("error", "warning") for each in findings) == has_findings
    assert (name in skill_bundle(folder, folder, Files())) == (place == "assets")


@pytest.mark.parametrize("place", ["greet/evals", "evals/greet"])
@pytest.mark.parametrize(("text", "code"), [(OURS, 0), (THEIRS, 2)])
def test_triggers_runs_it(tmp_path, capsys, place, text, code):
    write_files(tmp_path, {"greet/SKILL.md": SKILL, f"{place}/triggers.json": text})
    assert main(["triggers", str(tmp_path / "greet"), "--dry-run"]) == code
    assert ("has no trigger queries" in capsys.readouterr().err) == bool(code)
