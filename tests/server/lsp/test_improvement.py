"""Improve in the editor: nothing is written without consent, or over newer text."""

import json
from pathlib import Path

from lsprotocol import types
from pygls.uris import to_fs_path

from tests.server.lsp.test_runs import settings
from tests.server.lsp.test_sections import titles
from tests.server.test_improve_command import GOOD, chooser, fruit, worker
from tests.support.lsp import capable, start_editor, until
from tests.support.model_server import ModelServer

IMPROVE, APPLY = "skilldesk.improve", "skilldesk.apply"


def answering(editor, *answers):
    """Returns the questions that were asked and the edits that were applied, as they come."""
    asked, edits, answers = [], [], list(answers)

    def choose(params):
        asked.append(params)
        answer = answers.pop(0) if answers else None
        return next((each for each in params.actions if each.title == answer), None)

    def apply(params):
        editor.apply(params.edit)
        edits.append(params.edit)
        return types.ApplyWorkspaceEditResult(True)

    editor.client.protocol.fm.add_builtin_feature(types.WINDOW_SHOW_MESSAGE_REQUEST, choose)
    editor.client.protocol.fm.add_builtin_feature(types.WORKSPACE_APPLY_EDIT, apply)
    return asked, edits


def variant(skill, old, new):
    (skill.parent / "other.md").write_text((skill / "SKILL.md").read_text().replace(old, new))
    return {"candidate": ["../other.md"], "maxTrials": 24}


async def test_the_edit_waits_for_consent_and_for_the_text_that_was_tested(tmp_path):
    skill = fruit(tmp_path / "my skílls")
    path = skill / "SKILL.md"
    path.write_text(old := path.read_text().replace("Answer.", "🍐 Answer. 🍐"))
    own = variant(skill, "Answer.", GOOD)
    with ModelServer(worker) as model:
        async with start_editor(options=settings(model) | own) as editor:
            page = editor.open(path)
            asked, edits = answering(editor, "Preview")
            assert (await editor.click(await page.lens(IMPROVE)))["exitCode"] == 0
            await until(lambda: len(asked) == 2)
            assert "A better body is confirmed" in asked[0].message
            [shown] = editor.client.shown_documents
            assert f"-🍐 Answer. 🍐\n+🍐 {GOOD} 🍐\n" in Path(to_fs_path(shown.uri)).read_text()
            assert not edits and path.read_text() == old

    async with start_editor(capable()) as editor:  # After a restart, and with no model.
        page = editor.open(path, old := old.replace("\n", "\r\n"))
        asked, edits = answering(editor)
        lens = await page.lens(APPLY)
        page.replace("Answer.", "Answer, unsaved.")
        assert await editor.click(lens) == {"applied": False} and not edits
        assert "has changed since" in editor.messages[-1] and not await page.lens(APPLY)
        assert await editor.click(await page.lens("skilldesk.preview")) and not asked
        assert sum("has changed since" in each for each in editor.messages) == 2

        page.type(old)
        version = page.version
        assert await editor.click(lens) == {"applied": True}
        [[change]] = [edit.document_changes for edit in edits]
        assert change.text_document.version == version
        assert page.text == old.replace("Answer.", GOOD)
        assert any(title.endswith("· applied") for title in await titles(page))


async def test_a_trigger_file_improves_the_description_of_a_skill_that_is_not_open(tmp_path):
    queries = [{"query": f"Quince {n}", "should_trigger": True} for n in range(3)]
    queries += [{"query": f"Taxes {n}", "should_trigger": False} for n in range(3)]
    skill = fruit(tmp_path, files={"evals/triggers.json": json.dumps(queries)})
    own = variant(skill, "Names a fruit.", "Names a Quince.") | {"maxTrials": 48}
    with ModelServer(chooser) as model:
        async with start_editor(options=settings(model) | own) as editor:
            buffer = editor.open(skill / "evals/triggers.json")
            _, edits = answering(editor, "Apply")
            assert "Improve description" in await titles(buffer)
            ending = await editor.execute(IMPROVE, {"uri": buffer.uri})
            assert "A better description is confirmed" in ending["message"]
            await until(lambda: edits)
            assert "description: Names a Quince." in (skill / "SKILL.md").read_text()
