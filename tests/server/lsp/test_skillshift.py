"""A `results.json` is served only if it is SkillShift's."""

import json

from lsprotocol import types

from skilldesk_schemas.files import Files
from skilldesk_server.lint.engine import check_file
from skilldesk_server.lsp.workspace.dependencies import dependencies_of
from tests.support.lsp import start_editor, until

SUBMISSION = json.dumps(
    {"schema_version": "1.0", "submission": {"provenance": {"label": "self-reported"}}, "notes": 7},
    indent=2,
)
FOREIGN = '{"results": [1, 2,], "submission": '


async def served(buffer):
    client, at = buffer.editor.client, types.Position(1, 3)
    answers = {
        "diagnostics": await buffer.diagnostics(),
        "lenses": await buffer.lenses(),
        "hints": await buffer.hints(),
        "actions": await buffer.actions(0),
        "hover": await client.text_document_hover_async(types.HoverParams(buffer.id, at)),
        "completion": await client.text_document_completion_async(
            types.CompletionParams(buffer.id, at)
        ),
        "outline": await client.text_document_document_symbol_async(
            types.DocumentSymbolParams(buffer.id)
        ),
    }
    return {name for name, answer in answers.items() if answer}


async def test_the_content_decides_as_it_is_typed(tmp_path):
    async with start_editor() as editor:
        buffer = editor.open(tmp_path / "results.json", FOREIGN)
        assert await served(buffer) == set()
        buffer.type(SUBMISSION)
        assert {"diagnostics", "hover", "completion"} <= await served(buffer)
        assert not await buffer.lenses()
        places = {(found.code, found.range.start.line) for found in await buffer.diagnostics()}
        assert ("skillshift-schema", buffer.line_of('"notes"')) in places
        buffer.type(FOREIGN)
        assert await served(buffer) == set()


async def test_a_closed_file_that_becomes_another_tools_loses_its_findings(tmp_path):
    path = tmp_path / "results.json"
    path.write_text(SUBMISSION)
    async with start_editor(root=tmp_path) as editor:
        await until(lambda: "skillshift-schema" in editor.problems(path))
        path.write_text(FOREIGN)
        editor.report_changed(path)
        await until(lambda: not editor.problems(path))


def test_findings_depend_on_the_receipt(tmp_path):
    path = tmp_path / "results.json"
    files = Files({path: SUBMISSION})
    assert (
        str(tmp_path / "run_receipt.json") in dependencies_of(check_file(path, files), files).paths
    )
