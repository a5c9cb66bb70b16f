"""From a verdict in the editor to the trial behind it."""

import json
import shutil
from pathlib import Path

import pytest
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

from tests.support.behaviours import in_order
from tests.support.lsp import capabilities, start_editor
from tests.support.model_server import say
from tests.support.runs import SAYS_QUINCE, case, make_skill

TRIAL = "skilldesk.trial"


def text_of(answer):
    return Path(to_fs_path(answer["uri"])).with_suffix(".txt").read_text()


@pytest.fixture
def flaky(run, tmp_path):
    """The second assertion fails only in trial 5."""
    cases = case({"type": "regex-match", "pattern": "fruit"}, SAYS_QUINCE, id="é/1")
    skill = make_skill(tmp_path / "100% #1", cases)
    path = skill / "evals/evals.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2))
    model = in_order(*[say("A fruit: quince")] * 4, say("A fruit: pear"))
    ran = run(skill, "--sandbox=files", "--trials=5", "--concurrency=1", model=model)
    assert ran.code == 1, ran.err
    return path, ran.folder


async def test_an_action_and_a_diagnostic_lead_to_the_trial_that_failed(flaky):
    path, folder = flaky
    async with start_editor() as editor:
        buffer = editor.open(path)
        await buffer.hints()
        action = (await buffer.actions(buffer.line_of('"quince"')))[0]
        assert action.title == "Open the failing trial"
        answer = await editor.execute(action.command, *action.arguments)
        [shown] = editor.client.shown_documents
        assert (shown.uri, shown.external) == (answer["uri"], True)
        assert "Trial 5 of 5" in text_of(answer) and "A fruit: pear" in text_of(answer)

        [failure] = await buffer.diagnostics("skilldesk-eval")
        assert await editor.execute(TRIAL, failure.data) == answer
        on_case = (await buffer.actions(buffer.line_of('"prompt"')))[0]
        assert await editor.execute(on_case.command, *on_case.arguments) == answer
        passing = (await buffer.actions(buffer.line_of('"pattern": "fruit"')))[0]
        assert passing.title == "Open the trial"
        assert "Trial 1 of 5" in text_of(await editor.execute(TRIAL, *passing.arguments))

        asked = {"uri": buffer.uri, "case": "é/1"}
        with pytest.raises(JsonRpcInvalidParams):
            await editor.execute(TRIAL, asked | {"assertion": "1"})
        assert await editor.execute(TRIAL, asked | {"assertion": 2}) is None
        assert "has no result yet" in editor.messages[-1]

        # Its place in the text counts, and not the one that it had in the run.
        buffer.replace('"assertions": [', '"assertions": ["Is kind",')
        await buffer.hints()
        moved = text_of(await editor.execute(TRIAL, asked | {"assertion": 2}))
        assert "Trial 5 of 5" in moved and "stale: case changed" in moved

        shutil.rmtree(folder / "trial-5")
        assert await editor.execute(TRIAL, failure.data) is None
        assert "was moved or deleted; run the case again" in editor.messages[-1]


@pytest.fixture
def brittle(run, tmp_path):
    skill = make_skill(tmp_path, case(SAYS_QUINCE))
    flags = "--sandbox=files", "--concurrency=1", "--condition=src", "--condition=src-exec"
    return skill, run(skill, *flags, model=in_order(say("quince"), say("pear")))


async def test_a_terminal_editor_gets_text_under_the_condition_that_failed(brittle):
    skill, ran = brittle
    async with start_editor(capabilities()) as editor:
        asked = {"uri": (skill / "evals/evals.json").as_uri(), "case": "a", "assertion": 0}
        text = text_of(await editor.execute(TRIAL, asked))
        assert "under src-exec" in text and "    pear" in text
        assert f"{ran.folder}/case-a--src-exec--trial-1.txt" in editor.messages[-1]
