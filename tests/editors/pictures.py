"""Retakes docs/images. Only `pytest tests/editors/pictures.py` runs it."""

from playwright.sync_api import expect

from tests.editors.vscode import boxes, vscode
from tests.support.behaviours import claims_in, verdicts
from tests.support.runs import ROOT
from tests.support.tutorial import list_maker

SUITE = """\
{
  "skill_name": "checklist",
  "evals": [
    {
      "id": "two-actions",
      "prompt": "Make a to-do list: call the printer by Friday, then book a room.",
      "assertions": [
        { "type": "file-exists", "path": "checklist.md" },
        "The list ends with the number of open items",
        "Both actions are listed",
        "The call to the printer keeps its deadline"
      ]
    }
  ]
}
"""
# What the stand-in judge looks for in the agent's work.
SIGNS = {"number": "Open items: 2", "Both": "Book a room", "deadline": "printer (Friday)"}
THEMES = {"light": ("Light Modern", "vs"), "dark": ("Dark Modern", "vs-dark")}


def model(request):
    if not request.is_judge:
        return list_maker(request)
    signs = [next(SIGNS[word] for word in SIGNS if word in claim) for claim in claims_in(request)]
    return verdicts(*(sign in request.prompt for sign in signs))


def test_the_pictures(vsix, skilldesk, run, tmp_path):
    skill = tmp_path / "checklist"
    skilldesk("init", skill)
    (skill / "evals/evals.json").write_text(SUITE)
    run(skill, "--compare", "--trials=3", model=model)
    settings = {"breadcrumbs.enabled": False, "editor.renderLineHighlight": "none"}
    with vscode(vsix, tmp_path / "profile", skill, settings=settings, scale=2) as code:
        code.open(skill / "evals/evals.json")
        code.command("View: Close Primary Side Bar")
        code.page.set_viewport_size({"width": 1000, "height": 600})
        for name, (theme, kind) in THEMES.items():
            code.command("Preferences: Color Theme")
            expect(code.picker.locator("input[type=text]")).to_have_value("")
            code.pick(theme, theme)
            expect(code.page.locator(f".monaco-workbench.{kind}")).to_be_visible()
            expect(code.line("file-exists")).to_contain_text("✓ 3/3 · without ✗ 0/3")
            expect(code.line("deadline")).to_contain_text("✗ 0/3")
            code.page.wait_for_timeout(2000)  # For the gutter and the lenses to be redrawn.
            [box] = boxes(code.page.locator(".editor-group-container.active"))
            clip = {"x": box["x"], "y": box["y"], "width": box["width"], "height": 362}
            code.page.screenshot(path=ROOT / f"docs/images/compare-{name}.png", clip=clip)
