"""BenchFlow's layout from end to end: task.md, oracle/ and verifier/."""

import json

import pytest

from tests.grading.tasks.helpers import (
    DOCKERFILE,
    GRADE,
    GRADING,
    SOLVE,
    WITH_SKILL,
    make_task,
    runs,
    script,
)
from tests.server.lsp.test_explorer import Explorer
from tests.server.lsp.test_tasks import BUBBLEWRAP, click, says
from tests.server.test_changed import commit, git
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor
from tests.support.runs import write_files

PROMPT = "Name the fruit in answer.txt."
STRATEGY = "---\nverifier:\n  strategies:\n    main: {type: %s, command: %s}\n---\n"


def make_document(parent, front="", body=PROMPT, files=None, name="t"):
    own = {
        "task.md": f'---\nschema_version: "1.3"\n{front}---\n\n{body}\n',
        "environment/Dockerfile": DOCKERFILE,
        "verifier/test.sh": script(GRADE),
        "oracle/solve.sh": script(SOLVE),
    } | (files or {})
    write_files(parent / name, {path: text for path, text in own.items() if text is not None})
    return parent / name


@pytest.fixture
def local(run):
    need_bubblewrap()
    return lambda path, *flags, **more: run(path, *flags, "--sandbox", "bubblewrap", **more)


def test_scripts_run_where_and_as_benchflow_runs_them(local, tmp_path):
    grade = (
        '[ "$PWD $1" = "/verifier strict" ] && [ -f /tests/grade.sh ] && cd /app; '
        f'{GRADE}; echo \'{{"reason": "fine", "size": 0.5}}\' >/logs/verifier/reward.json'
    )
    files = {
        "verifier/verifier.md": STRATEGY % ("script", "./grade.sh strict"),
        "verifier/grade.sh": script(grade),
        "verifier/test.sh": None,
        "oracle/solve.sh": "#!/bin/false\n[[ $0 = /oracle/solve.sh ]] && echo $FRUIT >answer.txt\n",
        "solution/solve.sh": "exit 1\n",
    }
    ran = local(
        make_document(tmp_path, "oracle:\n  FRUIT: quince\n", files=files), "--agent", "oracle"
    )
    assert (ran.code, ran.json(GRADING)["rewards"]) == (0, {"size": 0.5, "reward": 1})


def test_the_agent_gets_the_prompt_and_nothing_else(local, tmp_path):
    front = "metadata: {note: HIDDEN}\nagent: {prompt_prefix: Be fair.}\n"
    files = WITH_SKILL | {
        "environment/Dockerfile": DOCKERFILE + "COPY . /app/\n",
        "verifier/gold.txt": "HIDDEN",
        "oracle/gold.txt": "HIDDEN",
    }
    task = make_document(tmp_path, front, f"## Prompt\n\n{PROMPT}\n\\## prompt", files)
    other = make_document(tmp_path, front, files=files, name="other")
    (tmp_path / ".git").mkdir()
    for number, target in enumerate(("task.md", "verifier", "oracle/gold.txt")):
        (task / f"environment/own{number}").symlink_to(task / target)
        (task / f"environment/other{number}").symlink_to(other / target)
    search = "grep -RIls HIDDEN /app /root /skills /tests /verifier /oracle /tmp; echo end"
    seen = []
    ran = local(task, "--compare", model=lambda asked: seen.append(asked) or runs(search)(asked))
    assert ran.folder, ran.err
    assert {request.prompt for request in seen} == {f"Be fair.\n\n{PROMPT}\n## prompt"}
    assert {out.strip() for request in seen for out in request.tool_results} == {"end"}
    assert {bool(request.skill_locations) for request in seen} == {True, False}


def test_no_task_vanishes_from_a_mixed_suite(local, tmp_path):
    suite = tmp_path / "suite"
    make_task(suite, name="harbor", files={"task.md": "- [ ] Tidy up\n"})
    make_document(suite, name="native")
    # Its task.toml would be refused.
    both = make_task(suite, "[environment]\ngpus = 1\n", name="both")
    (both / "task.md").write_text(f"---\nsandbox: {{gpus: 0}}\n---\n{PROMPT}\n")
    make_document(suite, "user: {model: scripted}\n", name="refused")
    make_document(suite, files={"task.md": PROMPT}, name="broken")
    make_document(suite, files={"task.md": None}, name="lost")
    write_files(suite, {"notes/task.md": "---\ntitle: Plans\n---\n"})
    ran = local(suite, "--agent", "oracle")
    found = {
        each.parent.name[5:]: json.loads(each.read_text())
        for each in ran.folder.glob("*/grading.json")
    }
    assert {name: each["reward"] for name, each in found.items()} == {
        **dict.fromkeys(("harbor", "native", "both"), 1),
        **dict.fromkeys(("refused", "broken", "lost")),
    }


