"""Keys, values, targets and the body of a SKILL.md."""

from pathlib import Path

import pytest
from hypothesis import given

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import TARGETS, Config, read_targets
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.rules.skill import name as name_rules
from tests.support.lint import check
from tests.support.reading import assert_inside, edits_of

HEAD = ("name: pdf", "description: Fills forms.")
TOKEN = "ghp" + "_" + "q7Zk2Lw9Rt4Vb8Nc3Xm6Hs1Jd5Fg0Py7Ue2A"


def marked(line, part, finding):
    return f"{line}\n{' ' * line.index(part)}{'^' * len(part)} {finding}"


def skill(*keys, head=HEAD, body="Body.", folder="pdf", files=()):
    lines = [f"#- {folder}/SKILL.md", "---", *head, *keys, "---", body]
    return "\n".join([*lines, *(f"#- {folder}/{name}\n# Set up" for name in files)])


def findings(tmp_path, *keys, head=HEAD, body="Body.", folder="pdf", target=None):
    path = tmp_path / folder / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["---", *head, *keys, "---", body]), encoding="utf-8")
    return check_file(path, Files(), Config(read_targets(target or ()))).findings


def kinds(found):
    return [f"{finding.rule} {finding.severity}" for finding in found]


@pytest.mark.parametrize(
    ("line", "part", "finding", "fixed"),
    [
        ("allowed_tools: Read", "allowed_tools", "unknown-key warning", "allowed-tools: Read"),
        ("user-invokable: no", "user-invokable", "unknown-key warning", "user-invocable: no"),
        ("when-to-use: Now", "when-to-use", "unknown-key warning", "when_to_use: Now"),
        ("modle: opus", "modle", "unknown-key warning", "model: opus"),
        ("author: me", "author", "unknown-key info", None),
        ("mode: fast", "mode", "unknown-key info", None),
        ("hooks: {PreToolUze: []}", "PreToolUze", "unknown-key warning", "{PreToolUse:"),
        ("hooks: {Stop: [{macher: a, hooks: []}]}", "macher", "unknown-key warning", "matcher"),
        (
            "hooks: {PreToolUse: [{matcher: Edit|bash, hooks: []}]}",
            "bash",
            "unknown-tool warning",
            "|Bash",
        ),
        ("allowed-tools: Bash(git add *), Raed", "Raed", "unknown-tool warning", ", Read"),
        ("allowed-tools: Read Bash(git *", "(", "unknown-tool warning", None),
        ("metadata: {version: 1.10}", "1.10", "unquoted-value warning", '"1.10"'),
        ("argument-hint: [file]", "[file]", "unquoted-value info", '"[file]"'),
        ("argument-hint: [a] [b]", "[a] [b]", "syntax", '"[a] [b]"'),
        ("license:\xa0MIT", "\xa0", "syntax: U+00A0", "license: MIT"),
        ("color: #ff0000", "#ff0000", "cut-value warning", '"#ff0000"'),
        ("agent: Explore", "agent", "conflicting-keys warning", None),
    ],
)
def test_a_faulty_key(line, part, finding, fixed):
    check(skill(marked(line, part, finding)), fixed_contains=fixed)


def test_a_misspelt_required_key_is_one_finding():
    line = marked("descripton: Fills.", "descripton", "unknown-key warning: `description`")
    check(skill(head=("name: pdf", line)), fixed_contains="description: Fills.")


def test_a_comment_that_cuts_the_description_shows_what_loads():
    line = "description: Use for issue #12 or any bug."
    line = marked(line, "#12 or any bug.", "cut-value warning: loads as `Use for issue`")
    check(skill(head=("name: pdf", line)), fixed_contains='"Use for issue #12 or any bug."')
    check(skill(head=("name: pdf", marked("description: #1 tool", "#1 tool", "cut-value"))))


@pytest.mark.parametrize(
    "value",
    [
        "For C# code.",
        "Fills forms. # TODO shorten",
        '"a --- b #1"',
        ">\n  a #1",
        "\n  Rellena más.",
    ],
)
def test_a_sound_description_is_quiet(value):
    check(skill(head=("name: pdf", f"description: {value}")))


def test_tools_of_other_clients_and_servers_are_quiet():
    check(skill("allowed-tools: [bash, shell, mcp__a__b, Task, Bash(a, Raed), 'Read(*)']"))


