import json
import tomllib

import pytest

from skilldesk_schemas.formats.skill import read_skill
from skilldesk_server.lsp.assist.completion import complete
from skilldesk_server.lsp.assist.items import Suggestion, blank
from tests.server.lsp.assist.cursor import accept, applied, at, labels

HEAD = "---\nname: greet\ndescription: Greets.\n"
CHECKS = '{"evals": [{"id": 1, "prompt": "p", "assertions": [%s]}]}'


@pytest.mark.parametrize(
    ("marked", "label", "expected"),
    [
        ("eff‸", "effort", "effort: low"),
        ("‸", "context", "context: fork"),
        ("eff‸x: high", "effort", "effort: high"),
        ("effort:‸", "high", "effort: high"),
        ('effort: "h‸', "high", "effort: high"),
        ("effort: l‸ow # why", "max", "effort: max # why"),
        ("argument-h‸", "argument-hint", 'argument-hint: "[file]"'),
        ("user-invocable: ‸", "false", "user-invocable: false"),
        ("allowed-tools: Read Gr‸", "Grep", "allowed-tools: Read Grep"),
        ('allowed-tools: "Read, Gr‸', "Grep", 'allowed-tools: "Read, Grep"'),
        ("allowed-tools: [Read, ‸", "Grep", "allowed-tools: [Read, Grep]"),
        ("allowed-tools: [G‸l, Read]", "Grep", "allowed-tools: [Grep, Read]"),
        ("allowed-tools: [\n  G‸\n  ]", "Grep", "allowed-tools: [\n  Grep\n  ]"),
        ("allowed-tools:\n- Read\n-‸", "Grep", "allowed-tools:\n- Read\n- Grep"),
        ("allowed-tools:\n  - Read\n  ‸", "Grep", "allowed-tools:\n  - Read\n  - Grep"),
        ("hooks:\n  Pre‸", "PreToolUse", "hooks:\n  PreToolUse: "),
        ("hooks:\n  Stop:\n    - h‸", "hooks", "hooks:\n  Stop:\n    - hooks: "),
        (
            "hooks:\n  Stop:\n  - hooks:\n    - type: h‸",
            "http",
            "hooks:\n  Stop:\n  - hooks:\n    - type: http",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_frontmatter(skill, marked, label, expected, newline):
    marked, expected = (
        f"{HEAD}{each}\n---\n".replace("\n", newline) for each in (marked, expected)
    )
    assert accept(skill / "SKILL.md", marked, label) == expected


def test_keys_are_those_absent_that_the_target_reads(skill):
    path, marked = skill / "SKILL.md", HEAD + "‸\nlicense: MIT\n---\n"
    assert labels(path, marked, "spec") == ["compatibility", "metadata", "allowed-tools"]
    assert {"icon", "effort"} & set(labels(path, marked, "cursor")) == {"icon"}
    assert {"icon", "effort", "globs"} & set(labels(path, marked)) == {"icon", "effort"}


@pytest.mark.parametrize(
    "marked",
    [
        "hooks:\n    Stop: []\n  ‸\n---\n",
        "# eff‸\n---\n",
        "when_to_use: >\n  eff‸\n---\n",
        "when_to_use: Use when ‸\n---\n",
        "allowed-tools: Bash(git ‸)\n---\n",
        "---\nPlain pro‸se",
        "---\n```\n[a](‸)\n```\n",
        "---\n[a](https://example.com/‸)",
        "---\nIt costs \\$‸",
    ],
)
def test_silence_in_skill(skill, marked):
    assert labels(skill / "SKILL.md", HEAD + marked) == []


@pytest.mark.parametrize(
    ("marked", "label", "expected"),
    [
        ("[a](ref‸)", "references/", "[a](references/)"),
        ("[a](references/‸ and", "my guide.md", "[a](references/my%20guide.md) and"),
        ("[a](references/x‸y.md#top)", "api.md", "[a](references/api.md#top)"),
        ("[a](references/api.md#‸)", "#api", "[a](references/api.md#api)"),
        ("[a](#‸\n\n## How to", "#how-to", "[a](#how-to)\n\n## How to"),
        ("[a]: references/‸", "api.md", "[a]: references/api.md"),
        ("Read `references/a‸`.", "api.md", "Read `references/api.md`."),
        ("${CLAUDE_SKILL_DIR}/‸", "references/", "${CLAUDE_SKILL_DIR}/references/"),
        ("Use $AR‸.", "$ARGUMENTS", "Use $ARGUMENTS."),
        ("Use ${‸}/a", "${CLAUDE_SKILL_DIR}", "Use ${CLAUDE_SKILL_DIR}/a"),
        ("Use $‸", "$issue", "Use $issue"),
    ],
)
def test_body(skill, marked, label, expected):
    head = HEAD + "arguments: [issue]\n---\n"
    assert accept(skill / "SKILL.md", head + marked, label) == head + expected


def test_variables_are_for_claude_code(skill):
    assert labels(skill / "SKILL.md", HEAD + "---\n$‸", "codex") == []


@pytest.mark.parametrize("marked", ["‸", "--‸", "---‸", "---\nname: greet\ndesc‸"])
def test_a_new_skill_gets_whole_frontmatter(skill, marked):
    source, offset = at(skill / "SKILL.md", marked)
    read = read_skill(applied(source.text, complete(source, offset)[0]))
    assert (read.name, bool(read.description), read.problems) == ("greet", True, ())


@pytest.mark.parametrize(
    ("marked", "label", "expected"),
    [
        ("‸", "file-exists", '{"type": "file-exists", "path": "path"}'),
        ('"a" ‸ "b"', "claim", '"a", "claim", "b"'),
        ('{"type": "re‸}', "regex-match", '{"type": "regex-match"}'),
        ('{"type": "f‸, "path": "a"}', "json-valid", '{"type": "json-valid", "path": "a"}'),
        ('{"ty‸x": 1}', "type", '{"type": 1}'),
        ('{pa‸ "type": "json-valid"}', "path", '{"path": "path", "type": "json-valid"}'),
        ('{"type": "json-valid"\n"‸"}', "path", '{"type": "json-valid",\n"path": "path"}'),
        ('{"method": ‸, "kind": "output"}', "exact", '{"method": "exact", "kind": "output"}'),
    ],
)
def test_assertions(evals_path, marked, label, expected):
    assert accept(evals_path, CHECKS % marked, label) == CHECKS % expected


def test_keys_follow_the_branch_and_the_aliases(evals_path):
    found = labels(evals_path, CHECKS % '{"type": "regex-match", ‸, "flags": "i"}')
    assert found[0] == "pattern"
    assert not {"type", "flags", "path"} & set(found)
    assert {"prompt", "files"} & set(labels(evals_path, '[{"question": "q", ‸}]')) == {"files"}


@pytest.mark.parametrize(
    "marked",
    [
        "‸",
        "{‸",
        '{"evals": [{"id": 1, "pro‸',
        '{"evals": [{"id": 1, "prompt": "p"}\n‸\n]}',
        '[{"setup": ‸}]',
        '[{"files": ["evals/‸]}]',
        CHECKS % "‸",
        CHECKS % '{"kind": "behavior"\n‸\n"method": "tool-call-required"}',
    ],
)
def test_every_item_leaves_valid_json(evals_path, marked):
    source, offset = at(evals_path, marked)
    texts = [applied(source.text, item) for item in complete(source, offset)]
    assert texts
    assert all(json.loads(text) for text in texts)


def test_snippets_are_gradable_and_cases_get_a_new_id(evals_path):
    found = labels(evals_path, CHECKS % "‸")
    assert {"claim", "regex-match", "output judge", "behavior command-forbidden"} <= set(found)
    assert not {"workspace snapshot-diff", "safety custom"} & set(found)
    assert json.loads(accept(evals_path, '[‸{"id": 7}]', "case"))[0]["id"] == 8
    assert json.loads(accept(evals_path, '[‸{"id": "ada"}]', "case"))[0]["id"] == "case-2"
    assert json.loads(accept(evals_path, "‸", "evals"))["skill_name"] == "greet"


def test_fixture_paths(evals_path):
    assert labels(evals_path, '[{"files": ["evals/‸"]}]') == ["evals/name.txt"]
    assert labels(evals_path, '{"files": ["evals/‸"], "evals": []}') == ["evals/name.txt"]
    assert labels(evals_path, '[{"files": ["../../‸"]}]') == ["../../greet/"]
    assert labels(evals_path, '[{"files": [{"path": "‸", "content": ""}]}]') == []
    assert "name.txt" in labels(evals_path, '[{"setup": {"sources": [{"from": "‸"}]}}]')


def test_trigger_files(skill):
    path = skill / "evals" / "trigger-evals.json"
    assert json.loads(accept(path, "[‸]", "query")) == [{"query": "query", "should_trigger": True}]
    assert "should_trigger" in labels(path, '[{"query": "q", "‸"}]')


@pytest.mark.parametrize(
    ("marked", "label", "expected"),
    [
        ("[ver‸", "[verifier]", "[verifier]"),
        ("[ver‸]\na = 1", "[verifier.env]", "[verifier.env]\na = 1"),
        ("[[‸]]", "[[steps]]", '[[steps]]\nname = "name"'),
        ("[[steps]]\n[‸]", "[steps.agent]", "[[steps]]\n[steps.agent]"),
        ("[verifier]\ntime‸", "timeout_sec", "[verifier]\ntimeout_sec = 600"),
        ("verifier.ti‸ = 5", "timeout_sec", "verifier.timeout_sec = 5"),
        ("[agent]\nnetwork_mode = 'p‸", "public", '[agent]\nnetwork_mode = "public"'),
        ("[agent]\nnetwork_mode =‸", "public", '[agent]\nnetwork_mode = "public"'),
        ("[task]\nauthors = [\n{e‸}\n]", "email", '[task]\nauthors = [\n{email = "email"}\n]'),
    ],
)
def test_toml(tmp_path, marked, label, expected):
    assert accept(tmp_path / "task.toml", marked, label) == expected


@pytest.mark.parametrize(
    "marked",
    [
        "‸",
        "agent.user = 1\n[verifier]\nenv = {}\n‸\n[environment]\ncpus = 1\n",
        "[environment]\n‸\ncpus = 1\n[environment.env]\n",
        '[[steps]]\nname = "a"\n[steps.agent]\n[‸',
        'artifacts = ["a"]\n[‸]',
    ],
)
def test_every_item_leaves_valid_toml(tmp_path, marked):
    source, offset = at(tmp_path / "task.toml", marked)
    texts = [applied(source.text, item) for item in complete(source, offset)]
    assert texts
    assert all(tomllib.loads(text) for text in texts)


def test_silence_in_toml_comments_and_long_strings(tmp_path):
    assert labels(tmp_path / "task.toml", "# [‸") == []
    assert labels(tmp_path / "task.toml", 'source = """\n[‸\n"""') == []


def test_the_settings_file(tmp_path):
    assert accept(tmp_path / "skilldesk.toml", "target = ‸", "codex") == 'target = "codex"'
    assert "unknown-key" in labels(tmp_path / "skilldesk.toml", "[rules]\n‸")


def test_snippet_syntax_is_escaped():
    item = Suggestion("", "value", None, "$a\\" + blank("b}") + blank("c,", "d") + blank(""))
    assert item.text(snippet=True) == r"\$a\\${1:b\}}${2|c\,,d|}$3"
    assert item.text(snippet=False) == "$a\\b}c,"
