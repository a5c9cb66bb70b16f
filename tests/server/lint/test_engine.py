import re
from pathlib import Path

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint import engine
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.finding import Severity
from skilldesk_server.lint.rule import rule, rules_for

VALID = {
    "SKILL.md": "---\nname: s\ndescription: >\n  Sums tax.\n"
    "hooks:\n  Stop:\n    - hooks: []\n---\n",
    "evals.json": '{"evals": [{"id": 1, "prompt": "Go", "setup": {"kind": "empty"}, "assertions": '
    '["Goes", {"type": "regex-match", "pattern": "(a)", "flags": "i", "target": {"file": "a"}}]}]}',
    "task.toml": '[task]\nname = "a/b"\n[agent]\ntimeout_sec = 5\n[[steps]]\nname = "a"\n',
}


def findings_in(name, text):
    path = Path("/absent/s", name)
    return check_file(path, Files({path: text})).findings


@pytest.mark.parametrize("kind", ["skill", "evals", "triggers", "task", "config"])
def test_every_rule_has_its_own_id_and_documentation(kind):
    ids = [each.id for each in rules_for(kind)]
    assert "syntax" in ids and len(ids) == len(set(ids))
    for each in rules_for(kind):
        assert re.fullmatch("[a-z]+(-[a-z]+)*", each.id) and each.documentation


def test_a_crashing_rule_is_reported_and_the_others_still_run(monkeypatch):
    crash = rule("crash", Severity.ERROR)(lambda file: 1 / 0)
    monkeypatch.setattr(engine, "rules_for", lambda kind: (crash, *rules_for(kind)))
    first, second = findings_in("skilldesk.toml", "target = 1")
    assert (first.rule, second.rule) == ("internal-error", "invalid-setting")
    assert "`crash`" in first.message and "ZeroDivisionError" in first.message


@pytest.mark.parametrize("name", VALID)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_another_encoding_is_one_finding(name, encoding, tmp_path):
    path = tmp_path / "s" / name
    path.parent.mkdir()
    path.write_text(VALID[name], encoding=encoding)
    rules = [finding.rule for finding in check_file(path, Files()).findings]
    assert [id for id in rules if not id.startswith(("layout-", "missing-skill"))] == ["encoding"]


def test_half_typed_json_gets_syntax_errors_only():
    text = VALID["evals.json"]
    assert [each.rule for each in findings_in("evals.json", text)] == ["missing-skill"]
    for end in range(1, len(text)):
        assert {each.rule for each in findings_in("evals.json", text[:end])} == {"syntax"}, end
