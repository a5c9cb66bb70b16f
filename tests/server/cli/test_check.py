import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import run as run
from tests.support.cli import skill, write


def write_skill(name="pdf", more=""):
    write("pdf/SKILL.md", skill(name, more))


def test_a_clean_skill_passes_from_inside_its_folder(run, monkeypatch):
    write_skill()
    monkeypatch.chdir("pdf")
    assert run() == (0, "Checked 1 file: no findings.\n", "")


def test_text_counts_the_rest_of_a_repeated_finding(run):
    write_skill()
    cases = (f'{{"prompt": "Go", "assertions": ["A"], "files": ["{n}.csv"]}}' for n in range(7))
    write("pdf/evals/evals.json", "[" + ",\n".join(cases) + "]")
    code, out, _ = run()
    assert code == 1 and out.count("does not exist") == 5 and "7 errors" in out
    assert "evals.json: 2 more of error[missing-fixture], on lines 6, 7 " in out
    assert len(json.loads(run("--format", "json")[1])["findings"]) == 7


def test_text_shows_the_line_with_carets(run):
    write_skill("pfd")
    assert run()[:2] == (
        1,
        "pdf/SKILL.md:2:7: error[name-mismatch] "
        "`pfd` does not match the folder `pdf`; rename one of them.\n"
        "   2 | name: pfd\n"
        "     |       ^^^\n\n"
        "Checked 1 file: 1 error. 1 fixable with --fix --unsafe-fixes.\n",
    )


def test_json_counts_from_one(run):
    write_skill("pfd")
    code, out, _ = run("--format", "json")
    finding = {
        "path": "pdf/SKILL.md",
        "line": 2,
        "column": 7,
        "end_line": 2,
        "end_column": 10,
        "rule": "name-mismatch",
        "severity": "error",
        "message": "`pfd` does not match the folder `pdf`; rename one of them.",
        "fixable": True,
    }
    assert (code, json.loads(out)) == (1, {"files": 1, "findings": [finding]})


def test_a_warning_fails_only_under_strict(run):
    write_skill(more="effort: huge\n")
    assert (run()[0], run("--strict")[0]) == (0, 1)


@pytest.mark.parametrize(
    ("path", "remedy"),
    [("absent", "does not exist"), ("notes.md", "name one of those"), (".", "found no SKILL.md")],
)
def test_nothing_to_check_is_never_a_pass(run, path, remedy):
    Path("notes.md").touch()
    code, out, err = run(path)
    assert (code, out) == (2, "") and remedy in err


def test_a_folder_that_cannot_be_listed_is_not_a_pass(run, monkeypatch):
    write_skill()
    scandir = os.scandir

    def refuse(path):  # Permissions do not bind root, so they cannot be used here.
        if path == Path("pdf"):
            raise PermissionError(13, "Permission denied", "pdf")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    code, _, err = run()
    assert code == 3 and "cannot look in pdf: Permission denied" in err


@pytest.mark.parametrize(
    ("note", "columns"), [("技能", 4), ("e\u0301", 1), ("\u202e", len(r"\u202e")), ("\x9b", 4)]
)
def test_carets_line_up(run, note, columns):
    Path("evals.json").write_text(f'[\t{{"x": "{note}", "prompt": 7}}]')
    carets = run()[1].split("\n")[2]
    assert carets == "     | " + " " * (len('[    {"x": "", "prompt": ') + columns) + "^"


def test_a_long_line_is_cut_around_the_fault(run):
    Path("evals.json").write_text(json.dumps([{"x": "a" * 9000, "prompt": 7, "y": "b" * 9000}]))
    _, source, carets, *_ = run()[1].split("\n")
    assert len(source) < 120 and source.endswith("b...") and source[carets.index("^")] == "7"


def test_a_file_cannot_send_escapes_to_the_terminal(run):
    Path("a\x1b[2J").mkdir()
    Path("a\x1b[2J/evals.json").write_text('[{"prompt": "\x1b"}]')
    write_skill()
    Path("pdf/evals.json").write_text('[{"prompt": "Go", "files": ["\\u001b[2J"]}]')
    out = run()[1]
    assert "\x1b" not in out and out.count(r"\x1b") == 3


def test_colour_is_for_terminals_that_want_it(run, monkeypatch):
    write_skill("pfd")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", "")
    assert "\x1b[1;31m^^^\x1b[0m" in run()[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in run()[1]


def modules_after_checking(files):
    script = "import sys, skilldesk_server.cli.main as m; m.main(['check']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert f"Checked {files} file" in out
    return set(out.split())


def test_check_imports_nothing_heavy(run):
    write_skill()
    Path("pdf/evals.json").write_text("[]")
    Path("task.toml").touch()
    slow = {"anthropic", "anyio", "docker", "lsprotocol", "mcp", "pygls", "rich"}
    assert not slow & modules_after_checking(3)


def test_a_plain_skill_loads_no_parser_it_does_not_need(run):
    write_skill(more="license: MIT\nuser-invocable: false\nallowed-tools: [Read]\n")
    assert not {"jsonschema", "regress", "tree_sitter", "pathspec"} & modules_after_checking(1)


def test_check_loads_no_help(run):
    write_skill()
    unused = {f"skilldesk_server.cli.{name}" for name in ("help", "pages", "flags", "completion")}
    assert not (unused | {"shtab", "shutil"}) & modules_after_checking(1)
