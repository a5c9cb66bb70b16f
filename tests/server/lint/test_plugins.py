"""What surrounds a skill: variables, a plugin's files and `agents/openai.yaml`."""

import json

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file

MANIFEST, SKILL = ".claude-plugin/plugin.json", "skills/pdf/SKILL.md"
HOOKS, OPENAI = "hooks/hooks.json", "skills/pdf/agents/openai.yaml"
ROOT = "${CLAUDE_PLUGIN_ROOT}"
HEAD = "---\nname: pdf\ndescription: Fills in PDF forms. Use when the user supplies one.\n"
PLUGIN = {
    MANIFEST: '{"name": "forms"}',
    SKILL: f"{HEAD}---\nRead references/a.md.\n",
    "bin/fill.sh": "",
    "bin/my tool.sh": "",
    "agents/critic.md": "",
    "skills/pdf/assets/icon.svg": "",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def lint(folder, name, text, around=PLUGIN, targets=()):
    """Each finding as `RULE SEVERITY: MARKED TEXT`, and the text with every fix applied."""
    write(folder, around | {name: text})
    findings = check_file(folder / name, Files(), Config(targets)).findings
    said = [f"{each.rule} {each.severity}: {text[slice(*each.span)]}" for each in findings]
    edits = [edit for each in findings if each.fix for edit in each.fix.edits]
    for span, new in sorted(edits, reverse=True):
        text = text[: span.start] + new + text[span.end :]
    return said, text


def hook(command):
    return {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("body", "said", "fixed"),
    [
        (
            "Run `$CLAUDE_PLUGIN_ROOT/bin/fill.sh` in $CLAUDE_PLUGIN_ROOT/bin.",
            "placeholder warning: $CLAUDE_PLUGIN_ROOT",
            f"`{ROOT}/bin/fill.sh` in {ROOT}/bin",
        ),
        ("cd ${CLAUDE_PLUGIN_ROOT:-.}", "placeholder warning: ${CLAUDE_PLUGIN_ROOT:-.}", ":-.}"),
        ('[ -n "${CLAUDE_SKILL_DIR:-}" ]', "placeholder warning: ${CLAUDE_SKILL_DIR:-}", 'DIR}"'),
        ("Log to $CLAUDE_SESSION_ID.log", "placeholder warning: $CLAUDE_SESSION_ID", "_ID}.log"),
        (f"Run {ROOT}/bin/gone.sh.", "plugin-path warning: bin/gone.sh", "bin/gone.sh"),
        (f'```sh\n"{ROOT}"/bin/fil.sh\n```', "plugin-path warning: bin/fil.sh", "bin/fill.sh"),
        (f"Read {ROOT}/../a.md", "plugin-path warning: ../a.md", "../a.md"),
        (f"See {ROOT}/assets/icon.svg", "plugin-path warning: assets/icon.svg", "/skills/pdf/as"),
        ("```md\nOn !`pwd`\n```", "injected-example warning: !`pwd`", "On \\!`pwd`"),
        ("```\n!`pwd`\n!`id`\n```", "injected-example warning: !`pwd`", "\\!`id`"),
        ("Write `` !`pwd` ``.", "injected-example warning: !`pwd`", "\\!"),
        ("A <!-- !`pwd` -->", "injected-example warning: !`pwd`", "\\!"),
    ],
)
def test_a_faulty_body(tmp_path, body, said, fixed, newline):
    found, text = lint(tmp_path, SKILL, f"{HEAD}---\n{body}\n".replace("\n", newline))
    assert found == [said] and fixed in text


@pytest.mark.parametrize(
    "body",
    [
        f'Run {ROOT}/bin/fill.sh, "{ROOT}/bin/my tool.sh", {ROOT}/bin/*.sh or {ROOT}/bin/x-<n>.sh',
        f"```sh\ndate > {ROOT}/last-run\n[ -f {ROOT}/local.conf ]\n```",
        f'```json\n{{"command": "{ROOT}/check.sh $CLAUDE_PLUGIN_ROOT"}}\n```',
        "The shell has no `$CLAUDE_PLUGIN_ROOT`. Never write `$CLAUDE_PLUGIN_ROOT/bin`.",
        f"Name a tool, e.g. `{ROOT}/bin/tool.sh`. Use ${{CLAUDE_PROJECT_DIR:-.}}/src.",
        "Open it with `<!--`, on !`pwd`, and close it with `-->`.",
        "On !`pwd`\n\n```!\npwd\n```\n\n```diff\n!`git diff`\n```\n\nUse `a !` or `b`.",
    ],
)
def test_a_sound_body_is_quiet(tmp_path, body):
    assert lint(tmp_path, SKILL, f"{HEAD}---\n{body}\n")[0] == []


@pytest.mark.parametrize(
    ("place", "around", "said"),
    [
        ("pdf", {}, [f"placeholder warning: {ROOT}"]),
        (".claude/skills/pdf", {MANIFEST: "{}"}, [f"placeholder warning: {ROOT}"]),
        (".claude/skills/pdf", {MANIFEST: '{"skills": "./.claude/skills"}'}, []),
        ("skills/pdf", {}, []),
        ("extra/skills/pdf", {MANIFEST: "{}"}, []),
        ("office/pdf", {".claude-plugin/marketplace.json": "{}"}, []),
    ],
)
def test_only_a_plugins_skill_has_its_root(tmp_path, place, around, said):
    text = f"{HEAD}---\nRun {ROOT}/bin/fill.sh, then {ROOT}/bin/fill.sh.\n"
    assert lint(tmp_path, f"{place}/SKILL.md", text, around | {"bin/fill.sh": ""})[0] == said


def test_a_skill_about_plugins_shows_other_plugins_paths(tmp_path):
    body = f"Run {ROOT}/bin/gone.sh from `hooks.json`. See references/a.md.\n"
    text = f"---\nname: pdf\ndescription: Writes hooks. Use when a plugin needs one.\n---\n{body}"
    assert lint(tmp_path, SKILL, text)[0] == []
    assert lint(tmp_path, "skills/pdf/references/a.md", body, around={})[0] == []


def test_another_client_fills_in_nothing(tmp_path):
    text = f"{HEAD}---\nRun $CLAUDE_PLUGIN_ROOT/bin/fill.sh and {{baseDir}}/assets/icon.svg.\n"
    text += "\n```md\nToday: !`date`\n```\n"
    assert lint(tmp_path, SKILL, text, targets=("codex",))[0] == [
        "placeholder warning: $CLAUDE_PLUGIN_ROOT",
        "placeholder info: {baseDir}",
    ]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"hooks": hook("$CLAUDE_PLUGIN_ROOT/bin/fill.sh $CLAUDE_PROJECT_DIR/a")}, None),
        ({"hooks": hook(f"{ROOT}/bin/gone.sh")}, "plugin-path warning: bin/gone.sh"),
        ({"hooks": hook("cd ${CLAUDE_SKILL_DIR}")}, "placeholder warning: ${CLAUDE_SKILL_DIR}"),
        ({"hooks": hook("cd ${CLAUDE_PLUGIN_DATA}")}, "placeholder warning: ${CLAUDE_PLUGIN_DATA}"),
        ({"allowed-tools": f"Bash({ROOT}/bin/fill.sh *)"}, None),
        ({"allowed-tools": "Bash($CLAUDE_SKILL_DIR/*)"}, "placeholder warning: $CLAUDE_SKILL_DIR"),
    ],
)
def test_variables_in_frontmatter(tmp_path, keys, said):
    lines = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
    assert lint(tmp_path, SKILL, f"{HEAD}{lines}---\nFill it.\n")[0] == ([said] if said else [])


