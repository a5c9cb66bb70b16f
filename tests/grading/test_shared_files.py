"""A skill gets what it uses from its repository or plugin, and so does the baseline."""

import re
import subprocess

import pytest

from skilldesk_schemas.files import Files
from skilldesk_schemas.formats.bundle import skill_bundle
from skilldesk_schemas.formats.shared import shared_files
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files

BODY = """\
Take the code from [the list](../../references/codes.md), and the style from `../nut/style.md`.
Then run `${CLAUDE_PLUGIN_ROOT}/bin/make.sh`.
"""
PLUGIN = {
    ".claude-plugin/plugin.json": '{"name": "orchard"}',
    "references/codes.md": "CODE-1, and see [more](deep/more.md).",
    "references/deep/more.md": "CODE-2",
    "bin/make.sh": '#!/bin/sh\ncat "$(dirname "$0")/word.txt"\n',
    "bin/word.txt": "quince",
    "skills/nut/style.md": "STYLE-3",
    "skills/nut/evals/gold.txt": "GOLD",
    ".env": "GOLD",
}
LIST = scripted(call("bash", command="grep -rs '' /skills"), say("quince"))


def git(folder, *words):
    identity = "-c", "user.name=a", "-c", "user.email=a@example.com"
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def plugin_skill(root, body=BODY):
    write_files(root, PLUGIN)
    (root / "bin/make.sh").chmod(0o755)
    return make_skill(root / "skills", case(SAYS_QUINCE), body=body)


def follower(request):
    """Knows the paths only from the skill's text, and answers with what they gave."""
    if not request.skill_locations:
        return LIST(request)
    if request.turn == 0:
        return call("read", path=request.skill_locations[0])
    if request.turn == 1:
        text, folder = request.tool_results[0], request.skill_locations[0].removesuffix("SKILL.md")
        paths = " ".join(re.findall(r"(?<=[(`])(?:\.\./|/skills/)[\w./-]+\.md", text))
        script = re.search(r"`(\S+\.sh)`", text)[1]
        return call("bash", command=f"cd {folder} && cat {paths} && {script}")
    return say(request.tool_results[-1])


def found(skill, root):
    return shared_files(skill, skill_bundle(skill, root, Files()), root, Files())


@pytest.mark.parametrize("in_repository", [True, False])
def test_both_arms_have_the_plugins_files(run, tmp_path, in_repository):
    skill = plugin_skill(tmp_path / "plugins/orchard")
    write_files(tmp_path, {".git/HEAD": ""} if in_repository else {})
    write_files(skill.parents[1], {"commands/fruit.md": f"Do this:\n{BODY}"})
    ran = run(skill, "--compare", model=follower)
    assert ran.code == 0, ran.out + ran.err
    assert ran.outputs("eval-a/with_skill")[1].endswith("STYLE-3quince")
    assert ran.json("eval-a/with_skill/grading.json")["skill_loaded"]
    [theirs] = ran.outputs("eval-a/without_skill")
    assert all(word in theirs for word in ("CODE-1", "CODE-2", "STYLE-3", "make.sh"))
    assert not [word for word in ("GOLD", "Take the code", "fruit") if word in theirs]


