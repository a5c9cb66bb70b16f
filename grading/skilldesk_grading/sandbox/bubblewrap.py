"""The default sandbox on Linux: namespaces made by bubblewrap, with no image and no daemon.

Its root is a temporary folder, in which the host's programs are mounted read-only.
"""

import glob
import os
import posixpath
import re
import shutil
import signal
import socket
import subprocess
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from shlex import join

from skilldesk_grading.core.sandbox import File, SandboxSpec, TaskImage
from skilldesk_grading.core.text import counted
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.folder import Folder
from skilldesk_grading.sandbox.main_service import follow_compose, needs_engine
from skilldesk_grading.sandbox.mounts import SOURCES, SYSTEM, search_path
from skilldesk_grading.sandbox.ports import listen_inside, open_low_ports
from skilldesk_grading.sandbox.programs import find_program
from skilldesk_grading.sandbox.protocol import (
    CONTROL,
    SYSTEM_PATH,
    TASK_WORKDIR,
    Limit,
    SandboxError,
    absolute,
    entrypoint_of,
    is_root,
    parts_of,
    thread_limit,
)
from skilldesk_grading.sandbox.shell import ShellSandbox, StartingState, open_shell
from skilldesk_grading.sandbox.supervisor import LOOP, environment, release, spawn, wait_until_ready
from skilldesk_grading.sandbox.unpacked import UNPACKED, VARIABLES, unpacked

# By name, because the rest of /etc holds keys, and registry addresses with tokens in them.
ETC = ("alternatives", "fonts", "java-*", "ld.so.cache", "mime.types", "os-release")
ETC_FOR_NETWORK = ("resolv.conf", "ssl/certs", "ca-certificates", "pki/tls/certs", "pki/ca-trust")
_TAKEN = (
    *("/proc", "/dev", CONTROL),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", *ETC, *ETC_FOR_NETWORK)),
)
# To add to a host folder takes a mount for each of its entries, and each mount slows the next.
_MAX_ENTRIES = 500
_UNPACK_S = 120


