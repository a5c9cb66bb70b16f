"""From a failed assertion to its trial, and on to a file of it, by clicks alone."""

import io
import json

from PIL import Image
from playwright.sync_api import expect

from tests.editors.vscode import boxes, vscode
from tests.support.behaviours import scripted
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill


def test_a_failure_opens_its_trial_beside_the_editor(vsix, run, tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (120, 60), "teal").save(picture, "PNG")
    skill = make_skill(tmp_path / "work/100%41 é", case(SAYS_QUINCE, prompt="Name a fruit."))
    evals = skill / "evals/evals.json"
    evals.write_text(json.dumps(json.loads(evals.read_text()), indent=2))
    model = scripted(
        call("write", "I will draw it.", path="chart.png", content="?"),
        call("write", path="50%25 é.txt", content="Ripe in autumn"),
        say("A pear."),
    )
    ran = run(skill, "--sandbox=files", "--compare", model=model)
    (ran.folder / "eval-a/with_skill/outputs/chart.png").write_bytes(picture.getvalue())

    with vscode(vsix, tmp_path / "profile", tmp_path / "work") as code:
        code.page.set_viewport_size({"width": 1366, "height": 768})
        code.open(evals)
        expect(code.errors.first).to_be_visible()
        code.command("View: Focus Problems")
        code.page.locator(".markers-panel").get_by_text("failed: open the trial").click()
        trial = code.page.frame_locator("iframe.webview").frame_locator("#active-frame")
        expect(trial.locator(".asked")).to_contain_text("No match")
        expect(code.page.locator(".editor-group-container")).to_have_count(2)
        code.page.keyboard.press("Control+j")
        ours, theirs = boxes(trial.locator(".side"))
        assert ours["y"] == theirs["y"]

        side = trial.locator(".side").first
        side.locator(".output summary code", has_text="chart.png").click()
        expect(side.get_by_role("img")).to_be_visible()
        side.locator(".output", has_text="é.txt").get_by_role("link", name="open").click()
        expect(code.line("Ripe in autumn")).to_be_visible()
        expect(trial.locator(".asked")).to_be_visible()

        code.page.locator(".tab", has_text="Skilldesk Trial").click(button="middle")
        expect(code.page.locator(".editor-group-container")).to_have_count(1)
        code.open(evals)
        code.go_to(evals.read_text().partition("quince")[0].count("\n") + 1)
        code.quick_fix("Open the failing trial")
        expect(trial.locator(".asked")).to_contain_text("A pear.")
