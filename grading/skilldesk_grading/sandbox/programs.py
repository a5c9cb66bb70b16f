"""Finds a program on the host's PATH, with the files that it needs in order to run elsewhere."""

import os
import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.errors import Unavailable


class HostProgram(NamedTuple):
    command: tuple[str, ...]  # With real paths, so that no link on the way has to be lent.
    files: tuple[Path, ...]  # Files and folders.


def find_program(name: str) -> HostProgram:
    """Raises `Unavailable` if it is not on PATH."""
    path = _which(name)
    with path.open("rb") as file:
        first_line = file.readline(256)
    # npm puts a package's dependencies, its native build among them, anywhere in this folder.
    packages = next((up for up in reversed(path.parents) if up.name == "node_modules"), None)
    if not re.match(rb"#!.*\bnode\b", first_line):
        return HostProgram(
            (str(path),), (packages or path, *_libraries(path, path.stat().st_mtime))
        )
    node = _which("node")
    files = packages or path, node, *_libraries(node, node.stat().st_mtime)
    return HostProgram((str(node), str(path)), files)


def _which(name: str) -> Path:
    # A relative entry of PATH would find a program of the repository's.
    folders = filter(os.path.isabs, os.get_exec_path())
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(found).resolve()
    raise Unavailable(f"`{name}` is not on PATH")


@lru_cache(maxsize=16)
def _libraries(program: Path, _version: float) -> tuple[Path, ...]:
    if not shutil.which("ldd"):
        return ()
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    return tuple(Path(os.path.normpath(path)) for path in re.findall(r"(/.*) \(0x", listed))
