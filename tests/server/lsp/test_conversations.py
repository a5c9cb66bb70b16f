"""A conversation in the editor: its mistakes, its completions and its verdicts."""

import json

from skilldesk_server.lsp.assist.completion import complete
from tests.grading.test_conversations import STATUSES, grocer, scripted_case
from tests.server.lsp.assist.cursor import at
from tests.server.lsp.test_explorer import Explorer, content, states
from tests.server.lsp.test_runs import settings
from tests.support.lint import check
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer


async def test_each_verdict_lands_on_its_own_assertion(evals_path):
    text = json.dumps({"evals": [scripted_case()]}, indent=1)
    evals_path.write_text(text)
    with ModelServer(grocer) as model:
        async with start_editor(section=settings(model)) as editor:
            explorer = Explorer(editor, evals_path)
            await explorer.run("a")
            [case] = await explorer.cases()
            assert states(case.children) == STATUSES
            # The same claim, in two turns.
            lines = [n for n, line in enumerate(text.split("\n")) if line.strip() == '"quince"']
            assert [case.children[i].range.start.line for i in (1, 3)] == lines
            [reply] = (await explorer.ask("artifacts", selector="a")).reply
            assert "## Turn 3: user\n\n    medlar" in content(reply.uri)


def test_completion_within_a_turn(evals_path):
    def offered(turn):
        marked = '{"evals": [{"prompt": "p", "turns": [%s]}]}' % turn  # noqa: UP031
        return {each.label for each in complete(*at(evals_path, marked))}

    assert {"prompt", "assertions"} <= offered('{"‸"}')
    assert "file-absent" in offered('{"assertions": [{"type": "‸"}]}')


def test_mistakes():
    check(
        """
        #- greet/SKILL.md
        ---
        name: greet
        description: Writes a greeting to a file. Use when asked to greet someone.
        ---
        Greet.
        #- greet/evals/evals.json
        {"evals": [
          {"turns": [{"role": "user", "content": "Hi", "assertions": ["Asks"]}, "Yes."]},
          {"prompt": "Hi", "user": 7, "turns": [
        #                          ^ schema
            " ",
        #   ^^^ bad-conversation: Turn 2 says nothing
            {"assertions": ["Greets"]},
        #   ^ bad-conversation: give it a `prompt`
            {"role": "assistant", "content": "Hello"},
        #            ^^^^^^^^^^^ bad-conversation: only the user's
            {"prompt": "Yes", "assertion": ["Greets"]},
        #                     ^^^^^^^^^^^ unknown-key warning
            {"prompt": "No", "assertions": [{"type": "regex-match", "pattern": "("}]},
        #                                                                      ^^^ invalid-regex
            3
        #   ^ schema
          ]}
        ]}
        """
    )