@pytest.mark.parametrize(
    ("name", "text", "marked"),
    [
        ("references/a.md", f"Run {ROOT}/bin/fill.sh and {ROOT}/bin/fill.sh.", ROOT),
        ("references/a.md", "SKILL.md may use `${CLAUDE_SKILL_DIR}` and $ARGUMENTS.", None),
        ("scripts/a.sh", 'cat "$CLAUDE_SKILL_DIR/a"\n', "$CLAUDE_SKILL_DIR"),
        ("scripts/a.sh", 'cat "${CLAUDE_SKILL_DIR:-.}/a"\n', None),
        ("scripts/a.sh", "echo '$CLAUDE_SKILL_DIR' # $CLAUDE_SKILL_DIR\n", None),
        ("scripts/a.sh", f'# A hook.\ncat "{ROOT}/a"\n', None),
        ("scripts/a.py", 'os.environ["CLAUDE_PLUGIN_ROOT"]\n', 'environ["CLAUDE_PLUGIN_ROOT"]'),
    ],
)
def test_nothing_is_filled_in_outside_skill_md(tmp_path, name, text, marked):
    said = [f"placeholder warning: {marked}"] if marked else []
    assert lint(tmp_path, f"skills/pdf/{name}", text)[0] == said


# Claude Code itself is asked about each of these, in test_real_plugins.py.
MANIFESTS = [
    ({"skills": ".", "agents": ["./agents/critic.md"], "hooks": hook("true"), "own": 1}, None),
    ({"name": "my forms"}, 'manifest error: "my forms"'),
    ({"name": "a/b"}, 'manifest error: "a/b"'),
    ({"version": 1}, "manifest error: 1"),
    ({"dependencies": {}}, "manifest error: {}"),
    ({"skills": [{}]}, "manifest error: {}"),
    ({"author": "Ada"}, 'manifest warning: "Ada"'),
    ({"keywords": "pdf"}, 'manifest warning: "pdf"'),
    ({"homepage": "forms"}, 'manifest warning: "forms"'),
    ({"mcp_servers": {}}, 'unknown-key warning: "mcp_servers"'),
    ({"skills": "skills"}, "manifest-path error: skills"),
    ({"skills": "../skills"}, "manifest-path error: ../skills"),
    ({"skills": f"{ROOT}/skills"}, f"manifest-path error: {ROOT}/skills"),
    ({"commands": "."}, "manifest-path error: ."),
    ({"agents": "./agents/"}, "manifest-path error: ./agents/"),
    ({"hooks": "./bin"}, "manifest-path error: ./bin"),
    ({"skills": "./../skills"}, "manifest-path warning: ./../skills"),
    ({"skills": ["./gone"]}, "manifest-path warning: ./gone"),
    ({"skills": [f"./{SKILL}"]}, f"manifest-path info: ./{SKILL}"),
    ({"hooks": hook(f"{ROOT}/bin/gone.sh")}, "plugin-path warning: bin/gone.sh"),
]


