import json
import os
import subprocess

import pytest

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from tests.support.lint import check
from tests.support.runs import make_skill, write_files

ROUTE = "evals/files/route.md"


def git(folder, *arguments):
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=folder, env=variables, check=True, capture_output=True)


@pytest.fixture
def skill(tmp_path):
    git(tmp_path, "init")
    return make_skill(tmp_path, body="See [it](references/a.md).", files={ROUTE: "North\n"})


def said(path, rule="local-file"):
    found = check_file(path, Files()).findings
    assert not [each for each in found if each.rule == "internal-error"]
    return " ".join(each.message for each in found if each.rule == rule)


def suite(skill, **case):
    case = {"id": 1, "prompt": "Go.", "assertions": ["It goes"], **case}
    write_files(skill, {"evals/evals.json": json.dumps({"evals": [case]})})
    return skill / "evals/evals.json"


@pytest.mark.parametrize("listing", [".gitignore", ".git/info/exclude"])
@pytest.mark.parametrize(
    "case",
    [
        {"files": [ROUTE]},
        {"files": ["evals/files"]},
        {"assertions": [{"type": "command", "run": "true", "files": [ROUTE]}]},
    ],
)
def test_an_ignored_file_is_reported_until_it_is_added(skill, listing, case):
    path = suite(skill, **case)
    assert said(path) == ""
    write_files(skill.parent, {listing: "route.*\n"})
    assert f"Git ignores `{ROUTE}`" in said(path)
    git(skill, "add", "-f", ROUTE)
    assert said(path) == ""
    git(skill, "update-index", "--assume-unchanged", ROUTE)
    assert said(path) == ""
    git(skill, "update-index", "--index-version", "4")
    assert said(path) == ""


def test_a_forgotten_file_is_reported_once_the_suite_is_added(skill):
    path = suite(skill, files=[ROUTE])
    git(skill, "add", "evals/evals.json")
    assert "never added" in said(path)
    assert said(suite(skill, files=[ROUTE], prompt="Still typing")) == ""


def test_an_ignored_suite_and_litter_are_quiet(skill):
    path = suite(skill, files=["evals/files"])
    write_files(skill, {".gitignore": "__pycache__\n", "evals/files/__pycache__/a.pyc": ""})
    assert said(path) == ""
    write_files(skill, {".gitignore": "evals/\n"})
    assert said(path) == ""


def test_what_git_cannot_hold_is_reported(skill):
    path, folder = suite(skill, files=["evals/files"]), skill / "evals/files"
    (folder / "out").mkdir()
    assert "`evals/files/out` is empty" in said(path)
    (folder / "link").symlink_to(folder / "route.md")
    assert "absolute path" in said(path)
    git(folder, "init")
    assert "repository of its own" in said(path)
    assert "repository of its own" in said(suite(skill, files=[ROUTE]))


def test_a_path_must_not_depend_on_this_disk(skill):
    for written in (skill / ROUTE, f"../../{skill.parent.name}/{skill.name}/{ROUTE}"):
        assert f"write `{ROUTE}`" in said(suite(skill, files=[str(written)]))
    assert said(suite(skill, files=[f"../{skill.name}/{ROUTE}"])) == ""


def test_an_ignored_bundled_file_is_reported_where_it_is_named(skill):
    page = "Run `python3 scripts/lib/a.py` on `out/b.csv` and `assets/config.json`."
    names = ("scripts/lib/a.py", "out/b.csv", "assets/config.json")
    write_files(skill, {"references/a.md": page, **dict.fromkeys(names, "")})
    write_files(skill, {".gitignore": "lib/\nout/\n*.json\n"})
    assert said(skill / "SKILL.md") == ""
    assert said(skill / "references/a.md").count("Git ignores") == 1
    write_files(skill, {".gitignore": "references/\n"})
    assert "Git ignores `references/a.md`" in said(skill / "SKILL.md")