def test_a_skill_that_nobody_can_start(tmp_path):
    found = findings(tmp_path, "disable-model-invocation: true", "user-invocable: false")
    assert kinds(found) == ["conflicting-keys warning"]


@pytest.mark.parametrize("target", TARGETS)
def test_a_plain_skill_suits_every_target(target):
    check(skill("license: MIT"), target=target)


@pytest.mark.parametrize(
    ("target", "given", "expected"),
    [
        ("spec", {"head": (*HEAD, "context: fork")}, ["unsupported-key error"]),
        ("claude-api", {"head": (*HEAD, "author: me")}, ["unknown-key error"]),
        ("codex", {"head": (*HEAD, "context: fork")}, ["unsupported-key info"]),
        ("copilot", {"head": (*HEAD, "context: fork")}, []),
        ("opencode", {"head": (*HEAD, "metadata: {a: true}")}, ["unquoted-value warning"]),
        ("claude-code", {"head": HEAD[1:]}, []),
        ("claude-code", {"head": HEAD[:1]}, ["required-field warning"]),
        ("claude-code", {"folder": "Synced", "head": HEAD[1:]}, ["reserved-name error"]),
        ("claude-code", {"head": ("description: " + "x" * 1536,)}, []),
        ("claude-code", {"head": ("description: " + "x" * 1537,)}, ["description-length warning"]),
        (None, {"head": (*HEAD, "when_to_use: " + "x" * 1530)}, ["description-length warning"]),
        ("codex", {"folder": "other"}, ["name-mismatch info"]),
        ("codex", {"head": ("name: " + "x" * 65, HEAD[1])}, ["name-format error"]),
        ("copilot", {"head": ("name: 技能", HEAD[1]), "folder": "技能"}, ["name-format error"]),
        ("claude-api", {"head": (HEAD[0], "description: A <b>")}, ["description-tag error"]),
        (
            "claude-api",
            {"head": ("name: claude", HEAD[1]), "folder": "claude"},
            ["reserved-name error"],
        ),
        ("cursor", {"body": "Do $ARGUMENTS, then $ARGUMENTS."}, ["placeholder warning"]),
        ("claude-code", {"body": "It costs $1.50."}, ["placeholder info"]),
    ],
)
def test_each_target_has_its_own_limits(tmp_path, target, given, expected):
    assert kinds(findings(tmp_path, target=target, **given)) == expected


FILES = ("references/guide.md", "references/a b.md", "scripts/fill.py")


@pytest.mark.parametrize(
    ("line", "part", "finding", "fixed"),
    [
        ("[a](gone.md)", "gone.md", "dead-link warning", None),
        ("[a](references/gude.md)", "references/gude.md", "dead-link warning", "/guide.md"),
        ("[a](References/guide.md)", "References/guide.md", "dead-link warning: case", "(refer"),
        ("[a](references\\guide.md)", "references\\guide.md", "dead-link warning", "s/guide"),
        ("[a](guide.md)", "guide.md", "dead-link warning", "(references/guide.md)"),
        ("[a](references/guide.md#setup)", "setup", "dead-link warning", "#set-up"),
        ("[a](#nowhere)", "nowhere", "dead-link warning", None),
        ("[a](../other/SKILL.md)", "../other/SKILL.md", "dead-link info", None),
        ("Run `scripts/fil.py`.", "scripts/fil.py", "dead-path warning", "scripts/fill.py"),
        ("Run scripts/other.sh.", "scripts/other.sh", "dead-path info", None),
        ("Run `${CLAUDE_SKILL_DIR}/bin/go.sh`", "bin/go.sh", "dead-path warning", None),
        ("Do $ARGUMENT now", "$ARGUMENT", "placeholder warning", "$ARGUMENTS now"),
        ("cd $CLAUDE_SKILL_DIR", "$CLAUDE_SKILL_DIR", "placeholder warning", "${CLAUDE_SKILL_DIR}"),
        ("Sell $ARGUMENTS at $1.50", "$1", "placeholder warning", "\\$1.50"),
        ("Open /Users/mkato/notes", "/Users/mkato", "home-path warning", "~/notes"),
        ("Open C:\\Users\\mkato\\a", "C:\\Users\\mkato", "home-path warning", None),
        ("Run git\u200b push", "\u200b", "invisible-character warning: U+200B", "git push"),
        ("a\u200db", "\u200d", "invisible-character warning", "ab"),
        ("a\u202eb", "\u202e", "invisible-character warning", "ab"),
        ("a\U000e0068\U000e0069.", "\U000e0068\U000e0069", "invisible-character warning", "a."),
    ],
)
def test_a_faulty_body(line, part, finding, fixed):
    check(skill(body=marked(line, part, finding), files=FILES), fixed_contains=fixed)


