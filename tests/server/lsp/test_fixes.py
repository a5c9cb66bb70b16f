import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import types

from skilldesk_schemas.formats.evals import read_evals
from skilldesk_server.lsp.changes.additions import add_case
from skilldesk_server.lsp.edits import edits_between
from tests.server.lsp.conftest import EVALS, SKILL
from tests.support.lsp import capabilities, start_editor

LITERALS = {"codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": []}}}}
TEXTS = st.lists(st.sampled_from(["a", "b", "\n", "\r\n", "\r", "😀"])).map("".join)


async def test_a_quick_fix_carries_its_diagnostic_and_fix_all_takes_only_safe_ones(skill):
    text = "---\r\nname: gret\r\ndescription: Greets 😀. Use when: asked.\r\n---\r\nSay hi.\r\n"
    async with start_editor() as editor:
        buffer = editor.open(skill / "SKILL.md", text)
        mismatch, syntax = await buffer.diagnostics()
        [quote] = await buffer.actions(2, only=["quickfix"])
        assert (list(quote.diagnostics), quote.is_preferred) == ([syntax], True)
        unsafe = await buffer.action(1, "Rename to")
        assert (list(unsafe.diagnostics), unsafe.is_preferred) == ([mismatch], False)
        assert not await buffer.actions(4, trigger_kind=types.CodeActionTriggerKind.Automatic)

        [everything] = await buffer.actions(0, only=["source.fixAll"])
        edits = everything.edit.document_changes[0].edits
        assert {(e.range.start.line, e.range.end.line) for e in edits} == {(2, 2)}
        editor.apply(everything.edit)
        assert buffer.text == text.replace("Greets", '"Greets').replace("asked.", 'asked."')
        assert not await buffer.actions(0, only=["source"])
        editor.apply((await buffer.action(1, "Rename to")).edit)
        assert await buffer.diagnostics() == []


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS, TEXTS)
def test_small_edits_give_the_new_text_and_never_split_a_line_end(old, new):
    text = old
    for (start, end), written in reversed(edits_between(old, new)):
        assert all(old[at - 1 : at + 1] != "\r\n" for at in (start, end) if at)
        text = text[:start] + written + text[end:]
    assert text == new


async def test_the_file_and_the_folder_are_renamed(skill):
    (skill / "SKILL.md").unlink()
    (skill / "skill.md").write_text(SKILL.replace("name: greet", "name: hail"))
    async with start_editor() as editor:
        editor.apply((await editor.open(skill / "skill.md").action(0, "Rename the file")).edit)
        buffer = editor.open(skill / "SKILL.md")
        skill.with_name("hail").mkdir()
        assert not await buffer.action(1, "Rename the folder")
        skill.with_name("hail").rmdir()
        in_text, folder = (await buffer.actions(1))[:2]
        assert (in_text.title, folder.title) == ("Rename to `greet`", "Rename the folder to `hail`")
        editor.apply(folder.edit)
        assert await editor.open(skill.with_name("hail") / "SKILL.md").diagnostics() == []


async def test_a_client_without_file_operations_gets_only_text_edits(skill):
    text = SKILL.replace("name: greet", "name: hail") + "See [it](notes.md).\n"
    async with start_editor(capabilities(textDocument=LITERALS)) as editor:
        buffer = editor.open(skill / "SKILL.md", text)
        assert not await buffer.actions(5, only=["quickfix"])
        [fix] = await buffer.actions(1, only=["quickfix"])
        assert list(fix.edit.changes) == [buffer.uri]


async def test_a_mark_on_disk_is_removed_but_not_under_unsaved_text(skill, monkeypatch):
    path, marked = skill / "SKILL.md", "\ufeff" + SKILL
    path.write_text(marked)
    path.chmod(0o640)
    async with start_editor() as editor:
        buffer = editor.open(path, SKILL + "More.\n")
        with monkeypatch.context() as patch:
            # lsprotocol mistakes an action that holds a command for a bare command.
            patch.setattr(editor.client.protocol, "get_result_type", lambda method: None)
            [fix] = await buffer.actions(0, only=["quickfix"])
        remove = fix["command"]["command"], *fix["command"]["arguments"]
        await editor.execute(*remove)
        assert (path.read_text(), editor.messages[0][:4]) == (marked, "Save")
        buffer.type(SKILL)
        await editor.execute(*remove)
        assert (path.read_text(), path.stat().st_mode & 0o777) == (SKILL, 0o640)
        assert await buffer.diagnostics() == []


