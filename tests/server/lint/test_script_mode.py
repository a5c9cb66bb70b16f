import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.config import Config
from skilldesk_server.lint.engine import check_file
from tests.support.runs import make_skill, write_files

SCRIPTS = {"scripts/make.sh": "#!/bin/sh\n", "scripts/plain.py": "print()\n"}


def marked(skill):
    checked = check_file(skill / "SKILL.md", Files(), Config())
    text = (skill / "SKILL.md").read_bytes().decode()
    return [text[slice(*each.span)] for each in checked.findings if each.rule == "script-mode"]


@pytest.mark.parametrize(
    "body",
    [
        "Run `scripts/make.sh`, then run `scripts/make.sh` again.",
        "Use `scripts/make.sh --all`.",
        "```sh\nchmod 600 id.pem\n./scripts/make.sh\n```",
        '```bash\r\ncd out && "${CLAUDE_SKILL_DIR}/scripts/make.sh"\r\n```',
        "```\n./scripts/make.sh\n```",
        "Now: !`${CLAUDE_PLUGIN_ROOT}/skills/fruit/scripts/make.sh`",
    ],
)
def test_a_script_that_is_run_by_its_path_must_be_executable(tmp_path, body):
    write_files(tmp_path, {".claude-plugin/plugin.json": "{}"})
    skill = make_skill(tmp_path / "skills", body=body, files=SCRIPTS)
    [path] = marked(skill)
    assert path.endswith("scripts/make.sh")
    (skill / "scripts/make.sh").chmod(0o755)
    assert marked(skill) == []


@pytest.mark.parametrize(
    "body",
    [
        "Run `bash scripts/make.sh`, or run `scripts/plain.py`. Then run `scripts/make.sh` again.",
        "- `scripts/make.sh` makes it.\n\nscripts/make.sh is short.",
        'Run `scripts/make.sh` so:\n```sh\n"$TOOLS/bash" scripts/make.sh\n```',
        "After `chmod +x scripts/*.sh`, run `scripts/make.sh`.",
        "It is sorted by `scripts/plain.py --all`.",
        "Use the other skill, which calls `scripts/make.sh --all` for you.",
        "```\nscripts/make.sh  # Makes it\n```",
        "```sh\nbash \\\n  scripts/make.sh\n```",
        "```sh\nchmod +x scripts/make.sh\n./scripts/make.sh\n```",
    ],
)
def test_other_mentions_are_quiet(tmp_path, body):
    assert marked(make_skill(tmp_path, body=body, files=SCRIPTS)) == []


def test_a_disk_without_modes_is_quiet(tmp_path, monkeypatch):
    monkeypatch.setattr("skilldesk_server.lint.rules.skill.modes.HAS_MODES", False)
    assert marked(make_skill(tmp_path, body="Run `scripts/make.sh`.", files=SCRIPTS)) == []


def test_a_page_is_checked_and_a_script_needs_its_first_line(tmp_path):
    page = "```sh\nscripts/make.sh\n./scripts/plain.py --all\n```\n"
    skill = make_skill(tmp_path, body="See [it](docs/a.md).", files={**SCRIPTS, "docs/a.md": page})
    first, second = check_file(skill / "docs/a.md", Files(), Config()).findings
    assert "is not executable" in first.message
    assert "add `#!/usr/bin/env python3`" in second.message
