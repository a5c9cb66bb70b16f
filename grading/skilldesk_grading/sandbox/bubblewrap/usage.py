"""Memory and process limits, measured from the host in a sandbox's own /proc.

Resource limits cannot do this: RLIMIT_NPROC does not bind root, and RLIMIT_AS stops node and the
JVM, which reserve far more than they use.
"""

import os
import re

from skilldesk_grading.core.sandbox import SandboxSpec
from skilldesk_grading.sandbox.supervisor import Limit


def limit_passed(proc: str, spec: SandboxSpec) -> Limit | None:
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
