"""Where clients miss a skill, what an upload refuses, and a description that is too vague."""

import json
import os

import pytest

from skilldesk_server.cli.main import main

SOUND = "Labels parcels. Use when one is shipped."
MANIFEST = ".claude-plugin/plugin.json"


def skill(description=SOUND, *lines):
    return "\n".join(("---", "name: label", f"description: {description}", *lines, "---", "Go.\n"))


@pytest.fixture(autouse=True)
def write(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)

    def write(path, text=None):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes((skill() if text is None else text).encode())
        return tmp_path / path

    return write


@pytest.fixture
def run(capsys):
    def run(*arguments):
        main(["check", "--format=json", *arguments])
        found = json.loads(capsys.readouterr().out)["findings"]
        return [f"{each['severity']} {each['rule']}: {each['message']}" for each in found]

    return run


def heads(found):
    return [each.split(":")[0] for each in found]


@pytest.mark.parametrize(
    ("path", "rule", "who"),
    [
        (".claude/skills/label.md", "skill-location", "Claude Code will"),
        (".github/skills/label.md", "skill-location", "Copilot CLI will"),
        (".claude/skills/group/label/SKILL.md", "skill-location", "Claude Code will"),
        (".gemini/skills/group/label/SKILL.md", "skill-location", "Gemini CLI will"),
        (".claude/skill/label/SKILL.md", "skill-location", "into `.claude/skills`"),
        (".agents/Skills/label/SKILL.md", "skill-location", "into `.agents/skills`"),
        (".claude/label/SKILL.md", "skill-location", "into `.claude/skills`"),
        (".claude-plugin/skills/label/SKILL.md", "skill-location", "the plugin's root"),
        (".claude/skills/label/Skill.md", "file-name", "Claude Code will"),
        (".claude/skills/label/label.md", "file-name", "Claude Code will"),
        (".codex/skills/label/SKILLS.md", "file-name", "Codex will"),
        (".pi/skills/label/Skill.md", "file-name", "pi will"),
        ("skills/label/SKILL.MD", "file-name", "rename `SKILL.MD`"),
        ("skills/label/SKILL.md.txt", "file-name", "rename `SKILL.md.txt`"),
    ],
)
def test_with_no_target_the_place_names_the_client(write, run, path, rule, who):
    write(path, "\ufeff" * ("label.md" in path) + skill().replace("\n", "\r\n"))
    [found] = run()
    assert found.startswith(f"warning {rule}") and who in found
    assert run(path) == [found]


@pytest.mark.parametrize(
    "path",
    [
        ".claude/skills/README.md",
        ".claude/skills/.old/label/SKILL.md",
        ".agents/skills/group/label/SKILL.md",
        ".opencode/skill/label/SKILL.md",
        ".pi/skills/label.md",
        "docs/skills/label.md",
        "skills/group/label/SKILL.md",
    ],
)
def test_what_loads_or_is_no_skill_is_quiet(write, run, path):
    write(path)
    assert run() == []


def test_a_flat_file_without_frontmatter_may_be_a_shared_page(write, run):
    write(".claude/skills/notes.md", "Label it.\n")
    assert heads(run("--target=claude-code")) == ["error skill-location"]
    write(".claude/skills/label/SKILL.md")
    write(".claude/skills/label/label.md")
    assert run("--target=claude-code") == []


def test_a_misnamed_file_is_renamed(write, run):
    file = write("skills/label/Skill.md")
    assert run("--fix") == []
    assert os.listdir(file.parent) == ["SKILL.md"]


def test_a_plugins_category_folder_must_be_listed(write, run):
    write("skills/group/label/SKILL.md")
    write(MANIFEST, '{"name": "post"}')
    [found] = run()
    assert "under `skills` in the plugin's manifest. Claude Code will" in found
    write(MANIFEST, '{"name": "post", "skills": ["./skills/group/"]}')
    assert run() == run("--target=claude-code") == []


