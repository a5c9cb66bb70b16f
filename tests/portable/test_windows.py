"""An author's first commands with nothing that only POSIX has, and paths with a drive letter."""

import json
import os
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from skilldesk_grading.core.sandbox import Item, Snapshot
from skilldesk_grading.engine.outputs import write_outputs
from skilldesk_grading.engine.store import write_json
from tests.support.behaviours import greeter, scripted
from tests.support.cli import skill
from tests.support.lsp import start_editor
from tests.support.model_server import ModelServer, say
from tests.support.runs import SAYS_QUINCE, case, copy_example, make_skill, write_files

# Only our own modules are told that this is Windows. Others would look for its libraries.
WITHOUT_POSIX = """
import os, select, signal, socket, sys
if sys.platform != "win32":
    import asyncio, platform
    platform.uname()
    for module, names in {
        os: "fork setsid getsid getpgrp killpg getuid geteuid chown mkfifo uname statvfs "
        "sched_getaffinity",
        signal: "SIGHUP SIGQUIT SIGALRM alarm pthread_sigmask",
        select: "poll",
    }.items():
        for name in names.split():
            vars(module).pop(name, None)
    sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
    def told(_, real=sys.platform):
        return "win32" if "skilldesk_" in sys._getframe(1).f_globals["__name__"] else real
    sys.__class__ = type("sys", (type(sys),), {"platform": property(told)})
    sys.stdout.reconfigure(encoding="cp1252")
from skilldesk_server.cli.main import main
sys.exit(main())
"""


@pytest.fixture
def command(tmp_path):
    def run(*words, code=0, **variables):
        env = os.environ | {"PYTHONUTF8": "0"} | variables
        argv = [sys.executable, "-X", "warn_default_encoding", "-c", WITHOUT_POSIX, *words]
        done = subprocess.run(argv, cwd=tmp_path, env=env, input=b"", capture_output=True)
        said = (done.stdout + done.stderr).decode()
        assert done.returncode == code and "Traceback" not in said, said
        # Text that is read or written with no encoding named gets a code page on Windows.
        assert not [x for x in said.splitlines() if "EncodingWarning" in x and "skilldesk_" in x]
        return said

    return run


def test_from_a_new_skill_to_a_report(command, tmp_path):
    command("init", "demo")
    assert "no findings" in command("check")
    assert "2/2 passed" in command("run", "demo", "--offline", "--sandbox=files")
    [run] = tmp_path.glob("demo/evals-runs/2*")
    command("report", str(run), "--out", "report.html")
    assert "two-actions" in (tmp_path / "report.html").read_text("utf-8")
    assert "bash" in command("run", "demo", "--offline", "--sandbox=none", code=3)


def test_a_run_with_a_model_and_a_judge(command, tmp_path):
    copy_example("hello-world", tmp_path)
    with ModelServer(greeter) as model:
        said = command("run", "hello-world", "--sandbox=files", "--case=ada", **model.variables)
    assert "3/3 passed" in said


def test_a_patch_in_a_pipe_is_utf_8_with_the_files_own_line_ends(command, tmp_path):
    write_files(tmp_path, {"pdf/SKILL.md": "\ufeff" + skill(body="日本語\n")})
    said = command("check", "--diff", code=1)
    assert "\n-\ufeff---\n+---\n" in said


@pytest.mark.parametrize("name", ["C:/x", "C:x", "..\\x", "ab:stream", "nul", "CON.txt", "x."])
def test_an_output_with_a_name_that_windows_reads_otherwise(tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "platform", "win32")
    items = dict.fromkeys([name, "plain"], Item("file", b"a", 1))
    stored = write_outputs(tmp_path / "outputs", Snapshot(items)).items
    assert (stored[name].content, stored["plain"].content) == (None, b"a")
    assert [path.name for path in tmp_path.rglob("*")] == ["outputs", "plain"]


def test_a_file_is_replaced_once_its_reader_lets_go(tmp_path, monkeypatch):
    replace = os.replace

    def refuse_once(old, new):
        monkeypatch.setattr(os, "replace", replace)
        raise PermissionError

    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setattr(os, "replace", refuse_once)
    write_json(tmp_path / "run.json", [1])
    assert os.replace is replace
    assert json.loads((tmp_path / "run.json").read_bytes()) == [1]


def test_a_drive_letter_in_a_skill_is_a_finding(skilldesk, tmp_path):
    fixture = case(SAYS_QUINCE, files=[r"C:\Users\ada\in.csv"])
    make_skill(tmp_path, fixture, body=r"Read `C:\Users\ada\notes.md` first.")
    found = json.loads(skilldesk("check", tmp_path, "--format", "json").out)["findings"]
    assert {Path(each["path"]).name for each in found} == {"SKILL.md", "evals.json"}


async def test_the_editor_spells_a_drive_in_its_own_way(tmp_path):
    """VS Code sends `file:///c%3A/`. Elsewhere than on Windows, a folder stands for the drive."""
    folder = make_skill(tmp_path / ("" if tmp_path.drive else "c:"), case(SAYS_QUINCE))

    def uri(path):
        text = path.as_posix()
        return "file:///" + quote(text[0].lower() + text[1:] if path.drive else text[1:])

    with ModelServer(scripted(say("quince"))) as model:
        async with start_editor(section={"baseUrl": model.url, "sandbox": "files"}) as editor:
            text = (folder / "evals/evals.json").read_text().replace("quince", "pear")
            buffer = editor.open(uri(folder / "evals/evals.json"), text)
            assert "c%3A/" in buffer.uri or tmp_path.drive.upper() not in ("", "C:")
            assert await buffer.diagnostics() == []
            await editor.click(await buffer.lens("skilldesk.run", "a"))
            [failure] = await buffer.diagnostics("skilldesk-eval")
            assert "No match" in failure.message  # So the run took the unsaved text.
            shown = {each.uri for each in editor.published if each.uri.endswith("evals.json")}
            assert shown == {buffer.uri}
