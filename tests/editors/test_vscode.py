"""One author's sitting with the packaged extension. One test, since VS Code is slow to start."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.editors.vscode import files_holding, vscode
from tests.server.lsp.test_tasks import make_task
from tests.support.behaviours import greeter
from tests.support.model_server import ModelServer, stall
from tests.support.runs import KEY, SAYS_QUINCE, case, make_skill, wait_until, write_files


@pytest.fixture
def workspace(skill, tmp_path):
    """The skill is in the second of two folders."""
    other = make_skill(tmp_path / "autre dépôt", case(SAYS_QUINCE)).parent
    path = tmp_path / "atelier d'été.code-workspace"
    path.write_text(json.dumps({"folders": [{"path": str(p)} for p in (other, skill.parent)]}))
    return path


def test_from_a_typo_to_a_cancelled_run(vsix, workspace, skill, tmp_path):
    stalled = threading.Event()

    def behaviour(request):
        if "slowly" not in request.prompt:
            return greeter(request)
        stalled.set()
        return stall()

    with ModelServer(behaviour) as model:
        settings = {"skilldesk.baseUrl": model.url, "skilldesk.sandbox": "bubblewrap"}
        with vscode(vsix, tmp_path / "profile", workspace, settings=settings) as code:
            set_api_key(code)
            break_and_mend(code, skill)
            compare(code, skill)
            see_the_failure_in_the_test_explorer(code)
            read_the_report(code)
            overrule_the_judge(code, skill)
            edit_the_case(code)
            cancel(code, stalled)
            run_a_task(code, make_task(skill.parent / "orchard", "pear"))
            rename_a_page_and_then_the_skill(code, skill.parent / "notes")
            make_a_skill_at_home(code, tmp_path / "profile")

    assert all(KEY in str(request.headers) for request in model.requests)
    assert files_holding(tmp_path, KEY) == []


def set_api_key(code):
    code.command("Skilldesk: Set API Key")
    code.picker.locator("input[type=password]").fill(KEY)
    code.page.keyboard.press("Enter")
    expect(code.notifications).to_contain_text("saved the API key")


def break_and_mend(code, skill):
    code.open(skill / "SKILL.md")
    expect(code.lenses("Compare")).to_be_visible()
    code.go_to(2, len("name: hello-w") + 1)
    code.page.keyboard.insert_text("w")
    expect(code.line("name: hello-wworld")).to_be_visible()
    expect(code.errors).to_have_count(1)

    code.quick_fix("Rename to `hello-world`")
    expect(code.line("name: hello-world")).to_be_visible()
    expect(code.errors).to_have_count(0)


def compare(code, skill):
    code.open(skill / "evals" / "evals.json")
    expect(code.lenses("Compare")).to_have_count(2)
    code.click_lens("Compare")

    expect(code.lenses("2/3 passed · delta +67%").last).to_be_visible()
    expect(code.lenses("Cancel")).to_have_count(0)
    expect(code.line("greeting.txt")).to_contain_text("✓ passed")
    expect(code.line("farewell.txt")).to_contain_text("✗ failed · without ✗")
    expect(code.errors).to_have_count(1)
    expect(code.page.locator(".statusbar")).to_contain_text("bubblewrap sandbox")
    [record] = skill.glob("evals-runs/*/run.json")
    assert json.loads(record.read_text())["sandbox"] == "bubblewrap"


def see_the_failure_in_the_test_explorer(code):
    code.command("Testing: Focus on Test Explorer View")

    expect(code.test_row("fruit", "unset")).to_be_visible()
    code.expand(code.test_row("hello-world", "failed"))
    code.expand(code.test_row("ada", "failed"))
    expect(code.test_row("farewell.txt", "failed")).to_be_visible()
    expect(code.test_row("greeting.txt", "passed")).to_be_visible()


def read_the_report(code):
    expect(code.editor.locator(".test-error-content-widget")).to_have_count(0)  # It hides a hint.
    code.click_lens("Report")
    report = code.page.frame_locator("iframe.webview").frame_locator("#active-frame")
    expect(report.get_by_role("heading", name="hello-world").first).to_be_visible()
    expect(report.locator("body")).to_contain_text("farewell.txt")
    code.page.locator(".tab", has_text="evals.json").click()


def overrule_the_judge(code, skill):
    claim, labels = code.line("The reply names"), skill / "evals" / "judge-labels.json"
    code.go_to(10, 12)
    code.command("Skilldesk: The Judge Is Wrong")
    code.picker.locator(".monaco-list-row", has_text="trial 1 with the skill").click()
    expect(code.picker).to_contain_text("The judge passed this, and is wrong")
    code.page.keyboard.insert_text("It names no folder")
    code.page.keyboard.press("Enter")
    expect(claim).to_contain_text("1 overruled")
    assert json.loads(labels.read_text())["labels"][0]["note"] == "It names no folder"

    code.quick_fix("Remove the label")
    expect(claim).not_to_contain_text("overruled")
    assert not labels.exists()


def edit_the_case(code):
    code.go_to(6, len('      "prompt": "Create a greeting') + 1)
    code.page.keyboard.insert_text(" slowly")
    expect(code.lenses("stale").last).to_be_visible()
    expect(code.line("farewell.txt")).to_contain_text("stale")
    expect(code.errors).to_have_count(0)


def cancel(code, stalled):
    """The edit is unsaved, so the model stalls only if the run uses what the author sees."""
    code.click_lens("Run")
    wait_until(stalled.is_set, "the model to be asked")
    code.click_lens("Cancel")

    expect(code.notifications).to_contain_text("Cancelled")
    expect(code.lenses("Cancel")).to_have_count(0)
    expect(code.line("farewell.txt")).to_contain_text("stale")


def run_a_task(code, task):
    """Its solution is wrong, so one of the verifier's two tests fails."""
    code.open(task)
    code.click_lens("Run oracle")
    expect(code.line("[verifier]")).to_contain_text("✗ reward 0 · 1/2 tests passed")
    code.expand(code.test_row("orchard", "failed"))
    expect(code.test_row("test_written", "passed")).to_be_visible()

    (task.parent / "solution" / "solve.sh").write_text("#!/bin/sh\necho quince > answer.txt\n")
    expect(code.lenses("stale: task changed")).to_be_visible()
    code.test_row("test_quince", "failed").click()
    expect(code.line("def test_quince")).to_be_visible()


