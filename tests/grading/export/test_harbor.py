import json

import pytest

from skilldesk_grading.export import verifier
from skilldesk_grading.kinds.tasks.load import without_canary
from tests.support.harbor import harbor_accepts
from tests.support.runs import SAYS_QUINCE, case, make_skill

COMMAND = r"""
cp in.txt out.txt; printf %s "$WORD" >word; echo '[NaN]' >nan.json; echo '{}' >ok.json; mkdir d
ln -s out.txt near; ln -s /workspace/out.txt whole; ln -s /skills far; ln -s gone dangling
ln -s loop loop; ln -s .. d/up; mkfifo pipe; printf 'a\377\r\n' >bytes
"""
CALLS = [
    {"tool": "bash", "input": {"command": COMMAND}},
    {"tool": "write", "input": {"path": "new/a.txt", "content": "one two"}},
    {"tool": "edit", "input": {"path": "new/a.txt", "old_text": "o", "new_text": "refused"}},
    {"tool": "edit", "input": {"path": "new/a.txt", "old_text": "two", "new_text": "2"}},
]
PATHS = "out.txt ok.json nan.json no d near whole far dangling loop pipe d/up/dangling out.txt/x"
EXISTS = {"type": "file-exists", "path": "out.txt"}


def contains(path, pattern, **more):
    return {"type": "regex-match", "pattern": pattern, "target": {"file": path}, **more}


def fixture(**parts):
    return {"kind": "fixture", "fixture": {"source": "files/start", **parts}}


def skill_with(tmp_path, *cases):
    transcript = json.dumps({"a": {"calls": CALLS, "reply": "quince"}})
    files = {"evals/replay/with_skill.json": transcript, "evals/files/start/in.txt": "Été\n"}
    return make_skill(tmp_path, *cases, files=files)


@pytest.fixture
def export(skilldesk, tmp_path):
    return lambda path, *flags: skilldesk("export", "harbor", path, "--out", tmp_path / "o", *flags)


def test_the_task_gives_the_verdicts_of_the_case(export, run, skilldesk, tmp_path):
    kinds = "file-exists", "file-absent", "json-valid"
    assertions = [{"type": kind, "path": path} for kind in kinds for path in PATHS.split()]
    globs = "*.json", "ok.*", "**/*.txt", "d/**", "dang*", "{far,no}", "../*"
    assertions += [{"type": kind, "glob": glob} for kind in kinds for glob in globs]
    assertions += [contains("", "one", target={"glob": glob}) for glob in globs]
    members = [EXISTS, contains("no", "a")], [EXISTS, contains("near", "a")]
    assertions += [{"type": t, "assertions": m} for t in ("all-of", "any-of") for m in members]
    assertions += [each | {"negate": True} for each in assertions]
    assertions += [
        {"type": "file_not_contains", "path": "out.txt", "value": "."},
        contains("near", "^éTÉ$", flags="im"),
        contains("near", "^Été$"),
        contains("bytes", "^a\ufffd\r\n$"),
        contains("new/a.txt", "^one 2$"),
        contains("word", r'^a "\$b" \\$'),
    ]
    skill = skill_with(tmp_path, case(*assertions, setup=fixture(env={"WORD": 'a "$b" \\'})))
    assert export(skill).code == 0
    task = tmp_path / "o/fruit-a"
    ours = run(skill, "--agent", "replay").statuses()
    assert ours[-5:] == ["passed", "failed", "passed", "passed", "passed"]
    assert run(task, "--agent", "oracle", "--sandbox", "bubblewrap").code == 1
    report = json.loads(next(task.parent.rglob("ctrf.json")).read_text())
    assert [test["status"] for test in report["results"]["tests"]] == ours
    assert not (task / "environment/skills/fruit/evals").exists()


def test_the_task_is_sound_and_harbor_accepts_it(export, run, skilldesk, tmp_path, empty_home):
    soft = {"type": "file-exists", "path": "no", "mustPass": False}
    odd = case(EXISTS, id='A "é"\x7f')
    assert export(skill_with(tmp_path, case(EXISTS, soft, setup=fixture()), odd)).code == 0
    tasks = sorted((tmp_path / "o").iterdir())
    assert [task.name for task in tasks] == ["fruit-a", "fruit-a-2"]
    assert skilldesk("check", tmp_path / "o").code == 0
    assert harbor_accepts([(t / "task.toml").read_text() for t in tasks], empty_home) == [True] * 2
    assert [run(tasks[0], "--agent", agent).code for agent in ("oracle", "nop")] == [0, 1]


def test_all_that_is_left_out_is_named(export, tmp_path):
    trace = {"id": "t", "kind": "behavior", "method": "tool-call-required", "value": "bash"}
    mixed = case(EXISTS, "It is kind.", SAYS_QUINCE, trace, contains("a", r"(a)\1"), id="b")
    mixed["assertions"].append({"type": "command", "run": "true"})
    shell = case(EXISTS, id="d", setup=fixture(setup="touch out.txt", env={"PATH": "/bin"}))
    skill = skill_with(tmp_path, mixed | {"tgt": {"prompt": "Go."}}, case("Is ok.", id="c"), shell)
    ran = export(skill)
    for words in (
        "It is kind. (a claim needs a judge)",
        "/quince/ in assistant-text (a verifier does not see the reply)",
        "bash (a verifier does not see the tool calls, or what they changed)",
        "no exact equal of a back reference",
        "command: true (a verifier has no fresh sandbox to run a command in)",
        "`tgt`",
        "no solution",
        "case `c`: not exported",
        "cannot carry its `setup` command or its variable `PATH`",
        "Exported 1 of 3 cases.",
    ):
        assert words in ran.out
    assert [path.name for path in (tmp_path / "o").iterdir()] == ["fruit-b"]
    assert not (tmp_path / "o/fruit-b/solution").exists()
    assert [export(skill, "--case", name).code for name in ("c", "nothing")] == [3, 2]


def test_a_prompt_that_looks_like_a_canary_is_kept(export, tmp_path):
    prompt = "# Canary release\nPlan one.\n"
    export(skill_with(tmp_path, case(EXISTS, prompt=prompt)))
    assert without_canary((tmp_path / "o/fruit-a/instruction.md").read_text()) == prompt


def test_nothing_is_overwritten_or_put_in_the_skill(export, skilldesk, tmp_path):
    skill = skill_with(tmp_path, case(EXISTS), case(EXISTS, id="b"))
    (tmp_path / "o/fruit-b").mkdir(parents=True)
    ran = export(skill)
    assert (ran.code, "fruit-b exists" in ran.err) == (2, True)
    assert list((tmp_path / "o").rglob("*")) == [tmp_path / "o/fruit-b"]
    assert "inside the skill" in skilldesk("export", "harbor", skill, "--out", skill / "t").err
    (tmp_path / "file").touch()
    assert "cannot write" in skilldesk("export", "harbor", skill, "--out", tmp_path / "file").err


def test_a_check_that_cannot_be_made_leaves_no_reward(monkeypatch, tmp_path):
    (tmp_path / "a").write_text("[" * 200_000)
    check = {"name": "deep", "soft": False, "method": "json-valid", "path": "a"}
    (tmp_path / "checks.json").write_text(json.dumps([check]))
    monkeypatch.setattr(verifier, "__file__", str(tmp_path / "verifier.py"))
    assert verifier.main(tmp_path, tmp_path / "logs") == 1
    assert [path.name for path in (tmp_path / "logs").iterdir()] == ["ctrf.json"]