class Bubblewrap:
    """The `Launcher` that runs the supervisor's shell inside new namespaces."""

    root = ""
    control = CONTROL

    def __init__(
        self,
        spec: SandboxSpec,
        start: StartingState,
        folder: Folder,
        unpacked: tuple[str, Path] | None = None,
    ) -> None:
        """`unpacked` is a mount option and the host folder to show at `UNPACKED`."""
        self._unpacked = unpacked
        self._task_files = start.files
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
        variables = environment("", search_path(self._spec.mounts, SYSTEM_PATH))
        return spawn([*argv, "bash", "-c", self._hard_limits() + LOOP], variables, info)

    def finish_starting(self) -> None:
        if self._spec.task_image and not self._spec.network:  # Never the host's network.
            open_low_ports(self._first_pid() or 0)

    def limit_passed(self) -> Limit | None:
        pid = self._first_pid()
        return _exceeded_limit(f"/proc/{pid}/root/proc", self._spec) if pid else None

    def listening_socket(self) -> socket.socket:
        if self._spec.network:  # It has the host's loopback.
            return socket.create_server(("127.0.0.1", 0))
        return listen_inside(self._first_pid() or 0)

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
        """Shell lines that set the kernel's limits."""
        script = "echo 1000 >/proc/self/oom_score_adj; ulimit -c 0\n"
        # Older kernels count all of the user's threads, those outside the sandbox too.
        if [int(number) for number in re.findall(r"\d+", os.uname().release)] >= [5, 14]:
            script += f"ulimit -u {thread_limit(self._spec.processes)}\n"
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
        masks = _masks((SOURCES, str(folder.base.parent), *self._spec.hidden), shown)
        points = (_graft_point(f.path, {SOURCES, *masks}) for f in self._task_files)
        grafts = set(filter(None, points))
        yield from self._graft(grafts)
        covered = [path for path in masks if path not in grafts]
        yield from (("--tmpfs", path) for path in covered)
        yield from self._program_mounts(shown, masks)
        yield from self._tool_mounts(covered)
        yield from (("--remount-ro", path) for path in covered)
        if self._unpacked:
            folder.make_folder(parts_of(UNPACKED))
            yield *map(str, self._unpacked), UNPACKED
        for path in ("/proc", "/dev", self.control):
            folder.make_folder(parts_of(path))
        yield "--proc", "/proc", "--dev", "/dev", "--ro-bind", str(folder.control), self.control
        # No tmpfs is left writable, as its files would be memory that no process answers for.
        shared = folder.base / "shm"
        shared.mkdir(exist_ok=True)
        yield "--bind", str(shared), "/dev/shm", "--remount-ro", "/dev"
        for name, text in _etc_files().items():
            folder.make_file(("etc", name), text.encode())

    def _program_mounts(self, shown: list[str], masks: list[str]) -> Iterator[tuple[str, ...]]:
        """Mounts for the spec's programs, at their own paths, where they find their libraries."""
        for name in self._spec.programs:
            for path in find_program(name).files:
                if any(map(path.is_relative_to, masks)):
                    raise SandboxError(f"`{name}` is in {path}, which the agent may not see")
                if not any(map(path.is_relative_to, (*shown, *SYSTEM))):
                    yield self._bind(str(path))

    def _tool_mounts(self, masks: list[str]) -> Iterator[tuple[str, ...]]:
        """Mounts for `--mount`. A virtual environment is often within a masked repository."""
        mounts = self._spec.mounts
        for path, target in dict(link for mount in mounts for link in mount.links).items():
            if any(map(Path(path).is_relative_to, masks)):
                yield "--symlink", target, path
            else:
                self._folder.make_link(parts_of(path), target)
        yield from map(self._bind, sorted({path for mount in mounts for path in mount.paths}))
        for path in sorted({path for mount in mounts for path in mount.hidden}):
            if os.path.isdir(path):
                yield "--tmpfs", path, "--remount-ro", path
            elif os.path.exists(path):
                (empty := self._folder.base / "empty").touch()
                yield "--ro-bind", str(empty), path

    def _bind(self, path: str) -> tuple[str, ...]:
        if not _is_mounted(path):  # Else the host has the mount point, or bwrap makes it.
            self._make_mount_point(path)
        return "--ro-bind", path, path

    def _make_mount_point(self, path: str) -> None:
        if os.path.isdir(path):
            self._folder.make_folder(parts_of(path))
        else:
            self._folder.make_file(parts_of(path), b"")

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
        names = ETC + (ETC_FOR_NETWORK if self._spec.network else ())
        etc = [path for name in names for path in glob.glob(f"/etc/{name}")]
        for path in filter(os.path.exists, (*SYSTEM, *etc)):
            if path in SYSTEM and os.path.realpath(path).startswith("/usr/"):
                # A link, so that a mask under /usr/lib also holds under /lib.
                self._folder.make_link(parts_of(path), os.path.realpath(path))
            else:
                self._make_mount_point(path)
                yield path


@asynccontextmanager
async def open_bubblewrap(spec: SandboxSpec) -> AsyncIterator[ShellSandbox]:
    start = (
        await finish_in_thread(partial(_starting_state, spec.task_image))
        if spec.task_image
        else StartingState()
    )
    name, mount = next((name for name in spec.programs if name in VARIABLES), None), None
    if name and (folder := await unpacked(name, partial(_unpack, name))):
        mount = "--ro-bind", folder
        start = replace(start, variables={**start.variables, VARIABLES[name]: UNPACKED})
    async with open_shell(partial(Bubblewrap, spec, start, unpacked=mount), start) as sandbox:
        yield sandbox


async def _unpack(name: str, folder: Path) -> bool:
    """In a sandbox of its own, so that no agent can ever write to what later trials run."""
    spec, start = SandboxSpec("bubblewrap", programs=(name,)), StartingState()
    launcher = partial(Bubblewrap, spec, start, unpacked=("--bind", folder))
    async with open_shell(launcher, start) as sandbox:
        command = join([*await sandbox.program(name), "--version"])
        done = await sandbox.run(command, timeout_s=_UNPACK_S, env={VARIABLES[name]: UNPACKED})
    return done.exit_code == 0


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
            launcher = Bubblewrap(SandboxSpec("bubblewrap"), StartingState(), folder)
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


def _exceeded_limit(proc: str, spec: SandboxSpec) -> Limit | None:
    """Measure memory and processes from the host, in the sandbox's own /proc.

    Resource limits cannot do this: RLIMIT_NPROC does not bind root, and RLIMIT_AS stops node and
    the JVM, which reserve far more than they use.
    """
    try:
        folders = [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit() and name != "1"]
    except OSError:  # The sandbox has just ended.
        return None
    if len(folders) > spec.processes:
        return "processes"
    allowed = spec.memory_mb * 1024
    resident = {folder: _kilobytes(f"{folder}/status", 0) for folder in folders}
    if sum(resident.values()) <= allowed:
        return None
    # That counted pages shared by forked workers once for each. The exact figure is slow to read.
    exact = sum(_kilobytes(f"{folder}/smaps_rollup", size) for folder, size in resident.items())
    return "memory" if exact > allowed else None


