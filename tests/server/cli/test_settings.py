import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from skilldesk_grading.core.options import Options
from skilldesk_schemas.files import Files
from skilldesk_schemas.validation.schemas import load_schema
from skilldesk_server.lint.config import TARGETS
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.engine import check_file
from tests.support.cli import run as run
from tests.support.cli import skill, write
from tests.support.lint import check


def found(run, *words):
    rows = json.loads(run("--format", "json", *words)[1])["findings"]
    return [(row["rule"], row["severity"]) for row in rows]


def test_every_setting_is_read_and_the_flag_wins(tmp_path):
    text = 'target = "codex"\nmodel = "a"\njudge-model = "b"\n[limits]\nmax-turns = 5\nother = 1\n'
    write(tmp_path / "skilldesk.toml", text)
    config = config_for(tmp_path / "a/SKILL.md", Files())
    assert (config.targets, config.model, config.judge_model) == (("codex",), "a", "b")
    assert config.limits == {"max-turns": 5}
    assert config_for(tmp_path, Files(), ("spec",)) == config._replace(targets=("spec",))
    (tmp_path / "a/.git").mkdir(parents=True)
    assert config_for(tmp_path / "a/SKILL.md", Files()).path is None


def test_the_schema_agrees_with_the_code():
    schema, run = load_schema("config"), Options()
    Draft202012Validator.check_schema(schema)
    assert tuple(schema["properties"]["target"]["items"]["enum"]) == TARGETS
    limits = schema["properties"]["limits"]["properties"].values()
    defaults = [run.timeout_s, run.max_turns, run.memory_mb, run.processes]
    assert [limit["maximum"] for limit in limits] == defaults
    assert all(each["description"] for each in (*schema["properties"].values(), *limits))


def test_severities_and_excludes(run):
    write("pdf/SKILL.md", skill("pfd"))
    write("vendor/pdf/SKILL.md", "No frontmatter.")
    write("skilldesk.toml", 'exclude = ["vendor/"]\n[rules]\nname-mismatch = "hint"\n')
    assert found(run) == [("name-mismatch", "hint")]
    code, out, _ = run("vendor/pdf/SKILL.md")
    assert code == 0 and "Excluded 1 file." in out
    write("pdf/skilldesk.toml", '[rules]\nname-mismatch = "off"\n')
    assert found(run) == []


def test_mistakes_in_the_settings():
    check(
        """
        #- skilldesk.toml
        target = "claude"
        #        ^^^^^^^^ invalid-setting
        judge_model = "a"
        ^^^^^^^^^^^ unknown-key warning: `judge-model`?
        max-turns = 3
        ^^^^^^^^^ unknown-key warning: under `[limits]`
        base_url = "http://127.0.0.1"
        ^^^^^^^^ user-only-setting: `base_url`
        [rules]
        name-mismach = "off"
        ^^^^^^^^^^^^ unknown-rule warning: `name-mismatch`?
        [limits]
        max-turns = 51
        #           ^^ invalid-setting: at most 50
        case-timeout = nan
        #              ^^^ invalid-setting
        network = true
        ^^^^^^^ user-only-setting
        """
    )


@pytest.mark.parametrize(
    "text",
    [
        "exclude = [",
        "rules = 1",
        'sandbox = "none" # skilldesk: ignore[user-only-setting]',
        'agent = "a"\n[rules]\nuser-only-setting = "off"',
        "a = 1".encode("utf-16"),
    ],
)
def test_broken_settings_are_never_passed_over(run, text, monkeypatch):
    write("skilldesk.toml", text)
    path = write("pdf/SKILL.md", "\ufeff" + skill()).absolute()
    monkeypatch.chdir("pdf")
    code, out, err = run("--fix")
    assert code == 1 and out.startswith("../skilldesk.toml:1:") and "is not used" in err
    assert path.read_text().startswith("\ufeff")
    in_editor = check_file(path, Files(), config_for(path, Files()))
    assert "broken-config" in [finding.rule for finding in in_editor.findings]


HIDE = "skilldesk: ignore[name-mismatch]"
HIDE_ALL = "skilldesk: ignore-file[syntax, name-mismatch]"


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        (skill(f"pfd # {HIDE} It is published so."), True),
        (skill("pfd").replace("name:", f"# {HIDE}\n# skilldesk: ignore[syntax]\n\nname:"), True),
        (skill("pfd", more=f"# {HIDE_ALL}\n"), True),
        (skill("pfd", body=f"Go.\n\n<!-- {HIDE_ALL} -->\n"), True),
        (skill("pfd", more=f"# {HIDE}\n"), False),
        (skill("pfd # skilldesk: ignore[syntax]"), False),
        (skill("pfd", more=f"license: |\n  # {HIDE_ALL}\n"), False),
        (skill("pfd", body=f"# {HIDE_ALL}\n\nGo.\n"), False),
        (skill("pfd", body=f"`<!-- {HIDE_ALL} -->`\n```\n<!-- {HIDE_ALL} -->\n```\n"), False),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_a_real_comment_in_its_place_hides(run, text, hidden, newline):
    write("pdf/SKILL.md", text.replace("\n", newline))
    assert found(run) == ([] if hidden else [("name-mismatch", "error")])


def test_comments_in_toml():
    check(
        """
        #- skilldesk.toml
        a = 1 # skilldesk: ignore[unknown-key]
        b = "# skilldesk: ignore[unknown-key]"
        ^ unknown-key warning
        # skilldesk: ignore[unknown-key, sintax]
        #                                ^^^^^^ unknown-rule warning: `syntax`?
        c = 1
        # skilldesk-disable unknown-key
        # ^^^^^^^^^^^^^^^^^ unknown-rule warning: hides nothing
        """
    )


@pytest.mark.parametrize("format", ["text", "json", "sarif", "github"])
@pytest.mark.parametrize("settings", ["", '[rules]\nsecret = "off"'])
def test_no_output_shows_a_secret(run, format, settings):
    tail = "q7Zk2LmP9vXw4RtY8bNc3HdJ6sFg1AeU5oKi"
    write("skilldesk.toml", settings)
    write("pdf/SKILL.md", skill(f"ghp_{tail}", body=f"Send ghp_{tail} with [it](absent.md).\n"))
    out = run("--format", format)[1]
    assert tail[4:16] not in out and "name-" in out and ("secret" in out) == (not settings)
    assert tail in Path("pdf/SKILL.md").read_text()


def test_no_line_of_a_private_key_is_shown(run):
    lines = ["q7Zk2LmP9vXw4RtY8bNc3HdJ6sFg1AeU5oKi0WpM", "Tail4Of9TheKey"]
    key = "\\n".join(["-----BEGIN " + "PRIVATE KEY-----", *lines, "-----END PRIVATE KEY-----"])
    write("pdf/SKILL.md", skill(body=f"{key} [it](absent.md)\n"))
    out = run()[1]
    assert "[secret]" in out and "[dead-link]" in out and "TheKey" not in out and "Tail" not in out
