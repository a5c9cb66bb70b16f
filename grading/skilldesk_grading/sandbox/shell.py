"""A sandbox whose files are in a temporary folder on the host, and its `none` launcher."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from skilldesk_grading.core.sandbox import NO_ROOM, SKILLS, WORKSPACE, File, Room, Snapshot
from skilldesk_grading.core.threads import finish_in_thread
from skilldesk_grading.sandbox.folder import Folder
from skilldesk_grading.sandbox.full_disk import DiskMonitor
from skilldesk_grading.sandbox.ports import serving
from skilldesk_grading.sandbox.programs import find_program
from skilldesk_grading.sandbox.protocol import (
    Entrypoint,
    Limit,
    Parts,
    SandboxError,
    Serve,
    Spawn,
    parts_of,
)
from skilldesk_grading.sandbox.scripted import BashJob, BashSandbox
from skilldesk_grading.sandbox.spawning import spawning_through_port
from skilldesk_grading.sandbox.supervisor import LOOP, Launcher, Supervisor, environment, spawn

# The pipe closes when its owner dies, even of `kill -9`.
_DIE_WITH_OWNER = "(trap '' HUP INT QUIT TERM; read <&{fd}; kill -9 0) >/dev/null 2>&1 &"
_KILL_TIMEOUT_S = 5


@dataclass(frozen=True, slots=True)
class StartingState:
    """The working directory, files and variables that a sandbox starts with."""

    workdir: str = WORKSPACE
    files: tuple[File, ...] = (File(WORKSPACE, None),)
    variables: Mapping[str, str] = field(default_factory=dict)
    entrypoint: Entrypoint | None = None


class ShellSandbox(BashSandbox):
    def __init__(self, folder: Folder, launcher: Launcher, start: StartingState) -> None:
        self.workspace = launcher.root + start.workdir
        self._variables = start.variables
        self.entrypoint = start.entrypoint
        self.skills_folder = launcher.root + SKILLS
        self._folder = folder
        self._launcher = launcher
        self._supervisor = Supervisor(launcher)
        self._jobs = 0

    @property
    def killed_by(self) -> Limit | None:
        return self._supervisor.killed_by

    async def put(self, files: Iterable[File]) -> None:
        def stage() -> None:
            for file in files:
                with _host_errors(f"stage {file.path}"):
                    parts = self._parts(file.path)
                    if file.content is None:
                        self._folder.make_folder(parts)
                    else:
                        self._folder.make_file(parts, file.content, file.executable)

        await finish_in_thread(stage)

    async def program(self, name: str) -> list[str]:
        return list(find_program(name).command)

    @asynccontextmanager
    async def listen(self, serve: Serve) -> AsyncIterator[int]:
        await self._supervisor.start()
        with _host_errors("open a port"):
            listener = await finish_in_thread(self._launcher.listening_socket)
        async with serving(listener, serve):
            yield listener.getsockname()[1]

    def spawning(self, command: str, env: Mapping[str, str]) -> AbstractAsyncContextManager[Spawn]:
        return spawning_through_port(self, command, env)

    async def end_processes(self) -> None:
        await self._supervisor.stop()

    async def snapshot(self, folder: str, more: Room = NO_ROOM) -> Snapshot:
        return await finish_in_thread(lambda: self._folder.snapshot(self._parts(folder), more))

    def _parts(self, path: str) -> Parts:
        root, parts = parts_of(f"{self._launcher.root}/"), parts_of(path, self.workspace)
        if parts[: len(root)] != root:
            raise SandboxError(f"{path} is outside the sandbox's folder")
        return parts[len(root) :]

    async def _job(self, job: BashJob) -> int | Limit:
        # Fresh FIFOs each time, or an earlier job's background output would land in this one's.
        self._jobs += 1
        here = self._folder.control / str(self._jobs)
        outputs = {here.with_suffix(".out"): job.out}
        redirect = 'exec <"$job.in" >"$job.out" 2>&1'
        if job.err:
            outputs[here.with_suffix(".err")] = job.err
            redirect += ' 2>"$job.err"'
        inputs = {
            here: f"{redirect}\n{job.script}".encode(errors="replace"),
            here.with_suffix(".command"): job.command.encode(errors="replace"),
            here.with_suffix(".in"): job.stdin,
        }
        with _host_errors("run a command"):
            try:
                await finish_in_thread(lambda: [p.write_bytes(data) for p, data in inputs.items()])
                script = f"{self._launcher.control}/{here.name}"
                disk = DiskMonitor(self._folder.base)
                with disk.watching():
                    result = await self._supervisor.run(script, outputs, job.timeout_s, job.stop)
                if disk.was_full(job):  # That says nothing about the skill.
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
                return result
            finally:
                for path in (*inputs, *outputs):
                    path.unlink(missing_ok=True)


@contextmanager
def _host_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        said = str(error)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            said = f"{tempfile.gettempdir()} is full; make room, or point TMPDIR at a larger disk"
        raise SandboxError(f"Could not {doing}: {said}") from error


@asynccontextmanager
async def open_shell(
    launcher_for: Callable[[Folder], Launcher], start: StartingState
) -> AsyncIterator[ShellSandbox]:
    with _host_errors("make a temporary folder"):
        folder = Folder()
    try:
        with _host_errors("prepare the sandbox"):
            folder.control.mkdir()
            for path in (SKILLS, "/home/agent", "/tmp"):
                folder.make_folder(parts_of(path))
        launcher = launcher_for(folder)
        sandbox = ShellSandbox(folder, launcher, start)
        try:
            await sandbox.put(file._replace(path=launcher.root + file.path) for file in start.files)
            yield sandbox
        finally:
            await sandbox.end_processes()
    finally:
        with _host_errors(f"remove {folder.base}"):
            await finish_in_thread(folder.remove)


class Host:
    """The `Launcher` that runs the supervisor's shell directly on this machine."""

    def __init__(self, folder: Folder, path: str) -> None:
        self._path = path
        self.root = str(folder.root)
        self.control = str(folder.control)
        self._lifeline: int | None = None

    def start(self) -> subprocess.Popen[bytes]:
        theirs, ours = os.pipe()
        argv = [shutil.which("bash") or "bash", "-c", _DIE_WITH_OWNER.format(fd=theirs) + LOOP]
        variables = environment(self.root, self._path)
        if sys.platform == "darwin":  # Not every macOS has C.UTF-8.
            variables["LANG"] = "en_US.UTF-8"
        try:
            process = spawn(argv, variables, theirs)
        except OSError:
            os.close(ours)
            raise
        self._lifeline = ours
        return process

    def listening_socket(self) -> socket.socket:
        return socket.create_server(("127.0.0.1", 0))

    def finish_starting(self) -> None:
        pass

    def limit_passed(self) -> None:
        """Only time is limited on the host."""

    def kill(self, process: subprocess.Popen[bytes]) -> None:
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        # `timeout` and job control make process groups of their own, within our session.
        deadline = time.monotonic() + _KILL_TIMEOUT_S
        while (pids := _alive_in_session(process.pid)) and time.monotonic() < deadline:
            for pid in pids:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.001)
        process.wait()


def _alive_in_session(session: int) -> list[int]:
    pids = []
    if sys.platform == "linux":  # Where `ps` may not be installed.
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if os.getsid(int(folder.name)) == session:
                    state = (folder / "stat").read_bytes().rpartition(b") ")[2][:1]
                    pids += [int(folder.name)] if state != b"Z" else []
    else:
        argv = ["/bin/ps", "-A", "-o", "pid=", "-o", "stat="]
        listed = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).stdout
        for pid, state, *_ in map(bytes.split, listed.splitlines()):
            with suppress(OSError):
                if os.getsid(int(pid)) == session and not state.startswith(b"Z"):
                    pids.append(int(pid))
    return pids
