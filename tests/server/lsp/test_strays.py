"""A skill in a file that no client finds, in the editor."""

from tests.server.lsp.conftest import SKILL
from tests.server.lsp.test_workspace import shows
from tests.support.lsp import start_editor
from tests.support.runs import write_files


async def test_a_flat_file_is_marked_until_it_is_gone(tmp_path):
    skills = tmp_path / ".claude/skills"
    write_files(skills, {"label.md": SKILL, "README.md": SKILL})
    async with start_editor(root=tmp_path) as editor:
        await shows(editor, skills / "label.md", ["skill-location"])
        editor.open(skills / "README.md")
        write_files(skills, {"stamp.md": SKILL})
        editor.report_changed(skills / "stamp.md")
        await shows(editor, skills / "stamp.md", ["skill-location"])
        (skills / "label.md").unlink()
        editor.report_changed(skills / "label.md")
        await shows(editor, skills / "label.md", [])
        assert not editor.problems(skills / "README.md")
