"""Whether a command met a full disk, even if it removed its temporary file afterwards."""

import asyncio
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from skilldesk_grading.sandbox.scripted import BashJob

# With more free space than this, the words came from a log that the command printed.
LITTLE_SPACE = 1 << 30

_COMPLAINT = re.compile(r"no space left on device|disk quota exceeded|ENOSPC|disk is full", re.I)
_INTERVAL_S = 0.01


def says_disk_full(job: BashJob) -> bool:
    outputs = (each.text() for each in (job.out, job.err) if each)
    return bool(job.command) and any(map(_COMPLAINT.search, outputs))


def free_bytes(folder: Path) -> float:
    disk = os.statvfs(folder)
    # Only root may use the reserve. A file system with no fixed size reports no blocks.
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return blocks * disk.f_frsize if disk.f_blocks else float("inf")


class DiskMonitor:
    """The least free space that a folder's disk has had."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._least = folder, free_bytes(folder)

    @contextmanager
    def watching(self) -> Iterator[None]:
        task = asyncio.create_task(self._watch())
        try:
            yield
        finally:
            task.cancel()

    async def _watch(self) -> None:
        with suppress(OSError):  # The last look reports it.
            while self._look():
                await asyncio.sleep(_INTERVAL_S)

    def _look(self) -> float:
        self._least = min(self._least, free_bytes(self._folder))
        return self._least

    def was_full(self, job: BashJob) -> bool:
        """A disk may fill and empty between two looks, so the command's own words count too."""
        return not self._look() or (self._least < LITTLE_SPACE and says_disk_full(job))
