"""A suite's defaults, `workspace` and `mount` in the editor, with a real run in bubblewrap."""

import json

from tests.server.lsp.test_tasks import BUBBLEWRAP, click
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor
from tests.support.model_server import KEYS, ModelServer, call, say
from tests.support.runs import case, make_skill, write_files


async def test_the_users_folders_reach_a_click_and_a_default_makes_it_stale(tmp_path, monkeypatch):
    need_bubblewrap()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["anthropic"])
    skill = make_skill(tmp_path)
    suite = {
        "sandboxMocks": [{"command": "gh", "stdout": "seven"}],
        "evals": [case({"type": "regex-match", "pattern": "^app.seven$", "target": {"file": "b"}})],
    }
    files = {"../shop/a": "app", "../tools/bin/dot": "#!/bin/sh\nprintf ."}
    write_files(skill, {**files, "evals/evals.json": json.dumps(suite)})
    (tmp_path / "tools/bin/dot").chmod(0o755)
    with ModelServer(scripted(call("bash", command="(cat a; dot; gh) >b"), say("Done."))) as model:
        section = BUBBLEWRAP | {"baseUrl": model.url, "workspace": "../shop", "mount": ["../tools"]}
        async with start_editor(section=section) as editor:
            buffer = editor.open(skill / "evals/evals.json")
            assert (await click(buffer, "run"))["exitCode"] == 0
            assert "stale" not in str(await buffer.summaries())
            buffer.type(json.dumps(suite).replace('"seven"', '"eight"'))
            assert "stale: case changed" in str(await buffer.summaries())
