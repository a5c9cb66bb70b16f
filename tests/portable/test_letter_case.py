"""A disk that ignores letter case: the machine's own, or on Linux one that is mounted with FUSE."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.behaviours import scripted
from tests.support.cli import skill
from tests.support.components import missing, need_program
from tests.support.lsp import start_editor
from tests.support.model_server import call, say
from tests.support.runs import SAYS_QUINCE, case, make_skill, wait_until, write_files

FILES = "--sandbox", "files"


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    top = tmp_path_factory.mktemp("disk")
    if top.with_name(top.name.upper()).exists():
        yield top
        return
    need_program("fusermount3")
    argv = sys.executable, Path(__file__).with_name("folding_disk.py"), top
    point = tmp_path_factory.mktemp("mounted")
    with subprocess.Popen([*argv, point]) as server:
        try:
            wait_until(lambda: os.path.ismount(point) or server.poll() is not None)
            if not os.path.ismount(point):
                missing("FUSE cannot mount a disk here")
            yield point
        finally:
            server.terminate()


@pytest.fixture
def tmp_path(disk, monkeypatch):
    folder = Path(tempfile.mkdtemp(dir=disk))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def findings(skilldesk):
    def check(*words):
        found = json.loads(skilldesk("check", "--format", "json", *words).out)["findings"]
        return [(Path(each["path"]).as_posix(), each["rule"]) for each in found]

    return check


def test_the_disk_keeps_a_name_and_finds_it_in_any_case(tmp_path):
    write_files(tmp_path, {"Ab": "1", "aB": "2"})
    assert os.listdir() == ["Ab"]
    assert Path("AB").read_text() == "2"
    assert Path("ab").samefile("Ab")


@pytest.mark.parametrize("name", ["skill.md", "Skill.md"])
@pytest.mark.parametrize("given", [".", "skills/pdf/SKILL.md"])
def test_a_skill_file_in_the_wrong_case_is_found_once_and_renamed(findings, tmp_path, name, given):
    write_files(tmp_path, {f"skills/pdf/{name}": skill()})
    assert findings(given) == [(f"skills/pdf/{name}", "file-name")]
    assert findings(given, "--fix") == []
    assert os.listdir("skills/pdf") == ["SKILL.md"]
    assert Path("skills/pdf/SKILL.md").read_text() == skill()


@pytest.mark.parametrize("typed", ["PDF", "PDF/SKILL.md", "pdf/skill.md"])
def test_a_path_that_is_typed_in_another_case_is_no_fault(findings, tmp_path, typed):
    write_files(tmp_path, {"pdf/SKILL.md": skill()})
    assert findings(typed) == []


def test_a_link_and_a_fixture_that_would_fail_on_linux(findings, tmp_path):
    files = {"references/forms.md": "# Forms\n", "evals/files/in.csv": "a\n"}
    fixture = case(SAYS_QUINCE, files=["evals/files/IN.csv"])
    make_skill(tmp_path, fixture, body="See [it](References/forms.md).", files=files)
    assert findings() == [
        ("fruit/SKILL.md", "dead-link"),
        ("fruit/evals/evals.json", "missing-fixture"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="there the two forms are two names")
def test_a_name_in_decomposed_form_is_the_name_that_was_typed(findings, tmp_path):
    files = {"cafe\u0301.md": "# Menu\n", "evals/files/the\u0301.txt": "a\n"}
    make_skill(tmp_path, case(SAYS_QUINCE), body="See [it](caf\u00e9.md).", files=files)
    assert findings() == []


def test_ids_that_differ_only_in_case_keep_their_own_results(skilldesk, tmp_path):
    other = {"type": "regex-match", "pattern": "pear"}
    folder = make_skill(tmp_path, case(SAYS_QUINCE, id="Ab"), case(other, id="ab"))
    ran = skilldesk("run", folder, *FILES, model=scripted(say("quince")))
    found = [ran.statuses(path.name) for path in sorted(ran.folder.glob("eval-*"), key=str)]
    assert sorted(found) == [["failed"], ["passed"]]


def test_outputs_that_differ_only_in_case_are_never_mixed_up(skilldesk, tmp_path):
    written = {"Docs/a.txt": "upper", "docs/b.txt": "lower", "N.txt": "upper", "n.txt": "lower"}
    checks = [
        {"type": "regex-match", "pattern": text, "target": {"file": name}}
        for name, text in written.items()
    ]
    folder = make_skill(tmp_path, case(*checks, {"type": "file-absent", "path": "Docs/b.txt"}))
    calls = (call("write", path=name, content=text) for name, text in written.items())
    ran = skilldesk("run", folder, *FILES, model=scripted(*calls, say("Done.")))
    assert ran.statuses() == ["passed"] * 5
    again = skilldesk("regrade", folder)
    assert again.statuses() == ["passed"] * 5
    assert "`n.txt` (5 bytes) was not captured" in again.out
    assert os.listdir(ran.folder / "eval-a/outputs/Docs") == ["a.txt"]


@pytest.mark.parametrize("suite", ["Evals/evals.json", "evals/Evals.json", "Evals.json"])
@pytest.mark.parametrize("typed", ["fruit", "FRUIT"])
def test_the_agent_gets_no_answers_under_another_spelling(skilldesk, tmp_path, suite, typed):
    text = json.dumps({"skill_name": "fruit", "evals": [case(SAYS_QUINCE)]})
    write_files(tmp_path / "fruit", {"skill.md": skill("fruit"), suite: text})

    def model(request):
        [location] = request.skill_locations
        paths = location, location.replace("SKILL.md", suite)
        return call("read", path=paths[request.turn]) if request.turn < 2 else say("quince")

    ran = skilldesk("run", typed, *FILES, model=model)
    own, answers = ran.outputs()
    assert "Fill in the form." in own
    assert "No such file" in answers
    assert ran.requests[0].skill_locations[0].endswith("/fruit/SKILL.md")


async def test_the_editor_offers_a_rename_that_changes_only_case(tmp_path):
    write_files(tmp_path, {"pdf/skill.md": skill(), "Forms/SKILL.md": skill("forms")})
    async with start_editor() as editor:
        for old, new, line in (("pdf/skill.md", "pdf/SKILL.md", 0), ("Forms", "forms", 1)):
            buffer = editor.open(tmp_path / (old if line == 0 else f"{old}/SKILL.md"))
            await buffer.diagnostics()
            edits = [a.edit for a in await buffer.actions(line) if getattr(a, "edit", None)]
            changes = [change for edit in edits for change in edit.document_changes or ()]
            [move] = (change for change in changes if hasattr(change, "new_uri"))
            assert move.old_uri.endswith(f"/{old}") and move.new_uri.endswith(f"/{new}")
