"""The host folders that bubblewrap mounts read-only, and what of a task's image fits in."""

import os
import posixpath
from collections.abc import Collection
from fnmatch import fnmatchcase

from skilldesk_grading.core.sandbox import TaskImage
from skilldesk_grading.core.text import counted
from skilldesk_grading.sandbox import dockerfile
from skilldesk_grading.sandbox.paths import CONTROL, absolute, parts_of

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32")
SOURCES = "/usr/src"  # Never mounted: it is where people keep projects.
# By name, because the rest of /etc holds keys, and registry addresses with tokens in them.
ETC = ("alternatives", "fonts", "java-*", "ld.so.cache", "mime.types", "os-release")
ETC_FOR_NETWORK = ("resolv.conf", "ssl/certs", "ca-certificates", "pki/tls/certs", "pki/ca-trust")
_TAKEN = (
    *("/proc", "/dev", CONTROL),
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", *ETC, *ETC_FOR_NETWORK)),
)
# To add to a host folder takes a mount for each of its entries, and each mount slows the next.
_MAX_ENTRIES = 500


def not_applied(task_image: TaskImage) -> list[str]:
    """What the task's image asks for and bubblewrap cannot give, each as a phrase for a message."""
    stage = dockerfile.read(task_image.context).last
    image = task_image.image or stage.image
    notes = [f"the image `{image}`"] if image and image != "scratch" else []
    if stage.runs:
        notes.append(counted(stage.runs, "`RUN` line"))
    if stage.user.partition(":")[0] not in ("", "root", "0"):
        notes.append(f"`USER {stage.user}`")
    notes += stage.left_out
    folders = {
        posixpath.dirname(file.path)
        for file in stage.files
        if file.content is not None and place(file.path) is None
    }
    notes += [
        f"what is copied into the system folder `{folder}`"
        for folder in sorted(folders)
        if not any(folder.startswith(f"{other}/") for other in folders)
    ]
    if place(workdir := absolute(task_image.workdir or ".", stage.workdir)) is None:
        notes.append(f"write access to the system folder `{workdir}`")
    if task_image.cpus:
        notes.append(f"`cpus = {task_image.cpus:g}`")
    return notes


def place(path: str) -> str | None:
    """Where to store a file so that the sandbox sees it at `path`. None if that is impossible."""
    if "\0" in path or any(fnmatchcase(f"{path}/", f"{taken}/*") for taken in _TAKEN):
        return None
    if not _is_mounted(path):
        return path
    parent, name = posixpath.split(path)
    real = posixpath.join(os.path.realpath(parent), name)  # Such as /lib, which is /usr/lib.
    if not _is_mounted(real) or (point := graft_point(real)) is None:
        return None
    try:
        return real if len(os.listdir(posixpath.dirname(point))) <= _MAX_ENTRIES else None
    except OSError:
        return None


def graft_point(path: str, masks: Collection[str] = (SOURCES,)) -> str | None:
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
