"""An author with agent clients and no Anthropic key. One test, since VS Code is slow to start."""

import json
import re
import threading

from playwright.sync_api import expect

from tests.editors.vscode import vscode
from tests.server.lsp.test_clients import obedient
from tests.server.lsp.test_faults import descendants, read
from tests.support.model_server import KEYS, ModelServer, call
from tests.support.runs import SAYS_QUINCE, case, make_skill, wait_until


def test_from_the_first_offer_to_a_cancelled_client(vsix, tmp_path, install_client):
    for agent in ("claude-code", "codex", "gemini"):
        install_client(agent)
    skill, profile = make_skill(tmp_path / "work", case(SAYS_QUINCE)), tmp_path / "profile"
    slow = threading.Event()

    def behaviour(request):
        return call("Bash", command="sleep 600") if slow.is_set() else obedient(request)

    def saved():
        settings = json.loads((profile / "data/Machine/settings.json").read_text())
        return [settings.get(f"skilldesk.{name}") for name in ("agent", "login")]

    with ModelServer(behaviour) as model:
        env = model.variables
        del env["ANTHROPIC_API_KEY"], env["GEMINI_API_KEY"]
        settings = {"skilldesk.baseUrl": model.url, "skilldesk.model": "gpt-5.5"}
        with vscode(vsix, profile, skill, settings=settings, env=env) as code:
            code.open(skill / "evals/evals.json")
            take_the_first_offer(code)
            assert saved() == ["codex", None]
            assert {request.provider for request in model.requests}.isdisjoint({"anthropic"})

            run_in_claude_code(code)
            assert saved() == ["claude-code", None]
            slow.set()
            cancel(code)

            pick(code, "Claude Code with your sign-in")
            expect(dialog(code)).to_contain_text(re.compile("weaker.*Anthropic's terms", re.S))
            press(dialog(code), "Cancel")
            pick(code, "Codex with your sign-in")
            assert saved() == ["claude-code", None]
            press(dialog(code), "Use My Sign-in")
            expect(agent_item(code)).to_have_text("Codex with your sign-in")
            wait_until(lambda: saved() == ["codex", True], "both settings to be saved")

            code.command("Skilldesk: Choose Agent")
            choose(code, "Gemini CLI")
            expect(agent_item(code)).to_have_text("Gemini CLI")
            wait_until(lambda: saved() == ["gemini", False], "both settings to be saved")
            code.command("Skilldesk: Set API Key")
            expect(code.picker).to_contain_text("API Key for Gemini")
    assert not (skill / ".vscode").exists()


def take_the_first_offer(code):
    expect(agent_item(code)).to_have_text("Built-in agent")
    code.click_lens("Run")
    offered = code.notifications.locator(".monaco-button")
    expect(offered).to_have_text(["Set API Key", "Use Claude Code", "Use Codex", "More…"])
    press(code.notifications, "Use Codex")
    press(dialog(code), "Use an API Key")
    press(dialog(code), "Clear the Base URL")  # It was Anthropic's.

    expect(code.lenses(re.compile(r"1/1 passed · by codex [\d.]+, gpt-5.5"))).to_have_count(2)
    expect(agent_item(code)).to_have_text("Codex")


def run_in_claude_code(code):
    agent_item(code).click()
    expect(code.picker.locator(".monaco-list-row")).to_have_count(7)
    choose(code, "Claude Code")
    expect(agent_item(code)).to_have_text("Claude Code")
    code.command("Skilldesk: Change Model or Sandbox")
    code.pick("Model", "Model")
    expect(code.picker).to_contain_text("Skilldesk: Model")
    code.picker.locator("input[type=text]").fill("claude-haiku-4-5")
    code.page.keyboard.press("Enter")
    code.command("Skilldesk: Set API Key")
    code.picker.locator("input[type=password]").fill(KEYS["anthropic"])
    code.page.keyboard.press("Enter")
    expect(code.notifications).to_contain_text("saved the API key for Anthropic")
    expect(agent_item(code)).to_be_visible()

    code.click_lens("Run")
    expect(code.lenses(re.compile(r"1/1 passed · by claude-code [\d.]+, "))).to_have_count(2)
    expect(code.line("✓ passed")).to_be_visible()


def cancel(code):
    def with_a_sleep():
        pids = descendants(code.pid)
        return any(read(pid, "cmdline") == "sleep\x00600\x00" for pid in pids) and pids

    code.click_lens("Run")
    boxes = [pid for pid in wait_until(with_a_sleep) if read(pid, "comm") == "bwrap\n"]
    started = {*boxes, *(pid for box in boxes for pid in descendants(box))}
    assert any("claude" in read(pid, "cmdline") for pid in started - set(boxes))
    code.click_lens("Cancel")

    expect(code.notifications).to_contain_text("Cancelled")
    wait_until(lambda: not any(read(pid, "cmdline") for pid in started), "the client to end")


def agent_item(code):
    return code.page.locator('[id="skilldesk.skilldesk.agent"]')


def dialog(code):
    return code.page.locator(".monaco-dialog-box")


def press(where, button):
    where.get_by_role("button", name=button, exact=True).click()


def choose(code, label):
    expect(code.picker).to_contain_text("Skilldesk: Agent")
    code.picker.locator(".label-name").get_by_text(label, exact=True).click()


def pick(code, label):
    agent_item(code).click()
    choose(code, label)
