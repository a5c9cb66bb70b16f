"""Shares, among a process's sandboxes, the files that a client unpacks when it first starts.

Copilot CLI would otherwise write 235 MB in each trial.
"""

import atexit
from collections.abc import Awaitable, Callable
from pathlib import Path

from skilldesk_grading.sandbox.folder import Folder
from skilldesk_grading.sandbox.programs import find_program

UNPACKED = "/.skilldesk-unpacked"  # Where a sandbox sees them.
VARIABLES = {"copilot": "COPILOT_PKG_CACHE_HOME"}  # What tells each such program the place.

_folders: dict[tuple[tuple[str, ...], float], Path] = {}


async def unpacked(name: str, unpack: Callable[[Path], Awaitable[bool]]) -> Path | None:
    """The folder that `unpack` filled. None if it failed, which the trial will then report."""
    command = find_program(name).command
    key = command, Path(command[-1]).stat().st_ctime  # The editor's runner may outlive an update.
    if key not in _folders:
        folder = Folder()
        atexit.register(folder.remove)
        folder.root.mkdir()
        if await unpack(folder.root):
            _folders[key] = folder.root
    return _folders.get(key)
