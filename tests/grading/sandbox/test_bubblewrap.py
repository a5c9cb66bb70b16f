"""What is bubblewrap's own: the parts of the host that it mounts."""

import os

import pytest

from skilldesk_grading.core.sandbox import File, SandboxSpec
from skilldesk_grading.sandbox.choose import open_sandbox
from tests.grading.sandbox.helpers import sh
from tests.support.components import need_bubblewrap


@pytest.fixture
async def box():
    need_bubblewrap()
    hidden = ("/usr/share/doc", "/usr/share/doc/bash", "/usr/absent", "/")
    async with open_sandbox(SandboxSpec("bubblewrap", hidden=hidden)) as sandbox:
        yield sandbox


async def test_hidden_folders_look_empty(box):
    assert os.listdir("/usr/share/doc")
    assert await sh(box, "ls -A /usr/share/doc; ls -A /usr/src 2>/dev/null; :") == ""


async def test_only_the_trials_own_folders_are_writable(box):
    folders = "/usr /bin/ /usr/share/doc /.skilldesk /dev /dev/shm /tmp /"
    writable = await sh(box, f"for f in {folders}; do [[ -w $f ]] && echo $f; done")
    assert writable.split() == ["/dev/shm", "/tmp", "/"]


async def test_etc_is_not_the_hosts(box):
    assert await sh(box, "[[ ! -e /etc/shadow ]] && cut -d: -f1 /etc/passwd") == "agent\n"


async def test_any_absolute_path_can_be_staged_and_captured(box):
    await box.put([File("/app/in", b"data")])
    await sh(box, "mkdir /logs; cp /app/in /logs/out")
    assert (await box.snapshot("/logs")).items["out"].content == b"data"


async def test_a_restart_follows_no_link_left_at_a_mount_point(box, secret):
    await sh(box, f"mv /etc /moved; ln -s {secret.parent} /etc; rm -f /sbin; chmod 0 /")
    await box.end_processes()
    assert await sh(box, "whoami") == "agent\n"
