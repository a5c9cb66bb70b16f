"""A FUSE file system that finds names as a Mac's disk does, over a folder of an ordinary disk.

It keeps each name as it was written, and ignores letter case and Unicode form when it looks one up.
Usage: python folding_disk.py FOLDER MOUNT_POINT
"""

import os
import sys
from unicodedata import normalize

import mfusepy

_FIELDS = ("ino", "mode", "nlink", "size", "uid", "gid")


def _folded(name):
    return normalize("NFD", name).casefold()


def _real(path):
    at = sys.argv[1]
    for part in filter(None, path.split("/")):
        if not os.path.lexists(f"{at}/{part}"):
            part = next((name for name in os.listdir(at) if _folded(name) == _folded(part)), part)
        at = f"{at}/{part}"
    return at


def _on_path(function):
    return lambda self, path, *more: function(_real(path), *more) or 0


class FoldingDisk(mfusepy.Operations):
    use_ns = True
    chmod, mkdir, mknod, readlink, rmdir, unlink, open = map(
        _on_path, (os.chmod, os.mkdir, os.mknod, os.readlink, os.rmdir, os.unlink, os.open)
    )

    def getattr(self, path, fh=None):
        status = os.lstat(_real(path))
        times = {f"st_{x}time": getattr(status, f"st_{x}time_ns") for x in "acm"}
        return times | {f"st_{name}": getattr(status, f"st_{name}") for name in _FIELDS}

    def readdir(self, path, fh):
        return [(name, self.getattr(f"{path}/{name}"), 0) for name in os.listdir(_real(path))]

    def rename(self, old, new):
        os.rename(_real(old), _real(new))
        os.rename(_real(new), f"{_real(os.path.dirname(new))}/{os.path.basename(new)}")
        return 0

    def symlink(self, target, source):
        return os.symlink(source, _real(target)) or 0

    def utimens(self, path, times=None):
        return os.utime(_real(path), **({"ns": times} if times else {})) or 0

    def truncate(self, path, length, fh=None):
        return os.truncate(_real(path), length) or 0

    def create(self, path, mode, fi=None):
        return os.open(_real(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        return os.close(fh) or 0


if __name__ == "__main__":
    # The kernel takes two spellings for two files, so it must remember nothing of either.
    uncached = {"attr_timeout": 0, "entry_timeout": 0, "negative_timeout": 0}
    mfusepy.FUSE(
        FoldingDisk(), sys.argv[2], foreground=True, nothreads=True, use_ino=True, **uncached
    )