def _kilobytes(path: str, if_unknown: int) -> int:
    """Memory that the kernel cannot drop, so mapped files do not count."""
    try:
        with open(path, "rb") as file:
            sizes = re.findall(rb"^(?:Rss|Pss_)(?:Anon|Shmem):\s*(\d+)", file.read(), re.MULTILINE)
    except (FileNotFoundError, ProcessLookupError):
        return 0
    except OSError:
        return if_unknown
    return sum(map(int, sizes)) if sizes else if_unknown


def _starting_state(task_image: TaskImage) -> StartingState:
    """A task's paths and variables, less what `not_applied` names."""
    stage = dockerfile.recipe_of(task_image).last
    if stage.faults:
        raise SandboxError(f"Could not follow the task's Dockerfile: {'; '.join(stage.faults)}")
    follow_compose(stage, task_image)
    workdir = absolute(task_image.workdir or ".", stage.workdir)
    search = filter(None, f"{stage.env['PATH']}:{SYSTEM_PATH}".split(":"))
    variables = {"HOME": "/root", **stage.env, "PATH": ":".join(dict.fromkeys(search))}
    wanted = [File(absolute(variables["HOME"], "/"), None), *stage.files, File(workdir, None)]
    files = (file._replace(path=path) for file in wanted if (path := _place(file.path)))
    entrypoint = entrypoint_of(task_image, stage.entrypoint, stage.workdir, bool(stage.runs))
    return StartingState(_place(workdir) or workdir, tuple(files), variables, entrypoint)


def not_applied(task_image: TaskImage) -> list[str]:
    """What the task's image asks for and bubblewrap cannot give, each as a phrase for a message."""
    stage = dockerfile.recipe_of(task_image).last
    follow_compose(stage, task_image)
    image = task_image.image or stage.image
    notes = [f"the image `{image}`"] if image and image != "scratch" else []
    if stage.runs:
        notes.append(counted(stage.runs, "`RUN` line"))
    if not is_root(stage.user):
        notes.append(f"`USER {stage.user}`")
    notes += [*stage.left_out, *needs_engine(task_image)]
    folders = {
        posixpath.dirname(file.path)
        for file in stage.files
        if file.content is not None and _place(file.path) is None
    }
    notes += [
        f"what is copied into the system folder `{folder}`"
        for folder in sorted(folders)
        if not any(folder.startswith(f"{other}/") for other in folders)
    ]
    if _place(workdir := absolute(task_image.workdir or ".", stage.workdir)) is None:
        notes.append(f"write access to the system folder `{workdir}`")
    is_guess = workdir == TASK_WORKDIR and not (task_image.workdir or stage.has_workdir)
    if is_guess and task_image.context:
        notes.append("the image's working directory, for want of a `WORKDIR`")
    if task_image.cpus:
        notes.append(f"`cpus = {task_image.cpus:g}`")
    return notes


def _place(path: str) -> str | None:
    """Where to store a file so that the sandbox sees it at `path`. None if that is impossible."""
    if "\0" in path or any(fnmatchcase(f"{path}/", f"{taken}/*") for taken in _TAKEN):
        return None
    if not _is_mounted(path):
        return path
    parent, name = posixpath.split(path)
    real = posixpath.join(os.path.realpath(parent), name)  # Such as /lib, which is /usr/lib.
    if not _is_mounted(real) or (point := _graft_point(real)) is None:
        return None
    try:
        return real if len(os.listdir(posixpath.dirname(point))) <= _MAX_ENTRIES else None
    except OSError:
        return None


def _graft_point(path: str, masks: Collection[str] = (SOURCES,)) -> str | None:
    """For a path under a host mount, its first part that is masked or is no folder on the host.

    The task's file or folder is mounted at that point.
    """
    parts = parts_of(path)
    for length in range(2, len(parts) + 1) if _is_mounted(path) else ():
        step = "/" + "/".join(parts[:length])
        if step in masks or not os.path.isdir(step):
            return step
    return None


def _is_mounted(path: str) -> bool:
    return any(f"{path}/".startswith(f"{top}/") and os.path.exists(top) for top in SYSTEM)
