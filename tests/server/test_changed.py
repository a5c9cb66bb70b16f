"""`--changed` runs the skills and tasks that a change touches, and no others."""

import json
import shutil
import subprocess

import pytest

from tests.grading.test_shared_files import git
from tests.support.components import need_bubblewrap
from tests.support.runs import SAYS_QUINCE, case, write_files

QUERIES = json.dumps([{"query": "Name a fruit", "should_trigger": True}])
CHECK = {"type": "command", "run": "sh tools/check.sh", "files": ["tools/check.sh"]}


def skill(name, body="Body.\n", *assertions, **more):
    suite = {"skill_name": name, "evals": [case(SAYS_QUINCE, *assertions) | more]}
    return {
        f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: About {name}.\n---\n{body}",
        f"skills/{name}/evals/evals.json": json.dumps(suite),
        f"skills/{name}/evals/trigger-evals.json": QUERIES,
    }


@pytest.fixture
def repo(tmp_path, monkeypatch):
    root = tmp_path / "repo"
    files = {
        **skill("plain"),
        **skill("linker", "See [codes](../../shared/codes.md) and [more](../../kit/).\n"),
        **skill("sibling", "Read `../plain/style.md`.\n"),
        **skill("fixed", "Body.\n", CHECK, files=["data/in.csv"]),
        **dict.fromkeys(["skills/plain/style.md", "skills/plain/own.md", "README.md"], "x"),
        **dict.fromkeys(["shared/deep.md", "shared/other.md", "shared/target.md"], "x"),
        **dict.fromkeys(["kit/a.txt", "kit/b.txt", "data/in.csv", "tools/check.sh"], "x"),
        "shared/codes.md": "See [deep](deep.md).",
        ".gitignore": "*.log\n",
    }
    write_files(root, files)
    (root / "skills/plain/link.md").symlink_to("../../shared/target.md")
    git(root, "init", "-b", "main")
    commit(root)
    monkeypatch.chdir(root)
    return root


def commit(root):
    git(root, "add", "-A")
    git(root, "commit", "-m", "Change")


@pytest.fixture
def planned(skilldesk):
    def command(*words):
        ran = skilldesk(*words, "--dry-run", "--json", "--sandbox", "none")
        assert ran.code == 0, ran.err
        return " ".join(sorted({t["skillName"] for t in json.loads(ran.out)["trials"]}))

    return command


@pytest.mark.parametrize(
    ("change", "touched"),
    [
        ("true", ""),
        ("touch skills/plain/SKILL.md", ""),
        ("echo y >> README.md; echo y > skills/plain/a.log; rm shared/other.md", ""),
        ("mkdir skills/plain/evals-runs; echo y > skills/plain/evals-runs/a", ""),
        ("echo y >> skills/plain/SKILL.md", "plain"),
        ("echo y >> skills/plain/own.md; git add -A", "plain"),
        ("echo y > 'skills/plain/né w.md'", "plain"),
        ("chmod +x skills/plain/own.md", "plain"),
        ("echo >> skills/fixed/evals/evals.json", "fixed"),
        ("git mv skills/plain/own.md skills/fixed/own.md", "fixed plain"),
        ("echo y >> skills/plain/style.md", "plain sibling"),
        ("git rm -r skills/plain", "sibling"),
        ("echo y >> shared/deep.md", "linker"),
        ("rm shared/deep.md", "linker"),
        ("git mv shared/codes.md shared/moved.md", "linker"),
        ("echo y > kit/c.txt", "linker"),
        ("rm kit/a.txt", "linker"),
        ("rm -r kit", "linker"),
        ("echo y >> shared/target.md", "plain"),
        ("rm shared/target.md", "plain"),
        ("echo y >> data/in.csv", "fixed"),
        ("echo y >> tools/check.sh", "fixed"),
    ],
)
def test_what_a_change_touches(repo, planned, change, touched):
    subprocess.run(change, shell=True, check=True, capture_output=True)
    assert planned("run", ".", "--changed") == touched


