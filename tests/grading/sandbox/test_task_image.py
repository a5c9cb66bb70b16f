"""A task's environment, in each sandbox that can give one."""

import asyncio
import io
import os
import re
import tarfile
import threading
import uuid
from contextlib import closing

import pytest

from skilldesk_grading.core.errors import Unavailable
from skilldesk_grading.core.sandbox import File, SandboxSpec, TaskImage
from skilldesk_grading.sandbox.choose import make_ready, open_sandbox
from skilldesk_grading.sandbox.docker.engine import connect
from skilldesk_grading.sandbox.docker.task_image import Build
from skilldesk_grading.sandbox.protocol import SandboxError
from tests.grading.sandbox.helpers import Sleeper, sh, until
from tests.support.engine import IMAGE
from tests.support.registry import registry

NEEDS = {"confined", "shell"}


def task_image(lines, *files, base=IMAGE, **settings):
    return TaskImage(
        context=(File("Dockerfile", f"FROM {base}\n{lines}".encode()), *files), **settings
    )


def docker(task_image, **settings):
    return open_sandbox(SandboxSpec("docker", task_image=task_image, **settings))


def archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("in/packed"))
    return packed.getvalue()


async def test_both_follow_a_dockerfile_alike(opened):
    lines = """
        ARG NAME=app
        ENV GREETING="hello $NAME" \\
            # A comment in the middle.
            PATH=/opt/bin:$PATH
        WORKDIR /usr/src/${NAME}
        COPY data/*.csv ./
        COPY ["data", "all data/"]
        COPY --chmod=755 tool /usr/local/bin
        ADD more.tgz more
    """
    files = [File(f"data/{name}", b"") for name in ("a.csv", "gold.csv", "b.txt")]
    files += [File("tool", b"#!/bin/sh\necho $GREETING"), File("more.tgz", archive())]
    async with opened(
        task_image=task_image(lines, *files, File(".dockerignore", b"**/gold*"))
    ) as box:
        assert box.workspace == "/usr/src/app"
        said = await sh(box, "tool; pwd; echo ~ ${PATH%%:*}; echo made >out")
        assert said == "hello app\n/usr/src/app\n/root /opt/bin\n"
        await box.end_processes()
        assert await box.read("out", max_bytes=9) == b"made\n"
        items = (await box.snapshot(".")).items
    assert {path for path, item in items.items() if item.kind == "file"} == {
        *("a.csv", "all data/a.csv", "all data/b.txt", "more/in/packed", "out")
    }
    assert not os.path.exists("/usr/local/bin/tool")


async def test_no_dockerfile_and_links_in_the_way(opened):
    async with opened(task_image=TaskImage()) as box:
        assert box.workspace == "/app"
        await sh(box, "mkdir /mine /logs; ln -s /mine /tests; ln -s /mine /logs/verifier")
        await sh(box, "echo kept >/mine/kept; ln -s /mine/kept link")
        await box.put([File("/tests/a", b""), File("/logs/verifier", None), File("link", b"new")])
        said = await sh(box, "ls /mine /tests /logs/verifier; cat /mine/kept")
    assert said.split() == ["/logs/verifier:", "/mine:", "kept", "/tests:", "a", "kept"]


async def test_a_missing_source_fails_the_trial(opened):
    with pytest.raises(SandboxError, match=r"(?s)Dockerfile.*absent\.csv") as error:
        async with opened(task_image=task_image("COPY absent.csv /app/")):
            pass
    assert "--allow-network" not in str(error.value)


@pytest.mark.parametrize("kind", ["files", "none"])
async def test_the_others_refuse(kind):
    spec = SandboxSpec(kind, task_image=TaskImage())
    with pytest.raises(Unavailable, match="--sandbox to bubblewrap"):
        await make_ready(spec, print)
    with pytest.raises(SandboxError, match="bubblewrap or docker"):
        open_sandbox(spec)


