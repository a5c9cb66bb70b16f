"""Choosing a provider, and giving it its key, in the packaged extension."""

import json

from playwright.sync_api import expect

from tests.editors.vscode import files_holding, vscode
from tests.support.behaviours import greeter
from tests.support.model_server import KEYS, ModelServer
from tests.support.runs import wait_until, write_files


def test_a_lens_runs_through_chat_completions(vsix, skill, tmp_path):
    with ModelServer(greeter) as model:
        settings = {
            "skilldesk.provider": "openai",
            "skilldesk.baseUrl": f"{model.url}/v1",
            "skilldesk.model": "gpt-5",
        }
        with vscode(vsix, tmp_path / "profile", skill.parent, settings=settings) as code:
            code.open(skill / "evals" / "evals.json")
            expect(code.lenses("Compare")).to_have_count(2)
            code.click_lens("Compare")
            expect(code.notifications).to_contain_text("OPENAI_API_KEY")
            code.notifications.get_by_role("button", name="Set API Key").click()
            expect(code.picker).to_contain_text("API Key for OpenAI")
            code.picker.locator("input[type=password]").fill(KEYS["openai"])
            code.page.keyboard.press("Enter")
            expect(code.notifications).to_contain_text("saved the API key for OpenAI")

            wait_until(lambda: asks(code, model), "the restarted server to take a click")
            expect(code.lenses("2/3 passed · delta +67%").last).to_be_visible()
            expect(code.lenses("Cancel")).to_have_count(0)
            expect(code.line("greeting.txt")).to_contain_text("✓ passed")
            expect(code.line("farewell.txt")).to_contain_text("✗ failed · without ✗")

    sent = {(r.provider, r.sent["model"], r.headers["authorization"]) for r in model.requests}
    assert sent == {("openai", "gpt-5", f"Bearer {KEYS['openai']}")}
    assert files_holding(tmp_path, KEYS["openai"]) == []


def asks(code, model):
    if not model.requests and not code.lenses("Cancel").count():
        code.click_lens("Compare")
        code.page.wait_for_timeout(1000)
    return model.requests


def test_only_the_users_model_setting_chooses_a_provider(vsix, skill, tmp_path):
    """There is no key, so nothing is sent, and the refusal tells which provider was chosen."""

    def set_in_workspace(**values):
        text = json.dumps({f"skilldesk.{key}": value for key, value in values.items()})
        write_files(skill.parent, {".vscode/settings.json": text})

    set_in_workspace(model="openai/first", maxCost=1)
    settings = {"skilldesk.model": "openai/users"}
    with vscode(vsix, tmp_path / "profile", skill.parent, settings=settings) as code:
        code.open(skill / "evals" / "evals.json")
        assert_refused(code, "openai/first", "The price of `openai/first` is unknown", "Max Cost")
        # The cap was set when the server started, and must not outlast its setting.
        set_in_workspace(model="openai/second")
        assert_refused(code, "openai/second", "ANTHROPIC_API_KEY")
        set_in_workspace()
        assert_refused(code, "openai/users", "OPENAI_API_KEY")


def assert_refused(code, model, reason, setting=None):
    expect(code.page.locator(".statusbar")).to_contain_text(model)
    code.click_lens("Compare")
    expect(code.notifications).to_contain_text(reason)
    expect(code.lenses("Cancel")).to_have_count(0)
    if setting:
        button = code.notifications.get_by_role("button", name=f"Open {setting} Setting")
        expect(button).to_be_visible()
    code.command("Notifications: Clear All Notifications")
