"""The Test Explorer agrees with the editor, whatever becomes of a run."""

import json
import re
import shutil
import subprocess

from playwright.sync_api import expect

from tests.editors.test_vscode import set_api_key
from tests.editors.vscode import SKILLDESK, vscode
from tests.support.behaviours import greeter
from tests.support.model_server import ModelServer, http_error, stall
from tests.support.runs import KEY

QUERIES = [
    {"query": "Greet Ada", "should_trigger": True},
    {"query": "Sum a column", "should_trigger": False},  # The greeter always reads the skill.
]


def test_the_explorer_shows_what_is_stored(vsix, skill, tmp_path, monkeypatch):
    triggers = skill / "evals" / "triggers.json"
    triggers.write_text(json.dumps(QUERIES, indent=2))
    answer = [greeter]
    with ModelServer(lambda request: answer[0](request)) as model:
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        flags = ["--sandbox=files", f"--base-url={model.url}"]
        assert subprocess.run([SKILLDESK, "run", skill, *flags]).returncode == 1
        settings = {
            "skilldesk.baseUrl": model.url,
            "skilldesk.sandbox": "files",
            "skilldesk.trials": 1,
        }
        with vscode(vsix, tmp_path / "profile", skill.parent, settings=settings) as code:
            code.open(triggers)
            expect(code.lenses("Test").first).to_be_visible()
            code.command("Testing: Focus on Test Explorer View")
            # A terminal made this result before the window opened, and the file is closed.
            code.expand(code.test_row("hello-world", "failed"))
            code.expand(code.test_row("ada:", "failed"))

            click(code.test_row("ada:", "failed"), "Run Test")
            expect(code.notifications).to_contain_text("Set API Key")
            expect(code.test_row("greeting.txt", "passed")).to_be_visible()
            expect(code.test_row("", "errored")).to_have_count(0)
            set_api_key(code)

            run_one_query_and_then_the_other(code)

            answer[0] = lambda _: http_error(401)
            click(code.test_row("Greet Ada", "passed"), "Run Test")
            expect(code.test_row("Greet Ada", "passed")).to_contain_text("older")
            expect(code.lenses("Cancel")).to_have_count(0)

            answer[0] = lambda _: stall()
            click(code.test_row("triggers", "failed"), "Run Test")
            expect(code.page.locator(".test-explorer .codicon-loading").first).to_be_visible()
            code.command("Test: Cancel Test Run")
            expect(code.test_row("triggers", "failed")).to_be_visible()
            expect(code.test_row("Greet Ada", "passed")).to_be_visible()
            expect(code.test_row("Sum a column", "failed")).to_be_visible()
            expect(code.line("✓ triggered 1/1")).to_be_visible()

            click(code.test_row("farewell.txt", "failed"), "Open Trial")
            trial = code.page.frame_locator("iframe.webview").frame_locator("#active-frame")
            expect(trial.locator("body")).to_contain_text("farewell.txt")

            shutil.rmtree(skill / "evals-runs")
            expect(code.test_row("hello-world", "unset")).to_have_count(2)
            expect(code.editor).not_to_contain_text("triggered")


def run_one_query_and_then_the_other(code):
    code.expand(code.test_row("triggers", "unset"))
    click(code.test_row("Sum a column", "unset"), "Run Test")
    expect(code.test_row("Sum a column", "failed")).to_contain_text("✗ triggered 1/1")
    click(code.test_row("Greet Ada", "unset"), "Run Test")
    expect(code.test_row("Greet Ada", "passed")).to_be_visible()
    expect(code.lenses("Cancel")).to_have_count(0)
    expect(code.test_row("triggers", "failed")).to_contain_text("1/2 passed")


def click(row, button):
    row.hover()
    row.get_by_role("button", name=re.compile(f"^{button}")).first.click()
