"""Starts bubblewrap over a temporary folder, with the host's programs mounted read-only."""

import glob
import os
import re
import shutil
import signal
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox.bubblewrap import host_mounts, usage
from skilldesk_grading.sandbox.folder import Folder
from skilldesk_grading.sandbox.layout import Layout, layout_of
from skilldesk_grading.sandbox.paths import CONTROL, SYSTEM_PATH, parts_of
from skilldesk_grading.sandbox.protocol import SandboxError
from skilldesk_grading.sandbox.shell import ShellSandbox, open_shell
from skilldesk_grading.sandbox.supervisor import (
    LOOP,
    Limit,
    environment,
    release,
    spawn,
    wait_until_ready,
)


class Bubblewrap:
    """The `Launcher` that runs the supervisor's shell inside new namespaces."""

    root = ""
    control = CONTROL

    def __init__(self, spec: SandboxSpec, layout: Layout, folder: Folder) -> None:
        self._layout = layout
        self._spec = spec
        self._folder = folder
        self._info = folder.base / "info.json"

    def start(self) -> subprocess.Popen[bytes]:
        options = ["--unshare-all", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
        options += ["--share-net"] if self._spec.network else []
        options += ["--as-pid-1", "--hostname", "sandbox", "--chdir", "/"]
        options += [word for mount in self._mounts() for word in mount]
        info = os.open(self._info, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        argv = [shutil.which("bwrap") or "bwrap", *options, "--info-fd", str(info)]
        # bwrap itself gets the clean variables, so no /proc/*/environ can hold the host's.
        return spawn(
            [*argv, "bash", "-c", self._hard_limits() + LOOP], environment("", SYSTEM_PATH), info
        )

    def limit_passed(self) -> Limit | None:
        pid = self._first_pid()
        return usage.limit_passed(f"/proc/{pid}/root/proc", self._spec) if pid else None

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        # The kernel ends a namespace's processes before it lets bwrap see pid 1 exit.
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._first_pid() or process.pid, signal.SIGKILL)
        process.wait()

    def _first_pid(self) -> int | None:
        with suppress(FileNotFoundError):
            if found := re.search(r'"child-pid": (\d+)\D', self._info.read_text()):
                return int(found[1])
        return None

    def _hard_limits(self) -> str:
        """Shell lines that set kernel limits, for what grows between two checks of the watchdog."""
        script = "echo 1000 >/proc/self/oom_score_adj; ulimit -c 0\n"
        # Older kernels count all of the user's threads, those outside the sandbox too.
        if [int(number) for number in re.findall(r"\d+", os.uname().release)] >= [5, 14]:
            script += f"ulimit -u {max(4096, 8 * self._spec.processes)}\n"
        return script

    def _mounts(self) -> Iterator[tuple[str, ...]]:
        """The mount options for bwrap.

        Each mount point is made anew, because bwrap would follow a link that the agent left there.
        """
        folder = self._folder
        yield "--bind", str(folder.root), "/"
        shown = list(self._host_paths())
        for path in shown:
            yield "--ro-bind", path, path
        masks = _masks((host_mounts.SOURCES, str(folder.base.parent), *self._spec.hidden), shown)
        points = (
            host_mounts.graft_point(f.path, {host_mounts.SOURCES, *masks})
            for f in self._layout.files
        )
        grafts = set(filter(None, points))
        yield from self._graft(grafts)
        for path in masks:
            if path not in grafts:
                yield "--tmpfs", path, "--remount-ro", path
        for path in ("/proc", "/dev", self.control):
            folder.make_folder(parts_of(path))
        yield "--proc", "/proc", "--dev", "/dev", "--ro-bind", str(folder.control), self.control
        # No tmpfs is left writable, as its files would be memory that no process answers for.
        shared = folder.base / "shm"
        shared.mkdir(exist_ok=True)
        yield "--bind", str(shared), "/dev/shm", "--remount-ro", "/dev"
        for name, text in _etc_files().items():
            folder.make_file(("etc", name), text.encode())

    def _graft(self, grafts: set[str]) -> Iterator[tuple[str, ...]]:
        """Mounts that add a task's files to read-only host folders, such as /usr/local/bin.

        Each such folder becomes a tmpfs with one mount for each entry. The task's files are stored
        under the host folder's mount, where the agent cannot swap them for links.
        """
        for parent in sorted({os.path.dirname(path) for path in grafts}):
            ours = {path for path in grafts if os.path.dirname(path) == parent}
            yield "--tmpfs", parent
            for path in sorted({str(entry) for entry in Path(parent).iterdir()} - ours):
                if os.path.islink(path):
                    yield "--symlink", os.readlink(path), path
                else:
                    yield "--ro-bind", path, path
            for path in sorted(ours):
                yield "--bind", f"{self._folder.root}{path}", path
            yield "--remount-ro", parent

    def _host_paths(self) -> Iterator[str]:
        """The host paths to mount read-only. Makes a mount point for each."""
        names = host_mounts.ETC + (host_mounts.ETC_FOR_NETWORK if self._spec.network else ())
        etc = [path for name in names for path in glob.glob(f"/etc/{name}")]
        for path in filter(os.path.exists, (*host_mounts.SYSTEM, *etc)):
            if path in host_mounts.SYSTEM and os.path.realpath(path).startswith("/usr/"):
                # A link, so that a mask under /usr/lib also holds under /lib.
                self._folder.make_link(parts_of(path), os.path.realpath(path))
                continue
            if os.path.isdir(path):
                self._folder.make_folder(parts_of(path))
            else:
                self._folder.make_file(parts_of(path), b"")
            yield path


@asynccontextmanager
async def open_bubblewrap(spec: SandboxSpec) -> AsyncIterator[ShellSandbox]:
    layout = (
        await finish_in_thread(partial(layout_of, spec.task_image)) if spec.task_image else Layout()
    )
    async with open_shell(partial(Bubblewrap, spec, layout), layout) as sandbox:
        yield sandbox


def _masks(hidden: tuple[str, ...], shown: list[str]) -> list[str]:
    """The outermost `hidden` folders that lie inside a mounted one, and so must be covered."""
    folders = {Path(path).resolve() for path in hidden if os.path.isdir(path)}
    showing = {path for path in folders if any(str(parent) in shown for parent in path.parents)}
    return sorted(str(path) for path in showing if showing.isdisjoint(path.parents))


def _etc_files() -> dict[str, str]:
    return {
        "passwd": f"agent:x:{os.getuid()}:{os.getgid()}::/home/agent:/bin/bash\n",
        "group": f"agent:x:{os.getgid()}:\n",
        "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    }


def probe() -> str | None:
    """Why bubblewrap fails here, or None. Only a real start shows that namespaces are allowed."""
    try:
        folder = Folder()
        try:
            folder.control.mkdir()
            launcher = Bubblewrap(SandboxSpec("bubblewrap"), Layout(), folder)
            process = launcher.start()
            try:
                wait_until_ready(process)
            finally:
                release(launcher, process)
        finally:
            folder.remove()
    except (OSError, SandboxError) as error:
        return str(error)
    return None