@pytest.mark.parametrize(
    "body",
    [
        "Ask @jane.doe about [prices](/pricing), [a]({{placeholder}}), [b](url), [c](path/to/a.md)",
        "[a](references/a%20b.md) [b](./references/guide.md#set-up) [c](scripts/) [d](#)",
        '# Hi\n<a id="x"></a> [a](#hi) [b](#x) [c](scripts/fill.py#L3) [d](https://a.test/b.md)',
        "```\n[a](gone.md)\n```\n`[a](gone.md)`",
        "Edit src/main.py, scripts/*.py and scripts/<name>.py. Write assets/out.png.",
        "AKIA" + "IOSFODNN7EXAMPLE sk-ant-api03-" + "x" * 40,
        "/Users/you/a /home/user/a https://a.test/home/mkato/a",
        "It costs $1.50. `ARGUMENT=1; echo $ARGUMENT $CLAUDE_PROJECT_DIR`",
        "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 می\u200cخواهم क्\u200dष ไทย\u200bไทย שלום\u200f",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_a_sound_body_is_quiet(body):
    check(skill(body=body, files=FILES))


def test_no_message_repeats_a_secret(tmp_path):
    head = ("name: pdf", f"description: Use {TOKEN} #1")
    found = findings(tmp_path, head=head, body=f"[a]({TOKEN}.md)")
    assert sorted(finding.rule for finding in found) == ["cut-value", "dead-link", *["secret"] * 2]
    assert not [finding for finding in found if TOKEN[-12:] in finding.message]


def test_an_empty_or_large_body(tmp_path):
    assert kinds(findings(tmp_path, body=" \n")) == ["empty-body warning"]
    assert not findings(tmp_path, body="a\n" * 496)
    assert "501 lines" in findings(tmp_path, body="a\n" * 497)[0].message
    assert "about 6,000 tokens" in findings(tmp_path, body="技" * 8000)[0].message


def test_a_lower_case_file_is_named():
    lines = ["#- skills/pdf/skill.md", "---", "^^^ file-name warning", *HEAD, "---", "Body."]
    check("\n".join(lines))


def test_a_copied_skill_is_one_finding_on_the_copy():
    head = (marked("name: pdf", "pdf", "duplicate-name: ../pdf/SKILL.md"), HEAD[1])
    copy = skill(head=head, folder="skills/copy")
    check(skill(folder="skills/pdf") + "\n" + copy, fixed_contains="name: copy")


def test_namesakes_in_two_categories():
    head = (marked("name: pdf", "pdf", "duplicate-name info"), HEAD[1])
    check("\n".join(skill(head=head, folder=f"skills/{each}/pdf") for each in "ab"))


def test_a_large_folder_is_not_read_again_for_each_skill(tmp_path, monkeypatch):
    paths = [tmp_path / f"skills/s{number}/SKILL.md" for number in range(100)]
    for number, path in enumerate(paths):
        path.parent.mkdir(parents=True)
        path.write_text(f"---\nname: n{number // 2}\ndescription: Fills forms.\n---\nBody.")
    reads, load = [], name_rules.load
    monkeypatch.setattr(name_rules, "load", lambda *given: reads.append(1) or load(*given))
    for path in paths:
        assert kinds(check_file(path, Files()).findings) == ["duplicate-name error"]
    assert len(reads) < 10 * len(paths)


RICH = """---
name: pdf
description: Fixes #1
argument-hint: [a]
allowed-tools: Raed Bash(a *)
metadata: {version: 1.10}
hooks: {PreToolUse: [{matcher: bash, hooks: [{type: command, command: ls, timout: 1}]}]}
---
# Hi
[a](#ho) [b](c.md#d) ${CLAUDE_SKILL_DIR}/e.py $ARGUMENT $1.50 /Users/mkato/f\u200b
"""


@given(edits_of(RICH))
def test_no_edit_crashes_a_rule(text):
    path = Path("/absent/pdf/SKILL.md").absolute()
    for target in (None, "spec", "claude-code"):
        found = check_file(path, Files({path: text}), Config(read_targets(target or ()))).findings
        assert not [each for each in found if each.rule == "internal-error"]
        assert_inside(text, [each.span for each in found])