@pytest.mark.parametrize(("keys", "said"), MANIFESTS)
def test_a_manifest(tmp_path, keys, said):
    text = json.dumps({"name": "forms"} | keys)
    assert lint(tmp_path, MANIFEST, text)[0] == ([said] if said else [])


@pytest.mark.parametrize(
    ("name", "text", "said", "fixed"),
    [
        (MANIFEST, "", "manifest error: ", ""),
        (MANIFEST, '{"version": "1"}', 'manifest error: "version"', ""),
        (MANIFEST, '{"name": "a",}', "syntax error: ,", '"a"}'),
        (MANIFEST, '{"name": "a", "skills": "bin"}', "manifest-path error: bin", '"./bin"'),
        (".codex-plugin/plugin.json", '{"skills": "bin"}', "manifest-path warning: bin", "./bin"),
        (".codex-plugin/plugin.json", '{"keywords": "a"}', 'manifest error: "a"', ""),
        (HOOKS, '{"Stop": []}', 'plugin-hooks warning: "Stop"', ""),
        (HOOKS, '{"hooks": []}', "plugin-hooks error: [", ""),
        (HOOKS, '{"hooks": {"stop": []}}', 'plugin-hooks warning: "stop"', '"Stop"'),
        (HOOKS, hook(f'sh "{ROOT}/bin/fil.sh"'), "plugin-path warning: bin/fil.sh", "fill.sh"),
        (HOOKS, hook(f"sh '{ROOT}/bin'"), f"placeholder warning: '{ROOT}/bin'", 'bin\\""'),
        (HOOKS, hook("sh -c '${CLAUDE_PLUGIN_ROOT}/bin' $CLAUDE_PLUGIN_ROOT/bin"), None, ""),
        (".mcp.json", f'{{"a": {{"args": ["{ROOT}/a.js"]}}}}', "plugin-path warning: a.js", ""),
        (
            ".mcp.json",
            '{"mcpServers": {"a": {"command": "$CLAUDE_PLUGIN_ROOT/bin/fill.sh"}}}',
            "placeholder warning: $CLAUDE_PLUGIN_ROOT",
            ROOT,
        ),
    ],
)
def test_a_plugins_files(tmp_path, name, text, said, fixed):
    text = text if isinstance(text, str) else json.dumps({"hooks": text})
    found, text = lint(tmp_path, name, text)
    assert found == ([said] if said else []) and fixed in text


