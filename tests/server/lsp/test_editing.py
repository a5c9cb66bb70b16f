import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from tests.server.lsp.conftest import EVALS, SKILL
from tests.support.lsp import capabilities, start_editor, until


def codes(diagnostics):
    return [item.code for item in diagnostics]


async def test_diagnostics_follow_the_text_and_clear_on_close(skill):
    async with start_editor() as editor:
        buffer = editor.open(skill / "SKILL.md")
        assert await buffer.diagnostics() == []
        buffer.replace("name: greet", "name: gret")
        [found] = await buffer.diagnostics()
        assert (found.code, found.severity) == ("name-mismatch", types.DiagnosticSeverity.Error)
        assert str(found.range) == "1:6-1:10"
        buffer.close()
        await until(lambda: not buffer.published[-1].diagnostics)
    assert editor.client._server.returncode == 0


async def test_a_burst_ends_on_the_last_text_and_skips_older_ones(evals_path):
    cases = [{"id": n, "prompt": "Hi", "assertions": ["It greets"]} for n in range(300)]
    async with start_editor() as editor:
        buffer = editor.open(evals_path)
        for count in range(30):
            buffer.type(json.dumps({"skill_name": "greet", "evals": cases}) + " " * count)
        buffer.replace('"id": 7,', '"id": 6,')
        assert codes(await buffer.diagnostics()) == ["duplicate-id"]
        versions = [params.version for params in buffer.published]
        assert versions == sorted(versions)
        assert len(versions) < buffer.version


@pytest.mark.parametrize(
    ("encoding", "codec", "unit"),
    [("utf-8", "utf-8", 1), ("utf-16", "utf-16-le", 2), ("utf-32", "utf-32-le", 4)],
)
async def test_columns_are_in_the_clients_encoding(evals_path, encoding, codec, unit):
    before = '{"id": 1, "prompt": "é😀\u2028\u0085😀", "assertions": ["ok"], "files": ['
    text = f'{{"skill_name": "greet", "evals": [\r\n{before}"😀.txt"]}}\r\n]}}'
    async with start_editor(capabilities(general={"positionEncodings": [encoding]})) as editor:
        buffer = editor.open(evals_path, "{}")
        buffer.type(text)
        [found] = await buffer.diagnostics()
    start, end = (len(s.encode(codec)) // unit for s in (before, before + '"😀.txt"'))
    assert str(found.range) == f"1:{start}-1:{end}"


async def test_files_are_known_by_name_wherever_they_live(skill):
    async with start_editor() as editor:
        other = editor.open(skill / "notes.json", "{")
        assert (await other.lenses(), await other.hints(), await other.actions(0)) == ((), (), ())
        # No folder is there to compare the name with, or to find a fixture in.
        assert await editor.open("untitled:SKILL.md", SKILL).diagnostics() == []
        remote = editor.open("vscode-vfs://host/greet/evals/evals.json?ref=1", EVALS)
        assert await remote.diagnostics() == []
        assert not await remote.lenses()
        remote.replace('"id": 1,', '"id": 1')
        assert codes(await remote.diagnostics()) == ["syntax"]
        assert (await editor.execute("skilldesk.run", {"uri": remote.uri}))["exitCode"] == 2
        assert other.published == []


async def test_a_file_that_appears_mends_its_finding(evals_path):
    fixture = evals_path.with_name("name.txt")
    fixture.unlink()
    async with start_editor() as editor:
        buffer = editor.open(evals_path)
        assert codes(await buffer.diagnostics()) == ["missing-fixture"]
        fixture.write_text("Ada")
        editor.report_changed(fixture)
        assert await buffer.diagnostics() == []


async def test_lenses_and_actions_offer_the_same_runs(skill, evals_path):
    async with start_editor() as editor:
        buffer = editor.open(evals_path)
        lenses = await buffer.lenses()
        assert [(lens.range.start.line, lens.command.title) for lens in lenses] == [
            *[(0, "Run all"), (0, "Compare all"), (0, "More…")],
            *[(line, title) for line in (3, 13) for title in ("Run", "Compare", "More…")],
        ]
        assert list(lenses[7].command.arguments) == [{"uri": buffer.uri, "case": "two"}]
        offered = [
            (a.command, *a.arguments)
            for a in await buffer.actions(13)
            if isinstance(a, types.Command)
        ]
        names = [f"skilldesk.{name}" for name in ("run", "compare", "robustness")]
        same = [await buffer.lens(name, case) for case in ("two", None) for name in names]
        assert offered == [(x.command.command, *x.command.arguments) for x in same]
        assert not await buffer.actions(13, only=["quickfix"])
        assert not await buffer.actions(13, trigger_kind=types.CodeActionTriggerKind.Automatic)

        buffer.type(EVALS[: EVALS.index("Greet us")])
        assert await buffer.lens("skilldesk.run", "1")

        page = editor.open(skill / "SKILL.md")
        assert [lens.command.title for lens in await page.lenses()] == [
            "Run all",
            "Compare all",
            "Ablate",
            "Improve",
            "More…",
        ]
        buffer.close()
        evals_path.unlink()
        assert [lens.command.title for lens in await page.lenses()] == ["Draft evals"]


async def test_a_bare_client_gets_actions_and_no_requests(evals_path):
    async with start_editor(capabilities()) as editor:
        actions = await editor.open(evals_path).actions(5)
        assert [action.command for action in actions] == [
            "skilldesk.run",
            "skilldesk.compare",
            "skilldesk.robustness",
        ] * 2
        assert editor.requests == []


async def test_malformed_commands_are_refused(evals_path):
    uri = evals_path.as_uri()
    async with start_editor() as editor:
        for arguments in [(), (uri,), ({},), ({"uri": 3},), ({"uri": uri, "case": [1]},)]:
            with pytest.raises(JsonRpcInvalidParams, match="uri"):
                await editor.execute("skilldesk.run", *arguments)
        assert await editor.execute("skilldesk.cancel") is None


async def test_bad_settings_are_named_once_however_they_arrive():
    async with start_editor(options={"sandbox": "jail"}, section={"model": 4}) as editor:
        await until(lambda: len(editor.messages) == 2)
        editor.push_settings({"skilldesk": {"target": "nope"}})
        await until(lambda: len(editor.messages) == 3)
    named = [message.split("`")[1] for message in editor.messages]
    assert named == ["skilldesk.sandbox", "skilldesk.model", "skilldesk.target"]
