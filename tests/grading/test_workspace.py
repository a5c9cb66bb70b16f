"""`--workspace`: real repositories, copied into a real sandbox."""

import json
import os
import shutil
import subprocess

import pytest

from skilldesk_grading.kinds.project import repository, tree
from tests.support.behaviours import scripted
from tests.support.model_server import ModelServer, call, http_error, say
from tests.support.runs import BODY, SAYS_QUINCE, case, make_skill, write_files

# Every byte that the copy holds: its files, its index, and each object, reachable or not.
EVERYTHING = (
    "grep -rah . . --exclude-dir=objects; find .; git cat-file --batch-all-objects --batch"
    " | tr -cd '[:print:]\\n'"
)
STATE = "git status -sb; git log --format=%s%d; git fsck --no-dangling"


def git(folder, *words, check=True):
    who = "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "protocol.file.allow=always"
    done = subprocess.run(["git", *who, *words], cwd=folder, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout


def commit(folder, message, files=None):
    write_files(folder, files or {})
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", message)


@pytest.fixture
def shop(tmp_path):
    (top := tmp_path / "shop").mkdir()
    git(top, "init", "-qb", "main")
    commit(top, "Open the shop", {"app.py": "1\n", "old.txt": "1\n", ".gitignore": "*.log\n"})
    return top


@pytest.fixture
def skill(tmp_path):
    return make_skill(tmp_path, case(SAYS_QUINCE))


@pytest.fixture
def look(run, skill):
    def inside(project, *commands, flags=(), skill=skill):
        model = scripted(*(call("bash", command=command) for command in commands), say("quince"))
        return run(skill, "--workspace", project, *flags, model=model)

    return inside


@pytest.mark.parametrize("sandbox", ["bubblewrap", "docker"])
def test_the_copy_has_the_projects_files_and_git_state(look, shop, sandbox, request):
    git(shop, "tag", "-am", "First", "v1")
    git(shop, "checkout", "-qb", "topic")
    write_files(shop, {"bin/go": "echo went\n", "naïve name.txt": "1"})
    (shop / "bin/go").chmod(0o755)
    (shop / "start").symlink_to("bin/go")
    commit(shop, "Add a script")
    write_files(shop, {"app.py": "2\n", "later.py": "x", "loose.txt": "", "a.log": ""})
    write_files(shop, dict.fromkeys((".env", ".env.production", ".envrc"), "KEY=1"))
    git(shop, "add", "app.py")
    git(shop, "add", "-N", "later.py")
    write_files(shop, {"app.py": "3\n"})
    (shop / "old.txt").unlink()
    same = "git status -sb -uno; git log --format=%H%d; git diff --cached; git diff; git describe"
    flags = ("--sandbox", sandbox)
    if sandbox == "docker":
        flags += "--image", request.getfixturevalue("engine")
    ran = look(shop, same, "ls -A; ./start; readlink start", "git commit -qam Mine", flags=flags)
    here = subprocess.run(same, shell=True, cwd=shop, capture_output=True, text=True).stdout
    listing = ".git\n.gitignore\napp.py\nbin\nlater.py\nloose.txt\nnaïve name.txt\nstart\n"
    assert ran.outputs() == [here, f"{listing}went\nbin/go\n", ""]
    assert "MM app.py\n A later.py\n D old.txt" in here
    assert (ran.code, git(shop, "log", "-1", "--format=%s")) == (0, "Add a script\n")
    assert all(p.startswith(".git/") for p in ran.json("eval-a/trace.json")["workspace"]["changes"])


def test_the_skill_and_all_evals_are_nowhere_in_either_arm(look, shop):
    first = git(shop, "rev-parse", "HEAD")
    steps = "".join(f"Step {number} of the quince method.\n" for number in range(20))
    make_skill(shop / "drafts", case("quince"), name="early", body=steps)
    commit(shop, "Teach the quince method")
    shutil.rmtree(shop / "drafts")
    skill = make_skill(shop / "skills", case(SAYS_QUINCE), body=steps)
    commit(shop, "Rename, and mend the app", {"app.py": "2\n", "notes/tips.md": "quince tips"})
    git(shop, "mv", "notes/tips.md", "skills/fruit/tips.md")
    commit(shop, "Move the quince tips")
    git(shop, "tag", "-am", "Release", "v1")
    git(shop, "checkout", "-qb", "side")
    commit(shop, "Install quince", {".agents/skills/x/SKILL.md": (skill / "SKILL.md").read_text()})
    git(shop, "checkout", "-q", "main")
    make_skill(shop / "skills", case("quince"), name="other", body="Be brief.")
    write_files(shop, {"evals/model.py": "", ".claude/skills/keep": "", "dist/fruit.skill": BODY})
    (shop / ".claude/skills/linked").symlink_to("../../skills/fruit")
    shutil.copy(skill / "SKILL.md", shop / "AGENTS.md")
    commit(shop, "Add another skill")
    write_files(shop, {"skills/fruit/tips.md": "stashed quince"})
    git(shop, "stash")
    git(shop, "gc", "-q")
    write_files(shop, {"skills/fruit/new.md": "staged quince", "skills/other/evals-runs/x": BODY})
    git(shop, "add", "skills/fruit")

    commands = STATE, "git ls-files; git rev-list --max-parents=0 HEAD", EVERYTHING
    ran = look(shop, *commands, skill=skill, flags=["--compare"])
    for arm in ("with_skill", "without_skill"):
        state, files, everything = ran.outputs(f"eval-a/{arm}")
        assert state == (
            "## main\nAdd another skill (HEAD -> main)\n"
            "Rename, and mend the app (tag: v1, side)\nOpen the shop\n"
        )
        kept = ".claude/skills/keep .gitignore app.py evals/model.py old.txt skills/other/SKILL.md"
        assert files.split() == [*kept.split(), first.strip()]
        assert "Be brief." in everything and "bytes cut" not in everything
        assert "quince" not in everything and "skills/fruit" not in everything
    assert "left out, of its history too: `.agents/skills/x`" in ran.out + ran.err


def test_a_text_that_the_skill_shares_with_the_project_stays_in_its_history(look, shop):
    skill = make_skill(shop, case(SAYS_QUINCE), files={"LICENSE": "1\n"})
    commit(shop, "Add the skill")
    (shop / "old.txt").unlink()
    assert look(shop, "git status -s", skill=skill).outputs() == [" D old.txt\n"]


def test_a_checker_and_the_output_folder_are_withheld_wherever_they_are(look, shop):
    check = {"type": "command", "run": "true", "files": ["tools/check.py"]}
    skill = make_skill(shop, case(SAYS_QUINCE), case(check, id="b"))
    commit(shop, "More", {"tools/check.py": "answer", "tools/make.py": "x", "out/notes.txt": "y"})
    flags = "--case", "a", "--output-dir", shop / "out"
    ran = look(shop, "ls . tools; git status -s", skill=skill, flags=flags)
    assert ran.outputs() == [".:\napp.py\nold.txt\ntools\n\ntools:\nmake.py\n"]


def test_the_projects_git_config_neither_runs_nor_comes_along(look, shop, tmp_path, empty_home):
    commit(shop, "Attributes", {".gitattributes": "* filter=own diff=own\n"})
    write_files(shop, {"app.py": "2\n", "new.py": "1", "private.key": "x"})
    git(shop, "add", "-N", "new.py")
    git(shop, "update-ref", "refs/remotes/origin/main", "HEAD~")
    git(shop, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    write_files(tmp_path, {"trap": f"#!/bin/sh\ntouch {tmp_path}/sprung\n"})
    (trap := tmp_path / "trap").chmod(0o755)
    for hook in ("post-index-change", "reference-transaction", "pre-commit"):
        shutil.copy(trap, shop / ".git/hooks" / hook)
    programs = "core.fsmonitor filter.own.clean diff.own.textconv core.pager credential.helper"
    for key, value in {
        **dict.fromkeys(programs.split(), str(trap)),
        "remote.origin.url": "https://me:a/s3cret@git.example/shop.git?token=s3cret",
        "remote.second.url": "git@git.example:shop.git",
        "http.extraHeader": "Authorization: s3cret",
        "branch.main.remote": "origin",
        "branch.main.merge": "refs/heads/main",
    }.items():
        git(shop, "config", key, value)
    write_files(empty_home, {".gitconfig": "[core]\nexcludesFile = ~/ignore\n", "ignore": "*.key"})
    before = {path: path.is_file() and path.read_bytes() for path in shop.rglob("*")}

    remotes = "git status -sb; git remote get-url origin; git remote get-url second"
    ran = look(shop, remotes, "cat .git/config; ls -R .git; git rev-parse origin")
    assert ran.outputs()[0] == (
        "## main...origin/main [ahead 1]\n M app.py\n A new.py\n"
        "https://git.example/shop.git\ngit@git.example:shop.git\n"
    )
    assert not any(word in ran.outputs()[1] for word in ("s3cret", "trap", "hooks", "Exit code"))
    assert not (tmp_path / "sprung").exists()
    assert before == {path: path.is_file() and path.read_bytes() for path in shop.rglob("*")}


def test_a_linked_worktree_in_the_middle_of_a_merge(look, shop, tmp_path):
    git(shop, "worktree", "add", "-qb", "topic", tmp_path / "linked")
    make_skill(shop, case())
    commit(shop, "Ours", {"app.py": "2\n"})
    commit(tmp_path / "linked", "Theirs", {"app.py": "3\n"})
    git(tmp_path / "linked", "merge", "main", check=False)
    ran = look(tmp_path / "linked", "git status -sb; git commit -qam Both; git log --format=%s")
    assert ran.outputs()[0].startswith("## topic\nUU app.py\nBoth\n")
    assert sorted(ran.outputs()[0].splitlines()[3:]) == ["Open the shop", "Ours", "Theirs"]


def test_a_shallow_detached_clone_with_a_submodule(look, shop, tmp_path):
    git(tmp_path, "clone", "-q", shop, "library")
    make_skill(shop, case())
    git(shop, "submodule", "add", "-q", tmp_path / "library", "lib")
    commit(shop, "Add a library")
    commit(shop, "Go on", {"app.py": "2\n"})
    git(tmp_path, "clone", "-q", "--depth=2", "--recurse-submodules", f"file://{shop}", "clone")
    git(tmp_path / "clone", "checkout", "-q", "--detach")
    write_files(tmp_path, {"clone/lib/a.log": ""})
    ran = look(tmp_path / "clone", "git status -sb; git log --format=%s; git fsck; ls -A . lib")
    assert ran.outputs() == [
        "## HEAD (no branch)\nGo on\nAdd a library\n.:\n.git\n.gitignore\n.gitmodules\napp.py\n"
        "lib\nold.txt\n\nlib:\n.gitignore\napp.py\nold.txt\n"
    ]
    assert "A submodule comes with its files and no history: `lib`" in ran.out + ran.err


@pytest.mark.parametrize("form", ["sha1", "sha256"])
def test_a_repository_with_nothing_but_the_skill_committed(look, tmp_path, form):
    git(tmp_path, "init", "-qb", "main", f"--object-format={form}", "new")
    assert look(tmp_path / "new", "git status -sb").outputs() == ["## No commits yet on main\n"]
    make_skill(tmp_path / "new", case())
    commit(tmp_path / "new", "Say quince")
    assert look(tmp_path / "new", STATE).outputs() == ["## main\nInitial commit (HEAD -> main)\n"]


def test_a_folder_that_is_no_repository_has_files_alone(look, run, shop, skill, tmp_path):
    write_files(shop, {"web/a.js": "1", "web/a.log": ""})
    ran = look(shop / "web", "ls -A")
    assert (ran.outputs(), f"For that, name {shop}" in ran.out + ran.err) == (["a.js\n"], True)
    write_files(tmp_path / "plain", {".gitignore": "b.js", "a.js": "1", "b.js": "2"})
    model = scripted(call("read", path="a.js"), call("read", path="b.js"), say("quince"))
    ran = run(skill, "--workspace", tmp_path / "plain", "--sandbox", "files", model=model)
    assert ran.outputs() == ["1", "b.js: No such file or directory"]


def test_a_link_is_never_followed_on_the_host(look, shop, tmp_path):
    commit(shop, "Docs", {"docs/a.txt": "public"})
    write_files(tmp_path, {"private/a.txt": "s3cret"})
    shutil.rmtree(shop / "docs")
    (shop / "docs").symlink_to(tmp_path / "private")
    os.mkfifo(shop / "pipe")
    [said] = look(shop, "git status -s; cat docs/a.txt").outputs()
    assert said.startswith("D docs/a.txt\n?? docs\ncat: docs/a.txt: No such file")


def test_a_cases_own_files_and_commits_go_on_top(look, shop, tmp_path):
    write_files(shop, {"old.txt": "staged"})
    git(shop, "add", "old.txt")
    state = {"enabled": True, "commits": [{"message": "Case", "files": {"b.py": "1"}}]}
    own = {
        "files": [{"path": "app.py", "content": "mine"}],
        "setup": {"kind": "fixture", "fixture": {"git": state}},
    }
    skill = make_skill(tmp_path / "own", case(SAYS_QUINCE, **own))
    ran = look(shop, "git status -s; git log --format=%s", skill=skill)
    assert ran.outputs() == [" M app.py\nM  old.txt\nCase\nOpen the shop\n"]


@pytest.fixture
def is_reused(run, monkeypatch):
    """Whether a comparison takes its baseline from an earlier one, which needs the same server."""

    def compare(skill, *flags):
        ran = run(skill, "--compare", *flags)
        return ran.json("eval-a/without_skill/grading.json")["reused_from"] is not None

    with ModelServer(scripted(say("quince"))) as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield compare


def test_resume_reuse_and_regrade_follow_the_project(run, skilldesk, shop, is_reused):
    skill = make_skill(shop, case(SAYS_QUINCE))
    commit(shop, "Add the skill")
    here, model = ("--workspace", shop), scripted(say("quince"))

    assert not is_reused(skill, *here)
    make_skill(shop, case(SAYS_QUINCE), body="Another text.")
    commit(shop, "Reword the skill")
    git(shop, "gc", "-q")
    assert is_reused(skill, *here)
    git(shop, "branch", "more")
    assert not is_reused(skill, *here)

    assert run(skill, *here, model=lambda _: http_error(400)).code == 3
    assert f"add --workspace {shop}" in run(skill, "--resume", model=model).err
    write_files(shop, {"app.py": "2\n"})
    assert "its project, skill" in run(skill, "--resume", *here, model=model).err
    write_files(shop, {"app.py": "1\n"})
    assert run(skill, "--resume", *here, model=model).code == 0

    suite = {"evals": [case({"type": "file-exists", "path": "app.py"})]}
    write_files(skill, {"evals/evals.json": json.dumps(suite)})
    (shop / "app.py").unlink()
    assert skilldesk("regrade", skill).code == 0


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda shop, _: shutil.rmtree(shop), "is no folder"),
        (lambda shop, _: (shop / ".git/rebase-merge").mkdir(), "middle of a rebase"),
        (lambda shop, _: git(shop, "config", "remote.o.promisor", "true"), "partial clone"),
        (lambda shop, _: write_files(shop, {".git/index": "garbage"}), "Git cannot read"),
        (lambda shop, _: write_files(shop, {"SKILL.md": "name: fruit"}), "is the skill under test"),
        (lambda _, patch: patch(tree, "MAX_ENTRIES", 2), "over 2 files and folders, the limit"),
        (lambda _, patch: patch(tree, "MAX_BYTES", 7), "the largest file is .gitignore"),
        (lambda _, patch: patch(repository, "MAX_COMMITS", 0), "over 0 commits, the limit"),
        (lambda _, patch: patch(repository, "MAX_HISTORY_BYTES", 9), "git clone --depth"),
    ],
)
def test_what_cannot_be_copied_is_refused_before_any_call(look, shop, monkeypatch, change, said):
    change(shop, monkeypatch.setattr)
    ran = look(shop)
    assert (ran.code, ran.requests, said in ran.err) == (2, [], True), ran.err


