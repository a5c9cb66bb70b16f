"""What is the docker sandbox's own: images, sweeping, and an engine that goes away."""

import asyncio
import json
import re
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox import owner
from skilldesk_grading.sandbox.choose import SandboxChoice, choose_sandbox, make_ready, open_sandbox
from skilldesk_grading.sandbox.docker.engine import OWNER_LABEL, UpToMark, connect
from skilldesk_grading.sandbox.protocol import SandboxError
from tests.grading.sandbox.helpers import Sleeper, dead_tag, sh, until
from tests.support.registry import registry


@pytest.fixture
def spec(image):
    return SandboxSpec("docker", image=image)


async def test_the_network_is_the_engines_default_only_when_allowed(spec, monkeypatch):
    """Read from the request: to start it would change this machine's bridges and firewall."""
    modes = []

    def create(api, **settings):
        modes.append(settings["host_config"]["NetworkMode"])
        raise OSError("not created")

    monkeypatch.setattr("docker.APIClient.create_container", create)
    for network in (False, True):
        with pytest.raises(SandboxError, match="not created"):
            async with open_sandbox(replace(spec, network=network)):
                pass
    assert modes == ["none", "default"]


def test_auto_takes_it_without_bubblewrap(engine, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose_sandbox("auto") == SandboxChoice("docker")


async def test_no_engine():
    with pytest.raises(Unavailable, match=r"Start Docker.*/nonexistent/docker.sock: No such file"):
        choose_sandbox("docker")
    with pytest.raises(Unavailable, match="Could not reach"):
        await make_ready(SandboxSpec("docker"), print)


async def test_the_image_is_pinned_and_only_what_a_dead_run_left_is_swept(spec, engine_service):
    tags = [dead_tag(), owner.tag(), "0123456789ab-" + dead_tag().split("-")[1], "odd"]
    with closing(connect()) as api:
        _, *others = [
            api.create_container(spec.image, "true", labels=labels)["Id"]
            for labels in [*({OWNER_LABEL: tag} for tag in tags), {"other": dead_tag()}]
        ]
        said = []
        ready = await make_ready(spec, said.append)
        left = engine_service.containers()
        for container in left:
            api.remove_container(container)
        assert sorted(left) == sorted(others)
        assert (ready.image, said) == (api.inspect_image(spec.image)["Id"], [])


async def test_a_pull_reports_and_an_unusable_image_is_refused(image):
    said = []
    with registry() as address:
        with pytest.raises(Unavailable, match=r"Cannot use the image .*bare:1.*has bash"):
            await make_ready(SandboxSpec("docker", image=f"{address}/bare:1"), said.append)
        with pytest.raises(Unavailable, match=r"Could not pull .*absent:1.*--image"):
            await make_ready(SandboxSpec("docker", image=f"{address}/absent:1"), print)
    assert said[0] == f"Pulling {address}/bare:1"
    assert re.search(r"\d+ MB so far", said[1])


@pytest.mark.parametrize("victim", ["engine", "container"])
async def test_an_outage_is_never_a_commands_failure(spec, engine_service, monkeypatch, victim):
    sleeper = Sleeper()
    with engine_service.listening("doomed.sock") as (service, address):
        monkeypatch.setenv("DOCKER_HOST", address)
        async with open_sandbox(spec) as box:
            running = asyncio.create_task(box.run(sleeper.command, timeout_s=20))
            await until(sleeper.count)
            if victim == "engine":
                service.kill()
            else:
                engine_service.podman("kill", *engine_service.containers())
            for step in (running, box.read("a", max_bytes=9), box.snapshot(".")):
                with pytest.raises(SandboxError):
                    await step
    await until(lambda: not sleeper.count())


async def test_odd_ends_and_odd_files(spec, empty_home):
    (empty_home / ".docker").mkdir()
    proxies = {"proxies": {"default": {"ftpProxy": "host secret"}}}
    (empty_home / ".docker/config.json").write_text(json.dumps(proxies))
    async with open_sandbox(spec) as box:
        assert (await box.run("kill -9 -1 $$", timeout_s=30)).exit_code == 137
        assert "host secret" not in await sh(box, r"env; echo hi >'a\tb'; ln 'a\tb' hard")
        items = (await box.snapshot(".")).items
    assert {path: item.content for path, item in items.items()} == {
        r"a\tb": b"hi\n",
        "hard": b"hi\n",
    }


def test_it_needs_no_posix(spec):
    script = """
import asyncio, os, select, signal, sys, docker
from skilldesk_grading.sandbox.choose import make_ready, open_sandbox
from skilldesk_grading.core.sandbox import SandboxSpec

async def main():
    del os.O_NOFOLLOW, os.O_DIRECTORY, os.O_NONBLOCK, os.mkfifo, os.getuid, os.killpg, os.uname
    del signal.SIGKILL, select.poll, os.fork
    asyncio.get_running_loop().add_reader = None
    async with open_sandbox(await make_ready(SandboxSpec("docker", image=sys.argv[1]), print)) as b:
        print((await b.run("echo hi", timeout_s=30)).stdout, end="")

asyncio.run(main())
"""
    assert subprocess.check_output([sys.executable, "-c", script, spec.image]) == b"hi\n"


@given(st.text("<mar\n").map(str.encode), st.integers(1, 12))
def test_the_mark_is_found_however_the_stream_is_split(before, size):
    out, data = bytearray(), before + b"<mark>7\nlater"
    scanner = UpToMark(b"<mark>", out.extend)
    for start in range(0, len(data), size):
        scanner.feed(data[start : start + size])
    scanner.flush()
    assert (out, scanner.line) == (before, b"7")
