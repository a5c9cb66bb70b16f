"""docs/tutorial.md in VS Code, from an empty folder. No edit is ever saved."""

import json

from playwright.sync_api import expect

from tests.editors.test_vscode import set_api_key
from tests.editors.test_vscode_clients import agent_item, choose
from tests.editors.test_vscode_providers import asks
from tests.editors.vscode import vscode
from tests.support.model_server import ModelServer
from tests.support.runs import wait_until
from tests.support.tutorial import TEXT, Edit, list_maker, steps

HINT = "✓ 5/5 · without ✗ 0/5"


def test_from_an_empty_folder_to_a_verdict(vsix, tmp_path):
    mistake, assertion, heading = (step for step in steps() if isinstance(step, Edit))
    skill = tmp_path / "empty" / "checklist"
    skill.parent.mkdir()
    with ModelServer(list_maker) as model:
        settings = {"skilldesk.baseUrl": model.url, "skilldesk.untilDecided": True}
        with vscode(vsix, tmp_path / "profile", skill.parent, settings=settings) as code:
            code.command("Skilldesk: New Skill")
            expect(code.picker.locator(".quick-input-title")).to_contain_text("New Skill")
            code.picker.locator(".quick-input-box input").fill("checklist")
            code.page.keyboard.press("Enter")
            expect(code.line("name: checklist")).to_be_visible()

            type_in(code, skill, mistake)
            expect(code.errors).to_have_count(1)
            code.go_to(3, mistake.new.rindex(":") + 1)
            code.quick_fix("quote")
            expect(code.errors).to_have_count(0)

            choose_agent(code, "Replay")
            code.open(skill / "evals/evals.json")
            code.click_lens("Run")
            expect(code.line("Open items")).to_contain_text("✓ passed")

            type_in(code, skill, assertion)
            expect(code.line("Open items")).to_contain_text("stale")
            code.click_lens("Run")
            expect(code.line("# To do")).to_contain_text("✗ failed")
            expect(code.lenses("Open failure")).to_be_visible()

            type_in(code, skill, heading)
            code.open(skill / "evals/evals.json")
            expect(code.line("# To do")).to_contain_text("stale")
            assert not model.requests

            choose_agent(code, "Built-in agent")
            set_api_key(code)
            wait_until(lambda: asks(code, model), "the restarted server to take a click")
            expect(code.line("# To do")).to_contain_text(HINT)
            expect(code.lenses("better").first).to_be_visible()

    assert HINT in TEXT
    [stored] = skill.glob("evals-runs/*/benchmark.json")
    assert json.loads(stored.read_text())["summary"]["on_these_cases"]["verdict"] == "better"


def type_in(code, skill, edit):
    """Replaces one line, as a paste does."""
    path = skill / edit.path
    code.open(path)
    code.go_to(path.read_text().splitlines(keepends=True).index(edit.old) + 1)
    code.page.keyboard.press("Shift+ArrowDown")
    code.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    code.page.evaluate("text => navigator.clipboard.writeText(text)", edit.new)
    code.page.keyboard.press("Control+v")
    expect(code.line(edit.new.splitlines()[-1].strip())).to_have_count(1)


def choose_agent(code, label):
    code.command("Skilldesk: Choose Agent")
    choose(code, label)
    expect(agent_item(code)).to_contain_text(label)
