import subprocess
import sys

import pytest

from skilldesk_grading.core.errors import InvalidInput, Unavailable
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox.choose import SandboxChoice, choose_sandbox, open_sandbox
from skilldesk_grading.sandbox.protocol import SandboxError
from tests.support.components import need_bubblewrap

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap needs Linux")


@pytest.fixture
def refusing_bwrap(tmp_path, monkeypatch):
    program = tmp_path / "bwrap"
    program.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))


def falls_back(reason):
    choice = choose_sandbox("auto")
    with pytest.raises(Unavailable, match=reason) as refusal:
        choose_sandbox("bubblewrap")
    return choice.name == "files" and str(refusal.value) in choice.obstacles


def test_auto_prefers_bubblewrap():
    need_bubblewrap()
    assert choose_sandbox("auto") == choose_sandbox("bubblewrap") == SandboxChoice("bubblewrap", "")


@linux_only
def test_nothing_installed(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert falls_back("apt install bubblewrap")
    with pytest.raises(Unavailable, match="needs bash"):
        choose_sandbox("none")


@linux_only
async def test_namespaces_refused(refusing_bwrap):
    assert falls_back("Permission denied.*AppArmor")
    async with open_sandbox(SandboxSpec("bubblewrap")) as box:
        with pytest.raises(SandboxError, match=r"did not start.*Permission denied"):
            await box.run("true", timeout_s=30)


def test_weaker_sandboxes_say_so():
    assert "no shell" in choose_sandbox("files").note
    assert "this machine" in choose_sandbox("none").note


def test_an_unknown_name():
    with pytest.raises(InvalidInput, match="auto, bubblewrap, docker, files or none"):
        choose_sandbox("jail")


def test_imports_and_falls_back_without_posix():
    script = """
import asyncio, os, select, shutil, signal, sys, tempfile
del os.O_NOFOLLOW, os.O_DIRECTORY, os.O_NONBLOCK, os.mkfifo, os.getuid, os.killpg, os.uname
del signal.SIGKILL, select.poll
sys.modules.update(fcntl=None, pwd=None, resource=None)
sys.platform = "win32"
from skilldesk_grading.sandbox.choose import choose_sandbox
print(choose_sandbox("auto").name)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "files\n"
