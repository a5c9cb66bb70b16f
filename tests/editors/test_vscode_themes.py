"""Verdicts on a laptop's screen, with the side bar open, in each kind of theme."""

import json
import re

from playwright.sync_api import expect

from tests.editors.vscode import boxes, vscode
from tests.support.behaviours import claims_in, verdicts
from tests.support.model_server import say
from tests.support.runs import case, make_skill, wait_until

WIDTH = 1366
LONG = ", and it does so in words that go on for longer than any laptop's window is wide" * 2
THEMES = {"Light Modern": "vs", "Dark Modern": "vs-dark", "Dark High Contrast": "hc-black"}
HINTS = ("✓ passed · without ✓", "✗ failed · without ✗", "? unknown · without ?")


def model(request):
    if not request.is_judge:
        return say("A quince.")
    claims = claims_in(request)
    return say("Pardon?") if "Vague" in claims[0] else verdicts(*("True" in c for c in claims))


def colour(locator, name="color"):
    written = locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)
    return tuple(map(float, re.findall(r"[\d.]+", written)[:3]))


def contrast(*colours):
    """WCAG's ratio."""

    def luminance(rgb):
        linear = (c / 3294.6 if c <= 10 else ((c / 255 + 0.055) / 1.055) ** 2.4 for c in rgb)
        return sum(c * weight for c, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True))

    dark, light = sorted(map(luminance, colours))
    return (light + 0.05) / (dark + 0.05)


def test_verdicts_differ_at_a_glance(vsix, run, tmp_path):
    cases = case(f"True{LONG}", f"False{LONG}"), case(f"Vague{LONG}", id="b")
    skill = make_skill(tmp_path / "skills", *cases)
    suite = skill / "evals" / "evals.json"
    suite.write_text(json.dumps(json.loads(suite.read_text()), indent=2))
    run(skill, "--compare", "--sandbox", "files", model=model)

    with vscode(vsix, tmp_path / "profile", skill) as code:
        code.page.set_viewport_size({"width": WIDTH, "height": 768})
        code.open(suite)
        hints = [code.editor.get_by_text(text) for text in HINTS]
        for theme, kind in THEMES.items():
            code.command("Preferences: Color Theme")
            expect(code.picker.locator("input[type=text]")).to_have_value("")
            code.pick(theme, theme)
            expect(code.page.locator(f".monaco-workbench.{kind}")).to_be_visible()
            wait_until(lambda: are_told_apart(code, hints), f"three colours in {theme}")
        for rows in (*hints, code.editor.locator(".codelens-decoration > :last-child")):
            assert max(box["right"] for box in boxes(rows)) < WIDTH - 14  # The scroll bar.

        code.editor.locator(".codelens-decoration").get_by_text("More…").nth(1).click()
        expect(code.picker).to_contain_text("Robustness of case a")
        code.pick("Regrade", "Regrade case a")
        wait_until(lambda: code.notifications.all_inner_texts(), "Regrade to answer")

        with (skill / "SKILL.md").open("a") as file:
            file.write("Be brief.\n")
        expect(code.editor.get_by_text(f"{HINTS[0]} · stale")).to_have_css("font-style", "italic")

        hints[1].click(modifiers=["Control"])
        page = code.page.frame_locator("iframe.webview").frame_locator("#active-frame")
        expect(page.locator("body")).to_contain_text("False, and it does so")


def are_told_apart(code, hints):
    """Green, red and amber, each readable."""
    background = colour(code.editor.locator(".monaco-editor-background").first, "backgroundColor")
    passed, failed, unknown = colours = [colour(hint) for hint in hints]
    return (
        all(colours)
        and passed[1] > passed[0] + 50
        and failed[0] > max(failed[1:]) + 90
        and unknown[0] > unknown[1] > unknown[2] + 50
        and all(contrast(each, background) >= 4.5 for each in colours)
    )
