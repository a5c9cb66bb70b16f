import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from skilldesk_server.lint import rewriting
from tests.support.cli import run as run
from tests.support.cli import skill, write
from tests.support.components import need_program

BROKEN = "---\nname: pdf # Kept.\ndescription: Fills forms. Use when: asked\n---\nFill\u2028é.  "
MENDED = BROKEN.replace("Fills forms. Use when: asked", '"Fills forms. Use when: asked"')


def snapshot():
    paths = (path for path in Path().rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path: (path.is_symlink(), path.read_bytes()) for path in paths}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_fix_keeps_every_other_byte_the_mode_and_the_link(run, newline):
    real = write("store/text", BROKEN.replace("\n", newline))
    real.chmod(0o640)
    Path("pdf").mkdir()
    Path("pdf/SKILL.md").symlink_to("../store/text")
    assert "1 fixable with --fix." in run()[1]
    assert run("--fix") == (0, "Checked 1 file: no findings. Fixed 1 file.\n", "")
    assert real.read_bytes() == MENDED.replace("\n", newline).encode()
    assert real.stat().st_mode & 0o777 == 0o640 and Path("pdf/SKILL.md").is_symlink()
    assert os.listdir("store") == ["text"]


def test_a_guess_needs_asking_for(run):
    path = write("pdf/SKILL.md", skill("pfd"))
    assert "Fixed 0 files. 1 fixable with --fix --unsafe-fixes." in run("--fix")[1]
    assert run("--unsafe-fixes")[0] == 2 and path.read_text() == skill("pfd")
    assert run("--fix", "--unsafe-fixes")[0] == 0 and path.read_text() == skill()


def test_a_bom_goes_unless_its_rule_is_off(run):
    path = write("pdf/SKILL.md", "\ufeff" + BROKEN)
    settings = write("skilldesk.toml", '[rules]\nencoding = "off"\n')
    assert run("--fix")[0] == 0 and path.read_bytes().decode() == "\ufeff" + MENDED
    settings.unlink()
    assert json.loads(run("--format", "json")[1])["findings"][0]["fixable"]
    assert run("--fix")[0] == 0 and path.read_bytes().decode() == MENDED


def test_a_lower_case_name_is_mended_but_never_over_another_file(run):
    write("skills/pdf/skill.md", skill())
    assert run("--fix")[0] == 0 and os.listdir("skills/pdf") == ["SKILL.md"]
    write("skills/pdf/skill.md", skill(body="Another text.\n"))
    before = snapshot()
    run("--fix")
    assert snapshot() == before


def test_a_failed_write_loses_nothing(run, monkeypatch):
    def full(handle):
        raise OSError(28, "No space left on device")

    write("pdf/SKILL.md", BROKEN)
    before = snapshot()
    monkeypatch.setattr(os, "fsync", full)
    code, _, err = run("--fix")
    assert code == 3 and "cannot fix pdf/SKILL.md: No space" in err and snapshot() == before


def test_a_file_saved_meanwhile_is_left_alone(tmp_path):
    path = write(tmp_path / "SKILL.md", "saved since")
    with pytest.raises(OSError, match="changed"):
        rewriting.write(rewriting.FixedFile(path, path, "old", "new"))
    assert path.read_text() == "saved since"


@pytest.mark.parametrize("folder", ["a", 'a "b" é'])
def test_git_apply_of_the_diff_equals_fix(run, folder, tmp_path, monkeypatch):
    git = need_program("git")
    write(f"one/{folder}/pdf/SKILL.md", "\ufeff" + BROKEN.replace("\n", "\r\n"))
    write(f"one/{folder}/skills/pdf/skill.md", BROKEN)
    write("one/b/skills/pdf/skill.md", MENDED)
    write("one/store/text", BROKEN)
    Path("one/pdf").mkdir()
    Path("one/pdf/SKILL.md").symlink_to("../store/text")
    subprocess.run([git, "init", "-q", "one"], check=True)
    shutil.copytree("one", "two", symlinks=True)
    monkeypatch.chdir("one")
    before = snapshot()
    code, patch, err = run("--diff", "--fix")
    assert (code, err) == (1, "Would fix 4 files.\n") and snapshot() == before
    subprocess.run([git, "apply"], input=patch.encode(), check=True, capture_output=True)
    patched = snapshot()
    monkeypatch.chdir(tmp_path / "two")
    run("--fix")
    assert snapshot() == patched != before


def test_fixing_real_files_brings_no_finding_and_is_final(run, corpus):
    def rows(*words):
        return json.loads(run("--format", "json", *words)[1])["findings"]

    def findings(*words):
        return Counter((row["path"].lower(), row["rule"], row["severity"]) for row in rows(*words))

    # `--fix` leaves the other folders alone, and checking them five times over is slow.
    for folder in {
        Path(row["path"]).resolve().parent for row in rows(str(corpus)) if row["fixable"]
    }:
        folder = folder.parent if folder.name == "evals" else folder
        shutil.copytree(folder, folder.relative_to(corpus.resolve().parent), dirs_exist_ok=True)
    before = findings()
    for flags in (["--fix"], ["--fix", "--unsafe-fixes"]):
        after = findings(*flags)
        assert not after - before and after.total() < before.total()
        before, once = after, snapshot()
        run(*flags)
        assert snapshot() == once


def test_all_that_is_left_is_counted(run):
    write("pdf/SKILL.md", BROKEN)
    for name in ("one", "two", "three"):
        write(f"{name}/SKILL.md", "No frontmatter.\n")
    assert run("--fix")[1].endswith("3 errors. Fixed 1 file. 3 left to fix by hand.\n")


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_while_writing_leaves_no_temporary_file(tmp_path, name):
    path = tmp_path / "run.sh"
    path.write_bytes(b"old\r\n")
    path.chmod(0o755)
    code = (
        "import os, pathlib, signal, sys\n"
        "from skilldesk_server.lint.rewriting import FixedFile, write\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"os.fsync = lambda _: os.kill(os.getpid(), signal.{name})\n"
        "path = pathlib.Path(sys.argv[1])\n"
        "write(FixedFile(path, path, 'old\\r\\n', 'new\\r\\n'))"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == -signal.Signals[name]
    assert os.listdir(tmp_path) == ["run.sh"]
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new\r\n", 0o755)


def test_sarif_rules_have_what_github_requires(run):
    write("pdf/SKILL.md", BROKEN.replace("name: pdf", "owner: me\nname: pfd"))
    rules = json.loads(run("--format", "sarif")[1])["runs"][0]["tool"]["driver"]["rules"]
    assert len(rules) > 2 and all(rule["help"]["text"] for rule in rules)
    for key in ("shortDescription", "fullDescription"):
        assert all(0 < len(rule[key]["text"]) <= 1024 for rule in rules)
