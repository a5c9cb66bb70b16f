"""Web tasks in an editor: real runs, in a real browser, on a site of a few pages."""

import json
import sys
import threading
from contextlib import asynccontextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.server.lsp.test_explorer import Explorer, states
from tests.support.lsp import start_editor, until
from tests.support.runs import write_files

AGENT = """
class Agent:
    def reset(self, task, recorder):
        pass

    def act(self, obs):
        return 'send_msg_to_user("Ann")'
"""
SKILL = "---\nname: blog\ndescription: Reads the blog. Use on the blog.\n---\nRead it.\n"


def task(task_id, path):
    return {
        "task_id": task_id,
        "intent": "Who wrote this?",
        "start_url": "__WORDPRESS__/",
        "eval": {
            "eval_types": ["string_match", "url_match"],
            "reference_answers": {"exact_match": "Ann"},
            "reference_url": f"__WORDPRESS__{path}",
        },
    }


def written(*tasks):
    return json.dumps(tasks, indent=2)


@pytest.fixture
def editing(tmp_path, monkeypatch, browser_python):
    pages = {"site/v1/index.html": "<p>By Ann", "site/v2/index.html": "<h1>By Ann"}
    write_files(tmp_path, {"mine.py": AGENT, "skills/blog/SKILL.md": SKILL, **pages})
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")

    @asynccontextmanager
    async def start():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "executable", str(browser_python))
            # No judge is needed, and if one is asked, it is this site that refuses.
            settings = {"agent": "mine:Agent", "baseUrl": address}
            async with start_editor(section=settings, root=tmp_path) as editor:
                yield editor

    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{site.server_port}"
        monkeypatch.setenv("WORDPRESS_V1", f"{address}/v1")
        monkeypatch.setenv("WORDPRESS_V2", f"{address}/v2")
        yield start
        site.shutdown()


async def hints(buffer):
    return {hint.position.line: hint.label for hint in await buffer.hints()}


async def test_run_one_task_then_edit_it_and_its_skill(tmp_path, editing):
    write_files(tmp_path, {"wordpress/tasks.json": written(task(4, "/about"), task(5, "/"))})
    path = tmp_path / "wordpress/tasks.json"
    async with editing() as editor:
        buffer, explorer = editor.open(path), Explorer(editor, path)
        assert [suite["label"] for suite in await explorer.ask("suites")] == ["wordpress: tasks"]
        ending = await editor.click(await buffer.lens("skilldesk.run", "4"))
        assert ending["exitCode"] == 1, ending
        answer, url = buffer.line_of("exact_match"), buffer.line_of("reference_url")
        assert {line: label[0] for line, label in (await hints(buffer)).items()} == {
            answer: "✓",
            url: "✗",
        }
        [failure] = await buffer.diagnostics("skilldesk-eval")
        assert failure.range.start.line == url
        assert "/v1/about" in failure.message
        ran, other = await explorer.cases()
        assert states([ran, other, *ran.children]) == ["failed", None, "passed", "failed"]
        assert [item.range.start.line for item in ran.children] == [answer, url]
        assert (await editor.click(await buffer.lens("skilldesk.trial", "4")))["uri"]
        assert "stale" not in str(await buffer.summaries())

        skill = editor.open(tmp_path / "skills/blog/SKILL.md")
        skill.replace("Read it", "Skim it")
        await until(partial(says, buffer, "stale: skill changed"))
        skill.close()
        buffer.replace("Who wrote", "Who edited")
        await until(partial(says, buffer, "stale: task changed"))
        assert ["stale" in label for label in (await hints(buffer)).values()] == [True, True]


async def says(buffer, words):
    return words in str(await buffer.summaries())


async def test_each_version_shows_its_own_share_of_all_conditions(tmp_path, editing):
    versions = {"wp/v1.json": written(task(0, "/")), "wp/v2.json": written(task(0, "/about"))}
    write_files(tmp_path, versions)
    async with editing() as editor:
        old, new = (editor.open(tmp_path / name) for name in versions)
        ending = await editor.click(await old.lens("skilldesk.robustness", "0"))
        assert ending["exitCode"] == 1, ending
        assert [label[0] for label in (await hints(old)).values()] == ["✓", "✓"]
        assert [label[0] for label in (await hints(new)).values()] == ["✓", "✗"]
        assert not await old.diagnostics("skilldesk-eval")
        assert "stale" not in str([await old.summaries(), await new.summaries()])
        [item] = await Explorer(editor, tmp_path / "wp/v2.json").cases()
        assert states(item.children) == ["passed", "failed"]


async def test_another_tools_tasks_get_nothing(tmp_path):
    files = {".vscode/tasks.json": '{"tasks": [],}', "admin/tasks.json": '[{"id": 1},]'}
    write_files(tmp_path, files)
    async with start_editor(root=tmp_path) as editor:
        for name in files:
            buffer = editor.open(tmp_path / name)
            assert not await buffer.lenses()
            assert not editor.problems(tmp_path / name)
        assert await Explorer(editor, tmp_path).ask("suites") == []