@pytest.mark.parametrize("flag", ["--workspace", "--mount"])
def test_a_login_and_a_task_take_no_folder(skilldesk, skill, shop, tmp_path, flag):
    ran = skilldesk("run", skill, flag, shop, "--agent", "codex", "--login")
    assert (ran.code, f"{flag} needs skilldesk's sandbox" in ran.err) == (2, True)
    write_files(tmp_path, {"task/task.toml": ""})
    ran = skilldesk("run", tmp_path / "task", flag, shop)
    assert (ran.code, "a task brings its own environment" in ran.err) == (2, True)


def test_a_baseline_is_run_again_once_a_mounted_tool_changes(skill, tmp_path, is_reused):
    write_files(tmp_path, {"tools/bin/weigh": "1"})
    flags = "--mount", tmp_path / "tools"
    assert [is_reused(skill, *flags), is_reused(skill, *flags)] == [False, True]
    write_files(tmp_path, {"tools/lib/more": ""})
    assert not is_reused(skill, *flags)


def test_a_file_that_repeats_the_skill_is_named(run, tmp_path):
    steps = [
        f'Step {n}: weigh crate number {n} before it leaves the "north" barn.' for n in range(8)
    ]
    body = "\n".join(steps)
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body=body)
    project = tmp_path / "site"
    write_files(project, {"index.json": json.dumps({"raw": body}), "README.md": steps[0]})
    ran = run(skill, "--sandbox", "files", "--workspace", project, "--dry-run", "--json")
    assert "Most of the skill's text is also in `index.json`, where" in ran.out