@pytest.mark.parametrize(
    ("front", "body", "files", "named"),
    [
        ("agents: {roles: {a: {agent: x}}}\nscenes: [{name: one}]\n", PROMPT, {}, "`scenes`"),
        ("profile: multi-agent\n", PROMPT, {}, "`multi-agent`"),
        ("", f"{PROMPT}\n## user-persona\nTerse.", {}, "`## user-persona`"),
        ("verifier: {type: llm-judge}\n", PROMPT, {}, "`llm-judge`"),
        ("verifier: {service: db}\n", PROMPT, {}, "`verifier.service`"),
        ("verifier: checks/\n", PROMPT, {}, "`checks/`"),
        ("sandbox: {setup_commands: [{command: ls}]}\n", PROMPT, {}, "`sandbox.setup_commands`"),
        ("sandbox: {gpus: 1}\n", PROMPT, {}, "run the task with BenchFlow"),
        ("verifier: {sandbox_mode: separate}\n", PROMPT, {}, "`verifier.sandbox_mode`"),
        ("judges: [a]\n", PROMPT, {}, "`judges`"),
        ("", PROMPT, {"verifier/verifier.md": STRATEGY % ("agent-judge", "x")}, "`agent-judge`"),
        ("", PROMPT, {"verifier/verifier.md": "Notes."}, "verifier.md"),
        ("", "", {}, "no prompt"),
    ],
)
def test_what_cannot_be_honoured_is_named(skilldesk, tmp_path, front, body, files, named):
    task = make_document(tmp_path, front, body, files)
    ran = skilldesk("run", task, "--agent", "nop", "--dry-run")
    assert (ran.code, named in " ".join(ran.err.split())) == (2, True), ran.err
    assert named in skilldesk("check", task).out


def test_audit_materialize_and_grade(skilldesk, tmp_path):
    need_bubblewrap()
    answer = "the fruit of the season is quince\n"
    files = {"verifier/expected.txt": answer, "environment/hint.txt": answer}
    files["environment/Dockerfile"] = DOCKERFILE + "COPY hint.txt /app/\n"
    task, work = make_document(tmp_path, files=files), tmp_path / "work"
    audited = skilldesk("audit", task, "--sandbox", "bubblewrap")
    checks = ("oracle", "nop", "gold-hidden")
    assert [audited.statuses(f"eval-{each}") for each in checks] == [["passed"]] * 2 + [["failed"]]
    places = "--task-dir", task, "--workspace", work
    assert skilldesk("materialize", *places, "--skills-mode", "with").code == 0
    assert not {"task.md", "test.sh", "solve.sh"} & {path.name for path in work.rglob("*")}
    (work / "answer.txt").write_text("quince")
    assert skilldesk("grade", *places, "--sandbox", "bubblewrap").code == 0


def test_changed_runs_the_task_whose_prompt_changed(skilldesk, tmp_path):
    need_bubblewrap()
    git(tmp_path, "init", "-q")
    for name in "ab":
        make_document(tmp_path, name=name)
    commit(tmp_path)
    make_document(tmp_path, body="Do more.", name="b")
    ran = skilldesk("run", tmp_path, "--changed", "--agent", "nop", "--dry-run", "--json")
    assert [trial["caseId"] for trial in json.loads(ran.out)["trials"]] == ["b"]


async def test_the_editor_runs_it_and_a_new_prompt_makes_the_result_stale(tmp_path):
    need_bubblewrap()
    path = make_document(tmp_path) / "task.md"
    write_files(tmp_path, {"notes/task.md": "---\ntitle: [\n---\n"})
    async with start_editor(section=BUBBLEWRAP, root=tmp_path) as editor:
        buffer, note = editor.open(path), editor.open(tmp_path / "notes/task.md")
        assert (await click(buffer, "oracle"))["exitCode"] == 0
        await says(buffer, "reward 1")
        explorer = Explorer(editor, path)
        assert [suite["label"] for suite in await explorer.ask("suites")] == ["t"]
        assert not await note.lenses()
        assert not any("stale" in each for each in await buffer.summaries())
        buffer.replace("fruit", "tree")
        await says(buffer, "stale")
