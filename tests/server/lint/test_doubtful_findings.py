"""What an author may well have meant is advice, and what looks like it but is a slip is not."""

import json

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_schemas.files import Files
from skilldesk_server.commands.targets import find_targets
from skilldesk_server.lint.engine import check_file

SKILL = "---\nname: s\ndescription: Sums sheets. Use when asked to sum.\n---\n"
EVALS, TRIGGERS, PAGE = "s/evals/evals.json", "s/evals/trigger-evals.json", "s/references/r.md"
DATA = "${CLAUDE_PLUGIN_DATA}"


def severities(tmp_path, rule, files):
    """Of the rule's findings in the first of the files."""
    (tmp_path / ".git").mkdir()
    for name, text in ({"s/SKILL.md": f"{SKILL}See references/r.md."} | files).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text if isinstance(text, str) else json.dumps(text))
    findings = check_file(tmp_path / next(iter(files)), Files()).findings
    return {each.severity for each in findings if each.rule == rule}


def cases(key, count=2, **more):
    return [{key: f"Sum {n}", "assertions": ["Sums it"], **more} for n in range(count)]


@pytest.mark.parametrize(
    ("suite", "rule", "severity"),
    [
        ([*cases("input"), {"input": ""}], "missing-prompt", "info"),
        ([*cases("input"), {"id": 9}], "missing-prompt", "error"),
        ([*cases("prompt"), {"input": ""}], "missing-prompt", "error"),
        (cases("utterance"), "missing-prompt", "info"),
        (cases("id"), "missing-prompt", "error"),
        (cases("input", expected_checks=["assets"]), "ungraded-check", "info"),
        (cases("prompt", 3, expected_checks=["assets"]), "ungraded-check", "info"),
        (cases("prompt", expected_checks=["assets"]), "ungraded-check", "warning"),
        (
            cases("input", assertions=[{"type": "file-exsts", "path": "a"}]),
            "ungraded-check",
            "warning",
        ),
        (cases("input", expected_outputs=["a total"]), "unknown-key", "info"),
        (cases("prompt", expected_outputs=["a total"]), "unknown-key", "warning"),
        ([*cases("input"), {"input": "Go", "asertions": ["Goes on"]}], "unknown-key", "warning"),
    ],
)
def test_evals_for_another_runner(tmp_path, suite, rule, severity):
    assert severities(tmp_path, rule, {EVALS: suite}) == {severity}


def test_a_run_still_refuses_a_blank_prompt_at_its_place(tmp_path):
    severities(tmp_path, "", {EVALS: [*cases("input"), {"input": ""}]})
    with pytest.raises(InvalidInput, match=r"evals\.json:1:\d+.*blank"):
        find_targets([tmp_path / "s"], Options(), Files())


@pytest.mark.parametrize(
    ("queries", "severity"),
    [
        ([{"query": text, "expected_skills": ["s"]} for text in "ab"], "info"),
        ({"positives": ["Sum"], "negatives": ["Draw"]}, "info"),
        ({"skill_name": "s", "queries": []}, "warning"),
    ],
)
def test_queries_for_another_runner(tmp_path, queries, severity):
    assert severities(tmp_path, "incomplete-query", {TRIGGERS: queries}) == {severity}


@pytest.mark.parametrize(
    ("suite", "severity"),
    [
        ({"skill_name": "s", "evals": cases("prompt")}, "info"),
        ({"skill_name": "gone", "evals": cases("prompt")}, "error"),
        (cases("input"), "info"),
        (cases("prompt"), "error"),
    ],
)
def test_evals_with_no_skill(tmp_path, suite, severity):
    files = {"archive/v1/evals/evals.json": suite, EVALS: cases("prompt")}
    assert severities(tmp_path, "missing-skill", files) == {severity}


@pytest.mark.parametrize(
    ("page", "script", "severity"),
    [
        (f"It appends to `{DATA}/a.log`.", 'd="${CLAUDE_PLUGIN_DATA:-$HOME}"', "info"),
        (f"It appends to `{DATA}/a.log`.", "d=.", "warning"),
        (f"```sh\ncat {DATA}/a.log\n```", 'd="${CLAUDE_PLUGIN_DATA:-$HOME}"', "warning"),
    ],
)
def test_a_page_about_a_variable_with_a_default(tmp_path, page, script, severity):
    files = {PAGE: page, "s/scripts/lib/log.sh": script}
    assert severities(tmp_path, "placeholder", files) == {severity}


