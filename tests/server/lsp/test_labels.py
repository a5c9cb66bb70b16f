"""Overruling the judge through a real client."""

from pathlib import Path
from urllib.request import url2pathname

import pytest
from pygls.exceptions import JsonRpcException

from tests.server.lsp.test_explorer import Explorer
from tests.server.lsp.test_runs import settings
from tests.server.test_labels import FILE, FILES_ONLY, agent, harsh, stored
from tests.support.behaviours import in_order
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

WRONG, CHECK = "The judge is wrong", "skilldesk.checkLabels"


async def apply(editor, action):
    command = action if isinstance(action.command, str) else action.command
    return await editor.execute(command.command, *command.arguments)


async def problems(buffer):
    return [each.message for each in await buffer.diagnostics("skilldesk-eval")]


async def hints(buffer):
    labels = (hint.label for hint in await buffer.hints())
    return [each if isinstance(each, str) else "".join(p.value for p in each) for each in labels]


@pytest.fixture
def judged(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, "Names a fruit", "Is short"))
    run(skill, *FILES_ONLY, model=agent())
    return skill


@pytest.fixture
def flaky(run, tmp_path):
    skill, replies = make_skill(tmp_path, case("Is short")), in_order(say("quince"), say("pear"))
    run(
        skill,
        *FILES_ONLY,
        "--trials=2",
        "--concurrency=1",
        model=lambda r: (harsh if r.is_judge else replies)(r),
    )
    return skill


async def test_from_a_label_to_a_reworded_claim(judged):
    with ModelServer(harsh) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(judged / "evals/evals.json")
            line = buffer.line_of("Names a fruit")
            await buffer.hints()
            assert await buffer.action(buffer.line_of("pattern"), WRONG) is None
            assert await buffer.lens(CHECK) is None
            wrong = await buffer.action(line, WRONG)
            assert wrong.title == "The judge is wrong: this passes"
            await apply(editor, wrong)
            await apply(editor, await buffer.action(line + 1, WRONG))
            assert (await hints(buffer))[1:] == ["✗ failed · author: ✓", "✓ passed · author: ✗"]
            failure, overruled = await problems(buffer)
            assert failure.startswith("Failed: The judge failed it; the author says it passes.")
            assert overruled.startswith("The judge passed it; the author says it fails.")
            assert "the author says it passes" in str((await buffer.hints())[1].tooltip)
            assert "stale" not in str(await buffer.summaries())
            page = await apply(editor, await buffer.action(line, "Open the failing trial"))
            page = Path(url2pathname(page["uri"].removeprefix("file://")))
            assert "The author:</b> passed, which overrules" in page.read_text()
            assert "    The author: passed, which" in page.with_suffix(".txt").read_text()

            await apply(editor, await buffer.action(line + 1, "The judge is right"))
            assert (await hints(buffer))[2] == "✓ passed · author agrees"
            await apply(editor, await buffer.action(line + 1, "Remove the label"))
            assert len(stored(judged)["labels"]) == 1

            ending = await editor.click(await buffer.lens(CHECK))
            assert ending["exitCode"] == 1 and "disagrees with 1 of 1 label" in ending["message"]
            buffer.replace("Names a fruit", "Names a quince")  # Unsaved.
            assert (await editor.click(await buffer.lens(CHECK)))["exitCode"] == 0
            buffer.replace("Names a quince", "Names a fruit")

            (path := judged / "evals" / FILE).write_text("<<<<<<< HEAD\n")
            editor.report_changed(path)

            async def is_named():
                return f"{FILE} has a merge conflict at line 1" in str(await problems(buffer))

            await until(is_named)
            assert await apply(editor, wrong) is None
            assert (FILE in editor.messages[-1], path.read_text()) == (True, "<<<<<<< HEAD\n")


async def test_the_action_is_about_the_trial_that_the_problem_shows(flaky):
    async with start_editor() as editor:
        buffer = editor.open(flaky / "evals/evals.json")
        await buffer.hints()
        action = await buffer.action(buffer.line_of("Is short"), WRONG)
        assert action.title == "The judge is wrong: this passes in trial 2"
        which = {"uri": buffer.uri, "case": "a", "assertion": 0, "judge": "wrong"}
        await editor.execute("skilldesk.label", which | {"note": "[x](command:y)"})
        [label] = stored(flaky)["labels"]
        assert (label["trial"], label["note"]) == ("trial 2", "[x](command:y)")
        assert (await hints(buffer)) == ["✗ 1/2 flaky · 1 overruled"]
        [listed] = await Explorer(editor, flaky / "evals/evals.json").cases()
        assert "1 overruled" in str(listed) and "the author says it passes" in str(listed)
        for gone in ({"assertion": 5}, {"case": "b"}, {"trial": "file:///older"}):
            assert await editor.execute("skilldesk.label", which | gone) is None
        with pytest.raises(JsonRpcException, match="takes"):
            await editor.execute("skilldesk.label", which | {"judge": "maybe"})
        assert stored(flaky)["labels"] == [label]
