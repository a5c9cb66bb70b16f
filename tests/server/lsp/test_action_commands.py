"""Fixes that need a command, for a client that declares that a code action may have one."""

from lsprotocol import types

from tests.server.lsp.conftest import SKILL
from tests.support.lsp import capable, start_editor

CRLF = "#!/bin/sh\r\necho hi\r\n"


async def test_a_new_file_is_opened_and_a_saved_script_gets_lf(skill):
    can, script = capable(), skill / "greet.sh"
    can.text_document.code_action.resolve_support.properties = ["edit", "command"]
    script.write_bytes(CRLF.encode())
    async with start_editor(can) as editor:
        # lsprotocol takes a code action that has a command for a bare command.
        converter = editor.client.protocol._converter
        converter.register_structure_hook(
            types.Command | types.CodeAction,
            lambda item, _: converter.structure(item, types.CodeAction),
        )

        async def apply(buffer, line):
            [action] = await buffer.actions(line, only=["quickfix"])
            if action.edit:
                editor.apply(action.edit)
            await editor.execute(action.command.command, *action.command.arguments)

        await apply(editor.open(skill / "SKILL.md", SKILL + "See [it](style.md).\n"), 5)
        [shown] = editor.client.shown_documents
        assert shown.uri == (skill / "style.md").as_uri()

        buffer = editor.open(script, CRLF + "echo unsaved\r\n")
        await apply(buffer, 0)
        assert editor.messages == ["Save greet.sh first, then apply the fix again"]
        assert script.read_bytes() == CRLF.encode()
        buffer.type(CRLF)
        await apply(buffer, 0)
        assert script.read_bytes() == b"#!/bin/sh\necho hi\n"
