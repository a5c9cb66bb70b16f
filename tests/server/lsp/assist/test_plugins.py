"""Completion, hover and links in and around a plugin."""

import pytest
from lsprotocol import types

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.assist.completion import complete
from skilldesk_server.lsp.assist.hover import hover
from skilldesk_server.lsp.assist.links import links
from skilldesk_server.lsp.assist.source import Source
from tests.server.lint.test_plugins import HEAD, HOOKS, MANIFEST, OPENAI, PLUGIN, ROOT, SKILL, write
from tests.support.lsp import start_editor, until


def at(folder, name, marked):
    text = marked.replace("‸", "")
    write(folder, PLUGIN | {name: text})
    checked = check_file(folder / name, Files())
    source = Source(checked.place.kind, text, checked.document, folder / name, Files())
    return source, marked.index("‸")


@pytest.mark.parametrize(
    ("name", "marked", "label"),
    [
        (SKILL, f"{HEAD}---\nRun {ROOT}/bin/‸", "fill.sh"),
        (MANIFEST, '{"name": "a", ‸}', "mcpServers"),
        (".codex-plugin/plugin.json", "{‸}", "interface"),
        (HOOKS, '{"hooks": {‸}}', "PreToolUse"),
        (OPENAI, "policy:\n  ‸", "allow_implicit_invocation"),
    ],
)
def test_completion(tmp_path, name, marked, label):
    assert label in [item.label for item in complete(*at(tmp_path, name, marked))]


@pytest.mark.parametrize(
    ("name", "marked", "words"),
    [
        (MANIFEST, '{"ver‸sion": "1"}', "update only when"),
        (OPENAI, "interface:\n  brand‸_color: a\n", "in quotes"),
    ],
)
def test_hover(tmp_path, name, marked, words):
    assert words in hover(*at(tmp_path, name, marked)).markdown


@pytest.mark.parametrize(
    ("name", "marked", "target"),
    [
        (SKILL, f"{HEAD}---\nRun {ROOT}/bin/‸fill.sh.", "bin/fill.sh"),
        (".mcp.json", f'{{"a": {{"command": "{ROOT}/bin/‸fill.sh"}}}}', "bin/fill.sh"),
        (MANIFEST, '{"skills": ["./skills/‸pdf"]}', SKILL),
        (OPENAI, "interface:\n  icon_small: ./assets/‸icon.svg", "skills/pdf/assets/icon.svg"),
    ],
)
def test_a_path_leads_to_its_file(tmp_path, name, marked, target):
    source, offset = at(tmp_path, name, marked)
    [link] = links(source)
    assert link.span.start < offset < link.span.end and link.path == tmp_path / target


async def test_a_plugin_in_the_editor(tmp_path):
    write(tmp_path, PLUGIN | {SKILL: f"{HEAD}---\nRun {ROOT}/bin/new.sh.\n"})
    async with start_editor() as editor:
        skill = editor.open(tmp_path / SKILL)
        assert [each.code for each in await skill.diagnostics()] == ["plugin-path"]
        write(tmp_path, {"bin/new.sh": ""})
        editor.report_changed(tmp_path / "bin/new.sh")
        await until(lambda: not editor.problems(tmp_path / SKILL))

        manifest = editor.open(tmp_path / MANIFEST, '{"name": "a", "skills": "skills/pdf"}')
        assert [each.code for each in await manifest.diagnostics()] == ["manifest-path"]
        params = types.DocumentLinkParams(manifest.id)
        [link] = await editor.client.text_document_document_link_async(params)
        assert link.target == (tmp_path / SKILL).as_uri()
