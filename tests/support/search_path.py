"""A PATH on which tests and benchmarks cannot find an agent client of whoever runs them."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

CLIENT_PROGRAMS = ("claude", "codex", "opencode", "copilot", "gemini", "pi")


@functools.cache
def without_clients(path):
    return os.pathsep.join(map(_folder_without_clients, path.split(os.pathsep)))


def _folder_without_clients(folder):
    """A client may sit beside programs that tests need, so links to those take its place."""
    if not any(os.path.lexists(os.path.join(folder, name)) for name in CLIENT_PROGRAMS):
        return folder
    links = tempfile.mkdtemp(prefix="path-")
    atexit.register(shutil.rmtree, links, ignore_errors=True)
    for program in Path(folder).absolute().iterdir():
        if program.name not in CLIENT_PROGRAMS:
            Path(links, program.name).symlink_to(program)
    return links
