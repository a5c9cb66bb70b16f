"""A page outside any skill, which a plugin's skills share."""

from tests.server.lsp.conftest import SKILL
from tests.support.lsp import start_editor, until
from tests.support.runs import write_files


async def test_it_is_checked_while_any_skill_leads_to_it(tmp_path):
    leading, page = SKILL + "See [it](../../codes.md).\n", tmp_path / "codes.md"
    skills = {f"skills/{name}/SKILL.md": leading.replace("greet\n", f"{name}\n") for name in "ab"}
    manifest = {".claude-plugin/plugin.json": '{"name": "kit"}'}
    write_files(tmp_path, {"codes.md": "[a](gone.md)\n", **manifest, **skills})
    async with start_editor(root=tmp_path) as editor:
        await until(lambda: editor.problems(page) == ["dead-link"])
        first, second = (editor.open(tmp_path / name) for name in skills)
        first.replace("../../codes.md", "#")
        opened = editor.open(page)
        assert [each.code for each in await opened.diagnostics()] == ["dead-link"]
        opened.close()
        second.replace("../../codes.md", "#")
        await until(lambda: not editor.problems(page))
