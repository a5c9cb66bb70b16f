"""Comparing in rounds from the editor, with real runs."""

from tests.grading.test_comparisons import THREE, reader
from tests.grading.test_finishing import UP
from tests.server.lsp.test_runs import settings
from tests.support.behaviours import scripted
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, http_error, say
from tests.support.runs import SAYS_QUINCE, case, make_skill

KEEP_GOING = "skilldesk.keepGoing"


async def offers(buffer):
    return [lens.command.command for lens in await buffer.lenses()].count(KEEP_GOING)


async def test_keep_going_decides_a_comparison_that_is_current(tmp_path):
    skill = make_skill(tmp_path, *THREE)
    with ModelServer(reader) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(skill / "evals" / "evals.json")
            first = await editor.click(await buffer.lens("skilldesk.compare"))
            assert "inconclusive" in first["message"] and await offers(buffer) == 1

            text = editor.open(skill / "SKILL.md")
            text.replace("nothing else", "no more")

            async def is_stale():
                return "stale" in (await buffer.summaries())[0]

            await until(is_stale)
            assert not await offers(buffer)
            assert (await editor.execute(KEEP_GOING, {"uri": buffer.uri}))["exitCode"] == 2
            text.replace("no more", "nothing else")

            ending = await editor.click(await buffer.lens(KEEP_GOING))
            assert (ending["exitCode"], ending["runs"]) == (0, first["runs"])
            assert "9/9 passed" in ending["message"] and "better" in (await buffer.summaries())[0]
            assert not {KEEP_GOING, "skilldesk.resume"} & {
                lens.command.command for lens in await buffer.lenses()
            }


async def test_the_setting_and_a_comparison_that_more_rounds_would_not_decide(tmp_path):
    skill = make_skill(tmp_path, *THREE, body="Say pear.")
    with ModelServer(reader) as model:
        async with start_editor(options=settings(model), section={"untilDecided": True}) as editor:
            buffer = editor.open(skill / "evals" / "evals.json")
            ending = await editor.click(await buffer.lens("skilldesk.compare"))
            assert "0/12 passed" in ending["message"] and not await offers(buffer)
            ending = await editor.click(await buffer.lens("skilldesk.run"))
            assert ending["message"] == "fruit: 0/3 passed."


async def test_resume_asks_only_the_judge_after_its_outage(tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE, "Is ripe"))
    no_quota = scripted(say("quince"), judge=lambda _: http_error(402))
    with ModelServer(no_quota) as model:
        async with start_editor(options=settings(model)) as editor:
            buffer = editor.open(skill / "evals" / "evals.json")
            first = await editor.click(await buffer.lens("skilldesk.run"))
            model.behaviour, asked = UP, len(model.requests)
            ending = await editor.click(await buffer.lens("skilldesk.resume"))
            assert (first["exitCode"], ending["exitCode"], ending["runs"]) == (3, 0, first["runs"])
            assert [each.is_judge for each in model.requests[asked:]] == [True]
            assert "skilldesk.resume" not in {
                each.command.command for each in await buffer.lenses()
            }
