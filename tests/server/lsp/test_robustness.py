"""Conditions in the editor, with real runs."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from skilldesk_schemas.formats.evals import read_evals
from skilldesk_server.lsp.assist.links import links
from skilldesk_server.lsp.changes.additions import add_case_context, add_task_context
from tests.server.lsp.assist.cursor import labels, source_of
from tests.server.lsp.conftest import AHOY, EXISTS
from tests.server.lsp.test_explorer import Explorer, states, write_cases
from tests.server.lsp.test_tasks import make_task
from tests.support.lsp import start_editor, until
from tests.support.runs import write_files

# It says the wrong thing after a fault, or when asked in other words.
AGENT = """
class Brittle:
    def reset(self, task, recorder):
        self.word = "Ahoy" if task.condition not in ("src-exec", "tgt") else "Huh"

    def act(self, obs):
        if "Wrote" in obs.last_action_output:
            return 'send_msg_to_user("Done.")'
        return f'write("greeting.txt", "{self.word}")'
"""
CUSTOM = {"agent": "brittle:Brittle", "sandbox": "files"}
BY = " · by brittle:Brittle"


@pytest.fixture
def root(skill):
    (skill.parent / "brittle.py").write_text(AGENT)
    return skill.parent


def changed(text, edit):
    return text[: edit.span.start] + edit.text + text[edit.span.end :]


async def test_the_assertion_that_a_shift_breaks(root, evals_path):
    write_cases(evals_path, {"id": 1, "assertions": [EXISTS, AHOY]})
    async with start_editor(section=CUSTOM, root=root) as editor:
        buffer = editor.open(evals_path)
        ending = await editor.click(await buffer.lens("skilldesk.robustness", "1"))
        assert ending["exitCode"] == 1, ending
        summary = "passes as written, fails under src-exec"
        assert await buffer.summaries(BY) == [summary, summary]
        hints = await buffer.hints()
        assert [hint.label for hint in hints] == [
            "✓ passes under all 3 conditions",
            "✗ fails under src-exec",
        ]
        assert "with failing tools\nWith the skill: ✗ failed" in hints[1].tooltip
        [found] = await buffer.diagnostics("skilldesk-eval")
        assert found.message.startswith(f"{summary.capitalize()}. Under src-exec: Failed: ")
        assert found.range.start.character == buffer.text.index(json.dumps(AHOY))
        assert "condition-src-exec" in found.code_description.href

        [case] = await Explorer(editor, evals_path).cases()
        assert (case.result.state, case.description) == ("failed", summary + BY)
        assert not case.result.partial
        assert states(case.children) == ["passed", "failed"]
        assert case.children[1].result.message == found.message


async def test_an_agent_that_raises_under_a_shift_is_reported_and_can_be_resumed(root, evals_path):
    write_cases(evals_path, {"assertions": [AHOY]})
    (root / "brittle.py").write_text(AGENT.replace('"Huh"', "1 / 0"))
    async with start_editor(section=CUSTOM, root=root) as editor:
        buffer = editor.open(evals_path)
        await editor.click(await buffer.lens("skilldesk.robustness"))
        assert (await buffer.summaries(BY))[0] == "passes as written, fails under src-exec"
        [found] = await buffer.diagnostics("skilldesk-eval")
        assert found.message.startswith("Fails under src-exec: ")
        assert "ZeroDivisionError" in found.message
        assert states(await Explorer(editor, evals_path).cases()) == [
            "errored"
        ]  # As ERROR in the terminal.

        (root / "brittle.py").write_text(AGENT.replace('"Huh"', '"Ahoy"'))
        ending = await editor.click(await buffer.lens("skilldesk.resume"))
        assert (await buffer.summaries(BY))[0] == "passes under all 3 conditions", ending


async def test_one_other_condition_is_not_the_case_as_written(root, evals_path):
    write_cases(evals_path, *({"id": n, "assertions": [AHOY]} for n in (1, 2, 3)))
    clean = {k: v for k, v in os.environ.items() if not k.startswith("ANTHROPIC_")}
    for case, condition in enumerate(("src", "src-perc", "src-exec"), 1):
        flags = [f"--{key}={value}" for key, value in CUSTOM.items()]
        flags += [f"--case={case}", f"--condition={condition}"]
        command = [sys.executable, "-m", "skilldesk_server", "run", evals_path, *flags]
        assert subprocess.run(command, cwd=root, env=clean, check=False).returncode == (case == 3)
    async with start_editor(root=root) as editor:
        buffer = editor.open(evals_path)
        assert [hint.label for hint in await buffer.hints()] == [
            "✓ passed",
            "✓ passed · under src-perc",
            "✗ failed · under src-exec",
        ]
        whole, *cases = await buffer.summaries()
        scores = ["1/1 passed", "under src-perc: 1/1 passed", "under src-exec: 0/1 passed"]
        for summaries in (cases, whole.split(" | ")):
            assert [each.split(" · ")[0] for each in summaries] == scores
        [found] = await buffer.diagnostics("skilldesk-eval")
        assert found.message.startswith("Under src-exec: Failed")
        assert states(await Explorer(editor, evals_path).cases()) == ["passed", "skipped", "failed"]


async def test_a_second_context_goes_stale_with_its_own_fixtures(root, evals_path):
    other = evals_path.with_name("other.txt")
    other.write_text("Grace")
    tgt = {"files": ["evals/other.txt"]}
    write_cases(evals_path, {"files": ["evals/name.txt"], "assertions": [AHOY], "tgt": tgt})
    async with start_editor(section=CUSTOM, root=root) as editor:
        buffer = editor.open(evals_path)
        await editor.click(await buffer.lens("skilldesk.robustness"))
        assert (await buffer.summaries(BY))[0] == "passes as written, fails under src-exec, tgt"
        editor.open(other).type("Edsger")

        async def is_stale():
            return (await buffer.summaries())[0].endswith("stale: fixtures changed")

        await until(is_stale)


async def test_a_task_gets_a_second_context_and_runs_under_it(tmp_path):
    task = make_task(tmp_path / "fruit")
    (tmp_path / "brittle.py").write_text(
        AGENT.replace("Ahoy", "quince").replace("greeting.txt", "answer.txt")
    )
    async with start_editor(section=CUSTOM | {"sandbox": "bubblewrap"}, root=tmp_path) as editor:
        buffer = editor.open(task)
        editor.apply((await buffer.action(0, "Add a second context")).edit)
        second = task.parent / "tgt" / "instruction.md"
        assert second.read_text() == (task.parent / "instruction.md").read_text()
        assert not await buffer.action(0, "Add a second context")
        assert [link.path for link in links(source_of(task, buffer.text))] == [second]
        ending = await editor.click(await buffer.lens("skilldesk.robustness"))
        summary = "passes as written, fails under src-exec, tgt"
        assert await buffer.summaries(BY) == [summary], ending
        assert [hint.label for hint in await buffer.hints()] == ["✗ fails under 2 of 6 conditions"]
        [found] = await buffer.diagnostics("skilldesk-eval")
        assert "Under src-exec: Below full marks" in found.message
        buffer.replace("tgt/instruction.md", "instruction.md")

        async def is_stale():
            return (await buffer.summaries())[0].endswith("stale: task changed")

        await until(is_stale)


@pytest.mark.parametrize(("indent", "newline"), [(None, "\n"), (2, "\n"), ("\t", "\r\n")])
def test_a_second_context_is_added_to_the_case_at_the_cursor(indent, newline):
    cases = [{"prompt": "One"}, {"query": 'Say "\ud800é"', "assertions": ["a"]}]
    text = json.dumps({"evals": cases}, indent=indent).replace("\n", newline)
    offset = text.index('"query"')
    text = changed(text, add_case_context(read_evals(text), text, offset))
    assert json.loads(text.encode())["evals"] == [
        cases[0],
        cases[1] | {"tgt": {"prompt": cases[1]["query"]}},
    ]
    assert text.count("\n") == text.count(newline)
    assert add_case_context(read_evals(text), text, offset) is None


@pytest.mark.parametrize(
    "text", ["metadata = {a = 1}", "metadata = 1", "[[metadata]]", "[metadata.tgt]", "[broken"]
)
def test_a_task_that_cannot_take_a_second_context(text):
    assert add_task_context(text) is None


def test_a_second_context_after_a_last_line_with_no_end():
    text = "[metadata]\na = 1 # note"
    tgt = {"instruction": "tgt/instruction.md"}
    assert tomllib.loads(changed(text, add_task_context(text)))["metadata"] == {"a": 1, "tgt": tgt}


def test_completion_and_links_in_a_second_context(evals_path, tmp_path):
    case = '{"evals": [{"prompt": "Hi", "tgt": {%s}}]}'
    assert set(labels(evals_path, case % "‸")) == {"prompt", "files", "setup"}
    assert "evals/name.txt" in labels(evals_path, case % '"files": ["evals/‸"]')
    [link] = links(source_of(evals_path, case % '"files": ["evals/name.txt"]'))
    assert link.path == evals_path.with_name("name.txt")

    task = tmp_path / "task" / "task.toml"
    write_files(task.parent, {"tgt/instruction.md": "Hi", "tgt/environment/a": "a"})
    assert {"instruction", "files"} <= set(labels(task, "[metadata.tgt]\n‸"))
    assert "tgt/instruction.md" in labels(task, '[metadata.tgt]\ninstruction = "tgt/‸"')
    assert labels(task, '[metadata.tgt]\nfiles = "tgt/‸"') == ["tgt/environment/"]
