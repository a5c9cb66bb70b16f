"""Ablations in the editor, with real runs."""

import json
import threading

import pytest
from lsprotocol import types

from skilldesk_schemas.formats.skill import read_skill
from skilldesk_schemas.syntax.lines import LineIndex
from skilldesk_server.lsp.results.anchors import anchor
from tests.server.lsp.test_runs import labels, settings
from tests.support.lsp import capabilities, start_editor, until
from tests.support.model_server import ModelServer, call, http_error, say, stall
from tests.support.runs import SAYS_QUINCE, case, make_skill

ABLATE, RESUME = "skilldesk.ablate", "skilldesk.resume"
BODY = "# Fruit\n\n## The [name]\n\nBe exact.\n\n## Manners\n\nBe kind."
TRIALS = 40


def worker(request):
    if request.turn == 0:
        return call("read", path="/skills/fruit/SKILL.md")
    return say("quince" if "Be exact." in str(request.tool_results) else "pear")


def fruit(parent):
    cases = (case(SAYS_QUINCE, id=name, prompt=f"Do {name}.") for name in "ab")
    return make_skill(parent / "my skílls (1)", *cases, body=BODY)


@pytest.fixture
def ablated(skilldesk, tmp_path):
    skill = fruit(tmp_path)
    ran = skilldesk("ablate", skill, "--sandbox=files", f"--max-trials={TRIALS}", model=worker)
    assert ran.code == 0, ran.out + ran.err
    return skill


async def titles(buffer):
    return [lens.command.title for lens in await buffer.lenses()]


async def hover(buffer, text):
    params = types.HoverParams(buffer.id, buffer.position_of(text))
    found = await buffer.editor.client.text_document_hover_async(params)
    return found.contents.value if found else ""


async def leads_to(buffer, text):
    params = types.DefinitionParams(buffer.id, buffer.position_of(text))
    found = await buffer.editor.client.text_document_definition_async(params)
    return [(each.uri, each.range.start.line) for each in found or ()]


async def is_stale(buffer, stale=True):
    async def probe():
        return {label.endswith("stale") for label in (await labels(buffer)).values()} == {stale}

    return await until(probe)


async def test_a_terminals_ablation_shows_at_each_heading_and_leads_both_ways(ablated):
    async with start_editor(capabilities()) as editor:
        page, suite = editor.open(ablated / "SKILL.md"), editor.open(ablated / "evals/evals.json")
        name, manners = page.line_of("## The"), page.line_of("## Manners")
        shown = await labels(page)
        assert shown.keys() == {name, manners} and not await suite.hints()
        assert shown[name].startswith("7 tokens · +100 points (") and "points" not in shown[manners]
        assert {"Ablate", "Improve", "Of 2 sections, 1 helps"} <= set(await titles(page))

        first = suite.line_of('"type"') - 1
        assert f"(<{suite.uri}#L{first + 1}>) (case a)" in await hover(page, "The [name]")
        assert (suite.uri, first) in await leads_to(page, "The [name]")
        assert "depend on it" not in await hover(page, "Manners")
        back = rf"Depends on the section [The \[name\]](<{page.uri}#L{name + 1}>): +100 points"
        assert back in await hover(suite, '"pattern"')

        written = page.text
        page.replace("# Fruit\n", "# Fruit\n\nNew.\n")
        page.replace("## Manners", "## Tone")
        assert await is_stale(page) and (await labels(page)).keys() == {name + 2, manners + 2}
        assert await leads_to(suite, '"pattern"') == [(page.uri, name + 2)]
        assert "Stale: skill changed" in await hover(suite, '"pattern"')
        page.type(written.replace("\n", "\r\n"))
        assert await is_stale(page, False) and await labels(page) == shown

        cases = json.loads(suite.text)
        suite.type(json.dumps(cases | {"evals": cases["evals"][::-1]}, indent=2))
        assert "(case a)" in await hover(page, "The [name]") and await labels(page) == shown
        suite.replace("Do a.", "Do more.")
        assert await is_stale(page) and "Stale: case changed" in await hover(page, "Manners")
        suite.close()
        assert await is_stale(page, False)

        report = await editor.click(await page.lens("skilldesk.report"))
        assert "/ablations/" in report["uri"]


async def test_a_cut_is_tried_and_an_outage_leaves_the_last_ablation(ablated):
    answers = [worker]
    with ModelServer(lambda request: answers[-1](request)) as model:
        async with start_editor(options=settings(model) | {"maxTrials": 16}) as editor:
            page = editor.open(ablated / "SKILL.md")
            action = await page.action(page.line_of("## The"), "Try without this section")
            ending = await editor.execute(action.command, *action.arguments)
            assert ending["exitCode"] == 0 and "saves about 7 tokens" in ending["message"]
            hints = [hint.label for hint in await page.hints()]
            assert len(hints) == 3 and hints[1] == "without it: worse by 100 points"

            answers.append(lambda _: http_error(400))
            editor.push_settings({"skilldesk": {"attach": "inline"}})
            assert (await editor.execute(ABLATE, {"uri": page.uri}))["exitCode"] == 3
            assert [hint.label for hint in await page.hints()] == hints
            assert "# Fruit" in model.requests[-1].system + model.requests[-1].prompt


async def test_the_cost_comes_first_and_a_cancelled_ablation_resumes(tmp_path):
    skill, is_held = fruit(tmp_path), threading.Event()
    is_held.set()

    def held(request):
        return stall() if is_held.is_set() and len(model.requests) > 8 else worker(request)

    with ModelServer(held) as model:
        async with start_editor(options=settings(model) | {"maxTrials": 16}) as editor:
            page, suite = editor.open(skill / "SKILL.md"), editor.open(skill / "evals/evals.json")
            running = editor.click(await suite.lens(ABLATE))
            await until(lambda: len(model.requests) > 8)
            await until(lambda: any("2 cases, up to 16 trials" in m for m in editor.messages))
            assert (await editor.execute(ABLATE, {"uri": page.uri}))["exitCode"] == 2
            assert not await suite.lens("skilldesk.cancel", "a")
            await editor.click(await suite.lens("skilldesk.cancel"))
            cancelled = await running
            assert cancelled["exitCode"] == 130 and not await page.hints()
            assert "Resume ablation" in await titles(page)

            page.replace("kind", "rude")
            assert not await page.lens(RESUME)
            page.replace("rude", "kind")
            is_held.clear()
            ending = await editor.execute(RESUME, {"uri": suite.uri})
            assert (ending["exitCode"], ending["runs"]) == (0, cancelled["runs"])
            assert len(await page.hints()) == 2 and not await page.lens(RESUME)
            assert not await suite.hints()


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("## A\none\n## A\ntwo\n", [0, 2]),
        ("## A\ntwo\n## A\none\n", [2, 0]),
        ("## A\ntwo\n", [None, 0]),
        ("## A\nedited\n\n## A\n\ntwo\n", [0, 3]),
        ("## B\none\n```\n## A\n```\n", [0, None]),
    ],
)
def test_of_two_headings_alike_each_keeps_its_result(body, lines):
    index = LineIndex(text := f"---\nname: a\n---\n{body}")
    found = anchor(["## A\none\n", "## A\ntwo\n"], read_skill(text), index)
    assert [span and index.position(span.start)[0] - 3 for span in found] == lines
