"""Hints and rows of lenses that fit a laptop's window."""

import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from skilldesk_grading.summary.hints import arms_hint, conditions_hint, own_hint
from skilldesk_schemas.results.verdicts import Tally
from skilldesk_server.lsp.results.fit import fitted
from tests.server.lsp.conftest import ABSENT, EXISTS
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer, call, say

PASSED, FAILED = Tally(passed=1), Tally(failed=1)
BY = "by claude-sonnet-5-5"


def test_hints_stay_short_with_many_arms_trials_and_conditions():
    assert own_hint(Tally(passed=7, failed=2, ungraded=1)) == "✗ 7/9 flaky"
    assert own_hint(Tally(ungraded=3)) == "? unknown"
    assert arms_hint([]) == ""
    assert arms_hint([("without", FAILED), ("codex", PASSED)]) == "without ✗ · codex ✓"
    assert arms_hint([("without", FAILED), ("m" * 60, PASSED), ("pi", FAILED)]) == "others ✗ ✓ ✗"
    assert len(arms_hint([("m" * 60, Tally(passed=10))])) <= 32
    ran = {"src": "passed", "src-exec": "failed", "tgt": "failed"}
    assert conditions_hint("failed", ran, 6) == "✗ fails under 2 of 6 conditions"
    assert conditions_hint("passed", {"src": "passed"}, 6) == "✓ passes as written"


@pytest.mark.parametrize(
    ("result", "short"),
    [
        (f"3/4 passed · skill loaded in 2 of 2 trials · {BY}", None),
        (
            "9/9 passed · delta +36% (likely +12% to +60%, better on these cases)"
            " · baseline reused"
            f" · skill loaded in 2 of 3 trials · {BY} · stale: skill and case changed",
            f"9/9 passed · delta +36% (better on these cases) · {BY} · stale …",
        ),
        (
            "4 of 15 trials · 7/10 passed · delta +10% (inconclusive)"
            f" · delta +0% with claude-haiku-4-5 (inconclusive) · {BY} · older",
            f"4 of 15 trials · 7/10 passed · delta +10% (inconclusive) · {BY} · older …",
        ),
        (
            f"as written: 1/2 passed · {BY} | as written: 2/2 passed · by claude-haiku-4-5"
            " · 1 case failed under a condition",
            f"as written: 1/2 passed · {BY} · 1 case failed under a condition …",
        ),
    ],
)
def test_a_long_result_loses_details_and_keeps_its_caveats(result, short):
    assert fitted(result, 95) == (short or result)


async def test_from_more_to_the_failing_trial(evals_path):
    long = {"id": "long", "prompt": "Greet me " * 30, "assertions": [ABSENT]}
    pair = {"id": "pair", "prompt": "Greet us", "assertions": [EXISTS, EXISTS]}
    evals_path.write_text(f'{{"evals": [\n  {json.dumps(long)},\n  {json.dumps(pair)}\n]}}')
    asked, answers = [], [None, "Robustness of case long"]

    def greets(request):
        return say("Done") if request.turn else call("write", path="greeting.txt", content="Ahoy")

    def choose(params):
        asked.append([action.title for action in params.actions])
        return (title := answers.pop(0)) and types.MessageActionItem(title)

    with ModelServer(greets) as model:
        async with start_editor(section={"sandbox": "files", "baseUrl": model.url}) as editor:
            editor.client.protocol.fm.add_builtin_feature(types.WINDOW_SHOW_MESSAGE_REQUEST, choose)
            buffer = editor.open(evals_path)
            more = await buffer.lens("skilldesk.more", "long")
            assert await editor.click(more) is None
            assert await editor.execute("skilldesk.more", {"uri": buffer.uri, "case": "x"}) is None
            with pytest.raises(JsonRpcInvalidParams):
                await editor.execute("skilldesk.more")
            assert not model.requests

            await editor.click(await buffer.lens("skilldesk.run"))
            hints = await buffer.hints()
            shared = buffer.position_of(json.dumps(EXISTS))
            assert [hint.label for hint in hints] == ["✗ failed", "✓ passed", "✓ passed"]
            assert [hint.position for hint in hints[:2]] == [types.Position(1, 2), shared]
            row = [x.command.title for x in await buffer.lenses() if x.range.start.line == 1]
            assert row[:-1] == ["Run", "Compare", "Open failure", "More…"]
            assert not await buffer.lens("skilldesk.trial", "pair")
            assert (await editor.click(await buffer.lens("skilldesk.trial", "long")))["uri"]

            assert (await editor.click(more))["exitCode"] == 1
            assert (await buffer.hints())[0].label == "✗ fails under all 3 conditions"
    assert asked == [["Robustness of case long"], ["Robustness of case long", "Regrade case long"]]