async def test_users_and_limits(image):
    lines = """
        RUN useradd -m ann && install -d -o ann /srv/real && ln -s /srv/real /work
        ENV PATH=/home/ann:$PATH
        USER ann
    """
    sleeper = Sleeper()
    async with docker(task_image(lines, workdir="/work", cpus=1.5), memory_mb=300) as box:
        await sh(box, "printf '#!/bin/sh\nexit 9' >~/tar; chmod +x ~/tar")
        await box.put([File("/skills/a/SKILL.md", b"skill\n"), File(".", None), File("in", b"")])
        assert await sh(box, "whoami; echo ~; cat /skills/a/*") == "ann\n/home/ann\nskill\n"
        await box.write("own", b"private")
        await sh(box, "chmod 0 own; ! kill -0 1 && [[ ! -w /proc/1/fd/0 && ! -w /skills ]]")
        assert (await box.snapshot(".")).items["own"].content == b"private"
        await sh(box, f"setsid {sleeper.command} &")
        await until(sleeper.count)
        await box.end_processes()
        assert not sleeper.count()
        box.user = "root"
        assert await sh(box, "chown ann in; echo ~; su ann -c whoami") == "/root\nann\n"
        box.user = "4321"
        assert await sh(box, "id -u") == "4321\n"
        box.user = "nobody-here"
        with pytest.raises(SandboxError, match="as `nobody-here`"):
            await box.run("true", timeout_s=30)
        with closing(connect()) as api:
            limits = api.inspect_container(api.containers()[0])["HostConfig"]
        assert (limits["CpuQuota"], limits["Memory"]) == (150_000, 300 * 2**20)


async def test_a_build_is_shared_and_kept_until_an_input_changes(
    image, engine_service, monkeypatch
):
    builds, real = [], Build._build
    monkeypatch.setattr(Build, "_build", lambda *args: builds.append(1) or real(*args))
    base = f"localhost/{uuid.uuid4().hex}:1"
    engine_service.podman("tag", image, base)

    async def seen(data, ignored=b""):
        files = File("data", data), File("junk", ignored), File(".dockerignore", b"junk")
        async with docker(task_image("COPY data /", *files, base=base)) as box:
            return await box.read("/data", max_bytes=9)

    assert await asyncio.gather(seen(b"1"), seen(b"1")) == [b"1", b"1"]
    assert (await seen(b"1", b"other"), len(builds)) == (b"1", 1)
    assert (await seen(b"2"), len(builds)) == (b"2", 2)
    with closing(connect()) as api:
        built = api.images(filters={"label": "skilldesk.task"}, quiet=True)
    engine_service.podman("tag", built[0], base)
    assert (await seen(b"2"), len(builds)) == (b"2", 3)


async def test_a_build_has_no_network_and_says_so(image):
    lines = "RUN seq 99; echo devices $(cut -sd: -f1 /proc/net/dev) end; exit 7; apt-get install"
    with pytest.raises(SandboxError) as error:
        async with docker(task_image(lines + " a-package" * 60)):
            pass
    assert re.search(r"7.*--allow-network.* devices lo end\n", str(error.value)[:400])
    with pytest.raises(SandboxError, match=r"line 2 downloads.*--allow-network"):
        async with docker(task_image("ADD http://127.0.0.1:1/a /a")):
            pass


async def test_a_slow_build_is_given_up(image):
    before = set(threading.enumerate())
    with pytest.raises(SandboxError, match=r"more than 2 s \(`build_timeout_sec`\)"):
        async with docker(task_image("RUN sleep 15", build_timeout_s=2)):
            pass
    await until(lambda: set(threading.enumerate()) <= before)  # It hung up, and reads no more.


async def test_a_prebuilt_image(image):
    async with docker(TaskImage(image=image), image="localhost/unused:1") as box:
        assert await sh(box, "pwd") == "/\n"
    with registry() as address, pytest.raises(SandboxError, match=r"Could not pull .*absent:1"):
        async with docker(TaskImage(image=f"{address}/absent:1")):
            pass
