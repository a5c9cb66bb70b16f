import json

import pytest
from lsprotocol import types

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.changes.additions import missing_files
from tests.server.lsp.conftest import SKILL
from tests.support.lsp import capabilities, start_editor


async def completions(buffer, line, column):
    params = types.CompletionParams(buffer.id, types.Position(line, column))
    found = await buffer.editor.client.text_document_completion_async(params)
    return {item.label: item for item in found.items}


@pytest.mark.parametrize(("encoding", "start"), [("utf-8", 20), ("utf-16", 18), ("utf-32", 17)])
async def test_a_bare_client_gets_plain_text_in_its_encoding(evals_path, encoding, start):
    async with start_editor(capabilities(general={"positionEncodings": [encoding]})) as editor:
        buffer = editor.open(evals_path, '[{"prompt": "😀", "fi}]')
        item = (await completions(buffer, 0, start + 3))["files"]
        where = item.text_edit.range
        assert (where.start.character, where.end.character) == (start, start + 3)
        assert (item.text_edit.new_text, item.filter_text) == ('"files": []', '"files')

        buffer.type("[\r\n  \r\n]")
        case = (await completions(buffer, 1, 2))["case"].text_edit.new_text
        assert case.startswith('{\r\n    "id": 1,')
        assert json.loads(case)["id"] == 1

        buffer.type('[{"id": "a", "assertions": ["Is kind"]}]')
        params = types.DocumentSymbolParams(buffer.id)
        flat = await editor.client.text_document_document_symbol_async(params)
        assert [(each.name, each.container_name) for each in flat] == [
            ("a", None),
            ("Is kind", "a"),
        ]


async def test_snippets_hover_and_the_target(skill):
    (skill / "skilldesk.toml").write_text('target = "copilot"\n')
    async with start_editor() as editor:
        buffer = editor.open(skill / "SKILL.md", "---\n\ndescription: Hi\n---\n")
        items = await completions(buffer, 1, 0)
        assert items["context"].text_edit.new_text == "context: ${1|fork,inline|}"
        assert "effort" not in items

        params = types.HoverParams(buffer.id, types.Position(2, 3))
        assert (
            "2 of 1,024" in (await editor.client.text_document_hover_async(params)).contents.value
        )
        buffer.replace("Hi", "Hiya")
        assert (
            "4 of 1,024" in (await editor.client.text_document_hover_async(params)).contents.value
        )

        other = editor.open(skill / "references" / "api.md")
        params = types.HoverParams(other.id, types.Position(0, 0))
        assert await editor.client.text_document_hover_async(params) is None


async def test_navigation_follows_unsaved_text(skill, evals_path):
    async with start_editor() as editor:
        client = editor.client
        target = editor.open(skill / "SKILL.md", SKILL.replace("name:", "license: MIT\nname:"))
        buffer = editor.open(evals_path)
        params = types.DefinitionParams(buffer.id, types.Position(1, 19))
        [found] = await client.text_document_definition_async(params)
        assert (found.uri, found.range.start) == (target.uri, types.Position(2, 6))

        links = await client.text_document_document_link_async(types.DocumentLinkParams(buffer.id))
        fixture = (skill / "evals" / "name.txt").as_uri()
        assert [link.target for link in links] == [f"{target.uri}#L3", fixture]

        tree = await client.text_document_document_symbol_async(
            types.DocumentSymbolParams(buffer.id)
        )
        assert [(each.name, len(each.children)) for each in tree] == [("1", 3), ("two", 1)]


async def test_a_page_has_links_completion_and_a_file_to_create(skill):
    page = skill / "references" / "r.md"
    page.write_text(
        "[a](my%20guide.md#-set-up) `references/api.md` $ARGUMENTS\n"
        "[b](gone.md) `references/absent.md`\n"
    )
    (skill / "SKILL.md").write_text(SKILL + "See [more](references/r.md).\n")
    async with start_editor() as editor:
        client, buffer = editor.client, editor.open(page)
        params = types.DefinitionParams(buffer.id, types.Position(0, 6))
        [found] = await client.text_document_definition_async(params)
        guide, api = (page.with_name(name).as_uri() for name in ("my guide.md", "api.md"))
        assert (found.uri, found.range.start.line) == (guide, 2)
        links = await client.text_document_document_link_async(types.DocumentLinkParams(buffer.id))
        assert [link.target for link in links] == [f"{guide}#L3", api]

        for column in (4, 39):
            assert "api.md" in await completions(buffer, 0, column)
        params = types.HoverParams(buffer.id, types.Position(0, 50))
        assert await client.text_document_hover_async(params) is None

    checked = check_file(page, Files())
    missing = [missing_files(checked, finding, Files(), []) for finding in checked.findings]
    assert [path for each in missing for path, _ in each] == [
        page.with_name("gone.md"),
        page.with_name("absent.md"),
    ]


async def test_a_byte_order_mark_moves_nothing_in_another_file(skill):
    (skill / "notes.md").write_text("# Notes\n")
    async with start_editor() as editor:
        buffer = editor.open(skill / "SKILL.md", "\ufeff---\nname: a\n---\n[x](notes.md#notes)\n")
        params = types.DefinitionParams(buffer.id, types.Position(3, 6))
        [found] = await editor.client.text_document_definition_async(params)
        assert found.range.start == types.Position(0, 0)
