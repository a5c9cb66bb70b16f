import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.lsp.conftest import EVALS, SKILL
from tests.support.lsp import capabilities, start_editor


async def test_name_evals_triggers_and_folder_change_together(skill, evals_path):
    (skill / "evals" / "trigger-evals.json").write_text('{"skill": "greet", "queries": []}')
    async with start_editor() as editor:
        suite = editor.open(evals_path)
        suite.replace("{\n", "{\n\n")
        prepare = editor.client.text_document_prepare_rename_async
        found = await prepare(types.PrepareRenameParams(suite.id, suite.position_of("skill_name")))
        assert (str(found.range), found.placeholder) == ("2:17-2:22", "greet")
        assert (
            await prepare(types.PrepareRenameParams(suite.id, suite.position_of("Greet"))) is None
        )
        editor.apply(await suite.rename("greet", "2048"))
    new = skill.with_name("2048")
    assert not skill.exists()
    assert (new / "SKILL.md").read_text() == SKILL.replace("name: greet", 'name: "2048"')
    expected = EVALS.replace("{\n", "{\n\n", 1).replace('"greet"', '"2048"')
    assert (new / "evals" / "evals.json").read_text() == expected
    assert json.loads((new / "evals" / "trigger-evals.json").read_text())["skill"] == "2048"


async def test_evals_at_the_root_follow_with_their_fixture_paths(skill):
    root = skill.parent
    for name in ("greet", "other"):
        (root / "evals" / name).mkdir(parents=True)
        text = EVALS.replace("evals/name", "greet/evals/name").replace('"greet"', f'"{name}"')
        (root / "evals" / name / "evals.json").write_text(text)
    async with start_editor() as editor:
        page = editor.open(skill / "SKILL.md", SKILL.replace("greet\n", "'greet' # Short.\n"))
        editor.apply(await page.rename("greet", "hail"))
    assert "name: 'hail' # Short." in (root / "hail" / "SKILL.md").read_text()
    ours, other = (
        json.loads((root / "evals" / name / "evals.json").read_text())
        for name in ("greet", "other")
    )
    assert (ours["skill_name"], ours["evals"][0]["files"]) == ("hail", ["hail/evals/name.txt"])
    assert other["skill_name"] == "other"


async def test_a_bad_or_taken_name_is_refused_with_the_reason(skill):
    skill.with_name("other").mkdir()
    (skill.with_name("other") / "SKILL.md").write_text(SKILL.replace("name: greet", "name: hail"))
    reasons = {
        "Hail": "lowercase",
        "../up": "only letters",
        "": "empty",
        "a" * 65: "64",
        "other": "already exists",
        "hail": "already has the name",
    }
    async with start_editor() as editor:
        page = editor.open(skill / "SKILL.md")
        for name, reason in reasons.items():
            with pytest.raises(JsonRpcException, match=reason):
                await page.rename("greet", name)


@pytest.mark.parametrize("why", ["workspace", "repository", "client"])
async def test_the_folder_stays_where_it_cannot_move(skill, evals_path, why):
    if why == "repository":
        (skill / ".git").mkdir()
    can, root = capabilities() if why == "client" else None, skill if why == "workspace" else None
    async with start_editor(can, root=root) as editor:
        editor.apply(await editor.open(skill / "SKILL.md").rename("greet", "hail"))
        advice = ["rename the folder `greet` to `hail`" in each for each in editor.messages]
        assert advice == ([] if why == "repository" else [True])
    assert "name: hail" in (skill / "SKILL.md").read_text()
    assert json.loads(evals_path.read_text())["skill_name"] == "hail"
