"""Drafting from the editor, with a real runner."""

import shutil
import threading

from tests.server.lsp.test_runs import settings
from tests.server.test_draft_command import WHOLE
from tests.support.lsp import capable, start_editor, until
from tests.support.model_server import ModelServer, say
from tests.support.runs import case, make_skill


async def test_a_heading_gets_cases_unless_the_suite_has_unsaved_changes(tmp_path):
    skill = make_skill(tmp_path, case("Is mine"), body="## Fruit\nQuince.\n\n## Tone\nBe brief.")
    path, may_answer = skill / "evals" / "evals.json", threading.Event()
    saved = path.read_text()
    with ModelServer(lambda _: may_answer.wait(120) and say(WHOLE)) as model:
        async with start_editor(capable(), options=settings(model)) as editor:
            text, suite = editor.open(skill / "SKILL.md"), editor.open(path)
            assert await text.action(text.line_of("Be brief"), "Draft") is None
            action, *_ = await text.actions(text.line_of("## Tone"))
            assert action.title == "Draft cases for this section"

            def draft():
                return editor.execute(action.command, *action.arguments)

            running = draft()
            await until(lambda: model.requests)
            suite.replace("Is mine", "Is ours")
            await suite.lenses()  # The server has passed the edit on by now.
            may_answer.set()
            stopped = await running
            assert stopped["exitCode"] == 3 and "unsaved changes" in stopped["message"]
            assert (await draft())["exitCode"] == 2 and path.read_text() == saved

            suite.type(saved)
            ending = await draft()
            assert ending["exitCode"] == 0 and "Added 1 case" in ending["message"]
            assert len(model.requests) == 1 and "<sections>\nTone\n" in model.requests[0].prompt
            [shown] = await until(lambda: editor.client.shown_documents)
            assert shown.uri == suite.uri
            assert '"basket"' in path.read_text().splitlines()[shown.selection.start.line + 1]
            suite.type(path.read_text())
            assert [each.code for each in await suite.diagnostics()] == ["unreviewed-draft"]


async def test_a_skill_with_no_evals_has_a_lens_that_drafts_them_and_states_the_cost(tmp_path):
    skill, may_answer = make_skill(tmp_path), threading.Event()
    shutil.rmtree(skill / "evals")
    with ModelServer(lambda _: may_answer.wait(120) and say(WHOLE)) as model:
        async with start_editor(capable(), options=settings(model)) as editor:
            page = editor.open(skill / "SKILL.md")
            [lens] = await page.lenses()
            running = editor.click(lens)
            await until(lambda: any("costs about" in each for each in editor.messages))
            assert await page.lens("skilldesk.cancel")
            may_answer.set()
            assert (await running)["exitCode"] == 0
            assert await page.lens("skilldesk.compare") and not await page.lens("skilldesk.draft")
