"""Finds a program on the host's PATH, with the files that it needs in order to run elsewhere."""

import os
import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from skilldesk_grading.core.clients import on_path
from skilldesk_grading.core.errors import Unavailable

_SYSTEM_LIBRARIES = re.compile(r"(/usr)?/lib\w*/")
# What a package manager's launcher script starts: pnpm writes "$basedir/PATH", others a full path.
_LAUNCHED = re.compile(r'^\s*exec\b.*?"?(?:\$basedir/)?([^\s"$]+)"?\s+"\$@"', re.MULTILINE)


class HostProgram(NamedTuple):
    command: tuple[str, ...]  # With real paths, so no link on the way has to be mounted.
    own_files: tuple[Path, ...]  # Itself or its npm package, its Node, and their own libraries.
    packages: Path | None = None  # A package manager may put its dependencies anywhere in here.

    @property
    def files(self) -> tuple[Path, ...]:
        if self.packages is None:
            return self.own_files
        return self.packages, *(p for p in self.own_files if not p.is_relative_to(self.packages))


def find_program(name: str) -> HostProgram:
    """Raises `Unavailable` if it is not on PATH."""
    path = _past_launchers(name)
    if not re.match(r"#!.*\bnode\b", _start_of(path)):
        return HostProgram((str(path),), _with_libraries(path, path.stat().st_mtime))
    node = _past_launchers("node")
    package = next((up for up in path.parents if _is_package(up)), path)
    packages = next((up for up in reversed(path.parents) if up.name == "node_modules"), None)
    if packages and packages.parent.name == "lib":
        packages = None  # A global package holds its own dependencies, and others may hold skills.
    files = package, *_with_libraries(node, node.stat().st_mtime)
    return HostProgram((str(node), str(path)), files, packages)


def _past_launchers(name: str) -> Path:
    """A shell script in its place needs the rest of the user's home, so look for what it starts."""
    found = on_path(name)
    if not found:
        raise Unavailable(f"`{name}` is not on PATH")
    path = Path(found).resolve()
    if re.match(r"#!.*sh\b", text := _start_of(path)):
        targets = (path.parent / target for target in _LAUNCHED.findall(text))
        return next((target.resolve() for target in targets if target.is_file()), path)
    return path


def _start_of(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(16_384).decode(errors="replace")


def _is_package(folder: Path) -> bool:
    parent = folder.parent.parent if folder.parent.name.startswith("@") else folder.parent
    return parent.name == "node_modules" and not folder.name.startswith("@")


@lru_cache(maxsize=16)
def _with_libraries(program: Path, _version: float) -> tuple[Path, ...]:
    if not shutil.which("ldd"):
        return (program,)
    listed = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    paths = map(os.path.normpath, re.findall(r"(/.*) \(0x", listed))
    return program, *(Path(path) for path in paths if not _SYSTEM_LIBRARIES.match(path))
