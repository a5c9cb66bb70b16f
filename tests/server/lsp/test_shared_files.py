"""Results in the editor depend on all that the skill uses."""

from tests.server.lsp.test_tasks import BUBBLEWRAP, click
from tests.support.behaviours import scripted
from tests.support.components import need_bubblewrap
from tests.support.lsp import start_editor, until
from tests.support.model_server import KEYS, ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, write_files


async def test_what_the_skill_uses_makes_a_result_stale(tmp_path, monkeypatch):
    need_bubblewrap()
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEYS["anthropic"])
    write_files(tmp_path, {".git/HEAD": "", "docs/a.md": "[b](b.md)", "docs/b.md": "B"})
    body, files = "See [a](../docs/a.md) and [c](../docs/c.md).", {"make.sh": "#!/bin/sh"}
    cases = case(SAYS_QUINCE), case(id="bare")
    skill = make_skill(tmp_path, *cases, body=body, files=files)
    with ModelServer(scripted(say("quince"))) as model:
        section = BUBBLEWRAP | {"baseUrl": model.url}
        async with start_editor(section=section, root=tmp_path) as editor:
            buffer = editor.open(skill / "evals/evals.json")
            assert (await click(buffer, "run"))["exitCode"] == 3
            assert len(model.requests) == 1 and "not run" in (await buffer.summaries())[-1]

            async def becomes(stale, changed, what="shared files"):
                async def is_so():
                    said = str(await buffer.summaries())
                    return f"stale: {what} changed" in said if stale else "stale" not in said

                editor.report_changed(changed)
                await until(is_so)

            await becomes(False, skill)
            linked = editor.open(tmp_path / "docs/b.md")
            linked.type("Unsaved")
            await becomes(True, skill)
            linked.type("B")
            await becomes(False, skill)
            write_files(tmp_path, {"docs/c.md": "No longer a dead link"})
            await becomes(True, tmp_path / "docs/c.md")
            (tmp_path / "docs/c.md").rename(tmp_path / "docs/unused.md")
            await becomes(False, tmp_path / "docs/c.md")
            (skill / "make.sh").chmod(0o755)
            await becomes(True, skill / "make.sh", "skill")
