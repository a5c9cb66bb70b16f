"""Hover and links on the keys for conversations, mocks, checkers and a suite's defaults."""

import json

from lsprotocol import types

from tests.support.lsp import start_editor

SUITE = {
    "setup": {"kind": "empty"},
    "files": [],
    "sandboxMocks": [{"command": "gh", "args": ["pr"]}],
    "mcpMocks": [{"server": "s", "tools": [{"name": "t", "results": [{"when": {}, "text": "a"}]}]}],
    "evals": [
        {
            "turns": [
                {"prompt": "Hi", "assertions": [{"type": "not_contains", "value": "sorry"}]},
                {
                    "prompt": "Yes",
                    "assertions": [{"type": "command", "run": "a", "files": ["evals/name.txt"]}],
                },
            ],
            "user": "You want a draft.",
            "assertions": [{"type": "file-exists", "glob": "*.md", "negate": True}],
        }
    ],
}
MEANINGS = {
    '"setup"': "for every case",
    '"files": []': "for every case",
    '"sandboxMocks"': "in every case",
    '"args"': "must begin with",
    '"mcpMocks"': "MCP servers for every case",
    '"when"': "Arguments that the call must have",
    '"turns"': "next messages",
    '"assertions"': "before the next is sent",
    '"not_contains"': '"negate": true',
    '"command", "run"': "Runs a shell command",
    '"run"': "fresh sandbox",
    '"files": ["evals': "never sees",
    '"user"': "from these facts",
    '"glob"': "`**` spans folders",
    '"negate"': "must not hold",
}


async def test_each_key_is_explained_and_a_checkers_file_is_a_link(skill, evals_path):
    async with start_editor() as editor:
        buffer = editor.open(evals_path, json.dumps(SUITE))
        for place, meaning in MEANINGS.items():
            params = types.HoverParams(buffer.id, buffer.position_of(place))
            found = await editor.client.text_document_hover_async(params)
            assert meaning in found.contents.value, place

        params = types.DocumentLinkParams(buffer.id)
        [link] = await editor.client.text_document_document_link_async(params)
        assert link.target == (skill / "evals/name.txt").as_uri()
        assert link.range.start == buffer.position_of("evals/name.txt")