def test_a_guide_to_writing_skills_is_known_by_its_name(tmp_path):
    guide = SKILL.replace("name: s", "name: create-team-skill") + "Frontmatter: references/r.md"
    files = {PAGE: "Load with `${CLAUDE_SKILL_DIR}/references/`.", "s/SKILL.md": guide}
    assert not severities(tmp_path, "placeholder", files)


@pytest.mark.parametrize(("line", "found"), [('"args": ["{}"]', set()), ("node {}", {"warning"})])
def test_a_setting_for_another_plugin(tmp_path, line, found):
    body = "```bash\n" + line.format("${CLAUDE_PLUGIN_ROOT}/servers/tool.js") + "\n```"
    files = {"skills/s/SKILL.md": SKILL + body, ".claude-plugin/plugin.json": {"name": "p"}}
    assert severities(tmp_path, "plugin-path", files) == found


@pytest.mark.parametrize(
    ("body", "severity"),
    [
        ("If reference materials exist, load them:\n\n```\nRead {}\n```", "info"),
        ("Read `{}` if it exists.", "info"),
        ("Read `{}`, if present.", "info"),
        ("If the total is off, read `{}`.", "warning"),
        ("Load them:\n\n```\nRead {}\n```", "warning"),
    ],
)
def test_a_file_that_may_be_absent(tmp_path, body, severity):
    text = SKILL + body.format("${CLAUDE_SKILL_DIR}/references/costs.md")
    assert severities(tmp_path, "dead-path", {"s/SKILL.md": text}) == {severity}


@pytest.mark.parametrize(
    ("rule", "path", "text", "severity"),
    [
        ("home-path", PAGE, 'backup("/home/Acme/backup")', "info"),
        ("home-path", PAGE, 'load("/home/mkato/projects/a.csv")', "warning"),
        ("home-path", "s/SKILL.md", SKILL + 'backup("/home/mkato/backup")', "warning"),
        ("invisible-character", PAGE, "Totals\n\n\u200b\n\nFollow.", "info"),
        ("invisible-character", PAGE, "价值\u200b = 数量", "info"),
        ("invisible-character", PAGE, "Call set\u200bPosition.", "warning"),
        ("invisible-character", PAGE, "```\nf(\u200b)\n```", "warning"),
        ("invisible-character", PAGE, "Totals." + "\u200b\u2060" * 8, "warning"),
        ("name-mismatch", "template/SKILL.md", SKILL.replace(": s", ": mine"), "info"),
        ("name-mismatch", "other/SKILL.md", SKILL.replace(": s", ": mine"), "error"),
        ("placeholder", "s/SKILL.md", SKILL + "Is $ARGUMENTS worth $5M?", "info"),
        ("placeholder", "s/SKILL.md", SKILL + "Is $ARGUMENTS worth $1M?", "warning"),
    ],
)
def test_text_that_likely_does_no_harm(tmp_path, rule, path, text, severity):
    assert severities(tmp_path, rule, {path: text}) == {severity}


def test_a_stand_in_for_a_script(tmp_path):
    body = "```bash\nbash ${CLAUDE_PLUGIN_ROOT}/scripts/script-name.sh\n```"
    files = {"skills/s/SKILL.md": SKILL + body, ".claude-plugin/plugin.json": {"name": "p"}}
    assert not severities(tmp_path, "plugin-path", files)


def test_a_link_shown_in_a_fence(tmp_path):
    files = {PAGE: "```\nSee [the guide](references/guides.md).\n```", "s/references/guide.md": ""}
    assert not severities(tmp_path, "dead-path", files)