async def test_a_mark_in_the_buffer_shifts_no_edit(evals_path):
    text = '{"skill_name": "greet", "evals": [{"id": 1, "prompt": "Hi", "assertions": ["Ok"]}]}'
    async with start_editor() as editor:
        buffer = editor.open(evals_path, "\ufeff" + text)
        editor.apply((await buffer.action(0, "Add a case")).edit)
        editor.apply((await buffer.action(0, "Remove the byte")).edit)
        assert [case["id"] for case in json.loads(buffer.text)["evals"]] == [1, 2]


async def test_missing_files_are_created_inside_the_repository_only(skill, evals_path, tmp_path):
    (skill.parent / ".git").mkdir()
    (skill / "out").symlink_to(tmp_path)
    async with start_editor() as editor:
        suite = editor.open(evals_path)
        for path in ("../../x.txt", "out/x.txt", "../.git/x", "evals/*.csv", "SKILL.md/x", "a/"):
            suite.type(EVALS.replace("evals/name.txt", path))
            assert not await suite.action(6, "Create"), path
        suite.type(EVALS.replace("name.txt", "files/a.csv"))
        editor.apply((await suite.action(6, "Create `evals/files/a.csv`")).edit)
        assert await suite.diagnostics() == []

        links = "See [it](notes/a%20b.md#top).\n\nSee [that](../../x.md).\n\nRun `scripts/go.py`.\n"
        (skill / "scripts").mkdir()
        page = editor.open(skill / "SKILL.md", SKILL + links)
        assert not await page.action(7, "Create")
        for line in (5, 9):
            editor.apply((await page.action(line, "Create")).edit)
    assert all(
        (skill / p).is_file() for p in ("evals/files/a.csv", "notes/a b.md", "scripts/go.py")
    )


async def test_a_task_gets_its_siblings(tmp_path):
    path = tmp_path / "task.toml"
    path.write_text("[agent]\ntimeout_sec = 60\n")
    async with start_editor() as editor:
        buffer = editor.open(path)
        while fix := await buffer.action(0, "Create"):
            editor.apply(fix.edit)
        assert await buffer.diagnostics() == []
    assert "reward.txt" in (tmp_path / "tests" / "test.sh").read_text()
    assert (tmp_path / "environment" / "Dockerfile").is_file()


async def test_a_missing_step_gets_its_own_instruction(tmp_path):
    path = tmp_path / "task.toml"
    path.write_text('steps = [{ name = "build" }]\n[agent]\ntimeout_sec = 60\n')
    async with start_editor() as editor:
        buffer = editor.open(path)
        while fix := await buffer.action(0, "Create"):
            editor.apply(fix.edit)
        assert await buffer.diagnostics() == []
    assert list(tmp_path.rglob("instruction.md")) == [tmp_path / "steps/build/instruction.md"]


async def test_evals_are_scaffolded_once_and_grow_without_findings(skill, evals_path):
    evals_path.unlink()
    async with start_editor() as editor:
        page = editor.open(skill / "SKILL.md")
        editor.apply((await page.action(0, "Create `evals/")).edit)
        assert not await page.action(0, "Create")
        suite = editor.open(evals_path)
        for _ in range(2):
            editor.apply((await suite.action(0, "Add a case")).edit)
        assert await suite.diagnostics() == []
    written = json.loads(evals_path.read_text())
    assert [case["id"] for case in written["evals"]] == ["first-case", "case-2", "case-3"]


def with_new_case(text):
    (start, end), written = add_case(read_evals(text), text)
    return text[:start] + written + text[end:]


@pytest.mark.parametrize(("indent", "newline"), [(2, "\n"), (4, "\r\n"), ("\t", "\n"), (None, "")])
@pytest.mark.parametrize(
    ("case", "new_id"),
    [
        ({"id": 7, "prompt": "a", "expected_output": "b", "expectations": ["c"]}, 8),
        ({"id": "t-09", "question": "a", "assertions": [{"text": "c"}]}, "t-10"),
        ({"query": "a", "expected_behavior": ["c"]}, None),
    ],
)
def test_a_new_case_is_written_like_the_others(case, new_id, indent, newline):
    def write(value):
        return json.dumps(value, indent=indent).replace("\n", newline)

    text = with_new_case(write({"cases": [case]}))
    _, new = json.loads(text)["cases"]
    assert text == write({"cases": [case, new]})
    assert (list(new), new.get("id")) == (list(case), new_id)
    assert type(list(new.values())[-1][0]) is type(list(case.values())[-1][0])


def test_an_empty_list_takes_a_case_and_a_broken_one_does_not():
    text = with_new_case('{\n    "evals": []\n}')
    assert text == json.dumps(json.loads(text), indent=4)
    assert len(read_evals(text).cases) == 1
    assert add_case(read_evals(EVALS[:-9]), EVALS[:-9]) is None