def test_links_are_followed_and_nothing_else_is_taken(tmp_path):
    body = "See [a](<../../docs/a b.md>), `../../tools/x.py`, [n](../nut/SKILL.md). `cd ../..`"
    taken = {
        "docs/a b.md": "\ufeffSee [b](b.md#top), `../.github/c.md`, and [us](../skills/fruit).",
        "docs/b.md": "Back to [a](a%20b.md).",
        ".github/c.md": "",
        "tools/x.py": "import os\nfrom helper import y\n",
        "tools/helper.py": "",
        "lib/common.sh": "",
        "skills/nut/SKILL.md": "Crack it.",
        "skills/nut/assets/shell.txt": "",
    }
    write_files(tmp_path, taken | dict.fromkeys((".git/HEAD", "README.md", "docs/other.md"), ""))
    own = {
        "scripts/go.sh": '. "$(dirname "$0")/../../../lib/common.sh"',
        "README.md": "[Home](../../README.md)",
    }
    skill = make_skill(tmp_path / "skills", body=body, files=own)
    assert set(found(skill, tmp_path).files) == set(taken)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (".env", "secrets"),
        ("app/.env.production", "secrets"),
        ("evals/gold.md", "evals"),
        ("skills/nut/evals-runs/x/assistant.md", "evals"),
        ("skills/nut/trigger-evals.json", "evals"),
        ("build/out.md", "Git ignores"),
        ("docs/local.md", "Git ignores"),
        ("mine.md", "Git ignores"),
        ("notes.mine", "Git ignores"),
        (".git/config", "not shipped"),
        ("../secret.md", "outside the repository"),
        (".claude/skills/fruit/SKILL.md", "copy of the skill"),
    ],
)
def test_what_is_never_taken(tmp_path, empty_home, path, reason):
    root = tmp_path / "repo"
    ignores = {".gitignore": "build/", "docs/.gitignore": "local.*", ".git/info/exclude": "mine.md"}
    write_files(root, ignores | {path: "GOLD", "pack/fine.md": ""})
    write_files(empty_home, {".gitconfig": "[core]\n\texcludesFile = ~/all", "all": "*.mine"})
    (root / "pack/link.md").symlink_to(root / path)
    body = f"[a](../../{path}) [b](../../pack/link.md) [c](../../pack)"
    shared = found(make_skill(root / "skills", body=body), root)
    assert list(shared.files) == ["pack/fine.md"]
    assert reason in shared.left_out[f"../../{path}"]
    assert reason in shared.left_out["../../pack/link.md"]


def test_a_link_in_the_skills_own_folder_brings_no_secret(tmp_path):
    files = {".git/HEAD": "", ".gitignore": "local.md", "shared.md": "", "local.md": "", ".env": ""}
    write_files(tmp_path, files)
    skill = make_skill(tmp_path, files={".env.production": "", ".env.example": ""})
    for name in ("shared.md", "local.md", ".env"):
        (skill / f"to-{name}").symlink_to(tmp_path / name)
    assert set(skill_bundle(skill, tmp_path, Files())) == {
        "SKILL.md",
        "to-shared.md",
        ".env.example",
    }


def test_a_tracked_file_is_taken_though_a_pattern_matches(tmp_path):
    write_files(tmp_path, {".gitignore": "dist/", "dist/a.md": "", "dist/b.md": ""})
    skill = make_skill(tmp_path, body="See [it](../dist/).")
    git(tmp_path, "init")
    git(tmp_path, "add", "-f", "dist/a.md")
    assert list(found(skill, tmp_path).files) == ["dist/a.md"]


def test_a_dry_run_says_what_is_left_out(run, tmp_path, monkeypatch):
    monkeypatch.setattr("skilldesk_schemas.formats.shared.MAX_SHARED_BYTES", 10)
    write_files(tmp_path, {".git/HEAD": "", ".env": "", "big.md": "x" * 11})
    skill = make_skill(tmp_path, case(SAYS_QUINCE), body="Read `../.env` and `../big.md`.")
    out = run(skill, "--dry-run").out
    assert "runs without `../.env`: it may hold secrets" in out
    assert "runs without `big.md`: the limit is" in out


def test_a_baseline_is_not_reused_once_a_shared_file_has_changed(run, tmp_path):
    skill = plugin_skill(tmp_path)
    run(skill, "--compare", model=follower)
    assert "reused" in run(skill, "--compare", model=follower).out
    write_files(tmp_path, {"references/deep/more.md": "CODE-9"})
    assert "CODE-9" in run(skill, "--compare", model=follower).outputs("eval-a/without_skill")[0]


def test_an_older_version_has_the_files_that_it_used_then(run, tmp_path):
    skill = plugin_skill(tmp_path / "plugins/orchard")
    (skill / "codes.md").symlink_to("../../references/deep/more.md")
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "First")
    assert "is the same at HEAD" in run(skill, "--baseline", "HEAD", "--dry-run").out
    write_files(skill.parents[1], {"references/codes.md": "CODE-9"})
    ran = run(skill, "--baseline", "HEAD", model=follower)
    assert "is the same" not in ran.out
    assert ran.outputs("eval-a/with_skill")[1] == "CODE-9STYLE-3quince"
    assert re.fullmatch("CODE-1.*STYLE-3quince", ran.outputs("eval-a/without_skill")[1])