def test_a_deleted_fixture_is_reported(repo, skilldesk):
    (repo / "data/in.csv").unlink()
    ran = skilldesk("run", ".", "--changed")
    assert ran.code == 2
    assert "`data/in.csv` does not exist" in ran.err


def test_a_branch_whose_base_has_moved_on(repo, planned, skilldesk, tmp_path, monkeypatch):
    git(repo, "branch", "topic")
    write_files(repo, {"skills/fixed/new.md": "y"})
    commit(repo)
    git(repo, "checkout", "topic")
    write_files(repo, {"skills/plain/own.md": "y"})
    commit(repo)
    assert planned("run", ".", "--changed", "main") == "plain"
    assert planned("run", ".", "--changed") == ""

    git(tmp_path, "clone", "--depth=1", repo.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    ran = skilldesk("run", ".", "--changed", "origin/main")
    assert (ran.code, "shallow clone lacks" in ran.err) == (2, True)
    git(".", "fetch", "--depth=1", "origin", "main:refs/remotes/origin/main")
    assert planned("run", ".", "--changed", "origin/main") == "fixed plain"


def test_the_flag_may_stand_before_the_paths(repo, planned):
    write_files(repo, {"skills/plain/own.md": "y", "skills/fixed/new.md": "y", "main/a": "y"})
    assert planned("run", "--changed", ".") == "fixed plain"
    assert planned("run", "--changed", "skills/plain", "skills/linker") == "plain"
    assert planned("run", "--changed", "main", "skills/fixed") == "fixed"


def test_an_untouched_broken_suite_is_left_alone(repo, planned):
    write_files(repo / "skills/fixed/evals", {"evals.json": "{", "trigger-evals.json": "["})
    commit(repo)
    write_files(repo, {"skills/plain/own.md": "y"})
    assert planned("run", ".", "--changed") == planned("triggers", ".", "--changed") == "plain"


def test_a_rivals_description_touches_trigger_tests(repo, planned):
    path = repo / "skills/fixed/SKILL.md"
    path.write_text(path.read_text() + "More.\n")
    assert planned("triggers", "--changed", ".") == "fixed"
    path.write_text(path.read_text().replace("About", "All about"))
    assert planned("triggers", "--changed", ".") == "fixed linker plain sibling"


def test_tasks(repo, skilldesk):
    need_bubblewrap()
    task = {
        "environment/Dockerfile": "FROM debian",
        "task.toml": "",
        "instruction.md": "Do it.",
        "tests/test.sh": "true",
    }
    for name in "ab":
        write_files(repo / "tasks" / name, task)
    commit(repo)
    write_files(repo, {"tasks/b/instruction.md": "Do more."})
    ran = skilldesk("run", ".", "--changed", "--dry-run", "--json")
    assert ran.code == 0, ran.err
    assert [trial["caseId"] for trial in json.loads(ran.out)["trials"]] == ["tasks/b"]


@pytest.mark.parametrize("command", ["run", "triggers"])
def test_nothing_changed(repo, skilldesk, command):
    line = "No change since HEAD touches anything to run here, so nothing was run."
    ran = skilldesk(command, ".", "--changed")
    assert (ran.code, ran.out) == (0, f"note: {line}\n")
    result = json.loads(skilldesk(command, ".", "--changed", "--json").out)
    assert (result["skills"], result["notes"], result["exitCode"]) == ([], [line], 0)


def test_a_changed_skill_without_evals_is_named(repo, skilldesk):
    write_files(repo, {"skills/bare/SKILL.md": "---\nname: bare\n---\n"})
    assert "with nothing to run: `bare`" in skilldesk("run", ".", "--changed").out


def test_refusals(repo, skilldesk):
    assert "no such commit" in skilldesk("run", ".", "--changed", "mian").err
    assert "does not exist" in skilldesk("run", "nowhere", "--changed").err
    shutil.rmtree(repo / ".git")
    ran = skilldesk("run", ".", "--changed")
    assert (ran.code, "not a git repository" in ran.err) == (2, True)
