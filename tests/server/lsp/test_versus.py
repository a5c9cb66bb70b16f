"""The `versus` setting, from a click to what the editor shows."""

from tests.grading.test_versus import HAIKU, SONNET, reader, three_cases
from tests.server.lsp.test_tasks import click
from tests.support.lsp import start_editor
from tests.support.model_server import KEYS, ModelServer, http_error


async def test_compare_and_resume_have_the_users_further_arm(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["anthropic"])
    skill = three_cases(tmp_path)

    def forbidden(request):
        return http_error(401) if request.body["model"] == HAIKU else reader(request)

    with ModelServer(forbidden) as model:
        section = {"sandbox": "files", "baseUrl": model.url, "versus": [f"model={HAIKU}"]}
        async with start_editor(section=section) as editor:
            buffer = editor.open(skill / "evals/evals.json")
            await click(buffer, "run")
            assert {request.body["model"] for request in model.requests} == {SONNET}
            assert (await click(buffer, "compare"))["exitCode"] == 3
            model.behaviour = reader
            await click(buffer, "resume")
            assert f"with {HAIKU}" in str(await buffer.summaries())
            said = str(editor.messages)
    assert f"cannot tell {HAIKU} from {SONNET}" in said and "120 tokens, $0.0002" in said
