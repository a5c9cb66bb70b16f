"""task.md is read into task.toml's settings, and checked by the same rules in its own words."""

import pytest

from skilldesk_schemas.formats.tasks.settings import read_settings
from skilldesk_schemas.formats.tasks.task import read_task
from skilldesk_server.lint.discovery import discover, kind_of
from skilldesk_server.lsp.assist.hover import hover
from tests.server.lsp.assist.cursor import accept, at, labels
from tests.support.lint import check
from tests.support.runs import write_files

START = """
#- t/environment/Dockerfile
FROM debian
#- t/verifier/test.sh
#- t/task.md
---
# skilldesk: ignore-file[layout-reward]
"""


def test_rules_use_the_files_own_names():
    check(
        START
        + """\
sandbx:
^^^^^^ unknown-key: BenchFlow does not know `sandbx`. Did you mean `sandbox`?
  cpus: 2
verifier:
  timeout_sec: 0
#              ^ schema: a number above 0
  sandbox_mode: apart
#               ^^^^^ schema: `sandbox_mode` must be `shared` or `separate`
  pytest_plugins: [ctrf]
agent:
  timeout_sec:
  allowed_hosts: [example.com]
# ^^^^^^^^^^^^^ conflicting-keys warning: `network_mode: allowlist`
---
Left out.
## prompt
^^^^^^^^^ layout-instruction warning: above `## prompt`
Do it.
""",
        fixed_contains="sandbox:\n  cpus: 2",
    )


def test_the_older_name_is_read_and_renamed():
    check(
        START
        + """\
environment:
^^^^^^^^^^^ deprecated-key warning: `sandbox`
  memory: 2G
# ^^^^^^ deprecated-key info: `memory_mb: 2048`
---
Do it.
""",
        fixed_contains="sandbox:\n  memory_mb: 2048",
    )


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Do it.", "Start the file"),
        ("---\nsandbox: {}\nDo it.", "never closed"),
        ("---\n- a\n---\n", "`key: value`"),
        ("---\nsandbox: {}\nenvironment: {}\n---\n", "the same setting"),
        ("---\n---\n## prompt\na\n## Prompt\nb", "given twice"),
    ],
)
def test_what_benchflow_cannot_parse(text, problem):
    [found] = read_task(text, "task.md").problems
    assert problem in found.message


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_line_ends_change_nothing(newline):
    text = "---\nsandbox:\n  cpus: 2\n---\n## prompt\nDo\nit.\n".replace("\n", newline)
    task = read_task(text, "task.md")
    assert (task.problems, task.root.prompt, read_settings(task.root).cpus) == ((), "Do\nit.", 2)


def test_shorthands_and_profiles_lie_under_the_tasks_own_keys():
    text = (
        "---\nprofile: [code-change, harbor-compatible]\nimage: mine\nsandbox: {cpus: 3}\n---\nDo"
    )
    settings = read_settings(read_task(text, "task.md").root)
    assert (settings.image, settings.cpus, settings.memory_mb) == ("mine", 3, 2048)
    assert (settings.workdir, settings.steps[0].verifier_timeout_s) == ("/repo", 1200)


def test_a_file_that_only_has_the_name_is_no_task(tmp_path):
    sample = "---\nschema_version: '1.3'\nsandbox: {}\n---\nDo it.\n"
    quiet = {
        "todo/task.md": "- [ ] Write the verifier: soon\n",
        "commands/task.md": "---\ndescription: Runs a task\nagent: build\nsandbox: true\n---\n",
        "pdf/references/task.md": sample,
        "harbor/task.md": "---\ntitle: Notes\n---\n",
    }
    write_files(tmp_path, quiet | {"pdf/SKILL.md": "", "harbor/task.toml": "", "t/task.md": sample})
    assert [kind_of(tmp_path / name) for name in quiet] == [None] * len(quiet)
    assert [path.parent.name for path in discover([tmp_path]) if path.name == "task.md"] == ["t"]


def test_completion_and_hover(tmp_path):
    write_files(tmp_path, {"task.md": "", "environment/Dockerfile": "", "verifier/test.sh": ""})
    path = tmp_path / "task.md"
    offered = set(labels(path, "---\n‸\n---\n"))
    assert {"sandbox", "oracle"} <= offered
    assert not {"environment", "solution"} & offered
    written = "---\nsandbox:\n  network_mode: %s\n---\n"
    assert accept(path, written % "n‸", "no-network") == written % "no-network"
    assert not labels(path, "---\n---\nsand‸")
    assert "`oracle/solve.sh`" in hover(*at(path, "---\noracle:\n  e‸nv: {}\n---\n")).markdown
