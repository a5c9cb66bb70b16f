"""The editor shows the last thing really measured, what with, and how complete it is."""

import json
import shutil
from contextlib import asynccontextmanager
from itertools import count

from tests.grading.test_comparisons import THREE, reader
from tests.server.lsp.test_runs import EVAL, settings
from tests.support.behaviours import verdicts
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, http_error, say, stall
from tests.support.runs import SAYS_QUINCE, case, make_skill

CLAIM = "Names a fruit"


def judged(request):
    return verdicts(True) if request.is_judge else reader(request)


def down(when=lambda _: True, status=400, otherwise=judged):
    return lambda r: http_error(status, message="Down") if when(r) else otherwise(r)


class Desk:
    """An open file, and a model whose behaviour each click chooses."""

    def __init__(self, editor, path):
        self.editor, self.buffer = editor, editor.open(path)

    def start(self, command, case=None, model=judged):
        self.model = model
        return self.editor.execute(f"skilldesk.{command}", {"uri": self.buffer.uri, "case": case})

    async def offers(self, command, case=None):
        return bool(await self.buffer.lens(f"skilldesk.{command}", case))

    async def shown(self):
        hints = [hint.label for hint in await self.buffer.hints()]
        said = [each.message for each in await self.buffer.diagnostics(EVAL)]
        return await self.buffer.summaries(), hints, said


@asynccontextmanager
async def desk_at(path, **more):
    with ModelServer(lambda request: desk.model(request)) as model:
        async with start_editor(options=settings(model) | more) as editor:
            desk = Desk(editor, path)
            yield desk


async def test_an_outage_leaves_the_last_verdicts(tmp_path):
    cases = (case(SAYS_QUINCE, CLAIM, id=name, prompt=name) for name in "ab")
    skill = make_skill(tmp_path, *cases)
    path = skill / "evals" / "evals.json"
    async with desk_at(path) as desk:
        await desk.start("compare")
        lenses, hints, _ = await desk.shown()
        assert lenses[0].startswith("4/4 passed · delta +50%")
        older = [f"{each} · older" for each in lenses], [f"{each} · older" for each in hints]

        for outage in (down(), down(status=401), down(lambda request: request.is_judge)):
            assert (await desk.start("run", model=outage))["exitCode"] == 3
            *shown, [said] = await desk.shown()
            assert tuple(shown) == older
            assert said.startswith("The newest run could not find out, so older results stay here")

        await desk.start("run", model=down(lambda request: request.prompt == "b"))
        lenses, _, [said] = await desk.shown()
        assert lenses[1:] == ["2/2 passed", older[0][2]]
        assert lenses[0].startswith("1 of 2 trials · 4/4 passed") and "partly older" in lenses[0]

        # What did change is not hidden behind an older pass.
        await desk.start("run", "a", down(lambda r: r.is_judge, otherwise=lambda _: say("pear")))
        shown = _, hints, said = await desk.shown()
        assert [(hint[0], "older" in hint) for hint in hints[:2]] == [("✗", False), ("✓", True)]
        assert sum(each.startswith("Failed") for each in said) == 1
        assert not any(each.startswith("Could not") for each in said)

    async with desk_at(path) as desk:
        assert await desk.shown() == shown
        shutil.rmtree(skill / "evals-runs")
        desk.editor.report_changed(skill / "evals-runs")
        assert await desk.shown() == ([], [], []) and not await desk.offers("resume")


async def test_a_cancelled_run_says_how_far_it_got_and_can_go_on_unless_edited(tmp_path):
    skill = make_skill(tmp_path, *THREE, case(SAYS_QUINCE, id="d"), case(SAYS_QUINCE, id="last"))
    asked = count()
    async with desk_at(skill / "evals" / "evals.json", trials=3) as desk:
        running = desk.start("run", model=lambda _: say("quince") if next(asked) < 4 else stall())

        async def is_partial():
            return str(await desk.buffer.summaries()).startswith("['4 of 15 trials · 4/4 passed")

        await until(is_partial)
        await desk.start("cancel")
        [folder] = (await running)["runs"]
        await desk.start("run", "a")
        lenses, hints, _ = await desk.shown()
        assert lenses[0].startswith("4 of 15 trials") and lenses[1].startswith("3/3 passed")
        assert " of 3 trials" in lenses[2] and hints[1].endswith("partial")

        page = desk.editor.open(skill / "SKILL.md")
        suite = json.loads(desk.buffer.text)
        suite["evals"][-1]["prompt"] = "No trial of this case has ended."
        for buffer, text in (
            (page, page.text + "More.\n"),
            (desk.buffer, json.dumps(suite)),
            (desk.buffer, json.dumps({"evals": THREE})),
        ):
            before = buffer.text
            buffer.type(text)
            assert not await desk.offers("resume")
            buffer.type(before)
            assert await desk.offers("resume")

        ending = await desk.start("resume")
        assert (ending["exitCode"], ending["runs"]) == (0, [folder])
        assert (await desk.shown())[0][0].startswith("15/15") and not await desk.offers("resume")


async def test_a_trigger_file_keeps_its_verdicts_and_resumes_only_the_same_skill(tmp_path):
    queries = json.dumps([{"query": "Name a fruit", "should_trigger": True}])
    skill = make_skill(tmp_path, *THREE, files={"evals/trigger-eval.json": queries})
    async with desk_at(skill / "evals" / "trigger-eval.json") as desk:
        await desk.start("triggers")
        [hint] = (await desk.shown())[1]
        await desk.start("triggers", model=down())
        _, hints, said = await desk.shown()
        assert (hints, len(said), await desk.offers("resume")) == ([f"{hint} · older"], 1, True)

        desk.editor.open(skill / "SKILL.md").replace("quince", "pear")
        assert (await desk.shown())[1] == hints and not await desk.offers("resume")
        desk.buffer.replace("true", "false")
        assert await desk.shown() == ([], [], [])


async def test_unlike_results_are_labelled_and_a_single_comparison_can_go_on(tmp_path):
    skill = make_skill(tmp_path, *(case(SAYS_QUINCE, CLAIM, id=name) for name in "abc"))
    async with desk_at(skill / "evals" / "evals.json") as desk:
        await desk.start("run")
        desk.editor.push_settings({"skilldesk": {"judgeModel": "claude-haiku-4-5"}})
        await desk.start("run", "b")
        desk.editor.push_settings({"skilldesk": {"model": "claude-haiku-4-5"}})
        await desk.start("compare", "c")
        whole, a, b, c = await desk.buffer.summaries(without="")
        assert a == "2/2 passed · by claude-sonnet-5-5 · judge: claude-sonnet-5-5"
        assert b == "2/2 passed · by claude-sonnet-5-5 · judge: claude-haiku-4-5"
        assert c == "2/2 passed · delta +50% (inconclusive) · by claude-haiku-4-5"
        assert whole.count("2/2 passed · 1 of 3 cases run") == 3
        assert "by claude-haiku-4-5" in (await desk.buffer.hints())[-1].tooltip

        assert not await desk.offers("keepGoing", "a")
        await desk.editor.click(await desk.buffer.lens("skilldesk.keepGoing", "c"))
        assert "better on this case" in (await desk.buffer.summaries())[-1]