def test_a_file_that_the_prompt_names_must_be_listed():
    check(
        """
        #- a/SKILL.md
        ---
        name: a
        description: Plans delivery routes for vans. Use when the user asks for a route.
        ---
        Plan it.
        #- a/evals/files/route.md
        North
        #- a/evals/evals.json
        {"evals": [
          {"prompt": "Read evals/files/route.md.", "assertions": ["Goes"]},
        #                  ^^^^^^^^^^^^^^^^^^^^ unlisted-fixture warning
          {"prompt": "Summarize route.md.", "files": [], "assertions": ["Goes"]},
        #                       ^^^^^^^^ unlisted-fixture warning
          {"prompt": "Write route.md and evals/files/new.md.", "assertions": ["Goes"]},
          {"prompt": "Read evals/files/route.md.", "files": ["evals/files"], "assertions": ["Goes"]}
        ]}
        """,
        fixed_contains='["Goes"], "files": ["evals/files/route.md"]}',
    )


def test_assertions_that_check_less_than_they_say(skill):
    exists = {"type": "file-exists", "path": ROUTE}
    holds = {"type": "regex-match", "pattern": "North", "target": {"file": ROUTE}}

    def about(*assertions, rule="vacuous-check"):
        return said(suite(skill, files=[ROUTE], assertions=assertions), rule)

    assert "doing nothing passes" in about(exists, holds)
    assert "only if the agent deletes it" in about(exists, "It goes")
    assert about(holds, "It goes") == about(holds | {"pattern": "South"}) == ""
    assert about(exists | {"negate": True}) == ""
    assert "repeats" in about("It goes", holds, "It goes", rule="duplicate-check")
    assert about(holds, holds | {"flags": "i"}, rule="duplicate-check") == ""


@pytest.mark.parametrize(
    ("lines", "fails"),
    [
        ("COPY gone/ /app/", True),
        ('ADD --chmod=755 \\\n ["data", "gone", "/app/"]', True),
        ("COPY gone /a\nFROM b\nCOPY --from=first /a /a", True),
        ("COPY gone /a\nFROM b", False),
        ("COPY ./data/ /data . ../data /app/", False),
        ("COPY --from=b gone /a\nCOPY gone* $X ${Y:-a b}/c /a/\nCOPY {{ a }} /a", False),
        ("COPY <<END /a\nCOPY gone /a\nEND\nRUN cat <<END\nCOPY gone /a\nEND", False),
        ("ADD https://example.com/a.zip /a\n# COPY gone /a\nONBUILD COPY gone /a", False),
    ],
)
def test_a_dockerfile_copies_what_exists(tmp_path, lines, fails):
    files = {"environment/Dockerfile": f"FROM a AS first\n{lines}\n", "environment/data/a": ""}
    write_files(tmp_path, {"task.toml": "[environment]\n", **files})
    message = said(tmp_path / "task.toml", "layout-copy")
    assert ("line 2" in message and "`environment/gone`" in message) if fails else not message
    write_files(tmp_path, {"task.toml": '[environment]\ndocker_image = "a"\n'})
    assert said(tmp_path / "task.toml", "layout-copy") == ""


@pytest.mark.parametrize(
    ("patterns", "source", "fails"),
    [
        ("data", "data/", True),
        ("# a\r\n./data/\r\n", "data/a", True),
        ("**/a", "data/a", True),
        ("a", "data/a", False),
        ("data/*", "data", False),
        ("data/**", "data", False),
        ("*", ".", False),
        ("*\n!data/a", "data", False),
    ],
)
def test_a_dockerfile_copies_nothing_that_it_ignores(tmp_path, patterns, source, fails):
    files = {"Dockerfile": f"FROM a\nCOPY {source} /a\n", ".dockerignore": patterns, "data/a": ""}
    write_files(tmp_path / "environment", files)
    write_files(tmp_path, {"task.toml": "[environment]\n"})
    assert ("`.dockerignore`" in said(tmp_path / "task.toml", "layout-copy")) == fails
