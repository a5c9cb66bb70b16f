"""The `none` sandbox: a temporary folder and clean variables, with no isolation."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from skilldesk_grading.sandbox.folder import Folder
from skilldesk_grading.sandbox.supervisor import LOOP, environment, spawn

# The pipe closes when its owner dies, even of `kill -9`.
_DIE_WITH_OWNER = "(trap '' HUP INT QUIT TERM; read <&{fd}; kill -9 0) >/dev/null 2>&1 &"
_KILL_TIMEOUT_S = 5


class Host:
    """The `Launcher` that runs the supervisor's shell directly on this machine."""

    def __init__(self, folder: Folder) -> None:
        self.root = str(folder.root)
        self.control = str(folder.control)
        self._lifeline: int | None = None

    def start(self) -> subprocess.Popen[bytes]:
        theirs, ours = os.pipe()
        argv = [shutil.which("bash") or "bash", "-c", _DIE_WITH_OWNER.format(fd=theirs) + LOOP]
        try:
            process = spawn(argv, environment(self.root, os.getenv("PATH", os.defpath)), theirs)
        except OSError:
            os.close(ours)
            raise
        self._lifeline = ours
        return process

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
    """Empty where there is no /proc."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(folder.name)) == session:
                state = (folder / "stat").read_bytes().rpartition(b") ")[2][:1]
                pids += [int(folder.name)] if state != b"Z" else []
    return pids
