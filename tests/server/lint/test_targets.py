"""Checking for one client or several. test_real_clients.py asks the clients themselves."""

import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.cli.main import main
from skilldesk_server.lint.config import TARGETS, Config
from skilldesk_server.lint.config_loader import config_for
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.targets.clients import CLIENTS
from skilldesk_server.lsp.settings import read_settings
from tests.server.lint.malformed import FILES, described, padded, plus, skill, write_all


@pytest.fixture(autouse=True)
def in_a_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(text, path="pdf/SKILL.md", encoding="utf-8"):
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.replace("NAME", "pdf").replace("TEXT", "Fills PDFs").encode(encoding))
        return file

    return write


@pytest.fixture
def run(capsys):
    def run(*arguments):
        code = main(["check", "--format=json", *arguments])
        found = json.loads(capsys.readouterr().out)["findings"]
        assert code == any(each["severity"] == "error" for each in found)
        return [f"{each['severity']} {each['rule']}: {each['message']}" for each in found]

    return run


def test_every_target_has_its_facts():
    assert tuple(CLIENTS) == TARGETS


@pytest.mark.parametrize(
    ("targets", "variant", "start", "end"),
    [
        ("codex", "colon", "warning syntax", "in quotes. Codex will repair it."),
        ("pi", "colon", "error syntax", "in quotes. pi will drop the skill."),
        (
            "codex,pi,opencode,copilot",
            "colon",
            "error syntax",
            "pi and Copilot CLI will drop the skill; Codex and OpenCode will repair it.",
        ),
        (
            "opencode,spec",
            "BOM",
            "error encoding",
            "The open spec will refuse the skill; OpenCode will accept it all the same.",
        ),
        ("claude-code", "colon, then wrapped", "warning syntax", "without its keys."),
        ("claude-code", "dashes in a value", "warning loose-fence", "without its keys."),
        ("copilot", "no name", "warning required-field", "will use the folder's name."),
        ("copilot", "quoted switch", "error schema", "Copilot CLI will drop the skill."),
        ("gemini", "misspelt name key", "error unknown-key", "Gemini CLI will drop the skill."),
        ("pi", "unindented quote", "error syntax", "than its key. pi will drop the skill."),
        (
            "claude-code,copilot,gemini",
            "description of 3,000",
            "error description-length",
            "Copilot CLI will drop the skill; Gemini CLI will show all of it; "
            "Claude Code will cut it at 1,536.",
        ),
    ],
)
def test_one_finding_says_what_each_client_will_do(write, run, targets, variant, start, end):
    write(FILES[variant])
    [found] = run("--target", targets)
    assert found.startswith(start)
    assert found.endswith(end)


def test_a_finding_for_some_targets_names_them(write, run):
    write(plus("allowed-tools: Raed"))
    [found] = run("--target=codex", "--target=claude-code")
    assert found.endswith("`Read`? This concerns Claude Code.")


def test_several_targets_give_an_error_where_any_one_does(tmp_path):
    def fails(file, *targets):
        findings = check_file(file, Files(), Config(targets)).findings
        assert not [each for each in findings if each.rule == "internal-error"]
        return any(each.severity == "error" for each in findings)

    for label, (file, _, _) in write_all(tmp_path / ".agents/skills").items():
        if not label.endswith("bytes"):
            alone = fails(file, "claude-code") | fails(file, "codex") | fails(file, "gemini")
            assert fails(file, "claude-code", "codex", "gemini") == alone, label


def test_only_the_slip_that_is_not_repaired_is_an_error(write, run):
    write(FILES["colon and a stray line"])
    assert [each.split(":")[0] for each in run("--target=codex")] == [
        "warning syntax",
        "error syntax",
    ]


def test_a_slip_hides_no_other_reason_to_drop(write, run):
    write("\n" + described(padded("TEXT", 1100)))
    found = [each.split(":")[0] for each in run("--target=copilot")]
    assert found == ["error frontmatter", "error description-length"]


def test_the_users_severity_wins(write, run):
    write(FILES["colon"])
    write('target = ["codex"]\n[rules]\nsyntax = "error"\n', "skilldesk.toml")
    assert run()[0].startswith("error syntax")
    write('target = "codex, pi"\n[rules]\nsyntax = "hint"\n', "skilldesk.toml")
    assert run()[0].startswith("hint syntax")


@pytest.mark.parametrize("targets", ["codex", "pi", "claude-code,copilot,gemini"])
def test_fixes_apply_whatever_the_severity(write, run, tmp_path, targets):
    write("\ufeff" + skill("name: pdf", "description: Use when: asked"), "skills/pdf/skill.md")
    assert run("--fix", "--target", targets) == []
    assert (tmp_path / "skills/pdf/SKILL.md").read_text() == described('"Use when: asked"').replace(
        "NAME", "pdf"
    )


def test_a_file_in_another_encoding_is_never_rewritten(write, run):
    file = write(described("Café when: asked"), encoding="latin-1")
    before = file.read_bytes()
    found = run("--fix", "--target=opencode")
    assert [each.split(":")[0] for each in found] == ["warning encoding", "warning syntax"]
    assert file.read_bytes() == before


def test_a_link_is_checked_beside_its_file_and_fixed_once(write, run, tmp_path):
    file = write(FILES["colon"])
    link = tmp_path / ".agents/skills/pdf/SKILL.md"
    link.parent.mkdir(parents=True)
    link.symlink_to(file)
    assert len(run("--target=opencode")) == 1
    [found] = run("--target=codex", "--fix")
    assert found.startswith("error skill-location: This file is a symbolic link")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".claude/skills/documents/pdf", ["error skill-location"]),
        ("skills/documents/pdf", ["warning skill-location"]),
        ("skills/.curated/pdf", []),
        ("skills/archive/pdf", []),
        ("skills/owner/project/tools/pdf", []),
        (".claude/skills/project/skills/pdf", []),
    ],
)
def test_a_category_folder_is_an_error_only_where_a_client_reads(write, run, path, expected):
    write(plus(), f"{path}/SKILL.md")
    assert [each.split(":")[0] for each in run("--target=claude-code")] == expected
    assert run("--target=opencode") == []


@pytest.mark.parametrize("given", ["codex,pi", " codex , pi,codex", ["codex", "pi"]])
def test_targets_are_a_list_or_text_with_commas(write, given):
    file = write(f"target = {json.dumps(given)}", "skilldesk.toml")
    settings, complaints = read_settings({"target": given})
    assert config_for(file, Files()).targets == settings.targets == ("codex", "pi")
    assert not complaints


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("pi,codx", "`codx` is not a target; did you mean `codex`?"),
        ("claude", "did you mean `claude-code`?"),
        ("gemini-cli", "did you mean `gemini`?"),
        ("zzz", "choose from spec, claude-code"),
        ("pi,", "is empty"),
    ],
)
def test_a_misspelt_target_gets_the_nearest_name(write, capsys, given, advice):
    with pytest.raises(SystemExit) as stop:
        main(["check", "--target", given])
    assert stop.value.code == 2 and advice in capsys.readouterr().err
    assert advice in read_settings({"target": [given]})[1][0]
    for written in (given, ["spec", given]):
        file = write(f"target = {json.dumps(written)}", "skilldesk.toml")
        [finding] = check_file(file, Files()).findings
        assert advice in finding.message and finding.severity == "error"


@pytest.mark.parametrize("written", ["1", "[1]", '["pi", ["pi"]]', "{}"])
def test_a_target_that_is_not_text_is_refused(write, written):
    assert config_for(write(f"target = {written}", "skilldesk.toml"), Files()).error
