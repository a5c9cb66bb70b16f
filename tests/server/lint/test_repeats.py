"""One cause is one finding, and an exemption hides nothing in an ordinary skill."""

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lint.folder import bundled_files
from skilldesk_server.lint.habits import said_once
from tests.server.lint.test_plugins import HEAD, OPENAI, PLUGIN, ROOT, SKILL, lint, write

PAGE = "skills/pdf/references/a.md"


def test_wrong_ways_to_a_neighbour_are_one_finding_with_a_fix(tmp_path):
    around = PLUGIN | {"skills/ocr/SKILL.md": "# Use", "skills/ocr/more.md": "", "docs/a.md": ""}
    text = "[a](../../../ocr/SKILL.md#use) [b](../../x/ocr/more.md) [c](../../../../docs/a.md)"
    said, fixed = lint(tmp_path, PAGE, text, around)
    assert said == ["dead-link warning: ../../../ocr/SKILL.md"]
    assert fixed == "[a](../../ocr/SKILL.md#use) [b](../../ocr/more.md) [c](../../../docs/a.md)"


def test_shortened_anchors_are_one_finding_with_a_fix(tmp_path):
    text = "".join(f"## R{n}: a long title\n[a](#r{n})\n" for n in range(7))
    said, fixed = lint(tmp_path, PAGE, text)
    assert said == ["dead-link warning: r0"] and fixed.count("-a-long-title)") == 7


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("```powershell\npython scripts\\fill.py\n```", 0),
        ("```bash\npython scripts\\fill.py\n```", 1),
        ("```bash\ntail {baseDir}/server.log\n```", 0),
        ("```bash\ncd /home/nvidia/work\n```", 0),
    ],
)
def test_a_path_for_another_machine_or_a_later_time_is_quiet(tmp_path, text, count):
    said, _ = lint(tmp_path, PAGE, text, PLUGIN | {"skills/pdf/scripts/fill.py": ""})
    assert len(said) == count


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "moved"),
    [
        (
            "display_name: A # Short\nversion: 1\ndefault_prompt: |\n  Go\n  on",
            "interface:\n  display_name: A # Short\n  default_prompt: |\n    Go\n    on\n"
            "version: 1\n",
        ),
        (
            "display_name: A\ninterface:\n    default_prompt: Go\n",
            "interface:\n    display_name: A\n    default_prompt: Go\n",
        ),
        ("display_name: A\ninterface:\n  display_name: B\n", None),
        ("{display_name: A, default_prompt: Go}\n", None),
    ],
)
def test_keys_outside_their_section_are_moved_together(tmp_path, text, moved, newline):
    said, fixed = lint(tmp_path, OPENAI, text.replace("\n", newline))
    assert said == ["unknown-key warning: display_name"]
    assert fixed == (moved or text).replace("\n", newline)


def test_a_habit_is_counted_within_its_file(tmp_path):
    checks = ", ".join(f'{{"type": "contains", "value": "{each}"}}' for each in "abc")
    evals = "skills/pdf/evals/evals.json"
    suite = f'{{"evals": [{{"id": 1, "prompt": "Go", "assertions": [{checks}]}}]}}'
    write(tmp_path, PLUGIN | {evals: suite})
    [checked] = said_once([check_file(tmp_path / evals, Files())])
    [only] = [each for each in checked.findings if each.rule == "home-made-check"]
    assert only.message.endswith("This file has 3 of them.")


@pytest.mark.parametrize(
    ("topic", "words", "count"),
    [
        ("Reviews React hooks", "Edit `.vscode/settings.json`.", 1),
        ("Posts with the MDX plugin", "A post has frontmatter.", 1),
        ("Writes hooks", "They go in `hooks.json`.", 0),
    ],
)
def test_only_a_guide_to_plugins_may_name_absent_paths(tmp_path, topic, words, count):
    head = HEAD.replace("Fills in PDF forms", topic)
    said, _ = lint(tmp_path, SKILL, f"{head}---\n{words}\n```sh\nsh {ROOT}/gone.sh\n```\n")
    assert said == ["plugin-path warning: gone.sh"] * count


def test_a_script_that_handles_templates_is_checked(tmp_path):
    names = ("scripts/render_template.py", "scripts/sample.py")
    write(tmp_path, dict.fromkeys(("SKILL.md", "app-template.py", *names), "x"))
    found = [path for path, _ in bundled_files(tmp_path / "SKILL.md", Files())]
    assert found == [tmp_path / name for name in names]


@pytest.mark.parametrize(("body", "count"), [("Use `git !`-rules and `a`.", 0), ("On !`date`.", 1)])
def test_a_mark_that_ends_a_code_span_is_no_command(tmp_path, body, count):
    said, _ = lint(tmp_path, SKILL, f"{HEAD}---\n{body}\n", targets=("codex",))
    assert said.count("placeholder warning: !") == count


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [(f"compatibility: >\n  {'a' * 500}", "`>-`"), ("when_to_use:\n  - a\n  - b", "one string")],
    ids=["line break", "list"],
)
def test_the_remedy_suits_a_block(tmp_path, lines, remedy):
    write(tmp_path, {SKILL: f"{HEAD}{lines}\nlicense: MIT\n---\nFill.\n"})
    [only] = check_file(tmp_path / SKILL, Files()).findings
    assert remedy in only.message
