"""A repository's own key is one entry in the Problems list, and one action settles it."""

import tomllib

import pytest

from skilldesk_server.lsp.changes.additions import add_own_key
from tests.server.lsp.conftest import SKILL
from tests.support.lsp import start_editor, until


async def test_a_key_in_many_skills_is_listed_once_and_settled_at_the_root(tmp_path):
    (tmp_path / ".git").mkdir()
    paths = [tmp_path / "skills" / name / "SKILL.md" for name in ("one", "two", "three")]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(SKILL.replace("greet\n", f"{path.parent.name}\nowner: me\ntier: 1\n", 1))
    async with start_editor(root=tmp_path / "skills") as editor:

        def listed():
            newest = {each.uri: each.diagnostics for each in editor.published}
            return [item.message for items in newest.values() for item in items]

        await until(lambda: sum("in 2 other files" in each for each in listed()) == 2)
        assert len(listed()) == 2
        paths[0].unlink()  # The file that spoke for the others.
        editor.report_changed(paths[0])
        await until(lambda: ["in 1 other file." in each for each in listed()] == [True, True])

        buffer = editor.open(paths[1])
        for line, key in ((2, "owner"), (3, "tier")):
            action = await buffer.action(line, f"List `{key}` under `own-keys`")
            editor.apply(action.edit)
            await until(lambda key=key: not any(f"`{key}`" in each for each in listed()))
        assert (tmp_path / "skilldesk.toml").read_text() == 'own-keys = ["tier", "owner"]\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# Ours.\n\n# Quiet.\n[rules]\n", '# Ours.\n\nown-keys = ["k"]\n# Quiet.\n[rules]\n'),
        ("#:schema a.json\r\n[rules]", '#:schema a.json\r\nown-keys = ["k"]\r\n[rules]'),
        ("own-keys = [] # None.\n", 'own-keys = ["k"] # None.\n'),
        ('own-keys = [\n  "a" # Why.\n]\n', 'own-keys = [\n  "k",\n  "a" # Why.\n]\n'),
    ],
)
def test_the_settings_keep_their_comments(before, after):
    (start, end), text = add_own_key(before, "k")
    assert before[:start] + text + before[end:] == after
    assert "k" in tomllib.loads(after)["own-keys"]


async def test_each_choice_is_offered_and_a_new_file_comes_last(skill):
    (skill / "references").mkdir()
    (skill / "references" / "style.md").write_text("Be brief.\n")
    async with start_editor() as editor:
        buffer = editor.open(skill / "SKILL.md", SKILL + "See [it](references/styel.md).\n")
        typo, create = await buffer.actions(5, only=["quickfix"])
        assert "references/style.md" in typo.title
        editor.apply(create.edit)
        assert (skill / "references" / "styel.md").exists()

        task = editor.open(skill.with_name("task.toml"), "[environment]\nmemory = 4\n")
        titles = [each.title for each in await task.actions(1, only=["quickfix"])]
        assert titles[:2] == [f"Rename to `memory_mb`, as {size} MB" for size in (4096, 4)]