def test_a_folder_of_extra_skills_never_brings_the_skill_under_test(run, tmp_path):
    write_files(tmp_path, {".git/HEAD": "", "docs/a.md": "CODE-1"})
    skill = make_skill(tmp_path / "skills", case(SAYS_QUINCE))
    make_skill(tmp_path / "skills", name="nut", body="[a](../../docs/a.md) [f](../fruit/SKILL.md)")
    make_skill(tmp_path / "skills", name="pip", body="Spit.")
    make_skill(tmp_path / "skills", name="hull", frontmatter="disable-model-invocation: true\n")
    ran = run(skill, "--compare", "--extra-skill", tmp_path / "skills", model=LIST)
    offered = {tuple(re.findall("<name>(.*)</name>", each.system)) for each in ran.requests}
    assert offered == {("fruit", "nut", "pip"), ("nut", "pip")}
    [theirs] = ran.outputs("eval-a/without_skill")
    assert "CODE-1" in theirs and "quince" not in theirs
    assert run(skill, "--extra-skill", tmp_path / "docs", "--dry-run").code == 2


def test_in_docker(run, tmp_path, engine):
    skill = plugin_skill(tmp_path, f"{BODY}Today: !`cat ${{CLAUDE_PLUGIN_ROOT}}/bin/word.txt`")
    ran = run(skill, "--sandbox", "docker", "--image", engine, model=follower)
    assert ran.code == 0, ran.out + ran.err
    assert ran.outputs()[0].endswith("Today: quince\n")


def test_an_exported_task_holds_them_in_both_arms(run, skilldesk, tmp_path):
    skill = plugin_skill(tmp_path / "p")
    make_skill(skill.parent, case({"type": "file-exists", "path": "a"}), body=BODY)
    assert skilldesk("export", "harbor", skill, "--out", tmp_path / "o").code == 0
    ran = run(tmp_path / "o/fruit-a", "--compare", model=follower)
    [case_id] = {trial["case_id"] for trial in ran.json("run.json")["trials"]}
    assert ran.outputs(f"eval-{case_id}/with_skill")[1].endswith("STYLE-3quince"), ran.out
    [theirs] = ran.outputs(f"eval-{case_id}/without_skill")
    assert "CODE-1" in theirs and "GOLD" not in theirs and "Take the code" not in theirs


def test_a_checker_in_the_plugin_stays_hidden(run, tmp_path):
    skill = plugin_skill(tmp_path)
    write_files(tmp_path, {".git/HEAD": "", "tests/check.sh": "# GOLD"})
    check = {"type": "command", "run": "true", "files": ["tests/check.sh"]}
    make_skill(skill.parent, case(check), body=BODY)
    [seen] = run(skill, model=LIST).outputs()
    assert "CODE-1" in seen and "GOLD" not in seen


def test_a_plugins_skill_may_name_a_file_from_the_plugins_root(tmp_path):
    body = "See `references/codes.md`, `bin/`, `skills/nut/evals/gold.txt` and `src/yours.py`."
    skill = plugin_skill(tmp_path, body)
    write_files(tmp_path, {".git/HEAD": ""})
    shared = found(skill, tmp_path)
    assert sorted(shared.files) == ["references/codes.md", "references/deep/more.md"]
    assert not shared.left_out
    write_files(skill, {"references/codes.md": "Its own comes first."})
    assert not found(skill, tmp_path).files
    (skill / "references/codes.md").unlink()
    (tmp_path / ".claude-plugin/plugin.json").rename(tmp_path / ".claude-plugin/marketplace.json")
    assert found(skill, tmp_path).files == shared.files
    (tmp_path / ".claude-plugin").rename(tmp_path / "old")  # The skill is then installed by itself.
    assert not found(skill, tmp_path).files
