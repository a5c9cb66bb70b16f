"""From a terminal's ablation and improvement to an edit that is previewed, applied and undone."""

from playwright.sync_api import expect

from tests.editors.vscode import vscode
from tests.server.test_improve_command import GOOD, worker
from tests.support.runs import SAYS_QUINCE, case, make_skill


def test_a_section_shows_its_worth_and_an_improvement_is_undone(vsix, skilldesk, tmp_path):
    cases = (case(SAYS_QUINCE, id=name) for name in "ab")
    skill = make_skill(
        tmp_path / "work", *cases, body="## Name\n🍐 Answer. 🍐\n\n## Tone\nBe kind."
    )
    path, other = skill / "SKILL.md", tmp_path / "other.md"
    path.write_bytes(saved := path.read_bytes().replace(b"\n", b"\r\n"))
    other.write_bytes(saved.replace(b"Answer.", GOOD.encode()))
    for command in (["ablate"], ["improve", "--candidate", other]):
        ran = skilldesk(*command, skill, "--sandbox=files", "--max-trials=24", model=worker)
        assert ran.code == 0, ran.out + ran.err

    with vscode(vsix, tmp_path / "profile", tmp_path / "work") as code:
        code.open(path)
        expect(code.line("## Tone")).to_contain_text("tokens")
        code.click_lens("Preview")
        code.page.locator(".editor-actions").get_by_text("Apply Improvement").click()

        expect(code.lenses("applied")).to_be_visible()
        expect(code.page.locator(".tab")).to_have_count(1)
        expect(code.line(f"🍐 {GOOD} 🍐")).to_be_visible()
        expect(code.line("## Tone")).to_contain_text("stale")

        code.line("Be kind.").click()
        code.page.keyboard.press("Control+z")
        expect(code.line("🍐 Answer. 🍐")).to_be_visible()
        expect(code.lenses("Apply")).to_be_visible()
        assert path.read_bytes() == saved