def test_components_beside_the_manifest_need_a_path(tmp_path):
    around = {".claude-plugin/skills/pdf/SKILL.md": ""}
    assert lint(tmp_path, MANIFEST, '{"name": "a"}', around)[0] == [
        "misplaced-component warning: {"
    ]
    listed = '{"name": "a", "skills": "./.claude-plugin/skills"}'
    assert lint(tmp_path, MANIFEST, listed, around)[0] == []


@pytest.mark.parametrize(
    ("text", "said", "fixed"),
    [
        ("interface:\n  display_name: 12\n  icon_small: ./assets/icon.svg\npolicy:\n", None, ""),
        ("", None, ""),
        ('policy:\n  allow_implicit_invocation: "false"\n', 'codex-setting warning: "false"', ""),
        ("policy:\n  allow_implicit_invocation: no\n", "codex-setting warning: no", ""),
        ("interface:\n  default_prompt: [a]\n", "codex-setting warning: [a]", ""),
        ("interface:\n  brand_color: #3B82F6\n", "codex-setting warning: #3B82F6", '"#3B82F6"'),
        ("interface:\n  brand_color: blue\n", "codex-setting warning: blue", ""),
        ("interface:\n  icon_small: icon.svg\n", "codex-setting warning: icon.svg", ""),
        (
            "interface:\n  icon_large: assets/icn.svg",
            "codex-setting warning: assets/icn.svg",
            "on.",
        ),
        ("dependencies:\n  tools:\n    - type: mcp\n", "codex-setting warning: type", ""),
        ("interface:\n  displayName: A\n", "unknown-key warning: displayName", "display_name: A"),
        ("display_name: A\n", "unknown-key warning: display_name", ""),
    ],
)
def test_codex_settings(tmp_path, text, said, fixed):
    found, text = lint(tmp_path, OPENAI, text)
    assert found == ([said] if said else []) and fixed in text


@pytest.mark.parametrize(
    ("value", "is_quiet"), [("false", True), ("true", False), ('"false"', False), ("[", False)]
)
def test_codex_may_be_told_in_its_own_way(tmp_path, value, is_quiet):
    around = PLUGIN | {OPENAI: f"policy:\n  allow_implicit_invocation: {value}\n"}
    text = f"{HEAD}disable-model-invocation: true\n---\nFill it.\n"
    said = [] if is_quiet else ["unsupported-key warning: disable-model-invocation"]
    assert lint(tmp_path, SKILL, text, around, ("codex",))[0] == said


def test_a_pages_plugin_path_is_checked(tmp_path):
    said, _ = lint(tmp_path, "skills/pdf/references/a.md", f"Run {ROOT}/bin/gone.sh.")
    assert "plugin-path warning: bin/gone.sh" in said
