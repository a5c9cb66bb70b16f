"""A container engine of the tests' own: Podman's Docker API, with one imported image."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.components import missing, need_program
from tests.support.runs import wait_until

IMAGE = "localhost/base:1"
_SETTINGS = """
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
exit_command_delay = 3
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]
"""
# A test may serve an image on loopback, and none may fetch the default one.
_REGISTRIES = """
[[registry]]
location = "127.0.0.1"
insecure = true
[[registry]]
location = "docker.io"
blocked = true
"""


class Service:
    """Keeps its images and containers in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "containers.conf").write_text(_SETTINGS)
        (folder / "registries.conf").write_text(_REGISTRIES)
        self._env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_REGISTRIES_CONF": str(folder / "registries.conf"),
        }
        self._argv = [need_program("podman"), "--root", folder / "root"]
        self._argv += ["--runroot", folder / "run", "--tmpdir", folder / "tmp"]

    def podman(self, *words):
        argv = [*self._argv, *words]
        done = subprocess.run(argv, env=self._env, cwd=self.folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextlib.contextmanager
    def listening(self, name):
        """Yields the process and its address. A test may start a second one, to kill it."""
        socket = self.folder / name
        argv = [*self._argv, "system", "service", "-t", "0", f"unix://{socket}"]
        # Its monitor leaves a file named `oom` in the working directory.
        with subprocess.Popen(
            argv, env=self._env, cwd=self.folder, stderr=subprocess.DEVNULL
        ) as process:
            try:
                wait_until(lambda: socket.exists() or process.poll() is not None, "the engine")
                assert process.poll() is None, "Podman's service did not start"
                yield process, f"unix://{socket}"
            finally:
                process.kill()
                socket.unlink(missing_ok=True)

    def containers(self):
        return self.podman("ps", "--all", "--quiet", "--no-trunc").split()

    def remove(self):
        self.podman("rm", "--all", "--force", "--time", "0")
        # The monitor of each command runs Podman once more, which would make the folder anew.
        ours, processes = os.fsencode(self.folder), ["ps", "-eww", "-o", "args"]
        wait_until(lambda: ours not in subprocess.check_output(processes), "Podman's monitors")
        # A build that was given up stays mounted.
        mounts = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines()]
        for mount in reversed(mounts):
            if Path(mount).is_relative_to(self.folder):
                subprocess.run(["umount", "--lazy", mount], check=True)
        shutil.rmtree(self.folder)


@contextlib.contextmanager
def running_service():
    need_program("runc")
    base = Path(os.environ.get("SKILLDESK_TOOLS", "/opt/skilldesk-tools")) / "base.tar"
    if not base.exists():
        missing(f"there is no base image at {base}")
    # Not under pytest's folder: the path of a socket must be short.
    service = Service(Path(tempfile.mkdtemp(prefix="engine-", dir="/tmp")))
    try:
        service.podman("import", base, IMAGE)
        with service.listening("api.sock") as (_, service.address):
            yield service
    finally:
        service.remove()


@pytest.fixture(scope="session")
def engine_service():
    with running_service() as service:
        yield service


@pytest.fixture
def engine(engine_service, monkeypatch):
    """Points DOCKER_HOST at the session's engine for one test, and gives the image's name."""
    monkeypatch.setenv("DOCKER_HOST", engine_service.address)
    return IMAGE


@pytest.fixture
def networks(engine):
    """For a test that makes networks. The workers' engines would pick one bridge and subnet."""
    import fcntl  # Windows has none, and has no such engine either.

    with open("/tmp/skilldesk-test-networks.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