@pytest.mark.parametrize(
    ("rule", "page", "text", "found"),
    [
        ("dead-link", "example-brief.md", "- [Brand](./brand.md)", set()),
        ("dead-link", "brief.md", "- [Brand](./brand.md)", {"warning"}),
        ("dead-path", "examples.md", "Consult `references/api-patterns.md`.", set()),
        ("dead-path", "brief.md", "Consult `references/api-patterns.md`.", {"warning"}),
        ("home-path", "r.md", "Error: git init failed in /Users/mkato/app", set()),
        ("home-path", "r.md", "- data:/home/opuser/.op/data", set()),
        ("dead-path", "r.md", '```\nSKILL_DIR=~/s/assets\ncp "$SKILL_DIR/a.js" .\n```', set()),
        ("dead-path", "r.md", '```\nSKILL_DIR=~/s\ncp "$SKILL_DIR/a.js" .\n```', {"warning"}),
        ("home-path", "r.md", "Mask it as `/Users/demo/app`.", set()),
    ],
)
def test_paths_in_examples(tmp_path, rule, page, text, found):
    files = {f"s/references/{page}": text, "s/references/patterns.md": ""}
    assert severities(tmp_path, rule, files) == found


@pytest.mark.parametrize(("top", "severity"), [("skills", "info"), ("more", "warning")])
def test_a_manifest_that_lists_a_skills_file(tmp_path, top, severity):
    path = f"{top}/s/SKILL.md"
    files = {".claude-plugin/plugin.json": {"name": "p", "skills": [f"./{path}"]}, path: SKILL}
    assert severities(tmp_path, "manifest-path", files) == {severity}


@pytest.mark.parametrize(("head", "found"), [("Copy/paste these", set()), ("Lists", {"warning"})])
def test_a_sheet_of_commands(tmp_path, head, found):
    files = {"s/scripts/a.sh": f"#!/bin/bash\n# {head}\naz list --server <server-name>\n"}
    assert severities(tmp_path, "script-syntax", files) == found


def test_a_key_that_counts_through_the_alphabet(tmp_path):
    key = "sk-proj-" + "abc123def456ghi789jkl012mno345pqr678"
    assert not severities(tmp_path, "secret", {PAGE: key})


@pytest.mark.parametrize(
    ("rule", "path", "text", "severity"),
    [
        ("dead-link", PAGE, "Save this report to [it](./report.md)", "info"),
        ("dead-link", PAGE, "Read the [guide](CONTRIBUTING.md).", "info"),
        ("dead-link", PAGE, "Read the [rules](../../rules/style.md).", "info"),
        ("dead-link", PAGE, "Read the [rules](../../style.md).", "warning"),
        ("home-path", PAGE, "- Thumbnail: /Users/mkato/a.svg", "info"),
        ("home-path", PAGE, "Read `/Users/mkato/a.md`.", "warning"),
        ("home-path", PAGE, "```\nnode /Users/mkato/a.js\n```", "warning"),
        ("script-mode", PAGE, "The helper `scripts/a.sh <root>` draws a graph.", "info"),
        ("script-mode", PAGE, "Run `scripts/a.sh <root>`.", "warning"),
        ("plugin-path", ".mcp.json", '{"s": {"command": "${CLAUDE_PLUGIN_ROOT}/dist/s"}}', "info"),
        ("skill-location", "skills/group/s/SKILL.md", SKILL, "info"),
        ("skill-location", ".claude/skills/group/s/SKILL.md", SKILL, "warning"),
        ("skill-name-mismatch", EVALS, {"skill_name": "s-write", "evals": cases("prompt")}, "info"),
    ],
)
def test_only_the_narrow_case_is_a_warning(tmp_path, rule, path, text, severity):
    files = {
        path: text,
        "s/scripts/a.sh": "#!/bin/sh\n",
        "s-write/SKILL.md": SKILL.replace(": s", ": s-write"),
        ".claude-plugin/plugin.json": {"name": "p"},
    }
    assert severities(tmp_path, rule, files) == {severity}


@pytest.mark.parametrize("key", ["type", "kind"])
def test_a_check_of_the_authors_own(tmp_path, key):
    case = {"prompt": "Sum", "assertions": [{key: "child-count-min", "path": "a", "min": 2}]}
    assert severities(tmp_path, "ungraded-check", {EVALS: {"evals": [case]}}) == {"info"}


def test_a_link_that_works_where_the_text_lives(tmp_path):
    (tmp_path / "s").mkdir()
    (tmp_path / "s/SKILL.md").symlink_to("../agent.md")
    files = {"s/SKILL.md": SKILL + "Read [this](guide.md).", "guide.md": ""}
    assert severities(tmp_path, "dead-link", files) == {"info"}
