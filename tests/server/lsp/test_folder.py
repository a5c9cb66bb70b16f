"""A skill's pages, scripts and test input in the editor."""

import pytest

from tests.server.lsp.conftest import EVALS, SKILL
from tests.server.lsp.test_workspace import MISMATCH, misnamed, shows
from tests.support.lsp import start_editor
from tests.support.runs import write_files

DEAD = "See [the guide](guide.md).\n"


@pytest.mark.parametrize("is_open", [True, False])
async def test_a_page_is_checked_while_the_skill_leads_to_it(skill, is_open):
    page, guide = skill / "docs/b.md", skill / "docs/guide.md"
    write_files(skill, {"docs/a.md": "[b](b.md)\n", "docs/b.md": DEAD})
    async with start_editor(root=skill.parent) as editor:
        if is_open:
            assert await editor.open(page).diagnostics() == []
        main = editor.open(skill / "SKILL.md")
        main.type(SKILL + "[a](docs/a.md)\n")
        await shows(editor, page, ["dead-link"])
        guide.write_text("# Guide\n")
        editor.report_changed(guide)
        await shows(editor, page, [])
        guide.unlink()
        editor.report_changed(guide)
        await shows(editor, page, ["dead-link"])
        between = editor.open(skill / "docs/a.md")
        between.type("No link.\n")
        await shows(editor, page, [])
        between.close()
        await shows(editor, page, ["dead-link"])
        main.close()
        await shows(editor, page, [])


async def test_scripts_and_manifests_but_nothing_outside_a_skill(skill):
    root, script = skill.parent, skill / "scripts/x.py"
    manifest = root / ".claude-plugin/plugin.json"
    others = {"notes.md": DEAD, "tool.py": "def (\n"}
    write_files(root, others | {".claude-plugin/plugin.json": '{"name": "kit",}'})
    async with start_editor(root=root) as editor:
        outside = [editor.open(root / name) for name in others]
        await shows(editor, manifest, ["syntax"])
        write_files(skill, {"scripts/x.py": "def (\n"})
        editor.report_changed(script)
        await shows(editor, script, ["script-syntax"])
        buffer = editor.open(script)
        buffer.type("x = 1\n")
        await shows(editor, script, [])
        for each in (buffer, editor.open(skill / "new.md", "Text\n"), *outside):
            assert not await each.lenses() and not await each.actions(0)
        assert not any(shown.diagnostics for each in outside for shown in each.published)


@pytest.mark.parametrize("is_open", [True, False])
async def test_test_input_is_left_alone_while_a_case_lists_it(skill, is_open):
    fixture, evals = misnamed(skill / "evals/files/bad"), skill / "evals/evals.json"
    evals.write_text(EVALS.replace("evals/name.txt", "evals/files/bad/SKILL.md"))
    async with start_editor(root=skill.parent) as editor:
        if is_open:
            assert await editor.open(fixture).diagnostics() == []
        suite = editor.open(evals)
        suite.type(EVALS)
        await shows(editor, fixture, MISMATCH)
        suite.close()
        await shows(editor, fixture, [])


@pytest.mark.parametrize("order", ["open first", "open late", "never reported"])
async def test_a_renamed_folder_leaves_no_problem_though_its_file_stays_open(tmp_path, order):
    path = misnamed(tmp_path / "a")
    text = path.read_text()
    async with start_editor(root=tmp_path) as editor:
        await shows(editor, path, MISMATCH)
        if order != "open late":
            await editor.open(path).diagnostics()
        path.parent.rename(tmp_path / "not-a")
        if order == "open late":
            editor.open(path, text)
        if order != "never reported":
            editor.report_changed(path.parent)
        await shows(editor, path, [])
        (tmp_path / "not-a").rename(path.parent)
        editor.report_changed(path.parent)
        await shows(editor, path, MISMATCH)