def test_another_clients_folder_needs_a_link(write, run, tmp_path):
    file = write(".agents/skills/label/SKILL.md")
    [found] = run("--target=codex,claude-code")
    assert found.startswith("warning") and "`.claude/skills`. Claude Code will not" in found
    (tmp_path / ".claude").mkdir()
    (tmp_path / ".claude/skills").symlink_to(file.parents[1])
    assert run("--target=codex,claude-code") == []


def test_a_linked_file_in_the_folder_of_codex(write, run):
    link = write(".agents/skills/label/SKILL.md")
    link.unlink()
    link.symlink_to(write("label/SKILL.md"))
    [found] = run()
    assert found.startswith("warning skill-location") and "Codex will" in found


@pytest.mark.parametrize("target", [(), ("--target=claude-code",)])
def test_a_space_after_the_opening_fence(write, run, target):
    file = write("label/SKILL.md", skill().replace("---", "--- ", 1))
    [found] = run(*target)
    assert found.startswith("warning loose-fence") and "`npx skills`" in found
    assert run("--fix", *target) == [] and file.read_text() == skill()


@pytest.mark.parametrize(
    ("line", "fixed"),
    [
        ('compatibility: ""', None),
        ("compatibility:", None),
        ("allowed-tools: [Read, Bash(git add *)]", 'allowed-tools: "Read Bash(git add *)"'),
        ("allowed-tools:\n  - Read\n  - Grep", 'allowed-tools: "Read Grep"'),
        ("allowed-tools:\n  - Read # Why.\n  - Grep", None),
        ("allowed-tools: [Bash(a, b)]", None),
    ],
)
def test_the_spec_wants_text(write, run, line, fixed):
    file = write("label/SKILL.md", skill(SOUND, line, "license: MIT"))
    assert run() == []
    [found] = run("--target=spec")
    assert found.startswith("error")
    run("--target=spec", "--fix")
    assert file.read_text() == skill(SOUND, fixed or line, "license: MIT")


@pytest.mark.parametrize(
    ("paths", "megabytes", "anthropic", "openai"),
    [
        (["inner/SKILL.md"], 0, "error", "info"),
        (["big.bin"], 31, "error", "info"),
        (["big.bin"], 26, None, "info"),
        ([f"{n}.txt" for n in range(199)], 0, None, None),
        ([f"{n}.txt" for n in range(200)], 0, "warning", None),
        ([f"{n}.txt" for n in range(500)], 0, "warning", "info"),
        (["fonts.zip"], 0, "warning", None),
        (["übersicht.txt"], 0, "warning", None),
        (["evals/files/SKILL.md", "build/big.bin", "node_modules/a/SKILL.md"], 31, None, None),
    ],
)
def test_an_upload_has_limits(write, run, paths, megabytes, anthropic, openai):
    file = write("label/SKILL.md")
    write(".gitignore", "build/\n")
    for path in paths:
        os.truncate(write(f"label/{path}", ""), megabytes * 2**20)
    for target, severity in (("claude-api", anthropic), ("codex", openai), ("pi", None)):
        expected = [f"{severity} skill-upload"] if severity else []
        assert heads(run(str(file), "--target", target)) == expected


@pytest.mark.parametrize(
    ("description", "severity"),
    [
        *[(each, "warning") for each in ("Helps.", "Does stuff with files", "TODO", "Hilft.")],
        *[(each, "warning") for each in ("A useful skill. Use when needed.", "帮助用户处理任务。")],
        *[(each, "info") for each in ("Parcels.", "Label", "翻译。")],
        *[(each, None) for each in ("Labels parcels.", "翻译文档。", "請求書を作成", "แปลเอกสาร")],
        ("Helps.\ndisable-model-invocation: true", None),
        ("Helps.\nwhen_to_use: When a parcel is shipped.", None),
    ],
)
def test_a_vague_description(write, run, description, severity):
    write("label/SKILL.md", skill(description))
    assert heads(run()) == ([f"{severity} vague-description"] if severity else [])


def test_vagueness_keeps_no_slip_from_being_fixed(write, run):
    write("label/SKILL.md", skill("Helps: with stuff"))
    assert heads(run("--fix")) == ["warning vague-description"]
