"""The private messages behind the Test Explorer, with real runs."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

from tests.server.lsp.conftest import ABSENT, EXISTS, SKILL
from tests.server.lsp.test_runs import obedient, run_in_terminal, settings
from tests.support.behaviours import scripted
from tests.support.lsp import start_editor, until
from tests.support.model_server import ModelServer, call, http_error, say, stall

NOTIFICATIONS = ("suitesChanged", "testsChanged", "runStarted", "runOutput", "runEnded")


class Explorer:
    def __init__(self, editor, path):
        self.protocol, self.uri = editor.client.protocol, path.as_uri()
        self.heard = {name: [] for name in NOTIFICATIONS}
        for name, heard in self.heard.items():
            self.protocol.fm.add_builtin_feature(f"skilldesk/{name}", heard.append)

    async def ask(self, name, **params):
        return await self.protocol.send_request_async(
            f"skilldesk/{name}", {"uri": self.uri, **params}
        )

    async def cases(self):
        return (await self.ask("tests")).children

    async def run(self, *selectors, command="skilldesk.run"):
        return await self.ask("runTests", run="r", selectors=selectors, command=command)


def states(items):
    return [item.result.state if hasattr(item, "result") else None for item in items]


def content(uri):
    return Path(to_fs_path(uri)).read_text().strip()


def write_cases(path, *cases):
    path.write_text(json.dumps({"evals": [{"prompt": "Greet me", **case} for case in cases]}))


async def test_compare_a_file_that_is_not_open_and_find_its_artifacts(skill, evals_path):
    with ModelServer(obedient) as model:
        async with start_editor(section=settings(model), root=skill.parent) as editor:
            explorer = Explorer(editor, evals_path)
            [suite] = await explorer.ask("suites")
            assert suite == {"label": "greet", "uri": explorer.uri, "hasArms": True, "ran": False}
            assert await explorer.ask("artifacts", selector="1") is None
            assert (await explorer.run("1", command="skilldesk.compare")).error is None
            one, two = await explorer.cases()
            assert states([one, two]) == ["failed", None]
            assert states(one.children) == ["passed", "passed", "failed"]
            assert [item.range.start.line for item in one.children] == [8, 9, 10]
            assert "farewell.txt" in one.children[2].result.message
            assert {event.selector for event in explorer.heard["runOutput"]} == {None, "1"}
            found = await explorer.ask("artifacts", selector="1")
            sides = [(content(pair.left), content(pair.right)) for pair in found.diff]
            assert sides == [("Done", "Done"), ("Hi", "Ahoy")]
            assert found.outputs[0].label == "greeting.txt"
            assert [file.label for file in found.trace] == ["With the skill", "Without the skill"]


async def test_selected_cases_share_a_run_and_a_soft_miss_fails_no_case(skill, evals_path):
    soft = {"assertions": [EXISTS, ABSENT | {"severity": "warn"}]}
    write_cases(evals_path, soft, {"assertions": [EXISTS]}, {"assertions": [ABSENT]})
    with ModelServer(obedient) as model:
        async with start_editor(section=settings(model)) as editor:
            explorer = Explorer(editor, evals_path)
            await explorer.run("1", "3")
            cases = await explorer.cases()
            assert states(cases) == ["passed", None, "failed"]
            assert cases[0].children[1].result.soft
            assert len(list(skill.glob("evals-runs/*/run.json"))) == 1
            assert not any(explorer.heard.values())  # It never asked for the suites.


async def test_an_outage_is_errored_never_failed(evals_path):
    with ModelServer(lambda request: http_error(400)) as model:
        async with start_editor(section=settings(model)) as editor:
            explorer = Explorer(editor, evals_path)
            assert (await explorer.run("1")).error
            one, _ = await explorer.cases()
            assert states([one, *one.children]) == ["errored"] * 4
            assert one.result.message.startswith("Could not find out")


async def test_a_run_from_a_lens_is_announced_and_can_be_cancelled(evals_path):
    with ModelServer(lambda request: stall()) as model:
        async with start_editor(section=settings(model)) as editor:
            explorer, buffer = Explorer(editor, evals_path), editor.open(evals_path)
            await explorer.ask("suites")
            running = editor.click(await buffer.lens("skilldesk.run", "two"))
            await until(lambda: model.requests)
            [started] = explorer.heard["runStarted"]
            assert (started.title, started.selectors) == ("Run greet, case two", ["two"])
            await explorer.ask("cancelRun", run=started.run)
            assert (await running)["exitCode"] == 130
            [ended] = await until(lambda: explorer.heard["runEnded"])
            assert (ended.run, ended.error) == (started.run, None)


async def test_a_terminal_run_edits_and_deletion_reach_the_tree(skill, evals_path):
    with ModelServer(obedient) as model:
        async with start_editor(root=skill.parent) as editor:
            explorer = Explorer(editor, evals_path)
            await explorer.ask("suites")
            await asyncio.to_thread(run_in_terminal, evals_path, model)
            editor.report_changed(next(skill.rglob("grading.json")))
            await until(lambda: any(event.ran for event in explorer.heard["testsChanged"]))
            before, _ = await explorer.cases()
            assert (before.result.state, before.result.stale) == ("failed", False)

            body = editor.open(skill / "SKILL.md", SKILL + "Be brief.")
            assert (await explorer.cases())[0].result.stale
            body.close()

            buffer = editor.open(evals_path)
            buffer.replace('"assertions": [', '"assertions": ["Is polite",')
            after, _ = await explorer.cases()
            assert states(after.children) == [None, "passed", "passed", "failed"]
            assert [i.id for i in after.children[1:]] == [i.id for i in before.children]
            assert after.children[3].result.message == before.children[2].result.message
            buffer.close()

            shutil.rmtree(skill)
            editor.report_changed(skill)

            async def gone():
                return await explorer.ask("suites") == []

            await until(gone)
            assert await explorer.cases() == []


async def test_a_trigger_file_is_told_by_content_and_runs_its_queries(skill):
    path = skill / "evals" / "triggers.json"
    path.write_text(json.dumps({"should_trigger": ["Greet me"], "should_not_trigger": ["Sum it"]}))
    (skill / "triggers.json").write_text('{"cron": "daily"}')
    with ModelServer(obedient) as model:
        async with start_editor(section=settings(model), root=skill.parent) as editor:
            explorer, buffer = Explorer(editor, path), editor.open(path)
            editor.open(skill / "triggers.json")
            listed = {suite["label"]: suite["hasArms"] for suite in await explorer.ask("suites")}
            assert listed == {"greet": True, "greet: triggers": False}
            await explorer.run("2")
            assert states(await explorer.cases()) == [None, "failed"]
            await editor.click(await buffer.lens("skilldesk.triggers", "1"))
            one, two = await explorer.cases()
            assert (one.label, one.description) == ("1: Greet me", "✓ triggered 3/3")
            assert two.result.message == "This should not load the skill, and did in 3 of 3 trials"

            editor.open(skill / "SKILL.md", SKILL.replace("someone", "a person"))

            async def is_stale():
                return (await explorer.cases())[0].result.stale

            await until(is_stale)
            shutil.rmtree(skill / "evals-runs")
            editor.report_changed(skill / "evals-runs")

            async def is_bare():
                return states(await explorer.cases()) == [None, None]

            await until(is_bare)


async def test_a_run_that_is_cut_short_is_no_pass(evals_path):
    write_cases(evals_path, {"assertions": [EXISTS]}, {"prompt": "Wait", "assertions": [EXISTS]})
    with ModelServer(lambda r: stall() if "Wait" in r.prompt else obedient(r)) as model:
        async with start_editor(section=settings(model)) as editor:
            explorer = Explorer(editor, evals_path)
            running = asyncio.create_task(explorer.run())

            async def one_is_over():
                return states(await explorer.cases()) == ["passed", None]

            await until(one_is_over)
            assert (await explorer.cases())[1].running
            await explorer.ask("cancelRun", run="r")
            await running
            tests = await explorer.ask("tests")
            assert tests.cutShort
            assert tests.description.startswith("1 of 2 trials")


async def test_odd_ids_stay_distinct_and_other_files_are_refused(skill, evals_path):
    write_cases(evals_path, *({"id": id} for id in ("a", "a", "a#2", "", "\0")))
    async with start_editor() as editor:
        explorer = Explorer(editor, evals_path)
        ids = {case.id for case in await explorer.cases()}
        assert len(ids) == 5
        assert all(id and "\0" not in id for id in ids)
        with pytest.raises(JsonRpcInvalidParams, match=r"evals\.json"):
            await explorer.ask("tests", uri=(skill / "SKILL.md").as_uri())


async def test_a_models_words_make_no_link_in_progress_or_messages(evals_path):
    link = "[a](command:b)"
    with ModelServer(scripted(call("read", path=link), say("Done"))) as model:
        async with start_editor(section=settings(model)) as editor:
            for case in ("1", link):
                await editor.execute("skilldesk.run", {"uri": evals_path.as_uri(), "case": case})
            bars = editor.client.progress_reports.values()
            for shown in (str(list(bars)), str(editor.messages)):
                assert "command:b" in shown
                assert link not in shown
