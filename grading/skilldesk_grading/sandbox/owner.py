"""Tags containers and folders with the process that made them, so that stale ones can be found."""

import functools
import hashlib
import os
import re
import socket
import sys
import uuid
from contextlib import suppress
from pathlib import Path


def tag() -> str:
    """This machine and this process, as text for a label or a folder's name."""
    return f"{_machine()}-{os.getpid()}"


def is_dead(tag: str) -> bool:
    """Whether the tagged process has ended. False for a tag from another machine."""
    found = re.fullmatch(rf"{_machine()}-([1-9][0-9]{{0,8}})", tag)
    return found is not None and _has_ended(int(found[1]))


@functools.cache
def _machine() -> str:
    """An id shared by exactly those processes that see the same process ids."""
    facts = [socket.gethostname(), sys.platform]
    if sys.platform == "linux":
        with suppress(OSError):  # Containers may share a host name, an engine and /tmp.
            facts.append(os.readlink("/proc/self/ns/pid"))
        with suppress(OSError):
            facts.append(Path("/etc/machine-id").read_text())
    else:
        facts.append(str(uuid.getnode()))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def _has_ended(pid: int) -> bool:
    if sys.platform == "win32":  # Where `os.kill` would signal the process, even with 0.
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError as error:
            return not isinstance(error, PermissionError)
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0
        finally:
            _winapi.CloseHandle(handle)
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