def rename_a_page_and_then_the_skill(code, skill):
    """VS Code announces the folder's move too, and no edit may be made twice."""
    head = "---\nname: notes\ndescription: Takes notes. Use when asked to.\n---\n"
    write_files(skill, {"SKILL.md": f"{head}Read [it](style.md#tone).\n", "style.md": "# Tone\n"})
    readme = skill.with_name("README.md")
    readme.write_text("[Style](notes/style.md)\n")
    code.open(readme)
    code.page.keyboard.insert_text("Unsaved: ")
    code.rename_file(skill / "style.md", "voice.md")
    code.page.locator(".monaco-dialog-box").get_by_role("button", name="OK").click()
    wait_until((skill / "voice.md").exists, "the page to move")
    expect(code.page.locator(".tab.active")).to_contain_text("voice.md")

    code.open(skill / "SKILL.md")
    expect(code.line("[it](voice.md#tone)")).to_be_visible()
    code.go_to(2, len("name: n"))
    code.page.keyboard.press("F2")
    code.page.locator("input.rename-input").fill("minutes")
    code.page.keyboard.press("Enter")
    wait_until(skill.with_name("minutes").exists, "the skill to move")
    expect(code.line("name: minutes")).to_have_text("name: minutes")
    code.open(readme)
    expect(code.line("Unsaved")).to_have_text("Unsaved: [Style](minutes/voice.md)")


def make_a_skill_at_home(code, home):
    code.command("Skilldesk: New Skill")
    code.picker.locator(".monaco-list-row", has_text="autre dépôt").click()
    expect(code.picker.locator(".quick-input-title")).to_contain_text("New Skill")
    code.picker.locator(".quick-input-box input").fill("~/.claude/skills/diary")
    code.page.keyboard.press("Enter")
    expect(code.line("name: diary")).to_be_visible()
    assert (home / ".claude/skills/diary/SKILL.md").exists()
