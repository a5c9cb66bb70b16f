"""`--baseline` gives the second arm what a checkout of the ref would give."""

import subprocess

import pytest

from skilldesk_grading.core.errors import InvalidInput
from skilldesk_grading.core.options import Options
from skilldesk_grading.kinds.baseline import skill_at
from skilldesk_grading.kinds.staging import Stager
from skilldesk_schemas.files import Files
from tests.support.components import need_program
from tests.support.runs import SAYS_QUINCE, case, make_skill

ROT13 = """
    git config {0} filter.rot.clean 'tr a-z n-za-m'
    git config {0} filter.rot.smudge 'tr a-z n-za-m'
    echo 'word.txt filter=rot' >.gitattributes; echo quince >fruit/data/word.txt"""
SETUPS = {
    "autocrlf": r"git config core.autocrlf true; printf 'quince\r\n' >fruit/data/word.txt",
    "eol": r"echo '*.txt eol=crlf' >.gitattributes; printf 'quince\r\n' >fruit/data/word.txt",
    "lfs": "git lfs install --local; git lfs track '*.txt'; echo quince >fruit/data/word.txt",
    "users filter": ROT13.format("--global"),
    "own filter": ROT13.format("--local"),
    "link": "echo quince >word.txt; ln -s ../../word.txt fruit/data/word.txt",
    "absolute link": "echo quince >word.txt; ln -s $PWD/word.txt fruit/data/word.txt",
    "submodule": """
        git init ../words; echo quince >../words/word.txt; git -C ../words add .
        git -C ../words commit -m Words; rmdir fruit/data
        git -c protocol.file.allow=always submodule add $PWD/../words fruit/data""",
}


def sh(script):
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)


@pytest.fixture
def committed(tmp_path, monkeypatch):
    def make(kind):
        if kind == "lfs":
            need_program("git-lfs")
        skill = make_skill(tmp_path / "repo", case(SAYS_QUINCE))
        monkeypatch.chdir(skill.parent)
        sh(f"""git config --global user.name t; git config --global user.email t@example.com
            git init; mkdir fruit/data\n{SETUPS[kind]}\ngit add .; git commit -m First""")
        return skill

    return make


def arms(skill):
    today = Stager(Files()).skill(skill / "SKILL.md", skill.parent, "auto", skill)
    both = today, skill_at("HEAD", skill, Options(), today)
    return [{file.path: file.content for file in each.copy.files} for each in both]


@pytest.mark.parametrize("kind", SETUPS)
def test_the_baseline_is_what_was_checked_out(committed, skilldesk, kind):
    skill = committed(kind)
    before, baseline = arms(skill)
    assert baseline == before
    assert baseline["data/word.txt"].strip() == b"quince"
    changed = "run", ".", "--changed", "--dry-run", "--sandbox", "files"
    assert "No change since HEAD" in skilldesk(*changed).out

    (skill / "data/word.txt").write_text("pear\n")
    assert skilldesk(*changed).out.startswith("1 trial")
    if kind == "own filter":
        with pytest.raises(InvalidInput, match="its filter `rot`"):
            arms(skill)
    else:
        assert arms(skill)[1] == before


@pytest.mark.parametrize(
    ("kind", "loss", "said"),
    [
        ("lfs", "rm -r .git/lfs; echo pear >fruit/data/word.txt", "git lfs fetch"),
        ("submodule", "git rm -f fruit/data", "of the submodule"),
        ("users filter", "rm .gitattributes; git add .; rm fruit/data/*", "no longer has"),
    ],
)
def test_what_cannot_be_had_is_refused(committed, kind, loss, said):
    skill = committed(kind)
    sh(loss)
    with pytest.raises(InvalidInput, match=said):
        arms(skill)


def test_no_program_of_the_repositorys_is_started(committed, skilldesk, tmp_path):
    skill, mark = committed("own filter"), tmp_path / "started"
    sh(f"""for key in filter.rot.clean filter.rot.smudge filter.rot.process core.fsmonitor
        do git config $key 'touch {mark}'; done
        printf '#!/bin/sh\ntouch {mark}' >.git/hooks/post-index-change; chmod +x .git/hooks/*
        echo damson >fruit/data/word.txt""")
    ran = skilldesk("run", skill, "--changed", "--baseline", "HEAD", "--dry-run")
    assert (ran.code, "its filter `rot`" in ran.err, mark.exists()) == (2, True, False)


def test_a_hooks_variables_do_not_move_the_top_of_the_repository(committed, monkeypatch):
    """Git sets `GIT_DIR` for a hook of a linked worktree or a submodule."""
    skill = committed("link")
    monkeypatch.setenv("GIT_DIR", str(skill.parent / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(skill.parent / ".git/index"))
    before, baseline = arms(skill)
    assert baseline == before
